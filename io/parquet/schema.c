#include "io/parquet/schema.h"

#include <stdio.h>

#include "base/error.h"
#include "io/table/decimal.h"

enum { TREE_DEPTH_MAX = 100, NAME_BYTES_MAX = 4096, FORMAT_BYTES = 32, NO_TYPE = -1 };
enum repetition { REQUIRED, OPTIONAL, REPEATED };

/* What the two kinds of annotation, converted types and logical types, come to. */
enum meaning { ANY, TEXT, LIST, MAP, DECIMAL, INTEGER, HALF, INTERVAL, DATE, TIME, TIMESTAMP };

struct element {
    struct hr_bytes name;
    int64_t type, width, repetition, child_count, scale, precision;
    enum meaning meaning;
    int64_t bits; /* Of an integer. */
    bool is_unsigned;
    char unit; /* Of a time, as Arrow's formats spell it. */
    bool is_utc;
};

/* ---- One element ---- */

static void apply_converted_type(struct element *element, int64_t type)
{
    enum {
        TIME_MILLIS = 7,
        TIMESTAMP_MILLIS = 9,
        UINT_8 = 11,
        INT_8 = 15,
        JSON = 19,
        INTERVAL_TYPE = 21
    };
    static const enum meaning meanings[] = {TEXT,
                                            MAP,
                                            MAP,
                                            LIST,
                                            TEXT,
                                            DECIMAL,
                                            DATE,
                                            TIME,
                                            TIME,
                                            TIMESTAMP,
                                            TIMESTAMP,
                                            [JSON] = TEXT,
                                            [INTERVAL_TYPE] = INTERVAL};
    if (type >= UINT_8 && type < JSON) {
        element->meaning = INTEGER;
        element->bits = 8 << (type - UINT_8) % 4;
        element->is_unsigned = type < INT_8;
    } else if ((uint64_t)type < HR_COUNT_OF(meanings)) {
        element->meaning = meanings[type];
        element->unit = type == TIME_MILLIS || type == TIMESTAMP_MILLIS ? 'm' : 'u';
        element->is_utc = true;
    }
}

static char read_time_unit(struct hr_thrift *thrift, struct hr_thrift_field outer)
{
    char unit = 0;
    for (struct hr_thrift_field field = hr_thrift_enter(thrift, outer);
         hr_thrift_next(thrift, &field); hr_thrift_skip(thrift, field))
        unit = "mun"[field.id >= 1 && field.id <= 3 ? field.id - 1 : 3];
    return unit;
}

/* A type that is not known leaves the values as they are stored, as the format asks. */
static void read_logical_type(struct hr_thrift *thrift, struct hr_thrift_field outer,
                              struct element *element)
{
    static const enum meaning meanings[] = {
        [1] = TEXT, [2] = MAP,       [3] = LIST,     [4] = TEXT,  [5] = DECIMAL, [6] = DATE,
        [7] = TIME, [8] = TIMESTAMP, [10] = INTEGER, [12] = TEXT, [15] = HALF};
    for (struct hr_thrift_field kind = hr_thrift_enter(thrift, outer);
         hr_thrift_next(thrift, &kind);) {
        enum meaning meaning = (size_t)kind.id < HR_COUNT_OF(meanings) ? meanings[kind.id] : ANY;
        element->meaning = meaning ? meaning : element->meaning;
        for (struct hr_thrift_field field = hr_thrift_enter(thrift, kind);
             hr_thrift_next(thrift, &field);) {
            if (meaning == DECIMAL && field.id == 1)
                element->scale = hr_thrift_integer(thrift, field);
            else if (meaning == INTEGER && field.id == 1)
                element->bits = hr_thrift_integer(thrift, field);
            else if (meaning == INTEGER && field.id == 2)
                element->is_unsigned = !hr_thrift_integer(thrift, field);
            else if (meaning == TIMESTAMP && field.id == 1)
                element->is_utc = hr_thrift_integer(thrift, field);
            else if ((meaning == TIME || meaning == TIMESTAMP) && field.id == 2)
                element->unit = read_time_unit(thrift, field);
            else
                hr_thrift_skip(thrift, field);
        }
    }
}

