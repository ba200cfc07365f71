/*
 * PNG, through libspng. It is shown the critical chunks only: the others change no pixel here, and
 * text in them can inflate to any size. Rows below the crop are never inflated.
 */
#include <spng.h>
#include <zlib.h>

#include "ops/image/format.h"

enum { SIGNATURE_BYTES = 8, CHUNK_FRAME_BYTES = 12, ANCILLARY_BIT = 0x20, RGB_BYTES = 3 };

/* libspng gives its allocator no context. Each piece starts with its size, for realloc. */
static _Thread_local struct hr_workspace *current_workspace;

static void *take(size_t size)
{
    size_t *piece = hr_workspace_take(current_workspace, 1, hr_add_saturating(size, HR_CACHE_LINE));
    if (!piece)
        return NULL;
    piece += HR_CACHE_LINE / sizeof *piece;
    piece[-1] = size;
    return piece;
}

static void *take_zeroed(size_t count, size_t size)
{
    void *piece = take(hr_multiply_saturating(count, size));
    return piece ? memset(piece, 0, count * size) : NULL;
}

static void *take_again(void *old, size_t size)
{
    void *piece = take(size);
    return piece && old ? memcpy(piece, old, hr_min(size, ((size_t *)old)[-1])) : piece;
}

static void leave(void *piece)
{
    (void)piece;
}

static size_t chunk_bytes(const uint8_t *chunk)
{
    return (size_t)__builtin_bswap32(hr_load32(chunk)) + CHUNK_FRAME_BYTES;
}

static bool is_critical(const uint8_t *chunk)
{
    return !(chunk[4] & ANCILLARY_BIT);
}

static bool matches_checksum(const uint8_t *chunk)
{
    size_t size = chunk_bytes(chunk);
    return crc32_z(0, chunk + 4, size - 8) == __builtin_bswap32(hr_load32(chunk + size - 4));
}

/* The bytes that libspng has yet to read. */
struct stream {
    const uint8_t *at, *chunk_end, *end;
};

/* Decoding stops below the crop, so damage further on has to be looked for here. */
static bool open_stream(const struct hr_image_task *task, struct stream *stream)
{
    const uint8_t *start = task->encoded.data;
    const uint8_t *chunk = start + SIGNATURE_BYTES;
    for (bool ended = false; !ended; chunk += chunk_bytes(chunk)) {
        size_t left = task->encoded.size - (size_t)(chunk - start);
        if (left < CHUNK_FRAME_BYTES || left < chunk_bytes(chunk))
            return hr_image_cut_short(task);
        if (is_critical(chunk) && !matches_checksum(chunk))
            return hr_image_broken(task, "a chunk does not match its checksum");
        ended = memcmp(chunk + 4, "IEND", 4) == 0;
    }
    *stream = (struct stream){start, start + SIGNATURE_BYTES, chunk};
    return true;
}

static int read_stream(spng_ctx *png, void *context, void *out, size_t size)
{
    (void)png;
    struct stream *stream = context;
    while (size) {
        if (stream->at == stream->end)
            return SPNG_IO_EOF;
        if (stream->at == stream->chunk_end) {
            stream->chunk_end += chunk_bytes(stream->at);
            stream->at = is_critical(stream->at) ? stream->at : stream->chunk_end;
        }
        size_t part = hr_min(size, (size_t)(stream->chunk_end - stream->at));
        out = mempcpy(out, stream->at, part);
        stream->at += part;
        size -= part;
    }
    return 0;
}

/* An interlaced image comes in seven passes, so its rows of the crop are kept until the last. */
static bool read_rows(struct hr_image_task *task, spng_ctx *png, const struct spng_ihdr *header)
{
    const struct hr_filter *down = &task->resizer.down;
    size_t row_bytes = (size_t)header->width * RGB_BYTES;
    size_t left_bytes = (size_t)task->resizer.across.first_input * RGB_BYTES;
    size_t kept_count = header->interlace_method ? down->input_count : 0;
    uint8_t *kept = hr_workspace_take(
        task->workspace, 1, (kept_count + 1) * row_bytes + hr_resizer_slack_bytes(&task->resizer));
    if (!kept)
        return false;
    uint8_t *passing = kept + kept_count * row_bytes;
    int code = spng_decode_image(png, NULL, 0, SPNG_FMT_RGB8, SPNG_DECODE_PROGRESSIVE);
    for (struct spng_row_info next; !code && !(code = spng_get_row_info(png, &next));) {
        size_t index = (size_t)next.row_num - down->first_input; /* Huge above the crop. */
        if (!kept_count && index == down->input_count)
            return true;
        code = spng_decode_row(png, index < kept_count ? kept + index * row_bytes : passing,
                               row_bytes);
        if (!kept_count && index < down->input_count)
            hr_image_push_rgb(task, passing + left_bytes);
    }
    if (code != SPNG_EOI)
        return hr_image_broken(task, spng_strerror(code));
    for (size_t index = 0; index < kept_count; index++)
        hr_image_push_rgb(task, kept + index * row_bytes + left_bytes);
    return true;
}

static bool decode(struct hr_image_task *task, spng_ctx *png, struct stream *stream)
{
    struct spng_ihdr header;
    int code = spng_set_crc_action(png, SPNG_CRC_USE, SPNG_CRC_USE);
    code = code ? code : spng_set_png_stream(png, read_stream, stream);
    code = code ? code : spng_get_ihdr(png, &header);
    if (code)
        return hr_image_broken(task, spng_strerror(code));
    return hr_image_plan(task, header.width, header.height, 0) && read_rows(task, png, &header);
}

bool hr_png_decode(struct hr_image_task *task)
{
    struct stream stream;
    if (!open_stream(task, &stream))
        return false;
    current_workspace = task->workspace;
    spng_ctx *png = spng_ctx_new2(&(struct spng_alloc){take, take_again, take_zeroed, leave}, 0);
    bool decoded = png && decode(task, png, &stream);
    spng_ctx_free(png);
    return decoded;
}
