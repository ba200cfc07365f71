#include "io/format/csv/start.h"

#include <inttypes.h>

#include "io/codec/codec.h"

/* The sample comes from the first of a few fixed sizes that holds two rows. */
#define LOOK_BYTES_MIN (32 * HR_KIB)
#define LOOK_BYTES_MAX HR_CSV_LINES_BYTES_MAX
enum { LOOK_GROWTH = 8 };

/* ---- Above the first row ---- */

static uint8_t choose_line_end(const struct hr_view *view)
{
    const uint8_t *newline = memchr(view->data, '\n', view->size);
    size_t size = newline ? (size_t)(newline - view->data) : view->size;
    while (size && view->data[size - 1] == '\r' && (newline || !view->ends))
        size--;
    return memchr(view->data, '\r', size) ? '\r' : '\n';
}

/* False if the line does not end in the view. */
static bool pass_line(struct hr_view *view, uint8_t line_end)
{
    const uint8_t *found = memchr(view->data, line_end, view->size);
    hr_view_advance(view, found ? (size_t)(found + 1 - view->data) : view->size);
    return found != NULL;
}

/* Excel takes a first line such as sep=; for the delimiter. 0 if there is none. */
static uint8_t pass_separator_line(struct hr_view *view, uint8_t line_end)
{
    size_t quotes = view->size && *view->data == '"';
    const uint8_t *text = view->data + quotes;
    size_t size = strlen("sep=;") + 2 * quotes;
    if (view->size <= size || strncasecmp((const char *)text, "sep=", strlen("sep=")) != 0 ||
        (view->data[size] != '\r' && view->data[size] != '\n'))
        return 0;
    pass_line(view, line_end);
    uint8_t stated = text[strlen("sep=")];
    return stated == '"' || stated == '\r' || stated == '\n' ? 0 : stated;
}

/* ---- One dialect ---- */

struct trial {
    struct hr_csv_sample sample;
    enum hr_csv_verdict first_verdict; /* HR_CSV_UNDECIDED if there is no row. */
    uint32_t seen;                     /* Rows, good or bad. */
    uint32_t score;                    /* Those that agree on several cells. */
};

/* Whether the first line has a delimiter, and a space after each. */
static bool has_spaces_after_delimiters(struct hr_view view, struct hr_csv_dialect dialect)
{
    bool has_any = false;
    bool is_quoted = false;
    for (size_t at = 0; at + 1 < view.size && view.data[at] != dialect.line_end; at++) {
        is_quoted ^= view.data[at] == '"';
        if (is_quoted || view.data[at] != dialect.delimiter)
            continue;
        if (view.data[at + 1] != ' ')
            return false;
        has_any = true;
    }
    /* Beside a tab, a space is more likely text than layout. */
    return has_any && !hr_is_space(dialect.delimiter);
}

static uint32_t count_rows_of(const struct hr_csv_sample *sample, uint64_t cells)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < sample->count; i++)
        count += sample->cell_counts[i] == cells;
    return count;
}

uint64_t hr_csv_sample_usual_cells(const struct hr_csv_sample *sample)
{
    uint64_t usual = 0;
    uint32_t most = 0;
    for (uint32_t i = 0; i < sample->count && most < sample->count - i; i++) {
        uint32_t count = count_rows_of(sample, sample->cell_counts[i]);
        usual = count > most ? sample->cell_counts[i] : usual;
        most = (uint32_t)hr_max(most, count);
    }
    return usual;
}

/* Pass blank lines, and set the dialect's flags and its columns by the first line after them. */
static void find_first_line(struct hr_view *view, struct hr_csv_dialect *dialect)
{
    struct hr_csv_dialect unquoted = *dialect;
    unquoted.quoting = HR_CSV_QUOTING_NONE;
    while (view->size) {
        struct hr_csv_row line = hr_csv_row_measure(view, unquoted);
        dialect->column_count = (uint32_t)line.cell_count;
        if (line.verdict == HR_CSV_UNDECIDED ||
            !hr_csv_row_is_blank((struct hr_bytes){view->data, line.size}, *dialect))
            break;
        hr_view_advance(view, line.extent);
    }
    if (has_spaces_after_delimiters(*view, *dialect))
        dialect->flags |= HR_CSV_SKIPS_SPACES;
}

static void try_dialect(struct hr_view view, struct hr_csv_dialect dialect, struct trial *trial)
{
    if (dialect.quoting == HR_CSV_QUOTING_AUTO && dialect.delimiter != '\t')
        dialect.quoting = HR_CSV_QUOTING_DOUBLE;
    find_first_line(&view, &dialect);
    *trial = (struct trial){.sample.dialect = dialect};
    struct hr_csv_sample *sample = &trial->sample;
    while (view.size && trial->seen < HR_CSV_SAMPLE_ROWS) {
        struct hr_csv_row row = hr_csv_row_measure(&view, sample->dialect);
        struct hr_bytes text = {view.data, row.size};
        if (row.verdict == HR_CSV_UNDECIDED)
            break;
        hr_view_advance(&view, row.extent);
        if (hr_csv_row_is_blank(text, sample->dialect))
            continue;
        if (!trial->seen++) {
            trial->first_verdict = row.verdict;
            sample->first_extent = row.extent;
            sample->dialect.column_count = (uint32_t)row.cell_count;
        }
        if (row.verdict == HR_CSV_WHOLE || trial->seen == 1) {
            sample->rows[sample->count] = text;
            sample->cell_counts[sample->count++] = row.cell_count;
        }
    }
    if (sample->dialect.column_count > 1)
        trial->score = count_rows_of(sample, hr_max(hr_csv_sample_usual_cells(sample), 2));
}

