/* JPEG, through libjpeg-turbo. Rows below the crop are never decoded, nor columns beside it. */
#include <setjmp.h>
#include <stdlib.h>

#include "ops/image/format.h"
#include "ops/image/jpeg_entropy.h"
#include "ops/image/jpeg_memory.h"

#include <jerror.h>

enum {
    HALVINGS_MAX = 3, /* The scales between the halves have no vector code, and are slower. */
    SCANS_MAX = 500,  /* Each scan goes over the whole image, however few bytes it has. */
    /* Colour is upsampled from the neighbours, so a cut's outer pixels are not the image's own. */
    MARGIN_PIXELS = 4,
    /* libjpeg-turbo writes an aligned row past the cache, from where it is slow to read back. */
    MISALIGNMENT_BYTES = 8,
    /* In a shorter scan, building our entropy decoder's tables takes more than they save. */
    OWN_ENTROPY_BYTES_MIN = 1024,
    INKS = 4,
    /* The markers that start a lossless frame. */
    SOF_LOSSLESS_HUFFMAN = 0xc3,
    SOF_LOSSLESS_ARITHMETIC = 0xcb
};

struct hr_jpeg {
    struct jpeg_decompress_struct info;
    /* Every image starts from a copy, or one that lacks a table would get the last one's. */
    struct jpeg_decompress_struct fresh;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    struct hr_jpeg_memory memory;
    struct hr_image_task *task;
    enum hr_cpu_level level;
    bool has_own_entropy; /* For this image. */
    jmp_buf escape;
};

static _Noreturn void escape(j_common_ptr info)
{
    struct hr_jpeg *jpeg = info->client_data;
    longjmp(jpeg->escape, 1);
}

/*
 * libjpeg-turbo 3 takes frames that 2 refuses, but cannot crop them or give them as 8-bit rows, and
 * wider samples would overrun our memory manager's rows. Every release tells of the frame's marker
 * in one of two messages, before it allocates for the frame.
 */
static void check_frame(j_common_ptr info)
{
    struct hr_jpeg *jpeg = info->client_data;
    int code = info->err->msg_code;
    if (code != JTRC_SOF && code != JERR_SOF_UNSUPPORTED)
        return;
    int marker = info->err->msg_parm.i[0];
    if (marker == SOF_LOSSLESS_HUFFMAN || marker == SOF_LOSSLESS_ARITHMETIC)
        hr_image_broken(jpeg->task, "it is lossless JPEG; convert it to PNG");
    else if (code == JTRC_SOF && jpeg->info.data_precision != BITS_IN_JSAMPLE)
        hr_image_broken(jpeg->task, "its samples do not have 8 bits; convert it to PNG");
    else
        return;
    escape(info);
}

static _Noreturn void on_error(j_common_ptr info)
{
    struct hr_jpeg *jpeg = info->client_data;
    check_frame(info);
    char reason[JMSG_LENGTH_MAX];
    info->err->format_message(info, reason);
    hr_image_broken(jpeg->task, reason);
    escape(info);
}

/* After these warnings libjpeg would make up pixels. The others are about harmless oddities. */
static void on_message(j_common_ptr info, int level)
{
    check_frame(info);
    int code = info->err->msg_code;
    if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC))
        on_error(info);
}

static void on_progress(j_common_ptr info)
{
    struct hr_jpeg *jpeg = info->client_data;
    if (jpeg->info.input_scan_number <= SCANS_MAX)
        return;
    hr_image_broken(jpeg->task, "it has far more scans than any encoder writes");
    escape(info);
}

static boolean on_end_of_input(j_decompress_ptr info)
{
    hr_image_cut_short(((struct hr_jpeg *)info->client_data)->task);
    escape((j_common_ptr)info);
}

static void skip_input(j_decompress_ptr info, long size)
{
    size_t skipped = hr_min(size > 0 ? (size_t)size : 0, info->src->bytes_in_buffer);
    info->src->next_input_byte += skipped;
    info->src->bytes_in_buffer -= skipped;
}

static void leave_input(j_decompress_ptr info)
{
    (void)info;
}

static bool start_libjpeg(struct hr_jpeg *jpeg)
{
    jpeg->fresh.err = jpeg_std_error(&jpeg->errors);
    jpeg->fresh.client_data = jpeg;
    jpeg->errors.error_exit = escape;
    jpeg->errors.emit_message = on_message;
    if (setjmp(jpeg->escape))
        return false;
    jpeg_create_decompress(&jpeg->fresh);
    jpeg->errors.error_exit = on_error;
    jpeg->progress.progress_monitor = on_progress;
    jpeg->source = (struct jpeg_source_mgr){.init_source = leave_input,
                                            .fill_input_buffer = on_end_of_input,
                                            .skip_input_data = skip_input,
                                            .resync_to_restart = jpeg_resync_to_restart,
                                            .term_source = leave_input};
    return true;
}

