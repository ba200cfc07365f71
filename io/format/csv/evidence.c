/* Judging a sample by what its cells look like. No value is ever read by these rules. */
#include "io/format/csv/start.h"

enum {
    NAME_BYTES_MAX = 40,
    NAME_SPACES_MAX = 2,
    HASH_DIGITS_MIN = 8,
    COUNTED_BYTES_MAX = 9,
    SHOWN_BYTES_MAX = 60
};

/* ---- One cell ---- */

enum shape { MISSING, VALUE, NAME, PROSE };

static struct hr_bytes next_trimmed(struct hr_csv_cells *cells)
{
    struct hr_bytes text = hr_csv_cells_next(cells).text;
    size_t spaces = hr_count_spaces(text.data, text.size);
    text = (struct hr_bytes){text.data + spaces, text.size - spaces};
    while (text.size && hr_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* How many bytes from that one on are among the characters. */
static size_t span(struct hr_bytes text, size_t from, const char *characters)
{
    size_t at = from;
    while (at < text.size && text.data[at] && strchr(characters, text.data[at]))
        at++;
    return at - from;
}

static bool is_word(struct hr_bytes text, const char *word)
{
    return text.size == strlen(word) && strncasecmp((const char *)text.data, word, text.size) == 0;
}

#define DIGITS "0123456789"

/* A number, a date or a time, a hash, or a bool. */
static bool is_value(struct hr_bytes text)
{
    size_t sign = span(text, 0, "+-.");
    if (span(text, sign, DIGITS) && span(text, 0, DIGITS "+-.,:/ eETZ") == text.size)
        return true;
    if (text.size >= HASH_DIGITS_MIN && span(text, 0, DIGITS "abcdef") == text.size)
        return true;
    return is_word(text, "true") || is_word(text, "false");
}

static enum shape shape_of(struct hr_bytes text)
{
    if (!text.size || is_word(text, "na") || is_word(text, "nan") || is_word(text, "null"))
        return MISSING;
    if (is_value(text))
        return VALUE;
    size_t spaces = 0;
    bool is_name = text.size <= NAME_BYTES_MAX;
    for (size_t i = 0; is_name && i < text.size; i++) {
        uint8_t letter = text.data[i] | ('a' - 'A');
        spaces += text.data[i] == ' ';
        is_name = (letter >= 'a' && letter <= 'z') || text.data[i] >= 0x80 ||
                  (text.data[i] && strchr(DIGITS "_- ", text.data[i]));
    }
    return is_name && spaces <= NAME_SPACES_MAX ? NAME : PROSE;
}

/* ---- The header ---- */

/* Whether a row's values count up by one, as years and the names that pandas makes up do. */
struct series {
    uint32_t length;
    uint64_t first;
    bool is_broken;
};

static void extend_series(struct series *series, struct hr_bytes value)
{
    uint64_t number = 0;
    series->is_broken |= value.size > COUNTED_BYTES_MAX || span(value, 0, DIGITS) < value.size;
    for (size_t i = 0; !series->is_broken && i < value.size; i++)
        number = 10 * number + (uint64_t)(value.data[i] - '0');
    series->first = series->length ? series->first : number;
    series->is_broken |= number != series->first + series->length++;
}

/* Each counts columns, by their first cell. */
struct tally {
    uint32_t shapes[PROSE + 1];
    uint32_t above_values; /* Text, above what are mostly values. */
    uint32_t above_prose;
    uint32_t recurring; /* The same text comes again below. */
    struct series series[2];
};

static void tally_column(struct hr_csv_cells *rows, uint32_t row_count, struct tally *tally)
{
    uint32_t below[PROSE + 1] = {0};
    struct hr_bytes first = next_trimmed(rows);
    enum shape shape = shape_of(first);
    bool recurs = false;
    if (shape == VALUE)
        extend_series(&tally->series[0], first);
    for (uint32_t i = 1; i < row_count; i++) {
        struct hr_bytes text = next_trimmed(&rows[i]);
        below[shape_of(text)]++;
        recurs |= text.size == first.size && memcmp(text.data, first.data, text.size) == 0;
        if (i == 1 && shape == VALUE)
            extend_series(&tally->series[1], text);
    }
    tally->shapes[shape]++;
    if (shape == MISSING || shape == VALUE)
        return;
    tally->recurring += recurs;
    tally->above_values += !recurs && below[VALUE] > 2 * (below[NAME] + below[PROSE]);
    tally->above_prose += below[PROSE] > below[NAME];
}

static bool may_be_numbered_names(const struct tally *tally, uint32_t column_count)
{
    struct series first = tally->series[0];
    if (first.is_broken || !first.length)
        return false;
    /* pandas leaves the first name empty if it writes its index too. */
    if (first.first == 0 && first.length + hr_min(tally->shapes[MISSING], 1) == column_count)
        return true;
    return first.length > 1 && tally->series[1].is_broken;
}

enum hr_csv_evidence hr_csv_sample_judge_header(const struct hr_csv_sample *sample)
{
    uint32_t column_count = sample->dialect.column_count;
    struct hr_csv_cells rows[HR_CSV_SAMPLE_ROWS];
    uint32_t row_count = 0;
    for (uint32_t i = 0; i < sample->count; i++) {
        /* A header may come again, where files were joined. */
        bool is_repeat =
            i && hr_csv_row_digest(sample->rows[i]) == hr_csv_row_digest(*sample->rows);
        if (sample->cell_counts[i] == column_count && !is_repeat)
            rows[row_count++] = hr_csv_cells_of(sample->rows[i], sample->dialect);
    }
    struct tally tally = {0};
    for (uint32_t i = 0; row_count && i < column_count; i++)
        tally_column(rows, row_count, &tally);
    if (tally.shapes[VALUE])
        return tally.above_values || may_be_numbered_names(&tally, column_count)
                   ? HR_CSV_UNCLEAR
                   : HR_CSV_SHOWS_VALUES;
    bool may_be_title = tally.shapes[MISSING] > 1 && tally.shapes[MISSING] + 1 >= column_count;
    if (may_be_title)
        return HR_CSV_UNCLEAR;
    if (tally.above_values)
        return HR_CSV_SHOWS_NAMES;
    /* One of many rows with a class such as "spam" does. A header may, by chance, among words. */
    if (tally.recurring)
        return HR_CSV_UNCLEAR;
    bool is_all_names = !tally.shapes[PROSE] && tally.shapes[NAME];
    return is_all_names && (tally.above_prose || sample->count == 1) ? HR_CSV_SUGGESTS_NAMES
                                                                     : HR_CSV_UNCLEAR;
}

enum hr_status hr_csv_refuse_unclear_header(const struct hr_csv_sample *sample,
                                            struct hr_error *error)
{
    struct hr_bytes first = *sample->rows;
    return hr_fail(error, HR_INVALID,
                   "its first row (%.*s%s) may be a header or data; set header=true, or "
                   "header=false for columns named column_1, column_2 and so on, or skip_lines if "
                   "it is a title",
                   (int)hr_min(first.size, SHOWN_BYTES_MAX), (const char *)first.data,
                   first.size > SHOWN_BYTES_MAX ? "..." : "");
}

/* ---- Decimal commas ---- */

static bool has_decimal_comma(struct hr_bytes text)
{
    size_t sign = span(text, 0, "+-");
    size_t whole = span(text, sign, DIGITS ".");
    size_t comma = sign + whole;
    if (!whole || comma == text.size || text.data[comma] != ',')
        return false;
    size_t decimals = span(text, comma + 1, DIGITS);
    size_t end = comma + 1 + decimals;
    bool may_group = decimals == 3 && whole <= 3 && text.data[sign] != '0' && end == text.size;
    return decimals && !may_group && (end == text.size || span(text, end, "eE") == 1);
}

bool hr_csv_sample_has_decimal_commas(const struct hr_csv_sample *sample)
{
    for (uint32_t i = 0; sample->dialect.delimiter == ';' && i < sample->count; i++) {
        struct hr_csv_cells cells = hr_csv_cells_of(sample->rows[i], sample->dialect);
        while (cells.at) {
            if (has_decimal_comma(next_trimmed(&cells)))
                return true;
        }
    }
    return false;
}