/* ---- Choosing among them ---- */

/* Of two delimiters that fit equally well, whether the earlier candidate is surely meant. */
static bool wins_tie(const struct trial *earlier, uint8_t later, const char *path)
{
    if (later == '|' || earlier->first_verdict != HR_CSV_WHOLE)
        return true;
    return earlier->sample.dialect.delimiter == '\t'
               ? !hr_path_ends_with(path, ".csv")
               : hr_csv_sample_has_decimal_commas(&earlier->sample);
}

/* Returns a delimiter that fits as well as the chosen one, or 0. */
static uint8_t choose_delimiter(struct hr_view view, struct hr_csv_dialect dialect,
                                const char *path, struct trial *best)
{
    uint8_t rival = 0;
    best->score = 0;
    for (const char *candidate = "\t;,|"; *candidate; candidate++) {
        struct trial trial;
        dialect.delimiter = (uint8_t)*candidate;
        try_dialect(view, dialect, &trial);
        if (trial.first_verdict != HR_CSV_WHOLE && trial.first_verdict != HR_CSV_AMBIGUOUS)
            continue;
        /* Lists inside a cell are often joined by bars. */
        if (trial.score > best->score && (*candidate != '|' || !best->score)) {
            *best = trial;
            rival = 0;
        } else if (trial.score && trial.score == best->score &&
                   !wins_tie(best, dialect.delimiter, path)) {
            rival = dialect.delimiter;
        }
    }
    if (!best->score) {
        dialect.delimiter = hr_path_ends_with(path, ".tsv") ? '\t' : ',';
        try_dialect(view, dialect, best);
    }
    return rival;
}

static const char *delimiter_name(uint8_t delimiter)
{
    return delimiter == '\t' ? "tab" : delimiter == ';' ? "semicolon" : "comma";
}

static enum hr_status check_first_row(const struct trial *trial, struct hr_error *error)
{
    if (trial->first_verdict == HR_CSV_AMBIGUOUS)
        return hr_fail(error, HR_DAMAGED,
                       "its first row has line breaks in quotes, or is several rows with stray "
                       "quotes; set quoting=double for the one, or quoting=none for the other");
    if (trial->seen && trial->first_verdict != HR_CSV_WHOLE)
        return hr_fail(error, HR_DAMAGED,
                       "its first row has a quote that opens a cell, but none that ends it; set "
                       "quoting=none if quotes are text, or skip_lines if that row is a title");
    if (trial->sample.dialect.column_count > HR_CSV_COLUMNS_MAX && trial->seen)
        return hr_fail(error, HR_DAMAGED,
                       "its first row has %" PRIu32 " cells, but CSV may have at most %d columns",
                       trial->sample.dialect.column_count, HR_CSV_COLUMNS_MAX);
    return HR_OK;
}

/* Returns what choose_delimiter() does. */
static uint8_t look(struct hr_view view, const struct hr_head *head, struct trial *trial)
{
    const struct hr_csv_options *options = &head->options->csv;
    size_t bom_bytes = hr_bom_bytes(view.data, view.size);
    hr_view_advance(&view, bom_bytes);
    struct hr_csv_dialect dialect = {.line_end = choose_line_end(&view),
                                     .quoting = (uint8_t)options->quoting,
                                     .flags = bom_bytes ? HR_CSV_HAS_BOM : 0};
    for (uint64_t i = 0; i < options->skip_lines && view.size; i++)
        pass_line(&view, dialect.line_end);
    uint8_t stated = pass_separator_line(&view, dialect.line_end);
    dialect.delimiter = options->delimiter ? options->delimiter : stated;
    if (!dialect.delimiter)
        return choose_delimiter(view, dialect, head->path, trial);
    try_dialect(view, dialect, trial);
    return 0;
}

enum hr_status hr_csv_sample_take(const struct hr_head *head, struct hr_csv_sample *sample,
                                  struct hr_error *error)
{
    struct trial trial;
    struct hr_view view;
    uint8_t rival;
    for (size_t size = LOOK_BYTES_MIN;; size *= LOOK_GROWTH) {
        view = (struct hr_view){head->start.data, hr_min(head->start.size, size),
                                .ends = head->start.size < size};
        if (view.ends && !head->is_whole)
            return HR_END;
        rival = look(view, head, &trial);
        if (trial.seen > 1 || view.ends || size >= LOOK_BYTES_MAX)
            break;
    }
    *sample = trial.sample;
    if (!trial.seen && !view.ends)
        return hr_fail(error, HR_DAMAGED, "its first row does not end within %s, as CSV's must",
                       hr_format_size(LOOK_BYTES_MAX).text);
    if (rival)
        return hr_fail(error, HR_INVALID,
                       "its first rows split evenly in two ways; set delimiter=%s or delimiter=%s",
                       delimiter_name(sample->dialect.delimiter), delimiter_name(rival));
    return check_first_row(&trial, error);
}
