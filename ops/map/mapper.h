/* Runs the program's map on records. Each thread has a mapper of its own. */
#ifndef HR_OPS_MAP_MAPPER_H
#define HR_OPS_MAP_MAPPER_H

#include "base/arena.h"
#include "base/record.h"
#include "ops/fields/custom_stage.h"
#include "ops/spec/spec.h"

/* One record, and what the map made of it. */
struct hr_mapping {
    struct hr_record stored;
    uint64_t seed;
    uint32_t source;
    uint64_t shard;
    uint64_t place;

    /* Of kind HR_RECORD_DECODED. A finder with the mapper's specs opens them, on this thread. */
    const struct hr_record *records;
    uint32_t count;
    bool drew; /* From its random stream, so another epoch may give other records. */

    /* If the record could not be shown to the map, or the map failed on it. */
    enum hr_status status;
    const char *message;
};

struct hr_mapper;
struct hr_map_stage;

/*
 * specs are the features that read the map's fields, and inputs the stored keys that it is shown;
 * with none it is shown all. All are borrowed. NULL if there is no memory.
 */
struct hr_mapper *hr_mapper_create(const struct hr_map_stage *stage, const struct hr_spec *specs,
                                   size_t spec_count, const char *const *inputs,
                                   size_t input_count);

/* Accepts NULL. */
void hr_mapper_destroy(struct hr_mapper *mapper);

/*
 * Fill in each mapping's results, which lie in scratch or in the stored record. It fails only if
 * scratch must wait or fails, and is then run again from the first.
 */
HR_MUST_CHECK enum hr_status hr_mapper_run(struct hr_mapper *mapper, struct hr_mapping *mappings,
                                           size_t count, struct hr_arena *scratch,
                                           struct hr_error *error);

#endif
