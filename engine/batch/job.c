#include "engine/batch/job.h"

#include "base/error.h"
#include "engine/batch/job_records.h"
#include "engine/batch/replacements.h"
#include "engine/options/grouping.h"
#include "ops/fields/json/lists.h"

/* No row has this number, so that decoders' streams are apart from every batch's seed. */
#define DECODER_STREAMS UINT64_MAX

struct build {
    struct hr_job *job;
    const struct hr_job_tools *tools;
    struct hr_job_records list;
    struct hr_replacements replacements;
    uint64_t room_refusals; /* hr_json_room_refusals() when the build began. */
};

static hr_row row_of(const struct build *build, size_t row)
{
    hr_row spare = hr_replacements_spare(&build->replacements, row);
    return spare ? spare : hr_job_records_origin(&build->list, &build->job->assignment.slices, row);
}

static bool on_bad_row(void *context, size_t row, struct hr_error *error)
{
    struct build *build = context;
    if (hr_json_room_refusals() != build->room_refusals) {
        (void)hr_fail_no_memory(error);
        return false;
    }
    hr_row_locate(row_of(build, row), error);
    if (!build->tools->skips_bad_records || !hr_blames_record(error->status))
        return false;
    if (hr_skip_list_add(&build->job->skips, error))
        return true;
    (void)hr_fail_no_memory(error);
    return false;
}

static struct hr_origin origin_of(void *context, size_t row)
{
    return hr_row_origin(row_of(context, row));
}

static bool replace_row(void *context, size_t row)
{
    struct build *build = context;
    if (!hr_replacements_take(&build->replacements, row, &build->list.records[row]))
        return false;
    hr_tallies_replace(&build->job->batch->tallies, row, row_of(build, row));
    return true;
}

static bool between_slices(void *context)
{
    const struct hr_job_tools *tools = ((struct build *)context)->tools;
    return tools->between_slices(tools->context);
}

/* A fault is no less wrong for being in a remainder, which may be all that a broken map leaves. */
static enum hr_status report_dropped_fault(struct hr_job *job, const struct hr_job_tools *tools,
                                           hr_row row, struct hr_record fault)
{
    struct hr_error cause;
    hr_record_explain_fault(fault, &cause);
    hr_row_locate(row, &cause);
    if (!tools->skips_bad_records)
        return hr_error_copy(&job->outcome, &cause);
    return hr_skip_list_add(&job->skips, &cause) ? HR_OK : hr_fail_no_memory(&job->outcome);
}

/* piece is what a packed row has of the record, or NULL. A failure is set in the job's outcome. */
static enum hr_status count_record(struct hr_job *job, const struct hr_job_tools *tools,
                                   const struct hr_window *window, uint32_t number,
                                   const struct hr_piece *piece)
{
    hr_row row = hr_window_row(window, number);
    struct hr_record record = hr_row_part(row, hr_window_part(window, number));
    if (!record.data) {
        struct hr_error damage;
        hr_skip_expand(hr_row_damage(row), &damage);
        return hr_skip_list_add(&job->skips, &damage) ? HR_OK : hr_fail_no_memory(&job->outcome);
    }
    if (!job->assignment.is_dropped)
        return HR_OK;
    if (record.kind == HR_RECORD_FAULT)
        return report_dropped_fault(job, tools, row, record);
    job->dropped_records += !piece || piece->first == 0;
    hr_tallies_add_dropped(&job->batch->tallies, tools->builder, row, record, piece);
    return HR_OK;
}

/* Report a slice's damaged records, and count the others if they are dropped. */
static bool count_slice(struct hr_job *job, const struct hr_job_tools *tools, struct hr_slice slice)
{
    const struct hr_window *window = slice.window;
    bool packs = hr_groups_rows(&tools->layout->grouping);
    enum hr_status status = HR_OK;
    for (uint32_t i = slice.first; status == HR_OK && window && i < slice.first + slice.count;
         i++) {
        if (!window->groups.groups) {
            status = count_record(job, tools, window, i, NULL);
            continue;
        }
        const struct hr_group *group = hr_window_group(window, i);
        const struct hr_piece *piece = window->groups.pieces + group->first_piece;
        for (uint32_t k = 0; status == HR_OK && k < group->piece_count; k++, piece++)
            status = count_record(job, tools, window, piece->record, packs ? piece : NULL);
    }
    return status == HR_OK;
}

/* Returns what hr_memory_take() does. */
static enum hr_status create_dropped_batch(struct hr_job *job, struct hr_shared_state *shared,
                                           enum hr_need need)
{
    enum hr_status status = hr_batch_create(shared, &job->assignment, 0, need, &job->batch);
    return status == HR_OK
               ? hr_tallies_open_all(&job->batch->tallies, shared->identity.source_count,
                                     shared->memory, need)
               : status;
}

/* The prepare stages found these bad. */
static enum hr_status reject_faults(struct build *build, struct hr_error *error)
{
    for (size_t i = 0; build->tools->may_meet_faults && i < build->list.count; i++) {
        if (build->list.records[i].kind != HR_RECORD_FAULT)
            continue;
        struct hr_error cause;
        hr_record_explain_fault(build->list.records[i], &cause);
        if (!on_bad_row(build, i, &cause))
            return hr_error_copy(error, &cause);
        build->list.records[i] = (struct hr_record){0};
    }
    return HR_OK;
}

