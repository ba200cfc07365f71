/* What tokenizer.c loads and encoder.c runs, in the order that a text goes through it. */
#ifndef HR_OPS_TEXT_PARTS_H
#define HR_OPS_TEXT_PARTS_H

#include "base/references.h"
#include "ops/text/added_tokens.h"
#include "ops/text/bpe_model.h"
#include "ops/text/frame.h"
#include "ops/text/pre_tokenizer.h"
#include "ops/text/wordpiece.h"

struct hr_tokenizer {
    hr_references references;
    struct hr_added_tokens added;
    struct hr_normalizer normalizer;
    struct hr_pre_tokenizer pre_tokenizer;

    /* BPE does some last steps of the pre-tokenizer faster by itself. These are the ones before. */
    size_t step_count;
    bool bpe_splits; /* It splits by the regex of the step at step_count. */

    struct hr_bpe_model bpe_model; /* If its bpe is NULL, the model is WordPiece. */
    struct hr_wordpiece wordpiece;
    struct hr_frame frame;

    uint32_t id_max;
    uint64_t fingerprint;
};

#endif
