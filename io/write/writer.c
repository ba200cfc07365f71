/*
 * Writes a TFRecord shard. With a codec that has frames, each frame holds whole records and about
 * FRAME_BYTES of them, so that an index can start decoding near any record.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/codec.h"
#include "io/format/tfrecord.h"
#include "io/write/atomic_file.h"

enum { FRAME_BYTES = 64 << 10, BUFFER_BYTES = 2 * FRAME_BYTES };

struct hr_writer {
    struct hr_atomic_file *file;
    const struct hr_codec *codec; /* NULL for none. */
    void *encoder;
    bool has_frame;          /* A frame has been finished. */
    struct hr_error refusal; /* What later calls get, once its status is not HR_OK. */
    size_t plain_size;
    size_t encoded_size;
    uint8_t plain[BUFFER_BYTES];
    uint8_t encoded[BUFFER_BYTES];
};

static enum hr_status parse_compression(const char *text, const struct hr_codec **codec, int *level,
                                        struct hr_error *error)
{
    char name[64];
    size_t name_size = strcspn(text, ":");
    (void)snprintf(name, sizeof name, "%.*s", (int)hr_min(name_size, sizeof name), text);
    enum hr_status status = hr_codec_find(name, codec, error);
    if (status != HR_OK)
        return status;
    *level = *codec ? (*codec)->level_default : 0;
    if (!text[name_size])
        return HR_OK;
    if (!*codec)
        return hr_fail(error, HR_INVALID, "compression \"%s\": none has no levels", text);

    const char *digits = text + name_size + 1;
    char *end;
    long number = strtol(digits, &end, 10);
    if (end == digits || *end || number < (*codec)->level_min || number > (*codec)->level_max)
        return hr_fail(error, HR_INVALID, "compression \"%s\": the levels of %s are %d to %d", text,
                       (*codec)->name, (*codec)->level_min, (*codec)->level_max);
    *level = (int)number;
    return HR_OK;
}

/* The length of a path without the shard numbers in train.tfrecord.gz-00001-of-00008. */
static size_t unnumbered_length(const char *path)
{
    for (const char *dash = path; (dash = strchr(dash, '-')); dash++) {
        int length = 0;
        (void)sscanf(dash, "-%*[0-9]%n-of-%*[0-9]%n", &length, &length);
        if (length && !dash[length])
            return (size_t)(dash - path);
    }
    return strlen(path);
}

/* Other tools go by a file's ending, so the content must agree with it. */
static enum hr_status choose_codec(const char *path, const char *compression,
                                   const struct hr_codec **codec, int *level,
                                   struct hr_error *error)
{
    static const char *const unwritable[] = {".7z",     ".bgz", ".br",   ".lz",  ".lzma", ".lzo",
                                             ".snappy", ".sz",  ".tbz2", ".tgz", ".txz",  ".zip"};
    size_t size = unnumbered_length(path);
    for (size_t i = 0; i < HR_COUNT_OF(unwritable); i++) {
        if (hr_has_ending(path, size, unwritable[i]))
            return hr_fail(error, HR_INVALID,
                           "%s: Headrace does not write %s files; end the name with .gz, .zst, "
                           ".xz, .bz2 or .lz4, or with none of them for no compression",
                           path, unwritable[i]);
    }
    const struct hr_codec *named = hr_codec_strip_ending(path, &size);
    if (!compression)
        compression = named ? named->name : "none";
    enum hr_status status = parse_compression(compression, codec, level, error);
    if (status == HR_OK && named && *codec != named)
        return hr_fail(error, HR_INVALID,
                       "%s: the name says %s, but compression is \"%s\"; change one of them, or "
                       "leave compression out",
                       path, named->name, compression);
    return status;
}

enum hr_status hr_writer_open(const char *path, const char *compression, struct hr_writer **writer,
                              struct hr_error *error)
{
    if (!writer)
        return hr_fail(error, HR_INVALID, "writer is NULL");
    *writer = NULL;
    const struct hr_codec *codec;
    int level;
    path = path ? path : "";
    enum hr_status status = choose_codec(path, compression, &codec, &level, error);
    if (status != HR_OK)
        return status;
    struct hr_writer *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->codec = codec;
    made->encoder = codec ? codec->encoder_create(level) : NULL;
    if (codec && !made->encoder)
        status = hr_fail_no_memory(error);
    else
        status = hr_atomic_file_open(path, &made->file, error);
    if (status == HR_OK)
        *writer = made;
    else
        hr_writer_destroy(made);
    return status;
}

