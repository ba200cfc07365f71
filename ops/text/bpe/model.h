/* What a BPE model consists of. */
#ifndef HR_OPS_TEXT_BPE_MODEL_H
#define HR_OPS_TEXT_BPE_MODEL_H

#include "ops/text/bpe/alphabet.h"
#include "ops/text/bpe/merges.h"
#include "ops/text/bpe/seams.h"

struct hr_bpe {
    struct hr_alphabet alphabet;
    struct hr_merges merges;
    uint64_t symbols_per_byte;
    uint64_t short_bytes_max; /* Of a word that hr_merge_short() can take. It may be 0. */
    struct hr_seams *seams;   /* NULL if words cannot be cut. */

    /* With ignore_merges, the tokens that merging their own text might not give. */
    struct hr_lexicon whole_words;
};

/* Whether ignore_merges gives the word an id that merging might not. */
static inline bool hr_bpe_find_whole(const struct hr_bpe *model, struct hr_bytes word, uint32_t *id)
{
    return model->whole_words.text_bytes &&
           (*id = hr_lexicon_find(&model->whole_words, word.data, word.size)) != HR_BPE_NO_ID;
}

#endif
