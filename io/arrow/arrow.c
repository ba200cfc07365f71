/* Arrow's IPC format, as a stream or as a file, which is also Feather from version 2 on. */
#include "io/arrow/dictionary.h"
#include "io/arrow/outline.h"
#include "io/format/format.h"
#include "io/table/table_format.h"

/* What has been done for the group. */
enum stage { STARTED, LOCATED, LOADED, READY };

struct reader {
    struct hr_column_start start;
    enum stage stage;
    uint32_t array_count; /* Those in a record batch. Any others are in a dictionary. */
    uint64_t next_row;
    struct hr_arrow_rows rows;
    struct hr_arrow_dictionary dictionary;
};

static const struct hr_arrow_array *arrays_of(const struct reader *reader)
{
    return (const struct hr_arrow_array *)reader->start.detail.data;
}

static uint32_t count_arrays(const struct reader *reader)
{
    return (uint32_t)(reader->start.detail.size / sizeof(struct hr_arrow_array));
}

static const struct hr_arrow_group *group_of(const struct reader *reader)
{
    return (const struct hr_arrow_group *)reader->start.group.data;
}

static const struct hr_arrow_piece *pieces_of(const struct reader *reader)
{
    return (const struct hr_arrow_piece *)(group_of(reader) + 1);
}

static void start(void *state, const struct hr_column_start *group)
{
    struct reader *reader = state;
    reader->start = *group;
    reader->stage = STARTED;
    reader->next_row = reader->rows.count = 0;
    reader->array_count = 1;
    while (reader->array_count < count_arrays(reader) &&
           arrays_of(reader)[reader->array_count - 1].layout != HR_ARROW_DICTIONARY)
        reader->array_count++;
    hr_arrow_dictionary_stop(&reader->dictionary);
}

static enum hr_poll locate(struct reader *reader, const struct hr_table_call *call)
{
    const struct hr_arrow_group *group = group_of(reader);
    struct hr_bytes metadata = {(const uint8_t *)(pieces_of(reader) + group->piece_count),
                                group->metadata_bytes};
    struct hr_arrow_message message;
    enum hr_poll step = hr_arrow_message_parse(call, metadata, group->body_offset, &message);
    return step == HR_POLL_DONE
               ? hr_arrow_buffers_locate(&reader->rows.buffers, call, &message.batch,
                                         arrays_of(reader), reader->array_count)
               : step;
}

static enum hr_poll load_dictionary(struct reader *reader, const struct hr_table_call *call)
{
    if (reader->array_count == count_arrays(reader))
        return HR_POLL_DONE;
    const struct hr_arrow_array *indexes = &arrays_of(reader)[reader->array_count - 1];
    struct hr_arrow_dictionary_request request = {.column = reader->start.column,
                                                  .id = indexes->dictionary_id,
                                                  .arrays = indexes + 1,
                                                  .array_count =
                                                      count_arrays(reader) - reader->array_count,
                                                  .pieces = pieces_of(reader),
                                                  .piece_count = group_of(reader)->piece_count};
    return hr_arrow_dictionary_load(&reader->dictionary, call, &request);
}

static bool is_busy(const void *state)
{
    const struct reader *reader = state;
    return hr_arrow_buffers_busy(&reader->rows.buffers) ||
           hr_arrow_dictionary_busy(&reader->dictionary);
}

/* After a jump, the row may be the only one that is wanted here, as with shuffle=full. */
static size_t ahead_bytes(const struct reader *reader, const struct hr_table_call *call,
                          uint64_t wanted)
{
    const struct hr_arrow_buffers *buffers = &reader->rows.buffers;
    if (wanted != reader->next_row)
        return 0;
    if (buffers->batch.rows == reader->start.rows)
        return call->ahead_bytes;
    /* The batch's next group may fall to another reader. */
    uint64_t row_bytes = buffers->stored_bytes / buffers->batch.rows + 1;
    return hr_min(call->ahead_bytes,
                  hr_multiply_saturating(row_bytes, reader->start.rows - wanted));
}

static enum hr_poll prepare(struct reader *reader, struct hr_table_call call, uint64_t wanted)
{
    enum hr_poll step = HR_POLL_DONE;
    while (step == HR_POLL_DONE && reader->stage != READY) {
        if (reader->stage == STARTED) {
            step = locate(reader, &call);
        } else if (reader->stage == LOCATED) {
            call.ahead_bytes = ahead_bytes(reader, &call, wanted);
            step = hr_arrow_buffers_load(&reader->rows.buffers, &call);
        } else {
            step = load_dictionary(reader, &call);
        }
        reader->stage += step == HR_POLL_DONE;
    }
    return step;
}

static enum hr_poll fill(void *state, const struct hr_table_call *call, uint64_t wanted,
                         struct hr_vector *vector)
{
    struct reader *reader = state;
    enum hr_poll step = is_busy(reader) ? HR_POLL_WAITING : prepare(reader, *call, wanted);
    if (step != HR_POLL_DONE) {
        *vector = (struct hr_vector){.count = reader->start.rows};
        return step;
    }
    struct hr_table_call own = *call;
    own.ahead_bytes = ahead_bytes(reader, call, wanted);
    struct hr_arrow_extent left = {group_of(reader)->first_row + wanted,
                                   reader->start.rows - wanted};
    step = hr_arrow_rows_read(&reader->rows, &own, reader->start.column,
                              &reader->dictionary.entries, left, vector);
    vector->first = wanted;
    if (step == HR_POLL_DONE || step == HR_POLL_DAMAGE)
        reader->next_row = wanted + vector->count;
    return step;
}

static void close_reader(void *state)
{
    struct reader *reader = state;
    hr_arrow_rows_close(&reader->rows);
    hr_arrow_dictionary_close(&reader->dictionary);
}

static bool detect(const uint8_t *head, size_t size)
{
    if (size < 8)
        return false;
    if (memcmp(head, HR_ARROW_MAGIC "\0", 8) == 0)
        return true;
    size_t prefix_bytes = hr_load32(head) == HR_ARROW_CONTINUATION ? 8 : 4;
    uint64_t metadata_bytes = hr_load32(head + prefix_bytes - 4);
    struct hr_bytes metadata = {head + prefix_bytes, hr_min(metadata_bytes, size - prefix_bytes)};
    return (prefix_bytes + metadata_bytes) % 8 == 0 &&
           metadata_bytes <= HR_ARROW_METADATA_BYTES_MAX && hr_arrow_starts_schema(metadata);
}

static const struct hr_table_format table = {.outline = hr_arrow_outline,
                                             .reader_bytes = sizeof(struct reader),
                                             .start = start,
                                             .fill = fill,
                                             .is_busy = is_busy,
                                             .close = close_reader};

const struct hr_format hr_format_arrow = {.name = "arrow",
                                          .title = "Arrow",
                                          .has_columns = true,
                                          .table = &table,
                                          .endings = ".arrow .arrows .feather .ipc",
                                          .detect = detect};
