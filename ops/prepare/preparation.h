/* What a run asks of the prepare stages. It does not change, so all threads may share it. */
#ifndef HR_OPS_PREPARE_PREPARATION_H
#define HR_OPS_PREPARE_PREPARATION_H

#include "ops/fields/custom_stage.h"
#include "ops/schema/schema.h"
#include "ops/text/tokenizer.h"

/* All is borrowed. */
struct hr_preparation {
    const struct hr_schema *schema;
    const struct hr_grouping *grouping;
    size_t source_count;
    bool filters; /* Some source has where or subset. */

    const struct hr_tokenizer *tokenizer; /* NULL unless some feature is tokenized. */
    bool matches_special_tokens;
    bool watches_special_tokens; /* The user has not said whether to. */

    struct hr_map_stage map;
    const char *const *map_inputs;
    size_t map_input_count;
    const char *map_version; /* With NULL, what the map gave must not be kept for another run. */

    const char *const *checked_images; /* Keys. Jobs check them, but tables must read them. */
    size_t checked_image_count;
};

/* Whether stored records are replaced by prepared ones. */
static inline bool hr_preparation_replaces(const struct hr_preparation *preparation)
{
    return preparation->tokenizer || preparation->map.function;
}

static inline bool hr_preparation_is_needed(const struct hr_preparation *preparation)
{
    return preparation->grouping->kind != HR_GROUPING_NONE || hr_preparation_replaces(preparation);
}

/* Whether another run with the same options is sure to make the same of each record. */
static inline bool hr_preparation_is_named(const struct hr_preparation *preparation)
{
    return !preparation->map.function || preparation->map_version;
}

/* Refuse features that do not suit the tokenizer, or the lack of one. */
HR_MUST_CHECK enum hr_status hr_preparation_check(const struct hr_preparation *preparation,
                                                  struct hr_error *error);

/* Of what decides the ids. There is a tokenizer. */
uint64_t hr_preparation_tokenizer_digest(const struct hr_preparation *preparation);

/* Of the map's version and inputs. There is a map. */
uint64_t hr_preparation_map_digest(const struct hr_preparation *preparation);

#endif
