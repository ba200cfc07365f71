/*
 * utf8proc is asked only about characters of Unicode 9.0. Unicode promises never to
 * change their decompositions and classes, so its version does not matter.
 */
#include "ops/text/normal_form.h"

#include <utf8proc.h>

#include "ops/text/sink.h"

struct form {
    unsigned decomposed; /* The trait of the characters that it takes apart. */
    unsigned suspect;    /* The traits of those that fail the quick check. */
    bool composes;
    unsigned unicode; /* HR_NEWER_UNICODE, or 0. */
};

static const struct form forms[] = {
    [HR_NFD] = {HR_TRAIT_NOT_NFD, HR_TRAIT_NOT_NFD, false, 0},
    [HR_NFKD] = {HR_TRAIT_NOT_NFKD, HR_TRAIT_NOT_NFKD, false, 0},
    [HR_NFC] = {HR_TRAIT_NOT_NFD, HR_TRAIT_NOT_NFC | HR_TRAIT_COMPOSES, true, 0},
    [HR_NFKC] = {HR_TRAIT_NOT_NFKD, HR_TRAIT_NOT_NFKC | HR_TRAIT_COMPOSES, true, 0},
};

enum { DECOMPOSITION_MAX = 18, CLASS_COUNT = 256 };

static unsigned traits_of(const struct form *form, uint32_t code)
{
    return hr_traits_in(form->unicode, code);
}

static unsigned class_of(const struct form *form, int32_t code)
{
    if (!(traits_of(form, (uint32_t)code) & HR_TRAIT_COMBINING))
        return 0;
    if (!(hr_traits((uint32_t)code) & HR_TRAIT_COMBINING))
        return hr_unicode_change_of((uint32_t)code)->combining_class;
    return (uint8_t)utf8proc_get_property(code)->combining_class;
}

/*
 * The next segment from at on that may change: it reaches from a character that nothing before it
 * can affect to the next such character. Its size is 0 if there is none.
 */
static struct hr_bytes next_segment(const struct form *form, const uint8_t *at, const uint8_t *end)
{
    unsigned unstable = form->suspect | HR_TRAIT_COMBINING | form->unicode;
    for (const uint8_t *from = at; (at = hr_find_trait(from, end, unstable)) < end; from = at) {
        const uint8_t *start = at > from ? hr_previous_character(at) : at;
        bool may_change = false;
        unsigned last_class = 0;
        for (const uint8_t *next = at; at < end; at = next) {
            uint32_t code = hr_read_code(&next);
            if (!(traits_of(form, code) & unstable))
                break;
            unsigned class = class_of(form, (int32_t)code);
            may_change |= traits_of(form, code) & form->suspect || class < last_class;
            last_class = class;
        }
        if (may_change)
            return (struct hr_bytes){start, (size_t)(at - start)};
    }
    return (struct hr_bytes){end, 0};
}

static size_t decompose_newer(uint32_t code, int32_t *out)
{
    size_t count = 0;
    for (const uint32_t *part = hr_unicode_change_of(code)->becomes; *part; part++)
        out[count++] = (int32_t)*part;
    return count;
}

/* Returns the number of characters. With no codes, it only counts them. */
static size_t decompose(const struct form *form, struct hr_bytes segment, int32_t *codes)
{
    utf8proc_option_t options = form->decomposed == HR_TRAIT_NOT_NFKD
                                    ? UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT
                                    : UTF8PROC_DECOMPOSE;
    size_t count = 0;
    for (const uint8_t *at = segment.data; at < segment.data + segment.size;) {
        int32_t spare[DECOMPOSITION_MAX], *out = codes ? codes + count : spare;
        uint32_t code = hr_read_code(&at);
        out[0] = (int32_t)code;
        if (hr_traits(code) & form->decomposed)
            count += (size_t)utf8proc_decompose_char(out[0], out, DECOMPOSITION_MAX, options, NULL);
        else if (traits_of(form, code) & form->decomposed)
            count += decompose_newer(code, out);
        else
            count++;
    }
    return count;
}

