/* Telling the caller of an opening call how work on other threads goes, and which read hangs. */
#ifndef HR_ENGINE_SOURCE_WATCH_H
#define HR_ENGINE_SOURCE_WATCH_H

#include "base/clock.h"
#include "engine/options/settings.h"
#include "io/read/reader.h"

#define HR_WATCH_INTERVAL_NS (100 * HR_MILLISECOND_NS)

/* The read that has been awaited longest. It starts zeroed. */
struct hr_slow_read {
    const struct hr_shard *shard;
    uint64_t waited_ns;
};

void hr_slow_read_consider(struct hr_slow_read *slowest, const struct hr_io_counters *counters);

/* Word the stall of a read, which must have a shard. Returns HR_TIMEOUT. */
enum hr_status hr_slow_read_explain(struct hr_slow_read slowest, struct hr_error *error);

/* Start it with a reporter, and with an activity if it will report a total. */
struct hr_watch {
    struct hr_reporter reporter;
    const char *activity; /* As in struct hr_progress_info. */
    uint64_t told_ns;     /* How old the current stall was when it was last named. */
    bool is_cancelled;
};

/*
 * Call the user's progress function, if there is one. False once it has cancelled; from
 * then on it hears only of stalls, which the call must still wait for.
 */
bool hr_watch_report(struct hr_watch *watch, uint64_t done_bytes, uint64_t total_bytes,
                     struct hr_slow_read slowest);

/* Work of no known length, whose readers are given the counters. If long, it should heed stop. */
typedef enum hr_status hr_watched_function(void *context, struct hr_io_counters *counters,
                                           const _Atomic bool *stop, struct hr_error *error);

/* Do the work, and report if it takes long. Cancelling also cancels the storage. */
HR_MUST_CHECK enum hr_status hr_watch_run(struct hr_reporter reporter,
                                          const struct hr_storage *storage,
                                          hr_watched_function *work, void *context,
                                          struct hr_error *error);

#endif
