#include "engine/batch/transform.h"

#include <stdio.h>

#include "base/error.h"
#include "ops/tensor/tensor.h"

static enum hr_status check_column(const struct hr_batch *batch, const char *name,
                                   const struct hr_tensor *values, struct hr_error *error)
{
    if (!name || !*name)
        return hr_fail(error, HR_INVALID, "a transform's column needs a name");
    const char *problem = hr_custom_stage_shape_fault(values);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): NULL is a problem. */
    if (!problem && (!values->rank || (uint64_t)values->shape[0] != batch->info.rows))
        problem = "must have the batch's rows as its first dimension";
    if (!problem && (hr_batch_column(batch, name) || strcmp(name, "__valid__") == 0))
        problem = "has a name that is taken";
    return problem ? hr_fail(error, HR_INVALID, "a transform's column \"%s\" %s", name, problem)
                   : HR_OK;
}

/* The longer list of columns is a copy, so that pointers into the old one stay good. */
static enum hr_status add_column(struct hr_batch *batch, const char *name, struct hr_tensor *values,
                                 struct hr_error *error)
{
    struct hr_batch_info *info = &batch->info;
    size_t old_bytes = info->column_count * sizeof *info->columns;
    size_t shape_bytes = values->rank * sizeof *values->shape;
    size_t name_bytes = strlen(name) + 1;
    uint64_t item_bytes = hr_tensor_items(values) * hr_type_size(values->type);
    void *description;
    enum hr_status status =
        hr_arena_take(&batch->added, old_bytes + sizeof *info->columns + shape_bytes + name_bytes,
                      &description, error);
    if (status == HR_OK)
        status = hr_arena_take(&batch->added, item_bytes, &values->data, error);
    if (status != HR_OK)
        return status;
    memset(values->data, 0, item_bytes);
    struct hr_column *column = mempcpy(description, info->columns, old_bytes);
    int64_t *shape = memcpy(column + 1, values->shape, shape_bytes);
    *column = (struct hr_column){.name = memcpy(shape + values->rank, name, name_bytes),
                                 .type = values->type,
                                 .values = {values->type, values->rank, shape, values->data}};
    info->columns = description;
    info->column_count++;
    return HR_OK;
}

enum hr_status hr_batch_add_column(struct hr_batch *batch, const char *name,
                                   struct hr_tensor *values, struct hr_error *error)
{
    if (values)
        values->data = NULL;
    if (!batch || !batch->transform_fault)
        return hr_fail(error, HR_INVALID,
                       "columns can be added only by a transform, while it runs");
    struct hr_error *fault = batch->transform_fault;
    if (fault->status == HR_OK && check_column(batch, name, values, fault) == HR_OK &&
        add_column(batch, name, values, fault) == HR_OK)
        return HR_OK;
    return hr_error_copy(error, fault);
}

static enum hr_status run_stage(struct hr_transform_stage stage, size_t number,
                                struct hr_batch *batch, struct hr_error *error)
{
    struct hr_error fault;
    fault.status = HR_OK;
    hr_custom_stage_clear(error);
    batch->transform_fault = &fault;
    struct hr_random random = {hr_derive(batch->info.seed, number)};
    enum hr_status status = stage.function(stage.context, batch, &random, error);
    batch->transform_fault = NULL;
    if (fault.status != HR_OK)
        return hr_error_copy(error, &fault);
    if (status == HR_OK)
        return HR_OK;
    char who[48];
    (void)snprintf(who, sizeof who, "transform number %zu", number + 1);
    return hr_custom_stage_failure(who, status, error);
}

enum hr_status hr_transform(struct hr_transforms transforms, struct hr_batch *batch,
                            enum hr_need need, struct hr_error *error)
{
    batch->added =
        (struct hr_arena){.memory = batch->shared->memory, .pool = HR_POOL_COLUMN, .need = need};
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < transforms.count; i++)
        status = run_stage(transforms.stages[i], i, batch, error);
    return status;
}
