/* What a BPE model consists of. */
#ifndef HR_OPS_TEXT_BPE_MODEL_H
#define HR_OPS_TEXT_BPE_MODEL_H

#include "ops/text/bpe/alphabet.h"
#include "ops/text/bpe/merges.h"

/* Ids are copied in whole vectors, so this many may be written after the last. */
#define HR_BPE_SLACK_IDS 16

struct hr_bpe {
    struct hr_alphabet alphabet;
    struct hr_merges merges;
    bool has_shared_ids; /* Some id stands for several texts. */
    bool ignore_merges;
    struct hr_lexicon words; /* With ignore_merges: every token, by the text that it stands for. */
    uint64_t symbols_per_byte;
};

#endif
