/* What stays the same in every position of a run: what its order was made from. */
#ifndef HR_ENGINE_RESUME_IDENTITY_H
#define HR_ENGINE_RESUME_IDENTITY_H

#include "engine/order/cursor.h"
#include "engine/source/sources.h"

struct hr_schema;

struct hr_identity {
    char *words;   /* Each is " name=value". NULL for pushed records. */
    char *history; /* More of them: what the defaults came out as, and what has changed. */
    struct hr_fingerprint fingerprint;
    uint64_t world_size; /* It matters only in the middle of a step. */
    uint64_t first_split;
    uint32_t source_count;
    size_t cursor_count;
    size_t cursor_words; /* In each; 0 if there are none. */
    size_t mark_words;

    /* Of a mix. */
    uint32_t slot_count;
    uint32_t era_count;
    uint32_t era_capacity;
    uint32_t *era_slots;
    uint32_t *weights;
    uint64_t
        *era_starts; /* Room for era_capacity: for each cursor if there are era_points, or once. */

    /*
     * Where the mix is grouped, an era begins with each split's next window, so at a row of the
     * split's own. These are the points at which each was asked for. NULL otherwise.
     */
    struct hr_point *era_points;
    bool lacks_era_points; /* A position of version 1 had eras, but not these. */
};

/* The sources must be planned. Free it whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_identity_make(struct hr_identity *identity,
                                              const struct hr_sources *sources,
                                              const struct hr_layout *layout,
                                              const struct hr_schema *schema,
                                              struct hr_error *error);
void hr_identity_free(struct hr_identity *identity);

/* A position whose length_feature counted a feature's strings goes on counting them. */
void hr_identity_keep_length_unit(const char *saved_digest, const struct hr_schema *schema,
                                  struct hr_grouping *grouping);

/* Make room for so many eras, which all start at row 0. */
HR_MUST_CHECK enum hr_status hr_identity_reserve_eras(struct hr_identity *identity,
                                                      const struct hr_layout *layout,
                                                      uint32_t count, struct hr_error *error);

/* Those of one of this rank's splits, counted from its first. */
static inline uint64_t *hr_identity_era_starts(const struct hr_identity *identity, size_t split)
{
    return identity->era_starts + (identity->era_points ? split * identity->era_capacity : 0);
}

static inline struct hr_eras hr_identity_eras(const struct hr_identity *identity, size_t split)
{
    return (struct hr_eras){identity->slot_count, identity->era_count, identity->era_slots,
                            identity->weights,
                            identity->era_starts ? hr_identity_era_starts(identity, split) : NULL};
}

/* Names and sizes, and the first records. Not folders or times, which change when data moves. */
uint64_t hr_digest_listing(const struct hr_sources *sources);

/* Of how a source is shuffled, but not of what follows from its shards. */
uint32_t hr_digest_shuffle(const struct hr_source *source);

/* That of all the sources. A part is 0 if any source lacks it. */
struct hr_fingerprint hr_fingerprint_data(const struct hr_sources *sources);

#endif
