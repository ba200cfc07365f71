/* Stands in for the tokenizer in a build that lacks one of its libraries. */
#include "base/error.h"
#include "ops/text/tokenizer.h"

enum hr_status hr_tokenizer_load(struct hr_bytes json, struct hr_tokenizer **tokenizer,
                                 struct hr_error *error)
{
    (void)json;
    *tokenizer = NULL;
    return hr_fail(error, HR_UNSUPPORTED,
                   "this build has no tokenizer; it needs Jansson, PCRE2 and utf8proc (on Debian: "
                   "libjansson-dev, libpcre2-dev and libutf8proc-dev)");
}

void hr_tokenizer_release(struct hr_tokenizer *tokenizer)
{
    (void)tokenizer;
}

void hr_encoder_destroy(struct hr_encoder *encoder)
{
    (void)encoder;
}

/* The rest needs a tokenizer, and so is never called. */

struct hr_tokenizer *hr_tokenizer_retain(struct hr_tokenizer *tokenizer)
{
    return tokenizer;
}

uint64_t hr_tokenizer_fingerprint(const struct hr_tokenizer *tokenizer)
{
    (void)tokenizer;
    return 0;
}

uint32_t hr_tokenizer_id_max(const struct hr_tokenizer *tokenizer)
{
    (void)tokenizer;
    return 0;
}

uint32_t hr_tokenizer_frame_size(const struct hr_tokenizer *tokenizer)
{
    (void)tokenizer;
    return 0;
}

struct hr_encoder *hr_encoder_create(const struct hr_tokenizer *tokenizer, uint64_t cache_bytes)
{
    (void)tokenizer, (void)cache_bytes;
    return NULL;
}

enum hr_status hr_encode(struct hr_encoder *encoder, struct hr_encoding *encoding,
                         struct hr_workspace *workspace, struct hr_error *error)
{
    (void)encoder, (void)encoding, (void)workspace;
    return hr_fail(error, HR_UNSUPPORTED, "this build has no tokenizer");
}

bool hr_spells_special_token(const struct hr_encoder *encoder, struct hr_bytes text)
{
    (void)encoder, (void)text;
    return false;
}
