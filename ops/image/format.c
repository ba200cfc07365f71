#include "ops/image/format.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/image/exif.h"
#include "ops/tensor/convert.h"
#include "ops/tensor/pad.h"

void hr_image_blame(const struct hr_image_task *task)
{
    if (task->spec)
        hr_blame_feature(task->cause, task->spec);
    else
        hr_error_set(task->cause, HR_MISMATCH, "the image ");
}

bool hr_image_broken(const struct hr_image_task *task, const char *reason)
{
    hr_image_blame(task);
    hr_error_append(task->cause, "is a %s that cannot be decoded: %s", task->format, reason);
    return false;
}

bool hr_image_cut_short(const struct hr_image_task *task)
{
    hr_image_blame(task);
    hr_error_append(task->cause, "is a %s that is cut short, after %zu bytes", task->format,
                    task->encoded.size);
    return false;
}

bool hr_image_choose_crop(struct hr_image_task *task, uint32_t width, uint32_t height)
{
    const struct hr_image_spec *image = task->image;
    if ((uint64_t)width * height > image->pixel_limit) {
        hr_image_blame(task);
        hr_error_append(task->cause,
                        "is a %s of %" PRIu32 " x %" PRIu32 " pixels, but pixel_limit is %" PRIu64
                        "; if the size is real, give the feature a higher pixel_limit=N",
                        task->format, width, height, image->pixel_limit);
        return false;
    }
    bool transposes = hr_orientation_transposes(task->orientation);
    task->width = transposes ? height : width;
    task->height = transposes ? width : height;
    union hr_image_guidance photo = task->guidance;
    task->crop = hr_choose_crop(image, photo.width ? photo.width : task->width,
                                photo.width ? photo.height : task->height, task->seed);
    if (photo.width)
        hr_carry_crop(&task->crop, image, (uint32_t[]){photo.width, photo.height},
                      (uint32_t[]){task->width, task->height});
    if (task->crop.width <= HR_IMAGE_SIDE_MAX && task->crop.height <= HR_IMAGE_SIDE_MAX)
        return true;
    hr_image_blame(task);
    hr_error_append(task->cause,
                    "is a %s of %" PRIu32 " x %" PRIu32
                    " pixels, but an image at its own size has sides of at most %d; "
                    "give the feature fixed sides",
                    task->format, width, height, HR_IMAGE_SIDE_MAX);
    return false;
}

/* Augmenting works on the whole resized picture, before it becomes the column's items. */
static void take_canvas(struct hr_image_task *task)
{
    struct hr_canvas *canvas = &task->canvas;
    *canvas = (struct hr_canvas){NULL, task->crop.frame.width, task->crop.frame.height,
                                 task->image->channels};
    size_t size = canvas->width * canvas->height * canvas->channels;
    canvas->pixels = hr_workspace_take(task->workspace, 1, size + HR_RESIZE_SPILL_BYTES);
    task->scratch = hr_workspace_take(task->workspace, 1, hr_operation_scratch_bytes(canvas));
    task->resizer.store.out = canvas->pixels;
}

bool hr_image_plan(struct hr_image_task *task, uint32_t width, uint32_t height,
                   unsigned halvings_max)
{
    const struct hr_image_spec *image = task->image;
    /* The row was allocated by what the header says. */
    if (image->keeps_size && (width != task->header.width || height != task->header.height))
        return hr_image_broken(task, "its header is ambiguous about its size");
    if (!hr_image_choose_crop(task, width, height))
        return false;
    struct hr_crop crop = task->crop;
    hr_orient_crop(&crop, task->orientation, task->width, task->height);
    bool needs_canvas = hr_augment_changes_pixels(&image->augment);
    bool keeps_depth = task->header.format == HR_PNG && task->header.depth_bits == 16 &&
                       image->type != HR_UINT8 && !needs_canvas;
    task->resizer.is_wide = image->is_labels || keeps_depth;
    task->halvings = hr_reduce_crop(&crop, image, halvings_max);
    struct hr_store *store = &task->resizer.store;
    if (store->out && (crop.frame.width < crop.width || crop.frame.height < crop.height))
        hr_pad_fill(store->out, (size_t)crop.width * crop.height * image->channels,
                    task->spec->decoded.pad, hr_type_size(image->type));
    store->is_canvas = store->out && needs_canvas;
    if (store->is_canvas)
        take_canvas(task);
    return hr_resizer_start(&task->resizer, &crop, task->workspace);
}

void hr_image_push_rgb(struct hr_image_task *task, uint8_t *row)
{
    size_t greys = task->image->channels == 1 ? task->resizer.across.input_count : 0;
    for (size_t x = 0; x < greys; x++)
        row[x] = (uint8_t)hr_grey_of(row[3 * x], row[3 * x + 1], row[3 * x + 2]);
    hr_resizer_push(&task->resizer, row);
}

bool hr_image_push_wide(struct hr_image_task *task, const uint16_t *row)
{
    const struct hr_image_spec *image = task->image;
    uint16_t highest = 0;
    if (image->is_labels && image->label_max < (1U << task->header.depth_bits) - 1) {
        for (size_t x = 0; x < task->resizer.across.input_count; x++)
            highest = row[x] > highest ? row[x] : highest;
    }
    if (highest > image->label_max) {
        hr_image_blame(task);
        hr_error_append(
            task->cause,
            "holds the label %u, which does not fit %s; use a wider type, such as int32", highest,
            hr_type_name(image->type));
        return false;
    }
    hr_resizer_push(&task->resizer, (const uint8_t *)row);
    return true;
}
