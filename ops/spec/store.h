/*
 * Making items of a feature's column from stored values: converted to its type, after any hash,
 * modulo or log1p. The feature must read the values' kind, as hr_spec_reads() tells. Nothing but
 * the items is written, and nothing needs to be aligned but strings.
 *
 * A call for one value returns false if it does not fit, and the item is then unspecified.
 */
#ifndef HR_OPS_SPEC_STORE_H
#define HR_OPS_SPEC_STORE_H

#include "base/numbers.h"
#include "ops/spec/spec.h"
#include "ops/tensor/fingerprint.h"
#include "ops/tensor/logarithm.h"

/* With a constant size, a copy is one move and no call. */
static HR_ALWAYS_INLINE void hr_copy_number(const struct hr_spec *spec, const void *item, void *out)
{
    if (spec->item_size == 8)
        memcpy(out, item, 8);
    else if (spec->item_size == 4)
        memcpy(out, item, 4);
    else if (spec->item_size == 2)
        memcpy(out, item, 2);
    else
        memcpy(out, item, 1);
}

/* An integer's low bytes are the item, since we are little-endian. */
static HR_ALWAYS_INLINE void hr_store_low_bytes(const struct hr_spec *spec, uint64_t bits,
                                                void *out)
{
    hr_copy_number(spec, &bits, out);
}

/* value % divisor with no division. The quotient from the reciprocal is at most 1 too low. */
static HR_ALWAYS_INLINE uint64_t hr_remainder(uint64_t value, uint64_t divisor, uint64_t reciprocal)
{
    uint64_t rest = value - (uint64_t)((unsigned __int128)value * reciprocal >> 64) * divisor;
    return hr_min(rest, rest - divisor);
}

static HR_ALWAYS_INLINE void hr_store_hash(const struct hr_spec *spec, uint64_t hash, void *out)
{
    hr_store_low_bytes(spec, hr_remainder(hash, spec->buckets, spec->reciprocal), out);
}

static HR_ALWAYS_INLINE bool hr_store_string(const struct hr_spec *spec, struct hr_bytes string,
                                             void *out)
{
    if (spec->buckets)
        hr_store_hash(spec, hr_fingerprint(string), out);
    else
        memcpy(out, &string, sizeof string);
    return true;
}

static HR_ALWAYS_INLINE bool hr_store_real(const struct hr_spec *spec, double value, void *out)
{
    if (spec->takes_log) {
        value = spec->log_clamps && value < 0 ? 0 : value + spec->log_offset;
        if (value <= -1)
            return false;
        value = hr_log1p(value);
    }
    return hr_store_float(spec->type, value, out);
}

/* bits is an int64_t, or with is_unsigned a uint64_t. */
static HR_ALWAYS_INLINE bool hr_store_integer(const struct hr_spec *spec, uint64_t bits,
                                              bool is_unsigned, void *out)
{
    bool is_negative = !is_unsigned && (int64_t)bits < 0;
    if (spec->buckets) {
        hr_store_hash(spec, hr_fingerprint_decimal(is_negative ? -bits : bits, is_negative), out);
    } else if (spec->modulus) {
        /* For a negative value, ~bits is -1 - value. */
        uint64_t rest = hr_remainder(is_negative ? ~bits : bits, spec->modulus, spec->reciprocal);
        hr_store_low_bytes(spec, is_negative ? spec->modulus - 1 - rest : rest, out);
    } else if (spec->type == HR_FLOAT32 && !spec->takes_log) {
        /* By way of a double, it would be rounded twice. */
        float single = is_unsigned ? (float)bits : (float)(int64_t)bits;
        memcpy(out, &single, sizeof single);
    } else if (hr_type_is_float(spec->type)) {
        return hr_store_real(spec, is_unsigned ? (double)bits : (double)(int64_t)bits, out);
    } else {
        hr_store_low_bytes(spec, bits, out);
        if (is_unsigned && bits > INT64_MAX)
            return spec->type == HR_UINT64;
        return bits - spec->range.lowest <= spec->range.width;
    }
    return true;
}

/* One stored item of any type. */
static HR_ALWAYS_INLINE bool hr_store_item(const struct hr_spec *spec, enum hr_type type,
                                           const void *item, void *out)
{
    const uint8_t *bytes = item;
    int64_t integer;
    switch (type) {
    case HR_BYTES:
        return hr_store_string(spec, *(const struct hr_bytes *)item, out);
    case HR_FLOAT16:
    case HR_FLOAT32:
    case HR_FLOAT64:
        if (type != spec->type || spec->takes_log)
            return hr_store_real(spec, hr_load_float(type, item), out);
        hr_copy_number(spec, item, out);
        return true;
    case HR_UINT64:
        return hr_store_integer(spec, hr_load64(item), true, out);
    case HR_INT64:
        integer = (int64_t)hr_load64(item);
        break;
    case HR_INT32:
    case HR_UINT32:
        integer = type == HR_INT32 ? (int64_t)(int32_t)hr_load32(item) : (int64_t)hr_load32(item);
        break;
    case HR_INT16:
    case HR_UINT16:
        integer = bytes[0] | bytes[1] << 8;
        integer = type == HR_INT16 ? (int16_t)integer : integer;
        break;
    default:
        integer = type == HR_INT8 ? (int8_t)bytes[0] : bytes[0];
    }
    return hr_store_integer(spec, (uint64_t)integer, false, out);
}

/* Many items. Returns count, or the index of the first that does not fit. */
size_t hr_store_items(const struct hr_spec *spec, enum hr_type type, const void *items,
                      size_t count, void *out);

/* Say why a stored item does not fit. */
void hr_blame_item(struct hr_error *error, const struct hr_spec *spec, enum hr_type type,
                   const void *item);

#endif
