/* How the options ask for a source's shards to be scanned. */
#ifndef HR_ENGINE_OPTIONS_SCAN_CONFIG_H
#define HR_ENGINE_OPTIONS_SCAN_CONFIG_H

#include "engine/options/options.h"
#include "io/scan/scanner.h"

/* It borrows from options. hr_probe() completes it. */
static inline struct hr_scan_config hr_scan_config_of(const struct hr_options *options,
                                                      struct hr_memory *memory, size_t chunk_bytes)
{
    return (struct hr_scan_config){
        .memory = memory,
        .format = options->format,
        .compression = options->compression,
        .record_size_limit = options->record_size_limit,
        .chunk_bytes = chunk_bytes,
        .options = {.token_type = options->token_type,
                    .sequence_length = options->sequence_length,
                    .overlap = options->overlap,
                    .splits_at_token = options->split_at_token != HR_COORDINATE_UNSET,
                    .split_at_token = options->split_at_token,
                    .keeps_blank_lines = options->keep_blank_lines},
    };
}

#endif
