/* The BPE model of a tokenizer.json: reading it, and cutting text that no pre-tokenizer has cut. */
#ifndef HR_OPS_TEXT_BPE_MODEL_H
#define HR_OPS_TEXT_BPE_MODEL_H

#include "ops/text/vocabulary.h"

enum { HR_JOINER_BITS = 4096 };

struct hr_bpe_model {
    struct hr_bpe *bpe;

    /*
     * To SentencePiece's models a whole text is one word, which no cache could hold. But it may be
     * cut before a "▁" unless some merge joins the character before to it. Each such character sets
     * the bit of its code, modulo the number of bits: a bit that is set in vain only loses a cut.
     */
    bool may_cut;
    uint64_t joiners[HR_JOINER_BITS / 64];
};

/* model starts as zeros, and is to be destroyed even after a failure. */
void hr_bpe_model_read(struct hr_reading *reading, const json_t *json,
                       const struct hr_vocabulary *vocabulary, bool is_byte_level,
                       struct hr_bpe_model *model);
void hr_bpe_model_destroy(struct hr_bpe_model *model);

/* With may_cut: the first place after at that no merge can cross, or end. */
const uint8_t *hr_bpe_model_next_cut(const struct hr_bpe_model *model, const uint8_t *at,
                                     const uint8_t *end);

#endif
