/* Finds the images in a stored record, and decodes each one whole: the option check_images. */
#ifndef HR_OPS_SURVEY_IMAGE_CHECK_H
#define HR_OPS_SURVEY_IMAGE_CHECK_H

#include "base/memory.h"
#include "base/record.h"

/* Each thread has its own. */
struct hr_image_checker;

/* The option's values and the memory are borrowed. NULL if there is no memory. */
struct hr_image_checker *hr_image_checker_create(const char *const *keys, size_t key_count,
                                                 struct hr_memory *memory);

/*
 * The error is that of the first bad image. A record that is malformed has no images. With
 * *no_room the budget is only short at present.
 */
HR_MUST_CHECK enum hr_status hr_check_images(struct hr_image_checker *checker,
                                             struct hr_record record, enum hr_need need,
                                             bool *no_room, struct hr_error *error);

/* Accepts NULL. */
void hr_image_checker_destroy(struct hr_image_checker *checker);

#endif
