#include "io/input/detect.h"

#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

static const struct hr_codec *codec_in_name(const struct hr_input *input)
{
    const char *path = input->shard->path;
    size_t size = strlen(path);
    return hr_codec_strip_ending(path, &size);
}

const struct hr_codec *hr_input_choose_codec(const struct hr_input *input, struct hr_bytes head)
{
    if (!input->config.detects_codec)
        return input->config.codec;
    /* A record's length can look like a codec's magic number. */
    if (input->config.bears_format_mark(head.data, head.size))
        return NULL;
    /* After a long skippable frame, only the name tells LZ4 from zstd. */
    const struct hr_codec *named = codec_in_name(input);
    if (named && named->detect(head.data, head.size))
        return named;
    return hr_codec_detect(head);
}

/*
 * One pair of bytes in 2,000 is a zlib header, so text and bare tokens do start with one. Unless
 * the file's name says zlib, the header counts only if what follows can be inflated.
 */
bool hr_input_is_false_start(struct hr_input *input, const struct hr_codec *codec,
                             struct hr_bytes head)
{
    const struct hr_shard *shard = input->shard;
    bool holds_tokens = input->config.expects_tokens || shard->sidecar;
    if (!input->config.detects_codec || !codec->has_short_magic || codec_in_name(input) ||
        !(holds_tokens || hr_is_text(head)))
        return false;
    /* What a cut leaves of a zlib shard can look like text, but seldom like whole lines. */
    bool may_be_cut = !holds_tokens && head.data[head.size - 1] != '\n';
    uint8_t scrap[4 * HR_FORMAT_HEAD_BYTES];
    struct hr_codec_io io = {.input = head.data,
                             .input_size = head.size,
                             .input_ends = head.size == shard->size_bytes && !may_be_cut,
                             .output = scrap,
                             .output_size = sizeof scrap};
    enum hr_status status = HR_OK;
    for (bool frame_ended = true; status == HR_OK && frame_ended && io.output_size;)
        status = codec->decode(input->decoder.state, &io, &frame_ended, NULL);
    codec->decoder_reset(input->decoder.state);
    return status == HR_DAMAGED;
}

enum hr_status hr_input_choose_encoding(const struct hr_input *input, struct hr_bytes head,
                                        const struct hr_text_encoding **encoding,
                                        struct hr_error *error)
{
    const struct hr_input_config *config = &input->config;
    const struct hr_shard *shard = input->shard;
    const struct hr_text_encoding *marked = hr_encoding_of(head);
    *encoding = NULL;
    if (!marked || shard->sidecar || config->is_stated_binary ||
        config->bears_format_mark(head.data, head.size))
        return HR_OK;
    bool is_called_text = config->is_stated_text ||
                          hr_path_ends_with(shard->path, ".txt .json .jsonl .ndjson .csv .tsv");
    if (!is_called_text && config->expects_tokens)
        return HR_OK;
    if (!is_called_text && !hr_encoding_shows_text(marked, head))
        return hr_fail(error, HR_DAMAGED,
                       "it starts with the byte order mark of %s, but does not go on like text; "
                       "set format=lines if it is text, or token_type if it is tokens",
                       marked->name);
    *encoding = marked;
    return HR_OK;
}
