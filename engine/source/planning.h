/* From a source's settings and totals to its plan. */
#ifndef HR_ENGINE_SOURCE_PLANNING_H
#define HR_ENGINE_SOURCE_PLANNING_H

#include "engine/order/layout.h"
#include "engine/source/source.h"

/* The source's part in the run. */
struct hr_source_use {
    const struct hr_layout *layout;
    bool is_mixed; /* Then it runs on for ever, whatever the layout says of epochs. */
    double share;  /* Of the rows. */
    uint64_t threads;
};

/* Whether the sizes of its shuffle will follow from the totals of its index. */
bool hr_source_needs_totals(const struct hr_source *source);

/* Whether its rows of tokens will be shifted. The index says how far each shard's can be. */
bool hr_source_shifts_rows(const struct hr_source *source);

/* Set source->plan, listing the blocks if it has need of them. */
HR_MUST_CHECK enum hr_status hr_source_make_plan(struct hr_source *source,
                                                 const struct hr_source_use *use,
                                                 struct hr_error *error);

/* Give the plans their first epochs, once the former sets have their until_epoch. */
void hr_source_link_plans(struct hr_source *source);

/* List the blocks that shuffle=auto would have with no other option, for later runs to find. */
HR_MUST_CHECK enum hr_status hr_source_list_default_blocks(struct hr_source *source,
                                                           struct hr_error *error);

/* Its plan, or about what that would be if opening stopped before it was made. */
struct hr_plan hr_source_foresee_plan(const struct hr_source *source,
                                      const struct hr_source_use *use);

#endif
