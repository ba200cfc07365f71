/*
 * Parquet as a table format: the reader of one column, which turns pages into vectors.
 *
 * Vectors are cut from the start of a page, whichever row is wanted, so that damage loses the same
 * rows for every reader. Outside lists that is the rest of the page. With lists only a page's
 * levels tell how many rows it has, so it is the rest of the row group.
 */
#include "base/error.h"
#include "io/parquet/lists.h"

/* A vector of lists ends with the row that takes it past so many entries. */
enum { VECTOR_ENTRIES = 1 << 14 };

struct column {
    struct hr_parquet_pages pages;
    uint64_t rows;       /* Of the group. */
    uint64_t next_row;   /* The first of the next vector. */
    uint32_t next_entry; /* Of the page. */

    struct hr_buffer *items;
    uint8_t is_null[HR_VECTOR_ROWS];
    struct hr_table_levels levels[HR_VECTOR_ROWS];

    struct hr_parquet_lists lists;
    bool is_row_open; /* The lists have the start of a row that may go on in the next page. */
};

static enum hr_poll lose_rows(struct column *column, uint64_t count, struct hr_vector *vector)
{
    *vector = (struct hr_vector){column->next_row, .count = count};
    column->next_row += count;
    column->next_entry = column->pages.entry_count;
    return HR_POLL_DAMAGE;
}

static enum hr_poll lose_rest(struct column *column, struct hr_vector *vector)
{
    return lose_rows(column, column->rows - column->next_row, vector);
}

static enum hr_poll blame_excess(const struct hr_table_call *call)
{
    return hr_table_damage(call, "its pages have more rows than its row group");
}

/* ---- Columns outside lists, where an entry is a row ---- */

static enum hr_poll turn_flat_page(struct column *column, const struct hr_table_call *call,
                                   uint64_t wanted, struct hr_vector *vector)
{
    struct hr_parquet_pages *pages = &column->pages;
    enum hr_poll step = hr_parquet_find_page(pages, call);
    uint64_t rows = (uint64_t)pages->header.entries;
    if (step == HR_POLL_DONE && rows > column->rows - column->next_row)
        step = blame_excess(call);
    if (step != HR_POLL_DONE)
        return step == HR_POLL_DAMAGE ? lose_rest(column, vector) : step;
    if (column->next_row + rows <= wanted) {
        hr_parquet_pass_page(pages);
        column->next_row += rows;
        return HR_POLL_MOVED;
    }
    step = hr_parquet_load_page(pages, call);
    column->next_entry = 0;
    return step == HR_POLL_DAMAGE ? lose_rows(column, rows, vector) : step;
}

static enum hr_poll fill_flat(struct column *column, const struct hr_table_call *call,
                              uint64_t wanted, struct hr_vector *vector)
{
    struct hr_parquet_pages *pages = &column->pages;
    const struct hr_parquet_leaf *leaf = pages->values.leaf;
    uint32_t left = pages->entry_count - column->next_entry;
    if (column->next_row + left <= wanted) {
        column->next_row += left;
        column->next_entry = pages->entry_count;
        enum hr_poll step = turn_flat_page(column, call, wanted, vector);
        if (step != HR_POLL_DONE)
            return step;
        left = pages->entry_count;
    }
    uint32_t count = (uint32_t)hr_min(left, HR_VECTOR_ROWS);
    struct hr_vector made = {column->next_row, .count = count};
    bool has_nulls = false;
    for (uint32_t i = 0; pages->definitions && i < count; i++)
        has_nulls |= column->is_null[i] =
            pages->definitions[column->next_entry + i] < leaf->defined_level;
    for (uint32_t i = 0; column->lists.keeps_levels && i < count; i++)
        column->levels[i] = hr_parquet_levels_at(pages, column->next_entry + i);
    made.levels = column->levels;
    made.is_null = has_nulls ? column->is_null : NULL;
    if (has_nulls || !(made.items = hr_parquet_borrow_values(&pages->values, count))) {
        enum hr_poll step =
            hr_table_reserve(call, &column->items, count * hr_type_size(leaf->item_type), 0);
        if (step == HR_POLL_DONE)
            step = hr_parquet_read_values(call, &pages->values, count, made.is_null,
                                          column->items->data);
        if (step != HR_POLL_DONE)
            return step == HR_POLL_DAMAGE ? lose_rows(column, left, vector) : step;
        made.items = column->items->data;
    }
    *vector = made;
    column->next_row += count;
    column->next_entry += count;
    return HR_POLL_DONE;
}

/* ---- Columns of lists ---- */

