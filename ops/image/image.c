#include "ops/image/image.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "ops/image/format.h"

enum { SHOWN_BYTES = 12 };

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

static const struct format {
    const char *name;
    const char *signature;
    const char *library;
    bool (*decode)(struct hr_image_task *task);
} formats[] = {
    {"JPEG", "\xff\xd8\xff", "libjpeg-turbo", DECODE_JPEG},
    {"PNG", "\x89PNG\r\n\x1a\n", "libspng", DECODE_PNG},
};

static const struct format *format_of(struct hr_bytes bytes)
{
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++) {
        size_t size = strlen(formats[i].signature);
        if (bytes.size >= size && memcmp(bytes.data, formats[i].signature, size) == 0)
            return &formats[i];
    }
    return NULL;
}

bool hr_looks_like_image(struct hr_bytes bytes)
{
    return format_of(bytes) != NULL;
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

bool hr_image_broken(const struct hr_image_task *task, const char *reason)
{
    hr_blame_feature(task->cause, task->spec);
    hr_error_append(task->cause, "is a %s that cannot be decoded: %s", task->format, reason);
    return false;
}

bool hr_image_cut_short(const struct hr_image_task *task)
{
    hr_blame_feature(task->cause, task->spec);
    hr_error_append(task->cause, "is a %s that is cut short, after %zu bytes", task->format,
                    task->encoded.size);
    return false;
}

/* Whether the whole resized picture is worked on before it becomes the column's items. */
static bool needs_canvas(const struct hr_image_spec *image)
{
    (void)image;
    return false;
}

bool hr_image_plan(struct hr_image_task *task, uint32_t width, uint32_t height,
                   unsigned halvings_max)
{
    const struct hr_image_spec *image = task->image;
    if ((uint64_t)width * height > image->pixel_limit) {
        hr_blame_feature(task->cause, task->spec);
        hr_error_append(task->cause,
                        "is a %s of %" PRIu32 " x %" PRIu32 " pixels, but pixel_limit is %" PRIu64
                        "; if the size is real, give the feature a higher pixel_limit=N",
                        task->format, width, height, image->pixel_limit);
        return false;
    }
    struct hr_crop crop = hr_choose_crop(image, width, height, task->seed);
    task->halvings = hr_reduce_crop(&crop, image, halvings_max);
    struct hr_store *store = &task->resizer.store;
    store->is_canvas = store->out && needs_canvas(image);
    if (store->is_canvas)
        store->out = hr_workspace_take(task->workspace, 1,
                                       (uint64_t)crop.width * crop.height * image->channels +
                                           HR_RESIZE_SPILL_BYTES);
    task->width = crop.width;
    task->height = crop.height;
    return hr_resizer_start(&task->resizer, &crop, task->workspace);
}

void hr_image_push_rgb(struct hr_image_task *task, uint8_t *row)
{
    size_t greys = task->image->channels == 1 ? task->resizer.across.input_count : 0;
    for (size_t x = 0; x < greys; x++) {
        /* The weights of ITU-R BT.601, which JPEG's own grey also has. */
        const uint8_t *rgb = row + 3 * x;
        row[x] = (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 32768) >> 16);
    }
    hr_resizer_push(&task->resizer, row);
}

static bool blame_format(const struct hr_spec *spec, struct hr_bytes encoded,
                         struct hr_error *cause)
{
    char start[4 * SHOWN_BYTES + 8];
    hr_escape(start, sizeof start, encoded.data, hr_min(encoded.size, SHOWN_BYTES));
    hr_blame_feature(cause, spec);
    if (encoded.size)
        hr_error_append(cause, "is neither a JPEG nor a PNG: it starts with \"%s\"", start);
    else
        hr_error_append(cause, "is empty, so it is neither a JPEG nor a PNG");
    return false;
}

/* What follows once the resizer has had every row. */
static bool finish(struct hr_image_task *task, uint8_t *out)
{
    const struct hr_store *store = &task->resizer.store;
    if (store->is_canvas)
        hr_store_canvas(store, out);
    return true;
}

static bool decode(void *state, const struct hr_value_task *value)
{
    const struct decoder *decoder = state;
    const struct hr_spec *spec = value->spec;
    const struct format *format = format_of(value->encoded);
    if (!format)
        return blame_format(spec, value->encoded, value->cause);
    if (!format->decode) {
        /* Not the record's fault, so that on_error=skip does not quietly drop every image. */
        hr_error_set(value->cause, HR_UNSUPPORTED,
                     "'%s' meets a %s, but this Headrace was built without %s; install that, with "
                     "its headers, and build again",
                     spec->text, format->name, format->library);
        return false;
    }
    const struct hr_image_spec *image = spec->decoded.settings;
    struct hr_image_task task = {
        .spec = spec,
        .image = image,
        .format = format->name,
        .encoded = value->encoded,
        .seed = value->seed,
        .workspace = value->workspace,
        .cause = value->cause,
        .jpeg = decoder->jpeg,
        .resizer = {.store = {.image = image, .level = decoder->level, .out = value->out}}};
    return format->decode(&task) && finish(&task, value->out);
}

static bool is_random(const void *settings)
{
    const struct hr_image_spec *image = settings;
    return image->crop == HR_CROP_RANDOM || image->flips;
}

static const struct hr_image_spec defaults = HR_IMAGE_DEFAULTS;

const struct hr_value_decoder hr_image_decoder = {
    .noun = "an image",
    .size_limit = "pixel_limit",
    .modifiers =
        {
            [HR_IMAGE] = {"image", HR_HAS_NO_VALUE},
            [HR_IMAGE_RANDOM_CROP] = {"random_crop", HR_MAY_HAVE_VALUE},
            [HR_IMAGE_CENTER_CROP] = {"center_crop", HR_MAY_HAVE_VALUE},
            [HR_IMAGE_FLIP] = {"flip", HR_HAS_NO_VALUE},
            [HR_IMAGE_FULL_SCALE] = {"full_scale", HR_HAS_NO_VALUE},
            [HR_IMAGE_FILTER] = {"filter", HR_NEEDS_VALUE},
            [HR_IMAGE_ASPECT] = {"aspect", HR_NEEDS_VALUE},
            [HR_IMAGE_MEAN] = {"mean", HR_NEEDS_VALUE},
            [HR_IMAGE_STD] = {"std", HR_NEEDS_VALUE},
            [HR_IMAGE_PIXEL_LIMIT] = {"pixel_limit", HR_NEEDS_VALUE},
        },
    .default_settings = &defaults,
    .settings_bytes = sizeof defaults,
    .parse_value = hr_image_parse_value,
    .settle = hr_image_settle,
    .is_random = is_random,
    .create = create,
    .destroy = destroy,
    .decode = decode,
};
