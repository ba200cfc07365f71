#include "io/csv/splitter.h"

#define TEXT_BYTES_MIN (16 * HR_KIB)

enum {
    /* It is odd, so that the columns' cells fall into different sets of the cache. */
    ROWS_MAX = 63,
    CELLS_MAX = 8192
};

/* Its contents are lost if it grows. */
static enum hr_status provide(struct hr_memory *memory, struct hr_buffer **buffer, size_t size,
                              enum hr_need need)
{
    if (*buffer && (*buffer)->size >= size)
        return HR_OK;
    hr_buffer_release(*buffer);
    *buffer = NULL;
    return hr_memory_take(memory, HR_POOL_WORK, size, need, buffer);
}

static enum hr_status lay_out(struct hr_csv_splitter *splitter,
                              const struct hr_table_layout *layout, uint32_t stored_count,
                              enum hr_need need)
{
    splitter->layout = NULL;
    size_t count = 0;
    while (count < layout->read_count && layout->read[count] < stored_count)
        count++;
    size_t rows = hr_clamp(CELLS_MAX / hr_max(count, 1), 1, ROWS_MAX);
    size_t start_count = stored_count + 1 + HR_CSV_STARTS_SLACK;
    size_t size = layout->read_count * sizeof(struct hr_vector) + start_count * sizeof(size_t) +
                  count * rows * (sizeof(struct hr_bytes) + 1);
    enum hr_status status = provide(splitter->memory, &splitter->arrays, size, need);
    if (status != HR_OK)
        return status;
    splitter->layout = layout;
    splitter->cell_count = (uint32_t)count;
    splitter->row_capacity = (uint32_t)rows;
    splitter->vectors = (struct hr_vector *)splitter->arrays->data;
    splitter->cells = (struct hr_bytes *)(splitter->vectors + layout->read_count);
    splitter->starts = (size_t *)(splitter->cells + count * rows);
    splitter->nulls = (uint8_t *)(splitter->starts + start_count);
    for (size_t i = 0; i < count; i++)
        splitter->vectors[i] = (struct hr_vector){.count = rows,
                                                  .items = splitter->cells + i * rows,
                                                  .is_null = splitter->nulls + i * rows};
    return HR_OK;
}

enum hr_status hr_csv_splitter_aim(struct hr_csv_splitter *splitter,
                                   const struct hr_table_layout *layout,
                                   struct hr_csv_dialect dialect,
                                   const struct hr_partition *partition, enum hr_need need)
{
    bool is_laid_out =
        layout == splitter->layout && dialect.column_count == splitter->dialect.column_count;
    enum hr_status status =
        is_laid_out ? HR_OK : lay_out(splitter, layout, dialect.column_count, need);
    splitter->dialect = dialect;
    for (uint32_t i = splitter->cell_count; status == HR_OK && i < layout->read_count; i++)
        splitter->vectors[i] =
            hr_partition_vector(partition, layout->read[i] - dialect.column_count);
    return status;
}

/* ---- One row ---- */

/* Each cell is just the bytes between two delimiters. */
static void cut_row(const struct hr_csv_splitter *splitter, struct hr_bytes row, uint32_t number)
{
    const uint32_t *read = splitter->layout->read;
    const size_t *starts = splitter->starts;
    size_t count = splitter->cell_count;
    size_t stride = splitter->row_capacity;
    struct hr_bytes *cells = splitter->cells + number;
    uint8_t *nulls = splitter->nulls + number;
    hr_csv_row_cut(row, splitter->dialect.delimiter, read[count - 1] + 1, splitter->starts);
    for (size_t i = 0; i < count; i++) {
        size_t start = starts[read[i]];
        size_t size = starts[read[i] + 1] - start - 1;
        cells[i * stride] = (struct hr_bytes){row.data + hr_min(start, row.size), size};
        nulls[i * stride] = size == 0;
    }
}

/* Returns NULL, or a column whose cell is not in the encoding. */
static const struct hr_table_column *parse_row(const struct hr_csv_splitter *splitter,
                                               struct hr_bytes row, bool needs_decoding,
                                               uint32_t number, uint8_t **room)
{
    const uint32_t *read = splitter->layout->read;
    struct hr_csv_cells cells = hr_csv_cells_of(row, splitter->dialect);
    for (uint32_t i = 0, column = 0; i < splitter->cell_count; column++) {
        struct hr_csv_cell cell = hr_csv_cells_next(&cells);
        if (column != read[i])
            continue;
        bool is_as_stored = !cell.has_escapes && (!needs_decoding || hr_csv_is_ascii(cell.text));
        if (!is_as_stored && !hr_csv_decode(splitter->decoder, splitter->dialect, &cell, room))
            return &splitter->layout->columns[column];
        size_t at = (size_t)i++ * splitter->row_capacity + number;
        splitter->cells[at] = cell.text;
        splitter->nulls[at] = cell.text.size == 0;
    }
    return NULL;
}

enum hr_status hr_csv_splitter_split(struct hr_csv_splitter *splitter, const struct hr_record *rows,
                                     uint32_t *count, enum hr_need need, struct hr_error *error)
{
    const struct hr_csv_decoder *decoder = splitter->decoder;
    struct hr_csv_dialect dialect = splitter->dialect;
    size_t used_bytes = 0;
    *count = (uint32_t)hr_min(*count, splitter->row_capacity);
    for (uint32_t i = 0; splitter->cell_count && i < *count; i++) {
        struct hr_bytes row = {rows[i].data, rows[i].size};
        bool has_quotes = dialect.quoting != HR_CSV_QUOTING_NONE && memchr(row.data, '"', row.size);
        bool needs_decoding = !decoder->takes_any_bytes && !hr_csv_is_ascii(row);
        if (!has_quotes && !needs_decoding && !(dialect.flags & HR_CSV_SKIPS_SPACES)) {
            cut_row(splitter, row, i);
            continue;
        }
        size_t room_bytes = row.size * (decoder->converts ? HR_CSV_GROWTH_MAX : has_quotes);
        if (used_bytes && used_bytes + room_bytes > splitter->text->size) {
            *count = i;
            break;
        }
        enum hr_status status =
            provide(splitter->memory, &splitter->text, hr_max(room_bytes, TEXT_BYTES_MIN), need);
        if (status != HR_OK)
            return status;
        uint8_t *room = splitter->text->data + used_bytes;
        const struct hr_table_column *bad = parse_row(splitter, row, needs_decoding, i, &room);
        used_bytes = (size_t)(room - splitter->text->data);
        if (bad && i == 0)
            return hr_fail(error, HR_DAMAGED, "column \"%.*s\" is not %s; " HR_CSV_ENCODING_ADVICE,
                           (int)hr_min(bad->name.size, HR_COMPARED_BYTES_MAX),
                           (const char *)bad->name.data,
                           decoder->converts ? "in the given encoding" : "UTF-8");
        if (bad)
            *count = i;
    }
    return HR_OK;
}

void hr_csv_splitter_close(struct hr_csv_splitter *splitter)
{
    hr_buffer_release(splitter->arrays);
    hr_buffer_release(splitter->text);
}
