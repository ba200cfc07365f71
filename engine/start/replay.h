/*
 * A replay runs a split's streams on the stored lengths of its records, with no data and on the
 * calling thread. The order depends on nothing else, so it tells what the real run would do.
 *
 * Stored lengths cannot stand for a map that has no version, that draws random numbers, or that
 * makes several records of one. The replay then reads and prepares the records as the run would.
 */
#ifndef HR_ENGINE_START_REPLAY_H
#define HR_ENGINE_START_REPLAY_H

#include "engine/rows/group.h"
#include "engine/source/watch.h"

/* Set the first two, and zero the rest. Lengths are loaded, or measured, when they are first
 * needed. */
struct hr_replay {
    const struct hr_sources *sources;
    const struct hr_layout *layout;
    struct hr_lengths *lengths[HR_SOURCES_MAX];
    bool reads_data;
    struct hr_io_counters counters;
    struct hr_reader *reader; /* With the preparer, it is made when data is first read. */
    struct hr_preparer *preparer;
    struct hr_watch watch;
    uint64_t reported_ns;
};

void hr_replay_close(struct hr_replay *replay);

/* A stream of groups, from the start of an epoch. */
struct hr_replayed {
    const struct hr_source *source; /* NULL for a mix that is grouped. */
    const struct hr_eras *eras;
    uint64_t split;
    uint64_t epoch;
    uint64_t groups_max;
    bool stops_at_epochs_end; /* Even of a source in a packed mix, whose groups never run out. */
    double progress_from;     /* Its share of all the work, for the user to see. */
    double progress_to;

    /* What came of it. It stops early at the end of an epoch that its groups do not span. */
    uint64_t groups;
    uint64_t input_epoch;
    uint64_t *cursor; /* With one mark. May be NULL. */
};

HR_MUST_CHECK enum hr_status hr_replay_groups(struct hr_replay *replay, struct hr_replayed *stream,
                                              struct hr_error *error);

typedef void hr_measure_visitor(void *context, struct hr_measure measure);

/* Show the visitor every place of one of a source's sets of shards, in stored order. */
HR_MUST_CHECK enum hr_status hr_replay_visit_measures(struct hr_replay *replay,
                                                      const struct hr_source *source,
                                                      const struct hr_shard_set *set,
                                                      hr_measure_visitor *visit, void *context,
                                                      struct hr_error *error);

/*
 * For a mix that is grouped: fill in where its eras began in a split, from the points at which they
 * were asked for.
 */
HR_MUST_CHECK enum hr_status hr_replay_find_eras(struct hr_replay *replay, struct hr_eras eras,
                                                 const struct hr_point *points, uint64_t split,
                                                 uint64_t *starts, struct hr_error *error);

#endif
