/* What all kinds of record share, and the kinds that are flat: Examples, samples and tokens. */
#include "ops/map/view.h"

#include "base/error.h"
#include "base/npy.h"
#include "base/table_row.h"
#include "base/utf8.h"
#include "ops/fields/example/example.h"
#include "ops/fields/sample/members.h"

enum { FIRST_CAPACITY = 4 };

static struct hr_bytes bytes_of(const char *text)
{
    return (struct hr_bytes){(const uint8_t *)text, strlen(text)};
}

const struct hr_value *hr_value_find(const struct hr_value *object, const char *name)
{
    if (!object || !name || object->kind != HR_VALUE_OBJECT)
        return NULL;
    size_t size = strlen(name);
    for (uint32_t i = object->count; i-- > 0;) {
        struct hr_bytes own = object->items[i].name;
        if (own.size == size && (!size || memcmp(own.data, name, size) == 0))
            return &object->items[i];
    }
    return NULL;
}

void *hr_view_take(const struct hr_viewer *viewer, uint64_t size)
{
    void *piece;
    return hr_arena_take(viewer->arena, size, &piece, viewer->error) == HR_OK ? piece : NULL;
}

struct hr_value *hr_view_append(const struct hr_viewer *viewer, struct hr_value *parent,
                                struct hr_bytes name)
{
    uint64_t count = parent->count;
    if (count == UINT32_MAX) {
        hr_error_set(viewer->error, HR_LIMIT, "the record has a list of 2^32 values or more");
        return NULL;
    }
    /* The capacity is not kept: it doubles whenever the count is a power of two. */
    if (count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0)) {
        void *grown =
            hr_view_take(viewer, hr_max(2 * count, FIRST_CAPACITY) * sizeof *parent->items);
        if (!grown)
            return NULL;
        parent->items = count ? memcpy(grown, parent->items, count * sizeof *parent->items) : grown;
    }
    struct hr_value *item = (struct hr_value *)&parent->items[parent->count++];
    *item = (struct hr_value){.name = name};
    return item;
}

/* ---- map_input ---- */

bool hr_view_names(const struct hr_viewer *viewer, const char *key)
{
    for (size_t i = 0; i < viewer->input_count; i++) {
        if (strcmp(viewer->inputs[i], key) == 0)
            return true;
    }
    return false;
}

bool hr_view_shows(const struct hr_viewer *viewer, struct hr_bytes name)
{
    bool is_shown = viewer->input_count == 0;
    for (size_t i = 0; !is_shown && i < viewer->input_count; i++)
        is_shown = hr_table_name_is_under(name, bytes_of(viewer->inputs[i]));
    return is_shown;
}

/* Drop the members that no input leads to. path is the start of an input, with a dot, or empty. */
static void prune(const struct hr_viewer *viewer, struct hr_value *value, struct hr_bytes path)
{
    struct hr_value *items = (struct hr_value *)value->items;
    for (uint32_t i = 0; value->kind == HR_VALUE_LIST && i < value->count; i++)
        prune(viewer, &items[i], path);
    if (value->kind != HR_VALUE_OBJECT || value->count == 0)
        return;
    uint32_t kept = 0;
    for (struct hr_value *item = items; item < items + value->count; item++) {
        struct hr_bytes way = {0};
        bool is_whole = false;
        for (size_t i = 0; !is_whole && i < viewer->input_count; i++) {
            struct hr_bytes input = bytes_of(viewer->inputs[i]);
            if (input.size < path.size || memcmp(input.data, path.data, path.size) != 0)
                continue;
            struct hr_bytes rest = {input.data + path.size, input.size - path.size};
            is_whole = hr_table_name_is_under(item->name, rest);
            if (hr_table_name_is_under(rest, item->name))
                way = (struct hr_bytes){input.data, path.size + item->name.size + 1};
        }
        if (!is_whole && way.data)
            prune(viewer, item, way);
        if (is_whole || way.data)
            items[kept++] = *item;
    }
    value->count = kept;
}

/* ---- Flat records ---- */

/* Make the value an array of one axis, and return its items, which are yet to be written. */
static void *make_array(const struct hr_viewer *viewer, enum hr_type type, size_t count,
                        struct hr_value *value)
{
    struct array {
        struct hr_tensor tensor;
        int64_t length;
    } *array = hr_view_take(viewer, sizeof *array + count * hr_type_size(type));
    if (!array)
        return NULL;
    *array = (struct array){{type, 1, &array->length, array + 1}, (int64_t)count};
    value->kind = HR_VALUE_ARRAY;
    value->array = &array->tensor;
    return array + 1;
}

static bool append_bytes(const struct hr_viewer *viewer, struct hr_value *parent,
                         struct hr_bytes name, enum hr_value_kind kind, struct hr_bytes bytes)
{
    struct hr_value *item = hr_view_append(viewer, parent, name);
    if (item)
        *item = (struct hr_value){kind, .name = name, .bytes = bytes};
    return item != NULL;
}

