/*
 * One pass over a source's shards, which stores something of each in the index folder. It runs on
 * several threads, shares the shards with any process that makes the same pass, and reports its
 * progress on the calling thread.
 */
#ifndef HR_ENGINE_SOURCE_SHARD_PASS_H
#define HR_ENGINE_SOURCE_SHARD_PASS_H

#include "engine/options/settings.h"
#include "io/index/index.h"

/* The shards that fall to a rank. It starts with them, so that ranks seldom meet at a lock. */
struct hr_index_share {
    uint64_t rank;
    uint64_t ranks;
    bool is_all_it_does; /* Then the other shards may be left undone. */
};

struct hr_pass_thread {
    void *context;                  /* The pass's. */
    void *state;                    /* This thread's own, which starts zeroed. */
    struct hr_io_counters counters; /* For its reader. They give the progress. */
    const _Atomic bool *stop;       /* Relaxed: it guards no data. */
    uint64_t helped_bytes;          /* Raise it by what other threads have read of its shard. */
};

/* What a pass makes, and how. */
struct hr_pass_kind {
    const char *activity; /* As in struct hr_progress_info. */
    bool hides_progress;  /* It is over before the work that the user should see starts. */
    size_t state_bytes;
    unsigned descriptors; /* That a thread holds at most. */
    uint64_t part_bytes;  /* The least of a shard that is worth another thread's help. */

    /* A thread is closed whether or not it could be opened. Unless it has failed, it may help. */
    enum hr_status (*open_thread)(struct hr_pass_thread *thread, struct hr_error *error);
    void (*close_thread)(struct hr_pass_thread *thread, bool may_help);

    /* Whether what is stored of the shard is current. Any thread may ask. */
    bool (*load)(void *context, size_t shard);

    /* HR_LIMIT has it tried again on fewer threads. HR_CANCELLED means that stop was set. */
    enum hr_status (*build)(struct hr_pass_thread *thread, size_t shard, struct hr_error *error);

    /* Follows either of those two. It may be NULL. */
    enum hr_status (*finish)(struct hr_pass_thread *thread, size_t shard, struct hr_error *error);

    /*
     * A manifest says that every shard is done, which spares a look at each one's file. Loading
     * happens while no thread runs. All three may be NULL if the share is all that the pass does.
     */
    bool (*has_manifest)(void *context);
    bool (*load_manifest)(void *context);
    void (*save_manifest)(void *context);
};

struct hr_pass_config {
    const struct hr_pass_kind *kind;
    void *context;
    const struct hr_index *index; /* For the shards, their names, the folder and the memory. */
    uint64_t lock_key;            /* Passes that store different things have different keys. */
    struct hr_index_share share;
    uint64_t threads;
    uint64_t waiting_threads; /* So many in all may help, since they mostly wait for a server. */
    struct hr_reporter reporter;
};

HR_MUST_CHECK enum hr_status hr_pass_run(const struct hr_pass_config *config,
                                         struct hr_error *error);

#endif
