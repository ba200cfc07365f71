/* Merging a long word, with a queue of its pairs as in tokenizers. */
#include "ops/text/bpe/merges.h"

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
    if (rank != merges->ranks.none)
        rise(queue, queue->count++, (uint64_t)rank << 32 | at);
}

uint32_t hr_merge_long(const struct hr_merges *merges, uint32_t *symbols, uint32_t count,
                       void *scratch)
{
    struct queue queue = {.pairs = scratch};
    struct link *links = (struct link *)(queue.pairs + 2 * (uint64_t)count);
    for (uint32_t at = 0; at < count; at++) {
        links[at] = (struct link){at - 1, at + 1, merges->ranks.none};
        if (at + 1 < count)
            note_pair(merges, &queue, links, at,
                      hr_rank_of(&merges->ranks, symbols[at], symbols[at + 1]));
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
        links[at].rank = links[gone].rank = merges->ranks.none;
        if (left != UINT32_MAX)
            note_pair(merges, &queue, links, left, hr_rank_of(&merges->ranks, symbols[left], id));
        if (right != count) {
            links[right].left = at;
            note_pair(merges, &queue, links, at, hr_rank_of(&merges->ranks, id, symbols[right]));
        }
    }
    uint32_t kept = 0;
    for (uint32_t at = 0; at < count; at = links[at].right)
        symbols[kept++] = symbols[at];
    return kept;
}
