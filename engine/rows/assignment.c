#include "engine/rows/assignment.h"

static bool add_fillers(struct hr_assignment *assignment, uint64_t rows)
{
    return rows == 0 ||
           hr_slices_add(&assignment->slices, (struct hr_slice){.count = (uint32_t)rows});
}

/* With no window, the group is a filler. */
static bool add_batch(struct hr_assignment *assignment, struct hr_window *window, uint32_t group,
                      const struct hr_layout *layout)
{
    const struct hr_grouping *grouping = &layout->grouping;
    uint32_t bucket = window ? hr_window_group(window, group)->bucket : 0;
    if (window && !hr_slices_add(&assignment->slices, hr_group_slice(window, group)))
        return false;
    assignment->boundary = grouping->pads_to_boundary ? grouping->boundaries[bucket] : 0;
    uint64_t rows = assignment->slices.rows;
    uint64_t full = hr_max(grouping->batch_sizes[bucket], 1);
    return layout->remainder != HR_REMAINDER_PAD ||
           add_fillers(assignment, full - hr_min(full, rows));
}

static bool add_group(struct hr_assignment *assignment, struct hr_window *window, uint32_t group,
                      const struct hr_layout *layout)
{
    if (hr_groups_batches(&layout->grouping))
        return add_batch(assignment, window, group, layout);
    return window ? hr_slices_add(&assignment->slices, hr_group_slice(window, group))
                  : add_fillers(assignment, 1);
}

bool hr_assignment_take(struct hr_assignment *assignment, struct hr_slices *step, uint64_t count,
                        const struct hr_layout *layout)
{
    count = assignment->rows = hr_min(count, step->rows);
    if (layout->grouping.kind == HR_GROUPING_NONE)
        return hr_slices_move(step, count, &assignment->slices);
    bool added = true;
    const struct hr_slice *slice = step->items;
    for (uint64_t left = count; left > 0; slice++) {
        for (uint32_t i = 0; i < slice->count && left > 0; i++, left--)
            added = added && add_group(assignment, slice->window, slice->first + i, layout);
    }
    if (hr_groups_batches(&layout->grouping))
        assignment->rows = assignment->slices.rows;
    return hr_slices_move(step, count, NULL) && added;
}
