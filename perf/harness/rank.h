/* One rank of a run: it takes batches as a training loop would, and measures. */
#ifndef HR_PERF_HARNESS_RANK_H
#define HR_PERF_HARNESS_RANK_H

#include <stdatomic.h>

#include "perf/harness/result.h"

/* What a running rank shares with the command. Relaxed throughout: each stands for itself. */
struct live {
    _Atomic uint64_t records;
    _Atomic uint64_t read_bytes;
    atomic_bool must_stop;
};

/*
 * Call it in a process of its own, whose costs it reports. NULL on failure.
 * The result still needs result_derive().
 */
json_t *rank_measure(const struct run *run, const struct hr_options *options, uint64_t rank,
                     struct live *live, struct hr_error *error);

/* Open the pipeline and take one batch. That builds any index, and finds faults early. */
int rank_rehearse(const struct run *run, uint64_t rank, uint64_t world_size);

#endif
