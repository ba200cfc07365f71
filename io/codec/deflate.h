/*
 * What gzip and zlib share: members of deflate data, each between a header and a trailer.
 *
 * Headers and trailers are read here and not by the inflater. ISA-L 2.30 forgets a gzip header's
 * flags between calls, and swallows the first bytes of a zlib stream that follows another.
 */
#ifndef HR_IO_CODEC_DEFLATE_H
#define HR_IO_CODEC_DEFLATE_H

#include "io/codec/codec.h"

/* How far a header has been read. It is zero at the start of each member. */
struct hr_header_state {
    uint8_t part;
    uint8_t flags;
    uint32_t position; /* In the part. */
    uint32_t number;   /* The last that was read. */
    uint32_t checksum;
};

struct hr_wrapper {
    const char *name;
    bool allows_padding; /* Zeros may follow the last member. */
    size_t trailer_bytes;
    uint32_t checksum_start;
    uint32_t (*checksum)(uint32_t sum, const uint8_t *bytes, size_t size);

    /*
     * Take a header's next byte. HR_END means that it was the last. HR_MISMATCH, with no message,
     * means that this is not such a header at all.
     */
    enum hr_status (*read_header)(struct hr_header_state *header, uint8_t byte,
                                  struct hr_error *error);

    enum hr_status (*check_trailer)(const uint8_t *trailer, uint32_t checksum, uint64_t size,
                                    struct hr_error *error);
};

/* The members of struct hr_codec, or what they need. window_bits is as deflateInit2() takes it. */
uint64_t hr_deflate_decoder_bytes(const uint8_t *head, size_t size);
void *hr_deflate_decoder_create(const struct hr_wrapper *wrapper);
void hr_deflate_decoder_reset(void *state);
void hr_deflate_decoder_destroy(void *state);
enum hr_status hr_deflate_decode(void *state, struct hr_codec_io *io, bool *frame_ended,
                                 struct hr_error *error);
void *hr_deflate_encoder_create(int level, int window_bits);
void hr_deflate_encoder_destroy(void *stream);
enum hr_status hr_deflate_encode(void *stream, struct hr_codec_io *io, struct hr_error *error);

#define HR_DEFLATE_CODEC_MEMBERS                                                                   \
    .level_default = 6, .level_min = 0, .level_max = 9, .decoder_bytes = hr_deflate_decoder_bytes, \
    .decoder_reset = hr_deflate_decoder_reset, .decoder_destroy = hr_deflate_decoder_destroy,      \
    .decode = hr_deflate_decode, .encoder_destroy = hr_deflate_encoder_destroy,                    \
    .encode = hr_deflate_encode

#endif
