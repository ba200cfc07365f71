/* Rows are sized, placed and then filled in a column at a time, while they all fit in cache. */
#include "io/table/row_writer.h"

#include "base/text.h"
#include "io/table/catalog.h"
#include "io/table/fetch.h"
#include "io/table/json_row.h"

enum { ROWS_AT_ONCE = 128 };

/* The rows that are being written. */
struct tile {
    uint64_t first;
    uint32_t count;
    uint8_t *rows[ROWS_AT_ONCE];
    uint64_t sizes[ROWS_AT_ONCE]; /* At first in all, and then as far as each is filled. */
};

static uint64_t index_in(const struct hr_vector *vector, uint64_t row)
{
    return vector->repeats ? 0 : row - vector->first;
}

static bool is_null(const struct hr_vector *vector, uint64_t index)
{
    return vector->is_null && vector->is_null[index];
}

static uint32_t start_of(const uint32_t *ends, uint64_t index)
{
    return index ? ends[index - 1] : 0;
}

/* Its step_ends still count from the vector's first item, which is *first_item before its own. */
static struct hr_nested nested_at(const struct hr_table_column *column,
                                  const struct hr_vector *vector, uint64_t index,
                                  uint32_t *first_item)
{
    uint32_t first = start_of(vector->row_ends, index);
    uint32_t end = vector->row_ends[index];
    struct hr_nested nested = {.type = column->type, .depth = column->depth, .steps = end - first};
    if (column->depth > 1) {
        nested.step_ends = vector->step_ends + first;
        first = start_of(vector->step_ends, first);
        end = start_of(vector->step_ends, end);
    }
    nested.count = end - first;
    nested.items = (const uint8_t *)vector->items + (size_t)first * hr_type_size(column->type);
    if (vector->null_items && memchr(vector->null_items + first, true, nested.count))
        nested.is_null = vector->null_items + first;
    nested.inner_size = column->depth > 2 ? vector->inner_sizes[index] : 0;
    *first_item = first;
    return nested;
}

static uint64_t span_bytes(const struct hr_table_column *column, const struct hr_vector *vector,
                           uint64_t index)
{
    if (is_null(vector, index))
        return 0;
    if (column->depth == 0)
        return ((const struct hr_bytes *)vector->items)[index].size;
    struct hr_nested nested = nested_at(column, vector, index, &(uint32_t){0});
    return hr_nested_copy_bytes(&nested);
}

static struct hr_bytes levels_at(const struct hr_vector *vector, uint64_t index)
{
    uint64_t first = vector->level_ends ? start_of(vector->level_ends, index) : index;
    uint64_t count = vector->level_ends ? vector->level_ends[index] - first : 1;
    return (struct hr_bytes){(const uint8_t *)(vector->levels + first),
                             count * sizeof *vector->levels};
}

static void measure(const struct hr_row_task *task, struct tile *tile)
{
    const struct hr_table_layout *layout = task->layout;
    for (uint32_t row = 0; row < tile->count; row++)
        tile->sizes[row] = layout->fixed_bytes;
    for (uint32_t i = 0; i < layout->read_count; i++) {
        const struct hr_table_column *column = &layout->columns[layout->read[i]];
        const struct hr_vector *vector = &task->vectors[i];
        for (uint32_t row = 0; hr_table_column_has_span(column) && row < tile->count; row++) {
            uint64_t size = span_bytes(column, vector, index_in(vector, tile->first + row));
            tile->sizes[row] += hr_round_up(size, sizeof(uint64_t));
        }
        for (uint32_t row = 0; column->levels_slot && row < tile->count; row++) {
            uint64_t size = levels_at(vector, index_in(vector, tile->first + row)).size;
            tile->sizes[row] += hr_round_up(size, sizeof(uint64_t));
        }
    }
}

/* ---- Filling in ---- */

static void copy_span(const struct hr_table_column *column, const struct hr_vector *vector,
                      uint64_t index, uint8_t *out)
{
    if (column->depth == 0) {
        struct hr_bytes string = ((const struct hr_bytes *)vector->items)[index];
        memcpy(out, string.data, string.size);
        return;
    }
    uint32_t first_item;
    struct hr_nested nested = nested_at(column, vector, index, &first_item);
    uint32_t *step_ends = (uint32_t *)hr_nested_copy(&nested, out)->step_ends;
    for (uint32_t step = 0; step_ends && step < nested.steps; step++)
        step_ends[step] -= first_item;
}

