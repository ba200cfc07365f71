/*
 * Decodes a file of compressed streams, one after another, with a library that decodes one.
 *
 * How much such a library puts out before it reports damage depends on the sizes of its buffers.
 * Records must not, so the library always gets the same pieces of input and the same room, however
 * the file was read.
 */
#ifndef HR_IO_CODEC_STREAMS_H
#define HR_IO_CODEC_STREAMS_H

#include "io/codec/codec.h"

/* The most that a decoder holds beside the library's memory. */
#define HR_STREAMS_BYTES (128 << 10)

struct hr_stream_library {
    const char *name;
    size_t state_bytes; /* The state starts zeroed. */
    /* Zeros may always end a file. Between streams, multiples of this many may stand; 0 if none. */
    unsigned padding_unit;

    /* Get ready for a stream, wherever the last one stopped. False if memory is refused. */
    bool (*begin)(void *state, uint64_t memory_bytes);

    /*
     * One call of the library. HR_END means that the stream has ended and all of it is out, and
     * HR_MISMATCH that it lacks the magic number. Any other failure fills in error.
     */
    enum hr_status (*step)(void *state, struct hr_codec_io *io, struct hr_error *error);

    void (*release)(void *state); /* May be NULL. */
};

/* The members of struct hr_codec, or what they need. */
void *hr_streams_create(const struct hr_stream_library *library, uint64_t memory_bytes);
void hr_streams_reset(void *state);
void hr_streams_destroy(void *state);
enum hr_status hr_streams_decode(void *state, struct hr_codec_io *io, bool *frame_ended,
                                 struct hr_error *error);

#define HR_STREAMS_CODEC_MEMBERS                                                                   \
    .decoder_reset = hr_streams_reset, .decoder_destroy = hr_streams_destroy,                      \
    .decode = hr_streams_decode

#endif
