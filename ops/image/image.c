#include "ops/image/image.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "ops/image/format.h"

enum { SHOWN_BYTES = 12, CHECKED_SIDE = 8 };

enum side_column { SIDE_ORIGINAL_SIZE, SIDE_CROP_BOX, SIDE_FLIPPED };

struct decoder {
    enum hr_cpu_level level;
    struct hr_jpeg *jpeg;
};

#ifdef HAVE_JPEG
#define DECODE_JPEG hr_jpeg_decode
#else
#define DECODE_JPEG NULL
#endif

#ifdef HAVE_SPNG
#define DECODE_PNG hr_png_decode
#else
#define DECODE_PNG NULL
#endif

#ifdef HAVE_WEBP
#define DECODE_WEBP hr_webp_decode
#else
#define DECODE_WEBP NULL
#endif

static const struct format {
    const char *name;
    const char *library;
    bool (*decode)(struct hr_image_task *task);
} formats[] = {
    [HR_JPEG] = {"JPEG", "libjpeg-turbo", DECODE_JPEG},
    [HR_PNG] = {"PNG", "libspng", DECODE_PNG},
    [HR_WEBP] = {"WebP", "libwebp", DECODE_WEBP},
};

static const struct hr_image_spec defaults = HR_IMAGE_DEFAULTS;

bool hr_looks_like_image(struct hr_bytes bytes)
{
    return hr_image_format_of(bytes) != HR_NOT_AN_IMAGE;
}

static void *create(void)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->level = hr_cpu_level();
#ifdef HAVE_JPEG
    decoder->jpeg = hr_jpeg_create();
    if (!decoder->jpeg) {
        free(decoder);
        return NULL;
    }
#endif
    return decoder;
}

static void destroy(void *state)
{
    struct decoder *decoder = state;
#ifdef HAVE_JPEG
    hr_jpeg_destroy(decoder->jpeg);
#endif
    free(decoder);
}

static bool check_format(const struct hr_image_task *task)
{
    const struct format *format = &formats[task->header.format];
    if (format->decode)
        return true;
    if (format->name) {
        /* Not the record's fault, so that on_error=skip does not quietly drop every image. */
        hr_error_set(task->cause, HR_UNSUPPORTED,
                     "'%s' meets a %s, but this Headrace was built without %s; install that, with "
                     "its headers, and build again",
                     task->spec ? task->spec->text : "image", format->name, format->library);
        return false;
    }
    struct hr_bytes encoded = task->encoded;
    char start[4 * SHOWN_BYTES + 8];
    hr_escape(start, sizeof start, encoded.data, hr_min(encoded.size, SHOWN_BYTES));
    hr_image_blame(task);
    if (encoded.size)
        hr_error_append(task->cause, "is not a JPEG, a PNG or a WebP: it starts with \"%s\"",
                        start);
    else
        hr_error_append(task->cause, "is empty, so it is not a JPEG, a PNG or a WebP");
    return false;
}

/* A PNG whose header cannot be read is left to its decoder, which names the damage. */
static bool check_labels(const struct hr_image_task *task)
{
    const struct hr_image_header *header = &task->header;
    bool is_png = header->format == HR_PNG;
    if (!task->image->is_labels ||
        (is_png && (header->is_grey || header->has_palette || !header->width)))
        return true;
    hr_image_blame(task);
    hr_error_append(
        task->cause, "is a %s%s, but image=labels needs a grey or palette PNG; %s", task->format,
        is_png ? " of RGB colours" : "",
        header->format == HR_JPEG
            ? "JPEG's losses invent classes along the edges"
            : "turn the colours into class ids first, or read them with image,filter=nearest");
    return false;
}

/* Only its header tells a depth map from a picture, so the schema could not refuse this. */
static bool check_alignment(const struct hr_image_task *task)
{
    if (!task->guidance.is_left_behind)
        return true;
    hr_image_blame(task);
    hr_error_append(task->cause,
                    "is a depth map, which would not follow when rand_augment or trivial_augment "
                    "shears and rotates its photo; use color_jitter, which moves nothing");
    return false;
}