static void write_spans(const struct hr_table_column *column, const struct hr_vector *vector,
                        struct tile *tile)
{
    for (uint32_t row = 0; row < tile->count; row++) {
        uint64_t index = index_in(vector, tile->first + row);
        struct hr_table_span span = {(uint32_t)tile->sizes[row],
                                     (uint32_t)span_bytes(column, vector, index)};
        memcpy(tile->rows[row] + column->slot, &span, sizeof span);
        if (span.size)
            copy_span(column, vector, index, tile->rows[row] + span.offset);
        tile->sizes[row] += hr_round_up(span.size, sizeof(uint64_t));
    }
}

static void write_levels(const struct hr_table_column *column, const struct hr_vector *vector,
                         struct tile *tile)
{
    for (uint32_t row = 0; row < tile->count; row++) {
        struct hr_bytes levels = levels_at(vector, index_in(vector, tile->first + row));
        struct hr_table_span span = {(uint32_t)tile->sizes[row], (uint32_t)levels.size};
        memcpy(tile->rows[row] + column->levels_slot, &span, sizeof span);
        memcpy(tile->rows[row] + span.offset, levels.data, levels.size);
        tile->sizes[row] += hr_round_up(span.size, sizeof(uint64_t));
    }
}

static inline __attribute__((always_inline)) void
scatter(const struct tile *tile, size_t slot, const struct hr_vector *vector, size_t size)
{
    const uint8_t *item = (const uint8_t *)vector->items + index_in(vector, tile->first) * size;
    size_t stride = vector->repeats ? 0 : size;
#pragma GCC unroll 4
    for (uint32_t row = 0, count = tile->count; row < count; row++, item += stride)
        memcpy(tile->rows[row] + slot, item, size);
}

static void write_numbers(const struct hr_table_column *column, const struct hr_vector *vector,
                          const struct tile *tile)
{
    switch (hr_type_size(column->type)) {
    case sizeof(uint64_t):
        scatter(tile, column->slot, vector, sizeof(uint64_t));
        break;
    case sizeof(uint32_t):
        scatter(tile, column->slot, vector, sizeof(uint32_t));
        break;
    case sizeof(uint16_t):
        scatter(tile, column->slot, vector, sizeof(uint16_t));
        break;
    default:
        scatter(tile, column->slot, vector, 1);
    }
}

static void fill(const struct hr_row_task *task, struct tile *tile)
{
    const struct hr_table_layout *layout = task->layout;
    for (uint32_t row = 0; row < tile->count; row++) {
        *(const struct hr_table_layout **)tile->rows[row] = layout;
        uint64_t *nulls = (uint64_t *)(tile->rows[row] + HR_TABLE_NULLS_OFFSET);
        for (uint32_t bit = 0; bit < layout->read_count; bit += 64)
            *nulls++ = 0;
        tile->sizes[row] = layout->fixed_bytes;
    }
    for (uint32_t i = 0; i < layout->read_count; i++) {
        const struct hr_table_column *column = &layout->columns[layout->read[i]];
        const struct hr_vector *vector = &task->vectors[i];
        if (hr_table_column_has_span(column))
            write_spans(column, vector, tile);
        else
            write_numbers(column, vector, tile);
        if (column->levels_slot)
            write_levels(column, vector, tile);
        for (uint32_t row = 0; vector->is_null && row < tile->count; row++)
            tile->rows[row][HR_TABLE_NULLS_OFFSET + i / 8] |=
                (uint8_t)(is_null(vector, index_in(vector, tile->first + row)) << i % 8);
    }
}

/* ---- Placing ---- */

static uint64_t room_bytes(const struct hr_row_writer *writer)
{
    return writer->chunk ? writer->chunk->size - HR_RECORD_SLACK_BYTES - writer->used_bytes : 0;
}

/* Start a chunk for records of these sizes. Large ones get no more than they fill. */
static enum hr_poll start_chunk(struct hr_row_writer *writer, const struct hr_table_call *call,
                                const uint64_t *sizes, uint32_t count)
{
    uint64_t usual = hr_max(writer->config->chunk_bytes, HR_PAGE_BYTES) - HR_RECORD_SLACK_BYTES;
    uint64_t size = sizes[0];
    uint32_t fitted = 1;
    while (fitted < count && size + sizes[fitted] <= usual)
        size += sizes[fitted++];
    hr_buffer_release(writer->chunk);
    writer->chunk = NULL;
    writer->used_bytes = 0;
    bool would_waste = fitted < count && usual - hr_min(size, usual) > usual / 8;
    return hr_table_reserve(call, &writer->chunk, would_waste ? size : hr_max(size, usual), 0);
}

