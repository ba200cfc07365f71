/* The inside of a cache, and the locks on its files. */
#ifndef HR_IO_CACHE_STATE_H
#define HR_IO_CACHE_STATE_H

#include <fcntl.h>
#include <pthread.h>

#include "io/cache/cache.h"
#include "io/cache/checksum.h"
#include "io/read/file_table.h"

#define HR_SEGMENT_PAGES 256
#define HR_CLAIM_CHAINS 4096

/* Pages of one segment that this process is fetching. Their numbers are locked in their file. */
struct hr_cache_claim {
    int descriptor;
    uint64_t start;
    uint64_t end;
    struct hr_cache_claim *next;
};

struct hr_cache {
    /* Fixed once it is open. */
    struct hr_cache_config config;
    struct hr_memory *own_memory; /* Unlimited. It stands in if the config came with none. */
    int folder;
    int locks;            /* The ledger's file, opened for this run's tags. */
    uint64_t block_bytes; /* What the file system allocates at a time. */
    struct hr_file_table *files;
    _Alignas(64) struct hr_page_hasher hasher;

    /* A file lock does not keep apart the threads that share its descriptor, so this does. */
    pthread_mutex_t mutex;
    struct hr_cache_claim *claims[HR_CLAIM_CHAINS];
    uint64_t *kept; /* The keys of the run's shards, sorted. */
    size_t kept_count;

    /* Relaxed: they steer what is kept and waited for, and guard no data. */
    _Atomic uint64_t tag; /* A digest of kept. The files that the run opens are marked with it. */
    _Atomic uint64_t full_until_ns;
    _Atomic uint64_t impatient_until_ns;
};

enum hr_cache_answer { HR_CACHE_YES, HR_CACHE_NO, HR_CACHE_BUSY /* Ask again soon. */ };

/* In an object's file, the byte after those that stand for pages. */
#define HR_CACHE_OPEN_BYTE (UINT64_C(1) << 60)

/* In the ledger's file, byte 0 stands for the ledger, and each tag in use has a shared lock. */
static inline uint64_t hr_cache_tag_byte(uint64_t tag)
{
    return 1 + (tag >> 2);
}

/* Never waits. A size of 0 means all the rest. NO if the file system has no locks. */
enum hr_cache_answer hr_cache_lock(int descriptor, short type, uint64_t start, uint64_t size);

/*
 * Claim the start of the range, or find that another has. Either way its end is moved to where
 * that answer stops being true. A claim must stay where it is until it is released.
 */
bool hr_cache_claim(struct hr_cache *cache, struct hr_cache_claim *claim);
void hr_cache_release(struct hr_cache *cache, struct hr_cache_claim *claim);

/* Whether this run has the key among its shards, or any live run has the tag. */
bool hr_cache_is_in_use(struct hr_cache *cache, int ledger, uint64_t key, uint64_t tag);

#endif
