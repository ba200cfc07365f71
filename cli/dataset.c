#include "cli/dataset.h"

#include <dirent.h>
#include <errno.h>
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

struct path {
    char text[PATH_MAX];
};

/* The shards that were in the folder before. */
struct earlier {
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

static struct short_text shard_name(const struct dataset *dataset, uint64_t shard,
                                    const char *compression)
{
    struct short_text name;
    (void)snprintf(name.text, sizeof name.text, "part-%05" PRIu64 "-of-%05" PRIu64 ".tfrecord%s",
                   shard, dataset->shard_count, suffix_of(compression));
    return name;
}

/* dataset_make_folder() has checked that it fits. */
static struct path path_of(const struct dataset *dataset, const char *name)
{
    struct path path;
    bool has_slash = dataset->folder[strlen(dataset->folder) - 1] == '/';
    (void)snprintf(path.text, sizeof path.text, "%s%s%s", dataset->folder, has_slash ? "" : "/",
                   name);
    return path;
}

static int is_shard(const struct dirent *entry)
{
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char pattern[96];
        (void)snprintf(pattern, sizeof pattern, "part-%s-of-%s.tfrecord%s", NUMBER_PATTERN,
                       NUMBER_PATTERN, suffixes[i].suffix);
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            return true;
    }
    return false;
}

int dataset_make_folder(const struct dataset *dataset, bool *is_new)
{
    size_t folder_size = strlen(dataset->folder);
    if (folder_size == 0 || folder_size + 1 + sizeof(struct short_text) > PATH_MAX)
        return fail(EXIT_USAGE, "the folder's name is %s", folder_size ? "too long" : "empty");
    if (strstr(dataset->folder, "://"))
        return fail(EXIT_USAGE, "cannot write to a URL; write to a local folder, and upload that");
    struct path path = path_of(dataset, "");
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

/* Files are compared by identity, since links and spellings give one file many names. */
static int check_inputs_survive(const struct dataset *dataset, const struct earlier *earlier)
{
    size_t count = (size_t)earlier->count;
    struct stat *doomed = calloc(count, sizeof *doomed);
    if (!doomed)
        return fail_out_of_memory();
    /* One that cannot be followed is no input either. */
    for (size_t i = 0; i < count; i++)
        (void)stat(path_of(dataset, earlier->entries[i]->d_name).text, &doomed[i]);
    qsort(doomed, count, sizeof *doomed, compare_identities);

    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < dataset->inputs->shard_count; i++) {
        const char *path = dataset->inputs->shards[i]->path;
        struct stat input;
        if (stat(path, &input) == 0 &&
            bsearch(&input, doomed, count, sizeof *doomed, compare_identities))
            status =
                fail(EXIT_USAGE, "writing to %s would replace the input %s; choose another folder",
                     dataset->folder, path);
    }
    free(doomed);
    return status;
}

static int check_replaceable(const struct dataset *dataset, const struct earlier *earlier,
                             bool overwrite)
{
    if (earlier->count == 0)
        return EXIT_DONE;
    int status = dataset->inputs ? check_inputs_survive(dataset, earlier) : EXIT_DONE;
    if (status == EXIT_DONE && !overwrite)
        return fail(EXIT_FAILED, "%s already exists; choose another folder, or add --overwrite",
                    path_of(dataset, earlier->entries[0]->d_name).text);
    return status;
}

static int write_shard(struct dataset *dataset, uint64_t shard, const char *compression)
{
    struct path path = path_of(dataset, shard_name(dataset, shard, compression).text);
    struct hr_writer *writer;
    struct hr_error error;
    if (hr_writer_open(path.text, compression, &writer, &error) != HR_OK)
        return fail_with(&error);
    int status = dataset->fill(dataset, shard, writer);
    if (status == EXIT_DONE && interrupted())
        status = fail(EXIT_FAILED, "interrupted");
    if (status == EXIT_DONE && hr_writer_commit(writer, &error) != HR_OK)
        status = fail_with(&error);
    hr_writer_destroy(writer);
    if (status != EXIT_DONE && shard > 0)
        say("%s is incomplete: only %s of %s were written", dataset->folder,
            format_number(shard).text, format_count(dataset->shard_count, "shard").text);
    return status;
}

/* An earlier shard under another name would be read along with the new ones. */
static int remove_stale(const struct dataset *dataset, const struct earlier *earlier,
                        const char *compression)
{
    for (int i = 0; i < earlier->count; i++) {
        const char *name = earlier->entries[i]->d_name;
        uint64_t shard = strtoull(name + strlen("part-"), NULL, 10);
        if (shard < dataset->shard_count &&
            strcmp(name, shard_name(dataset, shard, compression).text) == 0)
            continue;
        struct path path = path_of(dataset, name);
        if (unlink(path.text) != 0 && errno != ENOENT)
            return fail(EXIT_FAILED, "cannot remove %s: %s", path.text, strerror(errno));
    }
    return EXIT_DONE;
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
    struct earlier earlier;
    earlier.count = scandir(dataset->folder, &earlier.entries, is_shard, alphasort);
    if (earlier.count < 0)
        return fail(EXIT_FAILED, "cannot use %s as a folder: %s", dataset->folder, strerror(errno));

    status = check_replaceable(dataset, &earlier, argument_is_true(arguments, "overwrite"));
    catch_interrupts();
    for (uint64_t shard = 0; status == EXIT_DONE && shard < dataset->shard_count; shard++)
        status = write_shard(dataset, shard, compression);
    if (status == EXIT_DONE)
        status = remove_stale(dataset, &earlier, compression);
    if (status == EXIT_DONE)
        say("wrote %s to %s in %s", format_count(dataset->records, "record").text,
            format_count(dataset->shard_count, "shard").text, dataset->folder);
    else if (is_new)
        (void)rmdir(dataset->folder); /* It stays if it got a shard. */
    for (int i = 0; i < earlier.count; i++)
        free(earlier.entries[i]);
    free(earlier.entries);
    return status;
}

uint64_t dataset_share(const struct dataset *dataset, uint64_t shard, uint64_t total)
{
    return total / dataset->shard_count + (shard < total % dataset->shard_count);
}