/* Cut the tile before the first row that is too large. */
static enum hr_poll check_sizes(const struct hr_row_writer *writer, struct tile *tile,
                                struct hr_error *error)
{
    uint64_t limit = hr_min(writer->config->record_size_limit, UINT32_MAX);
    uint32_t count = 0;
    while (count < tile->count && tile->sizes[count] <= limit)
        count++;
    if ((tile->count = count) > 0)
        return HR_POLL_DONE;
    hr_error_set(error, HR_LIMIT, "the row takes %s, but %s %s",
                 hr_format_size(tile->sizes[0]).text,
                 limit < UINT32_MAX ? "record_size_limit is" : "none may be over",
                 hr_format_size(limit).text);
    return HR_POLL_DAMAGE;
}

static enum hr_poll write_rows(struct hr_row_writer *writer, const struct hr_row_task *task,
                               const struct hr_table_call *call, struct tile *tile)
{
    enum hr_poll step = tile->sizes[0] > room_bytes(writer)
                            ? start_chunk(writer, call, tile->sizes, tile->count)
                            : HR_POLL_DONE;
    if (step != HR_POLL_DONE)
        return step;
    uint32_t count = 0;
    for (; count < tile->count && tile->sizes[count] <= room_bytes(writer); count++) {
        tile->rows[count] = writer->chunk->data + writer->used_bytes;
        task->records[count] =
            (struct hr_record){tile->rows[count], tile->sizes[count], HR_RECORD_ROW};
        writer->used_bytes += tile->sizes[count];
    }
    tile->count = count;
    fill(task, tile);
    return HR_POLL_DONE;
}

/* The row, aligned, and then its address. A row cannot be moved, so it is filled in again. */
static void write_row_before_line(struct hr_row_writer *writer, const struct hr_row_task *task,
                                  struct tile *tile)
{
    uint64_t start = hr_round_up(writer->used_bytes, sizeof(uint64_t));
    tile->rows[0] = writer->chunk->data + start;
    fill(task, tile);
    memcpy(tile->rows[0] + tile->sizes[0], &tile->rows[0], sizeof tile->rows[0]);
    writer->used_bytes = start + tile->sizes[0] + sizeof tile->rows[0];
}

/* The tile has one row. */
static enum hr_poll write_line(struct hr_row_writer *writer, const struct hr_row_task *task,
                               const struct hr_table_call *call, struct tile *tile)
{
    enum hr_poll step = hr_table_reserve(call, &writer->scratch, tile->sizes[0], 0);
    if (step != HR_POLL_DONE)
        return step;
    tile->rows[0] = writer->scratch->data;
    fill(task, tile);
    bool keeps_row = hr_catalog_has_keys(writer->config->catalog);
    uint64_t most = hr_json_row_bytes_max(tile->rows[0]) +
                    (keeps_row ? tile->sizes[0] + 2 * sizeof(uint64_t) : 0);
    if (most > room_bytes(writer) && (step = start_chunk(writer, call, &most, 1)) != HR_POLL_DONE)
        return step;
    if (keeps_row)
        write_row_before_line(writer, task, tile);
    uint8_t *line = writer->chunk->data + writer->used_bytes;
    *task->records = (struct hr_record){line, hr_json_row_write(tile->rows[0], line),
                                        keeps_row ? HR_RECORD_ROW_LINE : HR_RECORD_LINE};
    writer->used_bytes += task->records->size;
    return HR_POLL_DONE;
}

enum hr_poll hr_row_writer_write(struct hr_row_writer *writer, const struct hr_row_task *task,
                                 struct hr_run *run, struct hr_error *error)
{
    bool writes_json = hr_catalog_use(writer->config->catalog) == HR_TABLE_JSON;
    struct hr_table_call call = {
        .memory = writer->config->memory, .need = task->need, .error = error};
    struct tile tile = {task->first,
                        .count = (uint32_t)hr_min(task->count, writes_json ? 1 : ROWS_AT_ONCE)};
    measure(task, &tile);
    enum hr_poll step = check_sizes(writer, &tile, error);
    if (step == HR_POLL_DONE)
        step = (writes_json ? write_line : write_rows)(writer, task, &call, &tile);
    if (step == HR_POLL_DONE) {
        run->chunk = writer->chunk;
        run->count = tile.count;
    }
    return step;
}

void hr_row_writer_stop(struct hr_row_writer *writer)
{
    hr_buffer_release(writer->chunk);
    hr_buffer_release(writer->scratch);
    *writer = (struct hr_row_writer){.config = writer->config};
}
