/* Deciding whether a source's text is CSV, and what all its shards have in common. */
#ifndef HR_IO_CSV_PROBE_H
#define HR_IO_CSV_PROBE_H

#include "io/scan/scanner.h"

/*
 * Call it after hr_probe(), with the same arguments. Lines become CSV if an option of CSV is set;
 * or, with heeds_name, if they are named so and config->catalog is NULL or wants columns. For CSV
 * it then settles the header and the decimal mark by the largest shard, and by the wanted names.
 */
HR_MUST_CHECK enum hr_status hr_csv_probe(const struct hr_shards *shards,
                                          const struct hr_reader_config *reading,
                                          struct hr_io_counters *counters, bool heeds_name,
                                          struct hr_scan_config *config, struct hr_error *error);

#endif
