#include "io/index/writer.h"

#include "base/error.h"
#include "base/text.h"

/* Smaller frames are taken together, which bounds how many wait for their places. */
#define FRAME_BYTES_MIN (4 * HR_KIB)

void hr_index_writer_open(struct hr_index_writer *writer, const struct hr_index *index,
                          size_t shard, struct hr_error *error)
{
    *writer = (struct hr_index_writer){
        .error = error,
        .summary = {.first_damage = HR_NO_DAMAGE, .seekable = true},
        .index = index,
        .shard = shard,
        .stamp = hr_index_stamp(index, shard),
    };
}

static void append(struct hr_index_writer *writer, struct hr_byte_list *list, const void *item,
                   size_t size)
{
    if (writer->status == HR_OK && (!list->buffer || list->size + size > list->buffer->size)) {
        struct hr_memory *memory = writer->index->scan.memory;
        struct hr_buffer *grown;
        writer->status =
            hr_memory_take(memory, HR_POOL_WORK, 2 * list->size + size, HR_NEED_NOW, &grown);
        if (writer->status != HR_OK) {
            hr_error_set(writer->error, writer->status,
                         "there is no room to build the index; memory_limit is %s",
                         hr_format_size(hr_memory_usage(memory).limit_bytes).text);
            return;
        }
        if (list->buffer)
            memcpy(grown->data, list->buffer->data, list->size);
        hr_buffer_release(list->buffer);
        list->buffer = grown;
    }
    if (writer->status != HR_OK)
        return;
    memcpy(list->buffer->data + list->size, item, size);
    list->size += size;
}

static void write_out(struct hr_index_writer *writer, const void *bytes, size_t size)
{
    if (writer->status != HR_OK)
        return;
    if (!writer->file)
        writer->status =
            hr_index_create_file(writer->index, writer->shard, &writer->file, writer->error);
    if (writer->status == HR_OK)
        writer->status = hr_atomic_file_write(writer->file, bytes, size, writer->error);
    writer->failed_to_write = writer->status != HR_OK;
}

static void add_page(struct hr_index_writer *writer)
{
    if (writer->pending_size + HR_INDEX_PAGE_BYTES_MAX > sizeof writer->pending) {
        write_out(writer, writer->pending, writer->pending_size);
        writer->pending_size = 0;
    }
    uint64_t entry;
    uint64_t seed = hr_index_page_seed(writer->stamp, writer->directory.size / sizeof entry);
    size_t size = hr_index_page_pack(writer->marks, writer->mark_count - 1, seed,
                                     writer->pending + writer->pending_size);
    entry = hr_index_entry(writer->summary.directory_offset, size);
    append(writer, &writer->directory, &entry, sizeof entry);
    writer->pending_size += size;
    writer->summary.directory_offset += size;
    writer->marks[0] = writer->marks[writer->mark_count - 1];
    writer->mark_count = 1;
}

/* ---- Frames ---- */

void hr_index_writer_add_frame(void *context, struct hr_frame frame)
{
    struct hr_index_writer *writer = context;
    if (frame.stored_offset <= writer->seen_stored_offset)
        return;
    writer->seen_stored_offset = frame.stored_offset;
    if (!writer->summary.seekable || frame.offset - writer->latest_frame_offset < FRAME_BYTES_MIN)
        return;
    writer->latest_frame_offset = frame.offset;
    append(writer, &writer->frames, &frame, sizeof frame);
}

static void turn_to_frame(struct hr_index_writer *writer, struct hr_frame next)
{
    if (writer->frame_is_entered)
        writer->summary.frame_bytes_max = hr_max(writer->summary.frame_bytes_max,
                                                 next.stored_offset - writer->frame.stored_offset);
    writer->frame = next;
    writer->frame_is_entered = false;
}

struct hr_frame hr_index_writer_frame_at(struct hr_index_writer *writer, uint64_t offset)
{
    struct hr_frame next;
    for (; writer->frames_used < writer->frames.size; writer->frames_used += sizeof next) {
        memcpy(&next, writer->frames.buffer->data + writer->frames_used, sizeof next);
        if (next.offset > offset)
            break;
        turn_to_frame(writer, next);
    }
    return writer->frame;
}

static void drop_reached_frames(struct hr_index_writer *writer)
{
    struct hr_byte_list *frames = &writer->frames;
    if (!writer->frames_used)
        return;
    frames->size -= writer->frames_used;
    memmove(frames->buffer->data, frames->buffer->data + writer->frames_used, frames->size);
    writer->frames_used = 0;
}

/* ---- Places ---- */

static inline void add_mark(struct hr_index_writer *writer, uint64_t offset)
{
    writer->marks[writer->mark_count++] = (struct hr_mark){offset, writer->frame};
    if (writer->mark_count > HR_INDEX_PAGE_PLACES)
        add_page(writer);
}

void hr_index_writer_add_places(struct hr_index_writer *writer, const struct hr_codec *codec,
                                const uint64_t *offsets, size_t count)
{
    writer->summary.places += count;
    if (codec && !codec->has_frames)
        return;
    for (size_t i = 0; writer->summary.seekable && i < count; i++) {
        if (codec) {
            uint64_t lead_bytes = offsets[i] - hr_index_writer_frame_at(writer, offsets[i]).offset;
            writer->frame_is_entered |= lead_bytes > 0;
            writer->summary.seekable = lead_bytes <= HR_FRAME_LEAD_BYTES_MAX;
        }
        add_mark(writer, offsets[i]);
    }
    drop_reached_frames(writer);
}

/* ---- The end ---- */

static void finish_pages(struct hr_index_writer *writer, const struct hr_shard *shard)
{
    if (writer->summary.codec) {
        (void)hr_index_writer_frame_at(writer, UINT64_MAX);
        turn_to_frame(writer, (struct hr_frame){shard->size_bytes, writer->summary.decoded_bytes});
    }
    add_mark(writer, writer->summary.decoded_bytes);
    if (writer->mark_count > 1)
        add_page(writer);
    write_out(writer, writer->pending, writer->pending_size);
    if (writer->status == HR_OK)
        write_out(writer, writer->directory.buffer->data, writer->directory.size);
}

void hr_index_writer_finish(struct hr_index_writer *writer, const struct hr_shard_kind *kind,
                            uint64_t decoded_bytes)
{
    struct hr_index_summary *summary = &writer->summary;
    hr_index_summary_set_kind(summary, kind);
    summary->decoded_bytes = decoded_bytes;
    if (!hr_shard_kind_may_seek(kind))
        summary->seekable = false;
    if (summary->seekable && summary->places > 1) {
        finish_pages(writer, &writer->index->shards->items[writer->shard]);
    } else {
        /* Such a file has no pages, so start it again without those that were written. */
        summary->directory_offset = summary->frame_bytes_max = 0;
        hr_atomic_file_close(writer->file);
        writer->file = NULL;
        write_out(writer, "", 0);
    }
    if (writer->status != HR_OK)
        return;
    writer->status = hr_index_file_seal(writer->file, writer->stamp, summary, 1, writer->error);
    writer->failed_to_write = writer->status != HR_OK;
}

enum hr_status hr_index_writer_close(struct hr_index_writer *writer)
{
    if (writer->failed_to_write && writer->status != HR_NO_MEMORY)
        hr_error_append(writer->error, "; set index_dir to a folder that you can write to");
    hr_atomic_file_close(writer->file);
    hr_buffer_release(writer->frames.buffer);
    hr_buffer_release(writer->directory.buffer);
    return writer->status;
}
