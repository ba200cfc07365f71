#include "io/index/index.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "io/index/check.h"

/*
 * It is part of the names in the cache. Raise it when some file comes to be cut into other records,
 * so that an older index gets a spot check first. TFRecord has always been cut the same way.
 */
#define READING_REVISION 1

struct file_name {
    char text[48];
};

static uint64_t derive_text(uint64_t key, const char *text)
{
    return hr_derive_bytes(key, text, strlen(text));
}

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

static uint64_t stamp_of(uint64_t name, const struct hr_shard *shard)
{
    uint64_t stamp = name;
    for (const struct hr_shard *file = shard; file; file = file->sidecar)
        stamp = hr_derive(hr_derive(stamp, file->size_bytes), file->modified_ns);
    return stamp;
}

static enum hr_status name_shards(struct hr_index *index, struct hr_error *error)
{
    const struct hr_format *usual = index->scan.usual;
    /* Runs know CSV by their features. Indexing has none and states it, but must serve them. */
    const char *format = usual == &hr_format_csv ? usual->name : index->scan.format;
    uint64_t options_key =
        derive_text(derive_text(HR_INDEX_VERSION, format), index->scan.compression);
    options_key = derive_text(options_key, usual ? usual->name : "");
    options_key = hr_format_derive(options_key, usual, &index->scan.options);
    uint64_t folder_key = 0;
    const char *previous = NULL;
    for (size_t i = 0; i < index->shards->count; i++) {
        const struct hr_shard *shard = &index->shards->items[i];
        const char *path = shard->path;
        size_t length = folder_length(path);
        if (!previous || length != folder_length(previous) || memcmp(path, previous, length) != 0) {
            char folder[PATH_MAX];
            enum hr_status status = shard->storage->name_folder(shard, folder, error);
            if (status != HR_OK)
                return status;
            folder_key = derive_text(options_key, folder);
        }
        previous = path;
        uint64_t name = index->legacy_names[i] = derive_text(folder_key, path + length);
        index->names[i] = usual == &hr_format_tfrecord ? name : hr_derive(name, READING_REVISION);
        index->stamps[i] = stamp_of(index->names[i], shard);
        index->manifest_name = hr_derive(index->manifest_name, index->names[i]);
        index->manifest_stamp = hr_derive(index->manifest_stamp, hr_index_stamp(index, i));
    }
    return HR_OK;
}

enum hr_status hr_index_open(struct hr_index *index, const struct hr_shards *shards,
                             const struct hr_scan_config *scan, const char *folder,
                             struct hr_error *error)
{
    *index = (struct hr_index){
        .shards = shards,
        .scan = *scan,
        .names = calloc(shards->count, sizeof *index->names),
        .legacy_names = calloc(shards->count, sizeof *index->legacy_names),
        .stamps = calloc(shards->count, sizeof *index->stamps),
        .summaries = calloc(shards->count, sizeof *index->summaries),
    };
    /* Every record that fits is checked. A larger one still has its place. */
    index->scan.record_size_limit = hr_memory_usage(scan->memory).limit_bytes / 3;
    if (!index->names || !index->legacy_names || !index->stamps || !index->summaries)
        return hr_fail_no_memory(error);
    enum hr_status status = hr_index_folders_find(folder, &index->folders, error);
    if (status != HR_OK)
        return status;
    index->folder = hr_index_folders_writable(&index->folders);
    return name_shards(index, error);
}

void hr_index_close(struct hr_index *index)
{
    hr_index_folders_free(&index->folders);
    free(index->names);
    free(index->legacy_names);
    free(index->stamps);
    free(index->summaries);
}

static struct file_name file_name(uint64_t key, const char *ending)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 ".%s", key, ending);
    return name;
}

/* A file is put in a spare folder when an earlier folder's cannot be replaced, so the last wins. */
static void find_file(const struct hr_index *index, struct file_name name, char path[PATH_MAX])
{
    for (size_t i = index->folders.count; i-- > 0;) {
        (void)snprintf(path, PATH_MAX, "%s/%s", index->folders.paths[i], name.text);
        if (i && access(path, F_OK) == 0)
            return;
    }
}

