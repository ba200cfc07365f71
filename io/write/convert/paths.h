/* Finding what is wrong with a conversion's paths or compression, before any long work. */
#ifndef HR_IO_WRITE_CONVERT_PATHS_H
#define HR_IO_WRITE_CONVERT_PATHS_H

#include "io/write/convert/copier.h"

/* Fail if a new shard or its index would replace a file. */
HR_MUST_CHECK enum hr_status hr_conversion_check_paths(const struct hr_conversion *conversion,
                                                       const struct hr_copy_config *config,
                                                       size_t input_count, struct hr_error *error);

#endif
