/*
 * The options, settled into the few values that each part of the engine needs. Strings and lists
 * are borrowed from the options, which must outlast them.
 */
#ifndef HR_ENGINE_OPTIONS_SETTINGS_H
#define HR_ENGINE_OPTIONS_SETTINGS_H

#include "engine/options/amounts.h"
#include "engine/order/plan.h"
#include "io/keys/config.h"
#include "io/scan/scanner.h"

/* The program's progress function, which may be NULL. */
struct hr_reporter {
    hr_progress_function *function;
    void *context;
};

/* In a position, the commits of datasets on the Hub follow it. */
#define HR_PINS_WORD " revisions="

struct hr_shard_settings {
    const char *const *patterns;
    size_t pattern_count;
    struct hr_bytes listing; /* Unless it is empty, it says which shards are read. */
    struct hr_keys_config keys;
    const char *saved_pins; /* The position's, up to a space; or NULL. */
    const char *given_pins;
    const char *cache_dir;
    uint64_t cache_limit_bytes;
    bool includes_held_out;
    uint64_t remote_timeout_ns;
};

struct hr_order_settings {
    enum hr_shuffle shuffle;
    struct hr_amount buffer;
    uint64_t seed;
    uint64_t file_parallelism;
    double file_shift_ratio;
};

struct hr_source_settings {
    struct hr_shard_settings shards;
    struct hr_order_settings order;
    struct hr_scan_config scan; /* Without memory or a chunk size. */
    const char *const *conditions;
    size_t condition_count;
    const char *subset;
    bool damage_is_fatal;
    const char *index_dir;
    uint64_t index_limit; /* 0 for the default. */
    const char *index_output;
    uint64_t threads;
    struct hr_reporter reporter;
};

/* Those of the one source that the options' files make. */
struct hr_source_settings hr_settle_source(const struct hr_options *options, uint64_t threads);

struct hr_mix_settings {
    size_t count; /* 1 if nothing is mixed. */
    struct hr_source_settings *sources;
    uint32_t *weights;               /* They add up to about HR_WEIGHT_TOTAL. */
    struct hr_order_settings order;  /* The run's own, which a source may have replaced. */
    uint64_t busy_threads;           /* Those that can work at once. */
    struct hr_options **own_options; /* What each source's settings borrow from. */
};

/* Whether some source has where or subset. */
bool hr_mix_filters(const struct hr_mix_settings *mix);

/* Free them whether or not this succeeds. */
HR_MUST_CHECK enum hr_status hr_settle_mix(const struct hr_options *options,
                                           struct hr_mix_settings *mix, struct hr_error *error);
void hr_mix_settings_free(struct hr_mix_settings *mix);

struct hr_start_settings {
    const char *resume;       /* May be NULL. */
    unsigned allowed_changes; /* A bit for each enum hr_change. */
    bool takes_fingerprint;
    uint64_t step;
    uint64_t epoch; /* May be HR_COORDINATE_UNSET. */

    /* What the user has left unset, a position may settle. */
    bool has_splits;
    bool has_global_batch_size;
    enum hr_weight_unit weight_unit;
};

struct hr_start_settings hr_settle_start(const struct hr_options *options);

/* Refuse the options that pushed records cannot have. */
HR_MUST_CHECK enum hr_status hr_check_pushable(const struct hr_options *options,
                                               struct hr_error *error);

#endif
