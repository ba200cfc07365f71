/* Compression of whole shards. A codec is one file and one row in the table in codec.c. */
#ifndef HR_IO_CODEC_CODEC_H
#define HR_IO_CODEC_CODEC_H

#include <headrace.h>
#include <string.h>

/* Bytes to consume and room to fill. A codec advances both. */
struct hr_codec_io {
    const uint8_t *input;
    size_t input_size;
    bool input_ends; /* Nothing follows this input. */
    uint8_t *output;
    size_t output_size;
};

static inline void hr_codec_advance(struct hr_codec_io *io, size_t consumed, size_t produced)
{
    if (consumed) {
        io->input += consumed;
        io->input_size -= consumed;
    }
    if (produced) {
        io->output += produced;
        io->output_size -= produced;
    }
}

/* Move waiting bytes to the output, as many as fit. Returns whether none are left. */
static inline bool hr_codec_deliver(struct hr_codec_io *io, struct hr_bytes *waiting)
{
    size_t size = waiting->size < io->output_size ? waiting->size : io->output_size;
    if (size) {
        memcpy(io->output, waiting->data, size);
        hr_codec_advance(io, 0, size);
        *waiting = (struct hr_bytes){waiting->data + size, waiting->size - size};
    }
    return !waiting->size;
}

struct hr_codec {
    const char *name;
    const char *endings[3];      /* Of file names, such as ".gz". */
    const char *missing_package; /* Set if the build lacks its library. Only detect is, then. */
    bool has_short_magic;        /* Text and bare tokens start with it by chance. */
    bool has_frames;             /* Decoding can start at any frame, so that an index can seek. */
    int level_default;
    int level_min;
    int level_max;

    /* Whether a file could start with these bytes: its first 512, or all if it has fewer. */
    bool (*detect)(const uint8_t *head, size_t size);

    /* The memory that a decoder will hold for a stream that starts with these bytes. */
    uint64_t (*decoder_bytes)(const uint8_t *head, size_t size);

    /* NULL if memory is refused. A frame that needs more than memory_bytes fails with HR_LIMIT. */
    void *(*decoder_create)(uint64_t memory_bytes);
    void (*decoder_reset)(void *decoder);
    void (*decoder_destroy)(void *decoder);

    /*
     * Decode until the input or the room runs out. A codec that has_frames also stops at the end of
     * each frame, and sets *frame_ended; others may. HR_END means that the input has ended cleanly
     * and all is out. A cut, a wrong checksum or foreign bytes are HR_DAMAGED, with a cause that
     * names no shard. Output that was made before the failure is still counted in io.
     */
    enum hr_status (*decode)(void *decoder, struct hr_codec_io *io, bool *frame_ended,
                             struct hr_error *error);

    void *(*encoder_create)(int level);
    void (*encoder_destroy)(void *encoder);

    /*
     * Encode until the input or the room runs out. With input_ends it finishes the member or
     * frame, and returns HR_END once all of that is out; more input then starts another.
     */
    enum hr_status (*encode)(void *encoder, struct hr_codec_io *io, struct hr_error *error);
};

/*
 * The table's row at index; NULL past the last. "none" is no codec, and has no row. The rows of
 * text encodings have only a name; see transcoder.h.
 */
const struct hr_codec *hr_codec_at(size_t index);

/* Look a name up, in any case. "none" and "" give NULL and HR_OK. */
HR_MUST_CHECK enum hr_status hr_codec_find(const char *name, const struct hr_codec **codec,
                                           struct hr_error *error);

/* The codec whose data would start with these bytes; NULL if none. */
const struct hr_codec *hr_codec_detect(struct hr_bytes head);

/* HR_UNSUPPORTED, with the package to install, if the build lacks the codec's library. */
HR_MUST_CHECK enum hr_status hr_codec_require(const struct hr_codec *codec, struct hr_error *error);

/* Whether the first size bytes of path end with ending, in any case. ending is in lower case. */
bool hr_has_ending(const char *path, size_t size, const char *ending);

/* The codec whose ending the first *size bytes of path have, or NULL. *size loses that ending. */
const struct hr_codec *hr_codec_strip_ending(const char *path, size_t *size);

/* Whether the path ends with one of the space-separated endings, before any of a codec. */
bool hr_path_ends_with(const char *path, const char *endings);

/* The length of a path without an ending such as ".gz". */
size_t hr_path_decoded_length(const char *path);

#endif
