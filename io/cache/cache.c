/* Opening a cache, and telling other processes what this one uses and fetches. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random.h"
#include "io/cache/entry.h"
#include "io/cache/folder.h"
#include "io/cache/ledger.h"

#define OPEN_FILES_MAX 4096
#define LASTING_TAGS_MAX 256

enum hr_status hr_cache_open(const char *folder, const struct hr_cache_config *config,
                             struct hr_cache **cache, struct hr_error *error)
{
    struct hr_cache *made = aligned_alloc(_Alignof(struct hr_cache), sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    *made = (struct hr_cache){
        .config = *config,
        .folder = -1,
        .locks = -1,
        .files = hr_file_table_create(hr_clamp(config->descriptors_max, 1, OPEN_FILES_MAX)),
    };
    hr_page_hasher_init(&made->hasher, false);
    pthread_mutex_init(&made->mutex, NULL);
    enum hr_status status =
        made->files ? hr_cache_folder_open(folder, &made->folder, error) : hr_fail_no_memory(error);
    if (status == HR_OK && !config->memory) {
        status = hr_memory_create(INT64_MAX, false, &made->own_memory, error);
        made->config.memory = made->own_memory;
    }
    int failure = status == HR_OK ? hr_cache_ledger_start(made) : 0;
    if (failure)
        status = hr_cache_folder_refuse(folder, failure, error);
    if (status == HR_OK)
        *cache = made;
    else
        hr_cache_close(made);
    return status;
}

/* True only the first time that this process asks with that digest, which is not 0. */
static bool is_new_to_process(uint64_t digest)
{
    /* Relaxed: they guard no data. */
    static _Atomic uint64_t seen[LASTING_TAGS_MAX];
    for (size_t i = 0; i < LASTING_TAGS_MAX; i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong_explicit(&seen[i], &found, digest, memory_order_relaxed,
                                                    memory_order_relaxed))
            return true;
        if (found == digest)
            break;
    }
    return false;
}

/*
 * Keep the run's tag locked until the process ends. Each epoch may be a pipeline of its own, and
 * training and validation would otherwise remove each other's files in turn. A mapping holds the
 * lock, so no descriptor stays open.
 */
static bool make_tag_last(const struct hr_cache *cache)
{
    uint64_t tag = atomic_load_explicit(&cache->tag, memory_order_relaxed);
    struct stat facts;
    if (!tag || fstat(cache->locks, &facts) != 0 ||
        !is_new_to_process(hr_derive(hr_derive(tag, facts.st_ino), (uint64_t)getpid()) | 1))
        return false;
    return mmap(NULL, 1, PROT_NONE, MAP_SHARED, cache->locks, 0) != MAP_FAILED;
}

void hr_cache_close(struct hr_cache *cache)
{
    if (!cache)
        return;
    hr_file_table_destroy(cache->files);
    if (cache->locks >= 0) {
        /* Closing would not end the locks while a forked child has the descriptor too. */
        if (!make_tag_last(cache))
            (void)hr_cache_lock(cache->locks, F_UNLCK, 0, 0);
        close(cache->locks);
    }
    if (cache->folder >= 0)
        close(cache->folder);
    if (cache->own_memory)
        hr_memory_close(cache->own_memory);
    pthread_mutex_destroy(&cache->mutex);
    free(cache->kept);
    free(cache);
}

/* ---- Locks ---- */

static struct flock lock_of(short type, uint64_t start, uint64_t size)
{
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)start, .l_len = (off_t)size};
}

enum hr_cache_answer hr_cache_lock(int descriptor, short type, uint64_t start, uint64_t size)
{
    struct flock lock = lock_of(type, start, size);
    if (fcntl(descriptor, F_OFD_SETLK, &lock) == 0)
        return HR_CACHE_YES;
    return errno == EAGAIN || errno == EACCES ? HR_CACHE_BUSY : HR_CACHE_NO;
}

