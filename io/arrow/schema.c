#include "io/arrow/schema.h"

#include "base/text.h"
#include "io/arrow/types.h"

/* The fields of the tables in Arrow's Schema.fbs. */
enum { SCHEMA_IS_BIG_ENDIAN, SCHEMA_FIELDS };
enum { FIELD_NAME, FIELD_TYPE_CODE = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN };
enum { ENCODING_ID, ENCODING_INDEX_TYPE };

struct walk {
    const struct hr_table_call *call;
    struct hr_outline_draft *draft;
    struct hr_arrow_schema *schema;
    int64_t version;
    uint64_t fields_left; /* Tables may be shared, so a small buffer can spell a vast tree. */
    struct hr_arrow_array arrays[2 * HR_ARROW_NESTING_MAX]; /* A dictionary takes two. */
    uint8_t name[HR_ARROW_NAME_BYTES_MAX];
    uint32_t nodes_made;
    struct hr_table_node nodes[HR_ARROW_NESTING_MAX];
};

/* What a field inherits from those above it. */
struct ancestry {
    struct hr_table_column column;
    struct hr_arrow_counts *counts; /* Of the batch that its arrays are in. */
    uint32_t nesting;
    uint32_t array_count;
    uint32_t dictionary_end; /* The arrays up to a dictionary's indexes, or 0. */
    uint32_t name_bytes;     /* Of its own part of the column's name. */
    bool is_map_entry;
    bool is_only_counted; /* It is part of a column that cannot be read. */
};

static enum hr_poll refuse_field(const struct walk *walk, const struct ancestry *at,
                                 const char *problem)
{
    char name[128];
    hr_escape(name, sizeof name, walk->name, at->column.name.size);
    return hr_table_damage(walk->call, "the field \"%s\" of the Arrow schema %s", name, problem);
}

static bool extend_name(struct walk *walk, struct ancestry *at, struct hr_fb_vector part)
{
    size_t *size = &at->column.name.size;
    at->column.is_field = at->nesting > 0;
    if (*size + at->column.is_field + part.count > sizeof walk->name)
        return false;
    if (at->column.is_field)
        walk->name[(*size)++] = '.';
    memcpy(walk->name + *size, part.data, part.count);
    *size += part.count;
    at->name_bytes = part.count;
    return true;
}

static void add_array(struct walk *walk, struct ancestry *at, const struct hr_arrow_type *type)
{
    struct hr_arrow_array *array = &walk->arrays[at->array_count++];
    *array = type->array;
    array->node = at->counts->nodes++;
    array->buffer = at->counts->buffers;
    array->views_before = at->counts->views;
    at->counts->buffers += type->buffer_count;
    at->counts->views += array->layout == HR_ARROW_VIEW;
}

/* Any array may have nulls, so each adds a definition level, and a list one for its elements. */
static void add_node(struct walk *walk, struct ancestry *at, const struct hr_arrow_type *type)
{
    enum hr_table_node_kind kind = HR_NODE_LEAF;
    if (hr_arrow_is_list(type->array.layout))
        kind = type->is_map ? HR_NODE_MAP : HR_NODE_LIST;
    else if (type->array.layout == HR_ARROW_STRUCT)
        kind = at->dictionary_end ? HR_NODE_DICTIONARY : HR_NODE_STRUCT;
    walk->nodes[at->column.node_count++] =
        (struct hr_table_node){walk->nodes_made++, (uint16_t)at->name_bytes, kind,
                               (uint8_t)(at->nesting + at->column.depth)};
    at->name_bytes = 0;
}

static enum hr_poll add_column(struct walk *walk, const struct ancestry *at)
{
    if (at->is_only_counted)
        return HR_POLL_DONE;
    struct hr_bytes detail = {(const uint8_t *)walk->arrays,
                              at->array_count * sizeof *walk->arrays};
    enum hr_poll poll = hr_outline_add_column(walk->draft, &at->column, detail);
    if (poll != HR_POLL_DONE || at->column.unreadable)
        return poll;

    struct hr_arrow_schema *schema = walk->schema;
    const struct hr_arrow_array *leaf =
        &walk->arrays[(at->dictionary_end ? at->dictionary_end : at->array_count) - 1];
    size_t used = schema->leaf_count * sizeof *leaf;
    poll = hr_table_reserve(walk->call, &schema->leaves, used + sizeof *leaf, used);
    if (poll == HR_POLL_DONE)
        ((struct hr_arrow_array *)schema->leaves->data)[schema->leaf_count++] = *leaf;
    return poll;
}

/* The values of a dictionary lie in batches of their own, which are numbered by counts. */
static bool enter_dictionary(struct walk *walk, struct ancestry *at, struct hr_fb_table encoding,
                             struct hr_arrow_counts *counts)
{
    struct hr_arrow_type indexes;
    if (!hr_arrow_index_type_parse(hr_fb_child(encoding, ENCODING_INDEX_TYPE), &indexes))
        return false;
    indexes.array.dictionary_id = hr_fb_integer(encoding, ENCODING_ID, 8, 0);
    add_array(walk, at, &indexes);
    if (at->dictionary_end)
        at->column.unreadable = "a dictionary within a dictionary";
    at->dictionary_end = at->array_count;
    at->counts = counts;
    return true;
}

