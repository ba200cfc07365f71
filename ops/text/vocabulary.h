/* The tokens of a model by their text. It is needed only while the file is loaded. */
#ifndef HR_OPS_TEXT_VOCABULARY_H
#define HR_OPS_TEXT_VOCABULARY_H

#include "ops/text/bpe/bpe.h"
#include "ops/text/reading.h"

struct hr_vocabulary {
    struct hr_bpe_token *tokens;
    uint32_t count;
    uint32_t id_max;
    uint8_t *texts;
    uint64_t text_bytes;
    uint32_t *slots; /* A hash table of indexes into tokens, plus 1. */
    uint64_t slot_count;
};

/* vocabulary starts as zeros, and is to be destroyed even after a failure. */
void hr_vocabulary_read(struct hr_reading *reading, json_t *object,
                        struct hr_vocabulary *vocabulary);
void hr_vocabulary_destroy(struct hr_vocabulary *vocabulary);

/* HR_BPE_NO_ID if there is no such token. */
uint32_t hr_vocabulary_find(const struct hr_vocabulary *vocabulary, struct hr_bytes text);

/* Whether no two tokens share an id, and none exceeds HR_BPE_ID_MAX. */
bool hr_vocabulary_has_distinct_ids(struct hr_reading *reading,
                                    const struct hr_vocabulary *vocabulary);

#endif
