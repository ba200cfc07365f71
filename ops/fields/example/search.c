#include "ops/fields/example/search.h"

#include <stdlib.h>

#include "ops/fields/example/example.h"
#include "ops/fields/example/wanted_key.h"

struct search {
    struct hr_wanted_key start; /* Has no key, and comes before the first entry. */
    hr_follower *follow;
    uint64_t stamp; /* New for each reading of a record, so that nothing needs clearing. */
    const struct hr_spec *specs;
    size_t spec_count;
    bool wants_lists;

    struct hr_wanted_key *wanted_keys;
    size_t direct_count;
    struct hr_wanted_key **wanted_by_feature;
    struct hr_wanted_key **table; /* Open addressing, at most a quarter full. */
    unsigned table_bits;

    struct hr_feature_list indirect; /* The features that are never stored directly. */
    struct hr_feature_list pending;  /* Those and any others that the last record left. */
    uint32_t *lists;                 /* Holds the numbers of both. */
};

static HR_ALWAYS_INLINE bool has_key(const struct hr_wanted_key *wanted, struct hr_bytes key)
{
    return wanted->key.size == key.size && hr_same_bytes(wanted->key.data, key.data, key.size);
}

/* The key's bucket in the table, which holds NULL if the key was not requested. */
static HR_ALWAYS_INLINE struct hr_wanted_key **look_up(const struct search *search,
                                                       struct hr_bytes key)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    uint64_t hash = key.size;
    size_t done = 0;
    for (; key.size - done > 8; done += 8)
        hash = ((hash ^ hash >> 32) + hr_load64(key.data + done)) * odd;
    hash =
        ((hash ^ hash >> 32) + (hr_load64(key.data + done) & hr_low_bytes(key.size - done))) * odd;
    size_t index = hash >> (64 - search->table_bits);
    while (search->table[index] && !has_key(search->table[index], key))
        index = (index + 1) & (((size_t)1 << search->table_bits) - 1);
    return &search->table[index];
}

/* NULL if the key was not requested. Keys mostly come in the last record's order. */
static HR_ALWAYS_INLINE struct hr_wanted_key *
look_up_after(const struct search *search, const struct hr_wanted_key *last, struct hr_bytes key)
{
    return has_key(last->next, key) ? last->next : *look_up(search, key);
}

static void add_wanted_keys(struct search *search)
{
    struct hr_wanted_key *unused = search->wanted_keys;
    search->start = (struct hr_wanted_key){.next = search->wanted_keys};
    for (size_t i = 0; i < search->spec_count; i++) {
        const struct hr_spec *spec = &search->specs[i];
        struct hr_wanted_key **bucket = look_up(search, spec->key);
        if (!*bucket) {
            *bucket = unused++;
            /* A head of 1 under a mask of 0 matches no entry, so nothing is stored yet. */
            **bucket =
                (struct hr_wanted_key){.next = search->wanted_keys, .head = 1, .key = spec->key};
        }
        (*bucket)->requests[spec->is_list]++;
        search->wanted_by_feature[i] = *bucket;
        search->wants_lists |= spec->is_list;
    }
    search->indirect.numbers = search->lists + search->spec_count;
    search->pending.numbers = search->lists;
    for (size_t i = 0; i < search->spec_count; i++) {
        if (hr_wanted_key_make_direct(search->wanted_by_feature[i], &search->specs[i]))
            search->direct_count++;
        else
            search->lists[search->spec_count + search->indirect.count++] = (uint32_t)i;
    }
}

void hr_example_destroy(void *state)
{
    struct search *search = state;
    free(search->wanted_keys);
    free(search->wanted_by_feature);
    free(search->table);
    free(search->lists);
    free(search);
}

void *hr_example_create(const struct hr_spec *specs, size_t count)
{
    struct search *search = aligned_alloc(HR_CACHE_LINE, sizeof *search);
    if (!search)
        return NULL;
    *search = (struct search){.specs = specs, .spec_count = count, .table_bits = 8};
    while ((size_t)1 << search->table_bits < 4 * count)
        search->table_bits++;
    search->wanted_keys = aligned_alloc(HR_CACHE_LINE, count * sizeof *search->wanted_keys);
    search->wanted_by_feature = calloc(count, sizeof *search->wanted_by_feature);
    search->table = calloc((size_t)1 << search->table_bits, sizeof *search->table);
    search->lists = calloc(2 * count, sizeof *search->lists);
    if (!search->wanted_keys || !search->wanted_by_feature || !search->table || !search->lists) {
        hr_example_destroy(search);
        return NULL;
    }
    search->follow = hr_choose_follower();
    add_wanted_keys(search);
    return search;
}

