/* BERT's model: the longest token that the rest of a word starts with, again and again. */
#ifndef HR_OPS_TEXT_WORDPIECE_H
#define HR_OPS_TEXT_WORDPIECE_H

#include "ops/text/trie.h"
#include "ops/text/vocabulary.h"

struct hr_wordpiece {
    struct hr_trie tokens;
    uint32_t continuing_node; /* Where the prefix of tokens inside a word leads in the trie. */
    uint32_t unknown_id;
    uint64_t word_characters_max;
};

/* model starts as zeros, and is to be destroyed even after a failure. */
void hr_wordpiece_read(struct hr_reading *reading, const json_t *json,
                       const struct hr_vocabulary *vocabulary, struct hr_wordpiece *model);
void hr_wordpiece_destroy(struct hr_wordpiece *model);

/* ids has room for one id for each byte of the word. Returns their number. */
size_t hr_wordpiece_encode(const struct hr_wordpiece *model, struct hr_bytes word, uint32_t *ids);

#endif
