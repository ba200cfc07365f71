/* Byte-pair encoding, with exactly the ids of the BPE model in tokenizers. */
#ifndef HR_OPS_TEXT_BPE_BPE_H
#define HR_OPS_TEXT_BPE_BPE_H

#include <headrace.h>

#include "ops/spec/workspace.h"
#include "ops/text/split/splitter.h"

#define HR_BPE_ID_MAX ((1U << 21) - 2)
#define HR_BPE_MERGES_MAX ((1U << 22) - 1)
#define HR_BPE_NO_ID UINT32_MAX

struct hr_bpe_token {
    struct hr_bytes text; /* As the file spells it, in UTF-8: "Ġthe", "▁the", "<0x0A>". */
    uint32_t id;
};

/* The text of merged is that of left and then of right, without the continuing_subword_prefix. */
struct hr_bpe_merge {
    uint32_t left;
    uint32_t right;
    uint32_t merged;
};

struct hr_bpe_settings {
    const struct hr_bpe_token *tokens; /* The model's whole vocabulary, in any order. */
    uint64_t token_count;
    const struct hr_bpe_merge
        *merges; /* In the file's order. Of a repeated pair, the last holds. */
    uint64_t merge_count;

    /* Words come as plain bytes, and the model spells them in ByteLevel's alphabet by itself. */
    bool is_byte_level;

    /* The rest is as in the file. */
    bool ignore_merges;
    bool byte_fallback;
    bool fuse_unk;
    uint32_t unk_id; /* With HR_BPE_NO_ID, characters that have no token are dropped. */
    struct hr_bytes continuing_subword_prefix;
    struct hr_bytes end_of_word_suffix;
};

/* It does not change once it is built, so all threads may share it. */
struct hr_bpe;

/* Nothing of settings is kept. Ids or merges beyond the limits above give HR_UNSUPPORTED. */
HR_MUST_CHECK enum hr_status hr_bpe_create(const struct hr_bpe_settings *settings,
                                           struct hr_bpe **model, struct hr_error *error);

/* Accepts NULL. */
void hr_bpe_destroy(struct hr_bpe *model);

/* The room, in ids, that encoding so much text needs, in one call or in many. */
uint64_t hr_bpe_room(const struct hr_bpe *model, uint64_t text_bytes);

/* One thread's state, with its cache of words. The cache changes no id. */
struct hr_bpe_encoder;

/* model is borrowed. The cache takes at most cache_bytes, or one page. NULL without memory. */
struct hr_bpe_encoder *hr_bpe_encoder_create(const struct hr_bpe *model, uint64_t cache_bytes);

/* Accepts NULL. */
void hr_bpe_encoder_destroy(struct hr_bpe_encoder *encoder);

struct hr_bpe_output {
    uint32_t *ids; /* Ids are added at count. There must be hr_bpe_room() from there on. */
    uint64_t count;

    /* For merging long words. What is taken from it is given back, unless it ran out. */
    struct hr_workspace *workspace;
};

/*
 * Add the ids of one word, of any length: valid UTF-8, after which HR_RECORD_SLACK_BYTES may be
 * loaded. False if the workspace ran out.
 */
HR_MUST_CHECK bool hr_bpe_encode_word(struct hr_bpe_encoder *encoder, struct hr_bytes word,
                                      struct hr_bpe_output *output);

/*
 * The fast path: that for each match in text and each gap between matches, as after Split with the
 * behaviour Isolated. HR_LIMIT, with no message, means that the workspace ran out. Other errors are
 * those of hr_matcher_next().
 */
HR_MUST_CHECK enum hr_status hr_bpe_encode_text(struct hr_bpe_encoder *encoder,
                                                struct hr_matcher *matcher, struct hr_bytes text,
                                                struct hr_bpe_output *output,
                                                struct hr_error *error);

#endif
