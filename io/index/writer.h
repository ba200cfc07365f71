/*
 * Writes one shard's index file from the offsets of its places and frames. Pages go to the file as
 * they fill, so it holds only the directory: 8 bytes for each page.
 */
#ifndef HR_IO_INDEX_WRITER_H
#define HR_IO_INDEX_WRITER_H

#include "io/index/index.h"

/* Bytes in a buffer that counts against the memory limit, and doubles when it is full. */
struct hr_byte_list {
    struct hr_buffer *buffer;
    size_t size;
};

struct hr_index_writer {
    /* After a failure, calls do nothing. The caller may set one, with its message in error. */
    enum hr_status status;
    struct hr_error *error;
    struct hr_index_summary summary; /* So far. The caller sets first_damage. */

    /* The rest is the writer's own. */
    const struct hr_index *index;
    size_t shard;
    uint64_t stamp;

    struct hr_byte_list frames; /* Those that no place has reached yet start at frames_used. */
    size_t frames_used;
    uint64_t seen_stored_offset;  /* Of the last frame that was added. */
    uint64_t latest_frame_offset; /* Of the last one that was kept. */
    struct hr_frame frame;        /* The one that the last place starts in. */
    bool frame_is_entered;        /* A place starts inside that frame, after its first byte. */

    struct hr_mark marks[HR_INDEX_PAGE_PLACES + 1];
    uint32_t mark_count;
    struct hr_byte_list directory;

    struct hr_atomic_file *file;
    bool failed_to_write;
    size_t pending_size;
    uint8_t pending[16 * HR_KIB]; /* Packed pages that are not written yet. */
};

void hr_index_writer_open(struct hr_index_writer *writer, const struct hr_index *index,
                          size_t shard, struct hr_error *error);

/* For hr_scanner_on_frame(), with the writer as context. Frames that come again are ignored. */
void hr_index_writer_add_frame(void *context, struct hr_frame frame);

/* The frame to decode an offset from. No place may be added before that offset afterwards. */
struct hr_frame hr_index_writer_frame_at(struct hr_index_writer *writer, uint64_t offset);

/* codec is the shard's, or NULL. */
void hr_index_writer_add_places(struct hr_index_writer *writer, const struct hr_codec *codec,
                                const uint64_t *offsets, size_t count);

/* Complete the summary, and give the file its name. */
void hr_index_writer_finish(struct hr_index_writer *writer, const struct hr_shard_kind *kind,
                            uint64_t decoded_bytes);

/* Returns the status. A file that was not finished is removed. */
HR_MUST_CHECK enum hr_status hr_index_writer_close(struct hr_index_writer *writer);

#endif
