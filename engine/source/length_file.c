#include "engine/source/length_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/crc32c.h"
#include "base/random.h"

enum { PLACES_AT_ONCE = HR_LENGTH_PAGES_AT_ONCE * HR_LENGTH_PAGE_PLACES };

_Static_assert(sizeof(struct hr_length_page) == 512, "it is part of the file format");

struct hr_length_files hr_length_files(const struct hr_index *index, uint64_t measured_digest)
{
    struct hr_length_files files = {.index = index, .measured_digest = measured_digest};
    (void)snprintf(files.ending, sizeof files.ending, "lengths-%016" PRIx64, measured_digest);
    return files;
}

static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

/* ---- Stamps ---- */

static uint64_t stamp_of(const struct hr_length_files *files, size_t shard)
{
    const struct hr_index *index = files->index;
    uint64_t stamp = hr_derive(hr_index_stamp(index, shard), files->measured_digest);
    /* An index of version 0.1 may count the same tar file differently. */
    return hr_derive(stamp, index->summaries[shard].places);
}

uint64_t hr_length_files_stamp(const struct hr_length_files *files)
{
    uint64_t stamp = 0;
    for (size_t i = 0; i < files->index->shards->count; i++)
        stamp = hr_derive(stamp, stamp_of(files, i));
    return stamp;
}

/* A page of another file or position does not pass, so the file needs no header. */
static uint64_t seal_of(const struct hr_length_page *page, uint64_t stamp, uint64_t number)
{
    return hr_derive(hr_index_page_seed(stamp, number),
                     hr_crc32c(page->measures, sizeof page->measures));
}

/* ---- The manifest ---- */

bool hr_length_files_have_manifest(const struct hr_length_files *files)
{
    char path[PATH_MAX];
    hr_index_find_set_file(files->index, files->ending, path);
    int descriptor = open_to_read(path);
    if (descriptor < 0)
        return false;
    uint64_t stamp;
    bool is_current = hr_index_file_read(descriptor, &stamp, sizeof stamp, 0) &&
                      stamp == hr_length_files_stamp(files);
    close(descriptor);
    return is_current;
}

void hr_length_files_save_manifest(const struct hr_length_files *files)
{
    uint64_t stamp = hr_length_files_stamp(files);
    struct hr_atomic_file *file;
    enum hr_status status = hr_index_create_set_file(files->index, files->ending, &file);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, &stamp, sizeof stamp, NULL);
    if (status == HR_OK)
        status = hr_atomic_file_publish(file, NULL);
    (void)status;
    hr_atomic_file_close(file);
}

/* ---- Reading ---- */

int hr_length_file_open(const struct hr_length_files *files, size_t shard)
{
    char path[PATH_MAX];
    hr_index_find_shard_file(files->index, shard, files->ending, path);
    return open_to_read(path);
}

/* measures may be NULL. */
static bool read_range(int descriptor, uint64_t stamp, struct hr_range range,
                       struct hr_measure *measures)
{
    struct hr_length_page pages[HR_LENGTH_PAGES_AT_ONCE];
    uint64_t number = range.first / HR_LENGTH_PAGE_PLACES;
    uint64_t lead = range.first % HR_LENGTH_PAGE_PLACES;
    for (uint64_t done = 0; done < range.count;) {
        size_t count = hr_min(hr_divide_up(lead + range.count - done, HR_LENGTH_PAGE_PLACES),
                              HR_LENGTH_PAGES_AT_ONCE);
        if (!hr_index_file_read(descriptor, pages, count * sizeof *pages, number * sizeof *pages))
            return false;
        for (const struct hr_length_page *page = pages; page < pages + count; page++) {
            if (page->seal != seal_of(page, stamp, number++))
                return false;
            uint64_t places = hr_min(HR_LENGTH_PAGE_PLACES - lead, range.count - done);
            if (measures)
                memcpy(measures + done, page->measures + lead, places * sizeof *measures);
            done += places;
            lead = 0;
        }
    }
    return true;
}

bool hr_length_file_read(const struct hr_length_files *files, int descriptor, struct hr_range range,
                         struct hr_measure *measures)
{
    return read_range(descriptor, stamp_of(files, range.shard), range, measures);
}

bool hr_length_file_check(const struct hr_length_files *files, size_t shard, uint64_t first)
{
    int descriptor = hr_length_file_open(files, shard);
    if (descriptor < 0)
        return false;
    struct hr_range rest = {shard, first, .count = files->index->summaries[shard].places - first};
    bool is_good = read_range(descriptor, stamp_of(files, shard), rest, NULL);
    close(descriptor);
    return is_good;
}

/* ---- Writing ---- */

enum hr_status hr_length_writer_open(struct hr_length_writer *writer,
                                     const struct hr_length_files *files, size_t shard,
                                     struct hr_error *error)
{
    writer->stamp = stamp_of(files, shard);
    writer->pages_written = writer->held = 0;
    /* The whole cache may have been cleared. */
    hr_index_folders_restore(&files->index->folders);
    return hr_index_create_shard_file(files->index, shard, files->ending, &writer->file, error);
}

static enum hr_status write_pages(struct hr_length_writer *writer, struct hr_error *error)
{
    size_t count = hr_divide_up(writer->held, HR_LENGTH_PAGE_PLACES);
    for (struct hr_length_page *page = writer->pages; page < writer->pages + count; page++)
        page->seal = seal_of(page, writer->stamp, writer->pages_written++);
    writer->held = 0;
    return hr_atomic_file_write(writer->file, writer->pages, count * sizeof *writer->pages, error);
}

static struct hr_measure *next_measure(struct hr_length_writer *writer)
{
    struct hr_length_page *page = &writer->pages[writer->held / HR_LENGTH_PAGE_PLACES];
    return &page->measures[writer->held % HR_LENGTH_PAGE_PLACES];
}

enum hr_status hr_length_writer_add(struct hr_length_writer *writer,
                                    const struct hr_measure *measures, size_t count,
                                    struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (size_t done = 0; status == HR_OK && done < count;) {
        uint32_t places = (uint32_t)hr_min(
            HR_LENGTH_PAGE_PLACES - writer->held % HR_LENGTH_PAGE_PLACES, count - done);
        memcpy(next_measure(writer), measures + done, places * sizeof *measures);
        writer->held += places;
        done += places;
        if (writer->held == PLACES_AT_ONCE)
            status = write_pages(writer, error);
    }
    return status;
}

enum hr_status hr_length_writer_publish(struct hr_length_writer *writer, struct hr_error *error)
{
    for (; writer->held % HR_LENGTH_PAGE_PLACES; writer->held++)
        *next_measure(writer) = (struct hr_measure){0};
    enum hr_status status = write_pages(writer, error);
    return status == HR_OK ? hr_atomic_file_publish(writer->file, error) : status;
}

void hr_length_writer_close(struct hr_length_writer *writer)
{
    hr_atomic_file_close(writer->file);
}
