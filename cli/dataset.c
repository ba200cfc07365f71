#include "cli/dataset.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/wording.h"

#define NUMBER_PATTERN "[0-9][0-9][0-9][0-9][0-9]"

/* Shards get the first suffix that their compression has here. */
static const struct {
    const char *compression;
    const char *suffix;
} suffixes[] = {{"none", ""},    {"gzip", ".gz"},      {"zlib", ".zlib"}, {"zstd", ".zst"},
                {"xz", ".xz"},   {"bzip2", ".bz2"},    {"lz4", ".lz4"},   {"gzip", ".gzip"},
                {"zlib", ".zz"}, {"zlib", ".deflate"}, {"zstd", ".zstd"}, {"bzip2", ".bzip2"}};

/* The endings that shards get. Text keeps its own if that is here, and is otherwise .txt. */
static const struct {
    const char *format;
    const char *ending;
} endings[] = {{"tfrecord", ".tfrecord"},
               {"tar", ".tar"},
               {"jsonl", ".jsonl"},
               {"npy", ".npy"},
               {"flat", ".bin"},
               {"megatron", ".bin"},
               {"lines", ".txt"},
               {"lines", ".csv"},
               {"lines", ".tsv"},
               {"lines", ".jsonl"},
               {"json", ".json"},
               {"csv", ".csv"},
               {"csv", ".tsv"}};

#define MEGATRON_INDEX_ENDING ".idx"
#define STAGING_NAME ".headrace-XXXXXX"

struct path {
    char text[PATH_MAX];
};

/* The files of shards in a folder, in name order. */
struct listing {
    struct dirent **entries;
    int count;
};

static const char *suffix_of(const char *compression)
{
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (!strncasecmp(compression, suffixes[i].compression, strlen(suffixes[i].compression)))
            return suffixes[i].suffix;
    return "";
}

/* The compression that an ending of the folder's name asks for; NULL if it has none. */
static const char *compression_in_name(const char *folder)
{
    size_t size = strlen(folder);
    while (size && folder[size - 1] == '/')
        size--;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t length = strlen(suffixes[i].suffix);
        if (length && length <= size &&
            !strncasecmp(folder + size - length, suffixes[i].suffix, length))
            return suffixes[i].compression;
    }
    return NULL;
}