static bool view_tokens(const struct hr_viewer *viewer, struct hr_record record,
                        struct hr_value *object)
{
    struct hr_npy stored = {.type = hr_record_token_type(record),
                            .is_big_endian = record.kind >= HR_RECORD_BIG_ENDIAN,
                            .data_bytes = record.size};
    struct hr_value *tokens = hr_view_append(viewer, object, HR_KEY("tokens"));
    size_t count = record.size / hr_type_size(stored.type);
    uint8_t *items = tokens ? make_array(viewer, stored.type, count, tokens) : NULL;
    if (items)
        hr_npy_copy_native(&stored, record.data, items);
    return items != NULL;
}

/* A long name lies in the iterator, and so must be copied. */
static bool view_sample(const struct hr_viewer *viewer, struct hr_record record,
                        struct hr_value *object)
{
    struct hr_members members;
    hr_members_start(&members, record.data, record.size);
    for (struct hr_bytes name, value; hr_members_next(&members, &name, &value);) {
        bool is_key = object->count == 0;
        uint8_t *copy = hr_view_take(viewer, name.size + (is_key ? value.size : 0));
        if (!copy)
            return false;
        for (size_t i = 0; i < name.size; i++)
            copy[i] = hr_tar_lower(name.data[i]);
        if (is_key)
            value.data = memcpy(copy + name.size, value.data, value.size);
        bool is_text = is_key && !hr_utf8_find_invalid(value, HR_CPU_PORTABLE);
        if (!append_bytes(viewer, object, (struct hr_bytes){copy, name.size},
                          is_text ? HR_VALUE_TEXT : HR_VALUE_BYTES, value))
            return false;
    }
    return true;
}

static bool view_feature(const struct hr_viewer *viewer, struct hr_values values,
                         struct hr_value *value)
{
    if (values.kind == HR_KIND_NONE)
        return true;
    if (values.kind != HR_KIND_BYTES) {
        void *items = make_array(viewer, hr_kind_type(values.kind), values.count, value);
        if (items)
            hr_values_read(&values, items);
        return items != NULL;
    }
    value->kind = HR_VALUE_LIST;
    for (struct hr_bytes string; hr_values_next_run(&values, &string);) {
        if (!append_bytes(viewer, value, (struct hr_bytes){0}, HR_VALUE_BYTES, string))
            return false;
    }
    return true;
}

static bool view_entry(const struct hr_viewer *viewer, const struct hr_entry *entry,
                       struct hr_value *value, bool *is_malformed)
{
    struct hr_values values;
    if (!entry->is_list) {
        *is_malformed = !hr_entry_values(entry->body, &values);
        return *is_malformed || view_feature(viewer, values, value);
    }
    value->kind = HR_VALUE_LIST;
    struct hr_steps steps = hr_steps_start(entry->body);
    while (hr_steps_next(&steps, &values)) {
        struct hr_value *step = hr_view_append(viewer, value, (struct hr_bytes){0});
        if (!step || !view_feature(viewer, values, step))
            return false;
    }
    *is_malformed = steps.malformed;
    return true;
}

/* A record that is no Example is shown whole, as it is delivered when no feature is asked for. */
static bool view_message(const struct hr_viewer *viewer, struct hr_record record,
                         struct hr_value *object)
{
    struct hr_entries entries = hr_entries_start(record.data, record.size, true);
    bool is_malformed = false;
    for (struct hr_entry entry; !is_malformed && hr_entries_next(&entries, &entry);) {
        if (!hr_view_shows(viewer, entry.key))
            continue;
        struct hr_value *value = hr_view_append(viewer, object, entry.key);
        if (!value || !view_entry(viewer, &entry, value, &is_malformed))
            return false;
    }
    if (is_malformed || entries.malformed)
        object->count = 0;
    else if (!hr_view_names(viewer, "record") || hr_value_find(object, "record"))
        return true;
    return append_bytes(viewer, object, HR_KEY("record"), HR_VALUE_BYTES,
                        (struct hr_bytes){record.data, record.size});
}

bool hr_view_record(const struct hr_viewer *viewer, struct hr_record record,
                    struct hr_value *object)
{
    static bool (*const views[HR_RECORD_KIND_COUNT])(const struct hr_viewer *, struct hr_record,
                                                     struct hr_value *) = {
        [HR_RECORD_MESSAGE] = view_message,
        [HR_RECORD_LINE] = hr_view_line,
        [HR_RECORD_SAMPLE] = view_sample,
        [HR_RECORD_ROW] = hr_view_row,
        [HR_RECORD_TOKENS] = view_tokens};
    *object = (struct hr_value){.kind = HR_VALUE_OBJECT};
    size_t kind = hr_min(record.kind, HR_RECORD_TOKENS);
    if (!views[kind]) {
        hr_error_set(viewer->error, HR_INVALID, "a map can be shown only stored records");
        return false;
    }
    if (!views[kind](viewer, record, object))
        return false;
    if (viewer->input_count)
        prune(viewer, object, HR_KEY(""));
    return true;
}
