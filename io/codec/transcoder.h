/*
 * Turns text in UTF-16 or UTF-32 into UTF-8, as a stage after any decompression. Only a byte order
 * mark tells the encoding. The mark becomes UTF-8's, which the formats of lines skip.
 */
#ifndef HR_IO_CODEC_TRANSCODER_H
#define HR_IO_CODEC_TRANSCODER_H

#include "io/codec/codec.h"

/* Rows of the codec table with a name only: to the index, such text is a shard that cannot seek. */
extern const struct hr_codec hr_codec_utf16;
extern const struct hr_codec hr_codec_utf32;

struct hr_text_encoding {
    const struct hr_codec *codec;
    const char *name; /* As iconv knows it. */
    const char *mark;
    size_t unit_bytes;
    bool is_big_endian;
};

/* The encoding whose byte order mark starts head; NULL if none. */
const struct hr_text_encoding *hr_encoding_of(struct hr_bytes head);

/* Whether head goes on like text after its mark. A first token can equal the mark by chance. */
bool hr_encoding_shows_text(const struct hr_text_encoding *encoding, struct hr_bytes head);

/* The decompression that comes first. Zeroed, there is none. */
struct hr_text_source {
    const struct hr_codec *codec;
    void *decoder;           /* Borrowed. */
    struct hr_bytes decoded; /* What it has given already: a head at most. It is copied. */
    struct hr_error outcome; /* How it ended, if it has. */
};

struct hr_transcoder;

HR_MUST_CHECK enum hr_status hr_transcoder_create(const struct hr_text_encoding *encoding,
                                                  const struct hr_text_source *source,
                                                  struct hr_transcoder **transcoder,
                                                  struct hr_error *error);

/* Accepts NULL. */
void hr_transcoder_destroy(struct hr_transcoder *transcoder);

/* As a codec's decode(), from the bytes that are stored. */
enum hr_status hr_transcode(struct hr_transcoder *transcoder, struct hr_codec_io *io,
                            struct hr_error *error);

#endif
