/* A table from the texts of some tokens to their ids. */
#ifndef HR_OPS_TEXT_BPE_LEXICON_H
#define HR_OPS_TEXT_BPE_LEXICON_H

#include "ops/text/bpe/bpe.h"

struct hr_lexicon_slot;

struct hr_lexicon {
    struct hr_lexicon_slot *slots;
    uint64_t slot_mask;
    uint8_t *texts;
    uint64_t text_bytes;
};

/* With room for so many tokens, and so many bytes in all. False if there is no memory. */
HR_MUST_CHECK bool hr_lexicon_init(struct hr_lexicon *lexicon, uint64_t count, uint64_t text_bytes);

/* Accepts a zeroed one. */
void hr_lexicon_free(struct hr_lexicon *lexicon);

/* text is copied. */
void hr_lexicon_add(struct hr_lexicon *lexicon, struct hr_bytes text, uint32_t id);

/* The id, or HR_BPE_NO_ID. Loads up to 8 bytes after the text. */
uint32_t hr_lexicon_find(const struct hr_lexicon *lexicon, const uint8_t *text, uint64_t size);

#endif
