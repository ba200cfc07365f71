/*
 * A window of 64 bytes becomes a mask for each class of characters, with a bit for each byte, and
 * arithmetic on those gives the bytes at which matches start. A shift to the left looks at the byte
 * before. Each window begins where a match does, so nothing is carried from one to the next.
 *
 * Only starts depend on what follows them, and only inside a run of spaces. What lies beyond the
 * window is taken for more spaces, so the starts in an unfinished run are left to the next window.
 * A window also ends early, before anything rare that the arithmetic does not cover.
 */
#include "ops/text/split/known_avx2.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "base/cpu.h"

#define KERNEL HR_TARGET_AVX2 static inline __attribute__((always_inline))

struct window {
    const uint8_t *start;
    const uint8_t *text_end;
    uint64_t known; /* The bytes before its end. */

    uint64_t letters;
    uint64_t digits;
    uint64_t spaces; /* Of any kind. */
    uint64_t others; /* What is none of those three. */

    uint64_t capitals;
    uint64_t caseless; /* Letters that are neither capital nor small. */
    uint64_t marks;
    uint64_t blanks; /* U+0020. */
    uint64_t newlines;
    uint64_t apostrophes;
    uint64_t slashes;
    uint64_t wide;      /* Beyond ASCII. */
    uint64_t continued; /* The bytes of a character after its first. */
};

struct bytes {
    __m256i low, high;
};

