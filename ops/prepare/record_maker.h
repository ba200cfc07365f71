/*
 * Makes a prepared record: it finds every feature's field, turns text into ids, and copies what is
 * small, so that the bytes that were read can mostly be freed. Each thread has a maker of its own.
 */
#ifndef HR_OPS_PREPARE_RECORD_MAKER_H
#define HR_OPS_PREPARE_RECORD_MAKER_H

#include "base/arena.h"
#include "base/record.h"
#include "ops/prepare/preparation.h"

/* One piece of memory, which is given back when it is outgrown. */
struct hr_room {
    struct hr_arena arena;
    struct hr_workspace space;
};

/* One piece of work. A thread holds no memory in between, so recovery can count on it. */
struct hr_making {
    struct hr_arena *arena; /* For the records. Finishing tells it if the others had no room. */
    struct hr_arena scratch;
    struct hr_room workspace; /* The tokenizer's. */
    struct hr_room text;      /* For one that must be unescaped. */
    bool seems_formatted;     /* As in struct hr_prepared. */
};

struct hr_making hr_making_start(struct hr_arena *arena);
void hr_making_finish(struct hr_making *making);

struct hr_record_maker;

/* preparation is borrowed. NULL if there is no memory. */
struct hr_record_maker *hr_record_maker_create(const struct hr_preparation *preparation,
                                               uint64_t word_cache_bytes);

/* Accepts NULL. */
void hr_record_maker_destroy(struct hr_record_maker *maker);

/* The features as they are read, in which a tokenized one is a string. */
const struct hr_spec *hr_record_maker_specs(const struct hr_record_maker *maker, size_t *count);

/*
 * The fields are found in content: the stored record, or one that a map made of it and that need
 * not last. *out is set only on success.
 */
HR_MUST_CHECK enum hr_status hr_record_make(struct hr_record_maker *maker, struct hr_making *making,
                                            struct hr_record stored, struct hr_record content,
                                            struct hr_record *out, struct hr_error *error);

#endif
