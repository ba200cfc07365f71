/*
 * Shards behind URLs. A few threads, which the engine lends, make all requests for a pipeline.
 * Readers send them their reads and get them back through a mailbox, with no lock either way.
 */
#ifndef HR_IO_REMOTE_REMOTE_H
#define HR_IO_REMOTE_REMOTE_H

#include <pthread.h>

#include "base/memory.h"

struct hr_object;
struct hr_remote;
struct hr_shard;
struct hr_shards;

struct hr_remote_config {
    struct hr_remote *shared; /* If set, it is opened once more, and the rest is ignored. */

    /* A thread must block every signal: a write to a closed connection raises SIGPIPE. */
    enum hr_status (*start_thread)(pthread_t *thread, void *(*run)(void *), void *argument,
                                   size_t number, size_t count, struct hr_error *error);
    uint64_t threads_max;
    struct hr_memory *memory; /* Connections count against it. May be NULL. */
    uint64_t connections_max;
    uint64_t timeout_ns; /* A request is given up after so long without progress. */

    /* While the thread that opened the remote waits, it asks this ten times a second. False
     * cancels the remote. */
    bool (*keep_waiting)(const void *context);
    const void *context;
};

/*
 * Add the objects that a URL or a bucket's pattern names. The first call for a list opens the
 * storage of URLs as shards->storage; config is copied then, and what it points to is borrowed.
 */
HR_MUST_CHECK enum hr_status hr_remote_add(const struct hr_remote_config *config, const char *name,
                                           struct hr_shards *shards, struct hr_error *error);

size_t hr_remote_users(const struct hr_remote *remote);
void hr_remote_cancel(struct hr_remote *remote);
HR_MUST_CHECK enum hr_status hr_remote_find_beside(const struct hr_shard *shard, const char *ending,
                                                   const char *other_ending,
                                                   struct hr_shards *found, struct hr_error *error);
uint64_t hr_remote_window_bytes(const struct hr_remote *remote);
bool hr_remote_serves_ranges(const struct hr_object *object);

#endif
