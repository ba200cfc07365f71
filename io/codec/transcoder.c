#include "io/codec/transcoder.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"

enum { WIDE_BYTES = 8 << 10, UTF8_BYTES = WIDE_BYTES / 2 * 3 };

const struct hr_codec hr_codec_utf16 = {.name = "utf-16"};
const struct hr_codec hr_codec_utf32 = {.name = "utf-32"};

/* UTF-32 is first, because its little-endian mark starts with UTF-16's. */
static const struct hr_text_encoding encodings[] = {
    {&hr_codec_utf32, "UTF-32LE", "\xff\xfe\0\0", 4, false},
    {&hr_codec_utf32, "UTF-32BE", "\0\0\xfe\xff", 4, true},
    {&hr_codec_utf16, "UTF-16LE", "\xff\xfe", 2, false},
    {&hr_codec_utf16, "UTF-16BE", "\xfe\xff", 2, true},
};

struct hr_transcoder {
    const struct hr_text_encoding *encoding;
    iconv_t converter;
    struct hr_text_source source;
    struct hr_bytes converted; /* What the caller has yet to take. */
    size_t wide_size;
    uint8_t wide[WIDE_BYTES];
    uint8_t utf8[UTF8_BYTES];
};

const struct hr_text_encoding *hr_encoding_of(struct hr_bytes head)
{
    for (size_t i = 0; i < HR_COUNT_OF(encodings); i++) {
        size_t size = encodings[i].unit_bytes;
        if (head.size >= size && memcmp(head.data, encodings[i].mark, size) == 0)
            return &encodings[i];
    }
    return NULL;
}

/* Tokens often have the values of control characters, whereas text has spaces or line ends. */
bool hr_encoding_shows_text(const struct hr_text_encoding *encoding, struct hr_bytes head)
{
    size_t size = encoding->unit_bytes;
    bool has_separator = false;
    bool is_ascii = true;
    for (size_t at = size; at + size <= head.size; at += size) {
        uint32_t unit = 0;
        for (size_t i = 0; i < size; i++)
            unit = unit << 8 | head.data[at + (encoding->is_big_endian ? i : size - 1 - i)];
        if (unit < ' ' && unit != '\t' && unit != '\n' && unit != '\r')
            return false;
        has_separator |= unit == ' ' || unit == '\n';
        is_ascii &= unit <= '~';
    }
    return has_separator || is_ascii;
}

enum hr_status hr_transcoder_create(const struct hr_text_encoding *encoding,
                                    const struct hr_text_source *source,
                                    struct hr_transcoder **transcoder, struct hr_error *error)
{
    *transcoder = NULL;
    iconv_t converter = iconv_open("UTF-8", encoding->name);
    if ((intptr_t)converter == -1)
        return errno == ENOMEM ? hr_fail_no_memory(error)
                               : hr_fail(error, HR_UNSUPPORTED,
                                         "it is text in %s, for which the C library's iconv has no "
                                         "module here; install that, or convert the file to UTF-8",
                                         encoding->name);
    struct hr_transcoder *made = calloc(1, sizeof *made);
    if (!made) {
        iconv_close(converter);
        return hr_fail_no_memory(error);
    }
    made->encoding = encoding;
    made->converter = converter;
    made->source = *source;
    made->wide_size = source->decoded.size;
    if (made->wide_size)
        memcpy(made->wide, source->decoded.data, made->wide_size);
    *transcoder = made;
    return HR_OK;
}

void hr_transcoder_destroy(struct hr_transcoder *transcoder)
{
    if (transcoder)
        iconv_close(transcoder->converter);
    free(transcoder);
}

/* Convert up to a character that is invalid, which gives false, or incomplete. */
static bool convert(struct hr_transcoder *transcoder)
{
    char *wide = (char *)transcoder->wide;
    char *utf8 = (char *)transcoder->utf8;
    size_t room = UTF8_BYTES;
    size_t result = iconv(transcoder->converter, &wide, &transcoder->wide_size, &utf8, &room);
    bool is_valid = result != (size_t)-1 || errno != EILSEQ;
    memmove(transcoder->wide, wide, transcoder->wide_size);
    transcoder->converted = (struct hr_bytes){transcoder->utf8, UTF8_BYTES - room};
    return is_valid;
}

/* Add to the text that awaits conversion. False if that takes more input than io has. */
static bool refill(struct hr_transcoder *transcoder, struct hr_codec_io *io)
{
    struct hr_text_source *source = &transcoder->source;
    struct hr_codec_io inner = *io;
    inner.output = transcoder->wide + transcoder->wide_size;
    inner.output_size = WIDE_BYTES - transcoder->wide_size;
    enum hr_status status;
    bool frame_ended = false;
    if (source->codec) {
        status = source->codec->decode(source->decoder, &inner, &frame_ended, &source->outcome);
    } else {
        struct hr_bytes stored = {io->input, io->input_size};
        status = hr_codec_deliver(&inner, &stored) && io->input_ends ? HR_END : HR_OK;
        inner.input_size = stored.size;
    }
    source->outcome.status = status;
    size_t added = WIDE_BYTES - inner.output_size - transcoder->wide_size;
    transcoder->wide_size += added;
    hr_codec_advance(io, io->input_size - inner.input_size, 0);
    return added || frame_ended || status != HR_OK;
}

enum hr_status hr_transcode(struct hr_transcoder *transcoder, struct hr_codec_io *io,
                            struct hr_error *error)
{
    const struct hr_error *outcome = &transcoder->source.outcome;
    const char *name = transcoder->encoding->name;
    while (hr_codec_deliver(io, &transcoder->converted)) {
        bool is_valid = convert(transcoder);
        if (transcoder->converted.size)
            continue;
        if (!is_valid)
            return hr_fail(error, HR_DAMAGED,
                           "the text is not valid %s from here on; if a copy without the invalid "
                           "characters will do, make one with `iconv -c -f %s -t UTF-8`",
                           name, name);
        if (outcome->status == HR_END && transcoder->wide_size)
            return hr_fail(error, HR_DAMAGED, "the %s text is cut short inside a character", name);
        if (outcome->status != HR_OK)
            return outcome->status == HR_END ? HR_END : hr_error_copy(error, outcome);
        if (!refill(transcoder, io))
            break;
    }
    return HR_OK;
}
