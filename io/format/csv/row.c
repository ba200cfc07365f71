/* Loops here load whole vectors, and so a little past a row's end, as they may after any view. */
#include "io/format/csv/row.h"

#include "base/random.h"

/* A longer row is never blank, unless it has that many more columns. */
enum { BLANK_BYTES_MAX = 4096 };

/* Python's csv module ends lines with two CRs and an LF if Windows translates its newlines. */
enum { CRS_MAX = 2 };

/*
 * A row of several lines is given up once it has so many cells too many. Otherwise each of a
 * million bad lines could be followed through all the others.
 */
enum { SURPLUS_CELLS_MAX = 1024 };

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

#define EACH_BYTE (UINT64_MAX / 255)

/* ---- Delimiters ---- */

/* Bytes that equal the character become 255, and the others 0. */
static byte_vector compare(const uint8_t *text, uint8_t character)
{
    byte_vector bytes;
    memcpy(&bytes, text, sizeof bytes);
    return (byte_vector)(bytes == character);
}

/* A multiplication adds up a word's bytes in the highest. The sum must fit there. */
static uint64_t add_bytes(uint64_t word)
{
    return word * EACH_BYTE >> 56;
}

static uint64_t count_delimiters(const uint8_t *at, const uint8_t *end, uint8_t delimiter)
{
    static const byte_vector numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    enum { VECTORS_PER_SUM = 14 };
    uint64_t count = 0;
    while (at < end) {
        byte_vector counts = {0};
        size_t vectors = hr_min((size_t)(end - at) / sizeof counts, VECTORS_PER_SUM);
        for (size_t i = 0; i < vectors; i++, at += sizeof counts)
            counts -= compare(at, delimiter);
        if (vectors < VECTORS_PER_SUM) {
            counts -= compare(at, delimiter) & (byte_vector)(numbers < (uint8_t)(end - at));
            at = end;
        }
        word_vector words = (word_vector)counts;
        count += add_bytes(words[0] + words[1]);
    }
    return count;
}

/* A bit for each of 64 bytes. */
static uint64_t flag_delimiters(const uint8_t *text, uint8_t delimiter)
{
    static const byte_vector bits = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t flags = 0;
#pragma GCC unroll 4
    for (unsigned at = 0; at < 64; at += sizeof bits) {
        word_vector words = (word_vector)(compare(text + at, delimiter) & bits);
        flags |= (add_bytes(words[0]) | add_bytes(words[1]) << 8) << at;
    }
    return flags;
}

void hr_csv_row_cut(struct hr_bytes row, uint8_t delimiter, uint32_t count, size_t *starts)
{
    size_t found = 0;
    starts[0] = 0;
    for (size_t at = 0; at < row.size && found < count; at += 64) {
        uint64_t flags = flag_delimiters(row.data + at, delimiter);
        if (row.size - at < 64)
            flags &= ((uint64_t)1 << (row.size - at)) - 1;
        for (; flags; flags &= flags - 1)
            starts[++found] = at + (size_t)__builtin_ctzll(flags) + 1;
    }
    for (size_t start = row.size + 1; found < count; start++)
        starts[++found] = start;
}

/* ---- Rows ---- */

static const uint8_t *find(const uint8_t *at, const uint8_t *end, uint8_t character)
{
    const uint8_t *found = memchr(at, character, (size_t)(end - at));
    return found ? found : end;
}

/* The quote that closes a cell whose text starts here, or else the end. */
static const uint8_t *find_closing(const uint8_t *at, const uint8_t *end, bool *has_escapes)
{
    while ((at = find(at, end, '"')) + 1 < end && at[1] == '"') {
        *has_escapes = true;
        at += 2;
    }
    return at;
}

/* Anywhere else a quote is text, as in 5" disk. */
static bool opens_cell(const uint8_t *start, const uint8_t *quote, struct hr_csv_dialect dialect)
{
    while (dialect.flags & HR_CSV_SKIPS_SPACES && quote > start && quote[-1] == ' ')
        quote--;
    return quote == start || quote[-1] == dialect.delimiter;
}

static struct hr_csv_row end_row(const struct hr_view *view, const uint8_t *line_end,
                                 struct hr_csv_row row)
{
    row.size = (size_t)(line_end - view->data);
    row.extent = hr_min(row.size + 1, view->size);
    for (int i = 0; i < CRS_MAX && row.size && view->data[row.size - 1] == '\r'; i++)
        row.size--;
    return row;
}

