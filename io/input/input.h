/*
 * A shard's bytes after decompression, seen through a view that moves forward over chunks.
 *
 * A chunk stands for a range of offsets, starting at an aligned one. A plain shard is read
 * straight to where its offsets lie in the current chunk or the one ahead. A slice is copied only
 * if the chunk that it went to was passed over, because a record did not fit there. A URL is read
 * much further ahead: each slice is one request, and holds a chunk of its own.
 */
#ifndef HR_IO_INPUT_INPUT_H
#define HR_IO_INPUT_INPUT_H

#include "io/codec/codec.h"
#include "io/codec/transcoder.h"
#include "io/format/format.h"
#include "io/input/fetch.h"

struct hr_chunk {
    struct hr_buffer *buffer;
    uint64_t offset; /* Of the buffer's first byte. */
};

/* A decoder is kept from shard to shard, with its charge on the budget. */
struct hr_kept_decoder {
    const struct hr_codec *codec;
    void *state;
    uint64_t charged_bytes;
};

/* Where decoding can start: in the bytes that are stored, and in those that come out. */
struct hr_frame {
    uint64_t stored_offset;
    uint64_t offset;
};

/* What the start of a shard shows, which a reader that starts further on has to be told. */
struct hr_shard_kind {
    const struct hr_format *format;
    const struct hr_codec *codec;
    uint64_t decoder_bytes;
    struct hr_framing framing;
};

struct hr_input_config {
    struct hr_memory *memory;
    size_t chunk_bytes;
    size_t side_by_side;
    bool detects_codec;
    const struct hr_codec *codec;   /* Without detection. NULL is no compression. */
    const struct hr_format *format; /* What a plain shard would be. NULL is any. */
    bool expects_tokens;            /* A plain shard may start with any bytes at all. */

    /* If set, it is told of each frame but the first, for codecs that have them. */
    void (*on_frame)(void *context, struct hr_frame frame);
    void *context;
};

/* Zeroed and given a config, it is ready for hr_input_start(). */
struct hr_input {
    struct hr_input_config config;
    struct hr_kept_decoder decoder;
    struct hr_transcoder *transcoder; /* If set, it drives any decoder, and codec is its row. */
    struct hr_fetch fetch;

    struct hr_chunk chunk;
    struct hr_chunk ahead;
    uint64_t offset;     /* Of the view. The user moves it forward, within the view. */
    uint64_t end_offset; /* Of what has arrived. */
    uint64_t wanted_bytes_max;
    uint64_t run_bytes; /* Received since a shard was last left unfinished. */

    bool identified;
    const struct hr_codec *codec;
    uint64_t decoder_bytes;
    bool awaits_decoder;
    bool awaits_head; /* Too little has been decompressed to tell the encoding. */

    /* HR_OK while bytes may follow, then HR_END; or a failure, which error describes. */
    enum hr_status status;
    bool damaged; /* The failure lies in the compressed data. It ends the view like HR_END. */
    struct hr_error error;
};

enum hr_input_result { HR_INPUT_MOVED, HR_INPUT_WAITING, HR_INPUT_NO_ROOM, HR_INPUT_FAILED };

/* These three need a fetch that is not busy. */
void hr_input_start(struct hr_input *input, const struct hr_shard *shard);
void hr_input_drop_buffers(struct hr_input *input);
void hr_input_stop(struct hr_input *input);

/* Right after starting, go to a frame; in a plain shard, to any offset or a little before it. */
void hr_input_seek(struct hr_input *input, const struct hr_shard_kind *kind, struct hr_frame frame);

/* The bytes from offset on. Neither they nor the slack after them will be written again. */
struct hr_view hr_input_view(const struct hr_input *input);

/* Work for one slice towards a view of wanted_bytes, which must be more than it has. */
enum hr_input_result hr_input_extend(struct hr_input *input, struct hr_reader *reader,
                                     enum hr_need need, uint64_t wanted_bytes);

/* Once it has asked for the last of a URL: how much further it would have read. Else 0. */
uint64_t hr_input_bytes_past_end(const struct hr_input *input);

/* Before its first slice, begin to read as far ahead as the input before it did, if there is room.
 */
void hr_input_follow(struct hr_input *input, const struct hr_input *before,
                     struct hr_reader *reader);

/* Make *decoder, which starts zeroed, ready for a frame. Statuses are hr_memory_take()'s. */
HR_MUST_CHECK enum hr_status hr_decoder_prepare(struct hr_kept_decoder *decoder,
                                                struct hr_memory *memory,
                                                const struct hr_codec *codec, uint64_t size,
                                                enum hr_need need);
void hr_decoder_drop(struct hr_kept_decoder *decoder, struct hr_memory *memory);

/* The codec whose data would start with these bytes; NULL if none. */
const struct hr_codec *hr_input_detect_codec(const uint8_t *head, size_t size);

#endif
