#include "io/index/beside.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "io/index/spot_check.h"

#define SUFFIX ".hridx"

/* They are part of the file format. The first sample starts the shard, and the last ends it. */
#define SAMPLES 4
#define SAMPLE_BYTES (16 * HR_KIB)

/* An index file in memory, and a digest of the shard that it should describe. */
struct index_copy {
    struct hr_buffer *buffer;
    size_t size;
    uint64_t digest;
    bool is_verified_tar; /* Its stamp says that a scan checked the links and the order. */
};

static enum hr_status describe_file(char *path, struct hr_shard *file, struct hr_error *error)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return hr_fail_system(error, errno, "open", path);
    *file = hr_shard_of_file(path, &facts);
    return HR_OK;
}

/* The file and the samples are read together, which from a server takes one round trip. */
static enum hr_status read_copy(const struct hr_index *index, const struct hr_shard *shard,
                                struct hr_shard *file, struct hr_reader *reader,
                                struct index_copy *copy, struct hr_error *error)
{
    uint64_t file_bytes = hr_round_up(file->size_bytes, HR_READ_ALIGNMENT);
    enum hr_status status =
        hr_memory_take(index->scan.memory, HR_POOL_READ, file_bytes + SAMPLE_BYTES * SAMPLES * 2,
                       HR_NEED_NOW, &copy->buffer);
    if (status != HR_OK)
        return hr_fail(error, status,
                       "%s: there is no room for its index of %s; raise memory_limit", shard->path,
                       hr_format_size(file_bytes).text);
    struct hr_read reads[1 + 2 * SAMPLES] = {
        {.shard = file, .buffer = copy->buffer, .data = copy->buffer->data, .size = file_bytes}};
    size_t count = 1;
    file->parent = shard;
    copy->size = file->size_bytes;
    copy->digest = HR_INDEX_VERSION;
    /* A spot check reads a smaller archive whole, so its stamp need not say that it was checked. */
    copy->is_verified_tar =
        hr_index_holds_samples(index) && shard->size_bytes > HR_SPOT_CHECK_TAR_BYTES;
    for (const struct hr_shard *part = shard; part; part = part->sidecar) {
        copy->digest = hr_derive(copy->digest, part->size_bytes);
        uint64_t last_offset = part->size_bytes - hr_min(part->size_bytes, SAMPLE_BYTES);
        for (size_t i = 0; i < SAMPLES; i++, count++)
            reads[count] = (struct hr_read){
                .shard = part,
                .buffer = copy->buffer,
                .data = reads[count - 1].data + reads[count - 1].size,
                .offset = hr_round_up(last_offset * i / (SAMPLES - 1), HR_READ_ALIGNMENT),
                .size = SAMPLE_BYTES};
    }
    for (size_t i = 0; i < count; i++)
        hr_reader_submit(reader, &reads[i]);
    while (hr_reader_pending(reader))
        hr_reader_wait(reader);
    for (size_t i = 0; i < count; i++) {
        if (reads[i].failure)
            return hr_read_explain(&reads[i], error);
        if (i)
            copy->digest = hr_derive_bytes(copy->digest, reads[i].data, reads[i].received);
    }
    return HR_OK;
}

static uint64_t hridx_stamp(const struct hr_index *index, const struct index_copy *copy,
                            const char *compression)
{
    const struct hr_format *usual = index->scan.usual;
    const char *format = usual ? usual->name : "";
    uint64_t stamp = hr_derive_bytes(copy->digest, format, strlen(format));
    stamp = hr_derive_bytes(stamp, compression, strlen(compression));
    stamp = copy->is_verified_tar ? hr_derive(stamp, HR_SPOT_CHECK_TAR_BYTES) : stamp;
    return hr_format_derive(stamp, usual, &index->scan.options);
}

static bool cache_copy(const struct hr_index *index, size_t shard, const struct index_copy *copy)
{
    struct hr_atomic_file *file;
    bool is_cached = hr_index_create_file(index, shard, &file, NULL) == HR_OK &&
                     hr_atomic_file_write(file, copy->buffer->data, copy->size, NULL) == HR_OK &&
                     hr_atomic_file_publish(file, NULL) == HR_OK;
    hr_atomic_file_close(file);
    return is_cached;
}

static enum hr_status write_copy(const struct index_copy *copy, const char *path,
                                 struct hr_error *error)
{
    struct hr_atomic_file *file;
    enum hr_status status = hr_atomic_file_open(path, &file, error);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, copy->buffer->data, copy->size, error);
    if (status == HR_OK)
        status = hr_atomic_file_commit(file, error);
    hr_atomic_file_close(file);
    return status;
}

/* A file that was made with compression=auto also suits naming the codec that was detected. */
static bool restamp_for_cache(const struct hr_index *index, size_t shard,
                              const struct index_copy *copy, struct hr_index_summary *summary)
{
    const struct hr_scan_config *scan = &index->scan;
    uint64_t stamp = hr_index_stamp(index, shard);
    if (hr_index_file_restamp(copy->buffer->data, copy->size,
                              hridx_stamp(index, copy, scan->compression), stamp, summary))
        return true;
    if (!hr_index_file_restamp(copy->buffer->data, copy->size, hridx_stamp(index, copy, "auto"),
                               stamp, summary))
        return false;
    struct hr_shard_kind kind = hr_index_summary_kind(summary);
    return strcmp(scan->compression, kind.codec ? kind.codec->name : "none") == 0;
}

