/* The portable varint kernels, and the choice among all of them. */
#include "ops/fields/example/varint_blocks.h"

enum { BLOCK_BYTES = 60 };

static inline uint64_t marks(const uint8_t *window)
{
    uint64_t goes_on = 0;
    for (size_t offset = 0; offset < HR_VARINT_WINDOW_BYTES; offset += 8) {
        /* The product collects the eight top bits in its highest byte. */
        uint64_t tops = hr_load64(window + offset) & 0x8080808080808080U;
        goes_on |= (tops * 0x0002040810204081U) >> 56 << offset;
    }
    return goes_on;
}

/* Pack the low 7 bits of each byte. */
static inline uint64_t join(uint64_t word)
{
    word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1;
    word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
    return (word & 0x000000000fffffffU) | (word & 0x0fffffff00000000U) >> 4;
}

int64_t *hr_varint_decode_wide(const uint8_t *window, uint64_t starts, int64_t *values)
{
    for (; starts; starts &= starts - 1) {
        const uint8_t *varint = window + __builtin_ctzll(starts);
        uint64_t word = hr_load64(varint);
        uint64_t ends = ~word & 0x8080808080808080U;
        uint64_t value = join(word & (ends - 1));
        if (!ends) {
            uint64_t ninth = varint[8];
            uint64_t tenth = varint[9];
            if (ninth & tenth & 0x80)
                return NULL;
            value |= (ninth & 0x7f) << 56 | (ninth >> 7 & tenth) << 63;
        }
        *values++ = (int64_t)value;
    }
    return values;
}

static inline int64_t *decode_narrow(const uint8_t *window, uint64_t starts, int64_t *values)
{
    for (; starts; starts &= starts - 1) {
        uint32_t word = hr_load32(window + __builtin_ctzll(starts));
        uint32_t ends = ~word & 0x80808080U;
        *values++ = (int64_t)join(word & (ends - 1));
    }
    return values;
}

static size_t count(const uint8_t *bytes, size_t size)
{
    return hr_varint_count_blocks(bytes, size, marks);
}

static size_t decode(const uint8_t *bytes, size_t size, int64_t *values)
{
    return hr_varint_decode_blocks(bytes, size, values, BLOCK_BYTES, marks, decode_narrow,
                                   hr_varint_decode_wide);
}

const struct hr_varint_kernels *hr_varint_kernels(enum hr_cpu_level level)
{
    static const struct hr_varint_kernels portable = {count, decode};
    switch (level) {
#ifdef __x86_64__
    case HR_CPU_AVX512:
        return hr_varint_kernels_avx512();
    case HR_CPU_AVX2:
        return hr_varint_kernels_avx2();
#endif
    default:
        return &portable;
    }
}
