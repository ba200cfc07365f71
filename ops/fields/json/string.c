/* JSON's strings. Most of the bytes of text data pass through here. */
#include "base/numbers.h"
#include "base/record.h"
#include "ops/fields/json/scanner.h"
#include "ops/fields/json/utf8.h"
#include "ops/tensor/convert.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { UNICODE_ESCAPE_BYTES = 6, REPLACEMENT_CHARACTER = 0xfffd };

_Static_assert(HR_JSON_SPILL_BYTES <= HR_RECORD_SLACK_BYTES, "a block may start at the last byte");

/* ---- Escapes ---- */

/* What the letter after a backslash stands for, or 0. */
static const uint8_t short_escapes[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                           ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

/* The UTF-16 unit of a \uXXXX, or -1. */
static int32_t read_unit(const uint8_t *at, const uint8_t *end)
{
    if (end - at < UNICODE_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return -1;
    uint32_t unit = 0;
    bool is_hex = true;
    for (int i = 2; i < UNICODE_ESCAPE_BYTES; i++) {
        is_hex &= ((uint8_t)(at[i] - '0') < 10) | ((uint8_t)((at[i] | 0x20) - 'a') < 6);
        unit = unit << 4 | ((at[i] & 0xfU) + 9U * (at[i] >> 6));
    }
    return is_hex ? (int32_t)unit : -1;
}

static size_t put_utf8(uint32_t code, uint8_t *out)
{
    static const uint8_t first_bits[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        out[i] = 0x80 | (code & 0x3f);
    out[0] = (uint8_t)(first_bits[size] | code);
    return size;
}

/* Pass the escape at *at, and write its 1 to 4 bytes. Returns their count, or 0 if it is invalid.
 */
static HR_ALWAYS_INLINE size_t read_escape(const uint8_t **at, const uint8_t *end, uint8_t *out)
{
    if (end - *at >= 2 && short_escapes[(*at)[1]]) {
        *out = short_escapes[(*at)[1]];
        *at += 2;
        return 1;
    }
    int32_t code = read_unit(*at, end);
    if (code < 0)
        return 0;
    *at += UNICODE_ESCAPE_BYTES;
    if (code >= 0xd800 && code < 0xe000) {
        int32_t low = code < 0xdc00 ? read_unit(*at, end) : -1;
        bool is_pair = low >= 0xdc00 && low < 0xe000;
        code = is_pair ? 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00) : REPLACEMENT_CHARACTER;
        *at += is_pair ? UNICODE_ESCAPE_BYTES : 0;
    }
    return put_utf8((uint32_t)code, out);
}

void hr_json_unescape(const struct hr_json_string *string, uint8_t *out)
{
    const uint8_t *at = string->written.data, *end = at + string->written.size;
    while (at < end) {
        const uint8_t *escape = *at == '\\' ? at : memchr(at, '\\', (size_t)(end - at));
        out = mempcpy(out, at, (size_t)((escape ? escape : end) - at));
        if (!escape)
            break;
        at = escape;
        out += read_escape(&at, end, out);
    }
}

/* ---- Blocks ---- */

/*
 * Copy a block to out, unless that is NULL, and return how many bytes come before its first quote,
 * backslash or control character. *high becomes non-zero if any of its bytes is above ASCII.
 */
typedef size_t block_kernel(const uint8_t *at, uint8_t *out, uint64_t *high);

/* The compiler makes SSE2 or NEON of it. */
typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

static HR_ALWAYS_INLINE size_t scan_block(const uint8_t *at, uint8_t *out, uint64_t *high)
{
    byte_vector block;
    memcpy(&block, at, sizeof block);
    if (out)
        memcpy(out, &block, sizeof block);
    word_vector words = (word_vector)block;
    *high |= (words[0] | words[1]) & 0x8080808080808080;
    word_vector stops = (word_vector)((block == '"') | (block == '\\') | (block < ' '));
    if (!(stops[0] | stops[1]))
        return sizeof block;
    return (size_t)(stops[0] ? __builtin_ctzll(stops[0]) : 64 + __builtin_ctzll(stops[1])) / 8;
}

static HR_ALWAYS_INLINE bool scan_string(struct hr_json *json, uint8_t *out,
                                         struct hr_json_string *string, block_kernel *kernel,
                                         size_t block_bytes)
{
    const uint8_t *start = json->at + 1, *at = start, *end = json->end;
    size_t size = 0;
    uint64_t high = 0;
    while (at < end) {
        size_t plain = kernel(at, out ? out + size : NULL, &high);
        /* A branch, so that the next block's load does not wait for this one's count. */
        if (__builtin_expect(plain == block_bytes, 1)) {
            at += block_bytes;
            size += block_bytes;
            continue;
        }
        at += plain;
        size += plain;
        if (at >= end || *at != '\\')
            break;
        do {
            uint8_t unused[4];
            size_t written = read_escape(&at, end, out ? out + size : unused);
            if (!written)
                return hr_json_fail(json, at, "a backslash starts no valid escape");
            size += written;
        } while (at < end && *at == '\\');
    }
    if (at >= end)
        return hr_json_fail(json, json->at, "a string starts that is never closed");
    if (*at != '"')
        return hr_json_fail(json, at, "a string has a control character that is not escaped");
    *string = (struct hr_json_string){{start, (size_t)(at - start)}, size};
    const uint8_t *invalid = high ? hr_utf8_find_invalid(string->written, json->level) : NULL;
    if (invalid)
        return hr_json_fail(json, invalid, "the text is not UTF-8; convert it, as with iconv");
    json->at = at + 1;
    return true;
}

#ifdef __x86_64__

HR_TARGET_AVX2 static HR_ALWAYS_INLINE size_t scan_block_avx2(const uint8_t *at, uint8_t *out,
                                                              uint64_t *high)
{
    __m256i block = _mm256_loadu_si256((const __m256i *)at);
    if (out)
        _mm256_storeu_si256((__m256i *)out, block);
    *high |= (uint32_t)_mm256_movemask_epi8(block);
    __m256i stops = _mm256_cmpeq_epi8(block, _mm256_set1_epi8('"')) |
                    _mm256_cmpeq_epi8(block, _mm256_set1_epi8('\\')) |
                    _mm256_cmpeq_epi8(block, _mm256_min_epu8(block, _mm256_set1_epi8(' ' - 1)));
    uint32_t mask = (uint32_t)_mm256_movemask_epi8(stops);
    return mask ? (size_t)__builtin_ctz(mask) : sizeof block;
}

HR_TARGET_AVX2 static bool scan_string_avx2(struct hr_json *json, uint8_t *out,
                                            struct hr_json_string *string)
{
    return out ? scan_string(json, out, string, scan_block_avx2, sizeof(__m256i))
               : scan_string(json, NULL, string, scan_block_avx2, sizeof(__m256i));
}

#endif

bool hr_json_string(struct hr_json *json, uint8_t *out, struct hr_json_string *string)
{
#ifdef __x86_64__
    if (json->level >= HR_CPU_AVX2)
        return scan_string_avx2(json, out, string);
#endif
    return scan_string(json, out, string, scan_block, sizeof(byte_vector));
}
