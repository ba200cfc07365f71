/*
 * Shards behind URLs. A few threads, which the engine lends, make all requests for a pipeline.
 * Readers send them their reads and get them back through a mailbox, with no lock either way.
 */
#ifndef HR_IO_REMOTE_REMOTE_H
#define HR_IO_REMOTE_REMOTE_H

#include <pthread.h>

#include "base/memory.h"

struct hr_object;
struct hr_read;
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

/* Zeroed, it is ready for use. It belongs to one thread, but any may notify its event. */
struct hr_mailbox {
    struct hr_event event;
    struct hr_remote *remote; /* Where its reads went. */

    /* Edge RETURNED: a push releases a read and its bytes; taking the list acquires them. */
    _Atomic(struct hr_read *) returned;
    /* Edge VISITING, seq_cst: counted from before a push until its notification is over. */
    _Atomic unsigned visitors;
    _Atomic bool cancelled; /* See edge SWEEP. */
};

/* How to read ahead in one shard. */
struct hr_pace {
    uint64_t request_bytes;
    uint64_t ahead_bytes;
};

/* config is copied, and what it points to is borrowed. Nothing is contacted yet. */
HR_MUST_CHECK enum hr_status hr_remote_open(const struct hr_remote_config *config,
                                            struct hr_remote **remote, struct hr_error *error);

/* No read may be out. The last user frees every object. Accepts NULL. */
void hr_remote_close(struct hr_remote *remote);

/* How often it is open. */
size_t hr_remote_users(const struct hr_remote *remote);

/* Fail every read, now and from now on. Any thread may call it. Accepts NULL. */
void hr_remote_cancel(struct hr_remote *remote);

/* Add the objects that a URL or a bucket's pattern names. Those named exactly are not checked. */
HR_MUST_CHECK enum hr_status hr_remote_find(struct hr_remote *remote, const char *name,
                                            struct hr_shards *shards, struct hr_error *error);

/* Check those, all at once, then learn their sizes, drop repeats and tell apart equal paths. */
HR_MUST_CHECK enum hr_status hr_remote_settle(struct hr_shards *shards, struct hr_error *error);

/* Add the object that has another ending than the shard to found, unless the server refuses it. */
HR_MUST_CHECK enum hr_status hr_remote_find_beside(const struct hr_shard *shard, const char *ending,
                                                   const char *other_ending,
                                                   struct hr_shards *found, struct hr_error *error);

/* Hand over reads of remote shards, linked by next, the latest first. */
void hr_remote_send(struct hr_mailbox *mailbox, struct hr_read *reads);

/* The reads that have come back, linked by next. Each has received and cause set. */
static inline struct hr_read *hr_mailbox_take(struct hr_mailbox *mailbox)
{
    return atomic_exchange_explicit(&mailbox->returned, NULL, memory_order_acquire);
}

/* hr_event_wait() on its event, while reads are out. */
void hr_mailbox_wait(struct hr_mailbox *mailbox, uint32_t seen);

/* Have its reads come back at once. */
void hr_mailbox_cancel(struct hr_mailbox *mailbox);

/* Call it when all reads are back, before the mailbox is freed. */
void hr_mailbox_close(struct hr_mailbox *mailbox);

/* How much to have in flight in all, so as to hide the latency that has been seen. */
uint64_t hr_remote_window_bytes(const struct hr_remote *remote);

/* False if its server has answered a request for a range with the whole object. */
bool hr_remote_serves_ranges(const struct hr_object *object);

/* For one of side_by_side shards that are read at once. */
struct hr_pace hr_remote_pace(const struct hr_object *object, size_t side_by_side);

#endif
