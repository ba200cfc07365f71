/* What has to be learnt about a source's shards before any of them is read in earnest. */
#ifndef HR_IO_SCAN_PROBE_H
#define HR_IO_SCAN_PROBE_H

#include "io/scan/scanner.h"

/*
 * Check the format options, find the shards' sidecars, and set config->usual and config->model
 * from the starts of a few shards. One that cannot be read is left for the run to report.
 * patterns are those that named the shards, for hr_refuse_strays(). counters is as for
 * hr_reader_open().
 */
HR_MUST_CHECK enum hr_status hr_probe(struct hr_shards *shards, const char *const *patterns,
                                      size_t pattern_count, const struct hr_reader_config *reading,
                                      struct hr_io_counters *counters,
                                      struct hr_scan_config *config, struct hr_error *error);

#endif
