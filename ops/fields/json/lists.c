#include "ops/fields/json/lists.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "ops/fields/json/scalar.h"

/* A level is the number of lists around a value. */
struct outline {
    uint32_t depth;      /* The deepest level that a list opens. */
    uint32_t item_level; /* 0 while no item but null has been seen. */
    uint64_t steps, items;
    uint64_t nulls[HR_NESTED_DEPTH_MAX + 1]; /* At each level. */
    uint64_t unescaped_bytes;                /* Of the strings that have escapes. */
    bool has_negative, passes_int64;
};

struct walk {
    const struct hr_spec *spec;
    struct outline outline;
    struct hr_field failure;

    /* Where the second pass stores. In the first, items is NULL. */
    uint8_t *items, *is_null, *unescaped;
    uint32_t *step_ends;
    uint64_t count;
    uint32_t inner_size;
    bool has_inner_size;
};

/* ---- Failures ---- */

typedef void explainer(struct hr_bytes bytes, const struct hr_spec *spec, struct hr_error *error);

#define TEXT_ADVICE "; ask for bytes with no shape to get the JSON text"

static void explain_uneven(struct hr_bytes bytes, const struct hr_spec *spec,
                           struct hr_error *error)
{
    (void)bytes, (void)spec;
    hr_error_append(error, "has both lists and single values in one list" TEXT_ADVICE);
}

static void explain_depth(struct hr_bytes bytes, const struct hr_spec *spec, struct hr_error *error)
{
    (void)bytes, (void)spec;
    hr_error_append(error, "has lists more than %d deep" TEXT_ADVICE, HR_NESTED_DEPTH_MAX);
}

static void explain_signs(struct hr_bytes bytes, const struct hr_spec *spec, struct hr_error *error)
{
    (void)bytes, (void)spec;
    hr_error_append(error, "holds both negative integers and ones above int64, which no integer "
                           "type can; ask for a float type or bytes");
}

static void explain_size(struct hr_bytes bytes, const struct hr_spec *spec, struct hr_error *error)
{
    (void)bytes, (void)spec;
    hr_error_append(error, "is a list that takes more than %s once parsed" TEXT_ADVICE,
                    hr_format_size(HR_JSON_ROOM_BYTES_MAX).text);
}

static void explain_no_memory(struct hr_bytes bytes, const struct hr_spec *spec,
                              struct hr_error *error)
{
    (void)bytes, (void)spec;
    hr_error_append(error, "cannot be parsed: out of memory");
}

static bool fail(struct walk *walk, explainer *explain)
{
    walk->failure = (struct hr_field){.form = HR_FIELD_UNREADABLE, .explain = explain};
    return false;
}

/* ---- The two passes ---- */

static size_t item_bytes(const struct hr_spec *spec)
{
    return spec->kind == HR_KIND_BYTES ? sizeof(struct hr_bytes) : sizeof(uint64_t);
}

static bool count_items(struct walk *walk, uint32_t level, uint64_t count)
{
    struct outline *outline = &walk->outline;
    if (outline->item_level && outline->item_level != level)
        return fail(walk, explain_uneven);
    outline->item_level = level;
    outline->items += count;
    return true;
}

static bool count_item(struct walk *walk, struct hr_json *json, uint32_t level)
{
    struct outline *outline = &walk->outline;
    struct hr_json_scalar scalar;
    if (!hr_json_read_scalar(json, walk->spec, &scalar)) {
        walk->failure = hr_json_misfit_field(&scalar);
        return false;
    }
    if (walk->spec->kind == HR_KIND_BYTES && hr_json_has_escapes(&scalar.string))
        outline->unescaped_bytes += scalar.string.size;
    if (walk->spec->kind == HR_KIND_INT64) {
        outline->has_negative |= scalar.integer.is_negative;
        outline->passes_int64 |= hr_integer_passes_int64(scalar.integer);
    }
    return count_items(walk, level, 1);
}

