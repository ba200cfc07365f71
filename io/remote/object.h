/* The inside of a remote, and the objects that requests are for. */
#ifndef HR_IO_REMOTE_OBJECT_H
#define HR_IO_REMOTE_OBJECT_H

#include "base/numbers.h"
#include "io/reader.h"
#include "io/remote.h"
#include "io/remote/account.h"
#include "io/remote/curl.h"

#define HR_REGION_BYTES 64

struct hr_bucket {
    struct hr_bucket *next;
    char region[HR_REGION_BYTES]; /* The transfer thread's: a server may correct it. */
    char name[];
};

/* Digests of what tells an object's contents apart over time. Each is 0 if it is not known. */
struct hr_version {
    uint64_t etag;
    uint64_t date;
};

/* While a read of it is out, what is not const belongs to the transfer thread. */
struct hr_object {
    struct hr_remote *remote;
    struct hr_object *next;
    struct hr_bucket *bucket; /* NULL on a web server. */
    const char *name;         /* For people: decoded, and with no secret. */
    const char *target;       /* Encoded: a URL without its login, or "/key?query" in a bucket. */
    const char *login;        /* "user:password", or empty. */

    enum hr_object_state {
        HR_OBJECT_UNSEEN, /* A read learns its size and version, and gets no bytes. */
        HR_OBJECT_KNOWN,
        HR_OBJECT_PAGE /* Of a listing. A read gets it whole, and may end short. */
    } state;
    uint64_t size_bytes;
    struct hr_version version;
    bool ignores_range;
    bool may_be_absent;       /* It was refused in a way that a missing key is. */
    struct hr_error *failure; /* Once set, every read of it fails so. */
    char text[];
};

struct hr_remote {
    /* Fixed once it is open. */
    struct hr_remote_config config;
    const struct hr_curl *curl;
    char **environment;
    pid_t process;
    pthread_t opener;
    pthread_t thread;
    struct hr_transfers *transfers;
    int bell; /* An eventfd that wakes the thread. */

    /* The opener's. The first two are made before any request that needs them is sent. */
    struct hr_account *account;
    struct hr_bucket *buckets;
    uint64_t ask_at_ns;
    size_t users;

    _Atomic(struct hr_object *) objects; /* Relaxed: it is only walked once all threads are gone. */

    struct hr_read *outbox; /* The transfer thread's: reads that are over, and not yet delivered. */

    /* Edge SENT: a push releases reads and their objects; the thread's exchange acquires them. */
    _Atomic(struct hr_read *) inbox;
    /* Edge SWEEP, seq_cst: set after a cancelled flag, and cleared before those are looked at. */
    _Atomic bool sweep;
    _Atomic bool cancelled;
    _Atomic bool closing; /* Likewise. */

    _Atomic uint64_t latency_ns; /* Relaxed: it steers the speed, and guards no data. */
};

/* The strings are copied, and the remote owns the result. NULL without memory. */
struct hr_object *hr_object_create(struct hr_remote *remote, struct hr_bucket *bucket,
                                   const char *name, const char *target, const char *login);

/* Quotes and the mark of a weak tag make no difference: listings and headers vary in those. */
uint64_t hr_version_digest(const char *text, size_t size);

/* Send one or more reads, and sleep until all are back. */
void hr_remote_await(struct hr_read *reads, size_t count);

/* How long a request may grow. */
uint64_t hr_remote_request_bytes(const struct hr_remote *remote);

/* Give a read back, from the transfer thread. cause is NULL on success, and outlives the read. */
void hr_remote_return(struct hr_read *read, const struct hr_error *cause);

/* Put those in their mailboxes. Once a turn is enough, and wakes each reader once. */
void hr_remote_deliver(struct hr_remote *remote);

#endif
