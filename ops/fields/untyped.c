#include "ops/fields/untyped.h"

#include "base/error.h"
#include "base/text.h"
#include "ops/fields/blob.h"
#include "ops/fields/decimal.h"
#include "ops/spec/store.h"

enum { SHOWN_BYTES_MAX = 24, EXACT_DIGITS_MAX = 15 /* In a double. */ };

static struct hr_bytes trim(struct hr_bytes text)
{
    for (; text.size && hr_is_space(*text.data); text.size--)
        text.data++;
    while (text.size && hr_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* What R, Excel and databases write for a missing number. */
static bool marks_missing(struct hr_bytes text)
{
    static const char *const marks[] = {"", "NA", "N/A", "#N/A", "<NA>", "NULL", "\\N"};
    text = trim(text);
    for (size_t i = 0; i < HR_COUNT_OF(marks); i++) {
        if (text.size == strlen(marks[i]) &&
            strncasecmp((const char *)text.data, marks[i], text.size) == 0)
            return true;
    }
    return false;
}

/* Beside decimal commas a point groups thousands, and as a comma it makes the text no number. */
static struct hr_bytes swap_marks(struct hr_bytes text, struct hr_number_text *room)
{
    text = trim(text);
    size_t size = text.size <= sizeof room->bytes ? text.size : 0;
    for (size_t i = 0; i < size; i++)
        room->bytes[i] = text.data[i] == ',' ? '.' : text.data[i] == '.' ? ',' : text.data[i];
    return (struct hr_bytes){room->bytes, size};
}

static bool has_mark(struct hr_bytes text)
{
    return memchr(text.data, ',', text.size) || memchr(text.data, '.', text.size);
}

static void explain(struct hr_bytes text, bool has_decimal_comma, const struct hr_spec *spec,
                    struct hr_error *error)
{
    size_t size = hr_min(text.size, SHOWN_BYTES_MAX);
    while (size && size < text.size &&
           (text.data[size] & 0xc0) == 0x80) /* Keep characters whole. */
        size--;
    char shown[4 * SHOWN_BYTES_MAX + 1];
    hr_escape(shown, sizeof shown, text.data, size);
    hr_error_append(error, "holds \"%s\"%s, but '%s' needs %s; ", shown,
                    size < text.size ? "..." : "", spec->text,
                    spec->kind == HR_KIND_INT64 ? "a whole number" : "a number");
    struct hr_number_text room;
    double real;
    bool reads_with_point = hr_decimal_real(trim(text), &real);
    bool reads_with_comma = hr_decimal_real(swap_marks(text, &room), &real);
    if (has_decimal_comma ? reads_with_comma : reads_with_point)
        hr_error_append(error, "ask for a float type, or ");
    else if (reads_with_point || reads_with_comma)
        hr_error_append(error,
                        "set decimal=%s if that is the decimal mark, save the file with no mark "
                        "between thousands, or ",
                        has_decimal_comma ? "point" : "comma");
    else if (spec->kind == HR_KIND_INT64)
        hr_error_append(error, "if it names a category add hash=N, or ");
    hr_error_append(error, "ask for bytes to get its text");
}

static void explain_with_point(struct hr_bytes text, const struct hr_spec *spec,
                               struct hr_error *error)
{
    explain(text, false, spec, error);
}

static void explain_with_comma(struct hr_bytes text, const struct hr_spec *spec,
                               struct hr_error *error)
{
    explain(text, true, spec, error);
}

void hr_untyped_field(struct hr_bytes text, const struct hr_table_column *column,
                      const struct hr_spec *spec, struct hr_field *field)
{
    struct hr_number_text room;
    bool is_swapped = column->has_decimal_comma && spec->kind != HR_KIND_BYTES && has_mark(text);
    hr_blob_field(is_swapped ? swap_marks(text, &room) : text, spec, field);
    /* Any form but a number would point into the room. */
    if (field->form != HR_FIELD_UNREADABLE && (!is_swapped || field->form == HR_FIELD_NUMBER))
        return;
    if (marks_missing(text))
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    else
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE,
                                   .bytes = text,
                                   .explain = column->has_decimal_comma ? explain_with_comma
                                                                        : explain_with_point};
}

static bool read_digits(struct hr_bytes text, uint64_t *value)
{
    bool are_digits = text.size > 0 && text.size <= EXACT_DIGITS_MAX;
    *value = 0;
    for (size_t i = 0; are_digits && i < text.size; i++) {
        unsigned digit = text.data[i] - (unsigned)'0';
        are_digits = digit <= 9;
        *value = 10 * *value + digit;
    }
    return are_digits;
}

bool hr_untyped_store(struct hr_bytes text, const struct hr_table_column *column,
                      const struct hr_spec *spec, void *out)
{
    if (spec->kind == HR_KIND_BYTES)
        return hr_store_string(spec, text, out);
    struct hr_integer integer = {0};
    bool is_plain = read_digits(text, &integer.bits);
    if (!is_plain && column->has_decimal_comma)
        return false;
    if (spec->kind == HR_KIND_INT64)
        return (is_plain || hr_decimal_integer(text, &integer)) &&
               hr_store_integer(spec, integer.bits, !integer.is_negative, out);
    double real = (double)(int64_t)integer.bits;
    return (is_plain || hr_decimal_real(text, &real)) && hr_store_real(spec, real, out);
}

struct hr_field hr_untyped_survey_field(struct hr_bytes text, const struct hr_table_column *column,
                                        struct hr_number_text *room)
{
    if (marks_missing(text))
        return (struct hr_field){.form = HR_FIELD_ABSENT};
    double real;
    if (column->has_decimal_comma) {
        struct hr_bytes swapped = swap_marks(text, room);
        /* Only what is a number with one mark or the other is changed. */
        if (hr_decimal_real(swapped, &real) || hr_decimal_real(trim(text), &real))
            text = swapped;
    }
    return (struct hr_field){.form = HR_FIELD_RUN, .kind = HR_KIND_BYTES, .bytes = text};
}
