#include "engine/source/token_search.h"

#include "base/error.h"
#include "engine/source/measurer.h"
#include "engine/source/sample.h"
#include "engine/source/watch.h"
#include "ops/schema/schema.h"

enum { MEASURES_AT_ONCE = 64 };

struct search {
    const struct hr_source *source;
    bool saw_record;
    bool saw_token;
};

static enum hr_status search_shard(struct search *search, struct hr_measurer *measurer,
                                   const _Atomic bool *stop, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    while (status == HR_OK && !search->saw_token) {
        /* Relaxed: it guards no data. */
        if (atomic_load_explicit(stop, memory_order_relaxed))
            return hr_fail(error, HR_CANCELLED, "opening was cancelled");
        struct hr_measure measures[MEASURES_AT_ONCE];
        uint32_t count;
        status = hr_measurer_next(measurer, measures, MEASURES_AT_ONCE, &count, error);
        for (uint32_t i = 0; status == HR_OK && i < count; i++) {
            bool is_good = measures[i].length != HR_NO_LENGTH && !measures[i].is_filtered;
            search->saw_record |= is_good;
            search->saw_token |= is_good && measures[i].length > 0;
        }
    }
    return status == HR_END ? HR_OK : status;
}

static enum hr_status search_shards(void *context, struct hr_io_counters *counters,
                                    const _Atomic bool *stop, struct hr_error *error)
{
    struct search *search = context;
    const struct hr_source *source = search->source;
    struct hr_memory *own;
    enum hr_status status = hr_sampling_memory_create(source, &own, error);
    if (status != HR_OK)
        return status;
    struct hr_measurer measurer;
    status =
        hr_measurer_open(&measurer, source, NULL, own ? own : source->scan.memory, counters, error);
    for (uint64_t i = 0; status == HR_OK && !search->saw_token && i < source->shards.count; i++) {
        hr_measurer_start(&measurer, (struct hr_range){i, 0, .count = HR_TO_THE_END});
        status = search_shard(search, &measurer, stop, error);
    }
    hr_measurer_close(&measurer);
    hr_memory_close(own);
    /* The run itself says what memory_limit would do. */
    search->saw_record &= status != HR_LIMIT;
    return status == HR_LIMIT ? HR_OK : status;
}

enum hr_status hr_source_search_for_token(const struct hr_source *source, bool *is_empty,
                                          struct hr_error *error)
{
    struct search search = {.source = source};
    enum hr_status status = hr_watch_run(source->settings->reporter, source->shards.storage,
                                         search_shards, &search, error);
    *is_empty = status == HR_OK && search.saw_record && !search.saw_token;
    return status;
}

enum hr_status hr_source_refuse_padding(const struct hr_source *source, struct hr_error *error)
{
    return hr_fail(error, HR_MISMATCH,
                   "'%s' has no token in any record of the source with \"%s\", so its packed rows "
                   "would be nothing but padding; `headrace inspect` shows the records' keys",
                   hr_schema_measured(source->preparation->schema)->text,
                   source->shards.items->path);
}
