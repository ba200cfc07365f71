#include "ops/group/bins.h"

#include <string.h>

enum { WORD_BITS = 32 };

#define NO_BIN UINT32_MAX

/* With a word to spare, so that a search may start just past the last bit. */
static uint32_t words_for(uint32_t bits)
{
    return bits / WORD_BITS + 1;
}

static uint32_t bit(uint32_t index)
{
    return (uint32_t)1 << index % WORD_BITS;
}

/* The word that holds a bit, without the bits below it. */
static uint32_t bits_from(const uint32_t *words, uint32_t index)
{
    return words[index / WORD_BITS] & -bit(index);
}

uint64_t hr_bins_words(uint32_t capacity, uint32_t bins_max)
{
    uint32_t mark_words = words_for(capacity);
    return (uint64_t)mark_words + words_for(mark_words) + capacity + 1 + bins_max;
}

struct hr_bins hr_bins_start(uint32_t *words, uint32_t capacity, uint32_t bins_max)
{
    uint32_t mark_words = words_for(capacity);
    struct hr_bins bins = {.marks = words, .top_words = words_for(mark_words)};
    bins.marked_words = bins.marks + mark_words;
    bins.next = bins.marked_words + bins.top_words;
    bins.heads = bins.next + bins_max;
    memset(words, 0, (mark_words + bins.top_words) * sizeof *words);
    return bins;
}

void hr_bins_put(struct hr_bins *bins, uint32_t bin, uint32_t room)
{
    uint32_t word = room / WORD_BITS;
    bins->next[bin] = bins->marks[word] & bit(room) ? bins->heads[room] : NO_BIN;
    bins->heads[room] = bin;
    bins->marks[word] |= bit(room);
    bins->marked_words[word / WORD_BITS] |= bit(word);
}

bool hr_bins_take(struct hr_bins *bins, uint32_t length, uint32_t *bin, uint32_t *room)
{
    uint32_t word = length / WORD_BITS;
    uint32_t marks = bits_from(bins->marks, length);
    if (!marks) {
        uint32_t top = (word + 1) / WORD_BITS;
        uint32_t words = bits_from(bins->marked_words, word + 1);
        while (!words && ++top < bins->top_words)
            words = bins->marked_words[top];
        if (!words)
            return false;
        word = top * WORD_BITS + (uint32_t)__builtin_ctz(words);
        marks = bins->marks[word];
    }
    *room = word * WORD_BITS + (uint32_t)__builtin_ctz(marks);
    *bin = bins->heads[*room];
    bins->heads[*room] = bins->next[*bin];
    if (bins->next[*bin] == NO_BIN && !(bins->marks[word] &= ~bit(*room)))
        bins->marked_words[word / WORD_BITS] &= ~bit(word);
    return true;
}
