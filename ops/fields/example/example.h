/*
 * Reading an Example or a SequenceExample as any protobuf decoder would: unknown fields and groups
 * are skipped, repeated messages merge, runs of values append and a later kind replaces an earlier
 * one. Nothing is allocated, and no byte outside the record is read.
 *
 * Each hr_*_next() returns false at the end, or where it sets the malformed flag.
 */
#ifndef HR_OPS_FIELDS_EXAMPLE_EXAMPLE_H
#define HR_OPS_FIELDS_EXAMPLE_EXAMPLE_H

#include "ops/spec/kind.h"

/* A key and its value. Of entries with the same key and is_list, the last one counts. */
struct hr_entry {
    struct hr_bytes key;
    struct hr_bytes body; /* The whole entry, for hr_entry_values() or hr_steps_start(). */
    bool is_list;         /* It is one of a SequenceExample's feature lists. */
};

struct hr_entries {
    struct hr_bytes record, map; /* The bytes of each that are yet to be read. */
    bool with_lists, in_lists;
    bool malformed;
};

/* Without with_lists, feature lists are an unknown field, as they are to an Example. */
struct hr_entries hr_entries_start(const void *record, size_t size, bool with_lists);

/* Entries come in stored order. Their values are not looked into. */
bool hr_entries_next(struct hr_entries *entries, struct hr_entry *entry);

/* Find the key in an entry's body. False if the body is malformed. */
bool hr_entry_key(struct hr_bytes body, struct hr_bytes *key);

/* The values of one Feature, checked in full. Taking runs uses it up, so copy it to read twice. */
struct hr_values {
    enum hr_kind kind;
    size_t count;
    struct hr_bytes entry, feature, list; /* The bytes of each that are yet to be read. */
};

/* The values of an entry that is no list. False if they are malformed. */
HR_MUST_CHECK bool hr_entry_values(struct hr_bytes body, struct hr_values *values);

/* The next run of values: one byte string, some whole varints, or little-endian floats. */
bool hr_values_next_run(struct hr_values *values, struct hr_bytes *run);

/* Write values->count items of hr_kind_type(). Byte strings point into the record. */
void hr_values_read(const struct hr_values *values, void *items);

/* Take one value from a run of varints. False if it is empty or malformed. */
bool hr_take_varint(struct hr_bytes *run, uint64_t *value);

struct hr_steps {
    struct hr_bytes entry, list; /* The bytes of each that are yet to be read. */
    bool malformed;
};

/* The steps of an entry that is a list. */
struct hr_steps hr_steps_start(struct hr_bytes body);
bool hr_steps_next(struct hr_steps *steps, struct hr_values *values);

#endif
