#include "engine/batch/job.h"

#include "base/error.h"
#include "engine/batch/job_records.h"
#include "engine/batch/transform.h"
#include "engine/options/grouping.h"

/* No row has this number, so that decoders' streams are apart from every batch's seed. */
#define DECODER_STREAMS UINT64_MAX

struct build {
    struct hr_job *job;
    const struct hr_job_tools *tools;
    struct hr_job_records list;
};

static bool on_bad_row(void *context, size_t row, struct hr_error *error)
{
    struct build *build = context;
    struct hr_row origin = build->list.origins ? build->list.origins[row]
                                               : hr_slices_row(&build->job->assignment.slices, row);
    hr_parcel_locate(origin.parcel, origin.index, error);
    return build->tools->on_error == HR_ON_ERROR_SKIP && hr_blames_record(error->status) &&
           hr_skip_list_add(&build->job->skips, error);
}

static bool between_slices(void *context)
{
    const struct hr_job_tools *tools = ((struct build *)context)->tools;
    return tools->between_slices(tools->context);
}

static enum hr_status report_damage(struct hr_job *job, const struct hr_slice *slice)
{
    for (uint32_t i = 0; slice->window && i < slice->count; i++) {
        struct hr_row row = hr_window_row(slice->window, slice->first + i);
        if (row.parcel->records[row.index].data)
            continue;
        struct hr_error damage;
        hr_skip_expand(hr_parcel_skip(row.parcel, row.index), &damage);
        if (!hr_skip_list_add(&job->skips, &damage))
            return hr_fail_no_memory(&job->outcome);
    }
    return HR_OK;
}

/* A record that was too long for any group has no room in its own. */
static enum hr_status reject_long_records(struct build *build, struct hr_error *error)
{
    const struct hr_job_tools *tools = build->tools;
    const struct hr_schema *schema = tools->shared->schema;
    for (size_t i = 0; build->list.origins && i < build->list.count; i++) {
        struct hr_row origin = build->list.origins[i];
        uint32_t length = origin.parcel ? origin.parcel->lengths[origin.index] : 0;
        if (length <= tools->grouping->length_max || length == HR_NO_LENGTH)
            continue;
        struct hr_error cause;
        hr_grouping_blame_length(tools->grouping, hr_schema_measured(schema),
                                 hr_schema_packing(schema), length, &cause);
        if (!on_bad_row(build, i, &cause))
            return hr_error_copy(error, &cause);
        build->list.records[i] = (struct hr_record){0};
    }
    return HR_OK;
}

/* False if there is no room. */
static bool build_batch(struct hr_job *job, const struct hr_job_tools *tools, enum hr_need need)
{
    struct build build = {.job = job, .tools = tools};
    enum hr_status status = hr_batch_create(tools->shared, &job->assignment, need, &job->batch);
    if (status == HR_OK)
        status = hr_job_records_list(&job->assignment, tools->grouping, tools->shared->memory, need,
                                     &build.list);
    if (status != HR_OK) {
        (void)hr_fail_no_memory(&job->outcome);
        return status != HR_LIMIT;
    }
    struct hr_build_hooks hooks = {.context = &build,
                                   .bad_row = on_bad_row,
                                   .between_slices = between_slices,
                                   .random_key =
                                       hr_derive(job->assignment.step_key, DECODER_STREAMS),
                                   .first_row = job->assignment.first_row,
                                   .packed = &build.list.packed,
                                   .boundary = job->assignment.boundary};
    status = reject_long_records(&build, &job->outcome);
    if (status == HR_OK)
        status = hr_builder_build(tools->builder, build.list.records, build.list.count, need,
                                  &hooks, &job->batch->built, &job->outcome);
    job->outcome.status = status;
    hr_buffer_release(build.list.home);
    if (job->outcome.status != HR_OK)
        return !job->batch->built.no_room;
    hr_batch_finish(job->batch, &job->assignment);
    job->outcome.status = hr_transform(tools->options, job->batch, need, &job->outcome);
    return !job->batch->added.no_room;
}

bool hr_job_run(struct hr_job *job, const struct hr_job_tools *tools, enum hr_need need)
{
    const struct hr_slices *slices = &job->assignment.slices;
    for (size_t i = 0; tools->on_error == HR_ON_ERROR_SKIP && i < slices->count; i++) {
        if (report_damage(job, &slices->items[i]) != HR_OK)
            return true;
    }
    if (job->assignment.dropped || build_batch(job, tools, need))
        return true;
    hr_job_undo(job);
    return false;
}

void hr_job_undo(struct hr_job *job)
{
    hr_batch_discard(job->batch);
    job->batch = NULL;
    hr_skip_list_clear(&job->skips);
    job->outcome.status = HR_OK;
}
