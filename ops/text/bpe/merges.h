/* A model's merges, and applying them to the symbols of a word. */
#ifndef HR_OPS_TEXT_BPE_MERGES_H
#define HR_OPS_TEXT_BPE_MERGES_H

#include "ops/text/bpe/bpe.h"

#define HR_MERGE_FEW_MAX 62

struct hr_merge_bucket;

struct hr_merges {
    struct hr_merge_bucket *buckets; /* A hash table from a pair of ids to its rank. */
    uint64_t bucket_count;
    uint32_t *merged; /* By rank. */
    uint32_t no_rank; /* Above every rank, and still an index into merged. */
};

/* False if there is no memory. */
HR_MUST_CHECK bool hr_merges_init(struct hr_merges *merges, const struct hr_bpe_merge *list,
                                  uint64_t count);

/* Accepts a zeroed one. */
void hr_merges_free(struct hr_merges *merges);

/*
 * Both of these merge the leftmost pair of the lowest rank until no pair has one. They work in
 * place, and return how many symbols are left.
 */

/* For up to HR_MERGE_FEW_MAX symbols, of a model in which an id stands for one text. */
uint32_t hr_merge_few(const struct hr_merges *merges, uint32_t *symbols, uint32_t count);

/* For any model and up to UINT32_MAX - 1 symbols, in O(n log n). */
uint32_t hr_merge_many(const struct hr_merges *merges, uint32_t *symbols, uint32_t count,
                       void *scratch);

/* The scratch memory that hr_merge_many() needs for each symbol. */
#define HR_MERGE_SCRATCH_BYTES 28

#endif