void hr_example_aim(void *state, size_t feature, void *items)
{
    struct search *search = state;
    if (!search->specs[feature].is_list)
        search->wanted_by_feature[feature]->items = items;
}

/* Take a length-delimited field with that tag from the start of [*at, end). */
static HR_ALWAYS_INLINE bool take_field(const uint8_t **at, const uint8_t *end, uint8_t tag,
                                        struct hr_bytes *body)
{
    const uint8_t *next = *at + 2;
    uint64_t size = (*at)[1];
    if (size >= 0x80) {
        size &= 0x7f;
        unsigned shift = 7;
        do {
            size |= (uint64_t)(*next & 0x7f) << shift;
            shift += 7;
        } while (*next++ >= 0x80 && shift < 35);
    }
    if (**at != tag || next[-1] >= 0x80 || (int64_t)size > end - next)
        return false;
    *body = (struct hr_bytes){next, size};
    *at = next + size;
    return true;
}

/* The same, if the field is all of the message. */
static HR_ALWAYS_INLINE bool unwrap(struct hr_bytes message, uint8_t tag, struct hr_bytes *body)
{
    const uint8_t *end = message.data + message.size;
    return take_field(&message.data, end, tag, body) && message.data == end;
}

/* Split an entry that is a key and then a value, and nothing else. */
static HR_ALWAYS_INLINE bool split_entry(struct hr_bytes body, struct hr_bytes *key,
                                         struct hr_bytes *value)
{
    const uint8_t *end = body.data + body.size;
    return take_field(&body.data, end, HR_FIRST_TAG, key) &&
           unwrap((struct hr_bytes){body.data, (size_t)(end - body.data)}, HR_SECOND_TAG, value);
}

/* Pass over short, plain entries whose keys were not requested. */
static HR_ALWAYS_INLINE const uint8_t *skip_unwanted(const struct search *search, const uint8_t *at,
                                                     const uint8_t *end)
{
    while (at < end) {
        size_t length = at[1];
        size_t key_size = at[3];
        if ((hr_load32(at) & 0xff80ff) != HR_FIRST_TAG * 0x10001 ||
            key_size > HR_SHORT_KEY_BYTES_MAX || at[4 + key_size] != HR_SECOND_TAG ||
            at[5 + key_size] + key_size + 4 != length ||
            *look_up(search, (struct hr_bytes){at + 4, key_size}))
            break;
        at += 2 + length;
    }
    return at;
}

/* Take one entry, whatever it is. False if what comes next is no entry. */
static HR_ALWAYS_INLINE bool take_entry(struct search *search, struct hr_entry_cursor *cursor)
{
    const uint8_t *entry = cursor->at;
    struct hr_bytes body, key, value;
    if (!take_field(&cursor->at, cursor->end, HR_FIRST_TAG, &body))
        return false;
    if (!split_entry(body, &key, &value)) {
        struct hr_bytes odd_key;
        if (!hr_entry_key(body, &odd_key))
            return false;
        key = odd_key;
        value = (struct hr_bytes){0};
    }
    struct hr_wanted_key *wanted = look_up_after(search, cursor->last, key);
    if (!wanted) {
        cursor->at = skip_unwanted(search, cursor->at, cursor->end);
        return true;
    }
    cursor->last->next = wanted;
    cursor->last = wanted;
    cursor->stored -= wanted->stored_stamp == search->stamp;
    if (wanted->direct != HR_DIRECT_NONE &&
        hr_wanted_key_store(wanted, entry, cursor->end, cursor->row)) {
        cursor->stored++;
        wanted->stored_stamp = search->stamp;
    } else {
        wanted->stored_stamp = 0;
        wanted->sightings[false] = (struct hr_sighting){search->stamp, body, value};
    }
    return true;
}

/* Store or note each entry of a record that is one map and nothing else. False if it is not. */
static bool store_plainly(struct search *search, struct hr_record record, size_t row,
                          size_t *stored)
{
    struct hr_bytes map;
    if (!unwrap((struct hr_bytes){record.data, record.size}, HR_FIRST_TAG, &map))
        return false;
    const uint8_t *end = map.data + map.size;
    struct hr_entry_cursor cursor = {map.data, end, &search->start, row, ++search->stamp, 0};
    while (cursor.at < end) {
        if (cursor.last->next->direct != HR_DIRECT_NONE)
            search->follow(&cursor);
        if (cursor.at < end && !take_entry(search, &cursor))
            return false;
    }
    *stored = cursor.stored;
    return cursor.at == end;
}