static enum hr_status flush_encoded(struct hr_writer *writer)
{
    size_t size = writer->encoded_size;
    writer->encoded_size = 0;
    return hr_atomic_file_write(writer->file, writer->encoded, size, &writer->refusal);
}

/* Send bytes on towards the file. With finish, they end a frame or the only member. */
static enum hr_status emit(struct hr_writer *writer, const void *bytes, size_t size, bool finish)
{
    if (!writer->codec)
        return hr_atomic_file_write(writer->file, bytes, size, &writer->refusal);
    struct hr_codec_io io = {.input = bytes, .input_size = size, .input_ends = finish};
    enum hr_status status = HR_OK;
    while (status == HR_OK && (io.input_size || finish)) {
        if (writer->encoded_size == BUFFER_BYTES) {
            status = flush_encoded(writer);
            continue;
        }
        io.output = writer->encoded + writer->encoded_size;
        io.output_size = BUFFER_BYTES - writer->encoded_size;
        status = writer->codec->encode(writer->encoder, &io, &writer->refusal);
        writer->encoded_size = BUFFER_BYTES - io.output_size;
    }
    writer->has_frame |= status == HR_END;
    return status == HR_END ? HR_OK : status;
}

static bool has_frames(const struct hr_writer *writer)
{
    return writer->codec && writer->codec->has_frames;
}

static enum hr_status flush_plain(struct hr_writer *writer, bool finish)
{
    size_t size = writer->plain_size;
    writer->plain_size = 0;
    return emit(writer, writer->plain, size, finish);
}

static enum hr_status append(struct hr_writer *writer, const void *record, size_t size)
{
    uint8_t header[HR_TFRECORD_HEADER_BYTES];
    uint8_t footer[HR_TFRECORD_FOOTER_BYTES];
    hr_tfrecord_frame(record, size, header, footer);
    size_t framed_size = sizeof header + size + sizeof footer;
    enum hr_status status = HR_OK;
    if (writer->plain_size && framed_size > BUFFER_BYTES - writer->plain_size)
        status = flush_plain(writer, has_frames(writer));
    if (status != HR_OK)
        return status;

    if (framed_size > BUFFER_BYTES) {
        status = emit(writer, header, sizeof header, false);
        if (status == HR_OK)
            status = emit(writer, record, size, false);
        return status == HR_OK ? emit(writer, footer, sizeof footer, has_frames(writer)) : status;
    }
    uint8_t *end = mempcpy(writer->plain + writer->plain_size, header, sizeof header);
    memcpy(mempcpy(end, record, size), footer, sizeof footer);
    writer->plain_size += framed_size;
    return writer->plain_size < FRAME_BYTES ? HR_OK : flush_plain(writer, has_frames(writer));
}

enum hr_status hr_writer_write(struct hr_writer *writer, const void *record, size_t size,
                               struct hr_error *error)
{
    if (!writer)
        return hr_fail(error, HR_INVALID, "writer is NULL");
    if (!record && size)
        return hr_fail(error, HR_INVALID, "a record of %zu bytes is at NULL", size);
    if (writer->refusal.status != HR_OK || append(writer, size ? record : "", size) != HR_OK)
        return hr_error_copy(error, &writer->refusal);
    return HR_OK;
}

static enum hr_status finish_shard(struct hr_writer *writer)
{
    enum hr_status status = HR_OK;
    /* Even a shard with no records gets a frame, which other tools expect. */
    if (writer->plain_size || !writer->has_frame)
        status = flush_plain(writer, true);
    if (status == HR_OK)
        status = flush_encoded(writer);
    return status == HR_OK ? hr_atomic_file_commit(writer->file, &writer->refusal) : status;
}

enum hr_status hr_writer_commit(struct hr_writer *writer, struct hr_error *error)
{
    if (!writer)
        return hr_fail(error, HR_INVALID, "writer is NULL");
    if (writer->refusal.status != HR_OK || finish_shard(writer) != HR_OK)
        return hr_error_copy(error, &writer->refusal);
    hr_error_set(&writer->refusal, HR_INVALID, "the shard has already been committed");
    return HR_OK;
}

void hr_writer_destroy(struct hr_writer *writer)
{
    if (!writer)
        return;
    if (writer->codec)
        writer->codec->encoder_destroy(writer->encoder);
    hr_atomic_file_close(writer->file);
    free(writer);
}