struct hr_jpeg *hr_jpeg_create(void)
{
    struct hr_jpeg *jpeg = calloc(1, sizeof *jpeg);
    if (!jpeg)
        return NULL;
    jpeg->level = hr_cpu_level();
    if (start_libjpeg(jpeg))
        return jpeg;
    hr_jpeg_destroy(jpeg);
    return NULL;
}

void hr_jpeg_destroy(struct hr_jpeg *jpeg)
{
    jpeg_destroy_decompress(&jpeg->fresh);
    free(jpeg);
}

/* Decoding stops below the crop, so this looks for the end marker. Other bytes may follow it. */
static bool has_end_marker(const struct jpeg_source_mgr *source)
{
    static const uint8_t marker[] = {0xff, JPEG_EOI};
    const uint8_t *rest = source->next_input_byte;
    size_t size = source->bytes_in_buffer;
    return (size >= sizeof marker && !memcmp(rest + size - sizeof marker, marker, sizeof marker)) ||
           memmem(rest, size, marker, sizeof marker);
}

/* In place. Inks are stored inverted, as Adobe's programs began and all others expect. */
static void inks_to_rgb(uint8_t *row, size_t count)
{
    for (size_t x = 0; x < count; x++) {
        unsigned black = row[INKS * x + 3];
        for (size_t channel = 0; channel < 3; channel++)
            row[3 * x + channel] = (uint8_t)((row[INKS * x + channel] * black + 127) / 255);
    }
}

static void read_rows(struct hr_image_task *task, j_decompress_ptr info, enum hr_cpu_level level,
                      uint8_t *row)
{
    const struct hr_filter *across = &task->resizer.across;
    const struct hr_filter *down = &task->resizer.down;
    JDIMENSION left = across->first_input - hr_min(across->first_input, MARGIN_PIXELS);
    JDIMENSION right = across->first_input + across->input_count + MARGIN_PIXELS;
    JDIMENSION width = hr_min(right, info->output_width) - left;
    jpeg_crop_scanline(info, &left, &width);
    task->jpeg->has_own_entropy = info->src->bytes_in_buffer >= OWN_ENTROPY_BYTES_MIN &&
                                  hr_jpeg_replace_entropy(info, left, level);
    uint8_t *pixels = row + (size_t)(across->first_input - left) * (size_t)info->output_components;
    if (down->first_input)
        jpeg_skip_scanlines(info, down->first_input);
    for (uint32_t i = 0; i < down->input_count; i++) {
        jpeg_read_scanlines(info, &row, 1);
        if (info->out_color_space == JCS_CMYK) {
            inks_to_rgb(pixels, across->input_count);
            hr_image_push_rgb(task, pixels);
        } else {
            hr_resizer_push(&task->resizer, pixels);
        }
    }
}

static bool decode(struct hr_image_task *task, j_decompress_ptr info, enum hr_cpu_level level)
{
    jpeg_read_header(info, TRUE);
    if (!has_end_marker(info->src))
        return hr_image_cut_short(task);
    if (!hr_image_plan(task, info->image_width, info->image_height, HALVINGS_MAX))
        return false;
    size_t row_bytes = (size_t)info->image_width * INKS + hr_resizer_slack_bytes(&task->resizer);
    uint8_t *row = hr_workspace_take(task->workspace, 1, MISALIGNMENT_BYTES + row_bytes);
    if (!row)
        return false;
    if (info->out_color_space != JCS_CMYK)
        info->out_color_space = task->image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    info->scale_num = 1;
    info->scale_denom = 1U << task->halvings;
    info->dct_method = JDCT_ISLOW; /* The only one that is the same on every processor. */
    jpeg_start_decompress(info);
    read_rows(task, info, level, row + MISALIGNMENT_BYTES);
    return true;
}

static bool try_decoding(struct hr_image_task *task, enum hr_cpu_level level)
{
    struct hr_jpeg *jpeg = task->jpeg;
    jpeg->task = task;
    jpeg->has_own_entropy = false;
    jpeg->memory = hr_jpeg_memory(task->workspace);
    jpeg->source.next_input_byte = task->encoded.data;
    jpeg->source.bytes_in_buffer = task->encoded.size;
    jpeg->info = jpeg->fresh;
    jpeg->info.mem = &jpeg->memory.manager;
    jpeg->info.src = &jpeg->source;
    jpeg->info.progress = &jpeg->progress;
    if (setjmp(jpeg->escape))
        return false;
    return decode(task, &jpeg->info, level);
}

bool hr_jpeg_decode(struct hr_image_task *task)
{
    struct hr_image_task untouched = *task;
    struct hr_workspace unused = *task->workspace;
    if (try_decoding(task, task->jpeg->level))
        return true;
    if (!task->jpeg->has_own_entropy)
        return false;
    /* Only libjpeg says what is damage, so that every processor gives the same row or error. */
    *task = untouched;
    *task->workspace = unused;
    return try_decoding(task, HR_CPU_PORTABLE);
}