/* As RFC 4180 has it. first_end ends the row's first line. */
static struct hr_csv_row measure_quoted(const struct hr_view *view, const uint8_t *first_end,
                                        struct hr_csv_dialect dialect)
{
    size_t look_bytes = hr_max(HR_CSV_LINES_BYTES_MAX, (size_t)(first_end - view->data) + 1);
    const uint8_t *end = view->data + hr_min(view->size, look_bytes);
    bool ends = view->ends && view->size < look_bytes;
    bool is_final = view->ends || view->is_bounded || view->size >= look_bytes;
    struct hr_csv_row row = {HR_CSV_WHOLE, .cell_count = 1, .has_quotes = true};
    const uint8_t *line_end = first_end;
    for (const uint8_t *at = view->data; at < line_end;) {
        const uint8_t *quote = *at == '"' ? at : find(at, line_end, '"');
        row.cell_count += count_delimiters(at, quote, dialect.delimiter);
        if (quote == line_end)
            break;
        at = quote + 1;
        if (!opens_cell(view->data, quote, dialect))
            continue;
        at = find_closing(at, end, &(bool){false});
        if (at >= line_end)
            line_end = find(at, end, dialect.line_end);
        if (at == end || (line_end == end && !ends)) {
            row.verdict = is_final ? HR_CSV_UNCLOSED : HR_CSV_UNDECIDED;
            return end_row(view, first_end, row);
        }
        at++;
        while (at < line_end && *at != dialect.delimiter && (*at == ' ' || *at == '\r'))
            at++;
        if (at == line_end)
            break;
        if (*at++ != dialect.delimiter)
            row.verdict = HR_CSV_TEXT_AFTER_QUOTE;
        else if (row.cell_count++ > (uint64_t)dialect.column_count + SURPLUS_CELLS_MAX &&
                 line_end != first_end)
            row.verdict = HR_CSV_UNCLOSED;
        if (row.verdict != HR_CSV_WHOLE)
            return end_row(view, first_end, row);
    }
    row.has_lines = line_end != first_end;
    return end_row(view, line_end, row);
}

/* Whether the last of a row's several lines could be a row by itself. */
static bool ends_with_full_line(struct hr_bytes row, struct hr_csv_dialect dialect)
{
    const uint8_t *before = memrchr(row.data, dialect.line_end, row.size);
    return before && count_delimiters(before + 1, row.data + row.size, dialect.delimiter) + 1 ==
                         dialect.column_count;
}

struct hr_csv_row hr_csv_row_measure(const struct hr_view *view, struct hr_csv_dialect dialect)
{
    const uint8_t *end = view->data + view->size;
    const uint8_t *line_end = find(view->data, end, dialect.line_end);
    if (line_end == end && !view->ends)
        return (struct hr_csv_row){HR_CSV_UNDECIDED};
    bool has_quotes =
        dialect.quoting != HR_CSV_QUOTING_NONE && find(view->data, line_end, '"') < line_end;
    struct hr_csv_row quoted = {HR_CSV_UNDECIDED};
    if (has_quotes) {
        quoted = measure_quoted(view, line_end, dialect);
        if (dialect.quoting != HR_CSV_QUOTING_AUTO || quoted.verdict == HR_CSV_UNDECIDED)
            return quoted;
    }
    uint64_t cell_count = count_delimiters(view->data, line_end, dialect.delimiter) + 1;
    struct hr_csv_row line =
        end_row(view, line_end, (struct hr_csv_row){HR_CSV_WHOLE, .cell_count = cell_count});
    if (quoted.verdict != HR_CSV_WHOLE || quoted.cell_count != dialect.column_count)
        return line;
    if (quoted.has_lines && cell_count == dialect.column_count &&
        ends_with_full_line((struct hr_bytes){view->data, quoted.size}, dialect))
        quoted.verdict = HR_CSV_AMBIGUOUS;
    return quoted;
}

bool hr_csv_row_is_blank(struct hr_bytes row, struct hr_csv_dialect dialect)
{
    size_t at = 0;
    while (at < row.size && (row.data[at] == dialect.delimiter || hr_is_space(row.data[at])))
        at++;
    return at == row.size && at <= BLANK_BYTES_MAX + (size_t)dialect.column_count;
}

uint64_t hr_csv_row_digest(struct hr_bytes row)
{
    return (hr_derive_bytes(0, row.data, row.size) | 1) << 16 | (uint16_t)row.size;
}

/* ---- Cells ---- */

struct hr_csv_cells hr_csv_cells_of(struct hr_bytes row, struct hr_csv_dialect dialect)
{
    if (dialect.quoting == HR_CSV_QUOTING_AUTO && row.size) {
        struct hr_view view = {row.data, row.size, .ends = true};
        if (!hr_csv_row_measure(&view, dialect).has_quotes)
            dialect.quoting = HR_CSV_QUOTING_NONE;
    }
    return (struct hr_csv_cells){row.data, row.data + row.size, dialect};
}

struct hr_csv_cell hr_csv_cells_next(struct hr_csv_cells *cells)
{
    const uint8_t *at = cells->at;
    const uint8_t *end = cells->end;
    struct hr_csv_cell cell = {.text = {end, 0}};
    if (!at)
        return cell;
    while (cells->dialect.flags & HR_CSV_SKIPS_SPACES && at < end && *at == ' ')
        at++;
    bool is_quoted = at < end && *at == '"' && cells->dialect.quoting != HR_CSV_QUOTING_NONE;
    cell.text.data = at + is_quoted;
    if (is_quoted)
        at = find_closing(at + 1, end, &cell.has_escapes);
    const uint8_t *stop = find(at, end, cells->dialect.delimiter);
    cell.text.size = (size_t)((is_quoted ? at : stop) - cell.text.data);
    cells->at = stop < end ? stop + 1 : NULL;
    return cell;
}
