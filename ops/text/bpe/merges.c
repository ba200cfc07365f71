#include "ops/text/bpe/merges.h"

#include <stdlib.h>

enum { ID_BITS = 21, RANK_BITS = 22, BUCKET_ENTRIES = 4 };

/* Stands beside the ends of a word, and is in no merge. */
#define NO_SYMBOL (HR_BPE_ID_MAX + 1)
#define EMPTY UINT64_MAX

/* An entry is two ids and a rank, from the high bits down. A full bucket overflows to the next. */
struct hr_merge_bucket {
    uint64_t entries[BUCKET_ENTRIES];
};

static uint64_t pair_key(uint32_t left, uint32_t right)
{
    return ((uint64_t)left << ID_BITS | right) << RANK_BITS;
}

static uint64_t first_bucket(const struct hr_merges *merges, uint64_t key)
{
    return ((key >> RANK_BITS) * 0x9E3779B97F4A7C15 >> 32) * merges->bucket_count >> 32;
}

static uint64_t next_bucket(const struct hr_merges *merges, uint64_t bucket)
{
    return bucket + 1 == merges->bucket_count ? 0 : bucket + 1;
}

static void add(struct hr_merges *merges, uint64_t key, uint32_t rank)
{
    for (uint64_t bucket = first_bucket(merges, key);; bucket = next_bucket(merges, bucket)) {
        uint64_t *entries = merges->buckets[bucket].entries;
        for (int i = 0; i < BUCKET_ENTRIES; i++) {
            if (entries[i] == EMPTY || (entries[i] ^ key) >> RANK_BITS == 0) {
                entries[i] = key | rank;
                return;
            }
        }
    }
}

bool hr_merges_init(struct hr_merges *merges, const struct hr_bpe_merge *list, uint64_t count)
{
    merges->no_rank = (uint32_t)count;
    merges->bucket_count = count * 2 / 3 + 1;
    size_t bytes = merges->bucket_count * sizeof *merges->buckets;
    merges->buckets = aligned_alloc(sizeof *merges->buckets, bytes);
    merges->merged = calloc(count + 1, sizeof *merges->merged);
    if (!merges->buckets || !merges->merged)
        return false;
    memset(merges->buckets, 0xFF, bytes);
    for (uint32_t rank = 0; rank < count; rank++) {
        add(merges, pair_key(list[rank].left, list[rank].right), rank);
        merges->merged[rank] = list[rank].merged;
    }
    merges->merged[count] = HR_BPE_NO_ID;
    return true;
}

void hr_merges_free(struct hr_merges *merges)
{
    free(merges->buckets);
    free(merges->merged);
}

/* Whether a pair has a rank cannot be predicted, so only a full bucket leads to a branch. */
static inline uint32_t rank_of(const struct hr_merges *merges, uint32_t left, uint32_t right)
{
    uint64_t key = pair_key(left, right);
    for (uint64_t bucket = first_bucket(merges, key);; bucket = next_bucket(merges, bucket)) {
        /* The key cancels out of its own entry, and leaves high bits in any other. */
        const uint64_t *entries = merges->buckets[bucket].entries;
        uint64_t rank = hr_min(hr_min(entries[0] ^ key, entries[1] ^ key),
                               hr_min(entries[2] ^ key, entries[3] ^ key));
        if (__builtin_expect(entries[BUCKET_ENTRIES - 1] == EMPTY, 1) || rank < merges->no_rank)
            return (uint32_t)hr_min(rank, merges->no_rank);
    }
}

