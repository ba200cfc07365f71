/*
 * Arrow. An input is a shard. Each of a column's rows must be the same, or be lost all the same,
 * whether it is read in a long vector, in a short one or after a jump.
 */
#include "io/format/format.h"
#include "io/table/table_format.h"
#include "tests/fuzz/fuzz.h"

enum { ROWS_MAX = 96, COLUMNS_MAX = 24, GROUPS_MAX = 6, LOST = 1, NULL_ROW = 2 };

/* Lists of nulls take no room in a file, so a small one can spell very long rows. */
#define MEMORY_BYTES (4 * HR_MIB)

struct way {
    size_t ahead_bytes;
    uint64_t stride;
};

static const struct way ways[] = {{16 * HR_KIB, 1}, {40, 1}, {HR_KIB, 3}};

static uint32_t start_of(const uint32_t *ends, uint64_t index)
{
    return index ? ends[index - 1] : 0;
}

static uint64_t digest_item(uint64_t digest, enum hr_type type, const void *items, uint64_t index)
{
    size_t size = hr_type_size(type);
    struct hr_bytes item = type == HR_BYTES
                               ? ((const struct hr_bytes *)items)[index]
                               : (struct hr_bytes){(const uint8_t *)items + index * size, size};
    require(type != HR_BOOL || *item.data <= 1);
    return hr_derive_bytes(digest, item.data, item.size);
}

static uint64_t digest_row(const struct hr_table_column *column, const struct hr_vector *vector,
                           uint64_t index)
{
    bool is_null = vector->is_null && vector->is_null[index];
    if (column->depth == 0)
        return is_null ? NULL_ROW : digest_item(0, column->type, vector->items, index);
    uint32_t first = start_of(vector->row_ends, index);
    uint32_t end = vector->row_ends[index];
    require(first <= end && (!is_null || first == end));
    uint64_t digest = hr_derive(is_null, column->depth > 2 ? vector->inner_sizes[index] : 0);
    if (column->depth > 1) {
        for (uint32_t step = first; step < end; step++)
            digest = hr_derive(digest, vector->step_ends[step] - start_of(vector->step_ends, step));
        first = start_of(vector->step_ends, first);
        end = start_of(vector->step_ends, end);
    }
    for (uint32_t item = first; item < end; item++) {
        digest = hr_derive(digest, vector->null_items && vector->null_items[item]);
        digest = digest_item(digest, column->type, vector->items, item);
    }
    return digest;
}

/* Compare with the digests that are there, and fill in the others. False if memory ran out. */
static bool read_group(void *reader, const struct hr_table_call *call,
                       const struct hr_column_start *start, uint64_t stride, uint64_t *digests)
{
    const struct hr_table_format *format = hr_format_arrow.table;
    struct hr_vector vector = {0};
    enum hr_poll step = HR_POLL_DONE;
    format->start(reader, start);
    for (uint64_t row = stride - 1; row < hr_min(start->rows, ROWS_MAX); row += stride) {
        if (row >= vector.first + vector.count) {
            while ((step = format->fill(reader, call, row, &vector)) == HR_POLL_WAITING)
                hr_reader_wait(call->storage);
        }
        if (step == HR_POLL_NO_ROOM)
            return false;
        require(step == HR_POLL_DONE || (step == HR_POLL_DAMAGE && *cause.message));
        require(vector.first <= row && row - vector.first < vector.count);
        require(vector.count <= start->rows - vector.first);
        uint64_t digest =
            step == HR_POLL_DAMAGE ? LOST : digest_row(start->column, &vector, row - vector.first);
        require(!digests[row] || digests[row] == digest);
        digests[row] = digest;
    }
    return true;
}

static void read_column(struct hr_table_call call, const struct hr_outline *outline,
                        struct hr_column_start start)
{
    const struct hr_table_format *format = hr_format_arrow.table;
    uint64_t digests[GROUPS_MAX][ROWS_MAX] = {0};
    struct hr_buffer *home = NULL;
    void *reader = calloc(1, format->reader_bytes);
    require(reader);
    /* The one reader goes back to the first group for each way, with what it has kept. */
    bool has_room = true;
    for (const struct way *way = ways; has_room && way < ways + HR_COUNT_OF(ways); way++) {
        call.ahead_bytes = way->ahead_bytes;
        uint64_t row = 0;
        for (size_t i = 0; has_room && i < hr_min(outline->head.group_count, GROUPS_MAX); i++) {
            struct hr_row_group group;
            if (hr_outline_load_group(outline, &call, row, &home, &row, &group) != HR_POLL_DONE)
                break;
            start.group = group.detail;
            start.rows = group.rows;
            has_room = read_group(reader, &call, &start, way->stride, digests[i]);
            while (format->is_busy(reader))
                hr_reader_wait(call.storage);
            row += group.rows;
        }
    }
    format->close(reader);
    free(reader);
    hr_buffer_release(home);
}

static void read_columns(const struct hr_table_call *call, const struct hr_outline *outline)
{
    struct hr_buffer *schema = NULL;
    if (hr_outline_load_schema(outline, call, &schema) == HR_POLL_DONE) {
        const uint8_t *next = schema->data;
        for (uint32_t i = 0; i < hr_min(outline->head.column_count, COLUMNS_MAX); i++) {
            struct hr_table_column column;
            struct hr_column_start start = {call->shard, &column, .number = i};
            hr_outline_next_column(&next, &column, &start.detail);
            if (!column.unreadable)
                read_column(*call, outline, start);
        }
    }
    hr_buffer_release(schema);
}

void fuzz_arrow(struct hr_bytes input)
{
    static struct hr_reader_choice choice;
    require(choice.kind || hr_reader_choose("pread", &choice, &cause) == HR_OK);
    struct hr_reader_config reading = {.kind = choice.kind, .depth = 4, .descriptors_max = 4};
    struct hr_shard shard = store_file("shard.arrow", input);
    struct hr_block_decoder decoder = {0};
    struct hr_table_call call = {
        .shard = &shard, .need = HR_NEED_NOW, .decoder = &decoder, .error = &cause};
    fresh_memory_byte = 0xa5;
    require_ok(hr_memory_create(MEMORY_BYTES, false, &call.memory, &cause));
    require_ok(hr_reader_open(&reading, NULL, &call.storage, &cause));
    decoder.memory = call.memory;

    const struct hr_format *found =
        hr_format_detect(input.data, hr_min(input.size, HR_FORMAT_HEAD_BYTES));
    bool is_other_format = found && found != &hr_format_arrow;
    struct hr_outline outline = {0};
    enum hr_poll step = hr_outline_make(&outline, &hr_format_arrow, &call);
    require(step == HR_POLL_DONE || step == HR_POLL_NO_ROOM ||
            (is_other_format && cause.status == HR_MISMATCH));
    if (step == HR_POLL_DONE && outline.head.rows)
        read_columns(&call, &outline);

    hr_outline_close(&outline);
    hr_block_decoder_stop(&decoder);
    hr_reader_close(call.storage);
    require(hr_memory_usage(call.memory).used_bytes == 0);
    hr_memory_close(call.memory);
}
