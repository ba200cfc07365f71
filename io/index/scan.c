#include "io/index/scan.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

enum {
    RECORDS_AT_ONCE = 256,
    PENDING_BYTES = 16 << 10,
    /* Smaller frames are taken together, which bounds how many wait for their places. */
    FRAME_BYTES_MIN = 4 << 10,
};

/* Bytes in a buffer of the budget's that doubles. */
struct list {
    struct hr_buffer *buffer;
    size_t size;
};

struct draft {
    struct hr_memory *memory;
    uint64_t stamp;
    struct hr_index_summary summary;
    enum hr_status status;
    struct hr_error *error;

    struct list frames; /* Those that no place has reached yet start at frames_used. */
    size_t frames_used;
    uint64_t latest_frame_offset;
    struct hr_frame frame;
    bool frame_is_entered; /* A place starts inside it. */

    struct hr_mark marks[HR_INDEX_PAGE_PLACES + 1];
    uint32_t mark_count;
    struct list directory;

    const struct hr_index *index;
    size_t shard;
    bool failed_to_write;
    struct hr_atomic_file *file;
    size_t pending_size;
    uint8_t pending[PENDING_BYTES];
};

static void append(struct draft *draft, struct list *list, const void *item, size_t size)
{
    if (draft->status == HR_OK && (!list->buffer || list->size + size > list->buffer->size)) {
        struct hr_buffer *grown;
        draft->status =
            hr_memory_take(draft->memory, HR_POOL_WORK, 2 * list->size + size, HR_NEED_NOW, &grown);
        if (draft->status != HR_OK) {
            hr_error_set(draft->error, draft->status,
                         "there is no room to build the index; memory_limit is %s",
                         hr_format_size(hr_memory_usage(draft->memory).limit_bytes).text);
            return;
        }
        if (list->buffer)
            memcpy(grown->data, list->buffer->data, list->size);
        hr_buffer_release(list->buffer);
        list->buffer = grown;
    }
    if (draft->status != HR_OK)
        return;
    memcpy(list->buffer->data + list->size, item, size);
    list->size += size;
}

static void write_out(struct draft *draft, const void *bytes, size_t size)
{
    if (draft->status != HR_OK)
        return;
    if (!draft->file)
        draft->status =
            hr_index_create_file(draft->index, draft->shard, &draft->file, draft->error);
    if (draft->status == HR_OK)
        draft->status = hr_atomic_file_write(draft->file, bytes, size, draft->error);
    draft->failed_to_write = draft->status != HR_OK;
}

static void add_page(struct draft *draft)
{
    if (draft->pending_size + HR_INDEX_PAGE_BYTES_MAX > PENDING_BYTES) {
        write_out(draft, draft->pending, draft->pending_size);
        draft->pending_size = 0;
    }
    uint64_t entry;
    uint64_t seed = hr_index_page_seed(draft->stamp, draft->directory.size / sizeof entry);
    size_t size = hr_index_page_pack(draft->marks, draft->mark_count - 1, seed,
                                     draft->pending + draft->pending_size);
    entry = hr_index_directory_entry(draft->summary.directory_offset, size);
    append(draft, &draft->directory, &entry, sizeof entry);
    draft->pending_size += size;
    draft->summary.directory_offset += size;
    draft->marks[0] = draft->marks[draft->mark_count - 1];
    draft->mark_count = 1;
}

/* ---- Frames ---- */

static void note_frame(void *context, struct hr_frame frame)
{
    struct draft *draft = context;
    if (!draft->summary.seekable || frame.offset - draft->latest_frame_offset < FRAME_BYTES_MIN)
        return;
    draft->latest_frame_offset = frame.offset;
    append(draft, &draft->frames, &frame, sizeof frame);
}

static void turn_to_frame(struct draft *draft, struct hr_frame next)
{
    if (draft->frame_is_entered)
        draft->summary.frame_bytes_max =
            hr_max(draft->summary.frame_bytes_max, next.stored_offset - draft->frame.stored_offset);
    draft->frame = next;
    draft->frame_is_entered = false;
}

