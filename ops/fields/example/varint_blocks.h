/*
 * The loop that every varint kernel shares.
 *
 * A run is cut into blocks of a fixed size, whatever it holds, and a block decodes the varints
 * that start in it. So no load waits for the block before, and the processor overlaps them. A
 * block sees a window of 64 bytes from its first, which covers the ends of its narrow varints
 * (4 bytes at most). A block with a wider varint takes a slower way.
 */
#ifndef HR_OPS_FIELDS_EXAMPLE_VARINT_BLOCKS_H
#define HR_OPS_FIELDS_EXAMPLE_VARINT_BLOCKS_H

#include "base/numbers.h"
#include "base/record.h"
#include "ops/fields/example/varint.h"

#define HR_ALWAYS_INLINE inline __attribute__((always_inline))

enum { HR_VARINT_WINDOW_BYTES = 64 };

_Static_assert(HR_VARINT_WINDOW_BYTES <= HR_RECORD_SLACK_BYTES, "a window may pass the run's end");

/* Bit i is the top bit of window[i], which says that its varint goes on. */
typedef uint64_t hr_varint_marks(const uint8_t *window);

/*
 * Decode the varint at window[i] for each bit i of starts. Returns where the next value goes,
 * or NULL if a varint is too long.
 */
typedef int64_t *hr_varint_block(const uint8_t *window, uint64_t starts, int64_t *values);

/* The two loops are inlined into each kernel, which makes their calls direct. */
static HR_ALWAYS_INLINE size_t hr_varint_count_blocks(const uint8_t *bytes, size_t size,
                                                      hr_varint_marks *marks)
{
    size_t count = 0;
    for (; size > HR_VARINT_WINDOW_BYTES; size -= HR_VARINT_WINDOW_BYTES) {
        count += (size_t)__builtin_popcountll(~marks(bytes));
        bytes += HR_VARINT_WINDOW_BYTES;
    }
    if (size)
        count += (size_t)__builtin_popcountll(~marks(bytes) << (HR_VARINT_WINDOW_BYTES - size));
    return count;
}

/* block_bytes is at most 61, so that a narrow varint ends inside the window. */
static HR_ALWAYS_INLINE size_t hr_varint_decode_blocks(const uint8_t *bytes, size_t size,
                                                       int64_t *values, size_t block_bytes,
                                                       hr_varint_marks *marks,
                                                       hr_varint_block *decode_narrow,
                                                       hr_varint_block *decode_wide)
{
    if (size == 0)
        return 0;
    /* From here on, every varint that starts in the run also ends in it. */
    if (bytes[size - 1] >= 0x80)
        return SIZE_MAX;

    int64_t *next = values;
    uint64_t goes_on_before = 0;
    uint64_t goes_on_ahead = marks(bytes);
    for (size_t offset = 0; offset < size; offset += block_bytes) {
        const uint8_t *window = bytes + offset;
        uint64_t goes_on = goes_on_ahead;
        size_t block_size = hr_min(size - offset, block_bytes);
        uint64_t starts = ~(goes_on << 1 | goes_on_before) & (((uint64_t)1 << block_size) - 1);
        goes_on_before = goes_on >> (block_bytes - 1) & 1;
        /* A block early, since the processor may hold loads back behind this block's stores. */
        goes_on_ahead = marks(window + block_size);

        uint64_t goes_on_twice = goes_on & goes_on >> 1;
        if (!(starts & goes_on_twice & goes_on_twice >> 2)) {
            next = decode_narrow(window, starts, next);
            continue;
        }
        next = decode_wide(window, starts, next);
        if (!next)
            return SIZE_MAX;
    }
    return (size_t)(next - values);
}

int64_t *hr_varint_decode_wide(const uint8_t *window, uint64_t starts, int64_t *values);

#ifdef __x86_64__
HR_TARGET_AVX2 int64_t *hr_varint_decode_wide_avx2(const uint8_t *window, uint64_t starts,
                                                   int64_t *values);
const struct hr_varint_kernels *hr_varint_kernels_avx2(void);
#endif
/* Defined on x86-64, and where a test emulates its instructions. */
const struct hr_varint_kernels *hr_varint_kernels_avx512(void);

#endif
