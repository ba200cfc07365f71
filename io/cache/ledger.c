#include "io/cache/ledger.h"

#include <dirent.h>
#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/cache/folder.h"

#define LEDGER_NAME "ledger"
/* A file's map of extents is largest if every other page is written, and then under this share. */
#define EXTENTS_SHARE 128
/* So that the folder is not searched for each new segment, this share more is freed than needed. */
#define FREED_SHARE 16
/* After a search that found no room, the next waits this long, or so many times what it took. */
#define PAUSE_NS HR_SECOND_NS
#define PAUSE_SEARCHES 50

/* Files are removed oldest first, by the logarithm of their age, which needs no list of them. */
enum { AGES = 64 };

/* The most that a file of this size takes. The extra block is for its name and its first map. */
static uint64_t cost_of(const struct hr_cache *cache, uint64_t size_bytes)
{
    return hr_round_up(size_bytes, cache->block_bytes) + size_bytes / EXTENTS_SHARE +
           cache->block_bytes;
}

static uint64_t cost_of_file(const struct hr_cache *cache, const struct stat *facts)
{
    return hr_max(cost_of(cache, (uint64_t)facts->st_size), (uint64_t)facts->st_blocks * 512);
}

/* ---- Searching the folder ---- */

struct search {
    enum { COUNT, FIND_UNUSED, REMOVE } task;
    uint64_t now_ns;
    uint64_t used_bytes;
    uint64_t taken_bytes;        /* The same without the margins. */
    uint64_t unused_bytes[AGES]; /* Found by FIND_UNUSED; for REMOVE, how much is to go. */
};

/* Whoever has a file open holds a shared lock on it, since removing it would then free nothing. */
static bool visit_unused(const struct hr_cache_ledger *ledger, const char *text, bool removes)
{
    struct hr_cache *cache = ledger->cache;
    struct hr_cache_name name;
    struct stat facts;
    int descriptor =
        hr_cache_name_read(text, &name) ? hr_cache_file_open(cache->folder, text, 0, &facts) : -1;
    if (descriptor < 0)
        return false;
    struct hr_cache_header header = {0};
    if (pread(descriptor, &header, sizeof header, 0) < 0)
        header.tag = 0;
    bool is_unused =
        !hr_cache_is_in_use(cache, ledger->descriptor, hr_cache_key(name), header.tag) &&
        hr_cache_lock(descriptor, F_WRLCK, HR_CACHE_OPEN_BYTE, 1) == HR_CACHE_YES &&
        (!removes || unlinkat(cache->folder, text, 0) == 0);
    (void)hr_cache_lock(descriptor, F_UNLCK, HR_CACHE_OPEN_BYTE, 1);
    close(descriptor);
    return is_unused;
}

