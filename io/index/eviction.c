#include "io/index/eviction.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/index/lease.h"

#define DEFAULT_LIMIT_BYTES (HR_MIB * 1024 * 10)

/* Measuring a large dataset again takes hours, so the default limit spares what was used lately. */
#define DEFAULT_GRACE_S ((time_t)7 * 24 * 3600)

/* Sizing a folder takes a call for each file, which the default limit is worth only so often. */
#define DEFAULT_INTERVAL_S 3600
#define MARKER_NAME ".sized"

#define LOCK_NAME UINT64_C(0x6576696374696f6e)

enum { KEY_DIGITS = 16, NAME_BYTES = 48, BLOCK_BYTES = 512, IDS_AT_ONCE = 512 };

/* Of files that were used at the same time, the earlier kinds go first. */
enum kind {
    MANIFEST, /* It says that every shard has its file, so it must not outlast any of them. */
    ORDINARY,
    LEASE,
    FOREIGN
};

struct file {
    uint64_t id;
    uint64_t used_ns;
    uint64_t bytes; /* 0 for another user's lease, which is only read. */
    uint8_t folder;
    uint8_t kind;
    bool must_stay;
    char name[NAME_BYTES];
};

struct census {
    DIR *folders[HR_COUNT_OF(((struct hr_index_folders *)0)->paths)];
    uint64_t total_bytes;
    struct file *files;
    size_t count;
    size_t capacity;
};

/* ---- Finding the files ---- */

/* What follows 16 hex digits, or NULL if the text does not start with those. */
static const char *after_key(const char *text)
{
    return strspn(text, "0123456789abcdef") == KEY_DIGITS ? text + KEY_DIGITS : NULL;
}

static enum kind kind_of(const char *name)
{
    static const char *const keyed[] = {".lengths-", ".blocks-", ".groups-", ".yields-"};
    const char *ending = after_key(name + (*name == '.'));
    if (!ending)
        return FOREIGN;
    if (*name == '.')
        return strcmp(ending, ".lease") == 0 ? LEASE : FOREIGN;
    if (strcmp(ending, ".manifest") == 0)
        return MANIFEST;
    bool is_ours = strcmp(ending, ".index") == 0 || strcmp(ending, ".fingerprint") == 0 ||
                   strcmp(ending, ".tree") == 0;
    for (size_t i = 0; !is_ours && i < HR_COUNT_OF(keyed); i++) {
        size_t size = strlen(keyed[i]);
        const char *rest = strncmp(ending, keyed[i], size) == 0 ? after_key(ending + size) : NULL;
        is_ours = rest && !*rest;
    }
    return is_ours ? ORDINARY : FOREIGN;
}

static uint64_t ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * HR_SECOND_NS + (uint64_t)time.tv_nsec;
}

/* As far as the file itself shows. */
static uint64_t last_use_ns(enum kind kind, const struct stat *facts)
{
    /* Only a lease tells which files a manifest stands for, so without one it goes first. */
    if (kind == MANIFEST)
        return 0;
    return hr_max(ns_of(facts->st_mtim), kind == LEASE ? 0 : ns_of(facts->st_atim));
}

