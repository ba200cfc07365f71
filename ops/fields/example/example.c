#include "ops/fields/example/example.h"

#include <string.h>

enum wire { VARINT = 0, FIXED64 = 1, DELIMITED = 2, GROUP_START = 3, GROUP_END = 4, FIXED32 = 5 };

enum {
    VARINT_BYTES_MAX = 10,
    GROUP_DEPTH_MAX = 100, /* As in protobuf's own decoders. */
    FEATURES_FIELD = 1,
    LISTS_FIELD = 2,
    KEY_FIELD = 1,
    VALUE_FIELD = 2,
    ITEM_FIELD = 1 /* A map's entries, a list's steps and a Feature's values. */
};

struct field {
    uint32_t number;
    enum wire wire;
    struct hr_bytes body;
};

static inline bool take_bytes(struct hr_bytes *rest, uint64_t size, struct hr_bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct hr_bytes){rest->data, size};
    rest->data += size;
    rest->size -= size;
    return true;
}

static inline bool take_varint(struct hr_bytes *rest, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < rest->size && i < VARINT_BYTES_MAX; i++) {
        sum |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] < 0x80) {
            rest->data += i + 1;
            rest->size -= i + 1;
            *value = sum;
            return true;
        }
    }
    return false;
}

bool hr_take_varint(struct hr_bytes *run, uint64_t *value)
{
    return take_varint(run, value);
}

/* A tag and what it announces. The two ends of a group are tokens of their own. */
static inline bool take_token(struct hr_bytes *rest, struct field *field)
{
    uint64_t number;
    if (!take_varint(rest, &number) || number >> 3 == 0 || number > UINT32_MAX)
        return false;
    *field = (struct field){(uint32_t)(number >> 3), number & 7, {rest->data, 0}};
    switch (field->wire) {
    case DELIMITED:
        return take_varint(rest, &number) && take_bytes(rest, number, &field->body);
    case VARINT:
        if (!take_varint(rest, &number))
            return false;
        field->body.size = (size_t)(rest->data - field->body.data);
        return true;
    case FIXED64:
        return take_bytes(rest, sizeof(uint64_t), &field->body);
    case FIXED32:
        return take_bytes(rest, sizeof(uint32_t), &field->body);
    default:
        return field->wire == GROUP_START || field->wire == GROUP_END;
    }
}

static bool skip_group(struct hr_bytes *rest, uint32_t number)
{
    uint32_t open[GROUP_DEPTH_MAX] = {number};
    for (size_t depth = 1; depth;) {
        struct field field;
        if (!take_token(rest, &field))
            return false;
        if (field.wire == GROUP_END && field.number != open[--depth])
            return false;
        if (field.wire == GROUP_START) {
            if (depth == GROUP_DEPTH_MAX)
                return false;
            open[depth++] = field.number;
        }
    }
    return true;
}

static inline bool next_field(struct hr_bytes *rest, struct field *field, bool *malformed)
{
    if (!rest->size || *malformed)
        return false;
    *malformed = !take_token(rest, field) || field->wire == GROUP_END ||
                 (field->wire == GROUP_START && !skip_group(rest, field->number));
    return !*malformed;
}

/* The next length-delimited field whose number is from first to last. */
static inline bool next_message(struct hr_bytes *rest, uint32_t first, uint32_t last,
                                struct field *field, bool *malformed)
{
    while (next_field(rest, field, malformed)) {
        if (field->wire == DELIMITED && field->number >= first && field->number <= last)
            return true;
    }
    return false;
}

/* The same inside an entry's value, which may be stored in several parts. */
static bool next_in_value(struct hr_bytes *entry, struct hr_bytes *part, uint32_t last,
                          struct field *field, bool *malformed)
{
    while (!next_message(part, 1, last, field, malformed)) {
        if (!next_message(entry, VALUE_FIELD, VALUE_FIELD, field, malformed))
            return false;
        *part = field->body;
    }
    return true;
}

struct hr_entries hr_entries_start(const void *record, size_t size, bool with_lists)
{
    return (struct hr_entries){.record = {record, size}, .with_lists = with_lists};
}

