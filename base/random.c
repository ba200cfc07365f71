#include "base/random.h"

#include <string.h>

#include "base/numbers.h"

uint64_t hr_derive_bytes(uint64_t key, const void *bytes, size_t size)
{
    key = hr_derive(key, size);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const uint8_t *)bytes + at, hr_min(size - at, sizeof word));
        key = hr_derive(key, word);
    }
    return key;
}

static inline void swap(uint8_t *items, size_t item_size, uint64_t a, uint64_t b)
{
    uint64_t kept;
    memcpy(&kept, items + a * item_size, item_size);
    memmove(items + a * item_size, items + b * item_size, item_size);
    memcpy(items + b * item_size, &kept, item_size);
}

__attribute__((always_inline)) static inline void shuffle(void *items, size_t item_size,
                                                          uint32_t count, uint64_t key)
{
    struct hr_random random = {key};
    /* Scaling uses the top bits of a draw; what it leaves over serves a second swap. */
    for (uint64_t left = count; left > 1; left -= 2) {
        uint64_t bits = hr_random_bits(&random);
        swap(items, item_size, left - 1, hr_scale(bits, left));
        swap(items, item_size, left - 2, hr_scale(bits * left, left - 1));
    }
}

void hr_shuffle_items(uint32_t *items, uint32_t count, uint64_t key)
{
    shuffle(items, sizeof *items, count, key);
}

void hr_shuffle_pointers(const uint8_t **items, uint32_t count, uint64_t key)
{
    shuffle((void *)items, sizeof *items, count, key);
}

struct hr_permutation hr_permutation(uint64_t count, uint64_t key)
{
    unsigned bits = 4;
    while (bits < 64 && count > (uint64_t)1 << bits)
        bits++;
    /* A Feistel network on a few bits needs many rounds before every order is equally likely. */
    return (struct hr_permutation){count, key, bits / 2, bits - bits / 2, bits < 12 ? 12 : 3};
}

uint64_t hr_permute(const struct hr_permutation *permutation, uint64_t index)
{
    uint64_t low_mask = ((uint64_t)1 << permutation->low_bits) - 1;
    uint64_t high_mask = ((uint64_t)1 << permutation->high_bits) - 1;
    /* The network permutes a power of two. Following a cycle until it is back in range leaves a
     * permutation of the range. Halves are added, since XOR would give even permutations only. */
    do {
        uint64_t low = index & low_mask;
        uint64_t high = index >> permutation->low_bits;
        struct hr_random keys = {permutation->key};
        for (unsigned round = 0; round < permutation->rounds; round++) {
            uint64_t key = hr_random_bits(&keys);
            high = (high + hr_scramble(key + low)) & high_mask;
            low = (low + hr_scramble(~key + high)) & low_mask;
        }
        index = high << permutation->low_bits | low;
    } while (index >= permutation->count);
    return index;
}
