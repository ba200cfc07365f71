#include "engine/source/group_sizes.h"

#include <stdlib.h>

#include "base/error.h"
#include "engine/source/lengths.h"
#include "engine/source/token_search.h"

#define SAMPLE_RECORDS 4096
/* A program's map may take milliseconds for each, and the run waits for the sample. */
#define MAPPED_SAMPLE_RECORDS 512

/* A window of so many packed rows wastes little in its last, and mixes long documents' rows well.
 */
#define WINDOW_ROWS 128
#define WINDOW_BYTES_MAX (256 * HR_MIB)

/* A source of a mix that fills fewer rows in an epoch has several epochs in a window. */
#define SPANNING_ROWS 64

/* Records that only pass a filter need no more than a window that is worth a task. */
#define SINGLE_WINDOW_BYTES (2 * HR_MIB)
#define SINGLE_WINDOW_RECORDS_MAX 8192

/* Of the window that is packed to see how full its rows get. */
#define TRIAL_RECORDS_MAX ((uint64_t)1 << 20)

struct sample {
    struct hr_measure measures[SAMPLE_RECORDS];
    uint32_t count;
    double mean_length;
    double mean_bytes;
};

static uint32_t usable_length(const struct hr_grouping *grouping, struct hr_measure measure)
{
    return measure.length <= grouping->length_max ? measure.length : 0;
}

static enum hr_status take_sample(const struct hr_source *source, struct sample *sample,
                                  struct hr_error *error)
{
    const struct hr_grouping *grouping = source->preparation->grouping;
    sample->count = 0;
    enum hr_status status = hr_lengths_sample(
        source, sample->measures,
        source->preparation->map.function ? MAPPED_SAMPLE_RECORDS : SAMPLE_RECORDS, &sample->count,
        error);
    uint64_t tokens = 0;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < sample->count; i++) {
        tokens += usable_length(grouping, sample->measures[i]);
        bytes += sample->measures[i].bytes;
    }
    sample->mean_length = (double)hr_max(tokens, 1) / (double)hr_max(sample->count, 1);
    sample->mean_bytes = (double)hr_max(bytes, 1) / (double)hr_max(sample->count, 1);
    return status;
}

static uint64_t records_for_rows(const struct sample *sample, const struct hr_grouping *grouping,
                                 double rows)
{
    double records = rows * grouping->capacity / sample->mean_length;
    double most = (double)WINDOW_BYTES_MAX / (sample->mean_bytes + sizeof(struct hr_record));
    return (uint64_t)(records < most ? records : most) + 1;
}

/* About how many records a window of groups has. */
static uint64_t window_records(const struct hr_source *source, const struct hr_source_use *use)
{
    const struct hr_group_sizes *sizes = &source->group_sizes;
    uint64_t records =
        hr_plan_shuffles_windows(&source->plan)
            ? hr_round_up(hr_max(sizes->records, 1), source->plan.sizes.window_records)
            : hr_source_group_window(source);
    uint64_t part = hr_max(hr_source_records(source) / use->layout->splits, 1);
    return part >= sizes->spanning_records || source->has_own_epochs
               ? hr_min(records, part)
               : hr_min(records, hr_round_up(sizes->spanning_records, part));
}

/* Take the filtered records out of the sample, and return the share that is left. */
static double keep_unfiltered(struct sample *sample)
{
    uint32_t count = sample->count;
    sample->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!sample->measures[i].is_filtered)
            sample->measures[sample->count++] = sample->measures[i];
    }
    return count ? (double)sample->count / count : 1;
}

/* Pack the sample, repeated until it is as long as a window, and see what a row holds. */
static enum hr_status try_packing(const struct sample *sample, const struct hr_grouping *grouping,
                                  uint32_t count, uint64_t *unit_tokens, struct hr_error *error)
{
    uint32_t *lengths = calloc(count, sizeof *lengths);
    if (!lengths)
        return hr_fail_no_memory(error);
    uint64_t tokens = 0;
    for (uint32_t i = 0; i < count && sample->count; i++) {
        /* Whole rows of a long record are full, so only its rest needs packing. */
        uint64_t index =
            count < sample->count ? (uint64_t)i * sample->count / count : i % sample->count;
        uint32_t length = usable_length(grouping, sample->measures[index]);
        lengths[i] = length ? (length - 1) % grouping->capacity + 1 : 0;
        tokens += length;
    }
    uint64_t full_rows = tokens;
    for (uint32_t i = 0; i < count; i++)
        full_rows -= lengths[i];
    full_rows /= grouping->capacity;
    struct hr_grouping_room room = hr_grouping_room(grouping, lengths, count);
    uint32_t *scratch = calloc(room.scratch_words, sizeof *scratch);
    struct hr_groups groups = {.pieces = calloc(room.pieces, sizeof *groups.pieces),
                               .groups = calloc(room.groups, sizeof *groups.groups),
                               .order = calloc(room.groups, sizeof *groups.order)};
    bool has_room = scratch && groups.pieces && groups.groups && groups.order;
    if (has_room) {
        hr_group(grouping, lengths, count, (struct hr_layers){0}, 0, scratch, &groups);
        *unit_tokens = hr_max(
            (uint64_t)((double)tokens * HR_UNIT_TOKENS_ONE / (double)(groups.kept + full_rows)), 1);
    }
    free(lengths);
    free(scratch);
    free(groups.pieces);
    free(groups.groups);
    free(groups.order);
    return has_room ? HR_OK : hr_fail_no_memory(error);
}

