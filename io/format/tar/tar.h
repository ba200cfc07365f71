/* What a scanner needs to know of tar beyond struct hr_format. */
#ifndef HR_IO_FORMAT_TAR_TAR_H
#define HR_IO_FORMAT_TAR_TAR_H

#include "io/format/format.h"

/* Whether the place is a whole sample of extent_bytes, whose only fault is that it has links. */
bool hr_tar_is_linked(const struct hr_place *place);

#endif