static struct element read_element(struct hr_thrift *thrift)
{
    enum {
        TYPE = 1,
        WIDTH,
        REPETITION,
        NAME,
        CHILDREN,
        CONVERTED_TYPE,
        SCALE,
        PRECISION,
        LOGICAL_TYPE = 10
    };
    struct element element = {.type = NO_TYPE};
    int64_t *const integers[] = {[TYPE] = &element.type,
                                 [WIDTH] = &element.width,
                                 [REPETITION] = &element.repetition,
                                 [CHILDREN] = &element.child_count,
                                 [SCALE] = &element.scale,
                                 [PRECISION] = &element.precision};
    for (struct hr_thrift_field field = {0}; hr_thrift_next(thrift, &field);) {
        if ((size_t)field.id < HR_COUNT_OF(integers) && integers[field.id])
            *integers[field.id] = hr_thrift_integer(thrift, field);
        else if (field.id == NAME)
            element.name = hr_thrift_bytes(thrift, field);
        else if (field.id == CONVERTED_TYPE)
            apply_converted_type(&element, hr_thrift_integer(thrift, field));
        else if (field.id == LOGICAL_TYPE)
            read_logical_type(thrift, field, &element);
        else
            hr_thrift_skip(thrift, field);
    }
    return element;
}

/* ---- A leaf's type ---- */

static enum hr_type integer_type(int64_t bits, bool is_unsigned)
{
    static const enum hr_type types[][2] = {
        {HR_INT8, HR_UINT8}, {HR_INT16, HR_UINT16}, {HR_INT32, HR_UINT32}, {HR_INT64, HR_UINT64}};
    return types[(bits > 8) + (bits > 16) + (bits > 32)][is_unsigned];
}

/* Returns why it cannot be given, or NULL. */
static const char *settle_type(const struct element *element, struct hr_table_column *column,
                               struct hr_parquet_leaf *leaf)
{
    static const struct {
        enum hr_type type;
        uint32_t width;
    } stored[] = {{HR_BOOL, 1},    {HR_INT32, 4},   {HR_INT64, 8}, {HR_INT64, 12},
                  {HR_FLOAT32, 4}, {HR_FLOAT64, 8}, {HR_BYTES, 0}, {HR_BYTES, 0}};
    bool is_fixed = element->type == HR_PARQUET_FIXED_BYTE_ARRAY;
    if ((uint64_t)element->type >= HR_COUNT_OF(stored) ||
        (is_fixed && (element->width <= 0 || element->width > INT32_MAX)))
        return "values of an unknown type";
    leaf->stored_type = (uint8_t)element->type;
    leaf->width = is_fixed ? (uint32_t)element->width : stored[element->type].width;
    column->declared = column->type = stored[element->type].type;
    bool is_integer = element->type == HR_PARQUET_INT32 || element->type == HR_PARQUET_INT64;
    if (element->meaning == INTEGER && is_integer) {
        column->type = integer_type(8 * (int64_t)leaf->width, element->is_unsigned);
        column->declared = integer_type(element->bits, element->is_unsigned);
    } else if (element->meaning == DECIMAL && (is_integer || column->type == HR_BYTES)) {
        if (element->scale < -HR_DECIMAL_DIGITS_MAX || element->scale > HR_DECIMAL_DIGITS_MAX)
            return "decimals of too many digits";
        leaf->is_decimal = true;
        leaf->scale = (int32_t)element->scale;
        column->declared = column->type = hr_decimal_type(leaf->scale);
    } else if (element->meaning == HALF && is_fixed && leaf->width == 2) {
        column->declared = column->type = HR_FLOAT16;
    }
    column->is_text = element->meaning == TEXT && column->type == HR_BYTES;
    leaf->item_type = (uint8_t)column->type;
    return element->meaning == INTERVAL ? "intervals of months, days and milliseconds" : NULL;
}

/* Arrow's format string for a time or a decimal; or NULL. */
static const char *format_of(const struct element *element, const struct hr_parquet_leaf *leaf,
                             char out[FORMAT_BYTES])
{
    bool is_integer = element->type == HR_PARQUET_INT32 || element->type == HR_PARQUET_INT64;
    if (element->type == HR_PARQUET_INT96)
        return "tsu:";
    if (is_integer && element->meaning == DATE)
        return "tdD";
    if (leaf->is_decimal)
        (void)snprintf(out, FORMAT_BYTES, "d:%d,%d", (int)element->precision, leaf->scale);
    else if (is_integer && element->unit && element->meaning == TIME)
        (void)snprintf(out, FORMAT_BYTES, "tt%c", element->unit);
    else if (is_integer && element->unit && element->meaning == TIMESTAMP)
        (void)snprintf(out, FORMAT_BYTES, "ts%c:%s", element->unit, element->is_utc ? "UTC" : "");
    else
        return NULL;
    return out;
}

