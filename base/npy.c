/* The header is a Python literal: {'descr': '<u2', 'fortran_order': False, 'shape': (3, 4), } */
#include "base/npy.h"

#include "base/numbers.h"

#define MAGIC "\x93NUMPY"
#define DATA_BYTES_MAX ((uint64_t)1 << 55)

enum { VERSION_OFFSET = 6, LENGTH_OFFSET = 8 };

static const char broken[] = "whose header is cut or broken";

bool hr_npy_has_magic(struct hr_bytes bytes)
{
    return bytes.size >= strlen(MAGIC) && memcmp(bytes.data, MAGIC, strlen(MAGIC)) == 0;
}

/* Takes one of the characters, and returns it; or 0. */
static char take_any(struct hr_bytes *text, const char *characters)
{
    if (!text->size || !*text->data || !strchr(characters, *text->data))
        return 0;
    text->size--;
    return (char)*text->data++;
}

static void skip_any(struct hr_bytes *text, const char *characters)
{
    while (take_any(text, characters))
        continue;
}

static bool take_count(struct hr_bytes *text, uint64_t *count)
{
    size_t size = text->size;
    *count = 0;
    for (char digit; (digit = take_any(text, "0123456789"));)
        *count = hr_min(*count * 10 + (uint64_t)(digit - '0'), DATA_BYTES_MAX);
    return text->size < size;
}

/* The text from the key's value on; empty if there is no such key. */
static struct hr_bytes find_value(struct hr_bytes text, const char *key)
{
    const uint8_t *found = memmem(text.data, text.size, key, strlen(key));
    size_t skipped = found ? (size_t)(found - text.data) + strlen(key) : text.size;
    text = (struct hr_bytes){text.data + skipped, text.size - skipped};
    skip_any(&text, "'\"");
    skip_any(&text, ": ");
    return text;
}

static const char *read_type(struct hr_bytes text, enum hr_type *type)
{
    static const char letters[] = "biiiiuuuufff"; /* By enum hr_type. */
    if (!text.size)
        return broken;
    bool is_plain = take_any(&text, "'\"");
    char order = take_any(&text, "<>|=");
    char letter = take_any(&text, letters);
    uint64_t size;
    if (is_plain && take_count(&text, &size)) {
        for (*type = HR_BOOL; *type < HR_BYTES; ++*type) {
            if (letters[*type] == letter && hr_type_size(*type) == size)
                return order == '>' && size > 1 ? "of big-endian numbers; save it little-endian"
                                                : NULL;
        }
    }
    return "of a type that no column has";
}

static const char *read_shape(struct hr_bytes text, struct hr_npy *array)
{
    if (!take_any(&text, "("))
        return broken;
    array->data_bytes = hr_type_size(array->type);
    skip_any(&text, " ");
    for (uint64_t size; take_count(&text, &size); skip_any(&text, "L, ")) {
        if (array->rank == HR_NPY_RANK_MAX)
            return "of more than 8 dimensions";
        array->shape[array->rank++] = (int64_t)size;
        array->data_bytes = hr_multiply_saturating(array->data_bytes, size);
    }
    return take_any(&text, ")") && array->data_bytes < DATA_BYTES_MAX ? NULL : broken;
}

static const char *check_order(struct hr_bytes text, const struct hr_npy *array)
{
    unsigned long_axes = 0;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        long_axes += array->shape[axis] > 1;
    char truth = take_any(&text, "TF");
    if (truth == 'T' && long_axes > 1)
        return "in Fortran order; save it after numpy.ascontiguousarray()";
    return truth ? NULL : broken;
}

const char *hr_npy_read(struct hr_bytes bytes, struct hr_npy *array)
{
    *array = (struct hr_npy){0};
    if (!hr_npy_has_magic(bytes) || bytes.size < LENGTH_OFFSET + sizeof(uint32_t))
        return broken;
    uint8_t version = bytes.data[VERSION_OFFSET];
    if (version < 1 || version > 3)
        return "of an unknown version";
    uint32_t length = hr_load32(bytes.data + LENGTH_OFFSET) & (version == 1 ? 0xffff : UINT32_MAX);
    size_t start = LENGTH_OFFSET + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    struct hr_bytes text = {bytes.data + start, hr_min(length, bytes.size - start)};
    array->data_offset = start + length;
    const char *problem = read_type(find_value(text, "descr"), &array->type);
    if (!problem)
        problem = read_shape(find_value(text, "shape"), array);
    return problem ? problem : check_order(find_value(text, "fortran_order"), array);
}
