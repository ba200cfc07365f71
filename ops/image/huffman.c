#include "ops/image/huffman.h"

#include "base/cpu.h"
#include "base/numbers.h"

#ifdef __x86_64__

enum {
    LAST = 63,
    SIXTEEN_ZEROS = 0xf0,
    END_STEP = 64,
    LONG_STEP = UINT8_MAX, /* Marks a code that does not fit the table of pairs. */
    INDEX_COUNT = LAST + END_STEP
};

/* How far before the block's end each step of the zigzag is. Steps past the end land on it. */
static const uint8_t before_end[INDEX_COUNT] = {
    63, 62, 55, 47, 54, 61, 60, 53, 46, 39, 31, 38, 45, 52, 59, 58, 51, 44, 37, 30, 23, 15,
    22, 29, 36, 43, 50, 57, 56, 49, 42, 35, 28, 21, 14, 7,  6,  13, 20, 27, 34, 41, 48, 40,
    33, 26, 19, 12, 5,  4,  11, 18, 25, 32, 24, 17, 10, 3,  2,  9,  16, 8,  1,  0};

/* ---- Tables ---- */

void hr_codes_init(struct hr_codes *codes, const uint8_t *counts, const uint8_t *symbols)
{
    *codes = (struct hr_codes){.counts = counts, .symbols = symbols};
    struct hr_code *out = codes->short_codes;
    for (unsigned bits = 1; bits <= HR_SHORT_CODE_BITS; bits++) {
        for (const uint8_t *end = symbols + counts[bits]; symbols < end; symbols++) {
            for (size_t i = 0; i < 1U << (HR_SHORT_CODE_BITS - bits); i++)
                *out++ = (struct hr_code){(uint8_t)bits, *symbols};
        }
    }
}

static struct hr_pair alone(unsigned code_bits, unsigned symbol)
{
    unsigned value_bits = symbol & 15;
    uint8_t bits = (uint8_t)(code_bits + value_bits);
    uint8_t step = value_bits || symbol == SIXTEEN_ZEROS ? (uint8_t)((symbol >> 4) + 1) : END_STEP;
    return (struct hr_pair){bits, bits, step, step, (uint16_t)((1U << value_bits) - 1), 0};
}

static struct hr_pair *repeat(struct hr_pair *out, struct hr_pair pair, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i, &pair, sizeof pair);
    return out + count;
}

/* An entry for each way in which spare_bits may go on after first. */
static void list_seconds(const struct hr_codes *codes, struct hr_pair first, unsigned spare_bits,
                         struct hr_pair *out)
{
    struct hr_pair *last = out + (1U << spare_bits);
    const uint8_t *symbol = codes->symbols;
    for (unsigned bits = 1; bits <= spare_bits; bits++) {
        for (const uint8_t *end = symbol + codes->counts[bits]; symbol < end; symbol++) {
            struct hr_pair second = alone(bits, *symbol);
            struct hr_pair pair = first;
            pair.bits += second.bits;
            pair.step += second.step;
            pair.second_mask = second.first_mask;
            out = repeat(out, pair, 1U << (spare_bits - bits));
        }
    }
    repeat(out, first, (size_t)(last - out));
}

void hr_ac_codes_init(struct hr_ac_codes *ac, const uint8_t *counts, const uint8_t *symbols)
{
    hr_codes_init(&ac->codes, counts, symbols);
    struct hr_pair *out = ac->pairs;
    for (unsigned bits = 1; bits <= HR_PAIR_BITS; bits++) {
        size_t count = 1U << (HR_PAIR_BITS - bits);
        for (const uint8_t *end = symbols + counts[bits]; symbols < end; symbols++, out += count) {
            struct hr_pair first = alone(bits, *symbols);
            if (first.step == END_STEP || first.bits >= HR_PAIR_BITS) {
                repeat(out, first, count);
                continue;
            }
            list_seconds(&ac->codes, first, HR_PAIR_BITS - first.bits, out);
            for (size_t done = 1U << (HR_PAIR_BITS - first.bits); done < count; done *= 2)
                memcpy(out + done, out, done * sizeof *out);
        }
    }
    repeat(out, (struct hr_pair){.step = LONG_STEP},
           (size_t)(ac->pairs + HR_COUNT_OF(ac->pairs) - out));
}