static void store_item(struct walk *walk, struct hr_json *json)
{
    struct hr_json_scalar scalar;
    hr_json_read_scalar(json, walk->spec, &scalar);
    uint8_t *out = walk->items + walk->count++ * item_bytes(walk->spec);
    if (walk->spec->kind != HR_KIND_BYTES) {
        memcpy(out, &scalar.integer.bits, sizeof scalar.integer.bits); /* Or the real. */
        return;
    }
    struct hr_bytes string = scalar.string.written;
    if (hr_json_has_escapes(&scalar.string)) {
        hr_json_unescape(&scalar.string, walk->unescaped);
        string = (struct hr_bytes){walk->unescaped, scalar.string.size};
        walk->unescaped += string.size;
    }
    memcpy(out, &string, sizeof string);
}

static void note_list(struct walk *walk, uint32_t level, uint64_t size)
{
    if (!walk->items) {
        walk->outline.depth = (uint32_t)hr_max(walk->outline.depth, level);
        walk->outline.steps = size; /* The outermost list is the last to end. */
    } else if (level == walk->outline.depth) {
        bool is_alike = !walk->has_inner_size || walk->inner_size == size;
        walk->inner_size = is_alike ? (uint32_t)size : UINT32_MAX;
        walk->has_inner_size = true;
    }
}

/* Among lists, a null is an empty one. */
static void add_null(struct walk *walk, uint32_t level)
{
    if (!walk->items) {
        walk->outline.nulls[level]++;
    } else if (level < walk->outline.depth) {
        note_list(walk, level + 1, 0);
    } else if (walk->is_null) {
        size_t size = item_bytes(walk->spec);
        struct hr_bytes empty = {size == sizeof empty ? (const uint8_t *)"" : NULL, 0};
        memcpy(walk->items + walk->count * size, &empty, size);
        walk->is_null[walk->count++] = true;
    }
}

/* Returns how many it passed: all of the array's, or none. */
static size_t add_small_integers(struct walk *walk, struct hr_json *json)
{
    const uint8_t *start = json->at;
    /* What the shortcut stores before it gives up are items too, so they have room. */
    size_t count =
        hr_json_small_integers(json, walk->items ? (int64_t *)walk->items + walk->count : NULL);
    if (walk->items)
        walk->count += count;
    else
        walk->outline.has_negative |= memchr(start, '-', (size_t)(json->at - start)) != NULL;
    return count;
}

static bool add_value(struct walk *walk, struct hr_json *json, struct hr_bytes path,
                      uint32_t level);

/* level is that of its elements. */
static bool add_list(struct walk *walk, struct hr_json *json, struct hr_bytes path, uint32_t level)
{
    if (level > HR_NESTED_DEPTH_MAX)
        return fail(walk, explain_depth);
    size_t size =
        walk->spec->kind == HR_KIND_INT64 && !path.data ? add_small_integers(walk, json) : 0;
    if (size) {
        note_list(walk, level, size);
        return walk->items || count_items(walk, level, size);
    }
    for (; hr_json_next_item(json, size); size++) {
        if (!add_value(walk, json, path, level))
            return false;
        if (level == 1 && walk->step_ends)
            walk->step_ends[size] = (uint32_t)walk->count;
    }
    note_list(walk, level, size);
    return true;
}

static bool add_value(struct walk *walk, struct hr_json *json, struct hr_bytes path, uint32_t level)
{
    uint8_t first = hr_json_peek(json);
    if (first == '[')
        return add_list(walk, json, path, level + 1);
    if (path.data && first == '{') {
        struct hr_json_value member;
        if (hr_json_find_member(json, path, &member))
            return add_value(walk, &member.json, member.path, level);
        add_null(walk, level);
    } else if (path.data || first == 'n') {
        hr_json_skip(json);
        add_null(walk, level);
    } else if (walk->items) {
        store_item(walk, json);
    } else {
        return count_item(walk, json, level);
    }
    return true;
}

/* ---- Fields ---- */

