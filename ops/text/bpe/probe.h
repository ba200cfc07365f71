/* Looking many words up in the cache: the two loops in which most of the time goes. */
#ifndef HR_OPS_TEXT_BPE_PROBE_H
#define HR_OPS_TEXT_BPE_PROBE_H

#include "base/cpu.h"
#include "ops/text/bpe/cache.h"
#include "ops/text/split/splitter.h"

/* Some words of a text. After the last of them comes a key that is zero, as a long word's is. */
struct hr_probes {
    struct hr_pieces pieces;
    union hr_word_key keys[HR_PIECES_MAX + HR_PIECES_SLACK];
    uint32_t offsets[HR_PIECES_MAX + HR_PIECES_SLACK]; /* Of their buckets. */
};

struct hr_prober {
    /* Fill in the keys and offsets, and prefetch the buckets. */
    void (*prepare)(const struct hr_word_cache *cache, struct hr_probes *probes);

    /*
     * From one word on, add the ids that lie in the first slots of their buckets to *ids, and move
     * that on. Returns the index of the first word that has none there, or the number of words.
     */
    uint64_t (*copy_hits)(const struct hr_word_cache *cache, const struct hr_probes *probes,
                          uint64_t first, uint32_t **ids);
};

struct hr_prober hr_prober_choose(enum hr_cpu_level level);

#endif
