/*
 * tokenizer.json. An input is a part with the file, and a part for each text. Neither the cache,
 * the kernel, the workspace's size nor what follows a text may change its ids, and a limit on their
 * number only cuts them.
 */
#include "ops/text/tokenizer.h"
#include "base/record.h"
#include "tests/fuzz/fuzz.h"

/* Steps that each multiply the text can ask for any amount. */
#define WORKSPACE_BYTES_MAX (4 * HR_MIB)

/* Starts with a workspace of so many bytes. The caller frees *block, in which the ids lie. */
static enum hr_status encode(struct hr_encoder *encoder, struct hr_encoding *encoding,
                             uint64_t size, uint8_t **block)
{
    for (;;) {
        *block = aligned_alloc(HR_CACHE_LINE, size);
        require(*block);
        struct hr_workspace workspace = {.data = *block, .size = size};
        enum hr_status status = hr_encode(encoder, encoding, &workspace, &cause);
        require((status == HR_LIMIT) == hr_workspace_ran_out(&workspace));
        if (status != HR_LIMIT || workspace.wanted_bytes > WORKSPACE_BYTES_MAX)
            return status;
        size = hr_round_up(workspace.wanted_bytes, HR_CACHE_LINE);
        free(*block);
    }
}

static void check_text(const struct hr_tokenizer *tokenizer, struct hr_encoder *const *encoders,
                       struct hr_bytes part)
{
    uint8_t *text = copy_bytes(part, HR_RECORD_SLACK_BYTES), *blocks[2] = {0};
    struct hr_encoding whole = {
        .text = {text, part.size}, .is_framed = part.size & 1, .matches_special = part.size & 2};
    struct hr_encoding again = whole;
    uint32_t frame_size = whole.is_framed ? hr_tokenizer_frame_size(tokenizer) : 0;
    again.count_max = part.size & 4 ? frame_size + 1 + part.size / 8 : 0;

    bool is_encoded = accepted(encode(encoders[0], &whole, HR_CACHE_LINE, &blocks[0]));
    memset(text + part.size, part.size & 8 ? ' ' : 0x96, HR_RECORD_SLACK_BYTES);
    if (is_encoded && accepted(encode(encoders[1], &again, 64 * HR_KIB, &blocks[1]))) {
        require(again.count == hr_min(whole.count, again.count_max ? again.count_max : UINT64_MAX));
        uint64_t same = 0;
        while (same < again.count && again.ids[same] == whole.ids[same])
            same++;
        uint64_t closing = again.count - same;
        require(closing <= frame_size);
        for (uint64_t i = 1; i <= closing; i++)
            require(again.ids[again.count - i] == whole.ids[whole.count - i]);
        for (uint64_t i = 0; i < whole.count; i++)
            require(whole.ids[i] <= hr_tokenizer_id_max(tokenizer));
    }
    free(blocks[0]);
    free(blocks[1]);
    free(text);
}

void fuzz_tokenizer(struct hr_bytes input)
{
    struct hr_bytes file = take_part(&input);
    uint8_t *copy = copy_bytes(file, 0);
    struct hr_tokenizer *tokenizer;
    enum hr_status status =
        hr_tokenizer_load((struct hr_bytes){copy, file.size}, &tokenizer, &cause);
    free(copy);
    if (!accepted(status))
        return;

    struct hr_encoder *encoders[2];
    require(setenv("HEADRACE_CPU", "portable", 1) == 0);
    encoders[0] = hr_encoder_create(tokenizer, 0);
    require(unsetenv("HEADRACE_CPU") == 0);
    encoders[1] = hr_encoder_create(tokenizer, 16 * HR_KIB);
    require(encoders[0] && encoders[1]);
    while (input.size)
        check_text(tokenizer, encoders, take_part(&input));
    hr_encoder_destroy(encoders[0]);
    hr_encoder_destroy(encoders[1]);
    hr_tokenizer_release(tokenizer);
}
