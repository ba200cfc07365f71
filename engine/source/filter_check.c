#include "engine/source/filter_check.h"

#include "base/error.h"
#include "engine/source/sample.h"
#include "engine/source/warnings.h"
#include "engine/source/watch.h"
#include "io/shard_scan.h"
#include "ops/filter/stored_value.h"
#include "ops/filter/trial.h"

/* A place counts as at least so much, which bounds the time that tiny records and damage take. */
#define PLACE_BYTES_MIN 128

/* One look at the starts of shards that are spread over the source. */
struct pass {
    uint64_t shards;
    uint64_t bytes;
    bool (*goes_on)(const struct hr_filter_trial *trial);
};

/* A sound condition mostly ends the first within a few records. The second is for a rare key. */
static const struct pass passes[] = {{16, 2 * HR_MIB, hr_filter_trial_has_doubts},
                                     {64, 64 * HR_MIB, hr_filter_trial_lacks_key}};

struct check {
    const struct hr_source *source;
    struct hr_filter_trial *trial;
    struct hr_trial_facts facts;
    struct hr_shard_scan scan;
    const _Atomic bool *stop;
};

/* Other failures are the run's to report, in their turn. A server's would recur at every shard. */
static bool ends_check(const struct hr_shard *shard, enum hr_status status)
{
    bool blames_data = status == HR_DAMAGED || status == HR_MISMATCH || status == HR_LIMIT;
    return status == HR_NO_MEMORY || status == HR_CANCELLED ||
           (shard->storage->has_latency && !blames_data);
}

/* Try records until *bytes_left is spent. */
static enum hr_status try_shard(struct check *check, const struct pass *pass, size_t number,
                                uint64_t *bytes_left, struct hr_error *error)
{
    const struct hr_shard *shard = &check->source->shards.items[number];
    bool wants_schema_only = check->facts.has_schema && pass != passes, has_tried = false;
    hr_shard_scan_start(&check->scan, (struct hr_range){number, .count = HR_TO_THE_END});
    while (*bytes_left > 0 && pass->goes_on(check->trial) && !(wants_schema_only && has_tried)) {
        /* Relaxed: it guards no data. */
        if (atomic_load_explicit(check->stop, memory_order_relaxed))
            return hr_fail(error, HR_CANCELLED, "opening was cancelled");
        struct hr_record record = {0};
        struct hr_run run;
        struct hr_error failure;
        enum hr_scan_result result = hr_shard_scan_next(&check->scan, &record, 1, &run, &failure);
        if (result == HR_SCAN_END)
            return HR_OK;
        if (result == HR_SCAN_FAILED && ends_check(shard, failure.status))
            return hr_error_copy(error, &failure);
        if (result == HR_SCAN_FAILED)
            break;
        bool is_record = result == HR_SCAN_RECORDS && run.count == 1;
        if (is_record)
            hr_filter_trial_add(check->trial, record, shard->path, run.first_place);
        has_tried |= is_record;
        *bytes_left -= hr_min(*bytes_left, hr_max(is_record ? record.size : 0, PLACE_BYTES_MIN));
    }
    check->facts.is_complete &= check->facts.has_schema && has_tried;
    return HR_OK;
}

static enum hr_status make_pass(struct check *check, const struct pass *pass,
                                struct hr_error *error)
{
    uint64_t total = check->source->shards.count, count = hr_min(total, pass->shards);
    uint64_t bytes_left = pass->bytes;
    enum hr_status status = HR_OK;
    check->facts.is_complete = count == total;
    hr_filter_trial_start_pass(check->trial);
    for (uint64_t i = 0; status == HR_OK && i < count; i++) {
        /* What a shard leaves of its part goes to the later ones. */
        uint64_t part_bytes = bytes_left / (count - i);
        bytes_left -= part_bytes;
        status = try_shard(check, pass, i * (total - 1) / hr_max(count - 1, 1), &part_bytes, error);
        bytes_left += part_bytes;
    }
    return status;
}

static enum hr_status try_records(void *context, struct hr_io_counters *counters,
                                  const _Atomic bool *stop, struct hr_error *error)
{
    struct check *check = context;
    const struct hr_source *source = check->source;
    struct hr_scan_config config = source->scan;
    struct hr_memory *own;
    enum hr_status status = hr_sampling_memory_create(source, &own, error);
    config.memory = own ? own : config.memory;
    config.is_brief = true;
    check->stop = stop;
    check->scan = (struct hr_shard_scan){.config = {.shards = &source->shards, .scan = &config}};
    if (status == HR_OK)
        status = hr_reader_open(source->reading, counters, &check->scan.storage, error);
    if (status == HR_OK)
        status = make_pass(check, &passes[0], error);
    if (status == HR_OK && !check->facts.is_complete && hr_filter_trial_lacks_key(check->trial))
        status = make_pass(check, &passes[1], error);
    hr_shard_scan_stop(&check->scan);
    hr_reader_close(check->scan.storage);
    hr_memory_close(own);
    return status;
}

static enum hr_status judge(const struct check *check, size_t condition, struct hr_error *error)
{
    const struct hr_source *source = check->source;
    struct hr_error message;
    enum hr_judgement judgement =
        hr_filter_trial_judge(check->trial, condition, check->facts, &message);
    if (judgement == HR_JUDGED_SOUND)
        return HR_OK;
    if (message.record < 0)
        hr_error_locate(&message, source->shards.items->path, -1, -1);
    if (judgement == HR_JUDGED_WRONG)
        return hr_error_copy(error, &message);
    if (source->warnings)
        hr_warn(source->warnings, NULL, &message);
    return HR_OK;
}

enum hr_status hr_source_check_filter(struct hr_source *source, struct hr_error *error)
{
    size_t spec_count = 0;
    if (source->filter)
        hr_filter_specs(source->filter, &spec_count);
    if (spec_count == 0 || source->shards.count == 0)
        return HR_OK;
    struct check check = {.source = source,
                          .trial = hr_filter_trial_create(source->filter),
                          .facts = {.has_schema = hr_source_has_columns(source),
                                    .skips_bad_records = !source->settings->damage_is_fatal}};
    if (!check.trial)
        return hr_fail_no_memory(error);
    enum hr_status status = hr_watch_run(source->settings->reporter, source->shards.storage,
                                         try_records, &check, error);
    for (size_t i = 0; status == HR_OK && i < spec_count / HR_FEATURES_PER_KEY; i++)
        status = judge(&check, i, error);
    hr_filter_trial_destroy(check.trial);
    return status;
}