/* A stable sort by class. It counts, since a text may hold any number of marks in a row. */
static void sort_marks(const struct form *form, int32_t *marks, size_t count, int32_t *spare)
{
    size_t starts[CLASS_COUNT + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[class_of(form, marks[i]) + 1]++;
    for (size_t class = 1; class < CLASS_COUNT; class ++)
        starts[class] += starts[class - 1];
    for (size_t i = 0; i < count; i++)
        spare[starts[class_of(form, marks[i])]++] = marks[i];
    memcpy(marks, spare, count * sizeof *marks);
}

static void reorder(const struct form *form, int32_t *codes, size_t count, int32_t *spare)
{
    for (size_t start = 0, end; start < count; start = end + 1) {
        bool is_sorted = true;
        for (end = start; end < count && class_of(form, codes[end]); end++)
            is_sorted &=
                end == start || class_of(form, codes[end - 1]) <= class_of(form, codes[end]);
        if (!is_sorted)
            sort_marks(form, codes + start, end - start, spare);
    }
}

/* The character that two compose to, or 0. */
static int32_t composite_of(const struct form *form, int32_t first, int32_t second)
{
    if (!(traits_of(form, (uint32_t)second) & HR_TRAIT_COMPOSES))
        return 0;
    uint32_t newer = form->unicode ? hr_newer_composite((uint32_t)first, (uint32_t)second) : 0;
    if (newer)
        return (int32_t)newer;
    int32_t pair[] = {first, second};
    if (utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE | UTF8PROC_STABLE) != 1)
        return 0;
    return hr_traits((uint32_t)pair[0]) & HR_TRAIT_NOT_NFD ? pair[0] : 0;
}

/* Returns how many characters are left. */
static size_t compose(const struct form *form, int32_t *codes, size_t count)
{
    int32_t *starter = NULL, *out = codes;
    for (size_t i = 0; i < count; i++) {
        unsigned class = class_of(form, codes[i]);
        bool reaches_starter = starter && (starter == out - 1 || class_of(form, out[-1]) < class);
        int32_t composite = reaches_starter ? composite_of(form, *starter, codes[i]) : 0;
        if (composite) {
            *starter = composite;
            continue;
        }
        if (!class)
            starter = out;
        *out++ = codes[i];
    }
    return (size_t)(out - codes);
}

static size_t longest_decomposition(const struct form *form, const uint8_t *at, const uint8_t *end)
{
    enum { SHORT_BYTES = 64 };
    size_t longest = 0;
    for (struct hr_bytes segment; (segment = next_segment(form, at, end)).size;) {
        longest = hr_max(longest, segment.size <= SHORT_BYTES ? segment.size * DECOMPOSITION_MAX
                                                              : decompose(form, segment, NULL));
        at = segment.data + segment.size;
    }
    return longest;
}

bool hr_to_normal_form(unsigned name, struct hr_bytes *text, struct hr_workspace *workspace)
{
    struct form chosen = forms[name & ~(unsigned)HR_NEWER_UNICODE];
    chosen.unicode = name & HR_NEWER_UNICODE;
    const struct form *form = &chosen;
    const uint8_t *at = text->data, *end = at + text->size;
    size_t longest = longest_decomposition(form, at, end);
    if (!longest)
        return true;
    int32_t *codes = hr_workspace_take(workspace, 2 * longest, sizeof *codes);
    if (!codes)
        return false;

    struct hr_sink sink = hr_sink_open(workspace);
    while (at < end) {
        struct hr_bytes segment = next_segment(form, at, end);
        hr_sink_copy(&sink, at, segment.data);
        size_t count = decompose(form, segment, codes);
        reorder(form, codes, count, codes + longest);
        if (form->composes)
            count = compose(form, codes, count);
        for (size_t i = 0; i < count; i++)
            hr_sink_put_code(&sink, (uint32_t)codes[i]);
        at = segment.data + segment.size;
    }
    return hr_sink_close(&sink, workspace, text);
}
