#include "io/table/decimal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 8, BYTES = WORDS * sizeof(uint32_t), EXACT_POWER_MAX = 22 };

/* Divide by a billion, and return the remainder. */
static uint32_t take_nine_digits(uint32_t words[WORDS])
{
    uint64_t rest = 0;
    for (size_t i = WORDS; i-- > 0;) {
        rest = rest << 32 | words[i];
        words[i] = (uint32_t)(rest / 1000000000);
        rest %= 1000000000;
    }
    return (uint32_t)rest;
}

/* strtod() rounds correctly, and with no point in the text the locale does not matter. */
static double convert_by_text(uint32_t words[WORDS], bool is_negative, int32_t scale)
{
    for (size_t i = 0, carry = 1; is_negative && i < WORDS; i++) {
        words[i] = ~words[i] + (uint32_t)carry;
        carry &= words[i] == 0;
    }
    uint32_t nines[9];
    for (size_t i = 0; i < 9; i++)
        nines[i] = take_nine_digits(words);
    char text[112];
    for (size_t i = 0; i < 9; i++)
        (void)snprintf(text + 9 * i, 11, "%09u", nines[8 - i]);
    (void)snprintf(text + 81, sizeof text - 81, "e%lld", -(long long)scale);
    return is_negative ? -strtod(text, NULL) : strtod(text, NULL);
}

bool hr_decimal_convert(struct hr_bytes stored, bool is_big_endian, int32_t scale, void *out)
{
    bool is_negative = stored.size && stored.data[is_big_endian ? 0 : stored.size - 1] >= 0x80;
    uint8_t sign = is_negative ? 0xff : 0;
    union {
        uint8_t bytes[BYTES];
        uint32_t words[WORDS];
        int64_t low;
    } value;
    memset(&value, sign, sizeof value);
    size_t used = 0; /* Bytes below those that only repeat the sign. */
    for (size_t i = 0; i < stored.size; i++) {
        uint8_t byte = stored.data[is_big_endian ? stored.size - 1 - i : i];
        value.bytes[i % BYTES] = i < BYTES ? byte : value.bytes[i % BYTES];
        used = byte == sign ? used : i + 1;
    }
    bool is_small = used <= sizeof value.low && (value.low < 0) == is_negative;
    if (scale == 0) {
        memcpy(out, &value.low, sizeof value.low);
        return is_small;
    }
    /* One division is exact to the last bit if both of its sides are exact. */
    bool is_exact = is_small && value.low > -(1LL << 53) && value.low < 1LL << 53 && scale > 0 &&
                    scale <= EXACT_POWER_MAX;
    double power = 1;
    for (int32_t i = 0; is_exact && i < scale; i++)
        power *= 10;
    double real =
        is_exact ? (double)value.low / power : convert_by_text(value.words, is_negative, scale);
    memcpy(out, &real, sizeof real);
    return used <= BYTES;
}
