/*
 * Each merge in a word waits for the ranks of the two pairs that the last one made, and those often
 * come from main memory. So the words advance together, by one merge a round, and all the ranks of
 * a round are prefetched before any is read.
 *
 * Symbols keep their indexes, and a bit of alive says which are left. pairs[i] holds the rank of
 * symbol i and its right neighbour, above i itself, so the least of them is the next to merge.
 */
#include "ops/text/bpe/merges.h"

#define STEP static inline __attribute__((always_inline))

/* Stands at index count, and at -1, which wraps around to the last index. It is in no merge. */
#define NO_SYMBOL (HR_BPE_ID_MAX + 1)
#define NO_PAIR INT32_MAX

enum { INDEX_BITS = 6, INDEXES = 1 << INDEX_BITS, SCANNED_AT_ONCE = 16 };

_Static_assert(INDEXES == HR_SHORT_SYMBOLS_MAX + 2, "A word has room for its two ends");

struct lookup {
    uint64_t key;
    const uint64_t *entry;
};

/* The two pairs that a merge made. */
struct lookups {
    struct lookup left, right;
    uint32_t left_index, right_index;
};

STEP int32_t pair_of(uint32_t rank, uint32_t index)
{
    return (int32_t)(rank << INDEX_BITS | index);
}

STEP void start(const struct hr_merges *merges, struct hr_short_word *word)
{
    uint32_t count = word->count;
    word->alive = UINT64_MAX >> (INDEXES - 1 - count);
    word->symbols[count] = word->symbols[INDEXES - 1] = NO_SYMBOL;
    for (uint32_t i = 0; i < SCANNED_AT_ONCE; i++)
        word->pairs[(count & -SCANNED_AT_ONCE) + i] = NO_PAIR;
    word->pairs[(count - 1) % INDEXES] = NO_PAIR;
    for (uint32_t i = 0; i + 1 < count; i++) {
        uint32_t left = word->symbols[i], right = word->symbols[i + 1];
        uint32_t row = left - merges->first_common_id, column = right - merges->first_common_id;
        uint32_t rank = (row | column) < HR_COMMON_IDS ? merges->common_ranks[row][column]
                                                       : hr_rank_of(&merges->ranks, left, right);
        word->pairs[i] = pair_of(rank, i);
    }
}

STEP int32_t least_of(const int32_t *pairs, int32_t least)
{
    for (int i = 0; i < SCANNED_AT_ONCE; i++)
        least = pairs[i] < least ? pairs[i] : least;
    return least;
}

/* False if nothing is left to merge. */
STEP bool choose(const struct hr_merges *merges, struct hr_short_word *word)
{
    int32_t best = least_of(word->pairs, NO_PAIR);
    for (uint32_t i = SCANNED_AT_ONCE; i < word->count; i += SCANNED_AT_ONCE)
        best = least_of(word->pairs + i, best);
    word->best = (uint32_t)best;
    uint32_t rank = (uint32_t)hr_min(word->best >> INDEX_BITS, merges->ranks.none);
    __builtin_prefetch(&merges->merged[rank]);
    return rank != merges->ranks.none;
}

STEP struct lookup look_up(const struct hr_merges *merges, uint32_t left, uint32_t right)
{
    uint64_t key = hr_pair_key(left, right);
    const uint64_t *entry = hr_ranks_entry(&merges->ranks, key);
    __builtin_prefetch(entry);
    return (struct lookup){key, entry};
}

STEP struct lookups merge(const struct hr_merges *merges, struct hr_short_word *word)
{
    uint32_t at = word->best % INDEXES, id = merges->merged[word->best >> INDEX_BITS];
    uint64_t after = word->alive & (UINT64_MAX - 1) << at;
    uint64_t before = word->alive ^ after ^ (uint64_t)1 << at;
    uint32_t gone = (uint32_t)__builtin_ctzll(after);
    uint32_t right = (uint32_t)__builtin_ctzll(after & (after - 1));
    uint32_t left = (62 - (uint32_t)__builtin_clzll(2 * before + 1)) % INDEXES;
    word->alive ^= (uint64_t)1 << gone;
    word->symbols[at] = id;
    word->pairs[gone] = NO_PAIR;
    return (struct lookups){look_up(merges, word->symbols[left], id),
                            look_up(merges, id, word->symbols[right]), left, at};
}

STEP void note(const struct hr_merges *merges, struct hr_short_word *word, struct lookup lookup,
               uint32_t index)
{
    word->pairs[index] = pair_of(hr_ranks_read(&merges->ranks, lookup.entry, lookup.key), index);
}

STEP void finish(struct hr_short_word *word)
{
    uint32_t count = 0;
    for (uint64_t alive = word->alive; alive & (alive - 1); alive &= alive - 1)
        word->symbols[count++] = word->symbols[__builtin_ctzll(alive)];
    word->count = count;
}

STEP void merge_words(const struct hr_merges *shared, struct hr_short_word *words, uint32_t count)
{
    const struct hr_merges merges = *shared; /* No store can alias a copy. */
    struct hr_short_word *active[HR_SHORT_WORDS_MAX];
    struct lookups lookups[HR_SHORT_WORDS_MAX];
    for (uint32_t i = 0; i < count; i++) {
        start(&merges, &words[i]);
        active[i] = &words[i];
    }
    for (uint64_t active_count = count; active_count;) {
        uint64_t kept = 0;
        for (uint64_t i = 0; i < active_count; i++) {
            struct hr_short_word *word = active[kept] = active[i];
            kept += choose(&merges, word);
        }
        active_count = kept;
        for (uint64_t i = 0; i < active_count; i++)
            lookups[i] = merge(&merges, active[i]);
        for (uint64_t i = 0; i < active_count; i++) {
            note(&merges, active[i], lookups[i].left, lookups[i].left_index);
            note(&merges, active[i], lookups[i].right, lookups[i].right_index);
        }
    }
    for (uint32_t i = 0; i < count; i++)
        finish(&words[i]);
}

#ifdef __x86_64__
/* The same code, in which the compiler then finds the least pair with a few instructions. */
HR_TARGET_AVX2 static void merge_words_avx2(const struct hr_merges *merges,
                                            struct hr_short_word *words, uint32_t count)
{
    merge_words(merges, words, count);
}
#endif

void hr_merge_short(const struct hr_merges *merges, struct hr_short_word *words, uint32_t count,
                    enum hr_cpu_level level)
{
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2) {
        merge_words_avx2(merges, words, count);
        return;
    }
#endif
    (void)level;
    merge_words(merges, words, count);
}
