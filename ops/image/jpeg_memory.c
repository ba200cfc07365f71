#include "ops/image/jpeg_memory.h"

#include <jerror.h>

/* libjpeg leaves this type to the manager. It holds a progressive image's coefficients. */
struct jvirt_barray_control {
    JBLOCKARRAY rows;
    JDIMENSION width, height;
    jvirt_barray_ptr next;
};

static struct hr_jpeg_memory *memory_of(j_common_ptr info)
{
    return (struct hr_jpeg_memory *)info->mem;
}

static void *take(j_common_ptr info, uint64_t count, uint64_t item_bytes)
{
    void *piece = hr_workspace_take(memory_of(info)->workspace, count, item_bytes);
    if (!piece)
        ERREXIT1(info, JERR_OUT_OF_MEMORY, 0);
    return piece;
}

static void *take_object(j_common_ptr info, int pool, size_t size)
{
    (void)pool;
    return take(info, 1, size);
}

/* The vector code of libjpeg-turbo counts on rows that are padded to a multiple of 64 bytes. */
static JSAMPARRAY take_samples(j_common_ptr info, int pool, JDIMENSION width, JDIMENSION height)
{
    (void)pool;
    size_t stride = hr_round_up(width, HR_CACHE_LINE);
    JSAMPARRAY rows = take(info, height, sizeof *rows);
    JSAMPROW samples = take(info, height, stride);
    for (size_t row = 0; row < height; row++)
        rows[row] = samples + row * stride;
    return rows;
}

static JBLOCKARRAY take_blocks(j_common_ptr info, int pool, JDIMENSION width, JDIMENSION height)
{
    (void)pool;
    JBLOCKARRAY rows = take(info, height, sizeof(JBLOCKROW));
    JBLOCKROW blocks = take(info, height, width * sizeof *blocks);
    for (size_t row = 0; row < height; row++)
        rows[row] = blocks + row * width;
    return rows;
}

static jvirt_barray_ptr request_array(j_common_ptr info, int pool, boolean zeroed, JDIMENSION width,
                                      JDIMENSION height, JDIMENSION rows_at_once)
{
    (void)zeroed, (void)rows_at_once;
    struct hr_jpeg_memory *memory = memory_of(info);
    jvirt_barray_ptr array = take(info, 1, sizeof *array);
    *array = (struct jvirt_barray_control){take_blocks(info, pool, width, height), width, height,
                                           memory->unrealized};
    memory->unrealized = array;
    return array;
}

/* Zeroed only now that all of them are known to fit. */
static void realize_arrays(j_common_ptr info)
{
    struct hr_jpeg_memory *memory = memory_of(info);
    for (jvirt_barray_ptr array = memory->unrealized; array; array = array->next)
        memset(array->rows[0], 0, sizeof(JBLOCK) * array->width * array->height);
    memory->unrealized = NULL;
}

static JBLOCKARRAY access_array(j_common_ptr info, jvirt_barray_ptr array, JDIMENSION first_row,
                                JDIMENSION count, boolean writable)
{
    (void)writable;
    if ((uint64_t)first_row + count > array->height)
        ERREXIT(info, JERR_BAD_VIRTUAL_ACCESS);
    return array->rows + first_row;
}

static void free_pool(j_common_ptr info, int pool)
{
    (void)info, (void)pool;
}

static void destroy(j_common_ptr info)
{
    (void)info;
}

/* Only quantised colours and lossless JPEG need whole images of samples. We ask for neither. */
static jvirt_sarray_ptr refuse_request(j_common_ptr info, int pool, boolean zeroed,
                                       JDIMENSION width, JDIMENSION height, JDIMENSION rows_at_once)
{
    (void)pool, (void)zeroed, (void)width, (void)height, (void)rows_at_once;
    ERREXIT(info, JERR_NOTIMPL);
    return NULL;
}

static JSAMPARRAY refuse_access(j_common_ptr info, jvirt_sarray_ptr array, JDIMENSION first_row,
                                JDIMENSION count, boolean writable)
{
    (void)array, (void)first_row, (void)count, (void)writable;
    ERREXIT(info, JERR_BAD_VIRTUAL_ACCESS);
    return NULL;
}

/* libjpeg calls these members without checking them, so none may be NULL. */
struct hr_jpeg_memory hr_jpeg_memory(struct hr_workspace *workspace)
{
    return (struct hr_jpeg_memory){.manager = {.alloc_small = take_object,
                                               .alloc_large = take_object,
                                               .alloc_sarray = take_samples,
                                               .alloc_barray = take_blocks,
                                               .request_virt_sarray = refuse_request,
                                               .request_virt_barray = request_array,
                                               .realize_virt_arrays = realize_arrays,
                                               .access_virt_sarray = refuse_access,
                                               .access_virt_barray = access_array,
                                               .free_pool = free_pool,
                                               .self_destruct = destroy},
                                   .workspace = workspace};
}