static bool describe(DIR *folder, const char *name, struct file *file)
{
    enum kind kind = kind_of(name);
    struct stat facts;
    if (kind == FOREIGN || fstatat(dirfd(folder), name, &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(facts.st_mode))
        return false;
    bool is_own = facts.st_uid == geteuid();
    uint64_t bytes = hr_max((uint64_t)facts.st_blocks * BLOCK_BYTES, (uint64_t)facts.st_size);
    *file = (struct file){hr_index_file_id(name), last_use_ns(kind, &facts), is_own ? bytes : 0,
                          .kind = kind, .must_stay = !is_own};
    (void)snprintf(file->name, sizeof file->name, "%.*s", NAME_BYTES - 1, name);
    return is_own || kind == LEASE;
}

static bool add(struct census *census, const struct file *file)
{
    if (census->count == census->capacity) {
        census->capacity = hr_max(2 * census->capacity, 64);
        struct file *files = reallocarray(census->files, census->capacity, sizeof *files);
        if (!files)
            return false;
        census->files = files;
    }
    census->files[census->count++] = *file;
    return true;
}

/* Sum the files' sizes, and maybe list them. False if there is no memory for that. */
static bool take_census(struct census *census, bool lists)
{
    census->total_bytes = 0;
    for (size_t i = 0; i < HR_COUNT_OF(census->folders); i++) {
        DIR *folder = census->folders[i];
        if (folder)
            rewinddir(folder);
        for (const struct dirent *entry; folder && (entry = readdir(folder));) {
            struct file file;
            if (!describe(folder, entry->d_name, &file))
                continue;
            file.folder = (uint8_t)i;
            census->total_bytes += file.bytes;
            if (lists && !add(census, &file))
                return false;
        }
    }
    return true;
}

/* ---- Leases ---- */

static int compare_ids(const void *left, const void *right)
{
    const struct file *a = left;
    const struct file *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Several folders may have a file of that name. */
static void note_use(struct census *census, uint64_t id, const struct file *lease, bool is_held,
                     bool is_manifest)
{
    struct file *end = census->files + census->count;
    struct file *file =
        bsearch(&(struct file){.id = id}, census->files, census->count, sizeof *file, compare_ids);
    while (file && file > census->files && file[-1].id == id)
        file--;
    for (; file && file < end && file->id == id; file++) {
        /* A manifest of lengths is named like a shard's lengths, so only its lease shows it. */
        if (is_manifest && file->kind == ORDINARY) {
            file->kind = MANIFEST;
            file->used_ns = 0;
        }
        file->used_ns = hr_max(file->used_ns, lease->used_ns);
        file->must_stay |= is_held;
    }
}

static void read_lease(struct census *census, struct file *lease)
{
    int descriptor = openat(dirfd(census->folders[lease->folder]), lease->name,
                            O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
    if (descriptor < 0)
        return;
    bool is_held = hr_index_lease_is_held(descriptor);
    lease->must_stay |= is_held;
    uint64_t ids[IDS_AT_ONCE];
    size_t seen = 0;
    for (ssize_t size; (size = read(descriptor, ids, sizeof ids)) > 0;) {
        for (size_t i = 0; i < (size_t)size / sizeof *ids; i++)
            note_use(census, ids[i], lease, is_held, seen++ == 0);
    }
    close(descriptor);
}

/* ---- Evicting ---- */

static int compare_uses(const void *left, const void *right)
{
    const struct file *a = left;
    const struct file *b = right;
    if (a->used_ns != b->used_ns)
        return a->used_ns < b->used_ns ? -1 : 1;
    return a->kind - b->kind;
}

static void evict_oldest(struct census *census, uint64_t limit_bytes, uint64_t used_before_ns)
{
    struct file *end = census->files + census->count;
    qsort(census->files, census->count, sizeof *end, compare_ids);
    for (struct file *file = census->files; file < end; file++) {
        if (file->kind == LEASE)
            read_lease(census, file);
    }
    qsort(census->files, census->count, sizeof *end, compare_uses);
    for (const struct file *file = census->files;
         file < end && census->total_bytes > limit_bytes && file->used_ns < used_before_ns;
         file++) {
        if (!file->must_stay && unlinkat(dirfd(census->folders[file->folder]), file->name, 0) == 0)
            census->total_bytes -= file->bytes;
    }
}

static void evict(const struct hr_index_folders *folders, uint64_t limit_bytes,
                  uint64_t used_before_ns)
{
    struct census census = {0};
    for (size_t i = 0; i < folders->count; i++)
        census.folders[i] = opendir(folders->paths[i]);
    if (take_census(&census, false) && census.total_bytes > limit_bytes &&
        take_census(&census, true) && census.count)
        evict_oldest(&census, limit_bytes, used_before_ns);
    for (size_t i = 0; i < folders->count; i++) {
        if (census.folders[i])
            closedir(census.folders[i]);
    }
    free(census.files);
}

/* Whether the folder was last sized long enough ago. If so, that is now. */
static bool claim_turn(const char *folder, time_t now)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" MARKER_NAME, folder);
    struct stat facts;
    if (lstat(path, &facts) == 0 && llabs(now - facts.st_mtime) < DEFAULT_INTERVAL_S)
        return false;
    /* A full disk may refuse the marker, and is all the more reason to go on. */
    int marker = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (marker >= 0)
        close(marker);
    (void)utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    return true;
}

void hr_index_evict(const struct hr_index_folders *folders, uint64_t limit_bytes)
{
    if (!hr_index_is_bounded(folders, limit_bytes))
        return;
    const char *folder = hr_index_folders_writable(folders);
    time_t now = time(NULL);
    if (!limit_bytes && !claim_turn(folder, now))
        return;
    struct hr_index_locks locks = hr_index_locks_open(folder);
    if (hr_index_lock(locks, LOCK_NAME))
        evict(folders, limit_bytes ? limit_bytes : DEFAULT_LIMIT_BYTES,
              limit_bytes ? UINT64_MAX : (uint64_t)(now - DEFAULT_GRACE_S) * HR_SECOND_NS);
    hr_index_locks_close(locks);
}
