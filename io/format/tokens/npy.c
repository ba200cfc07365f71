/* NumPy's .npy files. Unless the options say otherwise, a record is a row along the first axis. */
#include "base/npy.h"
#include "base/numbers.h"
#include "io/format/hooks.h"
#include "io/format/tokens/tokens.h"

static bool detect(const uint8_t *head, size_t size)
{
    return hr_npy_has_magic((struct hr_bytes){head, size});
}

static enum hr_status open_npy(const struct hr_head *head, struct hr_framing *framing,
                               struct hr_error *error)
{
    if (!hr_npy_has_magic(head->bytes))
        return hr_fail(error, HR_DAMAGED,
                       "it is binary data with no NumPy header; bare tokens need format=flat and a "
                       "token_type");
    struct hr_npy array;
    const char *problem = hr_npy_read(head->bytes, &array);
    if (problem)
        return hr_fail(error, HR_DAMAGED, "it is a NumPy array %s", problem);
    framing->layout = (array.is_big_endian ? HR_LAYOUT_BIG_ENDIAN : 0) |
                      (array.is_fortran ? HR_LAYOUT_FORTRAN : 0);
    framing->token_type = array.type;
    framing->start_offset = array.data_offset;
    framing->end_offset = array.data_offset + array.data_bytes;
    if (!array.data_bytes) {
        framing->cut = HR_CUT_FIRST_AXIS;
        framing->row_bytes = hr_type_size(array.type);
    } else if (array.rank > 1) {
        framing->cut = HR_CUT_FIRST_AXIS;
        framing->row_bytes = array.data_bytes / (uint64_t)array.shape[0];
    }
    return hr_tokens_apply_options(head->options, framing, error);
}

/* Put the array in C order where it lies. The view holds the whole file. */
static enum hr_status transpose(const struct hr_scan *scan, const struct hr_view *view)
{
    struct hr_npy array;
    (void)hr_npy_read((struct hr_bytes){view->data, hr_min(view->size, HR_FORMAT_HEAD_BYTES)},
                      &array);
    struct hr_buffer *columns;
    enum hr_status status = hr_memory_take(scan->input.config.memory, HR_POOL_READ,
                                           array.data_bytes, scan->need, &columns);
    if (status != HR_OK)
        return status;
    /* No record has been given out yet, so the bytes may still change. */
    uint8_t *items = (uint8_t *)view->data + array.data_offset;
    /* Bytes are swapped later, for arrays in either order. */
    array.is_big_endian = false;
    hr_npy_copy_native(&array, memcpy(columns->data, items, array.data_bytes), items);
    hr_buffer_release(columns);
    return HR_OK;
}

/* In Fortran order each column has a part of every row, so no row is whole before the file ends. */
static enum hr_poll load(struct hr_scan *scan, const struct hr_view *view, struct hr_error *cause)
{
    const struct hr_input *input = &scan->input;
    uint64_t size = scan->framing.end_offset;
    if (!(scan->framing.layout & HR_LAYOUT_FORTRAN))
        return HR_POLL_DONE;
    /* A caller that wants no record is only asking for the format. */
    if (!scan->capacity)
        return HR_POLL_MOVED;
    if (input->codec ? view->size < size && view->ends : input->shard->size_bytes < size) {
        hr_error_set(cause, HR_DAMAGED,
                     "it is a NumPy array in Fortran order that is cut short, so none of its rows "
                     "is whole; fetch it again");
        return HR_POLL_DAMAGE;
    }
    uint64_t limit_bytes = hr_memory_usage(input->config.memory).limit_bytes;
    if (size > limit_bytes / 2) {
        hr_error_set(cause, HR_LIMIT,
                     "it is a NumPy array in Fortran order, which takes %s of memory to read, but "
                     "memory_limit is %s; raise that option, or save the array after "
                     "numpy.ascontiguousarray()",
                     hr_format_size(2 * size).text, hr_format_size(limit_bytes).text);
        return hr_input_fail(input, cause);
    }
    if (view->size < size) {
        scan->wanted_bytes = size;
        return HR_POLL_STARVED;
    }
    enum hr_status status = transpose(scan, view);
    return status == HR_OK ? HR_POLL_DONE : hr_input_lack_memory(input, status, cause);
}

static const struct hr_scan_hooks hooks = {.load = load};

const struct hr_format hr_format_npy = {
    .name = "npy",
    .title = "NumPy",
    HR_TOKEN_FORMAT_MEMBERS,
    .detect = detect,
    .open = open_npy,
    .hooks = &hooks,
};
