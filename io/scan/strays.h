/* Any bytes at all pass for bare tokens, so only its name can give a stray file away. */
#ifndef HR_IO_SCAN_STRAYS_H
#define HR_IO_SCAN_STRAYS_H

#include "io/scan/scanner.h"

/*
 * Fail if files with different endings would be read as bare tokens. Those whose ending is spelled
 * out in the patterns do not count. It is the last step of hr_probe().
 */
HR_MUST_CHECK enum hr_status
hr_refuse_strays(const struct hr_shards *shards, const char *const *patterns, size_t pattern_count,
                 const struct hr_reader_config *reading, struct hr_io_counters *counters,
                 const struct hr_scan_config *config, struct hr_error *error);

#endif
