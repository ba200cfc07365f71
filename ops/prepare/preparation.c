#include "ops/prepare/preparation.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/random.h"

static enum hr_status check_feature(const struct hr_tokenizer *tokenizer,
                                    const struct hr_spec *spec, struct hr_error *error)
{
    if (!tokenizer)
        return hr_fail(error, HR_INVALID,
                       "'%s' needs the option tokenizer: a tokenizer.json, or its folder",
                       spec->text);
    uint32_t id_max = hr_tokenizer_id_max(tokenizer);
    if (id_max > spec->range.lowest + spec->range.width)
        return hr_fail(error, HR_INVALID,
                       "the tokenizer has ids up to %" PRIu32 ", which do not fit '%s'; use %s",
                       id_max, spec->text, id_max <= INT32_MAX ? "int32" : "int64");
    uint32_t frame =
        spec->tokenizing == HR_TOKENIZE_FRAMED ? hr_tokenizer_frame_size(tokenizer) : 0;
    if (spec->truncate && spec->truncate <= frame)
        return hr_fail(error, HR_INVALID,
                       "'%s' leaves no room for text beside the tokenizer's %" PRIu32
                       " special tokens; raise truncate, or use tokenize=plain",
                       spec->text, frame);
    return HR_OK;
}

enum hr_status hr_preparation_check(const struct hr_preparation *preparation,
                                    struct hr_error *error)
{
    size_t count;
    const struct hr_spec *specs = hr_schema_specs(preparation->schema, &count);
    if (preparation->map.function && count == 0)
        return hr_fail(error, HR_INVALID,
                       "there is a map but no feature; add a feature for each of its fields that "
                       "you want as a column");
    bool tokenizes = false;
    for (const struct hr_spec *spec = specs; spec < specs + count; spec++) {
        if (spec->tokenizing && check_feature(preparation->tokenizer, spec, error) != HR_OK)
            return HR_INVALID;
        tokenizes |= spec->tokenizing != HR_TOKENIZE_NONE;
    }
    if (preparation->tokenizer && !tokenizes)
        return hr_fail(error, HR_INVALID,
                       "there is a tokenizer, but no feature uses it; add one such as "
                       "'ids:int32[-1],from=text,tokenize'");
    return HR_OK;
}

uint64_t hr_preparation_tokenizer_digest(const struct hr_preparation *preparation)
{
    return hr_derive(hr_tokenizer_fingerprint(preparation->tokenizer),
                     preparation->matches_special_tokens);
}

static uint64_t derive_text(uint64_t digest, const char *text)
{
    return hr_derive_bytes(digest, text, strlen(text) + 1);
}

uint64_t hr_preparation_map_digest(const struct hr_preparation *preparation)
{
    uint64_t inputs = 0; /* A sum, since their order means nothing. */
    for (size_t i = 0; i < preparation->map_input_count; i++)
        inputs += derive_text(0, preparation->map_inputs[i]);
    return preparation->map_version ? derive_text(inputs, preparation->map_version) : 0;
}
