/*
 * The Huffman codes of a sequential JPEG's blocks (ITU-T T.81, F.2.2). Reading them is a chain of
 * table lookups that each wait for the last, so one lookup gives two coefficients where it can.
 */
#ifndef HR_OPS_IMAGE_HUFFMAN_H
#define HR_OPS_IMAGE_HUFFMAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HR_CODE_BITS_MAX = 16,
    HR_SHORT_CODE_BITS = 8,
    HR_PAIR_BITS = 11,
    /* The most that reading one block looks at: 64 codes with their values, and a word ahead. */
    HR_BLOCK_REACH_BYTES = 64 * 4 + 16
};

struct hr_codes {
    const uint8_t *counts; /* Of the codes of each length, from index 1. */
    const uint8_t *symbols;
    struct hr_code {
        uint8_t bits; /* 0 if the code is not among the short ones, or is none at all. */
        uint8_t symbol;
    } short_codes[1 << HR_SHORT_CODE_BITS];
};

/* Bits count values as well as codes, and steps are along the zigzag. Both are running totals. */
struct hr_pair {
    uint8_t first_bits, bits;
    uint8_t first_step, step;
    uint16_t first_mask, second_mask;
};

struct hr_ac_codes {
    struct hr_pair pairs[1 << HR_PAIR_BITS];
    struct hr_codes codes;
};

/* Bytes with no stuffing left in them. */
struct hr_bit_reader {
    const uint8_t *data;
    size_t position_bits;
};

/* The arrays are borrowed. They must be a table that libjpeg has accepted. */
void hr_codes_init(struct hr_codes *codes, const uint8_t *counts, const uint8_t *symbols);
void hr_ac_codes_init(struct hr_ac_codes *ac, const uint8_t *counts, const uint8_t *symbols);

/*
 * Add a block's DC difference to *level, and put its other coefficients into block, which is zeroed
 * and in natural order, or NULL. False if the bits are no code. It needs HR_CPU_AVX2.
 */
bool hr_read_block(struct hr_bit_reader *reader, const struct hr_codes *dc,
                   const struct hr_ac_codes *ac, int32_t *level, int16_t *block);

#endif
