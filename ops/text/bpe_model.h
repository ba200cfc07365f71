/* The BPE model of a tokenizer.json: reading it, and cutting text that no pre-tokenizer has cut. */
#ifndef HR_OPS_TEXT_BPE_MODEL_H
#define HR_OPS_TEXT_BPE_MODEL_H

#include "ops/text/vocabulary.h"

struct hr_bpe_model {
    struct hr_bpe *bpe;

    /*
     * To SentencePiece's models a whole text is one word, which no cache could hold. But it may be
     * cut between any two characters that no merge joins. Each pair that one does join sets a bit
     * here, by its hash: a collision only loses a cut. NULL if cuts could change the ids.
     */
    uint64_t *joins;
};

/* model starts as zeros, and is to be destroyed even after a failure. */
void hr_bpe_model_read(struct hr_reading *reading, const json_t *json,
                       const struct hr_vocabulary *vocabulary, bool is_byte_level,
                       struct hr_bpe_model *model);
void hr_bpe_model_destroy(struct hr_bpe_model *model);

enum { HR_CUT_RUN_BYTES = 512 };

/*
 * With joins: the places to cut at, among the HR_CUT_RUN_BYTES from offset start on, which is not
 * 0. They are offsets from start. Returns their number. The text is followed by slack.
 */
size_t hr_bpe_model_find_cuts(const struct hr_bpe_model *model, struct hr_bytes text, size_t start,
                              uint16_t cuts[HR_CUT_RUN_BYTES]);

#endif
