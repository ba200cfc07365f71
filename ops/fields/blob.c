#include "ops/fields/blob.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/fields/decimal.h"

enum { QUOTED_BYTES_MAX = 24 };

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

bool hr_blob_integer(struct hr_bytes blob, int64_t *value)
{
    struct hr_bytes text = trim(blob);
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

static bool read_text(struct hr_bytes blob, const struct hr_spec *spec, struct hr_field *field)
{
    *field = (struct hr_field){.form = spec->is_list ? HR_FIELD_MISPLACED : HR_FIELD_NUMBER,
                               .kind = spec->kind};
    if (spec->kind == HR_KIND_FLOAT)
        return hr_decimal_real(trim(blob), &field->real);
    struct hr_integer integer;
    if (!hr_decimal_integer(trim(blob), &integer))
        return false;
    field->integer = (int64_t)integer.bits;
    /* An HR_FIELD_NUMBER is signed. The copy reads the text again. */
    if (hr_integer_passes_int64(integer) && !spec->is_list) {
        *field = hr_array_field(HR_UINT64, (struct hr_bytes){blob.data, sizeof integer.bits}, 1);
        field->needs_copy = true;
    }
    return true;
}

/* ---- Arrays ---- */

const char *hr_blob_array(struct hr_bytes blob, struct hr_npy *array)
{
    const char *problem = hr_npy_read(blob, array);
    if (!problem && array->data_offset + array->data_bytes != blob.size)
        return "whose size is not the one that its header states";
    return problem;
}

/* An array of another rank is reshaped. One of the same rank but other sizes would be scrambled. */
static bool has_shape(const struct hr_npy *array, const struct hr_spec *spec)
{
    for (uint32_t axis = 0; array->rank > 1 && array->rank == spec->rank && axis < spec->rank;
         axis++) {
        if (spec->shape[axis] != HR_VARIES && spec->shape[axis] != array->shape[axis])
            return false;
    }
    return !spec->is_list || (array->rank && array->shape[0] <= UINT32_MAX);
}

/* ---- Fields ---- */

static bool read_numbers(struct hr_bytes blob, const struct hr_spec *spec, struct hr_field *field)
{
    if (!hr_npy_has_magic(blob))
        return read_text(blob, spec, field);
    struct hr_npy array;
    if (hr_blob_array(blob, &array) || !has_shape(&array, spec))
        return false;
    struct hr_bytes items = {blob.data + array.data_offset, array.data_bytes};
    *field = hr_array_field(array.type, items, spec->is_list ? (uint32_t)array.shape[0] : 1);
    field->needs_copy = items.size && (array.is_big_endian || array.is_fortran);
    return true;
}

static void explain(struct hr_bytes blob, const struct hr_spec *spec, struct hr_error *error)
{
    if (!hr_npy_has_magic(blob)) {
        char text[4 * QUOTED_BYTES_MAX + 1];
        hr_escape(text, sizeof text, blob.data, hr_min(blob.size, QUOTED_BYTES_MAX));
        hr_error_append(error,
                        "holds \"%s\"%s, but '%s' needs %s in decimal, or a .npy array; ask for "
                        "bytes to get it as it is",
                        text, blob.size > QUOTED_BYTES_MAX ? "..." : "", spec->text,
                        spec->kind == HR_KIND_INT64 ? "a whole number" : "a number");
        return;
    }
    struct hr_npy array;
    const char *problem = hr_blob_array(blob, &array);
    hr_error_append(error, "is a NumPy array %s", problem ? problem : "of shape [");
    if (problem)
        return;
    for (uint32_t axis = 0; axis < array.rank; axis++)
        hr_error_append(error, "%s%" PRId64, axis ? "," : "", array.shape[axis]);
    hr_error_append(error, "], which is not the shape of '%s'", spec->text);
}

void hr_blob_field(struct hr_bytes blob, const struct hr_spec *spec, struct hr_field *field)
{
    if (!blob.data)
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    else if (spec->kind == HR_KIND_BYTES && spec->is_list)
        *field = (struct hr_field){.form = HR_FIELD_MISPLACED};
    else if (spec->kind == HR_KIND_BYTES)
        *field = (struct hr_field){.form = HR_FIELD_RUN, .kind = HR_KIND_BYTES, .bytes = blob};
    else if (!read_numbers(blob, spec, field))
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE, .bytes = blob, .explain = explain};
}

void hr_blob_copy(struct hr_bytes blob, const struct hr_field *field, uint8_t *out)
{
    struct hr_npy array;
    struct hr_integer integer;
    if (field->form != HR_FIELD_ARRAY)
        memcpy(out, field->bytes.data, field->bytes.size);
    else if (!hr_npy_read(blob, &array))
        hr_npy_copy_native(&array, field->bytes.data, out);
    else if (hr_decimal_integer(trim(blob), &integer))
        memcpy(out, &integer.bits, sizeof integer.bits);
}
