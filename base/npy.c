/* The header is a Python literal: {'descr': '<u2', 'fortran_order': False, 'shape': (3, 4), } */
#include "base/npy.h"

#include "base/numbers.h"

#define MAGIC "\x93NUMPY"
#define DATA_BYTES_MAX ((uint64_t)1 << 55)

enum { VERSION_OFFSET = 6, LENGTH_OFFSET = 8 };

static const char broken[] = "whose header is cut or broken; fetch it again";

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

static const char *read_type(struct hr_bytes text, struct hr_npy *array)
{
    static const char letters[] = "biiiiuuuufff"; /* By enum hr_type. */
    if (!text.size)
        return broken;
    bool is_plain = take_any(&text, "'\"");
    char order = take_any(&text, "<>|=");
    char letter = take_any(&text, letters);
    uint64_t size;
    if (is_plain && take_count(&text, &size)) {
        array->is_big_endian = order == '>' && size > 1;
        for (array->type = HR_BOOL; array->type < HR_BYTES; array->type++) {
            if (letters[array->type] == letter && hr_type_size(array->type) == size)
                return NULL;
        }
    }
    return "of a type that no column has; save it as bools, integers or floats of up to 64 bits";
}

static const char *read_shape(struct hr_bytes text, struct hr_npy *array)
{
    if (!take_any(&text, "("))
        return broken;
    array->data_bytes = hr_type_size(array->type);
    skip_any(&text, " ");
    for (uint64_t size; take_count(&text, &size); skip_any(&text, "L, ")) {
        if (array->rank == HR_NPY_RANK_MAX)
            return "of more than 8 dimensions; reshape it";
        array->shape[array->rank++] = (int64_t)size;
        array->data_bytes = hr_multiply_saturating(array->data_bytes, size);
    }
    return take_any(&text, ")") && array->data_bytes < DATA_BYTES_MAX ? NULL : broken;
}

static const char *read_order(struct hr_bytes text, struct hr_npy *array)
{
    unsigned long_axes = 0;
    for (uint32_t axis = 0; axis < array->rank; axis++)
        long_axes += array->shape[axis] > 1;
    char truth = take_any(&text, "TF");
    array->is_fortran = truth == 'T' && long_axes > 1 && array->data_bytes;
    return truth ? NULL : broken;
}

const char *hr_npy_read(struct hr_bytes bytes, struct hr_npy *array)
{
    *array = (struct hr_npy){0};
    if (!hr_npy_has_magic(bytes) || bytes.size < LENGTH_OFFSET + sizeof(uint32_t))
        return broken;
    uint8_t version = bytes.data[VERSION_OFFSET];
    if (version < 1 || version > 3)
        return "of an unknown version; save it again with numpy.save()";
    uint32_t length = hr_load32(bytes.data + LENGTH_OFFSET) & (version == 1 ? 0xffff : UINT32_MAX);
    size_t start = LENGTH_OFFSET + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    struct hr_bytes text = {bytes.data + start, hr_min(length, bytes.size - start)};
    array->data_offset = start + length;
    const char *problem = read_type(find_value(text, "descr"), array);
    if (!problem)
        problem = read_shape(find_value(text, "shape"), array);
    return problem ? problem : read_order(find_value(text, "fortran_order"), array);
}

/* Once it is inlined with a constant size, an item takes a load, a swap and a store. */
__attribute__((always_inline)) static inline void copy_line(const uint8_t *items, uint64_t stride,
                                                            uint64_t count, size_t size, bool swaps,
                                                            uint8_t *out)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t item = 0;
        memcpy(&item, items + i * stride, size);
        item = swaps ? __builtin_bswap64(item) >> (64 - 8 * size) : item;
        memcpy(out + i * size, &item, size);
    }
}

void hr_npy_copy_native(const struct hr_npy *array, const uint8_t *items, uint8_t *out)
{
    if (!array->is_big_endian && !array->is_fortran) {
        memcpy(out, items, array->data_bytes);
        return;
    }
    size_t size = hr_type_size(array->type);
    /* A line runs along the last axis. In C order the whole array can pass for one. */
    uint64_t count =
        array->is_fortran ? (uint64_t)array->shape[array->rank - 1] : array->data_bytes / size;
    uint64_t stride = count ? array->data_bytes / count : 0;
    for (uint64_t line = 0; line < stride / size; line++, out += count * size) {
        /* The line's number has its last index as the lowest digit, and its offset the first. */
        uint64_t offset = 0;
        uint64_t digits = line;
        for (uint32_t axis = array->is_fortran ? array->rank - 1 : 0; axis-- > 0;) {
            uint64_t length = (uint64_t)array->shape[axis];
            offset = offset * length + digits % length;
            digits /= length;
        }
        const uint8_t *first = items + offset * size;
        if (size == 1)
            copy_line(first, stride, count, 1, false, out);
        else if (size == 2)
            copy_line(first, stride, count, 2, array->is_big_endian, out);
        else if (size == 4)
            copy_line(first, stride, count, 4, array->is_big_endian, out);
        else
            copy_line(first, stride, count, 8, array->is_big_endian, out);
    }
}
