/* A memory manager for libjpeg that takes everything from a workspace, which the budget counts. */
#ifndef HR_OPS_IMAGE_JPEG_MEMORY_H
#define HR_OPS_IMAGE_JPEG_MEMORY_H

#include <stdio.h> /* jpeglib.h needs it first. */

#include <jpeglib.h>

#include "ops/spec/workspace.h"

struct hr_jpeg_memory {
    struct jpeg_memory_mgr manager;
    struct hr_workspace *workspace;
    jvirt_barray_ptr unrealized;
};

/* For one image. When the workspace runs out, it fails through libjpeg's error_exit. */
struct hr_jpeg_memory hr_jpeg_memory(struct hr_workspace *workspace);

#endif
