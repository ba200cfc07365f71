#include "ops/fields/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/tar.h"

enum {
    FIVE_POWER_MAX = 27,      /* The last power of five below 2^63. */
    DECIDING_DIGITS_MAX = 768 /* No point halfway between two doubles has more. */
};

/* Beyond the length of any text, so that a larger exponent need not be told from it. */
#define EXPONENT_MAX ((int64_t)1 << 58)

/* The value is digits x 10^exponent, and a little more if is_cut. */
struct decimal {
    uint64_t digits;
    int64_t exponent;
    bool is_negative;
    bool is_cut;              /* A digit other than 0 did not fit. */
    struct hr_bytes mantissa; /* The digits as written, with any point. */
    int64_t last_exponent;    /* The power of ten that the last of those stands for. */
};

static bool is_digit(uint8_t character)
{
    return character >= '0' && character <= '9';
}

static bool is_word(struct hr_bytes text, const char *word)
{
    return hr_tar_same_extension(text, (struct hr_bytes){(const uint8_t *)word, strlen(word)});
}

/* Returns whether it was a minus. */
static bool take_sign(struct hr_bytes *text)
{
    if (!text->size || (*text->data != '-' && *text->data != '+'))
        return false;
    text->size--;
    return *text->data++ == '-';
}

static bool read_exponent(struct hr_bytes text, int64_t *exponent)
{
    bool is_negative = take_sign(&text);
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]))
            return false;
        *exponent = (int64_t)hr_min((uint64_t)*exponent * 10 + text.data[i] - '0', EXPONENT_MAX);
    }
    *exponent *= is_negative ? -1 : 1;
    return text.size > 0;
}

static bool read_decimal(struct hr_bytes text, struct decimal *number)
{
    *number = (struct decimal){.is_negative = take_sign(&text)};
    size_t at = 0, point = SIZE_MAX;
    uint64_t digits = 0;
    int64_t dropped = 0;
    for (; at < text.size; at++) {
        unsigned digit = text.data[at] - (unsigned)'0';
        if (digit > 9) {
            if (text.data[at] != '.' || point != SIZE_MAX)
                break;
            point = at;
        } else if (digits < UINT64_MAX / 10 ||
                   (digits == UINT64_MAX / 10 && digit <= UINT64_MAX % 10 && !dropped)) {
            digits = digits * 10 + digit;
        } else {
            dropped++;
            number->is_cut |= digit != 0;
        }
    }
    bool has_point = point != SIZE_MAX;
    if (at == has_point)
        return false;
    int64_t exponent = 0;
    if (at < text.size &&
        (hr_tar_lower(text.data[at]) != 'e' ||
         !read_exponent((struct hr_bytes){text.data + at + 1, text.size - at - 1}, &exponent)))
        return false;
    number->digits = digits;
    number->mantissa = (struct hr_bytes){text.data, at};
    number->last_exponent = exponent - (has_point ? (int64_t)(at - point - 1) : 0);
    number->exponent = number->last_exponent + dropped;
    return true;
}

bool hr_decimal_integer(struct hr_bytes text, struct hr_integer *integer)
{
    struct decimal number;
    if (!read_decimal(text, &number)) {
        *integer = (struct hr_integer){.bits = is_word(text, "true")};
        return integer->bits || is_word(text, "false");
    }
    uint64_t size = number.digits;
    for (; size && number.exponent < 0 && size % 10 == 0; number.exponent++)
        size /= 10;
    for (; size && number.exponent > 0 && size <= UINT64_MAX / 10; number.exponent--)
        size *= 10;
    bool is_negative = number.is_negative && size;
    *integer = (struct hr_integer){is_negative ? -size : size, is_negative};
    return !number.is_cut && (!size || !number.exponent) &&
           (!is_negative || size <= (uint64_t)INT64_MAX + 1);
}

static uint64_t power_of_five(unsigned exponent)
{
    static const uint64_t low[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
    static const uint64_t high[] = {1, 390625, 152587890625, 59604644775390625};
    return low[exponent % 8] * high[exponent / 8];
}

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* 10^n is 5^n x 2^n. The fives are applied exactly, in integers, so there is only one rounding. */
static double scale_exactly(uint64_t digits, int exponent)
{
    uint64_t fives = power_of_five((unsigned)abs(exponent));
    if (exponent >= 0)
        return (double)((unsigned __int128)digits * fives) * power_of_two(exponent);
    /* This makes the quotient 63 or 64 bits long. Its lowest bit then notes any remainder. */
    int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(fives);
    unsigned __int128 dividend = (unsigned __int128)digits << shift;
    uint64_t quotient = (uint64_t)(dividend / fives);
    quotient |= quotient * fives != (uint64_t)dividend;
    return (double)quotient * power_of_two(exponent - shift);
}

/* The copy has no decimal point, which is all that strtod() would ask the locale about. */
static double scale_with_strtod(const struct decimal *number)
{
    char copy[DECIDING_DIGITS_MAX + sizeof "1e-9223372036854775808"];
    size_t size = 0;
    int64_t exponent = number->last_exponent;
    bool is_cut = false;
    for (size_t i = 0; i < number->mantissa.size; i++) {
        char digit = (char)number->mantissa.data[i];
        if (digit == '.' || (digit == '0' && !size))
            continue;
        if (size < DECIDING_DIGITS_MAX) {
            copy[size++] = digit;
        } else {
            exponent++;
            is_cut |= digit != '0';
        }
    }
    (void)snprintf(copy + size, sizeof copy - size, "%ce%lld", is_cut ? '1' : '0',
                   (long long)exponent - 1);
    return strtod(copy, NULL);
}

static bool read_word(struct hr_bytes text, double *real)
{
    *real = is_word(text, "true");
    if (*real != 0 || is_word(text, "false"))
        return true;
    bool is_negative = take_sign(&text);
    bool is_infinite = is_word(text, "inf") || is_word(text, "infinity");
    *real = !is_infinite ? NAN : is_negative ? -INFINITY : INFINITY;
    return is_infinite || is_word(text, "nan");
}

bool hr_decimal_real(struct hr_bytes text, double *real)
{
    struct decimal number;
    if (!read_decimal(text, &number))
        return read_word(text, real);
    double size = 0;
    if (number.digits && (number.is_cut || llabs(number.exponent) > FIVE_POWER_MAX))
        size = scale_with_strtod(&number);
    else if (number.digits)
        size = number.exponent ? scale_exactly(number.digits, (int)number.exponent)
                               : (double)number.digits;
    *real = number.is_negative ? -size : size;
    return !isinf(size);
}