KERNEL uint64_t high_bits(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

KERNEL uint64_t equal_to(struct bytes bytes, char value)
{
    __m256i wanted = _mm256_set1_epi8(value);
    return high_bits(_mm256_cmpeq_epi8(bytes.low, wanted), _mm256_cmpeq_epi8(bytes.high, wanted));
}

KERNEL uint64_t between(struct bytes bytes, int first, int last)
{
    /* Move the range to the lowest signed values, so that one comparison finds it. */
    __m256i shift = _mm256_set1_epi8((char)(0x80 - first));
    __m256i limit = _mm256_set1_epi8((char)(0x80 + last - first + 1));
    return high_bits(_mm256_cmpgt_epi8(limit, _mm256_add_epi8(bytes.low, shift)),
                     _mm256_cmpgt_epi8(limit, _mm256_add_epi8(bytes.high, shift)));
}

KERNEL void end_before_first(struct window *window, uint64_t bytes)
{
    window->known &= (bytes - 1) & ~bytes;
}

KERNEL uint64_t run_starts(uint64_t bytes)
{
    return bytes & ~(bytes << 1);
}

/* The runs of bytes that begin with one of starts. An addition carries through each. */
KERNEL uint64_t runs_from(uint64_t starts, uint64_t bytes)
{
    return bytes & ~(bytes + (starts & bytes));
}

/* The runs of bytes that end with one of ends. */
KERNEL uint64_t runs_up_to(uint64_t ends, uint64_t bytes)
{
    ends &= bytes;
#pragma GCC unroll 6
    for (int reach = 1; reach < 64; reach *= 2) {
        ends |= bytes & ends >> reach;
        bytes &= bytes >> reach;
    }
    return ends;
}

KERNEL uint64_t whole_characters(const struct window *window, uint64_t first_bytes)
{
    return first_bytes | runs_from(first_bytes << 1, window->continued);
}

/* The first bytes of U+4E00 to U+9FFF and U+B000 to U+CFFF: most Chinese and Korean letters. */
KERNEL uint64_t common_ideographs(struct bytes bytes)
{
    return (equal_to(bytes, (char)0xE4) & between(bytes, 0xB8, 0xBF) >> 1) |
           between(bytes, 0xE5, 0xE9) | between(bytes, 0xEB, 0xEC);
}

/* Most other characters beyond ASCII are looked up one by one. */
KERNEL void classify_wide(struct window *window, struct bytes bytes, enum hr_pattern_family family,
                          uint32_t letters)
{
    window->continued = between(bytes, 0x80, 0xBF);
    uint32_t uncovered = HR_CATEGORY_N | HR_CLASS_SPACE;
    if (family == HR_FAMILY_DEEPSEEK)
        uncovered |= HR_CATEGORY_C;
    uint64_t caseless = common_ideographs(bytes), found = caseless, capitals = 0, marks = 0;
    if (family != HR_FAMILY_O200K)
        found |= between(bytes, 0xD0, 0xD1); /* Cyrillic, where case does not matter. */
    for (uint64_t left = window->wide & ~window->continued & ~found & window->known; left;
         left = _blsr_u64(left)) {
        uint64_t bit = _blsi_u64(left);
        uint32_t size, code_point = hr_unicode_decode(window->start + _tzcnt_u64(left), &size);
        uint32_t classes = hr_unicode_classes(code_point);
        if (classes & uncovered) {
            end_before_first(window, bit);
            break;
        }
        found |= classes & letters ? bit : 0;
        capitals |= classes & (HR_CATEGORY_LU | HR_CATEGORY_LT) ? bit : 0;
        caseless |= classes & (HR_CATEGORY_LM | HR_CATEGORY_LO | HR_CATEGORY_M) ? bit : 0;
        marks |= classes & HR_CATEGORY_M ? bit : 0;
    }
    window->letters |= whole_characters(window, found);
    window->capitals |= whole_characters(window, capitals);
    window->caseless = whole_characters(window, caseless);
    window->marks = marks;
}

KERNEL struct window classify(const uint8_t *start, const uint8_t *end,
                              enum hr_pattern_family family, uint32_t letters)
{
    struct bytes bytes = {_mm256_loadu_si256((const void *)start),
                          _mm256_loadu_si256((const void *)(start + 32))};
    struct bytes small = {bytes.low | _mm256_set1_epi8(0x20), bytes.high | _mm256_set1_epi8(0x20)};
    struct window window = {
        .start = start,
        .text_end = end,
        .known = end - start < HR_WINDOW_BYTES ? _bzhi_u64(UINT64_MAX, end - start) : UINT64_MAX,
        .letters = between(small, 'a', 'z'),
        .digits = between(bytes, '0', '9'),
        .capitals = between(bytes, 'A', 'Z'),
        .blanks = equal_to(bytes, ' '),
        .newlines = equal_to(bytes, '\r') | equal_to(bytes, '\n'),
        .apostrophes = equal_to(bytes, '\''),
        .slashes = equal_to(bytes, '/'),
        .wide = high_bits(bytes.low, bytes.high),
    };
    window.spaces = window.blanks | between(bytes, '\t', '\r');
    if (window.wide)
        classify_wide(&window, bytes, family, letters);
    window.others = ~(window.letters | window.digits | window.spaces);
    if (family == HR_FAMILY_DEEPSEEK) {
        uint64_t controls = window.others & ~window.wide & ~between(bytes, '!', '~');
        end_before_first(&window, window.digits | controls);
    }
    return window;
}

/* The last byte of each run of spaces that something else follows. */
KERNEL uint64_t last_spaces(const struct window *window)
{
    return window->spaces & (~window->spaces & window->known) >> 1;
}

/* Make a match of each contraction that starts at one of apostrophes. */
KERNEL uint64_t with_contractions(const struct window *window, uint64_t starts, bool ignores_case)
{
    for (uint64_t left = window->apostrophes & starts & window->known; left;
         left = _blsr_u64(left)) {
        uint64_t bit = _blsi_u64(left);
        uint32_t size =
            hr_contraction_bytes(window->start + _tzcnt_u64(left), window->text_end, ignores_case);
        if (size)
            starts = (starts & ~(bit << 1)) | bit << size;
    }
    return starts;
}

/* Join each contraction to the word before it, unless that already ends with one. */
KERNEL uint64_t with_contracted_endings(const struct window *window, uint64_t starts)
{
    uint64_t after_last = 0;
    for (uint64_t left = window->apostrophes & window->letters << 1 & window->known; left;
         left = _blsr_u64(left)) {
        uint64_t bit = _blsi_u64(left);
        uint32_t size =
            hr_contraction_bytes(window->start + _tzcnt_u64(left), window->text_end, true);
        if (size && bit != after_last) {
            after_last = bit << size;
            starts = (starts & ~(after_last - bit)) | after_last;
        }
    }
    return starts;
}

KERNEL uint64_t gpt2_starts(const struct window *window)
{
    uint64_t words =
        run_starts(window->letters) | run_starts(window->digits) | run_starts(window->others);
    uint64_t starts =
        (words & ~(window->blanks << 1)) | run_starts(window->spaces) | last_spaces(window);
    return with_contractions(window, starts, false);
}

KERNEL uint64_t digit_starts(uint64_t digits, uint32_t digits_max)
{
    if (digits_max == 1)
        return digits;
    uint64_t starts = 0, after_three = digits & digits << 1 & digits << 2;
    for (uint64_t next = run_starts(digits); next; next = next << 3 & after_three)
        starts |= next;
    return starts;
}

/* Of \s*[\r\n]+|\s+(?!\S)|\s+, where other characters keep the newlines that follow them. */
KERNEL uint64_t space_starts(const struct window *window)
{
    uint64_t kept = runs_from(window->others << 1, window->newlines);
    uint64_t inline_spaces = window->spaces & ~window->newlines;
    uint64_t last = last_spaces(window) & inline_spaces;
    uint64_t indents = runs_up_to(last, inline_spaces) & window->newlines << 1;
    return run_starts(window->spaces & ~kept) | indents | last;
}

/* What the later families share. A word may take one of prefixes before it, or a space. */
KERNEL uint64_t prefixed_starts(const struct window *window, uint64_t prefixes)
{
    uint64_t others = run_starts(window->others) & ~(window->blanks << 1);
    uint64_t taken =
        whole_characters(window, others & prefixes) | (window->spaces & ~window->newlines);
    return others | (run_starts(window->letters) & ~(taken << 1)) | space_starts(window);
}

KERNEL uint64_t llama3_starts(const struct window *window, const struct hr_known_pattern *pattern)
{
    uint64_t starts =
        prefixed_starts(window, UINT64_MAX) | digit_starts(window->digits, pattern->digits_max);
    return with_contractions(window, starts, true);
}

KERNEL uint64_t o200k_starts(struct window *window, const struct hr_known_pattern *pattern)
{
    end_before_first(window, (window->capitals & window->caseless << 1) |
                                 (window->marks & ~(window->letters << 1)) |
                                 (window->slashes & window->newlines << 1));
    uint64_t smalls = window->letters & ~window->capitals;
    uint64_t starts = prefixed_starts(window, UINT64_MAX) | (window->capitals & smalls << 1) |
                      digit_starts(window->digits, pattern->digits_max);
    return pattern->has_contractions ? with_contracted_endings(window, starts) : starts;
}

KERNEL uint64_t deepseek_starts(const struct window *window)
{
    /* After a sign of ASCII, a word has only the letters of ASCII. */
    uint64_t narrow_letters = window->letters & ~window->wide;
    uint64_t prefixes = window->others & ~window->wide & narrow_letters >> 1;
    uint64_t starts = prefixed_starts(window, prefixes);
    uint64_t signed_words = runs_from((starts & prefixes) << 1, narrow_letters);
    return starts | (signed_words << 1 & window->letters & window->wide);
}

/* For each byte, the indexes of its set bits, one in each byte from the lowest on. */
#define INDEX_AT(byte, bit)                                                                        \
    ((uint64_t)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) % (1 << (bit))))
