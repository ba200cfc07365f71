/* JSON's strings. Most of the bytes of text data pass through here. */
#include "base/numbers.h"
#include "base/record.h"
#include "base/utf8.h"
#include "ops/fields/json/scanner.h"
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

/* One more than a digit's value, or 0. */
static const uint8_t hex_digits[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16,
    ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16};

/* The UTF-16 unit of a \uXXXX, or -1. */
static HR_ALWAYS_INLINE int32_t read_unit(const uint8_t *at, const uint8_t *end)
{
    if (end - at < UNICODE_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return -1;
    int a = hex_digits[at[2]] - 1, b = hex_digits[at[3]] - 1;
    int c = hex_digits[at[4]] - 1, d = hex_digits[at[5]] - 1;
    return (a | b | c | d) < 0 ? -1 : a << 12 | b << 8 | c << 4 | d;
}

static HR_ALWAYS_INLINE size_t put_utf8(uint32_t code, uint8_t *out)
{
    size_t size = 0;
    if (code < 0x80) {
        *out = (uint8_t)code;
        return 1;
    }
    if (code < 0x800) {
        out[size++] = (uint8_t)(0xc0 | code >> 6);
    } else if (code < 0x10000) {
        out[size++] = (uint8_t)(0xe0 | code >> 12);
        out[size++] = 0x80 | (code >> 6 & 0x3f);
    } else {
        out[size++] = (uint8_t)(0xf0 | code >> 18);
        out[size++] = 0x80 | (code >> 12 & 0x3f);
        out[size++] = 0x80 | (code >> 6 & 0x3f);
    }
    out[size++] = 0x80 | (code & 0x3f);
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

void hr_json_unescape_start(const struct hr_json_string *string, uint8_t *out, size_t size)
{
    const uint8_t *at = string->written.data, *end = at + string->written.size;
    for (size_t done = 0; done < size;) {
        uint8_t bytes[4] = {*at};
        size_t count = 1;
        if (*at == '\\')
            count = hr_min(read_escape(&at, end, bytes), size - done);
        else
            at++;
        memcpy(out + done, bytes, count);
        done += count;
    }
}

/* ---- Blocks ---- */

/*
 * Copy a block to out, unless that is NULL, and return how many bytes come before its first quote,
 * backslash or control character. *high becomes non-zero if any of its bytes is above ASCII.
 */
typedef size_t block_kernel(const uint8_t *at, uint8_t *out, uint64_t *high);

/* How far a string has been read. */
struct progress {
    const uint8_t *at; /* Never inside an escape. */
    size_t size;       /* Unescaped. */
    uint64_t high;
};

/* A shortcut through the middle of a long string, for as long as nothing unusual comes. */
typedef void prose_kernel(struct progress *progress, const uint8_t *end, uint8_t *out);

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
                                         size_t block_bytes, prose_kernel *pass_prose)
{
    const uint8_t *start = json->at + 1, *at = start, *end = json->end;
    size_t size = 0;
    uint64_t high = 0;
    while (at < end) {
        /* Names and other short strings end before the shortcut is first tried. */
        if (pass_prose && at > start) {
            struct progress progress = {at, size, high};
            pass_prose(&progress, end, out);
            at = progress.at, size = progress.size, high = progress.high;
        }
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

enum { PROSE_BLOCK_BYTES = 64 };

HR_TARGET_AVX2 static HR_ALWAYS_INLINE uint64_t mask_of(__m256i first, __m256i second)
{
    return (uint32_t)_mm256_movemask_epi8(first) | (uint64_t)_mm256_movemask_epi8(second) << 32;
}

HR_TARGET_AVX2 static HR_ALWAYS_INLINE uint64_t mask_equal(__m256i first, __m256i second, char byte)
{
    __m256i each = _mm256_set1_epi8(byte);
    return mask_of(_mm256_cmpeq_epi8(first, each), _mm256_cmpeq_epi8(second, each));
}

HR_TARGET_AVX2 static HR_ALWAYS_INLINE void copy_prose_block(uint8_t *out, const uint8_t *at)
{
    _mm256_storeu_si256((__m256i *)out, _mm256_loadu_si256((const __m256i *)at));
    _mm256_storeu_si256((__m256i *)out + 1, _mm256_loadu_si256((const __m256i *)at + 1));
}

/* Of a row of backslashes, the first, third and so on start escapes. The borrow finds them. */
static uint64_t escape_starts(uint64_t backslashes)
{
    const uint64_t odd_bits = 0xaaaaaaaaaaaaaaaa;
    return (((backslashes << 1 | odd_bits) - backslashes) ^ odd_bits) & backslashes;
}

/*
 * Prose has a newline or a quote every line or so, and a branch for each would be mispredicted. So
 * escapes are taken two at a time. One that the block lacks lies just past it, and does no harm.
 */
HR_TARGET_AVX2 static HR_ALWAYS_INLINE void unescape_prose_block(const uint8_t *at, uint64_t starts,
                                                                 uint8_t *out)
{
    copy_prose_block(out, at);
    size_t dropped = 0; /* Backslashes. */
    do {
#pragma GCC unroll 2
        for (int i = 0; i < 2; i++) {
            size_t start = _tzcnt_u64(starts);
            out[start - dropped] = short_escapes[at[start + 1]];
            copy_prose_block(out + start - dropped + 1, at + start + 2);
            dropped += starts != 0;
            starts &= starts - 1;
        }
    } while (starts);
}

HR_TARGET_AVX2 static HR_ALWAYS_INLINE void pass_prose_avx2(struct progress *progress,
                                                            const uint8_t *end, uint8_t *out)
{
    enum { REACH_BYTES = 2 * PROSE_BLOCK_BYTES + 2, AHEAD_BYTES = 1024 };
    for (const uint8_t *at = progress->at; end - at > REACH_BYTES; progress->at = at) {
        __builtin_prefetch(at + AHEAD_BYTES); /* A shuffled record is seldom in cache. */
        __m256i first = _mm256_loadu_si256((const __m256i *)at);
        __m256i second = _mm256_loadu_si256((const __m256i *)at + 1);
        __m256i least = _mm256_min_epu8(first, second);
        uint64_t backslashes = mask_equal(first, second, '\\');
        uint64_t quotes = mask_equal(first, second, '"');
        uint64_t starts = escape_starts(backslashes), letters = starts << 1;
        uint64_t usual_letters = backslashes | quotes | mask_equal(first, second, 'n');
        uint32_t controls = (uint32_t)_mm256_movemask_epi8(
            _mm256_cmpeq_epi8(least, _mm256_min_epu8(least, _mm256_set1_epi8(' ' - 1))));
        if (controls | (quotes & ~letters) | (letters & ~usual_letters) | starts >> 63)
            return;
        progress->high |= (uint32_t)_mm256_movemask_epi8(first | second);
        if (out)
            unescape_prose_block(at, starts, out + progress->size);
        progress->size += PROSE_BLOCK_BYTES - (size_t)__builtin_popcountll(starts);
        at += PROSE_BLOCK_BYTES;
    }
}

HR_TARGET_AVX2 static bool scan_string_avx2(struct hr_json *json, uint8_t *out,
                                            struct hr_json_string *string)
{
    return out ? scan_string(json, out, string, scan_block_avx2, sizeof(__m256i), pass_prose_avx2)
               : scan_string(json, NULL, string, scan_block_avx2, sizeof(__m256i), pass_prose_avx2);
}

#endif

bool hr_json_string(struct hr_json *json, uint8_t *out, struct hr_json_string *string)
{
#ifdef __x86_64__
    if (json->level >= HR_CPU_AVX2)
        return scan_string_avx2(json, out, string);
#endif
    return scan_string(json, out, string, scan_block, sizeof(byte_vector), NULL);
}
