/*
 * Takes a text through the parts of a tokenizer. Inside this file, HR_LIMIT means that the
 * workspace or the room for ids ran out.
 */
#include <stdlib.h>

#include "base/utf8.h"
#include "ops/text/parts.h"
#include "ops/text/sink.h"
#include "ops/text/tokenizer.h"

struct hr_encoder {
    const struct hr_tokenizer *tokenizer;
    enum hr_cpu_level level;
    struct hr_matchers normalizer_matchers;
    struct hr_matchers pre_tokenizer_matchers;
    struct hr_bpe_encoder *bpe;
};

/* One attempt at one text. */
struct pass {
    struct hr_encoder *encoder;
    const struct hr_encoding *encoding;
    struct hr_bpe_output output;
    uint64_t capacity; /* Of output.ids, less the closing special tokens. */
    struct hr_splitting splitting;
    struct hr_error *error;
};

struct hr_encoder *hr_encoder_create(const struct hr_tokenizer *tokenizer, uint64_t cache_bytes)
{
    struct hr_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder)
        return NULL;
    encoder->tokenizer = tokenizer;
    encoder->level = hr_cpu_level();
    const struct hr_bpe *bpe = tokenizer->bpe_model.bpe;
    encoder->bpe = bpe ? hr_bpe_encoder_create(bpe, cache_bytes) : NULL;
    if ((!bpe || encoder->bpe) &&
        hr_normalizer_add_matchers(&tokenizer->normalizer, &encoder->normalizer_matchers) &&
        hr_pre_tokenizer_add_matchers(&tokenizer->pre_tokenizer, &encoder->pre_tokenizer_matchers))
        return encoder;
    hr_encoder_destroy(encoder);
    return NULL;
}

void hr_encoder_destroy(struct hr_encoder *encoder)
{
    if (!encoder)
        return;
    hr_matchers_destroy(&encoder->normalizer_matchers);
    hr_matchers_destroy(&encoder->pre_tokenizer_matchers);
    hr_bpe_encoder_destroy(encoder->bpe);
    free(encoder);
}

static uint64_t room_for(const struct hr_tokenizer *tokenizer, uint64_t text_bytes)
{
    const struct hr_bpe *bpe = tokenizer->bpe_model.bpe;
    return bpe ? hr_bpe_room(bpe, text_bytes) : text_bytes;
}

/* Whether there is room for so many more ids. */
static enum hr_status admit(const struct pass *pass, uint64_t room)
{
    return pass->output.count + room <= pass->capacity ? HR_OK : HR_LIMIT;
}

static enum hr_status add_token(struct pass *pass, uint32_t id)
{
    enum hr_status status = admit(pass, 1);
    if (status == HR_OK)
        pass->output.ids[pass->output.count++] = id;
    return status;
}

static enum hr_status encode_between_cuts(struct pass *pass, struct hr_bytes text)
{
    const struct hr_bpe_model *model = &pass->encoder->tokenizer->bpe_model;
    struct hr_bpe_encoder *bpe = pass->encoder->bpe;
    struct hr_bytes word = {text.data, 0};
    for (size_t start = 1; start < text.size; start += HR_CUT_RUN_BYTES) {
        uint16_t cuts[HR_CUT_RUN_BYTES];
        size_t count = hr_bpe_model_find_cuts(model, text, start, cuts);
        for (size_t i = 0; i < count; i++) {
            word.size = (size_t)(text.data + start + cuts[i] - word.data);
            if (!hr_bpe_encode_word(bpe, word, &pass->output))
                return HR_LIMIT;
            word.data += word.size;
        }
    }
    word.size = (size_t)(text.data + text.size - word.data);
    return hr_bpe_encode_word(bpe, word, &pass->output) ? HR_OK : HR_LIMIT;
}

/* Gives the model a piece from the pre-tokenizer. */
static enum hr_status encode_piece(void *context, struct hr_bytes piece)
{
    struct pass *pass = context;
    struct hr_encoder *encoder = pass->encoder;
    const struct hr_tokenizer *tokenizer = encoder->tokenizer;
    struct hr_bpe_output *output = &pass->output;
    enum hr_status status = admit(pass, room_for(tokenizer, piece.size));
    if (status != HR_OK)
        return status;
    if (tokenizer->bpe_splits)
        return hr_bpe_encode_text(encoder->bpe,
                                  encoder->pre_tokenizer_matchers.of_step[tokenizer->step_count],
                                  piece, output, pass->error);
    if (tokenizer->bpe_model.joins)
        return encode_between_cuts(pass, piece);
    if (encoder->bpe)
        return hr_bpe_encode_word(encoder->bpe, piece, output) ? HR_OK : HR_LIMIT;
    output->count += hr_wordpiece_encode(&tokenizer->wordpiece, piece, output->ids + output->count);
    return HR_OK;
}

static enum hr_status pre_tokenize(struct pass *pass, struct hr_bytes text)
{
    return hr_pre_tokenize(&pass->splitting, text);
}