bool hr_entry_key(struct hr_bytes body, struct hr_bytes *key)
{
    bool malformed = false;
    struct field field;
    *key = (struct hr_bytes){body.data, 0};
    while (next_message(&body, KEY_FIELD, KEY_FIELD, &field, &malformed))
        *key = field.body;
    return !malformed;
}

bool hr_entries_next(struct hr_entries *entries, struct hr_entry *entry)
{
    uint32_t last = entries->with_lists ? LISTS_FIELD : FEATURES_FIELD;
    struct field field;
    while (!next_message(&entries->map, ITEM_FIELD, ITEM_FIELD, &field, &entries->malformed)) {
        if (!next_message(&entries->record, FEATURES_FIELD, last, &field, &entries->malformed))
            return false;
        entries->map = field.body;
        entries->in_lists = field.number == LISTS_FIELD;
    }
    entry->body = field.body;
    entry->is_list = entries->in_lists;
    entries->malformed = !hr_entry_key(entry->body, &entry->key);
    return !entries->malformed;
}

static bool next_run(struct hr_bytes *list, enum hr_kind kind, struct hr_bytes *run,
                     bool *malformed)
{
    struct field field;
    while (next_field(list, &field, malformed)) {
        bool unpacked = (kind == HR_KIND_INT64 && field.wire == VARINT) ||
                        (kind == HR_KIND_FLOAT && field.wire == FIXED32);
        if (field.number == ITEM_FIELD && (field.wire == DELIMITED || unpacked)) {
            *run = field.body;
            return true;
        }
    }
    return false;
}

static size_t count_run(struct hr_bytes run, enum hr_kind kind, bool *malformed)
{
    if (kind == HR_KIND_BYTES)
        return 1;
    if (kind == HR_KIND_FLOAT) {
        *malformed = run.size % sizeof(float) != 0;
        return run.size / sizeof(float);
    }
    size_t count = 0;
    size_t continued = 0;
    bool too_long = false;
    for (size_t i = 0; i < run.size; i++) {
        size_t more = run.data[i] >> 7;
        count += 1 - more;
        continued = (continued + 1) * more;
        too_long |= continued == VARINT_BYTES_MAX;
    }
    *malformed = too_long || continued;
    return count;
}

/* Check every list, and leave values at the first list of the kind that wins. */
static bool measure(struct hr_bytes entry, struct hr_bytes feature, struct hr_values *values)
{
    bool malformed = false;
    struct field list;
    *values = (struct hr_values){0};
    while (next_in_value(&entry, &feature, HR_KIND_INT64, &list, &malformed)) {
        if (list.number != values->kind)
            *values = (struct hr_values){list.number, 0, entry, feature, list.body};
        for (struct hr_bytes run; next_run(&list.body, values->kind, &run, &malformed);)
            values->count += count_run(run, values->kind, &malformed);
    }
    return !malformed;
}

bool hr_entry_values(struct hr_bytes body, struct hr_values *values)
{
    return measure(body, (struct hr_bytes){0}, values);
}

bool hr_values_next_run(struct hr_values *values, struct hr_bytes *run)
{
    bool malformed = false;
    while (!next_run(&values->list, values->kind, run, &malformed)) {
        struct field list;
        if (!next_in_value(&values->entry, &values->feature, HR_KIND_INT64, &list, &malformed))
            return false;
        values->list = list.body;
    }
    return true;
}

void hr_values_read(const struct hr_values *values, void *items)
{
    struct hr_values rest = *values;
    uint8_t *out = items;
    for (struct hr_bytes run; values->count && hr_values_next_run(&rest, &run);) {
        if (values->kind == HR_KIND_BYTES) {
            out = mempcpy(out, &run, sizeof run);
        } else if (values->kind == HR_KIND_FLOAT) {
            out = mempcpy(out, run.data, run.size);
        } else {
            for (uint64_t value; take_varint(&run, &value);)
                out = mempcpy(out, &value, sizeof value);
        }
    }
}

struct hr_steps hr_steps_start(struct hr_bytes body)
{
    return (struct hr_steps){.entry = body};
}

bool hr_steps_next(struct hr_steps *steps, struct hr_values *values)
{
    struct field step;
    if (!next_in_value(&steps->entry, &steps->list, ITEM_FIELD, &step, &steps->malformed))
        return false;
    steps->malformed = !measure((struct hr_bytes){0}, step.body, values);
    return !steps->malformed;
}
