/*
 * WebP, through libwebp. It is shown only the chunk with the first picture's colours, so alpha and
 * later frames cost nothing. It gives the whole crop at once.
 */
#include <webp/decode.h>

#include "ops/image/format.h"

enum {
    RIFF_HEADER_BYTES = 12,
    CHUNK_HEADER_BYTES = 8,
    FRAME_HEADER_BYTES = 16, /* In an animation, between a frame's chunk header and its chunks. */
    RGB_BYTES = 3,
    FORMAT_LOSSLESS = 2, /* libwebp has no name for it. */
    /* Colour is upsampled from the neighbours, so a cut's outer pixels are not the image's own. */
    MARGIN_PIXELS = 2,
    /* What libwebp allocates: rows of macroblocks or of pixels, and a lossless image's whole. */
    OWN_BYTES_PER_COLUMN = 128,
    OWN_BYTES_PER_LOSSLESS_PIXEL = 5
};

static bool find_picture(const struct hr_image_task *task, struct hr_bytes *picture)
{
    const uint8_t *file = task->encoded.data;
    uint64_t end = CHUNK_HEADER_BYTES + (uint64_t)hr_load32(file + 4);
    if (end > task->encoded.size)
        return hr_image_cut_short(task);
    for (uint64_t at = RIFF_HEADER_BYTES; at + CHUNK_HEADER_BYTES <= end;) {
        const uint8_t *chunk = file + at;
        uint64_t size = CHUNK_HEADER_BYTES + (uint64_t)hr_load32(chunk + 4);
        if (size > end - at)
            return hr_image_broken(task, "a chunk is longer than the file");
        if (memcmp(chunk, "VP8 ", 4) == 0 || memcmp(chunk, "VP8L", 4) == 0) {
            *picture = (struct hr_bytes){chunk, size};
            return true;
        }
        bool is_frame = memcmp(chunk, "ANMF", 4) == 0;
        at += is_frame ? CHUNK_HEADER_BYTES + FRAME_HEADER_BYTES : size + size % 2;
    }
    return hr_image_broken(task, "it holds no picture");
}

static bool blame_status(const struct hr_image_task *task, VP8StatusCode status)
{
    if (status == VP8_STATUS_OUT_OF_MEMORY) {
        hr_error_set(task->cause, HR_NO_MEMORY, "libwebp ran out of memory");
        return false;
    }
    return hr_image_broken(task, status == VP8_STATUS_NOT_ENOUGH_DATA
                                     ? "its compressed data ends early"
                                     : "its compressed data is damaged");
}

/* libwebp starts a crop at an even pixel. */
static void widen(const struct hr_filter *filter, int side, int *first, int *count)
{
    *first = (int)(filter->first_input - hr_min(filter->first_input, MARGIN_PIXELS)) & ~1;
    *count =
        (int)hr_min(filter->first_input + filter->input_count + MARGIN_PIXELS, (uint64_t)side) -
        *first;
}

static bool read_rows(struct hr_image_task *task, struct hr_bytes picture,
                      WebPDecoderConfig *config)
{
    const struct hr_filter *across = &task->resizer.across;
    const struct hr_filter *down = &task->resizer.down;
    WebPDecoderOptions *options = &config->options;
    options->use_cropping = 1;
    widen(across, config->input.width, &options->crop_left, &options->crop_width);
    widen(down, config->input.height, &options->crop_top, &options->crop_height);
    size_t row_bytes = (size_t)options->crop_width * RGB_BYTES;
    size_t size = row_bytes * (size_t)options->crop_height;

    /* libwebp takes no allocator. This piece is never touched, and holds its place in the budget.
     */
    uint64_t own_rows =
        config->input.format == FORMAT_LOSSLESS ? (uint64_t)config->input.height : 0;
    (void)hr_workspace_take(task->workspace, (uint64_t)config->input.width,
                            OWN_BYTES_PER_COLUMN + own_rows * OWN_BYTES_PER_LOSSLESS_PIXEL);
    uint8_t *rgb =
        hr_workspace_take(task->workspace, 1, size + hr_resizer_slack_bytes(&task->resizer));
    if (!rgb)
        return false;
    config->output.colorspace = MODE_RGB;
    config->output.is_external_memory = 1;
    config->output.u.RGBA = (WebPRGBABuffer){.rgba = rgb, .stride = (int)row_bytes, .size = size};
    VP8StatusCode status = WebPDecode(picture.data, picture.size, config);
    if (status != VP8_STATUS_OK)
        return blame_status(task, status);
    uint8_t *first = rgb + (down->first_input - (size_t)options->crop_top) * row_bytes +
                     (across->first_input - (size_t)options->crop_left) * RGB_BYTES;
    for (size_t row = 0; row < down->input_count; row++)
        hr_image_push_rgb(task, first + row * row_bytes);
    return true;
}

bool hr_webp_decode(struct hr_image_task *task)
{
    struct hr_bytes picture = {0};
    WebPDecoderConfig config;
    if (!find_picture(task, &picture))
        return false;
    if (!WebPInitDecoderConfig(&config)) {
        hr_error_set(task->cause, HR_UNSUPPORTED,
                     "libwebp is not the one that Headrace was built for");
        return false;
    }
    VP8StatusCode status = WebPGetFeatures(picture.data, picture.size, &config.input);
    if (status != VP8_STATUS_OK)
        return blame_status(task, status);
    uint32_t width = (uint32_t)config.input.width;
    uint32_t height = (uint32_t)config.input.height;
    if (width != task->header.width || height != task->header.height)
        return hr_image_broken(task, "its first frame does not have the size of its canvas; save "
                                     "it as a still picture");
    return hr_image_plan(task, width, height, 0) && read_rows(task, picture, &config);
}