/* Find a lock that is held in the range through another descriptor. */
static bool find_lock(int descriptor, uint64_t start, uint64_t size, struct hr_cache_claim *found)
{
    struct flock lock = lock_of(F_WRLCK, start, size);
    if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return false;
    found->start = (uint64_t)lock.l_start;
    found->end = lock.l_len ? found->start + (uint64_t)lock.l_len : UINT64_MAX;
    return true;
}

/* ---- Claims ---- */

/* End the claim before the other. If that has its start, end it with the other, and say false. */
static bool give_way(struct hr_cache_claim *claim, const struct hr_cache_claim *other)
{
    if (other->end <= claim->start)
        return true;
    bool is_free = other->start > claim->start;
    claim->end = hr_min(claim->end, is_free ? other->start : other->end);
    return is_free;
}

static struct hr_cache_claim **chain_of(struct hr_cache *cache, const struct hr_cache_claim *claim)
{
    uint64_t hash = hr_derive((uint64_t)claim->descriptor, claim->start / HR_SEGMENT_PAGES);
    return &cache->claims[hash % HR_CLAIM_CHAINS];
}

bool hr_cache_claim(struct hr_cache *cache, struct hr_cache_claim *claim)
{
    int descriptor = claim->descriptor;
    struct hr_cache_claim **chain = chain_of(cache, claim);
    bool is_free = true;
    pthread_mutex_lock(&cache->mutex);
    for (const struct hr_cache_claim *own = *chain; own && is_free; own = own->next)
        is_free = own->descriptor != descriptor || give_way(claim, own);
    while (is_free && hr_cache_lock(descriptor, F_WRLCK, claim->start, claim->end - claim->start) ==
                          HR_CACHE_BUSY) {
        struct hr_cache_claim other;
        is_free = find_lock(descriptor, claim->start, claim->end - claim->start, &other) &&
                  give_way(claim, &other);
    }
    if (is_free) {
        claim->next = *chain;
        *chain = claim;
    }
    pthread_mutex_unlock(&cache->mutex);
    return is_free;
}

void hr_cache_release(struct hr_cache *cache, struct hr_cache_claim *claim)
{
    pthread_mutex_lock(&cache->mutex);
    struct hr_cache_claim **link = chain_of(cache, claim);
    while (*link != claim)
        link = &(*link)->next;
    *link = claim->next;
    (void)hr_cache_lock(claim->descriptor, F_UNLCK, claim->start, claim->end - claim->start);
    pthread_mutex_unlock(&cache->mutex);
}

/* ---- What is in use ---- */

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* One lock stands for all the shards, because the kernel searches a file's locks one by one. */
enum hr_status hr_cache_keep(struct hr_cache *cache, const struct hr_shards *shards,
                             struct hr_error *error)
{
    pthread_mutex_lock(&cache->mutex);
    uint64_t *kept = reallocarray(cache->kept, cache->kept_count + shards->count + 1, sizeof *kept);
    if (kept) {
        cache->kept = kept;
        for (size_t i = 0; i < shards->count; i++)
            kept[cache->kept_count++] = hr_cache_entry_of(cache, &shards->items[i]).key;
        qsort(kept, cache->kept_count, sizeof *kept, compare_keys);
        uint64_t tag = hr_derive_bytes(0, kept, cache->kept_count * sizeof *kept);
        (void)hr_cache_lock(cache->locks, F_RDLCK, hr_cache_tag_byte(tag), 1);
        atomic_store_explicit(&cache->tag, tag, memory_order_relaxed);
    }
    pthread_mutex_unlock(&cache->mutex);
    return kept ? HR_OK : hr_fail_no_memory(error);
}

bool hr_cache_is_in_use(struct hr_cache *cache, int ledger, uint64_t key, uint64_t tag)
{
    pthread_mutex_lock(&cache->mutex);
    bool is_kept =
        cache->kept && bsearch(&key, cache->kept, cache->kept_count, sizeof key, compare_keys);
    pthread_mutex_unlock(&cache->mutex);
    struct hr_cache_claim holder;
    return is_kept || find_lock(ledger, hr_cache_tag_byte(tag), 1, &holder);
}
