#include "io/index/fingerprint.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "io/index/folder.h"
#include "io/index/lease.h"
#include "io/read/descriptors.h"

#define ENDING "fingerprint"

/* Saved positions depend on the samples' size and places. */
#define SAMPLE_BYTES (8 * HR_KIB)
#define TABLE_SAMPLE_BYTES HR_KIB /* A run may want only one small column of each shard. */
#define SAMPLES_AT_ONCE_MAX 512

/* So few local shards are read as quickly as a file in the index folder is. */
#define UNCACHED_SHARDS_MAX 16

/* How long to wait for another process that is sampling the same shards. It may be stopped. */
#define LOCK_WAIT_NS (10 * HR_SECOND_NS)
#define LOCK_WAIT_NS_PER_SHARD (10 * HR_MILLISECOND_NS)
#define RETRY_NS (20 * HR_MILLISECOND_NS)

/* ---- Sampling ---- */

struct sampler {
    struct hr_reader *reader;
    const _Atomic bool *stop; /* Relaxed: it guards no data. */
    struct hr_fingerprint *fingerprint;
    size_t sample_bytes;
    struct hr_buffer *buffer;
    struct hr_read *reads;
    size_t count;
    size_t capacity;
};

static enum hr_status check_stop(const struct sampler *sampler, struct hr_error *error)
{
    return atomic_load_explicit(sampler->stop, memory_order_relaxed)
               ? hr_fail(error, HR_CANCELLED, "sampling the shards was cancelled")
               : HR_OK;
}

/* The same records, compressed again, differ only in the time in gzip's header. */
static void clear_gzip_time(uint8_t *head, size_t size)
{
    if (size >= 8 && memcmp(head, "\x1f\x8b\x08", 3) == 0)
        memset(head + 4, 0, 4);
}

static enum hr_status digest_reads(struct sampler *sampler, struct hr_error *error)
{
    while (hr_reader_pending(sampler->reader))
        hr_reader_wait(sampler->reader);
    for (struct hr_read *read = sampler->reads; read < sampler->reads + sampler->count; read++) {
        if (read->failure)
            return hr_read_explain(read, error);
        uint64_t *digest =
            read->offset ? &sampler->fingerprint->tails : &sampler->fingerprint->heads;
        size_t size = hr_min(sampler->sample_bytes, read->shard->size_bytes - read->offset);
        if (read->offset == 0)
            clear_gzip_time(read->data, size);
        *digest = hr_derive_bytes(*digest, read->data, size);
    }
    sampler->count = 0;
    return check_stop(sampler, error);
}

static enum hr_status add_sample(struct sampler *sampler, const struct hr_shard *file,
                                 uint64_t offset, struct hr_error *error)
{
    bool is_direct = hr_reader_descriptors(sampler->reader)->direct;
    struct hr_read *read = &sampler->reads[sampler->count];
    *read = (struct hr_read){.shard = file,
                             .buffer = sampler->buffer,
                             .data = sampler->buffer->data + sampler->count * SAMPLE_BYTES,
                             .offset = offset,
                             .size = is_direct ? SAMPLE_BYTES : sampler->sample_bytes};
    hr_reader_submit(sampler->reader, read);
    return ++sampler->count == sampler->capacity ? digest_reads(sampler, error) : HR_OK;
}

static enum hr_status sample_file(struct sampler *sampler, const struct hr_shard *file,
                                  bool takes_tails, struct hr_error *error)
{
    if (file->tree) {
        enum hr_status status =
            hr_tree_digest_heads(file->tree, file->path, &sampler->fingerprint->heads, error);
        return status == HR_OK ? check_stop(sampler, error) : status;
    }
    uint64_t last =
        hr_round_up(file->size_bytes - hr_min(file->size_bytes, SAMPLE_BYTES), HR_READ_ALIGNMENT);
    uint64_t middle = last / 2 - last / 2 % HR_READ_ALIGNMENT;
    enum hr_status status = file->size_bytes ? add_sample(sampler, file, 0, error) : HR_OK;
    if (status == HR_OK && takes_tails && middle > 0)
        status = add_sample(sampler, file, middle, error);
    if (status == HR_OK && takes_tails && last > 0)
        status = add_sample(sampler, file, last, error);
    return status;
}

static bool can_read_tails(const struct hr_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++) {
        if (!hr_shard_reads_ranges(&shards->items[i]))
            return false;
    }
    return true;
}

