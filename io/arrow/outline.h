/* Finding an Arrow shard's schema and batches: along a stream, or by a file's footer. */
#ifndef HR_IO_ARROW_OUTLINE_H
#define HR_IO_ARROW_OUTLINE_H

#include "io/table/outline.h"

enum hr_poll hr_arrow_outline(const struct hr_table_call *call, struct hr_outline_draft *draft);

#endif