static void write_empty_file(const struct hr_index *index, struct file_name name)
{
    struct hr_atomic_file *file;
    enum hr_status status =
        hr_atomic_file_open_cached(index->folders.paths, name.text, &file, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_publish(file, NULL);
    (void)status;
    hr_atomic_file_close(file);
}

/* Another user's file that cannot be removed is hidden behind an empty one. */
static void remove_file(const struct hr_index *index, struct file_name name)
{
    bool remains = false;
    for (size_t i = 0; i < index->folders.count; i++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s", index->folders.paths[i], name.text);
        remains |= unlink(path) != 0 && errno != ENOENT;
    }
    if (remains)
        write_empty_file(index, name);
}

static struct file_name shard_file(const struct hr_index *index, size_t shard)
{
    return file_name(index->names[shard], "index");
}

static struct file_name manifest_file(const struct hr_index *index)
{
    return file_name(index->manifest_name, "manifest");
}

void hr_index_path(const struct hr_index *index, size_t shard, char path[PATH_MAX])
{
    find_file(index, shard_file(index, shard), path);
}

enum hr_status hr_index_create_file(const struct hr_index *index, size_t shard,
                                    struct hr_atomic_file **file, struct hr_error *error)
{
    return hr_atomic_file_open_cached(index->folders.paths, shard_file(index, shard).text, file,
                                      error);
}

uint64_t hr_index_find_legacy(const struct hr_index *index, size_t shard, char path[PATH_MAX])
{
    find_file(index, file_name(index->legacy_names[shard], "index"), path);
    return stamp_of(index->legacy_names[shard], &index->shards->items[shard]);
}

static bool is_usable(const struct hr_index *index, size_t shard,
                      const struct hr_index_summary *summary)
{
    return hr_index_summary_fits(summary, &index->shards->items[shard]) &&
           !(index->needs_proof && hr_index_summary_is_unverified(summary));
}

bool hr_index_load_shard(struct hr_index *index, size_t shard)
{
    char path[PATH_MAX];
    hr_index_path(index, shard, path);
    return hr_index_file_load(path, hr_index_stamp(index, shard), &index->summaries[shard], 1) &&
           is_usable(index, shard, &index->summaries[shard]);
}

static struct hr_index_summary *read_manifest(const struct hr_index *index)
{
    char path[PATH_MAX];
    find_file(index, manifest_file(index), path);
    struct hr_index_summary *summaries = calloc(index->shards->count, sizeof *summaries);
    bool is_sound = summaries && hr_index_file_load(path, index->manifest_stamp, summaries,
                                                    index->shards->count);
    for (size_t i = 0; is_sound && i < index->shards->count; i++)
        is_sound = is_usable(index, i, &summaries[i]);
    if (is_sound)
        return summaries;
    free(summaries);
    return NULL;
}

bool hr_index_load_manifest(struct hr_index *index)
{
    struct hr_index_summary *summaries = read_manifest(index);
    if (!summaries)
        return false;
    free(index->summaries);
    index->summaries = summaries;
    return true;
}

bool hr_index_has_manifest(const struct hr_index *index)
{
    struct hr_index_summary *summaries = read_manifest(index);
    bool found = summaries != NULL;
    free(summaries);
    return found;
}

void hr_index_save_manifest(const struct hr_index *index)
{
    struct hr_atomic_file *file;
    enum hr_status status =
        hr_atomic_file_open_cached(index->folders.paths, manifest_file(index).text, &file, NULL);
    if (status == HR_OK)
        status = hr_index_file_seal(file, index->manifest_stamp, index->summaries,
                                    index->shards->count, NULL);
    (void)status;
    hr_atomic_file_close(file);
}

void hr_index_discard(const struct hr_index *index, size_t shard)
{
    remove_file(index, shard_file(index, shard));
    hr_index_discard_manifest(index);
}

void hr_index_discard_manifest(const struct hr_index *index)
{
    remove_file(index, manifest_file(index));
}

void hr_index_find_set_file(const struct hr_index *index, const char *ending, char path[PATH_MAX])
{
    find_file(index, file_name(index->manifest_name, ending), path);
}

enum hr_status hr_index_create_set_file(const struct hr_index *index, const char *ending,
                                        struct hr_atomic_file **file)
{
    return hr_atomic_file_open_cached(index->folders.paths,
                                      file_name(index->manifest_name, ending).text, file, NULL);
}

void hr_index_find_shard_file(const struct hr_index *index, size_t shard, const char *ending,
                              char path[PATH_MAX])
{
    find_file(index, file_name(index->names[shard], ending), path);
}

enum hr_status hr_index_create_shard_file(const struct hr_index *index, size_t shard,
                                          const char *ending, struct hr_atomic_file **file,
                                          struct hr_error *error)
{
    return hr_atomic_file_open_cached(index->folders.paths,
                                      file_name(index->names[shard], ending).text, file, error);
}

/* Remove a name's files, whatever their endings. Their stamps do not show that they are stale. */
static void remove_namesakes(const struct hr_index *index, uint64_t name)
{
    struct file_name start = file_name(name, "");
    size_t length = strlen(start.text);
    for (size_t i = 0; i < index->folders.count; i++) {
        DIR *folder = opendir(index->folders.paths[i]);
        if (!folder)
            continue;
        for (const struct dirent *entry; (entry = readdir(folder));) {
            if (strncmp(entry->d_name, start.text, length) == 0)
                remove_file(index, file_name(name, entry->d_name + length));
        }
        closedir(folder);
    }
}

static struct file_name disagreement_file(const struct hr_index *index, size_t shard)
{
    return file_name(hr_index_stamp(index, shard), "disagreed");
}

bool hr_index_has_disagreed(const struct hr_index *index, size_t shard)
{
    char path[PATH_MAX];
    find_file(index, disagreement_file(index, shard), path);
    return access(path, F_OK) == 0;
}

enum hr_status hr_index_disagrees(const struct hr_index *index, size_t shard,
                                  struct hr_error *error)
{
    write_empty_file(index, disagreement_file(index, shard));
    hr_index_discard(index, shard);
    remove_namesakes(index, index->names[shard]);
    remove_namesakes(index, index->manifest_name);
    hr_error_append(error, "; the shard disagrees with its index in %s, %s", index->folder,
                    hr_index_summary_is_unverified(&index->summaries[shard])
                        ? "which came from a .hridx file of version 0.1, where links were left "
                          "out; run again to index it afresh, from the start of an epoch, since "
                          "its records may then be counted differently"
                        : "so it has changed while keeping its size and time; run again to index "
                          "it afresh");
    return HR_DAMAGED;
}