/* Fill in the task as far as the image's header allows. */
static bool start_task(struct hr_image_task *task, const struct decoder *decoder,
                       const struct hr_image_spec *image, const struct hr_value_task *value)
{
    struct hr_image_header header = hr_read_image_header(value->encoded);
    union hr_image_guidance guidance = {value->guidance};
    *task = (struct hr_image_task){
        .spec = value->spec,
        .image = image,
        .format = formats[header.format].name,
        .encoded = value->encoded,
        .header = header,
        .orientation = image->ignores_exif  ? 0
                       : header.orientation ? header.orientation
                                            : guidance.orientation,
        .guidance = guidance,
        .seed = value->seed,
        .workspace = value->workspace,
        .cause = value->cause,
        .jpeg = decoder->jpeg,
        .resizer = {.store = {.image = image, .level = decoder->level, .out = value->out}}};
    return check_format(task) && check_labels(task) && check_alignment(task);
}

/* What follows once the resizer has had every row. */
static bool finish(struct hr_image_task *task, uint8_t *out)
{
    const struct hr_store *store = &task->resizer.store;
    const struct hr_image_spec *image = task->image;
    if (store->is_canvas) {
        hr_augment_apply(&image->augment, &task->canvas, task->seed, store->level, task->scratch);
        hr_store_canvas(store, &task->crop, out);
    }
    if (out && image->augment.erase_chance > 0) {
        struct hr_item_grid grid = {out,
                                    task->crop.width,
                                    task->crop.height,
                                    image->channels,
                                    hr_type_size(image->type),
                                    image->channels_first};
        hr_augment_erase(&image->augment, &grid, task->seed);
    }
    return true;
}

static void write_side_columns(const struct hr_image_task *task, void *const *rows)
{
    if (rows[SIDE_ORIGINAL_SIZE])
        memcpy(rows[SIDE_ORIGINAL_SIZE], (int64_t[]){task->height, task->width},
               2 * sizeof(int64_t));
    if (rows[SIDE_CROP_BOX])
        hr_crop_box(&task->crop, rows[SIDE_CROP_BOX]);
    if (rows[SIDE_FLIPPED])
        *(bool *)rows[SIDE_FLIPPED] = task->crop.flipped;
}

static bool decode(void *state, const struct hr_value_task *value)
{
    struct hr_image_task task;
    if (!start_task(&task, state, value->spec->decoded.settings, value) ||
        !formats[task.header.format].decode(&task))
        return false;
    write_side_columns(&task, value->side_rows);
    return finish(&task, value->out);
}

static bool measure(void *state, const struct hr_value_task *value, uint32_t sides[2])
{
    struct hr_image_task task;
    if (!start_task(&task, state, value->spec->decoded.settings, value))
        return false;
    if (!task.header.width || !task.header.height) {
        /* This cannot succeed, and names the damage. */
        (void)formats[task.header.format].decode(&task);
        return false;
    }
    if (!hr_image_choose_crop(&task, task.header.width, task.header.height))
        return false;
    sides[0] = task.crop.height;
    sides[1] = task.crop.width;
    return true;
}

static bool pads(const void *settings)
{
    const struct hr_image_spec *image = settings;
    return image->letterboxes;
}

bool hr_image_check(void *state, struct hr_bytes encoded, struct hr_workspace *workspace,
                    struct hr_error *cause)
{
    /* With no crop every row is decoded, and a small shape lets a JPEG's scale be reduced. */
    struct hr_image_spec image = defaults;
    image.type = HR_UINT8;
    image.width = image.height = CHECKED_SIDE;
    image.channels = HR_CHANNELS_MAX;
    struct hr_value_task value = {.encoded = encoded, .workspace = workspace, .cause = cause};
    struct hr_image_task task;
    return start_task(&task, state, &image, &value) && formats[task.header.format].decode(&task);
}

