/*
 * Every common writer spells an entry of one run in the same way:
 *
 *   0a LENGTH  0a KEY_SIZE KEY  12 LENGTH  KIND LENGTH  0a SIZE  VALUES
 *
 * Each LENGTH is SIZE plus a constant, so for a short entry with a known key the whole header
 * follows from one byte and is checked with two comparisons. Anything else goes to ops/example.h.
 */
#include "ops/finder.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/convert.h"
#include "ops/varint.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

enum {
    FIRST_TAG = 0x0a,
    SECOND_TAG = 0x12,
    HEADER_BYTES = 10,  /* Of a short entry, without its key. */
    ENDS_KEY_BYTES = 6, /* The most that the first and last words of a header cover. */
    SHORT_BYTES_MAX = 127,
    DIRECT_KEY_BYTES_MAX = HR_RECORD_SLACK_BYTES - HEADER_BYTES - HR_VARINT_BYTES_MAX,
    LISTED_KEYS_MAX = 48
};

/* What adding one to SIZE adds to the first and the last word of a header. */
#define HEAD_STEP ((uint64_t)0x100)
#define TAIL_STEP ((uint64_t)0x0100010001000000)
#define CONTINUED ((uint64_t)0x8080808080808080)

/* How a slot's entries are stored without the caller's help, if at all. */
enum direct { DIRECT_NONE, DIRECT_INT64, DIRECT_FLOAT32, DIRECT_NARROW, DIRECT_BYTES };

struct sighting {
    uint64_t walk; /* It holds for that walk only. */
    struct hr_bytes body;
};

/* One requested key. What a predicted entry needs comes first, in one cache line. */
struct slot {
    _Alignas(HR_CACHE_LINE) struct slot *next; /* The slot that came after this one last time. */
    uint64_t head, head_mask, tail;            /* The header's first and last words at SIZE 0. */
    uint8_t *items;
    uint64_t stored_walk;
    struct hr_bytes key;

    enum direct direct;
    uint32_t item_size;
    struct hr_range range;
    uint32_t requests[2]; /* Like the sightings, by is_list. */
    struct sighting sightings[2];
};

struct hr_finder {
    struct slot start; /* Has no key, and comes before the first entry. */
    uint64_t walk;
    const struct hr_spec *specs;
    size_t spec_count;
    bool wants_lists;

    struct slot *slots;
    size_t direct_count;
    struct slot **slot_of_spec;
    struct slot **table; /* Open addressing, at most a quarter full. */
    unsigned table_bits;

    struct hr_pending indirect; /* What is pending when every direct slot was stored. */
    struct hr_pending pending;
    uint32_t *lists; /* Holds both. */
};

/* size is at most 8. */
static ALWAYS_INLINE uint64_t low_bytes(size_t size)
{
    return ~(UINT64_MAX << 4 * size << 4 * size);
}

/* Keys are compared and hashed in words, which the slack after them allows. */
static ALWAYS_INLINE bool same_bytes(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (; size > 8; size -= 8, a += 8, b += 8) {
        if (hr_load64(a) != hr_load64(b))
            return false;
    }
    return !((hr_load64(a) ^ hr_load64(b)) & low_bytes(size));
}

static ALWAYS_INLINE bool has_key(const struct slot *slot, struct hr_bytes key)
{
    return slot->key.size == key.size && same_bytes(slot->key.data, key.data, key.size);
}

/* The key's place in the table, which holds NULL if it was not requested. */
static ALWAYS_INLINE struct slot **look_up(const struct hr_finder *finder, struct hr_bytes key)
{
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    uint64_t hash = key.size;
    size_t done = 0;
    for (; key.size - done > 8; done += 8)
        hash = ((hash ^ hash >> 32) + hr_load64(key.data + done)) * odd;
    hash = ((hash ^ hash >> 32) + (hr_load64(key.data + done) & low_bytes(key.size - done))) * odd;
    size_t index = hash >> (64 - finder->table_bits);
    while (finder->table[index] && !has_key(finder->table[index], key))
        index = (index + 1) & (((size_t)1 << finder->table_bits) - 1);
    return &finder->table[index];
}

