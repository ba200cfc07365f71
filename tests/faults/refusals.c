#include "tests/faults/refusals.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zstd.h>

enum { BLOCKS_MAX = 4096, DESCRIPTORS_MAX = 64 };

_Thread_local bool is_exempt;

static struct plan {
    bool active;
    enum resource resource;
    enum refusal refusal;
    uint64_t number;
    int descriptors;
} plan;

/* Plain counts, which order nothing. */
static _Atomic uint64_t calls;
static _Atomic uint64_t refused;
static _Atomic int64_t mapped_bytes;
static _Atomic int64_t threads;

static pthread_mutex_t blocks_lock = PTHREAD_MUTEX_INITIALIZER;
static const void *blocks[BLOCKS_MAX];
static size_t block_count;

static int count_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS_MAX; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

void start_refusing(enum resource resource, enum refusal refusal, uint64_t number)
{
    calls = refused = block_count = 0;
    mapped_bytes = threads = 0;
    plan = (struct plan){true, resource, refusal, number, count_descriptors()};
}

uint64_t stop_refusing(void)
{
    plan.active = false;
    return refused;
}

const char *find_leak(void)
{
    if (block_count || mapped_bytes)
        return block_count ? "an allocation" : "a mapping";
    if (threads)
        return "a thread";
    return count_descriptors() == plan.descriptors ? NULL : "a descriptor";
}

static bool refuses(enum resource resource)
{
    static const int causes[RESOURCE_COUNT] = {ENOMEM, ENOMEM, ENFILE, EIO, ENOSPC, EAGAIN};
    if (!plan.active || is_exempt || resource != plan.resource)
        return false;
    uint64_t number = calls++;
    if (number < plan.number || (number > plan.number && plan.refusal == ONCE))
        return false;
    if (plan.refusal == BY_SIGKILL)
        (void)raise(SIGKILL);
    refused++;
    errno = causes[resource];
    return true;
}

static void *note(void *block)
{
    pthread_mutex_lock(&blocks_lock);
    if (block && plan.active && !is_exempt && block_count < BLOCKS_MAX)
        blocks[block_count++] = block;
    pthread_mutex_unlock(&blocks_lock);
    return block;
}

static void *forget(void *block)
{
    pthread_mutex_lock(&blocks_lock);
    for (size_t i = block_count; i-- > 0;) {
        if (blocks[i] == block)
            blocks[i] = blocks[--block_count];
    }
    pthread_mutex_unlock(&blocks_lock);
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

#define WRAP_ALLOCATOR(name, parameters, arguments)                                                \
    WRAP(void *, name, parameters)                                                                 \
    {                                                                                              \
        return refuses(ALLOCATION) ? NULL : note(__real_##name arguments);                         \
    }

#define WRAP_CALL(resource, type, name, parameters, arguments)                                     \
    WRAP(type, name, parameters)                                                                   \
    {                                                                                              \
        return refuses(resource) ? -1 : __real_##name arguments;                                   \
    }

WRAP_ALLOCATOR(malloc, (size_t size), (size))
WRAP_ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
WRAP_ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP_ALLOCATOR(realloc, (void *block, size_t size), (forget(block), size))
WRAP_ALLOCATOR(reallocarray, (void *block, size_t count, size_t size), (forget(block), count, size))
WRAP_ALLOCATOR(strdup, (const char *text), (text))
WRAP_ALLOCATOR(strndup, (const char *text, size_t size), (text, size))
WRAP_ALLOCATOR(ZSTD_createDCtx, (void), ())
WRAP_ALLOCATOR(ZSTD_createCCtx, (void), ())

WRAP_CALL(OPENING, int, eventfd, (unsigned count, int flags), (count, flags))
WRAP_CALL(READING, ssize_t, pread, (int file, void *data, size_t size, off_t offset),
          (file, data, size, offset))
WRAP_CALL(READING, ssize_t, preadv2,
          (int file, const struct iovec *parts, int count, off_t offset, int flags),
          (file, parts, count, offset, flags))
WRAP_CALL(WRITING, ssize_t, write, (int file, const void *data, size_t size), (file, data, size))
WRAP_CALL(WRITING, int, fsync, (int file), (file))
WRAP_CALL(WRITING, int, linkat, (int from, const char *old, int to, const char *new, int flags),
          (from, old, to, new, flags))
WRAP_CALL(WRITING, int, renameat, (int from, const char *old, int to, const char *new),
          (from, old, to, new))

WRAP(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
    int failure = refuses(ALLOCATION) ? ENOMEM : __real_posix_memalign(block, alignment, size);
    note(failure ? NULL : *block);
    return failure;
}

WRAP(int, asprintf, (char **text, const char *format, ...))
{
    va_list values;
    va_start(values, format);
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    int size = refuses(ALLOCATION) ? -1 : vasprintf(text, format, values);
    va_end(values);
    note(size < 0 ? NULL : *text);
    return size;
}

WRAP(void, free, (void *block))
{
    __real_free(forget(block));
}

WRAP(size_t, ZSTD_freeDCtx, (void *context))
{
    return __real_ZSTD_freeDCtx(forget(context));
}

WRAP(size_t, ZSTD_freeCCtx, (void *context))
{
    return __real_ZSTD_freeCCtx(forget(context));
}

WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset))
{
    void *pages =
        refuses(MAPPING) ? MAP_FAILED : __real_mmap(at, size, access, flags, file, offset);
    mapped_bytes += pages == MAP_FAILED ? 0 : (int64_t)size;
    return pages;
}

WRAP(int, munmap, (void *at, size_t size))
{
    mapped_bytes -= (int64_t)size;
    return __real_munmap(at, size);
}

/* The mode is a variable argument, and the library always gives this one. */
#define MODE 0666
WRAP_CALL(OPENING, int, open, (const char *path, int flags, ...), (path, flags, MODE))
WRAP_CALL(OPENING, int, openat, (int folder, const char *path, int flags, ...),
          (folder, path, flags, MODE))

WRAP(int, io_uring_queue_init, (unsigned entries, struct io_uring *ring, unsigned flags))
{
    return refuses(OPENING) ? -errno : __real_io_uring_queue_init(entries, ring, flags);
}

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *traits, void *(*run)(void *), void *argument))
{
    int failure = refuses(THREAD) ? errno : __real_pthread_create(thread, traits, run, argument);
    threads += !failure;
    return failure;
}

WRAP(int, pthread_join, (pthread_t thread, void **result))
{
    threads--;
    return __real_pthread_join(thread, result);
}

WRAP(int, pthread_timedjoin_np, (pthread_t thread, void **result, const struct timespec *deadline))
{
    int failure = __real_pthread_timedjoin_np(thread, result, deadline);
    threads -= !failure;
    return failure;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
