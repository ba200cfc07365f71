#include "ops/fields/json/scalar.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

enum { QUOTED_BYTES_MAX = 32 };

/* pandas writes an id as 3.0 if its column has a null. It must get the same hash as 3. */
static struct hr_bytes without_zero_fraction(struct hr_bytes text)
{
    size_t size = text.size;
    while (size > 1 && text.data[size - 1] == '0')
        size--;
    return text.data[size - 1] == '.' ? (struct hr_bytes){text.data, size - 1} : text;
}

bool hr_json_read_scalar(struct hr_json *json, const struct hr_spec *spec,
                         struct hr_json_scalar *scalar)
{
    const uint8_t *start = json->at;
    bool is_string = *start == '"';
    struct hr_json_string string = {0};
    (void)(is_string ? hr_json_string(json, NULL, &string) : hr_json_skip(json));
    scalar->text = (struct hr_bytes){start, (size_t)(json->at - start)};
    if (!is_string) {
        string.written = spec->buckets ? without_zero_fraction(scalar->text) : scalar->text;
        string.size = string.written.size;
    }
    if (spec->kind == HR_KIND_INT64)
        return hr_decimal_integer(string.written, &scalar->integer);
    if (spec->kind == HR_KIND_FLOAT)
        return hr_decimal_real(string.written, &scalar->real);
    scalar->string = string;
    /* The brackets and quotes of a chat, or of ids that are made already, are no text to train on.
     */
    if (spec->tokenizing)
        return *start != '{' && *start != '[';
    /* The text of a number or an object is no image, and no array of raw values. */
    return is_string || !(spec->is_raw || spec->value_decoder);
}

static void explain_misfit(struct hr_bytes text, const struct hr_spec *spec, struct hr_error *error)
{
    size_t size = hr_min(text.size, QUOTED_BYTES_MAX);
    while (size < text.size && (text.data[size] & 0xc0) == 0x80) /* Keep characters whole. */
        size--;
    char shown[4 * QUOTED_BYTES_MAX + 1];
    hr_escape(shown, sizeof shown, text.data, size);
    hr_error_append(error, "holds %s%s, but '%s' needs %s; ", shown, size < text.size ? "..." : "",
                    spec->text,
                    spec->kind == HR_KIND_BYTES   ? "a string"
                    : spec->kind == HR_KIND_FLOAT ? "a number that a float can hold"
                                                  : "a whole number of up to 64 bits");
    double real;
    if (*text.data == '{')
        hr_error_append(error, "name one of its fields, as in from=%s.NAME, or ",
                        (const char *)spec->key.data);
    else if (spec->kind == HR_KIND_INT64 && hr_decimal_real(text, &real))
        hr_error_append(error, "ask for a float type, or ");
    else if (spec->kind == HR_KIND_INT64 && *text.data == '"')
        hr_error_append(error, "if it names a category add hash=N, or ");
    hr_error_append(error, spec->tokenizing
                               ? "make text of it in a map, as headrace.Chat does for chats"
                               : "ask for bytes to get its text");
}

struct hr_field hr_json_misfit_field(const struct hr_json_scalar *scalar)
{
    return (struct hr_field){
        .form = HR_FIELD_UNREADABLE, .bytes = scalar->text, .explain = explain_misfit};
}

bool hr_json_is_misfit(const struct hr_field *field)
{
    return field->explain == explain_misfit;
}