#define INDEXES(byte)                                                                              \
    (INDEX_AT(byte, 1) | INDEX_AT(byte, 2) | INDEX_AT(byte, 3) | INDEX_AT(byte, 4) |               \
     INDEX_AT(byte, 5) | INDEX_AT(byte, 6) | INDEX_AT(byte, 7))
#define FOUR(first) INDEXES(first), INDEXES((first) + 1), INDEXES((first) + 2), INDEXES((first) + 3)
#define SIXTEEN(first) FOUR(first), FOUR((first) + 4), FOUR((first) + 8), FOUR((first) + 12)
#define SIXTY_FOUR(first)                                                                          \
    SIXTEEN(first), SIXTEEN((first) + 16), SIXTEEN((first) + 32), SIXTEEN((first) + 48)
static const uint64_t bit_indexes[256] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128),
                                          SIXTY_FOUR(192)};

/* Write start plus the index of each bit, with no branch, and up to 8 more. Returns their end. */
KERNEL uint32_t *write_bounds(uint32_t *bounds, uint32_t start, uint64_t bits)
{
    __m256i starts = _mm256_set1_epi32((int)start);
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++, bits >>= 8) {
        __m256i indexes =
            _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&bit_indexes[bits & 0xFF]));
        _mm256_storeu_si256((void *)bounds, _mm256_add_epi32(starts, indexes));
        bounds += _mm_popcnt_u64(bits & 0xFF);
        starts = _mm256_add_epi32(starts, _mm256_set1_epi32(8));
    }
    return bounds;
}

KERNEL void match_windows(const struct hr_known_pattern *pattern, enum hr_pattern_family family,
                          struct hr_pieces *pieces, const uint8_t *end)
{
    const uint8_t *text = pieces->text;
    uint32_t *first = pieces->bounds + 1, *next = first + pieces->count;
    for (uint32_t at = next[-1]; next < first + HR_PIECES_WANTED;) {
        struct window window = classify(text + at, end, family, pattern->letters);
        uint64_t starts = family == HR_FAMILY_GPT2     ? gpt2_starts(&window)
                          : family == HR_FAMILY_LLAMA3 ? llama3_starts(&window, pattern)
                          : family == HR_FAMILY_O200K  ? o200k_starts(&window, pattern)
                                                       : deepseek_starts(&window);
        starts &= window.known & ~(uint64_t)1;
        if (!starts)
            break;
        next = write_bounds(next, at, starts);
        at += 63 - (uint32_t)__builtin_clzll(starts);
    }
    pieces->count = (uint32_t)(next - first);
}

HR_TARGET_AVX2 void hr_known_match_avx2(const struct hr_known_pattern *pattern,
                                        struct hr_pieces *pieces, const uint8_t *end)
{
    /* Each family gets a loop of its own, without the masks that it does not use. */
    if (pattern->family == HR_FAMILY_GPT2)
        match_windows(pattern, HR_FAMILY_GPT2, pieces, end);
    else if (pattern->family == HR_FAMILY_LLAMA3)
        match_windows(pattern, HR_FAMILY_LLAMA3, pieces, end);
    else if (pattern->family == HR_FAMILY_O200K)
        match_windows(pattern, HR_FAMILY_O200K, pieces, end);
    else
        match_windows(pattern, HR_FAMILY_DEEPSEEK, pieces, end);
}
#endif
