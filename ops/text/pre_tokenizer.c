/* Each step hands its pieces to the next as it finds them, so no list of pieces is ever made. */
#include "ops/text/pre_tokenizer.h"

#include "ops/text/sink.h"

bool hr_pre_tokenizer_add_matchers(const struct hr_pre_tokenizer *pre_tokenizer,
                                   struct hr_matchers *matchers)
{
    for (size_t i = 0; i < pre_tokenizer->step_count; i++)
        if (!hr_matchers_add(matchers, i, &pre_tokenizer->steps[i].pattern))
            return false;
    return true;
}

uint32_t hr_byte_level_code(uint8_t byte)
{
    /* The bytes that do not print in Latin-1 get the characters from U+0100 on, in turn. */
    if (byte <= ' ')
        return 0x100U + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121U + byte - 0x7f;
    return byte == 0xad ? 0x143 : byte;
}

static enum hr_status run_step(const struct hr_splitting *splitting, size_t index,
                               struct hr_bytes text);

static enum hr_status pass_on(const struct hr_splitting *splitting, size_t index,
                              const uint8_t *start, const uint8_t *end)
{
    struct hr_bytes piece = {start, (size_t)(end - start)};
    if (!piece.size)
        return HR_OK;
    return index == splitting->step_count ? splitting->take(splitting->context, piece)
                                          : run_step(splitting, index, piece);
}

/* A text alternates between matches and gaps. A piece is one such part, or several joined. */
struct piece {
    const uint8_t *start;
    const uint8_t *end;
    bool ends_in_match;
};

static bool joins(enum hr_split_behavior behavior, bool follows_match, bool is_match)
{
    switch (behavior) {
    case HR_SPLIT_MERGED_WITH_PREVIOUS:
        return is_match && !follows_match;
    case HR_SPLIT_MERGED_WITH_NEXT:
        return follows_match && !is_match;
    case HR_SPLIT_CONTIGUOUS:
        return is_match == follows_match;
    default:
        return false;
    }
}

/* Add the part that reaches to end, after passing on the piece so far if the two stay apart. */
static inline enum hr_status add_part(const struct hr_splitting *splitting, size_t index,
                                      struct piece *piece, const uint8_t *end, bool is_match)
{
    const struct hr_pre_tokenizer_step *step = &splitting->steps[index];
    enum hr_status status = HR_OK;
    is_match ^= step->inverts;
    if (!joins(step->behavior, piece->ends_in_match, is_match)) {
        status = pass_on(splitting, index + 1, piece->start, piece->end);
        piece->start = is_match && step->behavior == HR_SPLIT_REMOVED ? end : piece->end;
    }
    piece->end = end;
    piece->ends_in_match = is_match;
    return status;
}

static enum hr_status split(const struct hr_splitting *splitting, size_t index,
                            struct hr_bytes text)
{
    struct hr_search search = hr_search_start(&splitting->steps[index].pattern,
                                              splitting->matchers->of_step[index], text);
    struct piece piece = {text.data, text.data, false};
    enum hr_status found = HR_OK, status = HR_OK;
    while (status == HR_OK && (found = hr_search_next(&search, splitting->error)) == HR_OK) {
        if (search.start > piece.end)
            status = add_part(splitting, index, &piece, search.start, false);
        if (status == HR_OK)
            status = add_part(splitting, index, &piece, search.end, true);
    }
    if (found != HR_END)
        return found == HR_OK ? status : found;
    if (piece.end < text.data + text.size)
        status = add_part(splitting, index, &piece, text.data + text.size, false);
    return status == HR_OK ? pass_on(splitting, index + 1, piece.start, piece.end) : status;
}

static bool mark_spaces(const struct hr_pre_tokenizer_step *step, bool is_first,
                        struct hr_bytes *text, struct hr_workspace *workspace)
{
    struct hr_bytes mark = step->pattern.literal;
    bool is_marked = text->data[0] == ' ' || hr_code_at(text->data) == hr_code_at(mark.data);
    struct hr_sink sink = hr_sink_open(workspace);
    if (!is_marked && (step->prepend_scheme == HR_PREPEND_ALWAYS ||
                       (step->prepend_scheme == HR_PREPEND_FIRST && is_first)))
        hr_sink_put(&sink, mark.data, mark.size);
    hr_sink_put_replacing(&sink, *text, ' ', mark);
    return hr_sink_close(&sink, workspace, text);
}

static bool spell_bytes(struct hr_bytes *text, struct hr_workspace *workspace)
{
    struct hr_sink sink = hr_sink_open(workspace);
    for (size_t i = 0; i < text->size; i++)
        hr_sink_put_code(&sink, hr_byte_level_code(text->data[i]));
    return hr_sink_close(&sink, workspace, text);
}

static enum hr_status run_step(const struct hr_splitting *splitting, size_t index,
                               struct hr_bytes text)
{
    static const struct hr_bytes space = {(const uint8_t *)" ", 1};
    const struct hr_pre_tokenizer_step *step = &splitting->steps[index];
    struct hr_workspace *workspace = splitting->workspace;
    uint64_t mark = workspace->wanted_bytes;
    bool fits = true;
    switch (step->kind) {
    case HR_PRE_SPLIT:
        return split(splitting, index, text);
    case HR_PRE_PREFIX_SPACE:
        fits = text.data[0] == ' ' || hr_prepend(space, &text, workspace);
        break;
    case HR_PRE_SPELL_BYTES:
        fits = spell_bytes(&text, workspace);
        break;
    case HR_PRE_METASPACE:
        fits = mark_spaces(step, text.data == splitting->origin, &text, workspace);
        break;
    }
    if (!fits)
        return HR_LIMIT;
    enum hr_status status = pass_on(splitting, index + 1, text.data, text.data + text.size);
    hr_give_back(workspace, mark);
    return status;
}

enum hr_status hr_pre_tokenize(const struct hr_splitting *splitting, struct hr_bytes text)
{
    return pass_on(splitting, 0, text.data, text.data + text.size);
}
