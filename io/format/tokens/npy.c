/*
 * A .npy file in Fortran order has a part of every row in each of its columns, so no row is whole
 * before the file's end. The scanner holds all of it, and puts it in C order where it lies.
 */
#include "base/npy.h"
#include "base/text.h"
#include "io/input/read_ahead.h"
#include "io/scan/scanner_state.h"

enum hr_status hr_scanner_admit_fortran(const struct hr_scanner *scanner, struct hr_error *error)
{
    const struct hr_input *input = &scanner->input;
    uint64_t size = scanner->choice.framing.end_offset;
    uint64_t limit_bytes = hr_memory_usage(input->config.memory).limit_bytes;
    if (size <= limit_bytes / 2)
        return HR_OK;
    return hr_fail(error, HR_LIMIT,
                   "it is a NumPy array in Fortran order, which takes %s of memory to read, but "
                   "memory_limit is %s; raise that option, or save the array after "
                   "numpy.ascontiguousarray()",
                   hr_format_size(2 * size).text, hr_format_size(limit_bytes).text);
}

enum hr_status hr_scanner_transpose(struct hr_scanner *scanner, enum hr_need need)
{
    struct hr_input *input = &scanner->input;
    uint8_t *file = hr_chunk_address(&input->chunk, 0);
    struct hr_npy array;
    (void)hr_npy_read((struct hr_bytes){file, hr_min(input->end_offset, HR_FORMAT_HEAD_BYTES)},
                      &array);
    struct hr_buffer *columns;
    enum hr_status status =
        hr_memory_take(input->config.memory, HR_POOL_READ, array.data_bytes, need, &columns);
    if (status != HR_OK)
        return status;
    uint8_t *items = file + array.data_offset;
    /* Bytes are swapped later, for arrays in either order. */
    array.is_big_endian = false;
    hr_npy_copy_native(&array, memcpy(columns->data, items, array.data_bytes), items);
    hr_buffer_release(columns);
    return HR_OK;
}
