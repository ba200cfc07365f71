/* The constants and rotations are those that define Fingerprint64; none has a meaning alone. */
#include "ops/tensor/fingerprint.h"

#include "base/numbers.h"

#define PRIME_0 0xc3a5c85c97cb3127U
#define PRIME_1 0xb492b66fbe98f273U
#define PRIME_2 0x9ae16a3b2f90404fU

enum { BLOCK_BYTES = 64, SEED = 81 };

struct pair {
    uint64_t first, second;
};

static uint64_t rotate_right(uint64_t word, unsigned bits)
{
    return word >> bits | word << (64 - bits);
}

static uint64_t fold(uint64_t word)
{
    return word ^ word >> 47;
}

static uint64_t merge(uint64_t first, uint64_t second, uint64_t factor)
{
    return fold((second ^ fold((first ^ second) * factor)) * factor) * factor;
}

static uint64_t of_up_to_16(const uint8_t *bytes, size_t size, uint64_t factor)
{
    if (size >= 8) {
        uint64_t head = hr_load64(bytes) + PRIME_2;
        uint64_t tail = hr_load64(bytes + size - 8);
        return merge(rotate_right(tail, 37) * factor + head,
                     (rotate_right(head, 25) + tail) * factor, factor);
    }
    if (size >= 4)
        return merge(size + 8 * (uint64_t)hr_load32(bytes), hr_load32(bytes + size - 4), factor);
    if (!size)
        return PRIME_2;
    uint64_t front = bytes[0] + 256 * (uint64_t)bytes[size / 2];
    uint64_t back = size + 4 * (uint64_t)bytes[size - 1];
    return fold(front * PRIME_2 ^ back * PRIME_0) * PRIME_2;
}

/* Two words from the front of a string and two from its back become two. */
static struct pair blend(struct pair front, struct pair back, uint64_t salt)
{
    return (struct pair){rotate_right(front.first + front.second, 43) +
                             rotate_right(back.first, 30) + back.second,
                         front.first + rotate_right(front.second + salt, 18) + back.first};
}

static uint64_t of_up_to_64(const uint8_t *bytes, size_t size, uint64_t factor)
{
    const uint8_t *end = bytes + size;
    uint64_t head = hr_load64(bytes) * (size <= 32 ? PRIME_1 : PRIME_2);
    struct pair outer =
        blend((struct pair){head, hr_load64(bytes + 8)},
              (struct pair){hr_load64(end - 8) * factor, hr_load64(end - 16) * PRIME_2}, PRIME_2);
    uint64_t hash = merge(outer.first, outer.second, factor);
    if (size <= 32)
        return hash;
    struct pair inner = blend((struct pair){hr_load64(bytes + 16) * factor, hr_load64(bytes + 24)},
                              (struct pair){(outer.first + hr_load64(end - 32)) * factor,
                                            (hash + hr_load64(end - 24)) * factor},
                              head);
    return merge(inner.first, inner.second, factor);
}

/* What is carried from block to block: a pair for each half of a block, and three more words. */
struct state {
    struct pair low, high;
    uint64_t x, y, z;
};

static struct pair absorb_half(const uint8_t *half, uint64_t sum, uint64_t turned)
{
    uint64_t last = hr_load64(half + 24);
    uint64_t start = sum + hr_load64(half);
    uint64_t total = start + hr_load64(half + 8) + hr_load64(half + 16);
    return (struct pair){total + last,
                         rotate_right(turned + start + last, 21) + rotate_right(total, 44) + start};
}

static inline struct state absorb(struct state old, const uint8_t *block, uint64_t factor,
                                  uint64_t weight)
{
    struct state next;
    next.z = rotate_right(old.x + old.y + old.low.first + hr_load64(block + 8), 37) * factor ^
             old.high.second * weight;
    next.y = rotate_right(old.y + old.low.second + hr_load64(block + 48), 42) * factor +
             old.low.first * weight + hr_load64(block + 40);
    next.x = rotate_right(old.z + old.high.first, 33) * factor;
    next.low = absorb_half(block, old.low.second * factor, next.z + old.high.first);
    next.high = absorb_half(block + 32, next.x + old.high.second, next.y + hr_load64(block + 16));
    return next;
}

static uint64_t of_blocks(const uint8_t *bytes, size_t size)
{
    struct state state = {.x = SEED * PRIME_2 + hr_load64(bytes), .y = SEED * PRIME_1 + 113};
    state.z = fold(state.y * PRIME_2 + 113) * PRIME_2;
    for (size_t at = 0; size - at > BLOCK_BYTES; at += BLOCK_BYTES)
        state = absorb(state, bytes + at, PRIME_1, 1);

    /* The last block ends with the string, so it may overlap the one before. */
    uint64_t factor = PRIME_1 + 2 * (state.z & 0xff);
    state.high.first += (size - 1) % BLOCK_BYTES;
    state.low.first += state.high.first;
    state.high.first += state.low.first;
    state = absorb(state, bytes + size - BLOCK_BYTES, factor, 9);
    uint64_t firsts = merge(state.low.first, state.high.first, factor);
    uint64_t seconds = merge(state.low.second, state.high.second, factor);
    return merge(firsts + fold(state.y) * PRIME_0 + state.z, seconds + state.x, factor);
}

uint64_t hr_fingerprint(struct hr_bytes string)
{
    uint64_t factor = PRIME_2 + 2 * string.size;
    if (string.size <= 16)
        return of_up_to_16(string.data, string.size, factor);
    if (string.size <= BLOCK_BYTES)
        return of_up_to_64(string.data, string.size, factor);
    return of_blocks(string.data, string.size);
}

/* The eight digits of a number below 10^8, as bytes from 0 to 9. Each step splits every lane in
 * two. */
static uint64_t eight_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

uint64_t hr_fingerprint_decimal(uint64_t magnitude, bool is_negative)
{
    const uint64_t group = 100000000, zeros = 0x3030303030303030;
    uint8_t text[4 * sizeof(uint64_t)]; /* Three groups of digits, and room for a sign. */
    uint8_t *end = text + sizeof text, *start = end;
    uint64_t digits;
    do {
        digits = eight_digits(magnitude % group);
        magnitude /= group;
        start -= sizeof digits;
        memcpy(start, &(uint64_t){digits | zeros}, sizeof digits);
    } while (magnitude);
    start += __builtin_ctzll(digits | (uint64_t)1 << 56) / 8; /* The last digit always stays. */
    start[-1] = '-';
    start -= is_negative;
    return hr_fingerprint((struct hr_bytes){start, (size_t)(end - start)});
}