/* The same with nothing stored, and only if every entry is just a key and then a value. */
static bool note_plainly(struct search *search, struct hr_record record)
{
    struct hr_bytes map, body, key, value;
    if (!unwrap((struct hr_bytes){record.data, record.size}, HR_FIRST_TAG, &map))
        return false;
    search->stamp++;
    for (const uint8_t *at = map.data, *end = at + map.size; at < end;) {
        if (!take_field(&at, end, HR_FIRST_TAG, &body) || !split_entry(body, &key, &value))
            return false;
        struct hr_wanted_key *wanted = *look_up(search, key);
        if (wanted)
            wanted->sightings[false] = (struct hr_sighting){search->stamp, body, value};
    }
    return true;
}

static struct hr_bytes plain_value(struct hr_bytes body)
{
    struct hr_bytes key, value;
    return split_entry(body, &key, &value) ? value : (struct hr_bytes){0};
}

static bool note_generally(struct search *search, struct hr_record record, bool with_lists)
{
    struct hr_entries entries = hr_entries_start(record.data, record.size, with_lists);
    search->stamp++;
    for (struct hr_entry entry; hr_entries_next(&entries, &entry);) {
        struct hr_wanted_key *wanted = *look_up(search, entry.key);
        if (wanted)
            wanted->sightings[entry.is_list] =
                (struct hr_sighting){search->stamp, entry.body, plain_value(entry.body)};
    }
    return !entries.malformed;
}

/* A message that is no valid SequenceExample may still be an Example with an unknown field. */
static bool note_any(struct search *search, struct hr_record record)
{
    return note_generally(search, record, true) ||
           (!search->wants_lists && note_generally(search, record, false));
}

bool hr_example_open(const struct hr_lookup *lookup)
{
    return note_plainly(lookup->state, lookup->record) || note_any(lookup->state, lookup->record);
}

const struct hr_feature_list *hr_example_open_and_store(const struct hr_lookup *lookup, size_t row)
{
    struct search *search = lookup->state;
    size_t stored = 0;
    if (store_plainly(search, lookup->record, row, &stored)) {
        if (stored == search->direct_count)
            return &search->indirect;
    } else if (!note_any(search, lookup->record)) {
        return NULL;
    }
    size_t count = 0;
    for (size_t i = 0; i < search->spec_count; i++) {
        search->lists[count] = (uint32_t)i;
        count +=
            search->wanted_by_feature[i]->stored_stamp != search->stamp || search->specs[i].is_list;
    }
    search->pending.count = count;
    return &search->pending;
}

/* Recognise a Feature whose values are one whole run. */
static bool find_run(struct hr_bytes feature, struct hr_field *field)
{
    struct hr_bytes list, run;
    if (!feature.size)
        return false;
    unsigned kind = feature.data[0] >> 3;
    if (kind < HR_KIND_BYTES || kind > HR_KIND_INT64 ||
        !unwrap(feature, (uint8_t)(kind << 3 | 2), &list) || !unwrap(list, HR_FIRST_TAG, &run))
        return false;
    if ((kind == HR_KIND_FLOAT && run.size % sizeof(float)) ||
        (kind == HR_KIND_INT64 && run.size && run.data[run.size - 1] >= 0x80))
        return false;
    *field = (struct hr_field){.form = HR_FIELD_RUN, .kind = kind, .bytes = run};
    return true;
}

void hr_example_get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct search *search = lookup->state;
    const struct hr_wanted_key *wanted = search->wanted_by_feature[feature];
    bool is_list = search->specs[feature].is_list;
    const struct hr_sighting *sighting = &wanted->sightings[is_list];
    if (sighting->stamp == search->stamp) {
        if (is_list || !find_run(sighting->value, field))
            *field = (struct hr_field){.form = HR_FIELD_ENTRY, .bytes = sighting->body};
        return;
    }
    /* A key that is asked for in both ways is no mistake. */
    bool misplaced =
        wanted->sightings[!is_list].stamp == search->stamp && !wanted->requests[!is_list];
    *field = (struct hr_field){.form = misplaced ? HR_FIELD_MISPLACED : HR_FIELD_ABSENT};
}
