/*
 * Assigns a window's records to groups, from their lengths alone. A group is a packed row, or a
 * whole batch of similar lengths. Saved positions count groups, so the results must never change.
 */
#ifndef HR_OPS_GROUP_GROUPING_H
#define HR_OPS_GROUP_GROUPING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum hr_grouping_kind {
    HR_GROUPING_NONE,
    HR_GROUPING_SPLIT,
    HR_GROUPING_BEST_FIT,
    HR_GROUPING_BUCKETS,
    HR_GROUPING_BUDGET,

    /* Each record is a row. Only reading shows which records there are, as with a filter. */
    HR_GROUPING_SINGLE
};

/* What a length is of. Positions digest these values. */
enum hr_length_unit {
    HR_LENGTH_COUNT = 0, /* The size of the feature's first -1. */
    HR_LENGTH_BYTES = 1, /* The size of its strings together. */
    HR_LENGTH_NUMBER = 2 /* Its value, such as a duration. */
};

/* The length of a record that could not be measured. */
#define HR_NO_LENGTH UINT32_MAX
#define HR_LENGTH_MAX (UINT32_MAX - 1)
#define HR_PACK_LENGTH_MAX (1 << 24)

enum { HR_BUCKETS_MAX = 256 };

struct hr_grouping {
    enum hr_grouping_kind kind;
    uint32_t capacity; /* The tokens in a row, or in a batch. */

    enum hr_length_unit unit;
    unsigned fraction_bits; /* Lengths and length_max are in fixed point, and capacity is not. */

    /*
     * A longer record is bad. It counts as empty but joins a group, whose build then reports it.
     * A good one that is longer than a packed row is cut into rows.
     */
    uint32_t length_max;

    uint32_t bucket_count;
    uint32_t boundaries[HR_BUCKETS_MAX]; /* Bucket i holds lengths below boundaries[i]. */
    uint32_t batch_sizes[HR_BUCKETS_MAX];
    bool pads_to_boundary;
    bool drops_leftovers;
    bool isolates_bad;   /* A bad record is a batch of its own, and so is never dropped. */
    bool leaves_open;    /* More records follow, so split's last row and unfilled buckets wait. */
    bool shuffles_split; /* best_fit's rows and a budget's batches are always shuffled. */
};

/* A record in a group. In a packed row, the group has count of its values, from first on. */
struct hr_piece {
    uint32_t record;
    uint32_t first;
    uint32_t count;
};

struct hr_group {
    uint32_t first_piece;
    uint32_t piece_count;
    uint32_t bucket;
};

struct hr_groups {
    struct hr_piece *pieces;
    struct hr_group *groups;
    uint32_t *order; /* The groups' numbers: those to deliver, those to drop, the open ones. */
    uint32_t piece_count;
    uint32_t kept;
    uint32_t dropped;
    uint32_t open;
};

/* The sizes that hr_group() needs its arrays to have. The array order needs as many as groups. */
struct hr_grouping_room {
    uint64_t pieces;
    uint64_t groups;
    uint64_t scratch_words;
};

struct hr_grouping_room hr_grouping_room(const struct hr_grouping *grouping,
                                         const uint32_t *lengths, uint32_t count);

/* Under a token budget, records in different layers never share a batch. */
struct hr_layers {
    uint32_t count;
    const uint8_t *of_record; /* Not read unless there are several. */
};

/* Group by length into arrays that have that room. key shuffles the groups. */
void hr_group(const struct hr_grouping *grouping, const uint32_t *lengths, uint32_t count,
              struct hr_layers layers, uint64_t key, uint32_t *scratch, struct hr_groups *groups);

static inline bool hr_groups_by_length(const struct hr_grouping *grouping)
{
    return grouping->kind != HR_GROUPING_NONE && grouping->kind != HR_GROUPING_SINGLE;
}

static inline bool hr_groups_rows(const struct hr_grouping *grouping)
{
    return grouping->kind == HR_GROUPING_SPLIT || grouping->kind == HR_GROUPING_BEST_FIT;
}

static inline bool hr_groups_batches(const struct hr_grouping *grouping)
{
    return grouping->kind == HR_GROUPING_BUCKETS || grouping->kind == HR_GROUPING_BUDGET;
}

#endif