/* ---- The tree ---- */

struct walk {
    const struct hr_table_call *call;
    struct hr_thrift *thrift;
    uint32_t elements_left;
    struct hr_outline_draft *draft;
    struct hr_parquet_leaves *leaves;
    uint8_t name[NAME_BYTES_MAX];
    uint32_t nodes_made;
    struct hr_table_node nodes[2 * TREE_DEPTH_MAX]; /* A repeated field is a list too. */
};

/* What an element is to the list or the map above it. Only a field adds its own name to a leaf's.
 */
enum role { FIELD, LIST_WRAPPER, LIST_ELEMENT, MAP_WRAPPER, MAP_KEY, MAP_VALUE };

/* The way from the root to an element. */
struct path {
    struct hr_parquet_leaf levels;
    size_t name_bytes;
    unsigned names;
    unsigned node_count;
    unsigned tree_depth;
};

/*
 * Whether a list's repeated group only wraps the element, as is standard. In the old forms it is
 * the element: it has several fields, or its one field is repeated, or it has one of two names.
 */
static bool wraps_element(const struct walk *walk, const struct element *group)
{
    struct hr_bytes name = group->name;
    struct hr_thrift ahead = *walk->thrift;
    bool has_old_name = (name.size == 5 && memcmp(name.data, "array", 5) == 0) ||
                        (name.size >= 6 && memcmp(name.data + name.size - 6, "_tuple", 6) == 0);
    return group->child_count == 1 && !has_old_name && read_element(&ahead).repetition != REPEATED;
}

static enum role role_of_child(const struct walk *walk, const struct element *parent,
                               enum role parent_role, int64_t child)
{
    if (parent_role == LIST_WRAPPER && wraps_element(walk, parent))
        return LIST_ELEMENT;
    if (parent_role == MAP_WRAPPER)
        return child == 0 ? MAP_KEY : child == 1 ? MAP_VALUE : FIELD;
    if (parent->child_count == 1 && (parent->meaning == LIST || parent->meaning == MAP))
        return parent->meaning == LIST ? LIST_WRAPPER : MAP_WRAPPER;
    return FIELD;
}

static bool extend_path(struct walk *walk, const struct element *element, enum role role,
                        struct path *path)
{
    struct hr_parquet_leaf *levels = &path->levels;
    levels->defined_level += element->repetition != REQUIRED;
    if (element->repetition == REPEATED && levels->depth++ < HR_NESTED_DEPTH_MAX)
        levels->element_levels[levels->depth - 1] = (uint8_t)levels->defined_level;
    if (role == LIST_WRAPPER || role == LIST_ELEMENT || role == MAP_WRAPPER)
        return true;
    struct hr_bytes name = role == MAP_KEY     ? (struct hr_bytes){(const uint8_t *)"key", 3}
                           : role == MAP_VALUE ? (struct hr_bytes){(const uint8_t *)"value", 5}
                                               : element->name;
    if (name.size + 1 > NAME_BYTES_MAX - path->name_bytes)
        return false;
    if (path->names++)
        walk->name[path->name_bytes++] = '.';
    if (name.size)
        memcpy(walk->name + path->name_bytes, name.data, name.size);
    path->name_bytes += name.size;
    return true;
}

static bool is_group(const struct element *element)
{
    return element->child_count > 0 || element->type == NO_TYPE;
}

static void add_node(struct walk *walk, struct path *path, enum hr_table_node_kind kind,
                     size_t name_bytes, uint32_t defined_level)
{
    walk->nodes[path->node_count++] = (struct hr_table_node){
        walk->nodes_made++, (uint16_t)name_bytes, kind, (uint8_t)defined_level};
}