/* Whether the path has that ending before any of a compression. */
static bool has_ending(const char *path, const char *ending)
{
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char pattern[32];
        (void)snprintf(pattern, sizeof pattern, "*%s%s", ending, suffixes[i].suffix);
        if (fnmatch(pattern, path, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

const char *dataset_ending(const struct hr_report *inputs)
{
    const char *chosen = NULL;
    for (size_t i = 0; inputs->format && i < COUNT_OF(endings); i++) {
        if (strcmp(endings[i].format, inputs->format) == 0 &&
            (!chosen || has_ending(inputs->shards[0]->path, endings[i].ending)))
            chosen = endings[i].ending;
    }
    return chosen;
}

static struct short_text shard_name(const struct dataset *dataset, uint64_t shard,
                                    const char *compression)
{
    struct short_text name;
    (void)snprintf(name.text, sizeof name.text, "part-%05" PRIu64 "-of-%05" PRIu64 "%s%s", shard,
                   dataset->shard_count, dataset->ending ? dataset->ending : endings->ending,
                   suffix_of(compression));
    return name;
}

/* dataset_make_folder() has checked that it fits. */
static struct path path_in(const char *folder, const char *name)
{
    struct path path;
    bool has_slash = folder[strlen(folder) - 1] == '/';
    (void)snprintf(path.text, sizeof path.text, "%s%s%s", folder, has_slash ? "" : "/", name);
    return path;
}

static bool is_named_as_shard(const char *name, const char *ending, const char *suffix)
{
    char pattern[96];
    (void)snprintf(pattern, sizeof pattern, "part-%s-of-%s%s%s", NUMBER_PATTERN, NUMBER_PATTERN,
                   ending, suffix);
    return fnmatch(pattern, name, 0) == 0;
}

static int is_shard(const struct dirent *entry)
{
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        for (size_t k = 0; k < COUNT_OF(suffixes); k++) {
            if (is_named_as_shard(entry->d_name, endings[i].ending, suffixes[k].suffix))
                return true;
        }
    }
    return is_named_as_shard(entry->d_name, MEGATRON_INDEX_ENDING, "");
}

/* Returns an exit status. After a failure the listing is empty. */
static int list_shards(const char *folder, struct listing *listing)
{
    listing->count = scandir(folder, &listing->entries, is_shard, alphasort);
    if (listing->count >= 0)
        return EXIT_DONE;
    *listing = (struct listing){0};
    return fail(EXIT_FAILED, "cannot use %s as a folder: %s", folder, strerror(errno));
}

static void free_listing(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}

int dataset_make_folder(const struct dataset *dataset, bool *is_new)
{
    size_t folder_size = strlen(dataset->folder);
    if (folder_size == 0 ||
        folder_size + 1 + sizeof STAGING_NAME + sizeof(struct short_text) > PATH_MAX)
        return fail(EXIT_USAGE, "the folder's name is %s", folder_size ? "too long" : "empty");
    if (strstr(dataset->folder, "://"))
        return fail(EXIT_USAGE, "cannot write to a URL; write to a local folder, and upload that");
    struct path path = path_in(dataset->folder, "");
    for (char *slash = strchr(path.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        *is_new = mkdir(path.text, 0777) == 0;
        if (!*is_new && errno != EEXIST)
            return fail(EXIT_FAILED, "cannot make the folder %s: %s", path.text, strerror(errno));
        *slash = '/';
    }
    return EXIT_DONE;
}

static int compare_identities(const void *left, const void *right)
{
    const struct stat *a = left;
    const struct stat *b = right;
    if (a->st_dev != b->st_dev)
        return a->st_dev < b->st_dev ? -1 : 1;
    return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

static bool is_among(const char *path, const struct stat *files, size_t count)
{
    struct stat file;
    return stat(path, &file) == 0 &&
           bsearch(&file, files, count, sizeof *files, compare_identities);
}

/* The index that would be read with a NAME.bin; the path itself if it is no such name. */
static struct path index_beside(const char *path)
{
    const char *ending = NULL;
    for (const char *found = path; (found = strcasestr(found, ".bin")); found++)
        ending = found;
    struct path index;
    (void)snprintf(index.text, sizeof index.text, "%.*s%s",
                   (int)(ending ? (size_t)(ending - path) : strlen(path)), path,
                   ending ? MEGATRON_INDEX_ENDING : "");
    return index;
}

/* Files are compared by identity, since links and spellings give one file many names. */
static int check_inputs_survive(const struct dataset *dataset, const struct listing *earlier)
{
    size_t count = (size_t)earlier->count;
    struct stat *doomed = calloc(count, sizeof *doomed);
    if (!doomed)
        return fail_out_of_memory();
    /* One that cannot be followed is no input either. */
    for (size_t i = 0; i < count; i++)
        (void)stat(path_in(dataset->folder, earlier->entries[i]->d_name).text, &doomed[i]);
    qsort(doomed, count, sizeof *doomed, compare_identities);

    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < dataset->inputs->shard_count; i++) {
        const char *path = dataset->inputs->shards[i]->path;
        if (is_among(path, doomed, count) || is_among(index_beside(path).text, doomed, count))
            status =
                fail(EXIT_USAGE, "writing to %s would replace the input %s; choose another folder",
                     dataset->folder, path);
    }
    free(doomed);
    return status;
}

static int check_replaceable(const struct dataset *dataset, const struct listing *earlier,
                             bool overwrite)
{
    if (earlier->count == 0)
        return EXIT_DONE;
    int status = dataset->inputs ? check_inputs_survive(dataset, earlier) : EXIT_DONE;
    if (status == EXIT_DONE && !overwrite)
        return fail(EXIT_FAILED, "%s already exists; choose another folder, or add --overwrite",
                    path_in(dataset->folder, earlier->entries[0]->d_name).text);
    return status;
}

static int fill_shard(struct dataset *dataset, uint64_t shard, const char *path,
                      const char *compression)
{
    struct shard_writer writer = {
        .path = path, .compression = compression, .holds_lines = dataset->holds_lines};
    int status = shard_writer_open(&writer);
    if (status == EXIT_DONE)
        status = dataset->fill(dataset, shard, &writer);
    if (status == EXIT_DONE && !interrupted())
        status = shard_writer_commit(&writer);
    shard_writer_close(&writer);
    return status;
}

static int write_shards(struct dataset *dataset, const char *staging, const char *compression)
{
    uint64_t count = dataset->shard_count;
    char **paths = calloc(count, sizeof *paths);
    if (!paths)
        return fail_out_of_memory();
    int status = EXIT_DONE;
    for (uint64_t shard = 0; status == EXIT_DONE && shard < count; shard++) {
        paths[shard] = strdup(path_in(staging, shard_name(dataset, shard, compression).text).text);
        status = paths[shard] ? EXIT_DONE : fail_out_of_memory();
    }
    if (status == EXIT_DONE && dataset->write_all)
        status = dataset->write_all(dataset, (const char *const *)paths, compression);
    for (uint64_t shard = 0;
         dataset->fill && status == EXIT_DONE && shard < count && !interrupted(); shard++)
        status = fill_shard(dataset, shard, paths[shard], compression);
    for (uint64_t shard = 0; shard < count; shard++)
        free(paths[shard]);
    free(paths);
    return status == EXIT_DONE && interrupted() ? fail(EXIT_FAILED, "interrupted") : status;
}

static int compare_entries(const void *left, const void *right)
{
    return alphasort((const struct dirent **)left, (const struct dirent **)right);
}

/* An earlier shard under another name would be read along with the new ones. */
static int remove_stale(const char *folder, const struct listing *earlier,
                        const struct listing *staged)
{
    for (int i = 0; i < earlier->count; i++) {
        if (bsearch(&earlier->entries[i], staged->entries, (size_t)staged->count,
                    sizeof(struct dirent *), compare_entries))
            continue;
        struct path path = path_in(folder, earlier->entries[i]->d_name);
        if (unlink(path.text) != 0 && errno != ENOENT)
            return fail(EXIT_FAILED, "cannot remove %s: %s", path.text, strerror(errno));
    }
    return EXIT_DONE;
}

/* The shards have their names by now, and not every folder can be flushed, so this cannot fail. */
static void flush_folder(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        (void)fsync(descriptor);
        (void)close(descriptor);
    }
}

static int publish(const char *folder, const char *staging, const struct listing *staged,
                   const struct listing *earlier)
{
    for (int i = 0; i < staged->count; i++) {
        const char *name = staged->entries[i]->d_name;
        struct path path = path_in(folder, name);
        if (rename(path_in(staging, name).text, path.text) != 0)
            return fail(EXIT_FAILED, "cannot create %s: %s; the new shards not yet moved are in %s",
                        path.text, strerror(errno), staging);
    }
    flush_folder(folder);
    return remove_stale(folder, earlier, staged);
}

static int stage_and_publish(struct dataset *dataset, const struct listing *earlier,
                             const char *compression)
{
    struct path staging = path_in(dataset->folder, STAGING_NAME);
    if (!mkdtemp(staging.text))
        return fail(EXIT_FAILED, "cannot write in %s: %s", dataset->folder, strerror(errno));
    int status = write_shards(dataset, staging.text, compression);
    struct listing staged;
    if (list_shards(staging.text, &staged) != EXIT_DONE)
        return EXIT_FAILED;
    for (int i = 0; status != EXIT_DONE && i < staged.count; i++)
        (void)unlink(path_in(staging.text, staged.entries[i]->d_name).text);
    if (status == EXIT_DONE)
        status = publish(dataset->folder, staging.text, &staged, earlier);
    (void)rmdir(staging.text);
    free_listing(&staged);
    return status;
}

static void say_what_was_written(const struct dataset *dataset, const char *compression)
{
    struct short_text records = format_count(dataset->records, "record");
    say("wrote %s to %s in %s, named like %s",
        dataset->has_uncounted_records ? "all the tokens" : records.text,
        format_count(dataset->shard_count, "shard").text, dataset->folder,
        shard_name(dataset, 0, compression).text);
    if (dataset->records_filtered)
        say("--where and --subset left out %s",
            format_count(dataset->records_filtered, "record").text);
}

int dataset_write(struct dataset *dataset, const struct arguments *arguments)
{
    const char *compression = argument_text(arguments, "compression");
    const char *named = compression_in_name(dataset->folder);
    if (!compression)
        compression = named ? named : "none";
    if (named && strcmp(suffix_of(compression), suffix_of(named)) != 0)
        return fail(EXIT_USAGE,
                    "the name %s says %s, but --compression is %s; change one of them, or leave "
                    "--compression out",
                    dataset->folder, named, compression);
    if (strstr(dataset->folder, "://"))
        return fail(EXIT_USAGE, "cannot write to a URL; write to a folder, and upload that");
    bool is_new = false;
    int status = dataset_make_folder(dataset, &is_new);
    if (status != EXIT_DONE)
        return status;
    struct listing earlier;
    status = list_shards(dataset->folder, &earlier);
    if (status == EXIT_DONE)
        status = check_replaceable(dataset, &earlier, argument_is_true(arguments, "overwrite"));
    catch_interrupts();
    if (status == EXIT_DONE)
        status = stage_and_publish(dataset, &earlier, compression);
    if (status == EXIT_DONE)
        say_what_was_written(dataset, compression);
    else if (is_new)
        (void)rmdir(dataset->folder);
    free_listing(&earlier);
    return status;
}

uint64_t dataset_share(const struct dataset *dataset, uint64_t shard, uint64_t total)
{
    return total / dataset->shard_count + (shard < total % dataset->shard_count);
}
