#include "io/arrow/levels.h"

enum hr_poll hr_arrow_levels_start(struct hr_arrow_levels *levels, struct hr_arrow_slice *slice,
                                   const struct hr_arrow_selection *rows)
{
    if (!levels->is_kept)
        return HR_POLL_DONE;
    uint8_t **definitions = &levels->tiers[levels->depth].definitions;
    levels->tiers[levels->depth].count = rows->count;
    levels->slot_count += rows->count;
    enum hr_poll step = hr_arrow_slice_take(slice, rows->count, definitions);
    if (step == HR_POLL_DONE)
        memset(*definitions, levels->definition, rows->count);
    return step;
}

void hr_arrow_levels_pass(struct hr_arrow_levels *levels,
                          const struct hr_arrow_selection *selection)
{
    levels->definition++;
    for (uint32_t i = 0; levels->is_kept && i < selection->count; i++)
        levels->tiers[levels->depth].definitions[i] += !hr_arrow_is_null(selection, i);
}

enum hr_poll hr_arrow_levels_enter(struct hr_arrow_levels *levels, struct hr_arrow_slice *slice,
                                   const uint32_t *ends, const struct hr_arrow_selection *elements)
{
    if (!levels->is_kept)
        return HR_POLL_DONE;
    size_t size = levels->tiers[levels->depth].count * sizeof *ends;
    enum hr_poll step = hr_arrow_slice_take(slice, size, &levels->tiers[levels->depth].ends);
    if (step != HR_POLL_DONE)
        return step;
    memcpy(levels->tiers[levels->depth++].ends, ends, size);
    levels->definition++;
    return hr_arrow_levels_start(levels, slice, elements);
}

/* Write the entries of one slot, and return their end. */
static struct hr_table_levels *write_entries(const struct hr_arrow_levels *levels, uint8_t depth,
                                             uint32_t slot, uint8_t repetition,
                                             struct hr_table_levels *out)
{
    const uint32_t *ends = levels->tiers[depth].ends;
    uint32_t first = ends && slot ? ends[slot - 1] : 0;
    uint32_t end = ends ? ends[slot] : 0;
    if (first == end)
        *out++ = (struct hr_table_levels){repetition, levels->tiers[depth].definitions[slot]};
    for (uint32_t i = first; i < end; i++)
        out = write_entries(levels, depth + 1, i, i == first ? repetition : depth + 1, out);
    return out;
}

enum hr_poll hr_arrow_levels_finish(struct hr_arrow_levels *levels, struct hr_arrow_slice *slice,
                                    const struct hr_arrow_selection *values,
                                    struct hr_vector *vector)
{
    if (!levels->is_kept)
        return HR_POLL_DONE;
    if (levels->slot_count > UINT32_MAX)
        return hr_table_damage(slice->call, "its lists have 2^32 elements or more in all");
    hr_arrow_levels_pass(levels, values);
    struct hr_table_levels *entries;
    uint32_t *ends;
    enum hr_poll step = hr_arrow_slice_take(slice, levels->slot_count * sizeof *entries, &entries);
    if (step != HR_POLL_DONE ||
        (step = hr_arrow_slice_take(slice, vector->count * sizeof *ends, &ends)) != HR_POLL_DONE)
        return step;
    struct hr_table_levels *next = entries;
    for (uint32_t row = 0; row < vector->count; row++) {
        next = write_entries(levels, 0, row, 0, next);
        ends[row] = (uint32_t)(next - entries);
    }
    vector->levels = entries;
    vector->level_ends = ends;
    return HR_POLL_DONE;
}
