#include "engine/source/lengths.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/machine.h"
#include "engine/source/length_pass.h"
#include "engine/source/upkeep.h"

enum {
    OPEN_FILES_MAX = 64,
    /* A new file may be deleted again before it is read, as when a cache is being cleared. */
    REPAIRS_MAX = 3
};

/* The first source may keep this fraction of the process's descriptors open. */
#define OPEN_FILES_IN_LIMIT 32

struct open_file {
    uint64_t shard;
    int descriptor;
};

struct hr_lengths {
    const struct hr_source *source;
    bool is_computed; /* It has no files. */
    bool was_rough;
    struct hr_length_files files;
    struct hr_index_lease lease;

    /* The oldest comes first. There is room for one more than is kept between reads. */
    size_t open_max;
    size_t open_count;
    struct open_file open[OPEN_FILES_MAX + 1];
};

static struct hr_length_files files_of(const struct hr_source *source)
{
    return hr_length_files(&source->index, hr_measured_digest(source));
}

uint64_t hr_lengths_digest(const struct hr_source *source)
{
    struct hr_length_files files = files_of(source);
    return hr_length_files_stamp(&files);
}

/* Whether the places alone say which rows there are, and no window goes by the records' sizes. */
static bool needs_no_data(const struct hr_source *source)
{
    const struct hr_preparation *preparation = source->preparation;
    return preparation->grouping->kind == HR_GROUPING_SINGLE && !preparation->map.function &&
           source->settings->condition_count == 0 && !source->plan.sizes.window_bytes_max;
}

static void compute(const struct hr_source *source, struct hr_range range,
                    struct hr_measure *measures)
{
    uint64_t shard_key = hr_subset_shard_key(hr_source_subset_name(source, range.shard));
    for (uint64_t i = 0; i < range.count; i++) {
        bool is_kept =
            !source->filter || hr_filter_has_place(source->filter, shard_key, range.first + i);
        measures[i] = (struct hr_measure){.length = is_kept, .is_filtered = !is_kept};
    }
}

enum hr_status hr_lengths_open(const struct hr_source *source, struct hr_index_share share,
                               struct hr_lengths **lengths, struct hr_error *error)
{
    *lengths = NULL;
    struct hr_length_files files = files_of(source);
    bool is_computed = needs_no_data(source);
    struct hr_lengths *made = *lengths = malloc(sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    /* Each later source gets fewer, so that a mix of any size leaves most of them free. */
    uint64_t descriptors = hr_machine_descriptors() / OPEN_FILES_IN_LIMIT / (source->number + 1);
    *made = (struct hr_lengths){.source = source,
                                .is_computed = is_computed,
                                .files = files,
                                .open_max = hr_min(descriptors, OPEN_FILES_MAX)};
    if (is_computed)
        return HR_OK;
    hr_source_lease_lengths(source, &files, &made->lease);
    enum hr_status status = hr_length_pass_complete(source, &files, share, error);
    if (status != HR_OK) {
        hr_lengths_close(made);
        *lengths = NULL;
    }
    return status;
}

static void close_file(struct hr_lengths *lengths, size_t slot)
{
    struct open_file *file = &lengths->open[slot];
    close(file->descriptor);
    memmove(file, file + 1, (--lengths->open_count - slot) * sizeof *file);
}

static void close_files(struct hr_lengths *lengths)
{
    while (lengths->open_count)
        close_file(lengths, lengths->open_count - 1);
}

bool hr_lengths_were_rough(const struct hr_lengths *lengths)
{
    return lengths->was_rough;
}

void hr_lengths_close(struct hr_lengths *lengths)
{
    if (!lengths)
        return;
    close_files(lengths);
    hr_index_lease_end(&lengths->lease);
    free(lengths);
}

/* Returns 0 or an errno value. */
static int read_stored(struct hr_lengths *lengths, struct hr_range range,
                       struct hr_measure *measures)
{
    size_t slot = 0;
    while (slot < lengths->open_count && lengths->open[slot].shard != range.shard)
        slot++;
    if (slot == lengths->open_count) {
        int descriptor = hr_length_file_open(&lengths->files, range.shard);
        if (descriptor < 0)
            return errno;
        lengths->open[lengths->open_count++] = (struct open_file){range.shard, descriptor};
    }
    bool is_good =
        hr_length_file_read(&lengths->files, lengths->open[slot].descriptor, range, measures);
    if (lengths->open_count > lengths->open_max)
        close_file(lengths, 0);
    return is_good ? 0 : EBADMSG;
}

enum hr_status hr_lengths_read(struct hr_lengths *lengths, struct hr_range range,
                               struct hr_measure *measures, struct hr_error *error)
{
    if (lengths->is_computed) {
        compute(lengths->source, range, measures);
        return HR_OK;
    }
    int failure = range.count ? read_stored(lengths, range, measures) : 0;
    for (int repairs = 0; failure && repairs < REPAIRS_MAX; repairs++) {
        /* One of them may be the bad file, and the failure may be a lack of descriptors. */
        close_files(lengths);
        enum hr_status status =
            hr_length_pass_repair(lengths->source, &lengths->files, range.shard, error);
        if (status != HR_OK)
            return status;
        failure = read_stored(lengths, range, measures);
    }
    for (uint64_t i = 0; !failure && i < range.count; i++)
        lengths->was_rough |= measures[i].is_rough;
    return failure ? hr_fail_system(error, failure, "read the lengths that were just stored for it",
                                    lengths->source->shards.items[range.shard].path)
                   : HR_OK;
}