static enum hr_status sample_all(struct sampler *sampler, const struct hr_shards *shards,
                                 struct hr_memory *memory, struct hr_error *error)
{
    uint64_t affordable = hr_memory_usage(memory).limit_bytes / 8 / SAMPLE_BYTES;
    sampler->capacity = hr_clamp(hr_min(affordable, 3 * shards->count), 1, SAMPLES_AT_ONCE_MAX);
    sampler->reads = calloc(sampler->capacity, sizeof *sampler->reads);
    enum hr_status status =
        sampler->reads ? hr_memory_take(memory, HR_POOL_READ, sampler->capacity * SAMPLE_BYTES,
                                        HR_NEED_NOW, &sampler->buffer)
                       : HR_NO_MEMORY;
    if (status == HR_LIMIT)
        hr_error_set(error, HR_LIMIT, "memory_limit leaves no room to sample the shards");
    else if (status != HR_OK)
        status = hr_fail_no_memory(error);

    bool takes_tails = can_read_tails(shards);
    *sampler->fingerprint = (struct hr_fingerprint){.tails = takes_tails};
    for (size_t i = 0; status == HR_OK && i < shards->count; i++) {
        for (const struct hr_shard *file = &shards->items[i]; status == HR_OK && file;
             file = file->sidecar)
            status = sample_file(sampler, file, takes_tails, error);
    }
    if (status == HR_OK)
        status = digest_reads(sampler, error);
    hr_buffer_release(sampler->buffer);
    free(sampler->reads);
    return status;
}

/* ---- The index folder ---- */

struct stored {
    struct hr_fingerprint fingerprint;
    uint64_t seal;
};

static uint64_t seal_of(const struct hr_index *index, struct hr_fingerprint fingerprint)
{
    uint64_t seal = hr_derive_bytes(index->manifest_stamp, &fingerprint, sizeof fingerprint);
    for (size_t i = 0; i < index->shards->count; i++)
        seal = hr_derive(seal, index->shards->items[i].changed_ns);
    return seal;
}

static bool load(const struct hr_index *index, struct hr_fingerprint *fingerprint)
{
    char path[PATH_MAX];
    hr_index_find_set_file(index, ENDING, path);
    struct stored stored = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool is_whole = pread(file, &stored, sizeof stored, 0) == sizeof stored;
    hr_index_note_use(file);
    close(file);
    *fingerprint = stored.fingerprint;
    return is_whole && stored.seal == seal_of(index, stored.fingerprint);
}

/* It only saves time, so a failure is ignored. */
static void save(const struct hr_index *index, struct hr_fingerprint fingerprint)
{
    struct stored stored = {fingerprint, seal_of(index, fingerprint)};
    struct hr_atomic_file *file;
    enum hr_status status = hr_index_create_set_file(index, ENDING, &file);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, &stored, sizeof stored, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_publish(file, NULL);
    (void)status;
    hr_atomic_file_close(file);
}

/* Of the processes that share the folder, one samples and the others wait for its file. */
static enum hr_status load_or_sample(struct sampler *sampler, const struct hr_index *index,
                                     struct hr_error *error)
{
    if (load(index, sampler->fingerprint))
        return HR_OK;
    struct hr_index_locks locks = hr_index_locks_open(index->folder);
    uint64_t deadline_ns =
        hr_deadline_ns(LOCK_WAIT_NS + LOCK_WAIT_NS_PER_SHARD * index->shards->count);
    enum hr_status status = HR_OK;
    bool is_loaded = false;
    for (bool is_turn = false; status == HR_OK && !is_loaded && !is_turn;) {
        is_turn = hr_index_lock(locks, index->manifest_name) || hr_now_ns() > deadline_ns;
        struct timespec pause = hr_timespec(is_turn ? 0 : RETRY_NS);
        (void)nanosleep(&pause, NULL);
        is_loaded = load(index, sampler->fingerprint);
        status = check_stop(sampler, error);
    }
    if (status == HR_OK && !is_loaded)
        status = sample_all(sampler, index->shards, index->scan.memory, error);
    if (status == HR_OK && !is_loaded)
        save(index, *sampler->fingerprint);
    hr_index_locks_close(locks);
    return status;
}

bool hr_fingerprint_is_cached(const struct hr_shards *shards)
{
    return shards->storage->has_latency || shards->count > UNCACHED_SHARDS_MAX;
}

enum hr_status hr_fingerprint_take(const struct hr_shards *shards,
                                   const struct hr_scan_config *scan, const char *index_dir,
                                   struct hr_reader *reader, const _Atomic bool *stop,
                                   struct hr_fingerprint *fingerprint, struct hr_error *error)
{
    struct sampler sampler = {.reader = reader, .stop = stop, .fingerprint = fingerprint};
    sampler.sample_bytes = scan->usual && scan->usual->table ? TABLE_SAMPLE_BYTES : SAMPLE_BYTES;
    struct hr_index index = {0};
    /* A run that needs no index does not fail for want of an index folder. */
    bool is_cached = hr_fingerprint_is_cached(shards) &&
                     hr_index_open(&index, shards, scan, index_dir, NULL) == HR_OK;
    enum hr_status status = is_cached ? load_or_sample(&sampler, &index, error)
                                      : sample_all(&sampler, shards, scan->memory, error);
    hr_index_close(&index);
    return status;
}