static enum direct direct_way(const struct slot *slot, const struct hr_spec *spec)
{
    if (slot->requests[false] != 1 || spec->is_list || spec->is_raw || !hr_spec_is_fixed(spec) ||
        spec->inner != 1 || spec->key.size > DIRECT_KEY_BYTES_MAX)
        return DIRECT_NONE;
    if (spec->kind == HR_KIND_INT64)
        return spec->type == HR_INT64 ? DIRECT_INT64 : DIRECT_NARROW;
    if (spec->kind == HR_KIND_BYTES)
        return DIRECT_BYTES;
    return spec->type == HR_FLOAT32 ? DIRECT_FLOAT32 : DIRECT_NONE;
}

static void make_direct(struct slot *slot, const struct hr_spec *spec)
{
    uint8_t size = (uint8_t)spec->key.size;
    uint8_t header[HR_RECORD_SLACK_BYTES] = {FIRST_TAG, size + HEADER_BYTES - 2, FIRST_TAG, size};
    const uint8_t after_key[] = {SECOND_TAG, 4, (uint8_t)(spec->kind << 3 | 2), 2, FIRST_TAG, 0};
    memcpy(mempcpy(header + 4, spec->key.data, size), after_key, sizeof after_key);
    slot->head_mask = low_bytes(hr_min(4 + size, 8));
    slot->head = hr_load64(header) & slot->head_mask;
    slot->tail = hr_load64(header + 2 + size);
    slot->direct = direct_way(slot, spec);
    slot->item_size = (uint32_t)hr_type_size(spec->type);
    if (slot->direct == DIRECT_NARROW)
        slot->range = hr_type_range(spec->type);
}

