/*
 * The storage of URLs, called a remote. A few threads, each with an event loop, make all of a
 * pipeline's requests. Readers send them reads and get those back through a mailbox, with no lock
 * either way.
 */
#ifndef HR_IO_REMOTE_REMOTE_H
#define HR_IO_REMOTE_REMOTE_H

#include <pthread.h>

#include "base/memory.h"
#include "io/keys/config.h"
#include "io/storage/shards.h"

struct hr_remote;

struct hr_remote_config {
    /*
     * Lets several lists of shards use one remote. If *shared is set, that one is used and the rest
     * is ignored; else it is set to the new one, which lasts as long as any such list. May be NULL.
     */
    struct hr_remote **shared;

    const char *cache_dir;      /* NULL or empty for no disk cache. */
    uint64_t cache_limit_bytes; /* 0 for the default. */

    uint64_t threads_max;
    struct hr_memory *memory; /* Connections count against it. May be NULL. */
    uint64_t connections_max;
    uint64_t timeout_ns; /* A request is given up after so long without progress. */
    struct hr_keys_config keys;

    /*
     * The pins of a position, a listing and the option revisions; the first that has a dataset
     * wins. Each is as in struct hr_shards up to any space, or NULL. They count even if the remote
     * is shared.
     */
    const char *saved_pins;
    const char *listed_pins;
    const char *given_pins;

    /* The thread that opened the remote asks this ten times a second while it waits for reads.
     * False cancels the remote. reason is NULL, unless there is a new one to tell the user. */
    bool (*keep_waiting)(const void *context, const struct hr_error *reason);
    const void *context;
};

/*
 * Add the objects that a URL or a bucket's pattern names. The first call for a list makes the
 * remote its storage; config is copied then, and what it points to is borrowed.
 */
HR_MUST_CHECK enum hr_status hr_remote_add(const struct hr_remote_config *config, const char *name,
                                           struct hr_shards *shards, struct hr_error *error);

#endif
