/*
 * Random numbers and permutations. Every shuffled order is defined by these functions, and saved
 * positions depend on that order, so their results must never change.
 */
#ifndef HR_BASE_RANDOM_H
#define HR_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* SplitMix64. Any state is a good seed. */
struct hr_random {
    uint64_t state;
};

static inline uint64_t hr_scramble(uint64_t value)
{
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9U;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebU;
    return value ^ (value >> 31);
}

static inline uint64_t hr_random_bits(struct hr_random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    return hr_scramble(random->state);
}

/* Scale 64 random bits to [0, bound). The bias is below bound / 2^64. */
static inline uint64_t hr_scale(uint64_t bits, uint64_t bound)
{
    return (uint64_t)(((__uint128_t)bits * bound) >> 64);
}

static inline uint64_t hr_random_below(struct hr_random *random, uint64_t bound)
{
    return hr_scale(hr_random_bits(random), bound);
}

/* A key for one part of what key stands for, such as an epoch of a seed. */
static inline uint64_t hr_derive(uint64_t key, uint64_t part)
{
    return hr_scramble(hr_scramble(key + 0x9e3779b97f4a7c15U) ^ part);
}

/* Fold bytes into a key. For fingerprints, not for defence. */
uint64_t hr_derive_bytes(uint64_t key, const void *bytes, size_t size);

/* Shuffle uniformly, in place. */
void hr_shuffle_items(uint32_t *items, uint32_t count, uint64_t key);
void hr_shuffle_pointers(const uint8_t **items, uint32_t count, uint64_t key); /* The same way. */

/* A permutation of [0, count) that is computed, with no table. */
struct hr_permutation {
    uint64_t count;
    uint64_t key;
    unsigned low_bits;
    unsigned high_bits;
    unsigned rounds;
};

struct hr_permutation hr_permutation(uint64_t count, uint64_t key);
uint64_t hr_permute(const struct hr_permutation *permutation, uint64_t index);

#endif
