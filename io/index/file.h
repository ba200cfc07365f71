/*
 * The files of an index, as docs/internals/index-files.md lays them out. They hold no path. Each
 * ends with a stamp: a hash of all that it depends on, such as its shard's size and time. A file
 * that has another stamp than the reader expects is out of date.
 */
#ifndef HR_IO_INDEX_FILE_H
#define HR_IO_INDEX_FILE_H

#include "io/index/page.h"
#include "io/write/atomic_file.h"

#define HR_INDEX_VERSION 1
#define HR_NO_DAMAGE UINT64_MAX

/* What is known of a shard without its pages. It is stored as it is. */
struct hr_index_summary {
    uint64_t places;
    uint64_t first_damage; /* A place, or HR_NO_DAMAGE. */
    uint64_t decoded_bytes;
    uint64_t directory_offset; /* In the index file. */
    uint64_t decoder_bytes;
    uint64_t frame_bytes_max; /* The largest stored size of a frame that a place starts inside. */
    uint32_t format;          /* The CRC-32C of its name. */
    uint32_t codec;           /* Likewise, or 0. */
    uint64_t seekable;
    struct hr_framing framing;
};

/* Whether it could seek at all. If it is compressed, its frames must also be short. */
static inline bool hr_shard_kind_may_seek(const struct hr_shard_kind *kind)
{
    return !(kind->framing.layout & HR_LAYOUT_FORTRAN) && (!kind->codec || kind->codec->has_frames);
}

void hr_index_summary_set_kind(struct hr_index_summary *summary, const struct hr_shard_kind *kind);

/* Its format is NULL if this build lacks that, or the codec. */
struct hr_shard_kind hr_index_summary_kind(const struct hr_index_summary *summary);

/* The tokens that fill no row. In a damaged shard they belong to the damage, and this is 0. */
static inline uint64_t hr_index_tokens_left_over(const struct hr_index_summary *summary)
{
    return summary->first_damage == HR_NO_DAMAGE
               ? hr_framing_tokens_left_over(&summary->framing, summary->decoded_bytes)
               : 0;
}

/* Whether it is of a tar archive that only had a spot check. See io/index/spot_check.h. */
bool hr_index_summary_is_unverified(const struct hr_index_summary *summary);

/* End a shard's file or the manifest with its summaries and its seal, and give it its name. */
HR_MUST_CHECK enum hr_status hr_index_file_seal(struct hr_atomic_file *file, uint64_t stamp,
                                                const struct hr_index_summary *summaries,
                                                size_t count, struct hr_error *error);

/* False, with garbage in summaries, if it is missing, damaged or of another stamp or version. */
HR_MUST_CHECK bool hr_index_file_load(const char *path, uint64_t stamp,
                                      struct hr_index_summary *summaries, size_t count);

/*
 * Change the stamp of a shard's file that is in memory, and give its summary. False if the file is
 * damaged, or if its stamp is not from. In that second case it is untouched.
 */
HR_MUST_CHECK bool hr_index_file_restamp(uint8_t *bytes, size_t size, uint64_t from, uint64_t to,
                                         struct hr_index_summary *summary);

/* Replace the summary of a shard's file that has been restamped. */
void hr_index_file_amend(uint8_t *bytes, size_t size, uint64_t stamp,
                         const struct hr_index_summary *summary);

/* Give all the marks of a page of a file in memory. Returns its places, or 0 if it is damaged. */
uint32_t hr_index_file_unpack_page(const uint8_t *bytes, uint64_t stamp,
                                   const struct hr_index_summary *summary, uint64_t page,
                                   struct hr_mark *marks);

/* The directory has an entry of 8 bytes for each page, with the page's offset and size. */
static inline uint64_t hr_index_entry_offset(const struct hr_index_summary *summary, uint64_t page)
{
    return summary->directory_offset + page * sizeof(uint64_t);
}

static inline uint64_t hr_index_entry(uint64_t page_offset, size_t page_bytes)
{
    return page_offset << 16 | page_bytes;
}

static inline uint64_t hr_index_entry_page_offset(uint64_t entry)
{
    return entry >> 16;
}

static inline size_t hr_index_entry_page_bytes(uint64_t entry)
{
    return (uint16_t)entry;
}

/* It goes into the page's checksum, so that a page of another file or position does not pass. */
uint64_t hr_index_page_seed(uint64_t stamp, uint64_t page);

/* Read exactly so many bytes, waiting for them. */
HR_MUST_CHECK bool hr_index_file_read(int descriptor, void *bytes, size_t size, uint64_t offset);

#endif