static void reach_frame(struct draft *draft, uint64_t offset)
{
    struct hr_frame next;
    for (; draft->frames_used < draft->frames.size; draft->frames_used += sizeof next) {
        memcpy(&next, draft->frames.buffer->data + draft->frames_used, sizeof next);
        if (next.offset > offset)
            break;
        turn_to_frame(draft, next);
    }
}

static void drop_reached_frames(struct draft *draft)
{
    struct list *frames = &draft->frames;
    if (!draft->frames_used)
        return;
    frames->size -= draft->frames_used;
    memmove(frames->buffer->data, frames->buffer->data + draft->frames_used, frames->size);
    draft->frames_used = 0;
}

/* ---- Places ---- */

static inline void add_mark(struct draft *draft, uint64_t offset)
{
    draft->marks[draft->mark_count++] = (struct hr_mark){offset, draft->frame};
    if (draft->mark_count > HR_INDEX_PAGE_PLACES)
        add_page(draft);
}

static void add_run(struct draft *draft, const struct hr_codec *codec, const struct hr_run *run,
                    const struct hr_record *records)
{
    draft->summary.places += run->count;
    if (codec && !codec->has_frames)
        return;
    for (uint32_t i = 0; draft->summary.seekable && i < run->count; i++) {
        uint64_t offset = run->offset + (i ? (uint64_t)(records[i].data - run->anchor) : 0);
        if (codec) {
            reach_frame(draft, offset);
            draft->frame_is_entered |= offset > draft->frame.offset;
            draft->summary.seekable = offset - draft->frame.offset <= HR_FRAME_LEAD_BYTES_MAX;
        }
        add_mark(draft, offset);
    }
    drop_reached_frames(draft);
}

static void scan_places(struct draft *draft, const struct hr_index_tools *tools)
{
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_error found;
    while (draft->status == HR_OK) {
        if (tools->stop && atomic_load_explicit(tools->stop, memory_order_relaxed)) {
            draft->status = hr_fail(draft->error, HR_CANCELLED, "indexing was cancelled");
            return;
        }
        struct hr_run run;
        enum hr_scan_result result = hr_scanner_wait_next(tools->scanner, tools->reader, records,
                                                          RECORDS_AT_ONCE, &run, &found);
        if (result == HR_SCAN_FAILED)
            draft->status = hr_error_copy(draft->error, &found);
        if (result == HR_SCAN_FAILED || result == HR_SCAN_END)
            return;
        if (result == HR_SCAN_DAMAGE && !run.oversized)
            draft->summary.first_damage = hr_min(draft->summary.first_damage, run.first_place);
        add_run(draft, hr_scanner_kind(tools->scanner).codec, &run, records);
    }
}

static void finish_pages(struct draft *draft, const struct hr_shard *shard)
{
    if (draft->summary.codec) {
        reach_frame(draft, UINT64_MAX);
        turn_to_frame(draft, (struct hr_frame){shard->size_bytes, draft->summary.decoded_bytes});
    }
    add_mark(draft, draft->summary.decoded_bytes);
    if (draft->mark_count > 1)
        add_page(draft);
    write_out(draft, draft->pending, draft->pending_size);
    if (draft->status == HR_OK)
        write_out(draft, draft->directory.buffer->data, draft->directory.size);
}

static void finish(struct draft *draft, const struct hr_shard *shard, struct hr_scanner *scanner)
{
    struct hr_index_summary *summary = &draft->summary;
    struct hr_shard_kind kind = hr_scanner_kind(scanner);
    hr_index_summary_set_kind(summary, &kind);
    summary->decoded_bytes = hr_scanner_decoded_bytes(scanner);
    if (summary->seekable && summary->places > 1) {
        finish_pages(draft, shard);
    } else {
        summary->directory_offset = summary->frame_bytes_max = 0;
        hr_atomic_file_close(draft->file);
        draft->file = NULL;
        write_out(draft, "", 0);
    }
    if (draft->status != HR_OK)
        return;
    draft->status = hr_index_file_seal(draft->file, draft->stamp, summary, 1, draft->error);
    draft->failed_to_write = draft->status != HR_OK;
}

