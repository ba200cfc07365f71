#include "ops/fields/blob.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

enum { NUMBER_BYTES_MAX = 63, QUOTED_BYTES_MAX = 24 };

#define NAME(text) ((struct hr_bytes){(const uint8_t *)(text), sizeof(text) - 1})

void hr_spans_start(struct hr_spans *spans, struct hr_record record)
{
    spans->record = record;
    spans->left = (struct hr_bytes){record.data, record.size};
    spans->has_begun = false;
}

bool hr_spans_next(struct hr_spans *spans, struct hr_bytes *name, struct hr_bytes *value)
{
    bool is_first = !spans->has_begun;
    spans->has_begun = true;
    if (spans->record.kind != HR_RECORD_SAMPLE) {
        *name = spans->record.kind == HR_RECORD_LINE ? NAME("line") : NAME("tokens");
        *value = spans->left;
        return is_first;
    }
    struct hr_bytes ahead = spans->left;
    struct hr_tar_member *member = is_first ? &spans->first : &spans->member;
    if (!hr_tar_next(is_first ? &ahead : &spans->left, member, value))
        return false;
    *name = is_first ? NAME("__key__") : member->extension;
    if (is_first)
        *value = member->key;
    return true;
}

void hr_spans_find(struct hr_spans *spans, struct hr_record record, const struct hr_spec *specs,
                   size_t count, struct hr_bytes *found)
{
    memset(found, 0, count * sizeof *found);
    hr_spans_start(spans, record);
    for (struct hr_bytes name, value; hr_spans_next(spans, &name, &value);) {
        for (size_t i = 0; i < count; i++) {
            if (record.kind >= HR_RECORD_TOKENS ? specs[i].reads_tokens
                                                : hr_tar_same_extension(name, specs[i].key))
                found[i] = value;
        }
    }
}

/* ---- Decimal text ---- */

static struct hr_bytes trim(struct hr_bytes text)
{
    size_t mark_bytes = hr_bom_bytes(text.data, text.size);
    text = (struct hr_bytes){text.data + mark_bytes, text.size - mark_bytes};
    for (; text.size && hr_is_space(*text.data); text.size--)
        text.data++;
    while (text.size && hr_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool hr_span_integer(struct hr_bytes span, int64_t *value)
{
    struct hr_bytes text = trim(span);
    int sign = text.size && *text.data == '-' ? -1 : 1;
    size_t start = text.size && (*text.data == '-' || *text.data == '+');
    *value = 0;
    for (size_t i = start; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, sign * digit, value))
            return false;
    }
    return text.size > start;
}

/* The host's locale may want a decimal comma. The C locale is built in, so nothing is allocated. */
static bool read_real(struct hr_bytes span, double *value)
{
    struct hr_bytes text = trim(span);
    char copy[NUMBER_BYTES_MAX + 1];
    if (!text.size || text.size > NUMBER_BYTES_MAX)
        return false;
    *(char *)mempcpy(copy, text.data, text.size) = '\0';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    *value = strtod_l(copy, &end, plain);
    freelocale(plain);
    bool overflowed = isinf(*value) && !strpbrk(copy, "iI");
    return end == copy + text.size && !overflowed;
}

/* ---- Arrays ---- */

const char *hr_span_array(struct hr_bytes span, struct hr_npy *array)
{
    const char *problem = hr_npy_read(span, array);
    if (!problem && array->data_offset + array->data_bytes != span.size)
        return "whose size is not the one that its header states";
    return problem;
}

/* Another rank is a reshaping. The same rank with other sizes would scramble the values. */
static bool has_shape(const struct hr_npy *array, const struct hr_spec *spec)
{
    for (uint32_t axis = 0; array->rank > 1 && array->rank == spec->rank && axis < spec->rank;
         axis++) {
        if (spec->shape[axis] != HR_VARIES && spec->shape[axis] != array->shape[axis])
            return false;
    }
    return !spec->is_list || (array->rank && array->shape[0] <= UINT32_MAX);
}

static struct hr_field array_field(enum hr_type type, struct hr_bytes items, uint32_t steps)
{
    return (struct hr_field){
        .form = HR_FIELD_ARRAY, .kind = hr_kind_for(type), .bytes = items, .array = {type, steps}};
}

