/*
 * Turns text into the ids that Hugging Face's tokenizers gives for the same tokenizer.json. What is
 * not implemented exactly is refused when the file is loaded.
 */
#ifndef HR_OPS_TEXT_TOKENIZER_H
#define HR_OPS_TEXT_TOKENIZER_H

#include <headrace.h>

#include "ops/spec/workspace.h"

/* It does not change once it is loaded, so all threads may share it. */
struct hr_tokenizer;

/*
 * json is the text of a tokenizer.json, and is not kept. A component that is not implemented gives
 * HR_UNSUPPORTED and its name, as does a build with no tokenizer. A broken file gives HR_INVALID.
 */
HR_MUST_CHECK enum hr_status
hr_tokenizer_load(struct hr_bytes json, struct hr_tokenizer **tokenizer, struct hr_error *error);

/* Returns it, with one more reference for hr_tokenizer_release(). */
struct hr_tokenizer *hr_tokenizer_retain(struct hr_tokenizer *tokenizer);

/* Of all that decides the ids, and not of how the file spells it. Positions hold it. */
uint64_t hr_tokenizer_fingerprint(const struct hr_tokenizer *tokenizer);

/* The largest id that it can give. */
uint32_t hr_tokenizer_id_max(const struct hr_tokenizer *tokenizer);

/* How many special tokens the post-processor puts around a text. */
uint32_t hr_tokenizer_frame_size(const struct hr_tokenizer *tokenizer);

/* One thread's state, with its cache of words. The cache changes no id. */
struct hr_encoder;

/* tokenizer is borrowed. The cache takes at most cache_bytes. NULL if there is no memory. */
struct hr_encoder *hr_encoder_create(const struct hr_tokenizer *tokenizer, uint64_t cache_bytes);

/* Accepts NULL. */
void hr_encoder_destroy(struct hr_encoder *encoder);

struct hr_encoding {
    struct hr_bytes text; /* HR_RECORD_SLACK_BYTES after it may be loaded. */
    bool is_framed;       /* The post-processor's special tokens are added. */
    bool matches_special; /* Special tokens that the text spells out get their own ids. */
    uint64_t count_max;   /* 0, or above the frame's size. The text is cut, and never the frame. */

    /* The result, which lies in the workspace. */
    const uint32_t *ids;
    uint64_t count;
    uint64_t truncated; /* The ids that count_max cut off. */
};

/*
 * Text that is not UTF-8 gives HR_MISMATCH, with a cause to follow the words: feature "KEY". If the
 * workspace ran out, the status is HR_LIMIT, and the call is to be made again with a larger one.
 */
HR_MUST_CHECK enum hr_status hr_encode(struct hr_encoder *encoder, struct hr_encoding *encoding,
                                       struct hr_workspace *workspace, struct hr_error *error);

/* Whether matches_special would make a difference to a text, which is followed by slack. */
bool hr_spells_special_token(const struct hr_encoder *encoder, struct hr_bytes text);

#endif
