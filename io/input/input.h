/*
 * An input is a shard's bytes as one stream: read ahead, decompressed, and converted to UTF-8 if
 * need be. Its user sees the bytes from an offset on, which it moves forward.
 *
 * The bytes lie in chunks, which are buffers that each stand for a range of offsets. An
 * uncompressed shard is read straight to where its offsets lie in the current chunk or the next.
 * Bytes are copied only when a record does not fit in the chunk that it starts in. Storage with
 * latency is read much further ahead: each read is one request, and has a chunk of its own.
 */
#ifndef HR_IO_INPUT_INPUT_H
#define HR_IO_INPUT_INPUT_H

#include "io/codec/kept_decoder.h"
#include "io/codec/transcoder.h"
#include "io/input/head.h"
#include "io/read/reader.h"

/* Reads that one input has in flight at most: of a file, and of storage with latency. */
#define HR_INPUT_FILE_READS 16
#define HR_INPUT_READS_MAX 64

/* What a bounded piece of work came to. Nothing here or in a scanner waits. */
enum hr_poll {
    HR_POLL_DONE,
    HR_POLL_MOVED,   /* It made progress. Call again. */
    HR_POLL_STARVED, /* It needs more bytes than are at hand. */
    HR_POLL_WAITING, /* Reads are in flight. */
    HR_POLL_NO_ROOM, /* The memory limit stands in the way. */
    HR_POLL_DAMAGE,  /* It met a bad place, and the shard can be read past that. */
    HR_POLL_FAILED   /* The shard cannot be read any further. */
};

/* Where decoding can start: in the bytes that are stored, and in those that come out. */
struct hr_frame {
    uint64_t stored_offset;
    uint64_t offset;
};

struct hr_chunk {
    struct hr_buffer *buffer;
    uint64_t offset; /* Of the buffer's first byte. */
};

struct hr_queued_read {
    struct hr_read read; /* Its buffer is retained. */
    const uint8_t *data; /* What has not been consumed, once the read is done. */
    size_t size;
};

/* Consecutive reads of the stored bytes, in a ring. They are consumed in order. */
struct hr_read_queue {
    unsigned first;
    unsigned count;
    uint64_t next_offset; /* Aligned. */
    size_t lead_bytes;    /* Of the next read, which come before what is wanted. */
    unsigned slow_reads;  /* How many more must finish at once before reading ahead stops. */
    struct hr_queued_read reads[HR_INPUT_READS_MAX];
};

struct hr_input_config {
    struct hr_memory *memory;
    size_t chunk_bytes;
    size_t side_by_side; /* Inputs that read at once, and share what may be read ahead. */
    bool is_brief;       /* It will be left early, so requests start small and double. */
    bool detects_codec;
    const struct hr_codec *codec; /* Without detection. NULL is no compression. */

    /* What is known of the content, which keeps it from being taken for a codec or an encoding. */
    bool (*bears_format_mark)(const uint8_t *head, size_t size);
    bool is_stated_text;
    bool is_stated_binary;
    bool expects_tokens; /* It may start with any bytes at all. */

    /* If set, it is told of each frame but the first, for codecs that have them. */
    void (*on_frame)(void *context, struct hr_frame frame);
    void *context;
};

/* Zeroed and given a config, it is ready for hr_input_start(). */
struct hr_input {
    struct hr_input_config config;
    const struct hr_shard *shard;

    /* The user sets these two. */
    uint64_t offset;      /* It may move forward over the bytes at hand. */
    uint64_t goal_offset; /* Stored bytes past it are read only on demand. 0 is the shard's end. */

    struct hr_chunk chunk;
    struct hr_chunk ahead;
    uint64_t end_offset; /* Of what has arrived. */
    uint64_t wanted_bytes_max;
    uint64_t streak_bytes; /* Received since a shard was last left unfinished. */

    bool identified; /* The codec is known. */
    const struct hr_codec *codec;
    uint64_t decoder_bytes;
    struct hr_kept_decoder decoder;
    struct hr_transcoder *transcoder; /* If set, it drives any decoder, and codec is its row. */
    bool awaits_decoder;
    bool awaits_head; /* Too little has been decompressed to tell the encoding. */

    /* HR_OK while bytes may follow, then HR_END; or a failure, which error describes. */
    enum hr_status status;
    bool damaged; /* The failure lies in the compressed data. It ends the bytes like HR_END. */
    struct hr_error error;

    struct hr_read_queue queue;
};

/* Whether reads are in flight. */
bool hr_input_busy(const struct hr_input *input);

/* For these three it must not be busy. Stopping also gives up the decoder. */
void hr_input_start(struct hr_input *input, const struct hr_shard *shard);
void hr_input_drop_buffers(struct hr_input *input);
void hr_input_stop(struct hr_input *input);

/* Right after starting, go to a frame; with no codec, to any offset or a little before it. */
void hr_input_seek(struct hr_input *input, const struct hr_codec *codec, uint64_t decoder_bytes,
                   struct hr_frame frame);

/*
 * The bytes at hand from offset on, and whether they are the last. Neither they nor the
 * HR_RECORD_SLACK_BYTES after them will be written again.
 */
struct hr_bytes hr_input_bytes(const struct hr_input *input, bool *are_last);

/*
 * Work on one read towards having wanted_bytes at hand, which must be more than there are. The
 * result is HR_POLL_MOVED, HR_POLL_WAITING, HR_POLL_NO_ROOM or HR_POLL_FAILED.
 */
enum hr_poll hr_input_extend(struct hr_input *input, struct hr_reader *reader, enum hr_need need,
                             uint64_t wanted_bytes);

/* Name the input's shard in a cause, and return HR_POLL_FAILED. */
enum hr_poll hr_input_fail(const struct hr_input *input, struct hr_error *cause);

/* Turn a failure of hr_memory_take() into HR_POLL_NO_ROOM, or into HR_POLL_FAILED with a cause. */
enum hr_poll hr_input_lack_memory(const struct hr_input *input, enum hr_status status,
                                  struct hr_error *cause);

/* The stored bytes that have gone into those that have arrived. */
uint64_t hr_input_consumed_bytes(const struct hr_input *input);

/* Once all of the shard is on its way: how much further the storage's pace would have read. */
uint64_t hr_input_bytes_past_end(const struct hr_input *input);

/* Right after starting, begin to read as far ahead as the input before it did, if there is room. */
void hr_input_follow(struct hr_input *input, const struct hr_input *before,
                     struct hr_reader *reader);

#endif