/* ---- Fields ---- */

static bool read_numbers(struct hr_bytes span, const struct hr_spec *spec, struct hr_field *field)
{
    if (!hr_npy_has_magic(span)) {
        *field = (struct hr_field){.form = spec->is_list ? HR_FIELD_MISPLACED : HR_FIELD_NUMBER,
                                   .kind = spec->kind};
        return spec->kind == HR_KIND_INT64 ? hr_span_integer(span, &field->integer)
                                           : read_real(span, &field->real);
    }
    struct hr_npy array;
    if (hr_span_array(span, &array) || !has_shape(&array, spec))
        return false;
    struct hr_bytes items = {span.data + array.data_offset, array.data_bytes};
    *field = array_field(array.type, items, spec->is_list ? (uint32_t)array.shape[0] : 1);
    return true;
}

void hr_span_field(unsigned kind, struct hr_bytes span, const struct hr_spec *spec,
                   struct hr_field *field)
{
    bool is_tokens = kind >= HR_RECORD_TOKENS;
    /* As an empty row, a whole source would be lost without a word. */
    bool is_unmarked = !span.data && !spec->fallback.items && !spec->names[HR_COLUMN_PRESENT];
    if (is_unmarked && is_tokens)
        *field = (struct hr_field){.form = HR_FIELD_NOT_TOKENS};
    else if (is_unmarked && kind == HR_RECORD_LINE && hr_spec_varies(spec))
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE};
    else if (!span.data)
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    else if (spec->is_list && (is_tokens || spec->kind == HR_KIND_BYTES))
        *field = (struct hr_field){.form = HR_FIELD_MISPLACED};
    else if (is_tokens)
        *field = array_field(hr_record_token_type(kind), span, 1);
    else if (spec->kind == HR_KIND_BYTES)
        *field = (struct hr_field){.form = HR_FIELD_RUN, .kind = HR_KIND_BYTES, .bytes = span};
    else if (!read_numbers(span, spec, field))
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE, .bytes = span};
}

enum hr_status hr_span_make_native(unsigned kind, struct hr_bytes span, struct hr_field *field,
                                   struct hr_arena *arena, struct hr_error *error)
{
    bool is_tokens = kind >= HR_RECORD_TOKENS;
    if (field->form != HR_FIELD_ARRAY || !field->bytes.size ||
        (is_tokens && kind < HR_RECORD_BIG_ENDIAN))
        return HR_OK;
    struct hr_npy array = {
        .type = field->array.type, .is_big_endian = true, .data_bytes = field->bytes.size};
    if (!is_tokens)
        (void)hr_npy_read(span, &array);
    if (!array.is_big_endian && !array.is_fortran)
        return HR_OK;
    void *copy;
    enum hr_status status = hr_arena_take(arena, array.data_bytes, &copy, error);
    if (status != HR_OK)
        return status;
    hr_npy_copy_native(&array, field->bytes.data, copy);
    field->bytes.data = copy;
    return HR_OK;
}

void hr_span_explain(struct hr_bytes span, const struct hr_spec *spec, struct hr_error *error)
{
    if (!span.data) {
        hr_error_append(error, "is missing; lines are not parsed, so ask for no features to get "
                               "them, or for their one feature, \"line\"");
        return;
    }
    if (!hr_npy_has_magic(span)) {
        char text[4 * QUOTED_BYTES_MAX + 1];
        hr_escape(text, sizeof text, span.data, hr_min(span.size, QUOTED_BYTES_MAX));
        hr_error_append(error,
                        "holds \"%s\"%s, but '%s' needs %s in decimal, or a .npy array; ask for "
                        "bytes to get it as it is",
                        text, span.size > QUOTED_BYTES_MAX ? "..." : "", spec->text,
                        spec->kind == HR_KIND_INT64 ? "a whole number" : "a number");
        return;
    }
    struct hr_npy array;
    const char *problem = hr_span_array(span, &array);
    hr_error_append(error, "is a NumPy array %s", problem ? problem : "of shape [");
    if (problem)
        return;
    for (uint32_t axis = 0; axis < array.rank; axis++)
        hr_error_append(error, "%s%" PRId64, axis ? "," : "", array.shape[axis]);
    hr_error_append(error, "], which is not the shape of '%s'", spec->text);
}