static void enter_list(struct ancestry *at)
{
    if (at->dictionary_end)
        at->column.unreadable = "a dictionary of lists";
    if (at->column.depth == HR_NESTED_DEPTH_MAX)
        at->column.unreadable = "lists that are more than 8 deep";
    else
        at->column.depth++;
}

static enum hr_poll visit(struct walk *walk, struct ancestry at, struct hr_fb_table field);

/* The one child of a list adds nothing to the name. */
static enum hr_poll visit_children(struct walk *walk, const struct ancestry *at,
                                   struct hr_flatbuffer *buffer, struct hr_fb_vector children,
                                   const struct hr_arrow_type *type)
{
    enum hr_poll poll = HR_POLL_DONE;
    for (uint32_t i = 0; poll == HR_POLL_DONE && i < children.count; i++) {
        struct hr_fb_table child = hr_fb_table_at(buffer, children, i);
        struct hr_fb_vector name = hr_fb_vector(child, FIELD_NAME, 1);
        /* Writers differ in what they call the two halves of a map. */
        if (at->is_map_entry && children.count == 2)
            name = (struct hr_fb_vector){(const uint8_t *)(i ? "value" : "key"), i ? 5 : 3};
        struct ancestry below = *at;
        below.is_map_entry = type->is_map;
        if (!hr_arrow_is_list(type->array.layout) && !extend_name(walk, &below, name))
            return refuse_field(walk, at, "has a name of over 4096 bytes, which is the limit");
        poll = visit(walk, below, child);
    }
    return poll;
}

static enum hr_poll visit(struct walk *walk, struct ancestry at, struct hr_fb_table field)
{
    struct hr_fb_vector children = hr_fb_vector(field, FIELD_CHILDREN, 4);
    struct hr_fb_table encoding = hr_fb_child(field, FIELD_DICTIONARY);
    struct hr_arrow_counts dictionary_counts = {0};
    struct hr_arrow_type type;
    if (at.nesting++ == HR_ARROW_NESTING_MAX)
        return refuse_field(walk, &at, "is nested more than 64 deep, which is the limit");
    bool is_known = hr_arrow_type_parse(hr_fb_integer(field, FIELD_TYPE_CODE, 1, 0),
                                        hr_fb_child(field, FIELD_TYPE), walk->version, &type) &&
                    (!encoding.offset || enter_dictionary(walk, &at, encoding, &dictionary_counts));
    if (field.buffer->is_broken || !walk->fields_left--)
        return hr_table_damage(walk->call, "the Arrow schema is malformed");
    /* The buffers of the columns after it could not be found. */
    if (!is_known)
        return refuse_field(walk, &at, "has an unknown type");
    add_array(walk, &at, &type);
    add_node(walk, &at, &type);

    bool is_list = hr_arrow_is_list(type.array.layout);
    bool is_struct = type.array.layout == HR_ARROW_STRUCT;
    if (!is_struct && !type.unreadable && children.count != is_list)
        return refuse_field(walk, &at, "has a number of children that its type does not allow");
    if (is_list)
        enter_list(&at);
    if (is_struct && !children.count)
        type.unreadable = "a struct with no fields";
    if (type.unreadable || !children.count) {
        at.column.type = at.column.declared = type.item_type;
        at.column.is_text = type.is_text;
        at.column.format = *type.format ? type.format : NULL;
        at.column.unreadable = type.unreadable ? type.unreadable : at.column.unreadable;
        enum hr_poll poll = add_column(walk, &at);
        if (poll != HR_POLL_DONE)
            return poll;
        at.is_only_counted = true;
    }
    return visit_children(walk, &at, field.buffer, children, &type);
}

enum hr_poll hr_arrow_schema_read(const struct hr_table_call *call, struct hr_fb_table table,
                                  int64_t version, struct hr_outline_draft *draft,
                                  struct hr_arrow_schema *schema)
{
    struct walk walk = {.call = call,
                        .draft = draft,
                        .schema = schema,
                        .version = version,
                        .fields_left = table.buffer->bytes.size / 4};
    struct ancestry top = {.column = {.name = {walk.name, 0}, .nodes = walk.nodes},
                           .counts = &schema->counts};
    if (hr_fb_integer(table, SCHEMA_IS_BIG_ENDIAN, 2, 0))
        top.column.unreadable = "big-endian data";
    struct hr_fb_vector fields = hr_fb_vector(table, SCHEMA_FIELDS, 4);
    if (!table.offset || table.buffer->is_broken)
        return hr_table_damage(call, "the Arrow schema is malformed");
    struct hr_arrow_type row = {.array = {.layout = HR_ARROW_STRUCT}};
    return visit_children(&walk, &top, table.buffer, fields, &row);
}