uint32_t hr_merge_few(const struct hr_merges *merges, uint32_t *symbols, uint32_t count)
{
    if (count < 2)
        return count;
    /* Symbols count from 1. pairs[i] is the rank of symbol i and its right neighbour, and then i.
     */
    enum { INDEX_BITS = 6, SIZE = 1 << INDEX_BITS };
    uint32_t ids[SIZE], pairs[SIZE];
    const uint32_t no_pair = merges->no_rank << INDEX_BITS;
    ids[0] = ids[count + 1] = NO_SYMBOL;
    for (uint32_t i = 1; i < count; i++) {
        ids[i] = symbols[i - 1];
        pairs[i] = rank_of(merges, symbols[i - 1], symbols[i]) << INDEX_BITS | i;
    }
    ids[count] = symbols[count - 1];

    uint64_t alive = UINT64_MAX >> (SIZE - 2 - count);
    for (;;) {
        uint32_t best = no_pair;
        for (uint32_t i = 1; i < count; i++)
            best = pairs[i] < best ? pairs[i] : best;
        if (best == no_pair)
            break;
        uint32_t at = best % SIZE, id = merges->merged[best >> INDEX_BITS];
        uint64_t after = alive & (UINT64_MAX - 1) << at;
        uint32_t gone = (uint32_t)__builtin_ctzll(after);
        uint32_t right = (uint32_t)__builtin_ctzll(after & (after - 1));
        uint32_t left = 63 - (uint32_t)__builtin_clzll(alive & ~(UINT64_MAX << at));
        alive ^= (uint64_t)1 << gone;
        ids[at] = id;
        pairs[gone] = no_pair;
        pairs[left] = rank_of(merges, ids[left], id) << INDEX_BITS | left;
        pairs[at] = rank_of(merges, id, ids[right]) << INDEX_BITS | at;
    }

    uint32_t kept = 0;
    for (alive ^= 1; alive & (alive - 1); alive &= alive - 1)
        symbols[kept++] = ids[__builtin_ctzll(alive)];
    return kept;
}

/* A binary heap of pairs, each a rank above the index of its left symbol. */
struct queue {
    uint64_t *pairs;
    uint64_t count;
};

static void rise(struct queue *queue, uint64_t hole, uint64_t pair)
{
    for (; hole > 0 && pair < queue->pairs[(hole - 1) / 2]; hole = (hole - 1) / 2)
        queue->pairs[hole] = queue->pairs[(hole - 1) / 2];
    queue->pairs[hole] = pair;
}

static uint64_t pop(struct queue *queue)
{
    uint64_t first = queue->pairs[0], last = queue->pairs[--queue->count], hole = 0;
    for (uint64_t child = 1; child < queue->count; hole = child, child = 2 * child + 1) {
        child += queue->pairs[child + 1] < queue->pairs[child];
        queue->pairs[hole] = queue->pairs[child];
    }
    rise(queue, hole, last);
    return first;
}

struct link {
    uint32_t left; /* UINT32_MAX at the start of the word. */
    uint32_t right;
    uint32_t rank; /* Of this symbol and the right one. */
};

/* A merge takes one pair out of the queue and puts two in, so it never holds more than two each. */
_Static_assert(HR_MERGE_SCRATCH_BYTES == 2 * sizeof(uint64_t) + sizeof(struct link), "");

static void note_pair(const struct hr_merges *merges, struct queue *queue, struct link *links,
                      uint32_t at, uint32_t rank)
{
    links[at].rank = rank;
    if (rank != merges->no_rank)
        rise(queue, queue->count++, (uint64_t)rank << 32 | at);
}

uint32_t hr_merge_many(const struct hr_merges *merges, uint32_t *symbols, uint32_t count,
                       void *scratch)
{
    struct queue queue = {.pairs = scratch};
    struct link *links = (struct link *)(queue.pairs + 2 * (uint64_t)count);
    for (uint32_t at = 0; at < count; at++) {
        links[at] = (struct link){at - 1, at + 1, merges->no_rank};
        if (at + 1 < count)
            note_pair(merges, &queue, links, at, rank_of(merges, symbols[at], symbols[at + 1]));
    }
    while (queue.count) {
        uint64_t pair = pop(&queue);
        uint32_t at = (uint32_t)pair, id = merges->merged[pair >> 32];
        /* Like tokenizers, take a pair for out of date only if it would now give another id. */
        if (merges->merged[links[at].rank] != id)
            continue;
        uint32_t left = links[at].left, gone = links[at].right, right = links[gone].right;
        symbols[at] = id;
        links[at].right = right;
        links[at].rank = links[gone].rank = merges->no_rank;
        if (left != UINT32_MAX)
            note_pair(merges, &queue, links, left, rank_of(merges, symbols[left], id));
        if (right != count) {
            links[right].left = at;
            note_pair(merges, &queue, links, at, rank_of(merges, id, symbols[right]));
        }
    }
    uint32_t kept = 0;
    for (uint32_t at = 0; at < count; at = links[at].right)
        symbols[kept++] = symbols[at];
    return kept;
}