/* ---- Reading ---- */

#define IN_LINE HR_TARGET_AVX2 __attribute__((always_inline)) static inline

/* At least 57 bits, from the top down. */
IN_LINE uint64_t peek(const uint8_t *data, size_t position_bits)
{
    return __builtin_bswap64(hr_load64(data + position_bits / 8)) << position_bits % 8;
}

static struct hr_code search(const struct hr_codes *codes, uint64_t window)
{
    uint64_t first_code = 0;
    const uint8_t *symbols = codes->symbols;
    for (unsigned bits = 1; bits <= HR_CODE_BITS_MAX; bits++) {
        uint64_t index = (window >> (64 - bits)) - first_code;
        if (index < codes->counts[bits])
            return (struct hr_code){(uint8_t)bits, symbols[index]};
        symbols += codes->counts[bits];
        first_code = (first_code + codes->counts[bits]) * 2;
    }
    return (struct hr_code){0};
}

/* Of the value that ends after so many bits. A leading zero means that it is negative. */
IN_LINE int32_t value_at(uint64_t window, unsigned bits, int32_t mask)
{
    int32_t raw = (int32_t)(window >> (-bits & 63) & (uint32_t)mask);
    return raw - (mask & (2 * raw - mask) >> 31);
}

/* Store the second coefficient first: if there is none, it is a zero that the first overwrites. */
IN_LINE void put(int16_t *block, size_t index, const struct hr_pair *pair, uint64_t window)
{
    int16_t *end = block + LAST;
    *(end - before_end[index + pair->step]) =
        (int16_t)value_at(window, pair->bits, pair->second_mask);
    *(end - before_end[index + pair->first_step]) =
        (int16_t)value_at(window, pair->first_bits, pair->first_mask);
}

IN_LINE bool read_ac(struct hr_bit_reader *reader, const struct hr_ac_codes *ac, int16_t *block,
                     bool keeps)
{
    const uint8_t *data = reader->data;
    size_t position_bits = reader->position_bits;
    for (size_t index = 0; index < LAST;) {
        uint64_t window = peek(data, position_bits);
        const struct hr_pair *pair = &ac->pairs[window >> (64 - HR_PAIR_BITS)];
        while (index + pair->step < LAST) {
            /* From the old window, so that the lookup need not wait for the new one. */
            const struct hr_pair *next = &ac->pairs[window << pair->bits >> (64 - HR_PAIR_BITS)];
            if (keeps)
                put(block, index, pair, window);
            index += pair->step;
            position_bits += pair->bits;
            window = peek(data, position_bits);
            pair = next;
        }

        struct hr_pair last = *pair;
        if (last.step == LONG_STEP) {
            struct hr_code code = search(&ac->codes, window);
            if (!code.bits)
                return false;
            last = alone(code.bits, code.symbol);
        }
        /* If the first ends the block, what seemed to be a second belongs to the next block. */
        bool is_pair = index + last.first_step < LAST;
        last.bits = is_pair ? last.bits : last.first_bits;
        last.step = is_pair ? last.step : last.first_step;
        if (keeps)
            put(block, index, &last, window);
        index += last.step;
        position_bits += last.bits;
    }
    reader->position_bits = position_bits;
    return true;
}

HR_TARGET_AVX2 bool hr_read_block(struct hr_bit_reader *reader, const struct hr_codes *dc,
                                  const struct hr_ac_codes *ac, int32_t *level, int16_t *block)
{
    uint64_t window = peek(reader->data, reader->position_bits);
    struct hr_code code = dc->short_codes[window >> (64 - HR_SHORT_CODE_BITS)];
    if (!code.bits && !(code = search(dc, window)).bits)
        return false;
    *level += value_at(window, code.bits + code.symbol, (1 << code.symbol) - 1);
    reader->position_bits += code.bits + code.symbol;
    return block ? read_ac(reader, ac, block, true) : read_ac(reader, ac, NULL, false);
}

#endif