/* The path has been extended by the element from that above. Its children are yet to be read. */
static void add_nodes(struct walk *walk, const struct element *element, enum role role,
                      const struct path *above, struct path *path)
{
    size_t name_bytes = path->name_bytes - above->name_bytes;
    name_bytes -= path->names > above->names && above->names;
    bool is_wrapper = role == LIST_WRAPPER || role == MAP_WRAPPER;
    if (is_wrapper) {
        /* The group above was taken for a struct until now. */
        walk->nodes[path->node_count - 1].kind = role == MAP_WRAPPER ? HR_NODE_MAP : HR_NODE_LIST;
    } else if (element->repetition == REPEATED) {
        add_node(walk, path, HR_NODE_LIST, name_bytes, above->levels.defined_level);
        name_bytes = 0;
    }
    if (role != LIST_WRAPPER || !wraps_element(walk, element))
        add_node(walk, path, is_group(element) ? HR_NODE_STRUCT : HR_NODE_LEAF, name_bytes,
                 path->levels.defined_level);
}

static enum hr_poll add_leaf(struct walk *walk, const struct element *element, struct path path)
{
    struct hr_parquet_leaf leaf = path.levels;
    struct hr_table_column column = {.name = {walk->name, path.name_bytes},
                                     .depth = leaf.depth,
                                     .is_field = path.names > 1,
                                     .nodes = walk->nodes,
                                     .node_count = path.node_count};
    column.unreadable = settle_type(element, &column, &leaf);
    char format[FORMAT_BYTES];
    column.format = format_of(element, &leaf, format);
    if (leaf.depth > HR_NESTED_DEPTH_MAX)
        column.unreadable = "lists that are nested too deeply";
    struct hr_parquet_leaves *leaves = walk->leaves;
    size_t size = leaves->count * sizeof leaf;
    enum hr_poll step = hr_table_reserve(walk->call, &leaves->buffer, size + sizeof leaf, size);
    if (step != HR_POLL_DONE)
        return step;
    ((struct hr_parquet_leaf *)leaves->buffer->data)[leaves->count++] = leaf;
    return hr_outline_add_column(walk->draft, &column,
                                 (struct hr_bytes){(const uint8_t *)&leaf, sizeof leaf});
}

/* NOLINTNEXTLINE(misc-no-recursion): TREE_DEPTH_MAX bounds it. */
static enum hr_poll walk_children(struct walk *walk, const struct element *parent,
                                  enum role parent_role, struct path above)
{
    if (above.tree_depth++ == TREE_DEPTH_MAX)
        return hr_table_damage(walk->call, "its schema is nested more than %d deep",
                               TREE_DEPTH_MAX);
    enum hr_poll step = HR_POLL_DONE;
    for (int64_t i = 0; step == HR_POLL_DONE && i < parent->child_count; i++) {
        enum role role = role_of_child(walk, parent, parent_role, i);
        struct element child = read_element(walk->thrift);
        if (walk->thrift->fault || walk->elements_left-- == 0 ||
            (uint64_t)child.repetition > REPEATED)
            return hr_table_damage(walk->call, "the schema in its footer is malformed");
        if ((role == LIST_WRAPPER || role == MAP_WRAPPER) && child.repetition != REPEATED)
            role = FIELD;
        struct path path = above;
        if (!extend_path(walk, &child, role, &path))
            return hr_table_damage(walk->call, "a column's name has more than %d bytes",
                                   NAME_BYTES_MAX);
        add_nodes(walk, &child, role, &above, &path);
        step = is_group(&child) ? walk_children(walk, &child, role, path)
                                : add_leaf(walk, &child, path);
    }
    return step;
}

enum hr_poll hr_parquet_read_schema(const struct hr_table_call *call, struct hr_thrift *thrift,
                                    uint32_t element_count, struct hr_outline_draft *draft,
                                    struct hr_parquet_leaves *leaves)
{
    if (element_count == 0)
        return hr_table_damage(call, "the schema in its footer is malformed");
    struct walk walk = {call, thrift, element_count - 1, draft, .leaves = leaves};
    struct element root = {.child_count = read_element(thrift).child_count};
    enum hr_poll step = walk_children(&walk, &root, FIELD, (struct path){0});
    if (step == HR_POLL_DONE && walk.elements_left)
        return hr_table_damage(call, "the schema in its footer has elements outside its tree");
    return step;
}
