#include "engine/rows/carry.h"

#include <stdlib.h>

static uint64_t *since_of(const struct hr_carry *carry, uint32_t group)
{
    return carry->since + group * hr_mark_words(carry->layout);
}

static void set_since(struct hr_carry *carry, uint32_t group, const uint64_t *mark)
{
    memcpy(since_of(carry, group), mark, hr_mark_words(carry->layout) * sizeof *mark);
}

void hr_carry_set_since(struct hr_carry *carry, const uint64_t *mark)
{
    for (uint32_t i = 0; i < hr_open_groups_max(carry->layout); i++)
        set_since(carry, i, mark);
}

static bool add(struct hr_carry *carry, hr_row row, struct hr_piece piece)
{
    if (carry->rows.count == carry->capacity) {
        size_t capacity = hr_max(2 * carry->capacity, 16);
        struct hr_piece *pieces = reallocarray(carry->pieces, capacity, sizeof *pieces);
        if (!pieces)
            return false;
        carry->pieces = pieces;
        carry->capacity = capacity;
    }
    struct hr_slice slice = {.count = 1};
    if (row) {
        slice = (struct hr_slice){hr_row_parcel(row)->window, hr_row_index(row), 1};
        hr_retain(&slice.window->references);
    }
    carry->has_stand_ins |= !row;
    carry->pieces[carry->rows.count] = piece;
    return hr_slices_add(&carry->rows, slice);
}

bool hr_carry_open(struct hr_carry *carry, const struct hr_layout *layout, const uint64_t *mark)
{
    const struct hr_grouping *grouping = &layout->grouping;
    uint32_t groups = hr_open_groups_max(layout);
    *carry = (struct hr_carry){
        .layout = layout, .open = calloc(groups * (1 + hr_mark_words(layout)) + 1, sizeof *mark)};
    if (!carry->open)
        return false;
    carry->since = carry->open + groups;
    hr_carry_set_since(carry, mark);
    bool is_added = true;
    for (uint32_t i = 0; i < groups; i++) {
        uint64_t open = carry->open[i] = mark[HR_MARK_OPEN + i];
        bool is_row = hr_groups_rows(grouping);
        struct hr_piece piece = {.count = is_row ? (uint32_t)open
                                          : i    ? grouping->boundaries[i - 1]
                                                 : 0};
        for (uint64_t count = is_row ? open > 0 : open; is_added && count > 0; count--)
            is_added = add(carry, NULL, piece);
    }
    return is_added;
}

void hr_carry_close(struct hr_carry *carry)
{
    hr_slices_destroy(&carry->rows);
    free(carry->pieces);
    free(carry->open);
}

bool hr_carry_take(struct hr_carry *carry, const struct hr_window *window, uint32_t carried_rows,
                   const uint64_t *mark)
{
    const struct hr_groups *groups = &window->groups;
    uint32_t open_max = hr_open_groups_max(carry->layout);
    memset(carry->open, 0, open_max * sizeof *carry->open);
    carry->has_stand_ins = false;
    for (uint32_t i = 0; i < groups->open; i++) {
        const struct hr_group *group = hr_window_group(window, groups->kept + groups->dropped + i);
        const struct hr_piece *first = groups->pieces + group->first_piece;
        uint64_t tokens = 0;
        for (const struct hr_piece *piece = first; piece < first + group->piece_count; piece++) {
            tokens += piece->count;
            struct hr_piece carried = {hr_window_part(window, piece->record), piece->first,
                                       piece->count};
            if (!add(carry, window->rows[piece->record], carried))
                return false;
        }
        if (open_max == 0)
            continue;
        carry->open[group->bucket] +=
            hr_groups_rows(&carry->layout->grouping) ? tokens : group->piece_count;
        if (first->record >= carried_rows)
            set_since(carry, group->bucket, mark);
    }
    return true;
}

const uint64_t *hr_carry_oldest(const struct hr_carry *carry)
{
    const uint64_t *oldest = NULL;
    for (uint32_t i = 0; i < hr_open_groups_max(carry->layout); i++) {
        const uint64_t *mark = since_of(carry, i);
        if (carry->open[i] && (!oldest || mark[HR_MARK_EPOCH] < oldest[HR_MARK_EPOCH] ||
                               (mark[HR_MARK_EPOCH] == oldest[HR_MARK_EPOCH] &&
                                mark[HR_MARK_RECORD] < oldest[HR_MARK_RECORD])))
            oldest = mark;
    }
    return oldest;
}