static bool is_random(const void *settings)
{
    const struct hr_image_spec *image = settings;
    return image->crop == HR_CROP_RANDOM || image->flips || hr_augment_is_random(&image->augment);
}

const struct hr_value_decoder hr_image_decoder = {
    .noun = "an image",
    .size_limit = "pixel_limit",
    .modifiers =
        {
            [HR_IMAGE] = {"image", HR_MAY_HAVE_VALUE},
            [HR_IMAGE_RANDOM_CROP] = {"random_crop", HR_MAY_HAVE_VALUE},
            [HR_IMAGE_CENTER_CROP] = {"center_crop", HR_MAY_HAVE_VALUE},
            [HR_IMAGE_FLIP] = {"flip", HR_HAS_NO_VALUE},
            [HR_IMAGE_FULL_SCALE] = {"full_scale", HR_HAS_NO_VALUE},
            [HR_IMAGE_IGNORE_EXIF] = {"ignore_exif", HR_HAS_NO_VALUE},
            [HR_IMAGE_LETTERBOX] = {"letterbox", HR_HAS_NO_VALUE},
            [HR_IMAGE_ORIGINAL_SIZE] = {"original_size", HR_NEEDS_VALUE},
            [HR_IMAGE_CROP_BOX] = {"crop_box", HR_NEEDS_VALUE},
            [HR_IMAGE_FLIPPED] = {"flipped", HR_NEEDS_VALUE},
            [HR_IMAGE_FILTER] = {"filter", HR_NEEDS_VALUE},
            [HR_IMAGE_ASPECT] = {"aspect", HR_NEEDS_VALUE},
            [HR_IMAGE_MEAN] = {"mean", HR_NEEDS_VALUE},
            [HR_IMAGE_STD] = {"std", HR_NEEDS_VALUE},
            [HR_IMAGE_PIXEL_LIMIT] = {"pixel_limit", HR_NEEDS_VALUE},
            [HR_IMAGE_AUGMENT + HR_RAND_AUGMENT] = {"rand_augment", HR_MAY_HAVE_VALUE},
            [HR_IMAGE_AUGMENT + HR_TRIVIAL_AUGMENT] = {"trivial_augment", HR_HAS_NO_VALUE},
            [HR_IMAGE_AUGMENT + HR_AUGMENT_FILTER] = {"augment_filter", HR_NEEDS_VALUE},
            [HR_IMAGE_AUGMENT + HR_AUGMENT_FILL] = {"augment_fill", HR_NEEDS_VALUE},
            [HR_IMAGE_AUGMENT + HR_COLOR_JITTER] = {"color_jitter", HR_NEEDS_VALUE},
            [HR_IMAGE_AUGMENT + HR_RANDOM_ERASE] = {"random_erase", HR_MAY_HAVE_VALUE},
            [HR_IMAGE_AUGMENT + HR_ERASE_FILL] = {"erase_fill", HR_NEEDS_VALUE},
        },
    .side_columns =
        {
            [SIDE_ORIGINAL_SIZE] = {HR_IMAGE_ORIGINAL_SIZE, HR_INT64, 2},
            [SIDE_CROP_BOX] = {HR_IMAGE_CROP_BOX, HR_FLOAT32, 4},
            [SIDE_FLIPPED] = {HR_IMAGE_FLIPPED, HR_BOOL, 0},
        },
    .default_settings = &defaults,
    .settings_bytes = sizeof defaults,
    .parse_value = hr_image_parse_value,
    .settle = hr_image_settle,
    .pads = pads,
    .conflict = hr_image_conflict,
    .is_random = is_random,
    .follows = hr_image_follows,
    .misalignment = hr_image_misalignment,
    .guide = hr_image_guide,
    .create = create,
    .destroy = destroy,
    .decode = decode,
    .measure = measure,
};
