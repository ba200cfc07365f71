#include "io/arrow/slice.h"

#include "base/record.h"

static enum hr_poll check_size(struct hr_arrow_slice *slice, uint64_t size)
{
    if (size <= slice->bytes_max)
        return HR_POLL_DONE;
    slice->excess_bytes = size;
    return HR_POLL_MOVED;
}

enum hr_poll hr_arrow_slice_take(struct hr_arrow_slice *slice, uint64_t size, void *pointer)
{
    enum hr_poll step = check_size(slice, size);
    if (step != HR_POLL_DONE)
        return step;
    uint64_t start = slice->scratch_bytes;
    slice->scratch_bytes += hr_round_up(size, sizeof(uint64_t));
    struct hr_buffer *scratch = *slice->scratch;
    if (scratch && slice->scratch_bytes + HR_RECORD_SLACK_BYTES <= scratch->size) {
        uint8_t *memory = scratch->data + start;
        memcpy(pointer, &memory, sizeof memory);
        return HR_POLL_DONE;
    }
    step = hr_table_reserve(slice->call, slice->scratch,
                            slice->scratch_bytes + slice->scratch_bytes / 2, 0);
    return step == HR_POLL_DONE ? HR_POLL_MOVED : step;
}

enum hr_poll hr_arrow_slice_get(struct hr_arrow_slice *slice, struct hr_arrow_buffer *buffer,
                                struct hr_arrow_extent wanted, const uint8_t **data)
{
    enum hr_poll step = buffer->whole ? HR_POLL_DONE : check_size(slice, wanted.size);
    return step == HR_POLL_DONE
               ? hr_arrow_buffer_get(slice->buffers, buffer, slice->call, wanted, data)
               : step;
}

enum hr_poll hr_arrow_slice_get_values(struct hr_arrow_slice *slice, struct hr_arrow_level *level,
                                       enum hr_arrow_role role,
                                       const struct hr_arrow_selection *selection, unsigned more,
                                       const uint8_t **data)
{
    uint64_t width = level->array->width;
    uint64_t count = selection->count ? selection->high - selection->low + more : 0;
    struct hr_arrow_extent wanted = {selection->low * width, count * width};
    return hr_arrow_slice_get(slice, &level->buffers[role], wanted, data);
}

enum hr_poll hr_arrow_slice_get_bits(struct hr_arrow_slice *slice, struct hr_arrow_buffer *buffer,
                                     const struct hr_arrow_selection *selection,
                                     const uint8_t **data)
{
    uint64_t start = selection->low / 8;
    struct hr_arrow_extent wanted = {start, hr_divide_up(selection->high, 8) - start};
    return hr_arrow_slice_get(slice, buffer, wanted, data);
}

enum hr_poll hr_arrow_slice_allow_nulls(struct hr_arrow_slice *slice,
                                        struct hr_arrow_selection *selection)
{
    if (selection->is_null)
        return HR_POLL_DONE;
    enum hr_poll step = hr_arrow_slice_take(slice, selection->count, &selection->is_null);
    if (step == HR_POLL_DONE)
        memset(selection->is_null, false, selection->count);
    return step;
}
