#include "ops/survey/picture.h"

#include <string.h>
#include <strings.h>

#include "ops/image/header.h"

void hr_picture_tally_add(struct hr_picture_tally *pictures, struct hr_bytes value)
{
    struct hr_image_header header = hr_read_image_header(value);
    pictures->count += header.format != HR_NOT_AN_IMAGE;
    if (header.format != HR_PNG)
        return;
    bool is_grey = header.is_grey && !header.has_palette;
    pictures->pngs++;
    pictures->with_palette += header.has_palette;
    pictures->grey += is_grey;
    pictures->flat += is_grey && 8 * value.size < (uint64_t)header.width * header.height;
    pictures->deep += header.depth_bits > 8;
}

/* words ends with NULL. */
static bool is_one_of(const uint8_t *word, size_t size, const char *const *words)
{
    for (; *words; words++) {
        if (strlen(*words) == size && strncasecmp((const char *)word, *words, size) == 0)
            return true;
    }
    return false;
}

bool hr_key_has_image_ending(struct hr_bytes key, struct hr_bytes *stem)
{
    static const char *const endings[] = {"jpg", "jpeg", "png", "webp", NULL};
    *stem = key;
    while (stem->size > 0 && key.data[stem->size - 1] != '.')
        stem->size--;
    return is_one_of(key.data + stem->size, key.size - stem->size, endings);
}

bool hr_are_same_but_for_ending(struct hr_bytes a, struct hr_bytes b)
{
    struct hr_bytes first, second;
    return hr_key_has_image_ending(a, &first) && hr_key_has_image_ending(b, &second) &&
           first.size == second.size && memcmp(a.data, b.data, first.size) == 0;
}

static bool is_letter(uint8_t character)
{
    return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

bool hr_key_names_mask(struct hr_bytes key)
{
    static const char *const words[] = {"mask",     "masks",    "seg",        "segmentation",
                                        "label",    "labels",   "labelids",   "labeltrainids",
                                        "semantic", "instance", "annotation", "instanceids",
                                        "segmap",   "trimap",   "panoptic",   NULL};
    for (size_t start = 0, end = 0; start < key.size; start = ++end) {
        while (end < key.size && is_letter(key.data[end]))
            end++;
        if (is_one_of(key.data + start, end - start, words))
            return true;
    }
    return false;
}
