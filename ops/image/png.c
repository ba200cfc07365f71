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

static size_t samples_per_pixel(const struct spng_ihdr *header)
{
    switch (header->color_type) {
    case SPNG_COLOR_TYPE_GRAYSCALE_ALPHA:
        return 2;
    case SPNG_COLOR_TYPE_TRUECOLOR:
        return 3;
    case SPNG_COLOR_TYPE_TRUECOLOR_ALPHA:
        return 4;
    default:
        return 1;
    }
}

/* Samples of under 8 bits fill each byte from its high end, and those of 16 are big-endian. */
static inline uint32_t sample_at(const uint8_t *row, size_t index, unsigned depth)
{
    if (depth == 8)
        return row[index];
    if (depth == 16)
        return (uint32_t)row[2 * index] << 8 | row[2 * index + 1];
    size_t bit = index * depth;
    return (uint32_t)row[bit / 8] >> (8 - depth - bit % 8) & ((1U << depth) - 1);
}

/* The crop's part of a row as it is stored, in the feature's channels. */
static void unpack(const struct hr_image_task *task, const struct spng_ihdr *header,
                   const uint8_t *row, uint16_t *out)
{
    const struct hr_filter *across = &task->resizer.across;
    size_t step = samples_per_pixel(header);
    unsigned depth = header->bit_depth;
    bool is_grey = step < RGB_BYTES;
    size_t end = ((size_t)across->first_input + across->input_count) * step;
    for (size_t at = across->first_input * step; at < end; at += step) {
        uint32_t red = sample_at(row, at, depth);
        uint32_t green = is_grey ? red : sample_at(row, at + 1, depth);
        uint32_t blue = is_grey ? red : sample_at(row, at + 2, depth);
        if (task->image->channels == 1) {
            *out++ = (uint16_t)(is_grey ? red : hr_grey_of(red, green, blue));
        } else {
            *out++ = (uint16_t)red;
            *out++ = (uint16_t)green;
            *out++ = (uint16_t)blue;
        }
    }
}

static bool push(struct hr_image_task *task, const struct spng_ihdr *header, uint8_t *row,
                 uint16_t *wide)
{
    if (!task->resizer.is_wide) {
        hr_image_push_rgb(task, row + (size_t)task->resizer.across.first_input * RGB_BYTES);
        return true;
    }
    unpack(task, header, row, wide);
    return hr_image_push_wide(task, wide);
}

/* An interlaced image comes in seven passes, so its rows of the crop are kept until the last. */
static bool read_rows(struct hr_image_task *task, spng_ctx *png, const struct spng_ihdr *header)
{
    const struct hr_filter *down = &task->resizer.down;
    bool is_wide = task->resizer.is_wide;
    size_t pixel_bits =
        is_wide ? samples_per_pixel(header) * header->bit_depth : (size_t)RGB_BYTES * 8;
    size_t row_bytes = hr_divide_up(header->width * pixel_bits, 8);
    size_t kept_count = header->interlace_method ? down->input_count : 0;
    uint16_t *wide =
        hr_workspace_take(task->workspace, is_wide ? task->resizer.across.input_count : 0,
                          task->image->channels * sizeof *wide);
    uint8_t *kept = hr_workspace_take(
        task->workspace, 1, (kept_count + 1) * row_bytes + hr_resizer_slack_bytes(&task->resizer));
    if (!kept)
        return false;
    if (pixel_bits < 8) /* Each pass only sets its bits. */
        memset(kept, 0, kept_count * row_bytes);
    uint8_t *passing = kept + kept_count * row_bytes;
    int code = spng_decode_image(png, NULL, 0, is_wide ? SPNG_FMT_RAW : SPNG_FMT_RGB8,
                                 SPNG_DECODE_PROGRESSIVE);
    for (struct spng_row_info next; !code && !(code = spng_get_row_info(png, &next));) {
        size_t index = (size_t)next.row_num - down->first_input; /* Huge above the crop. */
        if (!kept_count && index == down->input_count)
            return true;
        code = spng_decode_row(png, index < kept_count ? kept + index * row_bytes : passing,
                               row_bytes);
        if (code && code != SPNG_EOI)
            break;
        if (!kept_count && index < down->input_count && !push(task, header, passing, wide))
            return false;
    }
    if (code != SPNG_EOI)
        return hr_image_broken(task, spng_strerror(code));
    for (size_t index = 0; index < kept_count; index++) {
        if (!push(task, header, kept + index * row_bytes, wide))
            return false;
    }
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