enum hr_status hr_index_scan(const struct hr_index *index, size_t shard,
                             struct hr_index_tools *tools, struct hr_index_summary *summary,
                             struct hr_error *error)
{
    struct draft draft = {
        .memory = index->scan.memory,
        .stamp = hr_index_stamp(index, shard),
        .summary = {.first_damage = HR_NO_DAMAGE, .seekable = true},
        .error = error,
        .index = index,
        .shard = shard,
    };
    hr_scanner_start(tools->scanner, &index->shards->items[shard], 0);
    hr_scanner_on_frame(tools->scanner, note_frame, &draft);
    scan_places(&draft, tools);
    hr_scanner_settle(tools->scanner, tools->reader);
    hr_scanner_on_frame(tools->scanner, NULL, NULL);
    struct hr_shard_kind kind = hr_scanner_kind(tools->scanner);
    if ((kind.codec && !kind.codec->has_frames) || kind.framing.layout & HR_LAYOUT_FORTRAN)
        draft.summary.seekable = false;
    if (draft.status == HR_OK)
        finish(&draft, &index->shards->items[shard], tools->scanner);
    if (draft.failed_to_write && draft.status != HR_NO_MEMORY)
        hr_error_append(error, "; set index_dir to a folder that you can write to");

    hr_atomic_file_close(draft.file);
    hr_buffer_release(draft.frames.buffer);
    hr_buffer_release(draft.directory.buffer);
    *summary = draft.summary;
    return draft.status;
}

/* The index keeps no messages: the scanner words the damage again. */
static enum hr_status explain_damage(const struct hr_index *index, size_t shard,
                                     const struct hr_index_tools *tools, struct hr_error *error)
{
    const struct hr_shard *damaged = &index->shards->items[shard];
    uint64_t place = index->summaries[shard].first_damage;
    hr_scanner_start(tools->scanner, damaged, 0);
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_error found;
    struct hr_run run = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    while (run.first_place <= place &&
           (result == HR_SCAN_RECORDS || (result == HR_SCAN_DAMAGE && run.first_place < place)))
        result = hr_scanner_wait_next(tools->scanner, tools->reader, records, RECORDS_AT_ONCE, &run,
                                      &found);
    hr_scanner_settle(tools->scanner, tools->reader);
    if (result == HR_SCAN_DAMAGE || result == HR_SCAN_FAILED)
        return hr_error_copy(error, &found);
    hr_error_set(error, HR_DAMAGED, "it was damaged when it was indexed, and is not now");
    hr_error_locate(error, damaged->path, (int64_t)place, -1);
    return hr_index_disagrees(index, shard, error);
}

enum hr_status hr_index_refuse_damage(const struct hr_index *index,
                                      const struct hr_reader_config *reading,
                                      struct hr_error *error)
{
    size_t shard = 0;
    while (shard < index->shards->count && index->summaries[shard].first_damage == HR_NO_DAMAGE)
        shard++;
    if (shard == index->shards->count)
        return HR_OK;
    struct hr_index_tools tools = {0};
    enum hr_status status = hr_index_tools_open(&tools, index, reading, NULL, error);
    if (status == HR_OK)
        status = explain_damage(index, shard, &tools, error);
    hr_index_tools_close(&tools);
    return status;
}

enum hr_status hr_index_tools_open(struct hr_index_tools *tools, const struct hr_index *index,
                                   const struct hr_reader_config *reading,
                                   struct hr_io_counters *counters, struct hr_error *error)
{
    /* One shard is read at a time, and the files of the index need descriptors too. */
    struct hr_reader_config one_file = *reading;
    one_file.descriptors_max = 1;
    enum hr_status status = hr_reader_open(&one_file, counters, &tools->reader, error);
    return status == HR_OK ? hr_scanner_create(&index->scan, &tools->scanner, error) : status;
}

void hr_index_tools_close(struct hr_index_tools *tools)
{
    hr_reader_close(tools->reader);
    hr_scanner_destroy(tools->scanner);
}