static void visit(const struct hr_cache_ledger *ledger, const char *name, struct search *search)
{
    struct stat facts;
    if (strcmp(name, "..") == 0 ||
        fstatat(ledger->cache->folder, name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    uint64_t cost = cost_of_file(ledger->cache, &facts);
    uint64_t age_ns = search->now_ns - hr_min(search->now_ns, hr_timespec_ns(facts.st_mtim));
    uint64_t *of_age = &search->unused_bytes[AGES - 1 - __builtin_clzll(age_ns | 1)];
    if (search->task == REMOVE && *of_age && visit_unused(ledger, name, true)) {
        *of_age -= hr_min(*of_age, cost);
        return;
    }
    if (search->task == FIND_UNUSED && visit_unused(ledger, name, false))
        *of_age += cost;
    search->used_bytes += cost;
    search->taken_bytes += hr_max((uint64_t)facts.st_size, (uint64_t)facts.st_blocks * 512);
}

/* Sets what the ledger has in use. If the folder cannot be read, that is more than any limit. */
static void search_folder(struct hr_cache_ledger *ledger, struct search *search)
{
    ledger->used_bytes = UINT64_MAX;
    int descriptor = openat(ledger->cache->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder) {
        if (descriptor >= 0)
            close(descriptor);
        return;
    }
    /* The ledger's own block, which it may not have yet. */
    search->used_bytes = ledger->cache->block_bytes;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream. */
    for (const struct dirent *item; errno = 0, (item = readdir(folder));)
        visit(ledger, item->d_name, search);
    if (!errno)
        ledger->used_bytes = search->used_bytes;
    closedir(folder);
}

static void count(struct hr_cache_ledger *ledger)
{
    search_folder(ledger, &(struct search){.task = COUNT});
}

/* Count afresh. If more than most_bytes are in use, remove files until goal_bytes are. */
static void shrink(struct hr_cache_ledger *ledger, uint64_t most_bytes, uint64_t goal_bytes)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct search search = {.task = FIND_UNUSED, .now_ns = hr_timespec_ns(now)};
    search_folder(ledger, &search);
    if (ledger->used_bytes <= most_bytes)
        return;
    uint64_t excess = ledger->used_bytes - goal_bytes;
    for (size_t age = AGES; age--;) {
        search.unused_bytes[age] = hr_min(search.unused_bytes[age], excess);
        excess -= search.unused_bytes[age];
    }
    search.task = REMOVE;
    if (excess < ledger->used_bytes - goal_bytes)
        search_folder(ledger, &search);
}

/* ---- The ledger's file ---- */

static bool save(const struct hr_cache_ledger *ledger)
{
    uint64_t words[2] = {ledger->used_bytes, hr_derive(0, ledger->used_bytes)};
    return hr_cache_file_write(ledger->descriptor, words, sizeof words, 0);
}

static void pause_for(struct hr_cache *cache, uint64_t pause_ns)
{
    atomic_store_explicit(&cache->full_until_ns, hr_deadline_ns(pause_ns), memory_order_relaxed);
}

void hr_cache_pause(struct hr_cache *cache)
{
    pause_for(cache, PAUSE_NS);
}

/* It is opened each time. Then its lock keeps threads apart too, and a deleted one is made anew. */
enum hr_cache_answer hr_cache_ledger_lock(struct hr_cache *cache, struct hr_cache_ledger *ledger)
{
    if (hr_now_ns() < atomic_load_explicit(&cache->full_until_ns, memory_order_relaxed))
        return HR_CACHE_NO;
    struct stat facts;
    int descriptor = hr_cache_file_open(cache->folder, LEDGER_NAME, O_CREAT, &facts);
    if (descriptor < 0)
        return HR_CACHE_NO;
    enum hr_cache_answer answer = hr_cache_lock(descriptor, F_WRLCK, 0, 1);
    if (answer != HR_CACHE_YES) {
        close(descriptor);
        return answer;
    }
    *ledger = (struct hr_cache_ledger){.cache = cache, .descriptor = descriptor};
    uint64_t words[2];
    if (pread(descriptor, words, sizeof words, 0) == sizeof words &&
        words[1] == hr_derive(0, words[0]))
        ledger->used_bytes = words[0];
    else
        count(ledger);
    return HR_CACHE_YES;
}

void hr_cache_ledger_unlock(const struct hr_cache_ledger *ledger)
{
    /* Closing would not end the lock if another thread has forked meanwhile. */
    (void)hr_cache_lock(ledger->descriptor, F_UNLCK, 0, 1);
    close(ledger->descriptor);
}

/* Shrink, and pause unless that brings the use down to most_bytes. */
static bool make_room(struct hr_cache_ledger *ledger, uint64_t most_bytes)
{
    uint64_t began_at_ns = hr_now_ns();
    shrink(ledger, most_bytes, most_bytes - most_bytes / FREED_SHARE);
    (void)save(ledger);
    if (ledger->used_bytes > most_bytes)
        pause_for(ledger->cache, hr_max(PAUSE_NS, PAUSE_SEARCHES * (hr_now_ns() - began_at_ns)));
    return ledger->used_bytes <= most_bytes;
}

bool hr_cache_ledger_charge(struct hr_cache_ledger *ledger, uint64_t old_bytes, uint64_t new_bytes)
{
    const struct hr_cache *cache = ledger->cache;
    uint64_t cost = cost_of(cache, new_bytes) - (old_bytes ? cost_of(cache, old_bytes) : 0);
    if (cost > cache->config.limit_bytes)
        return false;
    uint64_t most_bytes = cache->config.limit_bytes - cost;
    if (ledger->used_bytes > most_bytes && !make_room(ledger, most_bytes))
        return false;
    ledger->used_bytes += cost;
    return save(ledger);
}

bool hr_cache_ledger_relieve_disk(struct hr_cache_ledger *ledger)
{
    count(ledger);
    return make_room(ledger, ledger->used_bytes - 1);
}

int hr_cache_ledger_start(struct hr_cache *cache)
{
    struct stat facts;
    struct statvfs disk;
    if (fstatvfs(cache->folder, &disk) != 0)
        return errno;
    cache->block_bytes = hr_max(disk.f_frsize, HR_PAGE_BYTES);
    cache->locks = hr_cache_file_open(cache->folder, LEDGER_NAME, O_CREAT, &facts);
    /* A full disk is no reason to refuse a run, which then only stores nothing. */
    if (cache->locks < 0 && errno != ENOSPC && errno != EDQUOT)
        return errno;
    if (cache->locks >= 0 && hr_cache_lock(cache->locks, F_UNLCK, 0, 1) != HR_CACHE_YES)
        return errno;

    /* After a crash of the machine the ledger may be too low, so it is not believed here. */
    struct hr_cache_ledger ledger = {.cache = cache};
    bool is_locked = hr_cache_ledger_lock(cache, &ledger) == HR_CACHE_YES;
    struct search search = {.task = COUNT};
    search_folder(&ledger, &search);
    uint64_t *limit_bytes = &cache->config.limit_bytes;
    if (!*limit_bytes && ledger.used_bytes != UINT64_MAX)
        *limit_bytes = (disk.f_bavail * disk.f_frsize + ledger.used_bytes) / 2;
    if (is_locked) {
        /* A full cache may pass the limit by its margins, which is no reason to lose a file. */
        if (search.taken_bytes > *limit_bytes)
            shrink(&ledger, *limit_bytes, *limit_bytes);
        (void)save(&ledger);
        hr_cache_ledger_unlock(&ledger);
    }
    return 0;
}
