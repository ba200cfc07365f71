#include "ops/fields/example/search.h"

#include <stdlib.h>

#include "ops/fields/example/wanted_key.h"

struct hr_finder {
    struct hr_slot start; /* Has no key, and comes before the first entry. */
    hr_follower *follow;
    uint64_t walk;
    const struct hr_spec *specs;
    size_t spec_count;
    bool wants_lists;

    struct hr_slot *slots;
    size_t direct_count;
    struct hr_slot **slot_of_spec;
    struct hr_slot **table; /* Open addressing, at most a quarter full. */
    unsigned table_bits;

    struct hr_pending indirect; /* What is pending when every direct slot was stored. */
    struct hr_pending pending;
    uint32_t *lists; /* Holds both. */
};

static HR_ALWAYS_INLINE bool has_key(const struct hr_slot *slot, struct hr_bytes key)
{
    return slot->key.size == key.size && hr_same_bytes(slot->key.data, key.data, key.size);
}

/* The key's place in the table, which holds NULL if it was not requested. */
static HR_ALWAYS_INLINE struct hr_slot **look_up(const struct hr_finder *finder,
                                                 struct hr_bytes key)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    uint64_t hash = key.size;
    size_t done = 0;
    for (; key.size - done > 8; done += 8)
        hash = ((hash ^ hash >> 32) + hr_load64(key.data + done)) * odd;
    hash =
        ((hash ^ hash >> 32) + (hr_load64(key.data + done) & hr_low_bytes(key.size - done))) * odd;
    size_t index = hash >> (64 - finder->table_bits);
    while (finder->table[index] && !has_key(finder->table[index], key))
        index = (index + 1) & (((size_t)1 << finder->table_bits) - 1);
    return &finder->table[index];
}

static void fill_slots(struct hr_finder *finder)
{
    struct hr_slot *unused = finder->slots;
    finder->start = (struct hr_slot){.next = finder->slots};
    for (size_t i = 0; i < finder->spec_count; i++) {
        const struct hr_spec *spec = &finder->specs[i];
        struct hr_slot **place = look_up(finder, spec->key);
        if (!*place) {
            *place = unused++;
            /* No entry starts with a head of 1 under a mask of 0. */
            **place = (struct hr_slot){.next = finder->slots, .head = 1, .key = spec->key};
        }
        (*place)->requests[spec->is_list]++;
        finder->slot_of_spec[i] = *place;
        finder->wants_lists |= spec->is_list;
    }
    finder->indirect.specs = finder->lists + finder->spec_count;
    finder->pending.specs = finder->lists;
    for (size_t i = 0; i < finder->spec_count; i++) {
        if (hr_slot_make_direct(finder->slot_of_spec[i], &finder->specs[i]))
            finder->direct_count++;
        else
            finder->lists[finder->spec_count + finder->indirect.count++] = (uint32_t)i;
    }
}

struct hr_finder *hr_finder_create(const struct hr_spec *specs, size_t count)
{
    struct hr_finder *finder = aligned_alloc(HR_CACHE_LINE, sizeof *finder);
    if (!finder)
        return NULL;
    *finder = (struct hr_finder){.specs = specs, .spec_count = count, .table_bits = 8};
    while ((size_t)1 << finder->table_bits < 4 * count)
        finder->table_bits++;
    finder->slots = aligned_alloc(HR_CACHE_LINE, count * sizeof *finder->slots);
    finder->slot_of_spec = calloc(count, sizeof *finder->slot_of_spec);
    finder->table = calloc((size_t)1 << finder->table_bits, sizeof *finder->table);
    finder->lists = calloc(2 * count, sizeof *finder->lists);
    if (!finder->slots || !finder->slot_of_spec || !finder->table || !finder->lists) {
        hr_finder_destroy(finder);
        return NULL;
    }
    finder->follow = hr_choose_follower();
    fill_slots(finder);
    return finder;
}

void hr_finder_destroy(struct hr_finder *finder)
{
    if (!finder)
        return;
    free(finder->slots);
    free(finder->slot_of_spec);
    free(finder->table);
    free(finder->lists);
    free(finder);
}

void hr_finder_aim(struct hr_finder *finder, size_t spec, void *items)
{
    if (!finder->specs[spec].is_list)
        finder->slot_of_spec[spec]->items = items;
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
static HR_ALWAYS_INLINE const uint8_t *skip_unwanted(const struct hr_finder *finder,
                                                     const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        size_t length = at[1];
        size_t key_size = at[3];
        if ((hr_load32(at) & 0xff80ff) != HR_FIRST_TAG * 0x10001 ||
            key_size > HR_SHORT_KEY_BYTES_MAX || at[4 + key_size] != HR_SECOND_TAG ||
            at[5 + key_size] + key_size + 4 != length ||
            *look_up(finder, (struct hr_bytes){at + 4, key_size}))
            break;
        at += 2 + length;
    }
    return at;
}

