/* What one thread converts shards with: it scans an input, and hands the pieces to a draft. */
#ifndef HR_IO_WRITE_CONVERT_COPIER_H
#define HR_IO_WRITE_CONVERT_COPIER_H

#include "io/write/convert/draft.h"

/* It is shared by all the copiers of one conversion. */
struct hr_copy_config {
    struct hr_scan_config scan; /* After hr_probe(). */
    struct hr_reader_config reading;
    const char *compression;
    bool skips_damage;
    uint64_t skip_limit;                                               /* For each input. */
    void (*on_skipped)(void *context, const struct hr_error *skipped); /* From any thread. */
    void *context;
    const _Atomic bool *stop; /* Relaxed: it guards no data. */
};

struct hr_copier {
    const struct hr_copy_config *config;
    const struct hr_format *format;
    const struct hr_rewriter *rewriter;
    struct hr_reader *reader;
    struct hr_scanner *scanner;
    struct hr_draft draft;
    struct hr_error failure; /* The rewriter's, which it cannot return through the scanner. */
    bool is_at_input_start;
    uint64_t skipped;            /* In the current input. */
    uint64_t records;            /* In the current shard. */
    struct hr_conversion result; /* Only the members that hr_convert_shards() sets. */
};

/* Open a zeroed copier, on the thread that will use it. Close it in any case. */
HR_MUST_CHECK enum hr_status hr_copier_open(struct hr_copier *copier,
                                            const struct hr_copy_config *config,
                                            struct hr_io_counters *counters,
                                            struct hr_error *error);
void hr_copier_close(struct hr_copier *copier);

/* Check that the start of an input is sound and of the right format. Each must pass this first. */
HR_MUST_CHECK enum hr_status hr_copier_check(struct hr_copier *copier, const struct hr_shard *input,
                                             struct hr_error *error);

/* Begin a new shard. With a NULL path it is a dry run, which writes and reports nothing. */
HR_MUST_CHECK enum hr_status hr_copier_start_shard(struct hr_copier *copier, const char *path,
                                                   struct hr_error *error);

void hr_copier_start_input(struct hr_copier *copier, const struct hr_shard *input);

/* Copy the next records of the input. UINT64_MAX copies all that is left, records or not. */
HR_MUST_CHECK enum hr_status hr_copier_copy(struct hr_copier *copier, uint64_t count,
                                            struct hr_error *error);

HR_MUST_CHECK enum hr_status hr_copier_finish_shard(struct hr_copier *copier,
                                                    struct hr_error *error);

#endif