static bool can_use(const struct hr_index *index, size_t shard, struct index_copy *copy,
                    struct hr_reader *reader)
{
    struct hr_index_summary summary;
    if (copy->is_verified_tar && restamp_for_cache(index, shard, copy, &summary))
        return true;
    copy->is_verified_tar = false;
    if (!restamp_for_cache(index, shard, copy, &summary) ||
        !hr_index_spot_check(index, shard, copy->buffer->data, &summary, reader))
        return false;
    hr_index_file_amend(copy->buffer->data, copy->size, hr_index_stamp(index, shard), &summary);
    return !(index->needs_proof && hr_index_summary_is_unverified(&summary));
}

static bool import_from(struct hr_index *index, size_t shard, struct hr_shard *file,
                        struct hr_reader *reader)
{
    struct index_copy copy = {0};
    bool is_copied =
        !hr_index_has_disagreed(index, shard) &&
        read_copy(index, &index->shards->items[shard], file, reader, &copy, NULL) == HR_OK &&
        can_use(index, shard, &copy, reader) && cache_copy(index, shard, &copy);
    hr_buffer_release(copy.buffer);
    return is_copied && hr_index_load_shard(index, shard);
}

/*
 * Not for a tar archive: a spot check proves too little there, and a machine that has scanned the
 * shard once can afford to do so again.
 */
bool hr_index_migrate(struct hr_index *index, size_t shard, struct hr_reader *reader)
{
    char path[PATH_MAX];
    struct hr_shard file;
    struct index_copy copy = {0};
    struct hr_index_summary summary;
    uint64_t stamp = hr_index_find_legacy(index, shard, path);
    bool is_copied =
        !hr_index_holds_samples(index) && stamp != hr_index_stamp(index, shard) &&
        !hr_index_has_disagreed(index, shard) && describe_file(path, &file, NULL) == HR_OK &&
        read_copy(index, &index->shards->items[shard], &file, reader, &copy, NULL) == HR_OK &&
        hr_index_file_restamp(copy.buffer->data, copy.size, stamp, hr_index_stamp(index, shard),
                              &summary) &&
        hr_index_spot_check(index, shard, copy.buffer->data, &summary, reader) &&
        cache_copy(index, shard, &copy);
    hr_buffer_release(copy.buffer);
    return is_copied && hr_index_load_shard(index, shard);
}

bool hr_index_import(struct hr_index *index, size_t shard, struct hr_reader *reader)
{
    const struct hr_shard *listed = &index->shards->items[shard];
    struct hr_shards found = {0};
    bool is_imported = listed->storage->find_beside(listed, "", SUFFIX, &found, NULL) == HR_OK &&
                       found.count && import_from(index, shard, found.items, reader);
    hr_shards_free(&found);
    return is_imported;
}

/* The shards are in name order, so what the first and the last share, all do. */
static const char *path_among(const struct hr_shards *shards, size_t shard)
{
    const char *first = shards->items[0].path;
    const char *last = shards->items[shards->count - 1].path;
    size_t shared = 0;
    for (size_t i = 0; first[i] && first[i] == last[i]; i++)
        shared = first[i] == '/' ? i + 1 : shared;
    return shards->items[shard].path + shared;
}

static enum hr_status make_path(const char *folder, const char *name, char path[PATH_MAX],
                                struct hr_error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s" SUFFIX, folder, name) >= PATH_MAX)
        return hr_fail_system(error, ENAMETOOLONG, "write an index", folder);
    /* Keys come from a server, and must not lead out of the folder. */
    if (strstr(path + strlen(folder), "/../") || strstr(path, "://"))
        return hr_fail(error, HR_INVALID,
                       "cannot write %s; index_output must be a local folder, and the shards must "
                       "all be below one folder",
                       path);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return hr_fail_system(error, errno, "make the folder", path);
        *slash = '/';
    }
    return HR_OK;
}

enum hr_status hr_index_export(const struct hr_index *index, size_t shard, const char *folder,
                               struct hr_reader *reader, struct hr_error *error)
{
    char cached[PATH_MAX];
    char path[PATH_MAX];
    struct hr_shard file = {0};
    struct index_copy copy = {0};
    struct hr_index_summary summary;
    hr_index_path(index, shard, cached);
    enum hr_status status = make_path(folder, path_among(index->shards, shard), path, error);
    if (status == HR_OK)
        status = describe_file(cached, &file, error);
    if (status == HR_OK)
        status = read_copy(index, &index->shards->items[shard], &file, reader, &copy, error);
    if (status == HR_OK &&
        !hr_index_file_restamp(copy.buffer->data, copy.size, hr_index_stamp(index, shard),
                               hridx_stamp(index, &copy, index->scan.compression), &summary)) {
        hr_index_discard(index, shard);
        status = hr_fail(error, HR_IO, "%s was damaged, and has been removed; run again", cached);
    }
    if (status == HR_OK)
        status = write_copy(&copy, path, error);
    hr_buffer_release(copy.buffer);
    return status;
}
