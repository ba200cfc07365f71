#include "perf/harness/data.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/dataset.h"
#include "perf/harness/keep.h"
#include "perf/harness/mounts.h"

/* Marks a folder as the harness's. It is empty until the data is whole, and then describes it. */
#define STAMP_NAME ".headrace-generated"

enum { STAMP_BYTES = 64, PRE_READ_BYTES = 1 << 16 };

static enum hr_status list_shards(const struct run *run, struct hr_report **report,
                                  struct hr_error *error)
{
    struct hr_options *options;
    *report = NULL;
    enum hr_status status = run_options(run, 0, 1, &options, error);
    if (status == HR_OK)
        status = hr_inspect(options, 0, report, error);
    hr_options_destroy(options);
    return status;
}

/* ---- Generating ---- */

/* Everything that shapes the data is in the name, so other keys give another folder. */
static const char *folder_for(const struct job_keys *keys)
{
    const char *name = keep_text("%s/headrace-%s", keys->directory, keys->generate);
    if (keys->records)
        name = keep_text("%s-%" PRIu64, name, keys->records);
    if (keys->record_size)
        name = keep_text("%s-of-%" PRIu64 "B", name, keys->record_size);
    bool is_plain = strcmp(keys->compress, "none") == 0;
    return keep_text("%s-in-%" PRIu64 "%s%s", name, keys->shards, is_plain ? "" : "-",
                     is_plain ? "" : keys->compress);
}

static const char *describe(const struct run *run)
{
    struct hr_report *report;
    if (list_shards(run, &report, &(struct hr_error){0}) != HR_OK)
        return "unreadable\n";
    uint64_t bytes = 0;
    for (size_t i = 0; i < report->shard_count; i++)
        bytes += report->shards[i]->size_bytes;
    const char *text = keep_text("%zu shards, %" PRIu64 " bytes\n", report->shard_count, bytes);
    hr_report_destroy(report);
    return text;
}

static bool has_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    int count = 0;
    while (listing && count < 3 && readdir(listing))
        count++;
    if (listing)
        (void)closedir(listing);
    return count > 2; /* Besides "." and "..". */
}

static int call_generate(const struct run *run)
{
    const struct job_keys *keys = &run->keys;
    char *words[8] = {
        "--overwrite",
        keep_text("--kind=%s", keys->generate),
        keep_text("--shards=%" PRIu64, keys->shards),
        keep_text("--compression=%s", keys->compress),
    };
    int count = 4;
    if (keys->records)
        words[count++] = keep_text("--records=%" PRIu64, keys->records);
    if (keys->record_size)
        words[count++] = keep_text("--record-size=%" PRIu64, keys->record_size);
    words[count++] = "--";
    words[count++] = keep_text("%s", run->generated);

    say("generating %s", run->generated);
    struct arguments arguments;
    int status = arguments_parse(&arguments, &generate_command, count, words);
    if (status == EXIT_DONE)
        status = generate_command.main(&arguments);
    arguments_free(&arguments);
    return status;
}

static int refuse_folder(const struct run *run, const char *cause)
{
    return fail(EXIT_FAILED, "%s: [%s]: %s %s; move it away, or choose another directory",
                run->job.place, run->name, run->generated, cause);
}

static int find_or_write(const struct run *run, int stamp)
{
    /* Ranks take turns. Without locks they write the same shards, each whole or not at all. */
    (void)flock(stamp, LOCK_EX);
    char stamped[STAMP_BYTES] = "";
    if (read(stamp, stamped, sizeof stamped - 1) > 0)
        return strcmp(stamped, describe(run)) == 0
                   ? EXIT_DONE
                   : refuse_folder(run, "has changed since it was generated");
    int status = call_generate(run);
    if (status == EXIT_DONE && (dprintf(stamp, "%s", describe(run)) < 0 || fsync(stamp) != 0))
        return fail(EXIT_FAILED, "cannot write in %s: %s", run->generated, strerror(errno));
    return status;
}

int data_generate(struct run *run)
{
    if (!run->keys.generate)
        return EXIT_DONE;
    run->generated = folder_for(&run->keys);
    const char *stamp_path = keep_text("%s/" STAMP_NAME, run->generated);
    /* In this order, because another rank that claims the folder makes the stamp first. */
    if (has_entries(run->generated) && access(stamp_path, F_OK) != 0)
        return refuse_folder(run, "holds files that bench did not generate");
    int status = dataset_make_folder(&(struct dataset){.folder = run->generated}, &(bool){false});
    if (status != EXIT_DONE)
        return status;
    int stamp = open(stamp_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    int failure = errno;
    /* Data that is whole can be reused by those who may only read it. */
    if (stamp < 0)
        stamp = open(stamp_path, O_RDONLY | O_CLOEXEC);
    if (stamp < 0)
        return fail(EXIT_FAILED, "cannot write in %s: %s", run->generated, strerror(failure));
    status = find_or_write(run, stamp);
    (void)close(stamp);
    return status;
}

/* ---- Finding ---- */

int data_locate(struct run *run)
{
    struct hr_report *report;
    struct hr_error error;
    if (list_shards(run, &report, &error) != HR_OK)
        return run_fail(run, &error);
    run->mounts = mounts_find(report);
    hr_report_destroy(report);
    return EXIT_DONE;
}

/* ---- The page cache ---- */

/* A failure here shows later: in the run's own reads, or as bytes that came from the cache. */
static void condition(const char *path, bool pre_read)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    if (pre_read) {
        static char bytes[PRE_READ_BYTES];
        while (!interrupted() && read(file, bytes, sizeof bytes) > 0)
            continue;
    } else {
        /* Dirty pages cannot be dropped. */
        (void)fdatasync(file);
        (void)posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    }
    (void)close(file);
}

enum hr_status data_condition_cache(const struct run *run, struct hr_error *error)
{
    if (!run->keys.pre_read && !run->keys.invalidate)
        return HR_OK;
    struct hr_report *report;
    enum hr_status status = list_shards(run, &report, error);
    for (size_t i = 0; status == HR_OK && i < report->shard_count; i++)
        condition(report->shards[i]->path, run->keys.pre_read);
    hr_report_destroy(report);
    return status;
}

bool data_is_local(const struct run *run)
{
    for (size_t i = 0; i < run->job.entry_count; i++) {
        const struct entry *entry = &run->job.entries[i];
        if (entry->is_option && entry->key->repeatable && strstr(entry->values[0], "://"))
            return false;
    }
    return true;
}
