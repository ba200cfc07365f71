/*
 * Runs the prepare stages over records that have just been read, while they are still in cache.
 * Any thread may do so, with a preparer of its own. stage.h says how to add a stage.
 */
#ifndef HR_OPS_PREPARE_PREPARE_H
#define HR_OPS_PREPARE_PREPARE_H

#include "base/arena.h"
#include "base/record.h"
#include "ops/fields/example/landmarks.h"
#include "ops/filter/filter.h"
#include "ops/prepare/preparation.h"

/* A map is given at most so many records at once, so that closing need not wait for long. */
enum { HR_MAPPED_RECORDS_MAX = 64 };

/* Consecutive places of one shard, and what the stages make of them. */
struct hr_prepared {
    uint32_t source;
    uint64_t shard;
    const char *path;
    uint64_t first_place;
    const struct hr_filter *filter; /* The source's; may be NULL. */
    uint64_t random_key;            /* Of this shard in this epoch. */

    /* Each may be replaced, as ops/fields/prepared.h says. Damage, with no data, is passed over. */
    struct hr_record *records;
    size_t count;
    struct hr_arena *arena; /* For what takes their place. */

    /*
     * If records are grouped by length: that of each. It is HR_NO_LENGTH for one that a job will
     * find bad, and HR_LENGTH_MAX for a stored number that is too large, negative or NaN.
     */
    uint32_t *lengths;
    struct hr_landmark_list *landmarks; /* Of the long documents that packing will cut; or NULL. */

    bool seems_formatted; /* The thread's first texts all spell special tokens, which stay text. */
    bool drew;            /* The map used a random stream. */
    size_t failed;        /* A stage that fails has done so many. */
};

struct hr_preparer;

/* What one of so many threads may take of a memory limit for its cache of words. */
uint64_t hr_word_cache_bytes(uint64_t limit_bytes, uint64_t threads);

/* preparation is borrowed. Returns NULL if there is no memory. */
struct hr_preparer *hr_preparer_create(const struct hr_preparation *preparation,
                                       uint64_t word_cache_bytes);

/* Accepts NULL. */
void hr_preparer_destroy(struct hr_preparer *preparer);

/*
 * A bad record becomes a fault, and is no failure. After a failure, count is the records before the
 * one that failed, and those are prepared. But if the arena's no_room is set, memory is only short
 * at present: call again with the same records, and the work goes on.
 */
HR_MUST_CHECK enum hr_status hr_prepare(struct hr_preparer *preparer, struct hr_prepared *prepared,
                                        struct hr_error *error);

/* Whether prepared records point into the bytes that were read, which must then be kept. */
bool hr_records_keep_stored(const struct hr_record *records, size_t count);

#endif