static void size_windows(struct hr_source *source, const struct hr_source_use *use,
                         const struct sample *sample)
{
    const struct hr_grouping *grouping = &use->layout->grouping;
    struct hr_group_sizes *sizes = &source->group_sizes;
    sizes->spanning_records = use->is_mixed ? records_for_rows(sample, grouping, SPANNING_ROWS) : 0;
    /* A window that was given stays as it is, unless an epoch is shorter. */
    if (source->settings->order.buffer.value) {
        if (hr_plan_shuffles_windows(&source->plan))
            sizes->records = hr_min(sizes->spanning_records, source->plan.sizes.window_records);
        return;
    }
    sizes->records = records_for_rows(sample, grouping,
                                      grouping->kind == HR_GROUPING_SPLIT ? WINDOW_ROWS * use->share
                                                                          : WINDOW_ROWS);
    /* A shuffle's own window is large already. */
    if (!hr_plan_shuffles_windows(&source->plan)) {
        uint64_t usual = (uint64_t)(HR_USUAL_WINDOW_RECORDS * use->share);
        sizes->records =
            hr_max(sizes->records,
                   hr_min(usual, (uint64_t)((double)WINDOW_BYTES_MAX / sample->mean_bytes)));
    }
}

/* Sorting by length needs the usual number of records, and that after the filter. */
static void size_windows_of_batches(struct hr_source *source, struct sample *sample)
{
    double most = (double)WINDOW_BYTES_MAX / (sample->mean_bytes + sizeof(struct hr_record));
    double kept = keep_unfiltered(sample);
    double records = kept * most > HR_USUAL_WINDOW_RECORDS ? HR_USUAL_WINDOW_RECORDS / kept : most;
    if (!source->settings->order.buffer.value)
        source->group_sizes.records = (uint64_t)records + 1;
}

/* Empty records make rows of padding: for ever in an endless run, and by their weight in a mix. */
static enum hr_status check_tokens(const struct hr_source *source, const struct hr_source_use *use,
                                   const struct sample *sample, struct hr_error *error)
{
    if (!hr_groups_rows(&use->layout->grouping) || use->share == 0 ||
        (use->layout->epochs > 0 && !use->is_mixed))
        return HR_OK;
    bool is_empty = false;
    for (uint32_t i = 0; i < sample->count; i++) {
        if (sample->measures[i].length > 0)
            return HR_OK;
        is_empty |= !sample->measures[i].is_filtered;
    }
    enum hr_status status = is_empty ? hr_source_search_for_token(source, &is_empty, error) : HR_OK;
    return is_empty ? hr_source_refuse_padding(source, error) : status;
}

enum hr_status hr_source_size_groups(struct hr_source *source, const struct hr_source_use *use,
                                     struct hr_error *error)
{
    const struct hr_grouping *grouping = &use->layout->grouping;
    struct hr_group_sizes *sizes = &source->group_sizes;
    bool is_new = source->sizing == HR_SIZING_ANEW && (use->layout->group_rules & HR_RULE_CARRY);
    if (grouping->kind == HR_GROUPING_SINGLE) {
        sizes->unit_tokens = HR_UNIT_TOKENS_ONE;
        if (is_new && !hr_plan_shuffles_windows(&source->plan))
            sizes->records = hr_clamp(SINGLE_WINDOW_BYTES / source->first_record_bytes, 1,
                                      SINGLE_WINDOW_RECORDS_MAX);
        return HR_OK;
    }
    if (grouping->kind == HR_GROUPING_SPLIT)
        sizes->unit_tokens = (uint64_t)grouping->capacity * HR_UNIT_TOKENS_ONE;
    bool needs_unit = use->is_mixed && sizes->unit_tokens == 0;
    if (!is_new && !needs_unit)
        return HR_OK;
    struct sample *sample = malloc(sizeof *sample);
    enum hr_status status = sample ? take_sample(source, sample, error) : hr_fail_no_memory(error);
    if (sample && status == HR_OK && is_new)
        status = check_tokens(source, use, sample, error);
    if (sample && status == HR_OK && is_new && hr_groups_batches(grouping))
        size_windows_of_batches(source, sample);
    else if (sample && status == HR_OK && is_new)
        size_windows(source, use, sample);
    if (sample && status == HR_OK && needs_unit) {
        /* Beyond a few times the sample, and some hundred rows, a longer window packs no better. */
        uint64_t enough = hr_max(4 * (uint64_t)SAMPLE_RECORDS,
                                 records_for_rows(sample, grouping, 4 * WINDOW_ROWS));
        uint64_t count = hr_min(hr_min(window_records(source, use), enough), TRIAL_RECORDS_MAX);
        double kept = keep_unfiltered(sample);
        /* With nothing to go by, take the rows to be full. */
        sizes->unit_tokens = (uint64_t)grouping->capacity * HR_UNIT_TOKENS_ONE;
        if (kept > 0)
            status =
                try_packing(sample, grouping, (uint32_t)hr_max((uint64_t)((double)count * kept), 1),
                            &sizes->unit_tokens, error);
    }
    free(sample);
    return status;
}

enum hr_status hr_source_guess_tokens(const struct hr_source *source, double *tokens,
                                      struct hr_error *error)
{
    struct sample *sample = malloc(sizeof *sample);
    if (!sample)
        return hr_fail_no_memory(error);
    enum hr_status status = take_sample(source, sample, error);
    *tokens = sample->mean_length * (double)hr_source_records(source);
    free(sample);
    return status;
}