static bool make_outline(struct walk *walk, struct hr_json_value value)
{
    struct outline *outline = &walk->outline;
    if (!add_list(walk, &value.json, value.path, 1))
        return false;
    if (outline->item_level && outline->item_level != outline->depth)
        return fail(walk, explain_uneven);
    if (outline->has_negative && outline->passes_int64)
        return fail(walk, explain_signs);
    /* With no item to go by, [null] is as deep as the feature says. */
    if (!outline->item_level && walk->spec->is_list)
        outline->depth = (uint32_t)hr_max(outline->depth, walk->spec->declared.rank);
    return outline->steps <= UINT32_MAX || fail(walk, explain_size);
}

static enum hr_type item_type(const struct walk *walk)
{
    if (walk->spec->kind == HR_KIND_INT64)
        return walk->outline.passes_int64 ? HR_UINT64 : HR_INT64;
    return walk->spec->kind == HR_KIND_FLOAT ? HR_FLOAT64 : HR_BYTES;
}

static _Thread_local uint64_t room_refusals;

uint64_t hr_json_room_refusals(void)
{
    return room_refusals;
}

static bool reserve(struct walk *walk, struct hr_json_room *room, uint64_t size)
{
    if (size > HR_JSON_ROOM_BYTES_MAX)
        return fail(walk, explain_size);
    if (room->data && size <= room->size)
        return true;
    free(room->data);
    room->size = hr_clamp(2 * size, 64 * HR_KIB, HR_JSON_ROOM_BYTES_MAX);
    room->data = malloc(room->size);
    room_refusals += !room->data;
    return room->data || fail(walk, explain_no_memory);
}

/* Lay out the items, step_ends, is_null and the unescaped strings, in that order, and fill them. */
static bool store_nested(struct walk *walk, struct hr_json_value value, struct hr_json_room *room)
{
    const struct outline *outline = &walk->outline;
    uint64_t nulls = outline->nulls[outline->depth];
    uint64_t count = outline->items + nulls;
    uint64_t ends_at = count * item_bytes(walk->spec);
    uint64_t nulls_at = ends_at + (outline->depth > 1 ? outline->steps * sizeof(uint32_t) : 0);
    uint64_t strings_at = nulls_at + (nulls ? count : 0);
    if (!reserve(walk, room, strings_at + outline->unescaped_bytes))
        return false;
    walk->items = room->data;
    walk->step_ends = outline->depth > 1 ? (uint32_t *)(room->data + ends_at) : NULL;
    walk->is_null = nulls ? memset(room->data + nulls_at, false, count) : NULL;
    walk->unescaped = room->data + strings_at;
    add_list(walk, &value.json, value.path, 1);
    room->nested = (struct hr_nested){.type = item_type(walk),
                                      .depth = outline->depth,
                                      .count = (uint32_t)count,
                                      .steps = (uint32_t)outline->steps,
                                      .items = walk->items,
                                      .step_ends = walk->step_ends,
                                      .is_null = walk->is_null,
                                      .inner_size = walk->inner_size};
    return true;
}

void hr_json_list_field(struct hr_json_value value, const struct hr_spec *spec,
                        struct hr_json_room *room, struct hr_field *field)
{
    struct walk walk = {.spec = spec};
    if (!make_outline(&walk, value)) {
        *field = walk.failure;
        return;
    }
    const struct outline *outline = &walk.outline;
    if (spec->kind != HR_KIND_BYTES && outline->depth == 1 && outline->items &&
        !outline->nulls[1] && !value.path.data) {
        struct hr_bytes items = {value.json.at, outline->items * sizeof(uint64_t)};
        *field =
            hr_array_field(item_type(&walk), items, spec->is_list ? (uint32_t)outline->steps : 1);
    } else if (store_nested(&walk, value, room)) {
        *field = hr_nested_field(&room->nested);
    } else {
        *field = walk.failure;
    }
    field->needs_copy = field->form != HR_FIELD_UNREADABLE;
}

void hr_json_copy_numbers(struct hr_json json, const struct hr_spec *spec, uint8_t *out)
{
    add_list(&(struct walk){.spec = spec, .items = out}, &json, (struct hr_bytes){0}, 1);
}
