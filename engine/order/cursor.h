/*
 * Where a split of a grouped run stands, as words. The step does not tell that without a replay of
 * the records' lengths, so a position has these to spare one.
 *
 * After the split's own words comes a mark for each stream of groups: one, or one for each source
 * that is packed apart. A mark is the start of the oldest window that has something still to be
 * delivered. Resuming groups the records again from there, and passes over the groups that came.
 */
#ifndef HR_ENGINE_ORDER_CURSOR_H
#define HR_ENGINE_ORDER_CURSOR_H

#include "engine/order/layout.h"

enum {
    HR_CURSOR_EPOCH,
    HR_CURSOR_MIXED_ROW, /* Of a mix: the first whose source is not settled yet. */
    HR_CURSOR_MARKS
};

enum {
    HR_MARK_EPOCH,
    HR_MARK_RECORD,
    HR_MARK_GROUPS, /* That have come since. */
    HR_MARK_OPEN    /* What earlier windows left: split's tokens, or each bucket's records. */
};

/* How many groups a window can leave open. */
static inline uint32_t hr_open_groups_max(const struct hr_layout *layout)
{
    if (!(layout->group_rules & HR_RULE_CARRY))
        return 0;
    return layout->grouping.kind == HR_GROUPING_SPLIT ? 1 : layout->grouping.bucket_count;
}

static inline size_t hr_mark_words(const struct hr_layout *layout)
{
    return HR_MARK_OPEN + hr_open_groups_max(layout);
}

static inline size_t hr_cursor_marks(const struct hr_layout *layout, size_t source_count)
{
    return layout->packs_each_source ? source_count : 1;
}

static inline size_t hr_cursor_words(const struct hr_layout *layout, size_t source_count)
{
    return HR_CURSOR_MARKS + hr_cursor_marks(layout, source_count) * hr_mark_words(layout);
}

#endif
