#include "io/write/output.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/codec.h"
#include "io/write/atomic_file.h"

enum { FRAME_BYTES = 64 << 10, BUFFER_BYTES = 2 * FRAME_BYTES };

struct hr_output {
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

enum hr_status hr_output_open(const char *path, const char *compression, struct hr_output **output,
                              struct hr_error *error)
{
    *output = NULL;
    const struct hr_codec *codec;
    int level;
    enum hr_status status = choose_codec(path, compression, &codec, &level, error);
    if (status != HR_OK)
        return status;
    struct hr_output *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->codec = codec;
    made->encoder = codec ? codec->encoder_create(level) : NULL;
    if (codec && !made->encoder)
        status = hr_fail_no_memory(error);
    else
        status = hr_atomic_file_open(path, &made->file, error);
    if (status == HR_OK)
        *output = made;
    else
        hr_output_close(made);
    return status;
}

static enum hr_status flush_encoded(struct hr_output *output)
{
    size_t size = output->encoded_size;
    output->encoded_size = 0;
    return hr_atomic_file_write(output->file, output->encoded, size, &output->refusal);
}

/* Send bytes on towards the file. With finish, they end a frame or the only member. */
static enum hr_status emit(struct hr_output *output, const void *bytes, size_t size, bool finish)
{
    if (!output->codec)
        return hr_atomic_file_write(output->file, bytes, size, &output->refusal);
    struct hr_codec_io io = {.input = bytes, .input_size = size, .input_ends = finish};
    enum hr_status status = HR_OK;
    while (status == HR_OK && (io.input_size || finish)) {
        if (output->encoded_size == BUFFER_BYTES) {
            status = flush_encoded(output);
            continue;
        }
        io.output = output->encoded + output->encoded_size;
        io.output_size = BUFFER_BYTES - output->encoded_size;
        status = output->codec->encode(output->encoder, &io, &output->refusal);
        output->encoded_size = BUFFER_BYTES - io.output_size;
    }
    output->has_frame |= status == HR_END;
    return status == HR_END ? HR_OK : status;
}

static bool has_frames(const struct hr_output *output)
{
    return output->codec && output->codec->has_frames;
}

static enum hr_status flush_plain(struct hr_output *output, bool finish)
{
    size_t size = output->plain_size;
    output->plain_size = 0;
    return emit(output, output->plain, size, finish);
}

/* A record that is larger than the buffer goes straight to the codec, as a frame of its own. */
static enum hr_status append(struct hr_output *output, const struct hr_bytes *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    enum hr_status status = HR_OK;
    if (output->plain_size && size > BUFFER_BYTES - output->plain_size)
        status = flush_plain(output, has_frames(output));
    if (status != HR_OK)
        return status;

    if (size > BUFFER_BYTES) {
        for (size_t i = 0; status == HR_OK && i < count; i++)
            status =
                emit(output, parts[i].data, parts[i].size, i + 1 == count && has_frames(output));
        return status;
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(output->plain + output->plain_size, parts[i].data, parts[i].size);
        output->plain_size += parts[i].size;
    }
    return output->plain_size < FRAME_BYTES ? HR_OK : flush_plain(output, has_frames(output));
}

enum hr_status hr_output_append(struct hr_output *output, const struct hr_bytes *parts,
                                size_t count, struct hr_error *error)
{
    if (output->refusal.status != HR_OK || append(output, parts, count) != HR_OK)
        return hr_error_copy(error, &output->refusal);
    return HR_OK;
}

static enum hr_status finish_shard(struct hr_output *output)
{
    enum hr_status status = HR_OK;
    /* Even a shard with no records gets a frame, which other tools expect. */
    if (output->plain_size || !output->has_frame)
        status = flush_plain(output, true);
    if (status == HR_OK)
        status = flush_encoded(output);
    return status == HR_OK ? hr_atomic_file_commit(output->file, &output->refusal) : status;
}

enum hr_status hr_output_commit(struct hr_output *output, struct hr_error *error)
{
    if (output->refusal.status != HR_OK || finish_shard(output) != HR_OK)
        return hr_error_copy(error, &output->refusal);
    hr_error_set(&output->refusal, HR_INVALID, "the shard has already been committed");
    return HR_OK;
}

void hr_output_close(struct hr_output *output)
{
    if (!output)
        return;
    if (output->codec)
        output->codec->encoder_destroy(output->encoder);
    hr_atomic_file_close(output->file);
    free(output);
}