/* The first entry from there on that starts a row; or the page's count. */
static uint32_t find_row_start(const struct hr_parquet_pages *pages, uint32_t entry)
{
    const uint8_t *found = memchr(pages->repetitions + entry, 0, pages->entry_count - entry);
    return found ? (uint32_t)(found - pages->repetitions) : pages->entry_count;
}

/* Where the entries to add next end: after rows that are known to be whole, or with the page. */
static uint32_t choose_end(const struct column *column)
{
    const struct hr_parquet_pages *pages = &column->pages;
    uint32_t first = column->next_entry;
    uint32_t end = find_row_start(pages, first + !column->is_row_open);
    for (unsigned rows = 1; !column->is_row_open && rows < HR_VECTOR_ROWS &&
                            end < pages->entry_count && end - first < VECTOR_ENTRIES;
         rows++) {
        uint32_t next = find_row_start(pages, end + 1);
        if (next == pages->entry_count)
            break;
        end = next;
    }
    return end;
}

/* HR_POLL_DONE means that the lists have whole rows. */
static enum hr_poll gather_rows(struct column *column, const struct hr_table_call *call)
{
    struct hr_parquet_pages *pages = &column->pages;
    if (!column->is_row_open)
        hr_parquet_lists_empty(&column->lists);
    if (column->next_entry == pages->entry_count) {
        if (column->is_row_open && hr_parquet_pages_ended(pages))
            return HR_POLL_DONE;
        enum hr_poll step = hr_parquet_lists_save(&column->lists, call, pages->values.leaf);
        if (step == HR_POLL_DONE)
            step = hr_parquet_find_page(pages, call);
        if (step != HR_POLL_DONE)
            return step;
        step = hr_parquet_load_page(pages, call);
        column->next_entry = 0;
        return step == HR_POLL_DONE ? HR_POLL_MOVED : step;
    }
    uint32_t end = choose_end(column);
    enum hr_poll step = hr_parquet_lists_add(&column->lists, call, pages, column->next_entry, end);
    if (step != HR_POLL_DONE)
        return step;
    column->next_entry = end;
    column->is_row_open = end == pages->entry_count;
    return column->is_row_open ? HR_POLL_MOVED : HR_POLL_DONE;
}

static enum hr_poll fill_lists(struct column *column, const struct hr_table_call *call,
                               struct hr_vector *vector)
{
    enum hr_poll step = gather_rows(column, call);
    bool has_more = column->next_entry < column->pages.entry_count;
    if (step == HR_POLL_DONE && column->lists.rows + has_more > column->rows - column->next_row)
        step = blame_excess(call);
    if (step != HR_POLL_DONE)
        return step == HR_POLL_DAMAGE ? lose_rest(column, vector) : step;
    column->is_row_open = false;
    *vector = hr_parquet_lists_finish(&column->lists, column->pages.values.leaf);
    vector->first = column->next_row;
    column->next_row += vector->count;
    return HR_POLL_DONE;
}

/* ---- The format ---- */

static void start(void *reader, const struct hr_column_start *start)
{
    struct column *column = reader;
    const struct hr_parquet_chunk *chunks = (const struct hr_parquet_chunk *)start->group.data;
    hr_parquet_pages_start(&column->pages, (const struct hr_parquet_leaf *)start->detail.data,
                           chunks[start->number]);
    column->rows = start->rows;
    column->lists.keeps_levels = start->column->levels_slot != 0;
    column->next_row = column->next_entry = 0;
    column->is_row_open = false;
}

static enum hr_poll fill(void *reader, const struct hr_table_call *call, uint64_t wanted,
                         struct hr_vector *vector)
{
    struct column *column = reader;
    return column->pages.values.leaf->depth ? fill_lists(column, call, vector)
                                            : fill_flat(column, call, wanted, vector);
}

static bool is_busy(const void *reader)
{
    return hr_fetch_busy(&((const struct column *)reader)->pages.fetch);
}

static void close_column(void *reader)
{
    struct column *column = reader;
    hr_parquet_pages_close(&column->pages);
    hr_parquet_lists_close(&column->lists);
    hr_buffer_release(column->items);
    column->items = NULL;
}

/* Two tokens can spell the magic, so the first two fields of a page's header or a footer count too.
 */
static bool detect(const uint8_t *head, size_t size)
{
    return size >= 7 && memcmp(head, "PAR1\x15", 5) == 0 && head[5] <= 6 &&
           (head[6] == 0x15 || head[6] == 0x19);
}

static const struct hr_table_format table = {.outline = hr_parquet_outline,
                                             .reader_bytes = sizeof(struct column),
                                             .start = start,
                                             .fill = fill,
                                             .is_busy = is_busy,
                                             .close = close_column};

const struct hr_format hr_format_parquet = {
    "parquet",       "Parquet", .has_columns = true, .table = &table, .endings = ".parquet .pq",
    .detect = detect};
