/* What has been seen of the images under one key, and what a key's name says about them. */
#ifndef HR_OPS_SURVEY_PICTURE_H
#define HR_OPS_SURVEY_PICTURE_H

#include <headrace.h>
#include <stdbool.h>

/* Start it as {0}. */
struct hr_picture_tally {
    uint64_t count;
    uint64_t pngs;
    uint64_t with_palette;
    uint64_t grey; /* PNGs only, since a lossy format cannot hold class ids. */
    uint64_t deep; /* Of more than 8 bits. */
    uint64_t flat; /* Grey, and compressed to under a bit a pixel, as large even areas are. */
};

/* A value that is no image is passed over. */
void hr_picture_tally_add(struct hr_picture_tally *pictures, struct hr_bytes value);

/* Whether a key is an image file's ending or has one, as "jpg" and "left.PNG" do. If so, *stem is
 * what comes before that. */
bool hr_key_has_image_ending(struct hr_bytes key, struct hr_bytes *stem);

/* Whether both have one, after the same stem. */
bool hr_are_same_but_for_ending(struct hr_bytes a, struct hr_bytes b);

/* Whether a key has a word such as "mask" or "seg". */
bool hr_key_names_mask(struct hr_bytes key);

#endif
