/* From the options for batches, ranks and epochs to a layout. */
#ifndef HR_ENGINE_OPTIONS_LAYOUT_H
#define HR_ENGINE_OPTIONS_LAYOUT_H

#include "engine/options/options.h"

/* filters says whether some source has where or subset. */
HR_MUST_CHECK enum hr_status hr_layout_make(const struct hr_options *options, bool filters,
                                            struct hr_layout *layout, struct hr_error *error);

/* Add to an error the batch size that gives this layout's ranks that global batch. */
void hr_layout_advise(const struct hr_layout *layout, uint64_t global_batch_size,
                      struct hr_error *error);

#endif
