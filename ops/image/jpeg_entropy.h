/*
 * A faster entropy decoder for libjpeg, which gives the same coefficients and only steps over the
 * blocks outside the crop. At anything irregular it fails through libjpeg's error_exit, without
 * judging: the image must then be decoded again with libjpeg's own.
 */
#ifndef HR_OPS_IMAGE_JPEG_ENTROPY_H
#define HR_OPS_IMAGE_JPEG_ENTROPY_H

#include <stdbool.h>
#include <stdio.h> /* jpeglib.h needs it first. */

#include <jpeglib.h>

#include "base/cpu.h"

/* libjpeg installs its modules' interfaces but promises nothing, so only the tested release. */
#if defined __x86_64__ && __has_include(<jpegint.h>) && LIBJPEG_TURBO_VERSION_NUMBER == 2001005
#define HR_JPEG_HAS_OWN_ENTROPY 1
#else
#define HR_JPEG_HAS_OWN_ENTROPY 0
#endif

/* Whether the library that filled in errors is the release whose jpegint.h we were built with. */
bool hr_jpeg_is_tested_release(const struct jpeg_error_mgr *errors);

/*
 * Call it just after jpeg_crop_scanline(), with the left edge that this gave. It returns false, and
 * changes nothing, if the image, the processor or this libjpeg is not one that it serves.
 */
bool hr_jpeg_replace_entropy(j_decompress_ptr info, JDIMENSION left, enum hr_cpu_level level);

#endif
