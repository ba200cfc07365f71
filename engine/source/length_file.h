/*
 * The files that hold the stored lengths, as docs/internals/index-files.md lays them out: one for
 * each shard that has places, and a manifest. A shard's file is pages of one size, so any range is
 * a single read. Nothing in it says where anything lies.
 */
#ifndef HR_ENGINE_SOURCE_LENGTH_FILE_H
#define HR_ENGINE_SOURCE_LENGTH_FILE_H

#include "base/range.h"
#include "engine/source/measure.h"
#include "io/index/index.h"

enum { HR_LENGTH_PAGE_PLACES = 63, HR_LENGTH_PAGES_AT_ONCE = 32 };

struct hr_length_page {
    struct hr_measure measures[HR_LENGTH_PAGE_PLACES];
    uint64_t seal;
};

/* The files of one set of shards and one measured feature. */
struct hr_length_files {
    const struct hr_index *index;
    uint64_t measured_digest;
    char ending[32];
};

/* The index is complete, and is borrowed. */
struct hr_length_files hr_length_files(const struct hr_index *index, uint64_t measured_digest);

/* Of all that the files depend on. */
uint64_t hr_length_files_stamp(const struct hr_length_files *files);

bool hr_length_files_have_manifest(const struct hr_length_files *files);

/* It only saves time, so a failure is ignored. */
void hr_length_files_save_manifest(const struct hr_length_files *files);

/* Returns a descriptor, or -1 with errno set. */
int hr_length_file_open(const struct hr_length_files *files, size_t shard);

/* False, with garbage in measures, unless that part of the file is whole and current. */
HR_MUST_CHECK bool hr_length_file_read(const struct hr_length_files *files, int descriptor,
                                       struct hr_range range, struct hr_measure *measures);

/* Whether a shard's file is whole and current from that place to its end. */
bool hr_length_file_check(const struct hr_length_files *files, size_t shard, uint64_t first);

struct hr_length_writer {
    struct hr_atomic_file *file;
    uint64_t stamp;
    uint64_t pages_written;
    uint32_t held; /* Places in pages. */
    struct hr_length_page pages[HR_LENGTH_PAGES_AT_ONCE];
};

/* Close it in any case. The file appears only once it is published. */
HR_MUST_CHECK enum hr_status hr_length_writer_open(struct hr_length_writer *writer,
                                                   const struct hr_length_files *files,
                                                   size_t shard, struct hr_error *error);
HR_MUST_CHECK enum hr_status hr_length_writer_add(struct hr_length_writer *writer,
                                                  const struct hr_measure *measures, size_t count,
                                                  struct hr_error *error);
HR_MUST_CHECK enum hr_status hr_length_writer_publish(struct hr_length_writer *writer,
                                                      struct hr_error *error);
void hr_length_writer_close(struct hr_length_writer *writer);

#endif
