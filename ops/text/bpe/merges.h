/*
 * A model's merges, and applying them to the symbols of words: the leftmost pair of the lowest rank
 * is merged, until no pair has a rank.
 */
#ifndef HR_OPS_TEXT_BPE_MERGES_H
#define HR_OPS_TEXT_BPE_MERGES_H

#include "base/cpu.h"
#include "ops/text/bpe/ranks.h"

#define HR_COMMON_IDS 256

struct hr_merges {
    struct hr_ranks ranks;
    uint32_t *merged; /* The id that each rank gives, and then HR_BPE_NO_ID. */

    /* The ranks again, as a square, for a run of ids that most words start as. */
    uint32_t first_common_id;
    uint32_t (*common_ranks)[HR_COMMON_IDS];
};

/* False if there is no memory. */
HR_MUST_CHECK bool hr_merges_init(struct hr_merges *merges, const struct hr_bpe_merge *list,
                                  uint32_t count, uint32_t first_common_id);

/* Accepts a zeroed one. */
void hr_merges_free(struct hr_merges *merges);

#define HR_SHORT_SYMBOLS_MAX 62
#define HR_SHORT_WORDS_MAX 64

struct hr_short_word {
    _Alignas(HR_CACHE_LINE) uint32_t symbols[HR_SHORT_SYMBOLS_MAX + 2];

    /* The merging's own. */
    int32_t pairs[HR_SHORT_SYMBOLS_MAX + 2];
    uint64_t alive;
    uint32_t best;

    uint32_t count; /* Of symbols. */
};

/* Merge several words in place. In this model, no id may stand for two texts. */
void hr_merge_short(const struct hr_merges *merges, struct hr_short_word *words, uint32_t count,
                    enum hr_cpu_level level);

/* The scratch memory that hr_merge_long() needs for each symbol. */
#define HR_MERGE_SCRATCH_BYTES 28

/* Merge fewer than UINT32_MAX symbols in place, in O(n log n). Returns how many are left. */
uint32_t hr_merge_long(const struct hr_merges *merges, uint32_t *symbols, uint32_t count,
                       void *scratch);

#endif
