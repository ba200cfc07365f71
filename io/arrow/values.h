/* The values at the end of a column's arrays. */
#ifndef HR_IO_ARROW_VALUES_H
#define HR_IO_ARROW_VALUES_H

#include "io/arrow/slice.h"

/* An item for each selected slot, which is zeros if it is null. It may find more nulls. */
enum hr_poll hr_arrow_read_values(struct hr_arrow_slice *slice, struct hr_arrow_level *level,
                                  struct hr_arrow_selection *selection, const void **items);

#endif
