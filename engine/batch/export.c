/* Batch columns as DLPack. Each export holds one reference to its batch. */
#include "base/error.h"
#include "engine/batch/batch.h"
#include "ops/tensor/dlpack.h"

static const struct hr_column *column_with(const struct hr_batch *batch,
                                           const struct hr_tensor *part)
{
    for (size_t i = 0; i < batch->info.column_count; i++) {
        const struct hr_column *column = &batch->info.columns[i];
        if (part == &column->values)
            return column;
        for (uint32_t level = 0; level < column->ragged_rank; level++) {
            if (part == &column->offsets[level])
                return column;
        }
    }
    return NULL;
}

static void release_batch(void *batch)
{
    hr_batch_release(batch);
}

static enum hr_status export_part(struct hr_batch *batch, const struct hr_tensor *part,
                                  struct hr_dlpack_target target, struct hr_error *error)
{
    hr_dlpack_clear(target);
    if (!batch)
        return hr_fail(error, HR_INVALID, "batch is NULL");
    const struct hr_column *column = column_with(batch, part);
    if (!column)
        return hr_fail(error, HR_INVALID,
                       "part must point at the values, or at a level of offsets, of one of this "
                       "batch's columns");
    if (part->type == HR_BYTES)
        return hr_fail(error, HR_UNSUPPORTED,
                       "column \"%s\" holds byte strings, for which DLPack has no type; with the "
                       "modifier \"ragged\" it is a uint8 buffer and offsets",
                       column->name);
    enum hr_status status = hr_dlpack_export(part, release_batch, batch, target, error);
    if (status == HR_OK)
        hr_batch_retain(batch);
    return status;
}

enum hr_status hr_batch_to_dlpack(struct hr_batch *batch, const struct hr_tensor *part,
                                  struct DLManagedTensorVersioned **exported,
                                  struct hr_error *error)
{
    return export_part(batch, part, (struct hr_dlpack_target){.versioned = exported}, error);
}

enum hr_status hr_batch_to_dlpack_legacy(struct hr_batch *batch, const struct hr_tensor *part,
                                         struct DLManagedTensor **exported, struct hr_error *error)
{
    return export_part(batch, part, (struct hr_dlpack_target){.legacy = exported}, error);
}