/* A record that was too long for any group has no room in its own. */
static enum hr_status reject_long_records(struct build *build, struct hr_error *error)
{
    const struct hr_job_tools *tools = build->tools;
    const struct hr_schema *schema = tools->shared->schema;
    for (size_t i = 0; build->list.origins && i < build->list.count; i++) {
        /* Looking a length up misses the cache, and a packed record that has room needs none. */
        if (build->list.packed.extracts && build->list.packed.extracts[i].count > 0)
            continue;
        hr_row origin = build->list.origins[i];
        uint32_t length = origin ? hr_row_part_length(origin, build->list.parts[i]) : 0;
        if (length <= tools->layout->grouping.length_max || length == HR_NO_LENGTH)
            continue;
        struct hr_error cause;
        hr_grouping_blame_length(&tools->layout->grouping, hr_schema_measured(schema),
                                 hr_schema_packing(schema), length, &cause);
        if (!on_bad_row(build, i, &cause))
            return hr_error_copy(error, &cause);
        build->list.records[i] = (struct hr_record){0};
    }
    return HR_OK;
}

static enum hr_status reject_bad_images(struct build *build, enum hr_need need,
                                        struct hr_error *error)
{
    struct hr_image_checker *checker = build->tools->image_checker;
    bool *no_room = &build->job->batch->built.no_room;
    for (size_t i = 0; checker && i < build->list.count; i++) {
        struct hr_record *record = &build->list.records[i];
        struct hr_error cause;
        if (!between_slices(build))
            return hr_fail(error, HR_CANCELLED, "the batch was cancelled");
        if (!record->data || hr_check_images(checker, *record, need, no_room, &cause) == HR_OK)
            continue;
        if (!on_bad_row(build, i, &cause))
            return hr_error_copy(error, &cause);
        *record = (struct hr_record){0};
    }
    return HR_OK;
}

/* False if there is no room. */
static bool build_batch(struct hr_job *job, const struct hr_job_tools *tools, enum hr_need need)
{
    struct build build = {.job = job, .tools = tools, .room_refusals = hr_json_room_refusals()};
    enum hr_status status = hr_job_records_list(&job->assignment.slices, tools->layout,
                                                tools->shared->memory, need, &build.list);
    if (status == HR_OK)
        status = hr_batch_create(tools->shared, &job->assignment, build.list.packed.rows, need,
                                 &job->batch);
    if (status == HR_OK)
        status = hr_tallies_open(&job->batch->tallies, tools->shared->identity.source_count,
                                 &job->assignment, &build.list, tools->shared->memory, need);
    if (status == HR_OK)
        status = hr_replacements_open(&build.replacements, &job->assignment, tools->shared->memory,
                                      need);
    if (status != HR_OK) {
        hr_buffer_release(build.list.home);
        (void)hr_fail_no_memory(&job->outcome);
        return status != HR_LIMIT;
    }
    struct hr_build_hooks hooks = {.context = &build,
                                   .bad_row = on_bad_row,
                                   .replace_row = build.replacements.rows ? replace_row : NULL,
                                   .between_slices = between_slices,
                                   .origin_of = origin_of,
                                   .random_key =
                                       hr_derive(job->assignment.step_key, DECODER_STREAMS),
                                   .first_row = job->assignment.first_row,
                                   .packed = &build.list.packed,
                                   .boundary = build.list.boundary,
                                   .tallies = job->batch->tallies.items,
                                   .tally_numbers = job->batch->tallies.numbers};
    status = reject_faults(&build, &job->outcome);
    if (status == HR_OK)
        status = reject_long_records(&build, &job->outcome);
    if (status == HR_OK)
        status = reject_bad_images(&build, need, &job->outcome);
    if (status == HR_OK)
        status = hr_builder_build(tools->builder, build.list.records, build.list.count, need,
                                  &hooks, &job->batch->built, &job->outcome);
    job->outcome.status = status;
    hr_buffer_release(build.replacements.home);
    hr_buffer_release(build.list.home);
    if (job->outcome.status != HR_OK)
        return !job->batch->built.no_room;
    hr_batch_finish(job->batch, &job->assignment, build.replacements.is_any_used);
    job->outcome.status = hr_transform(tools->transforms, job->batch, need, &job->outcome);
    return !job->batch->added.no_room;
}

bool hr_job_run(struct hr_job *job, const struct hr_job_tools *tools, enum hr_need need)
{
    const struct hr_slices *slices = &job->assignment.slices;
    if (job->outcome.status != HR_OK)
        return true;
    job->dropped_records = 0;
    bool is_dropped = job->assignment.is_dropped;
    enum hr_status status = is_dropped ? create_dropped_batch(job, tools->shared, need) : HR_OK;
    bool counts = tools->skips_bad_records || is_dropped;
    for (size_t i = 0; counts && status == HR_OK && i < slices->count; i++) {
        if (!count_slice(job, tools, slices->items[i]))
            return true;
    }
    if (status == HR_NO_MEMORY) {
        (void)hr_fail_no_memory(&job->outcome);
        return true;
    }
    if (status == HR_OK && (is_dropped || build_batch(job, tools, need)))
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