/* Take one entry, whatever it is. False if what comes next is no entry. */
static HR_ALWAYS_INLINE bool take_entry(struct hr_finder *finder, struct hr_entry_cursor *cursor)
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
    }
    struct hr_slot *slot = *look_up(finder, key);
    if (!slot) {
        cursor->at = skip_unwanted(finder, cursor->at, cursor->end);
        return true;
    }
    cursor->last->next = slot;
    cursor->last = slot;
    cursor->stored -= slot->stored_walk == finder->walk;
    if (hr_slot_store(slot, entry, cursor->end, cursor->row)) {
        cursor->stored++;
        slot->stored_walk = finder->walk;
    } else {
        slot->stored_walk = 0;
        slot->sightings[false] = (struct hr_sighting){finder->walk, body};
    }
    return true;
}

/* Walk a record that is one map of entries and nothing else. False if it is not. */
static bool walk_plainly(struct hr_finder *finder, struct hr_record record, size_t row,
                         size_t *stored)
{
    struct hr_bytes map;
    if (!unwrap((struct hr_bytes){record.data, record.size}, HR_FIRST_TAG, &map))
        return false;
    const uint8_t *end = map.data + map.size;
    struct hr_entry_cursor cursor = {map.data, end, &finder->start, row, ++finder->walk, 0};
    while (cursor.at < end) {
        if (cursor.last->next->direct != HR_DIRECT_NONE)
            finder->follow(&cursor);
        if (cursor.at < end && !take_entry(finder, &cursor))
            return false;
    }
    *stored = cursor.stored;
    return cursor.at == end;
}

/* The same with nothing stored, and only if every entry is plain too. */
static bool sight_plainly(struct hr_finder *finder, struct hr_record record)
{
    struct hr_bytes map, body, key, value;
    if (!unwrap((struct hr_bytes){record.data, record.size}, HR_FIRST_TAG, &map))
        return false;
    finder->walk++;
    for (const uint8_t *at = map.data, *end = at + map.size; at < end;) {
        if (!take_field(&at, end, HR_FIRST_TAG, &body) || !split_entry(body, &key, &value))
            return false;
        struct hr_slot *slot = *look_up(finder, key);
        if (slot)
            slot->sightings[false] = (struct hr_sighting){finder->walk, body};
    }
    return true;
}

static bool walk_generally(struct hr_finder *finder, struct hr_record record, bool with_lists)
{
    struct hr_entries entries = hr_entries_start(record.data, record.size, with_lists);
    finder->walk++;
    for (struct hr_entry entry; hr_entries_next(&entries, &entry);) {
        struct hr_slot *slot = *look_up(finder, entry.key);
        if (slot)
            slot->sightings[entry.is_list] = (struct hr_sighting){finder->walk, entry.body};
    }
    return !entries.malformed;
}

const struct hr_pending *hr_finder_walk(struct hr_finder *finder, struct hr_record record,
                                        size_t row)
{
    size_t stored = 0;
    if (row == HR_NO_ROW ? sight_plainly(finder, record)
                         : walk_plainly(finder, record, row, &stored)) {
        if (stored == finder->direct_count)
            return &finder->indirect;
    } else if (!walk_generally(finder, record, true) &&
               (finder->wants_lists || !walk_generally(finder, record, false))) {
        return NULL;
    }
    size_t count = 0;
    for (size_t i = 0; i < finder->spec_count; i++) {
        finder->lists[count] = (uint32_t)i;
        count += finder->slot_of_spec[i]->stored_walk != finder->walk || finder->specs[i].is_list;
    }
    finder->pending.count = count;
    return &finder->pending;
}

/* Recognise an entry whose values are one whole run. */
static bool find_run(struct hr_bytes body, struct hr_field *field)
{
    struct hr_bytes key, feature, list, run;
    if (!split_entry(body, &key, &feature) || !feature.size)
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

void hr_finder_field(const struct hr_finder *finder, size_t spec, struct hr_field *field)
{
    const struct hr_slot *slot = finder->slot_of_spec[spec];
    bool is_list = finder->specs[spec].is_list;
    const struct hr_sighting *sighting = &slot->sightings[is_list];
    if (sighting->walk == finder->walk) {
        if (is_list || !find_run(sighting->body, field))
            *field = (struct hr_field){.form = HR_FIELD_ENTRY, .bytes = sighting->body};
        return;
    }
    /* A key that is asked for in both ways is no mistake. */
    bool misplaced = slot->sightings[!is_list].walk == finder->walk && !slot->requests[!is_list];
    *field = (struct hr_field){.form = misplaced ? HR_FIELD_MISPLACED : HR_FIELD_ABSENT};
}
