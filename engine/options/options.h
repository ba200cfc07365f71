/* What the user set, parsed. table.c says what each field means. Other folders get settings.h. */
#ifndef HR_ENGINE_OPTIONS_OPTIONS_H
#define HR_ENGINE_OPTIONS_OPTIONS_H

#include <headrace.h>

#include "base/memory.h"
#include "engine/options/amounts.h"
#include "engine/order/layout.h"
#include "engine/order/plan.h"
#include "io/format/csv/dialect.h"
#include "io/keys/callback.h"
#include "ops/fields/custom_stage.h"
#include "ops/group/grouping.h"

enum { HR_TRANSFORMS_MAX = 64 };

struct hr_text_list {
    char **items;
    size_t count;
};

/* The values of a choice are numbered in the order of its value_name. */
enum hr_on_error { HR_ON_ERROR_FAIL, HR_ON_ERROR_SKIP, HR_ON_ERROR_REPLACE };
enum hr_special_tokens { HR_SPECIAL_TOKENS_TEXT, HR_SPECIAL_TOKENS_MATCH, HR_SPECIAL_TOKENS_UNSET };

/* Any other number that has no default in the table is 0 until it is set. */
struct hr_options {
    struct hr_text_list files;
    struct hr_text_list sources;
    struct hr_text_list features;
    struct hr_bytes listing; /* Borrowed. Unless it is empty, it says which shards are read. */
    char *revisions;
    bool include_held_out;
    char *format;
    char *compression;
    bool keep_blank_lines;
    enum hr_type token_type; /* "auto" stands where HR_BOOL would. */
    uint64_t sequence_length;
    bool overlap;
    uint64_t split_at_token; /* Like a coordinate. */
    char *token_feature;

    enum hr_csv_header header;
    char *delimiter;
    enum hr_csv_quoting quoting;
    uint64_t skip_lines;
    char *encoding;
    enum hr_csv_decimal decimal;

    struct hr_text_list conditions;
    char *subset;
    char *tokenizer;
    char *tokenizer_json;
    struct hr_tokenizer *loaded_tokenizer; /* Borrowed. It stands in for those two. */
    enum hr_special_tokens special_tokens;
    struct hr_text_list map_inputs;
    char *map_version;

    uint64_t batch_size;
    uint64_t global_batch_size;
    enum hr_remainder remainder;
    bool drop_remainder;

    enum hr_grouping_kind pack;
    uint64_t pack_length;
    uint64_t end_of_document; /* A coordinate. */
    char *segment_ids;
    char *position_ids;
    char *cu_seqlens;
    char *bucket_boundaries;
    char *bucket_batch_sizes;
    bool pad_to_bucket_boundary;
    uint64_t token_budget;
    char *length_feature;
    enum hr_weight_unit weight_unit;

    enum hr_shuffle shuffle;
    struct hr_amount shuffle_buffer;
    uint64_t seed;
    uint64_t file_parallelism;
    double file_shift_ratio;

    uint64_t epochs;
    uint64_t steps;
    bool span_epochs;

    char *resume;
    char *allow_changes;
    bool fingerprint;
    uint64_t start_step;
    uint64_t start_epoch; /* A coordinate. */

    uint64_t rank;       /* A coordinate. */
    uint64_t world_size; /* A coordinate. */
    uint64_t splits;

    enum hr_on_error on_error;
    uint64_t skip_limit;
    struct hr_text_list checked_images;
    uint64_t record_size_limit;

    uint64_t threads;
    char *io_engine;
    uint64_t io_depth;
    uint64_t read_size;
    bool direct;
    uint64_t memory_limit;
    struct hr_allocator allocator;
    char *cache_dir;
    uint64_t cache_limit;
    char *index_dir;
    uint64_t index_limit;
    char *index_output;
    uint64_t remote_timeout;

    char *aws_profile;
    char *aws_region;
    bool requester_pays;
    struct hr_key_callback *credentials; /* Shared by copies. */

    hr_progress_function *progress;
    void *progress_context;

    struct hr_decode_stage decoder;
    struct hr_map_stage map;
    struct hr_transform_stage transforms[HR_TRANSFORMS_MAX];
    size_t transform_count;
};

static inline bool hr_options_have_tokenizer(const struct hr_options *options)
{
    return options->tokenizer || options->tokenizer_json || options->loaded_tokenizer;
}

struct hr_option;

/* The row of that name or alias; NULL, with a suggestion in error, if there is none. */
const struct hr_option *hr_option_find(const char *name, struct hr_error *error);

HR_MUST_CHECK enum hr_status hr_options_copy(const struct hr_options *options,
                                             struct hr_options **copy, struct hr_error *error);

#endif
