#include "ops/image/alignment.h"

#include <math.h>

#include "ops/image/exif.h"
#include "ops/image/header.h"
#include "ops/image/image_spec.h"

/* ---- Features ---- */

const char *hr_image_conflict(const void *settings, const void *other_settings)
{
    const struct hr_image_spec *image = settings;
    const struct hr_image_spec *other = other_settings;
    if (image->augment.policy == HR_NO_POLICY || !other->is_labels)
        return NULL;
    return "rand_augment and trivial_augment shear and rotate the picture, and the mask would not "
           "follow; use color_jitter, which moves nothing";
}

bool hr_image_follows(const void *settings, const void *leader_settings)
{
    const struct hr_image_spec *image = settings;
    const struct hr_image_spec *leader = leader_settings;
    return !leader->is_labels && (image->is_labels || !image->ignores_exif);
}

static bool moves_at_random(const struct hr_image_spec *image)
{
    return image->crop == HR_CROP_RANDOM || image->flips;
}

/* A mask at a network's stride, such as 129 for 513, has its photo's ratios only roughly. */
static bool is_near(double a, double b)
{
    return fabs(a - b) <= 0.01 * fmax(a, b);
}

/* The shorter side of the picture that a centre crop is cut from, in widths of the crop. */
static double zoom_of(const struct hr_image_spec *image)
{
    uint64_t side = image->resized_side ? image->resized_side : hr_min(image->width, image->height);
    return (double)side / image->width;
}

static bool show_the_same_part(const struct hr_image_spec *a, const struct hr_image_spec *b)
{
    if (a->crop != b->crop || a->flips != b->flips || a->letterboxes != b->letterboxes)
        return false;
    for (size_t i = 0; i < HR_COUNT_OF(a->area); i++) {
        if (a->area[i] != b->area[i] || a->aspect[i] != b->aspect[i])
            return false;
    }
    bool is_centered = a->crop == HR_CROP_CENTER;
    if (is_centered && !is_near(zoom_of(a), zoom_of(b)))
        return false;
    return !(is_centered || a->letterboxes) ||
           is_near((double)a->width / a->height, (double)b->width / b->height);
}

const char *hr_image_misalignment(const struct hr_spec *spec, const struct hr_spec *leader)
{
    const struct hr_image_spec *mask = spec->decoded.settings;
    const struct hr_image_spec *photo = leader->decoded.settings;
    /* Evaluation takes the mask untouched, and maps the prediction back onto it. */
    bool is_untouched = mask->keeps_size && !moves_at_random(mask);
    if (!mask->is_labels || (is_untouched && (!moves_at_random(photo) || photo->reports_crop)))
        return NULL;
    if (!show_the_same_part(mask, photo))
        return "the mask would not line up with its photo; give both the same random_crop, aspect "
               "and flip, and any center_crop or letterbox in the same proportions";
    if (moves_at_random(mask) && spec->decoded.view != leader->decoded.view)
        return "the mask would not line up with its photo, since the nth random feature of one key "
               "draws like the nth of another; list both at the same place among those of their "
               "key";
    return NULL;
}

/* ---- Records ---- */

/* Whose size a map's crop is chosen in, from the last choice to the first. */
enum claim { NO_CLAIM, DEPTH_MAP, DEPTH_MAP_OF_ITS_SIZE, PHOTO, PHOTO_OF_ITS_SIZE };

static bool is_same_size(struct hr_image_header a, struct hr_image_header b)
{
    return a.width == b.width && a.height == b.height;
}

static bool is_depth_map(struct hr_image_header header)
{
    return header.is_grey && header.depth_bits == 16;
}

static struct hr_image_header upright(struct hr_image_header header)
{
    struct hr_image_header turned = header;
    turned.width = header.height;
    turned.height = header.width;
    return hr_orientation_transposes(header.orientation) ? turned : header;
}

/*
 * Masks and depth maps are saved with no EXIF, so they take their photo's orientation, unless their
 * proportions show that they were made from the upright picture. Any other image may be a picture
 * in its own right, and is taken for such a map only if it has the photo's very size.
 */
static bool takes_orientation(const struct hr_image_spec *image, struct hr_image_header map,
                              struct hr_image_header photo)
{
    if (!image->is_labels && !is_depth_map(map))
        return is_same_size(map, photo);
    return !(map.width < map.height && photo.width > photo.height) &&
           !(map.width > map.height && photo.width < photo.height);
}

/* Sixteen bits of grey may as well be a scan, so they must have the photo's proportions. */
static bool is_depth_map_of(struct hr_image_header map, struct hr_image_header photo)
{
    return is_depth_map(map) && !is_depth_map(photo) &&
           is_near((double)map.width * photo.height, (double)map.height * photo.width);
}

static bool takes_crop(const struct hr_image_spec *image, struct hr_image_header map,
                       struct hr_image_header photo)
{
    return image->is_labels || (image->crop == HR_CROP_RANDOM && is_depth_map_of(map, photo));
}

/* The same draws give another crop in a picture of another size, so a map uses its photo's. */
static void take_size(union hr_image_guidance *guidance, struct hr_image_header map,
                      struct hr_image_header photo)
{
    bool is_same = is_same_size(map, photo);
    enum claim claim = is_depth_map(photo) ? (is_same ? DEPTH_MAP_OF_ITS_SIZE : DEPTH_MAP)
                                           : (is_same ? PHOTO_OF_ITS_SIZE : PHOTO);
    bool has_size = photo.width && photo.height && hr_max(photo.width, photo.height) <= UINT16_MAX;
    if (claim <= guidance->claim || !has_size)
        return;
    guidance->claim = (uint8_t)claim;
    guidance->width = is_same ? 0 : (uint16_t)photo.width;
    guidance->height = is_same ? 0 : (uint16_t)photo.height;
}

void hr_image_guide(struct hr_value_task *task, const struct hr_spec *leader,
                    struct hr_bytes leader_encoded)
{
    const struct hr_image_spec *image = task->spec->decoded.settings;
    const struct hr_image_spec *leader_image = leader->decoded.settings;
    struct hr_image_header map = hr_read_image_header(task->encoded);
    struct hr_image_header photo = hr_read_image_header(leader_encoded);
    if (leader_image->ignores_exif)
        photo.orientation = 0;
    union hr_image_guidance guidance = {task->guidance};
    if (!guidance.orientation && takes_orientation(image, map, photo))
        guidance.orientation = (uint8_t)photo.orientation;
    if (image->ignores_exif)
        map.orientation = 0;
    else if (!map.orientation)
        map.orientation = guidance.orientation;
    if (show_the_same_part(image, leader_image) && takes_crop(image, upright(map), upright(photo)))
        take_size(&guidance, upright(map), upright(photo));
    guidance.is_left_behind |= leader_image->augment.policy != HR_NO_POLICY &&
                               image->augment.policy == HR_NO_POLICY && photo.width &&
                               is_depth_map_of(upright(map), upright(photo));
    task->guidance = guidance.bits;
}
