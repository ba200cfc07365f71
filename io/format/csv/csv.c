/*
 * CSV and TSV. A record is a row as it is stored, without its line end, and has as many cells as
 * the shard has columns. The header and blank rows are gaps. io/csv/ turns records into values.
 */
#include <inttypes.h>

#include "io/format/csv/start.h"

enum { SHOWN_BYTES_MAX = 40 };

/* ---- The header ---- */

static enum hr_status decide_header(const struct hr_csv_sample *sample,
                                    const struct hr_csv_options *options, bool *has_header,
                                    struct hr_error *error)
{
    *has_header = options->header == HR_CSV_HEADER_TRUE;
    if (options->header != HR_CSV_HEADER_AUTO)
        return HR_OK;
    enum hr_csv_evidence evidence = hr_csv_sample_judge_header(sample);
    if (options->usual_header == HR_CSV_HEADER_AUTO) {
        *has_header = evidence != HR_CSV_SHOWS_VALUES;
        return evidence == HR_CSV_UNCLEAR ? hr_csv_refuse_unclear_header(sample, error) : HR_OK;
    }
    *has_header = options->usual_header == HR_CSV_HEADER_TRUE;
    if (evidence != (*has_header ? HR_CSV_SHOWS_VALUES : HR_CSV_SHOWS_NAMES))
        return HR_OK;
    /* Skipping such shards as damage might quietly leave out half of a dataset. */
    return hr_fail(error, HR_MISMATCH,
                   "it seems to have %s header, unlike the largest shard; give all shards one or "
                   "none, or set header=%s if they are alike",
                   *has_header ? "no" : "a", *has_header ? "true" : "false");
}

static enum hr_status open_csv(const struct hr_head *head, struct hr_framing *framing,
                               struct hr_error *error)
{
    struct hr_csv_sample sample;
    bool has_header = false;
    enum hr_status status = hr_csv_sample_take(head, &sample, error);
    if (status == HR_OK && sample.count)
        status = decide_header(&sample, &head->options->csv, &has_header, error);
    if (status != HR_OK)
        return status;
    framing->keeps_blank_lines = head->options->keeps_blank_lines;
    framing->csv = sample.dialect;
    framing->start_offset =
        sample.count ? (uint64_t)(sample.rows->data - head->start.data) : head->start.size;
    if (has_header) {
        framing->csv.flags |= HR_CSV_HAS_HEADER;
        framing->header_digest = hr_csv_row_digest(*sample.rows);
        framing->start_offset += sample.first_extent;
    } else {
        uint64_t cells = hr_csv_sample_usual_cells(&sample);
        framing->csv.column_count = (uint32_t)hr_min(cells, HR_CSV_COLUMNS_MAX);
    }
    return HR_OK;
}

/* ---- Rows ---- */

/* In a single column, the header's word may well be a value too. */
static bool repeats_header(struct hr_bytes row, const struct hr_framing *framing)
{
    size_t bom_bytes = hr_bom_bytes(row.data, row.size);
    row = (struct hr_bytes){row.data + bom_bytes, row.size - bom_bytes};
    return (uint16_t)row.size == (uint16_t)framing->header_digest &&
           framing->csv.column_count > 1 && hr_csv_row_digest(row) == framing->header_digest;
}

static uint32_t take(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                     struct hr_record *records, uint32_t capacity)
{
    (void)level;
    const struct hr_framing *framing = view->framing;
    struct hr_csv_dialect dialect = framing->csv;
    if (view->offset < framing->start_offset)
        hr_view_advance(view, hr_min(framing->start_offset - view->offset, view->size));
    uint32_t count = 0;
    /* Once it is full, it only looks for a gap. */
    while (view->size &&
           (count < capacity || hr_is_space(*view->data) || *view->data == dialect.delimiter)) {
        struct hr_csv_row row = hr_csv_row_measure(view, dialect);
        struct hr_bytes text = {view->data, row.size};
        if (row.verdict != HR_CSV_WHOLE)
            break;
        bool fits = row.cell_count == dialect.column_count;
        if ((fits && framing->keeps_blank_lines) || !hr_csv_row_is_blank(text, dialect)) {
            if (count == capacity || !fits || row.size > size_limit ||
                repeats_header(text, framing))
                break;
            records[count++] = (struct hr_record){text.data, text.size, HR_RECORD_LINE};
        }
        hr_view_advance(view, row.extent);
    }
    return count;
}

static void say_ragged(struct hr_csv_row row, struct hr_csv_dialect dialect, struct hr_place *place)
{
    place->fault = "the row is ragged";
    hr_place_note(place, ": it has %" PRIu64 " cell%s, but %s %" PRIu32, row.cell_count,
                  row.cell_count == 1 ? "" : "s",
                  dialect.flags & HR_CSV_HAS_HEADER ? "the header has" : "the first rows have",
                  dialect.column_count);
    if (row.has_lines)
        hr_place_note(place,
                      "; its quotes enclose line breaks, so set quoting=none if they are text");
}

static void say_fault(struct hr_csv_row row, const struct hr_view *view, struct hr_place *place)
{
    if (row.verdict == HR_CSV_AMBIGUOUS)
        place->fault = "this is one row with line breaks in quotes, or several with stray quotes; "
                       "set quoting=double for the one, or quoting=none for the other";
    else if (row.verdict == HR_CSV_UNCLOSED)
        place->fault =
            "a quote opens a cell, and none closes it so that the row ends; the shard is "
            "cut short, or the row is over 16 MiB, or quotes are text and it needs quoting=none";
    else if (row.verdict == HR_CSV_TEXT_AFTER_QUOTE)
        place->fault = "a cell starts with a quote, but goes on after the next; a quote inside "
                       "quotes must be doubled, so set quoting=none if quotes are text";
    else if (row.cell_count != view->framing->csv.column_count)
        say_ragged(row, view->framing->csv, place);
    else
        place->fault = "the row repeats the header, as in files that were joined; remove it, or "
                       "set on_error=skip";
    hr_place_note(place, " (the row is: %.*s%s)", (int)hr_min(row.size, SHOWN_BYTES_MAX),
                  (const char *)view->data, row.size > SHOWN_BYTES_MAX ? "..." : "");
}

static struct hr_place examine(const struct hr_view *view, uint64_t size_limit)
{
    struct hr_place place = {.lost = true, .is_open_ended = true};
    if (!view->size)
        return place;
    struct hr_csv_row row = hr_csv_row_measure(view, view->framing->csv);
    if (row.verdict == HR_CSV_UNDECIDED) {
        /* It can only be one long line by now, whose last bytes may be CRs. */
        if (view->size > hr_add_saturating(hr_max(size_limit, HR_CSV_LINES_BYTES_MAX), 2))
            place.record_bytes = UINT64_MAX;
        return place;
    }
    place.extent_bytes = row.size;
    if (row.size > size_limit)
        place.record_bytes = row.size;
    else
        say_fault(row, view, &place);
    return place;
}

static bool search(struct hr_view *view, struct hr_search *state)
{
    (void)state;
    const uint8_t *line_end = memchr(view->data, view->framing->csv.line_end, view->size);
    hr_view_advance(view, line_end ? (size_t)(line_end + 1 - view->data) : view->size);
    return line_end != NULL;
}

const struct hr_format hr_format_csv = {
    .name = "csv",
    .title = "CSV",
    .has_gaps = true,
    .is_text = true,
    .has_columns = true,
    .open = open_csv,
    .take = take,
    .examine = examine,
    .search = search,
};