static void fill_slots(struct hr_finder *finder)
{
    struct slot *unused = finder->slots;
    finder->start = (struct slot){.next = finder->slots};
    for (size_t i = 0; i < finder->spec_count; i++) {
        const struct hr_spec *spec = &finder->specs[i];
        struct slot **place = look_up(finder, spec->key);
        if (!*place) {
            *place = unused++;
            /* No entry starts with a head of 1 under a mask of 0. */
            **place = (struct slot){.next = finder->slots, .head = 1, .key = spec->key};
        }
        (*place)->requests[spec->is_list]++;
        finder->slot_of_spec[i] = *place;
        finder->wants_lists |= spec->is_list;
    }
    finder->indirect.specs = finder->lists + finder->spec_count;
    finder->pending.specs = finder->lists;
    for (size_t i = 0; i < finder->spec_count; i++) {
        if (direct_way(finder->slot_of_spec[i], &finder->specs[i]) == DIRECT_NONE) {
            finder->lists[finder->spec_count + finder->indirect.count++] = (uint32_t)i;
        } else {
            make_direct(finder->slot_of_spec[i], &finder->specs[i]);
            finder->direct_count++;
        }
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

/* Decode one varint that takes exactly size bytes. Up to 8 bytes need no branch on the size. */
static ALWAYS_INLINE bool decode_scalar(const uint8_t *bytes, size_t size, uint64_t *value)
{
    uint64_t word = hr_load64(bytes);
    uint64_t top = 0;
    if (LIKELY(size - 1 < 8)) {
        uint64_t mask = UINT64_MAX >> (64 - 8 * size);
        word &= mask;
        if ((word & CONTINUED) != (CONTINUED & mask >> 8))
            return false;
    } else {
        bool ends = size == 9 ? bytes[8] < 0x80 : size == 10 && bytes[8] >= 0x80 && bytes[9] < 0x80;
        if (!ends || (word & CONTINUED) != CONTINUED)
            return false;
        top = (uint64_t)(bytes[8] & 0x7f) << 56 | (size == 10 ? (uint64_t)bytes[9] << 63 : 0);
    }
    word = (word & 0x007f007f007f007f) | (word >> 1 & 0x3f803f803f803f80);
    word = (word & 0x00003fff00003fff) | (word >> 2 & 0x0fffc0000fffc000);
    *value = (word & 0x0fffffff) | word >> 32 << 28 | top;
    return true;
}

static ALWAYS_INLINE bool store_narrow(const struct slot *slot, size_t row, uint64_t value)
{
    if (slot->item_size == 4)
        ((uint32_t *)slot->items)[row] = (uint32_t)value;
    else if (slot->item_size == 2)
        ((uint16_t *)slot->items)[row] = (uint16_t)value;
    else if (slot->item_size == 1)
        slot->items[row] = (uint8_t)value;
    else
        ((uint64_t *)slot->items)[row] = value;
    return value - slot->range.lowest <= slot->range.span;
}

/* Store the entry if it is the slot's, short and plain. The caller checks where it ends. */
static ALWAYS_INLINE bool store_direct(const struct slot *slot, const uint8_t *entry, size_t row)
{
    size_t key_size = slot->key.size;
    uint64_t size = entry[1] - key_size - (HEADER_BYTES - 2);
    if (!LIKELY((hr_load64(entry) & slot->head_mask) == slot->head + size * HEAD_STEP &&
                hr_load64(entry + 2 + key_size) == slot->tail + size * TAIL_STEP))
        return false;
    if (key_size > ENDS_KEY_BYTES && !same_bytes(entry + 4, slot->key.data, key_size))
        return false;
    const uint8_t *values = entry + HEADER_BYTES + key_size;
    uint64_t value;
    if (LIKELY(slot->direct == DIRECT_INT64)) {
        if (!decode_scalar(values, size, &value))
            return false;
        ((uint64_t *)slot->items)[row] = value;
        return true;
    }
    if (LIKELY(slot->direct == DIRECT_FLOAT32)) {
        ((uint32_t *)slot->items)[row] = hr_load32(values);
        return size == sizeof(float);
    }
    if (slot->direct == DIRECT_NARROW)
        return decode_scalar(values, size, &value) && store_narrow(slot, row, value);
    ((struct hr_bytes *)slot->items)[row] = (struct hr_bytes){values, size};
    return size <= SHORT_BYTES_MAX && entry[1] <= SHORT_BYTES_MAX;
}

/* Take a length-delimited field with that tag from the start of [*at, end). */
static ALWAYS_INLINE bool take_field(const uint8_t **at, const uint8_t *end, uint8_t tag,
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
static ALWAYS_INLINE bool unwrap(struct hr_bytes message, uint8_t tag, struct hr_bytes *body)
{
    const uint8_t *end = message.data + message.size;
    return take_field(&message.data, end, tag, body) && message.data == end;
}

/* Split an entry that is a key and then a value, and nothing else. */
static ALWAYS_INLINE bool split_entry(struct hr_bytes body, struct hr_bytes *key,
                                      struct hr_bytes *value)
{
    const uint8_t *end = body.data + body.size;
    return take_field(&body.data, end, FIRST_TAG, key) &&
           unwrap((struct hr_bytes){body.data, (size_t)(end - body.data)}, SECOND_TAG, value);
}

/* Where a plain walk stands. */
struct cursor {
    const uint8_t *at;
    struct slot *last;
    size_t stored; /* Direct slots whose last entry so far was stored. */
};

/* Store entries for as long as they are the ones predicted. */
static ALWAYS_INLINE void follow_prediction(struct cursor *cursor, const uint8_t *end, size_t row,
                                            uint64_t walk)
{
    while (cursor->at < end) {
        struct slot *slot = cursor->last->next;
        size_t length = cursor->at[1];
        if (!store_direct(slot, cursor->at, row))
            return;
        cursor->stored += slot->stored_walk != walk;
        slot->stored_walk = walk;
        cursor->at += 2 + length;
        cursor->last = slot;
    }
}

/* Take one entry, whatever it is. False if what comes next is no entry. */
static ALWAYS_INLINE bool take_entry(struct hr_finder *finder, struct cursor *cursor,
                                     const uint8_t *end, size_t row)
{
    const uint8_t *entry = cursor->at;
    struct hr_bytes body, key, value;
    if (!take_field(&cursor->at, end, FIRST_TAG, &body))
        return false;
    if (!split_entry(body, &key, &value)) {
        struct hr_bytes odd_key;
        if (!hr_entry_key(body, &odd_key))
            return false;
        key = odd_key;
    }
    struct slot *slot = *look_up(finder, key);
    if (!slot)
        return true;
    cursor->last->next = slot;
    cursor->last = slot;
    cursor->stored -= slot->stored_walk == finder->walk;
    if (store_direct(slot, entry, row)) {
        cursor->stored++;
        slot->stored_walk = finder->walk;
    } else {
        slot->stored_walk = 0;
        slot->sightings[false] = (struct sighting){finder->walk, body};
    }
    return true;
}

/* Walk a record that is one map of entries and nothing else. False if it is not. */
static bool walk_plainly(struct hr_finder *finder, struct hr_record record, size_t row,
                         size_t *stored)
{
    struct hr_bytes map;
    if (!unwrap((struct hr_bytes){record.data, record.size}, FIRST_TAG, &map))
        return false;
    const uint8_t *end = map.data + map.size;
    struct cursor cursor = {.at = map.data, .last = &finder->start};
    uint64_t walk = ++finder->walk;
    while (cursor.at < end) {
        follow_prediction(&cursor, end, row, walk);
        if (cursor.at < end && !take_entry(finder, &cursor, end, row))
            return false;
    }
    *stored = cursor.stored;
    return cursor.at == end;
}

static bool walk_generally(struct hr_finder *finder, struct hr_record record, bool with_lists)
{
    struct hr_entries entries = hr_entries_start(record.data, record.size, with_lists);
    finder->walk++;
    for (struct hr_entry entry; hr_entries_next(&entries, &entry);) {
        struct slot *slot = *look_up(finder, entry.key);
        if (slot)
            slot->sightings[entry.is_list] = (struct sighting){finder->walk, entry.body};
    }
    return !entries.malformed;
}

const struct hr_pending *hr_finder_walk(struct hr_finder *finder, struct hr_record record,
                                        size_t row)
{
    size_t stored;
    if (row != HR_NO_ROW && walk_plainly(finder, record, row, &stored)) {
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
        !unwrap(feature, (uint8_t)(kind << 3 | 2), &list) || !unwrap(list, FIRST_TAG, &run))
        return false;
    if ((kind == HR_KIND_FLOAT && run.size % sizeof(float)) ||
        (kind == HR_KIND_INT64 && run.size && run.data[run.size - 1] >= 0x80))
        return false;
    *field = (struct hr_field){HR_FIELD_RUN, kind, run};
    return true;
}

void hr_finder_field(const struct hr_finder *finder, size_t spec, struct hr_field *field)
{
    const struct slot *slot = finder->slot_of_spec[spec];
    bool is_list = finder->specs[spec].is_list;
    const struct sighting *sighting = &slot->sightings[is_list];
    if (sighting->walk == finder->walk) {
        if (is_list || !find_run(sighting->body, field))
            *field = (struct hr_field){.form = HR_FIELD_ENTRY, .bytes = sighting->body};
        return;
    }
    /* A key that is asked for in both ways is no mistake. */
    bool misplaced = slot->sightings[!is_list].walk == finder->walk && !slot->requests[!is_list];
    *field = (struct hr_field){.form = misplaced ? HR_FIELD_MISPLACED : HR_FIELD_ABSENT};
}

void hr_error_append_keys(struct hr_error *error, struct hr_record record,
                          const struct hr_spec *spec)
{
    if (!error)
        return;
    struct hr_suggestion suggestion = {.typed = (const char *)spec->key.data};
    struct hr_entries entries = hr_entries_start(record.data, record.size, true);
    struct hr_entry entry;
    size_t count = 0;
    for (; hr_entries_next(&entries, &entry); count++)
        hr_suggestion_consider(&suggestion, (const char *)entry.key.data, entry.key.size);
    char key[100];
    if (suggestion.best) {
        hr_escape(key, sizeof key, suggestion.best, suggestion.best_size);
        hr_error_append(error, " (did you mean \"%s\"?)", key);
    }
    hr_error_append(error, "; the record has%s", count ? "" : " no features");
    entries = hr_entries_start(record.data, record.size, true);
    size_t listed = 0;
    for (; listed < LISTED_KEYS_MAX && hr_entries_next(&entries, &entry); listed++) {
        hr_escape(key, sizeof key, entry.key.data, entry.key.size);
        hr_error_append(error, "%s \"%s\"%s", listed ? "," : "", key,
                        entry.is_list ? " (a list)" : "");
    }
    if (listed < count)
        hr_error_append(error, " and %zu more", count - listed);
}
