/* The inside of a remote, and the objects that requests are for. */
#ifndef HR_IO_REMOTE_OBJECT_H
#define HR_IO_REMOTE_OBJECT_H

#include "base/numbers.h"
#include "io/keys/account.h"
#include "io/read/mailbox.h"
#include "io/read/reader.h"
#include "io/remote/curl.h"
#include "io/remote/remote.h"
#include "io/remote/service.h"

#define HR_LOOPS_MAX 8

/* What tells an object's contents apart over time, the surest first. Each is 0 if it is not known.
 */
struct hr_version {
    uint64_t
        pin; /* Google's generation, or a digest of a file's name in Git. The rest are digests. */
    uint64_t etag;
    uint64_t date;
};

/* Until its state is known, at most one read of it is in flight, whose event loop may change it. */
struct hr_object {
    struct hr_remote *remote;
    struct hr_object *next;
    struct hr_server *server;
    struct hr_bucket *bucket; /* NULL if target is a whole URL. */
    const char *name;         /* For people: decoded, and with no secret. */
    const char *target;       /* Encoded: a URL without its login, or "/key?query" in a bucket. */
    const char *login;        /* "user:password", or empty. */
    size_t number;

    enum hr_object_state {
        HR_OBJECT_UNSEEN, /* A read learns its size and version, and gets no bytes. */
        HR_OBJECT_KNOWN,
        HR_OBJECT_PAGE /* Of a listing. A read gets it whole, and may end short. */
    } state;
    uint64_t size_bytes;
    struct hr_version version;
    char *next_query; /* Of a page: the query that its Link header gives for the next, or NULL. */

    /* Under the remote's lock. For the last three, see address.h. */
    bool may_be_absent; /* It was refused as a missing key would be. */
    bool redirects;
    bool has_resolver;
    char *address;

    _Atomic bool ignores_range; /* Relaxed: it steers the speed, and guards no data. */
    /* Once set, every read of it fails so. Edge FAILED, seq_cst: setting it releases its text. */
    _Atomic(struct hr_error *) failure;
    char text[];
};

static inline bool hr_object_ignores_range(const struct hr_object *object)
{
    return atomic_load_explicit(&object->ignores_range, memory_order_relaxed);
}

struct hr_remote {
    /* Fixed once it is open. */
    struct hr_storage storage; /* Its state is this remote. */
    struct hr_remote_config config;
    struct hr_cache *cache; /* May be NULL. */
    const struct hr_curl *curl;
    char **environment;
    pid_t process;
    pthread_t opener;
    size_t loop_count;
    struct hr_event_loop *loops[HR_LOOPS_MAX];

    /* Only the opening thread changes these. The first three are made before any request that needs
     * them is sent. */
    struct hr_account *account;
    struct hr_server *servers;
    struct hr_bucket *buckets;
    uint64_t ask_at_ns;
    bool has_told_of_limit;
    size_t users;
    size_t thread_count;
    pthread_t threads[HR_LOOPS_MAX];

    /* An event loop holds it to set up a try and to judge one, never while bytes move. */
    pthread_mutex_t lock;

    /* Relaxed: the list is only walked once all threads are gone. */
    _Atomic(struct hr_object *) objects;
    _Atomic size_t object_count;

    /* Each is set before a sweep: see edge SWEEP in event_loop.h. */
    _Atomic bool cancelled;
    _Atomic bool closing;
    /* Why a request was given up. The rest then fail too, and do not each wait as long again. */
    _Atomic(const struct hr_error *) outage;

    /* Relaxed: they steer speed and patience, and guard no data. */
    _Atomic uint64_t latency_ns;
    _Atomic bool has_succeeded;
};

/* The strings are copied, and the remote owns the result. NULL without memory. */
struct hr_object *hr_object_create(struct hr_remote *remote, struct hr_server *server,
                                   struct hr_bucket *bucket, const char *name, const char *target,
                                   const char *login);

void hr_objects_free(struct hr_remote *remote);

/* Under the remote's lock. The caller frees it; NULL without memory. */
char *hr_object_url(const struct hr_object *object);

/* Of its server and name. It holds no secret, and stays the same when the contents change. */
uint64_t hr_object_digest(const struct hr_object *object);

/* A shard that stands for the object, and borrows its name. */
static inline struct hr_shard hr_shard_of_object(struct hr_object *object)
{
    const struct hr_version *version = &object->version;
    return (struct hr_shard){.path = (char *)object->name,
                             .size_bytes = object->size_bytes,
                             .modified_ns = version->pin    ? version->pin
                                            : version->etag ? version->etag
                                                            : version->date,
                             .storage = &object->remote->storage,
                             .object = object};
}

/* Add the objects that a URL or a bucket's pattern names. Those named exactly are not checked. */
HR_MUST_CHECK enum hr_status hr_remote_find(struct hr_remote *remote,
                                            const struct hr_remote_config *config, const char *name,
                                            struct hr_shards *shards, struct hr_error *error);

/* The storage's finish_listing(). It also tells apart shards whose paths are equal. */
HR_MUST_CHECK enum hr_status hr_remote_finish_listing(struct hr_shards *shards,
                                                      struct hr_error *error);

/* The storage's find_beside(). An object that the server refuses counts as absent. */
HR_MUST_CHECK enum hr_status hr_remote_find_beside(const struct hr_shard *shard, const char *ending,
                                                   const char *other_ending,
                                                   struct hr_shards *found, struct hr_error *error);

/* Quotes and the mark of a weak tag make no difference: listings and headers vary in those. */
uint64_t hr_version_digest(const char *text, size_t size);

/* Send one or more reads, and sleep until all are back. */
void hr_remote_await(struct hr_read *reads, size_t count);

/* Sleep until the server's keys are prepared. If that fails, a request will say why. */
bool hr_remote_await_keys(struct hr_remote *remote, const struct hr_server *server);

/* How much to have in flight in all, so as to hide the latency that has been seen. */
uint64_t hr_remote_window_bytes(const struct hr_remote *remote);

/* How long a request may grow. */
uint64_t hr_remote_request_bytes(const struct hr_remote *remote);

/* Have every event loop look for reads that are to be refused. */
void hr_remote_sweep(struct hr_remote *remote);

/* Put a read in an event loop's outbox. cause is NULL on success, and outlives the read. */
void hr_remote_return(struct hr_read **outbox, struct hr_read *read, const struct hr_error *cause);

/* Put an outbox's reads in their mailboxes, waking each reader once. */
void hr_remote_deliver(struct hr_read **outbox);

#endif