/* Adds the ids of the set's tokens, and has encode_rest add those of the text between them. */
static enum hr_status encode_around(struct pass *pass, const struct hr_token_set *set,
                                    struct hr_bytes text,
                                    enum hr_status (*encode_rest)(struct pass *, struct hr_bytes))
{
    struct hr_token_scan scan = {.tokens = pass->encoder->tokenizer->added.tokens,
                                 .set = set,
                                 .text = text,
                                 .matches_special = pass->encoding->matches_special,
                                 .level = pass->encoder->level};
    enum hr_status status = HR_OK;
    for (bool has_token = true; has_token && status == HR_OK;) {
        struct hr_bytes before;
        uint32_t id;
        has_token = hr_token_scan_next(&scan, &before, &id);
        if (before.size)
            status = encode_rest(pass, before);
        if (has_token && status == HR_OK)
            status = add_token(pass, id);
    }
    return status;
}

static enum hr_status normalize_and_encode(struct pass *pass, struct hr_bytes text)
{
    const struct hr_tokenizer *tokenizer = pass->encoder->tokenizer;
    struct hr_workspace *workspace = pass->output.workspace;
    uint64_t mark = workspace->wanted_bytes;
    bool is_first = text.data == pass->encoding->text.data;
    enum hr_status status = hr_normalize(
        &tokenizer->normalizer, &pass->encoder->normalizer_matchers, &text, workspace, pass->error);
    pass->splitting.origin = is_first ? text.data : NULL;
    if (status == HR_OK)
        status = encode_around(pass, &tokenizer->added.normalized, text, pre_tokenize);
    hr_give_back(workspace, mark);
    return status;
}

/* Encodes into room for capacity ids, besides the special tokens around them. */
static enum hr_status attempt(struct hr_encoder *encoder, struct hr_encoding *encoding,
                              uint64_t capacity, struct hr_workspace *workspace,
                              struct hr_error *error)
{
    const struct hr_tokenizer *tokenizer = encoder->tokenizer;
    const struct hr_frame *frame = &tokenizer->frame;
    uint32_t opening = encoding->is_framed ? frame->opening_count : 0;
    uint32_t closing = encoding->is_framed ? frame->count - opening : 0;
    uint32_t *ids = hr_workspace_take(workspace, capacity + frame->count, sizeof *ids);
    if (!ids)
        return HR_LIMIT;
    memcpy(ids, frame->ids, opening * sizeof *ids);

    struct pass pass = {
        .encoder = encoder,
        .encoding = encoding,
        .output = {ids, opening, workspace},
        .capacity = opening + capacity,
        .splitting = {.steps = tokenizer->pre_tokenizer.steps,
                      .step_count = tokenizer->step_count,
                      .matchers = &encoder->pre_tokenizer_matchers,
                      .take = encode_piece,
                      .context = &pass,
                      .workspace = workspace,
                      .error = error},
        .error = error,
    };
    enum hr_status status =
        encode_around(&pass, &tokenizer->added.raw, encoding->text, normalize_and_encode);
    if (status != HR_OK)
        return status;

    uint64_t count = encoding->count_max ? hr_min(pass.output.count, encoding->count_max - closing)
                                         : pass.output.count;
    encoding->truncated = pass.output.count - count;
    memcpy(ids + count, frame->ids + opening, closing * sizeof *ids);
    encoding->ids = ids;
    encoding->count = count + closing;
    return HR_OK;
}

enum hr_status hr_encode(struct hr_encoder *encoder, struct hr_encoding *encoding,
                         struct hr_workspace *workspace, struct hr_error *error)
{
    struct hr_bytes text = encoding->text;
    const uint8_t *invalid = hr_utf8_find_invalid(text, encoder->level);
    if (invalid)
        return hr_fail(error, HR_MISMATCH,
                       "is not UTF-8, which the tokenizer needs: it has the byte 0x%02x at offset "
                       "%zu",
                       *invalid, (size_t)(invalid - text.data));

    /* Few texts grow by more than half before the model sees them. Those are started again. */
    uint64_t mark = workspace->wanted_bytes;
    uint64_t capacity = room_for(encoder->tokenizer, text.size + text.size / 2 + 16);
    for (;; capacity *= 2) {
        enum hr_status status = attempt(encoder, encoding, capacity, workspace, error);
        if (status != HR_LIMIT)
            return status;
        if (hr_workspace_ran_out(workspace))
            break;
        workspace->wanted_bytes = mark;
    }
    /* Later pieces may each need a little more, and must not each cost another call. */
    workspace->wanted_bytes =
        hr_add_saturating(workspace->wanted_bytes, (workspace->wanted_bytes - mark) / 4);
    return hr_fail(error, HR_LIMIT, "needs more working memory to be tokenized");
}

bool hr_spells_special_token(const struct hr_encoder *encoder, struct hr_bytes text)
{
    const struct hr_added_tokens *added = &encoder->tokenizer->added;
    return hr_token_set_finds_special(added->tokens, &added->raw, text, encoder->level);
}
