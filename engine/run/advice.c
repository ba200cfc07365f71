#include "engine/run/advice.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/source/planning.h"

/* Sums are in floating point, since a limit may be advised that no integer holds. */
#define MARGIN 1.25
/* What a failed run was seen to need is only a lower bound, so it gets more. */
#define MARGIN_OF_SEEN 1.5
/* Building an index takes some chunks, however small the data. */
#define ADVICE_MIN (2.0 * HR_MIB)
#define ADVICE_MAX 0x1p63

/* Buffers come in size classes, and a chunk's end stays empty where a record does not fit. */
#define BUFFER_WASTE 1.125
/* A record's framing, and its entries in a parcel and in a window. */
#define ROW_BYTES 48.0
/* What grouping a window, or building one column of a batch, notes for each record. */
#define NOTES_BYTES 64.0
/* A parcel, its window and its chunk are each rounded up to pages. */
#define PARCEL_BYTES (3.0 * HR_PAGE_BYTES)
/* What a strand leaves unused of its oldest chunk, its newest, and the one that is being read. */
#define CHUNKS_PER_STRAND 2.0
/* For each byte of a text that is one long word, which is the worst case. */
#define TOKENIZING_BYTES 96.0
/* A lane that seeks has no chunk of its own, but a table of ranges. */
#define SEEKING_LANE_BYTES (48.0 * HR_KIB)

/* How many times larger a table's rows are than those of the shard that was sampled; at least 1. */
static double table_growth(const struct hr_source *source)
{
    if (!hr_source_is_table(source) || !source->shard_starts)
        return 1;
    double mean = (double)source->decoded_bytes / fmax((double)hr_source_records(source), 1);
    return fmax(mean / (double)source->first_record_bytes, 1);
}

/* The first records, or the index's mean, may be unlike those at which the run has stopped. */
static double record_bytes(const struct hr_pipeline *pipeline, size_t index)
{
    const struct hr_assigner *assigner = &pipeline->dispatch.assigner;
    double records = 0;
    double bytes = 0;
    for (size_t split = 0; split < assigner->stream_count; split++) {
        const struct hr_source_stream *stream =
            assigner->supply.streams[split * pipeline->sources.count + index];
        for (const struct hr_lane *lane = stream->lanes; lane < stream->lanes + stream->lane_count;
             lane++) {
            records += (double)atomic_load_explicit(&lane->recent_records, memory_order_relaxed);
            bytes += (double)atomic_load_explicit(&lane->recent_bytes, memory_order_relaxed);
        }
    }
    const struct hr_source *source = &pipeline->sources.items[index];
    /* Ids are seldom larger than their text, which other features may keep beside them. */
    if (pipeline->tokenizer && records > 0)
        return fmax(bytes / records, 1);
    size_t features;
    hr_schema_specs(pipeline->shared->schema, &features);
    if (pipeline->tokenizer && features > 1)
        return 2 * (double)source->record_bytes * table_growth(source);
    return fmax((double)source->record_bytes * table_growth(source), bytes / fmax(records, 1));
}

/* What every source of a split is asked for. */
struct demand {
    double rows; /* That a step, or the windows that it is mixed or grouped from, hold at once. */
    double group_rows;  /* Of those, the ones that are grouped. */
    bool keeps_records; /* A batch points into its records, and a loop holds one while it waits. */
};

static uint64_t source_group_window(const struct hr_pipeline *pipeline, size_t index)
{
    const struct hr_source *source = &pipeline->sources.items[index];
    struct hr_source_use use = hr_sources_use(&pipeline->sources, &pipeline->layout, index);
    struct hr_plan plan = hr_source_foresee_plan(source, &use);
    return hr_plan_shuffles_windows(&plan)
               ? hr_round_up(hr_max(source->group_sizes.records, 1), plan.sizes.window_records)
               : hr_source_group_window(source);
}

static struct demand find_demand(const struct hr_pipeline *pipeline, uint64_t limit_bytes)
{
    const struct hr_sources *sources = &pipeline->sources;
    const struct hr_layout *layout = &pipeline->layout;
    struct demand demand = {.rows = (double)hr_layout_split_rows(layout)};
    size_t count;
    const struct hr_column *columns = hr_schema_columns(pipeline->shared->schema, &count);
    for (size_t i = 0; i < count; i++)
        demand.keeps_records |= columns[i].values.type == HR_BYTES;
    if (layout->grouping.kind != HR_GROUPING_NONE) {
        /* A batch of packed rows lies across two windows. */
        double windows = hr_groups_rows(&layout->grouping) || demand.keeps_records ? 2 : 1;
        uint64_t window = hr_sources_mix(sources) ? hr_sources_group_window(sources, NULL)
                                                  : source_group_window(pipeline, 0);
        demand.rows = windows * (double)window;
        double records = 0;
        for (size_t i = 0; i < sources->count && sources->items[i].record_bytes; i++)
            records += (double)hr_source_records(&sources->items[i]) / (double)layout->splits;
        demand.group_rows = demand.rows =
            fmin(demand.rows, layout->span_epochs ? 2 * records : records);
    } else if (demand.keeps_records) {
        demand.rows *= 2;
    }
    if (hr_sources_mix(sources) && !layout->packs_each_source) {
        double mixed = (double)hr_sources_mixed_window_rows(sources, layout, limit_bytes);
        demand.rows = mixed + fmax(demand.group_rows, (double)hr_layout_split_rows(layout));
    }
    /* Under on_error=replace, the steps on both sides keep their records so as to lend them. */
    demand.rows +=
        2 * (double)hr_layout_lending_steps(layout) * (double)hr_layout_split_rows(layout);
    return demand;
}

/* After a round of whole turns, each strand has read on to the end of a parcel. */
static double rows_read_on(const struct hr_plan *plan, double strands, double parcel)
{
    return strands * (parcel - fmin(parcel, plan->turn_records));
}

/* The rows that a source has in memory so as to give so many at once. */
static double rows_held(const struct hr_plan *plan, const struct hr_portions *portions,
                        double strands, double part_rows, double rows, bool is_aligned)
{
    double parcel = fmin(portions->parcel_records, part_rows);
    if (!hr_plan_shuffles_windows(plan))
        return (ceil(rows / parcel) + 1) * parcel;
    bool edges_move = plan->shuffle == HR_SHUFFLE_STREAM && plan->epochs != 1;
    double window = fmin((double)plan->sizes.window_records, part_rows);
    double windows = ceil(rows / window) + (edges_move || !is_aligned);
    double read_on = rows_read_on(plan, strands, parcel);
    return windows * window + (edges_move ? window / 8 : 0) + fmin(read_on, part_rows - window);
}

/* Whether its lanes can take turns with one decoder, as in step 4 of recovery.h. */
static bool shares_decoder(const struct hr_pipeline *pipeline, size_t index)
{
    const struct hr_source *source = &pipeline->sources.items[index];
    if (source->decoder_bytes == 0)
        return false;
    struct hr_source_use use = hr_sources_use(&pipeline->sources, &pipeline->layout, index);
    struct hr_plan plan = hr_source_foresee_plan(source, &use);
    for (size_t i = 0; !hr_plan_seeks(&plan) && i < source->shards.count; i++) {
        if (!hr_shard_is_short(source, i))
            return false;
    }
    return true;
}

/* Readers of a table each hold pages and dictionaries, as that of the first records did. */
static double pages_bytes(const struct hr_source *source, const struct hr_plan *plan,
                          double readers)
{
    if (!hr_source_is_table(source))
        return 0;
    /* If opening stopped before the row groups were counted, every strand may get one. */
    if (plan->shuffle == HR_SHUFFLE_STREAM && !plan->file_starts)
        readers = ceil((double)source->settings->order.file_parallelism / (double)plan->splits);
    uint64_t group_bytes_max = source->lane_bytes;
    for (size_t i = 0; source->shard_starts && i < source->shards.count; i++)
        group_bytes_max = hr_max(group_bytes_max, hr_shard_entry_cost_bytes(&source->index, i));
    double each = fmin((double)source->lane_bytes * table_growth(source), (double)group_bytes_max);
    /* A page that is being decompressed is there twice. */
    return fmin(readers * each, 2 * (double)source->decoded_bytes) + each;
}

/* In one split, and without a decoder that is shared. */
static double source_bytes(const struct hr_pipeline *pipeline, size_t index, struct demand demand,
                           uint64_t limit_bytes)
{
    const struct hr_layout *layout = &pipeline->layout;
    const struct hr_source *source = &pipeline->sources.items[index];
    struct hr_source_use use = hr_sources_use(&pipeline->sources, layout, index);
    struct hr_plan plan;
    struct hr_portions portions;
    hr_source_forecast(source, &use, limit_bytes, &plan, &portions);

    /* How far compressed data expands is a guess until it is indexed. */
    bool is_guess = !source->shard_starts && source->decoder_bytes > 0;
    double records = (double)hr_source_records(source) * (is_guess ? MARGIN : 1);
    double part_rows = fmax(ceil(records / (double)plan.splits), 1);
    bool is_aligned =
        !use.is_mixed &&
        (demand.group_rows > 0 || (!plan.span_epochs && !demand.keeps_records &&
                                   plan.sizes.window_records % hr_layout_split_rows(layout) == 0));
    /* A strand whose split has no shard for it reads nothing. */
    double strands = fmin(plan.strands, ceil((double)plan.shard_count / (double)plan.splits) +
                                            (plan.shard_count > plan.splits && plan.splits > 1));
    portions.parcel_records =
        (uint32_t)fmin(portions.parcel_records,
                       ceil((double)portions.parcel_bytes_max / record_bytes(pipeline, index)));
    double wanted = demand.rows * use.share;
    if (layout->packs_each_source) {
        /* If opening stopped before the sample, a small source may span any number of epochs. */
        double spanning = source->group_sizes.spanning_records
                              ? (double)source->group_sizes.spanning_records
                              : INFINITY;
        /* split carries a row into each next window, but few batches lie across two of best_fit. */
        double windows = layout->grouping.kind == HR_GROUPING_SPLIT ? 2 : 1.5;
        wanted = use.share > 0 ? windows * fmin((double)source_group_window(pipeline, index),
                                                fmax(part_rows, spanning))
                               : 0;
    }
    double rows = rows_held(&plan, &portions, strands, part_rows, wanted, is_aligned);
    /* Its windows of groups are whole windows of the shuffle, wherever their edges lie. */
    if (layout->packs_each_source && hr_plan_shuffles_windows(&plan)) {
        double read_on = rows_read_on(&plan, strands, portions.parcel_records) + plan.turn_records;
        rows = fmin(rows, wanted * 9 / 8 + fmin(read_on, part_rows));
    }
    if (!plan.span_epochs && (plan.epochs == 1 || !demand.keeps_records))
        rows = fmin(rows, part_rows);
    double parcels = ceil(rows / fmin(portions.parcel_records, part_rows));
    double row_bytes = record_bytes(pipeline, index) * BUFFER_WASTE + ROW_BYTES;
    /* An epoch of a few small records fits in its parcel's own page, and needs no chunk. */
    if (part_rows * row_bytes < HR_PAGE_BYTES / 2.0 &&
        (part_rows == 1 || (plan.shard_count == 1 && !hr_plan_seeks(&plan))))
        return parcels * HR_PAGE_BYTES * fmin(part_rows, 2) +
               fmax((double)source->lane_bytes - (double)source->decoder_bytes, 0);
    /* However large some records are, an epoch has no more bytes than the data. */
    double part_bytes =
        (double)source->decoded_bytes * (is_guess ? MARGIN : 1) / (double)plan.splits;
    /* But a row of CSV has a slot for each cell, and may be several times its text. */
    if (hr_source_has_columns(source))
        part_bytes = fmax(part_bytes, part_rows * (double)source->record_bytes);
    /* So may a prepared record. */
    if (hr_preparation_replaces(&pipeline->preparation))
        part_bytes = fmax(part_bytes, part_rows * record_bytes(pipeline, index));
    double bytes = fmin(rows * row_bytes,
                        ceil(rows / part_rows) * part_bytes * BUFFER_WASTE + rows * ROW_BYTES) +
                   parcels * PARCEL_BYTES;
    if (hr_plan_seeks(&plan))
        return bytes + fmin(portions.strand_lanes, parcels) * SEEKING_LANE_BYTES +
               pages_bytes(source, &plan, 1);
    /* A small window draws on few strands, but the others keep their row groups open. */
    bytes += pages_bytes(source, &plan, strands);
    /* Each epoch begins a chunk. */
    strands = fmin(strands, ceil(rows / fmin(portions.parcel_records, part_rows)));
    double decoders = shares_decoder(pipeline, index) ? 0 : strands;
    return bytes + decoders * (double)source->decoder_bytes +
           fmax(CHUNKS_PER_STRAND * strands, rows / part_rows) * (double)portions.chunk_bytes;
}

static double batch_bytes(const struct hr_pipeline *pipeline)
{
    /* What a program's decoder makes of a record is not known until it has run. */
    size_t count;
    const struct hr_column *columns = hr_schema_columns(pipeline->shared->schema, &count);
    double row_bytes = 0;
    for (const struct hr_column *column = columns; column < columns + count; column++) {
        double bytes = (double)hr_type_size(column->values.type);
        for (uint32_t axis = 1; axis < column->values.rank; axis++)
            bytes *= (double)llabs(column->values.shape[axis]);
        row_bytes += bytes;
    }
    /* What varies in a row grows with the records. */
    double fixed_bytes = row_bytes;
    for (size_t i = 0; i < pipeline->sources.count && pipeline->sources.items[i].record_bytes;
         i++) {
        const struct hr_source *source = &pipeline->sources.items[i];
        double growth = fmax(record_bytes(pipeline, i) / (double)source->first_record_bytes, 1);
        row_bytes =
            fmax(row_bytes, fixed_bytes + ((double)source->batch_row_bytes - fixed_bytes) * growth);
    }

    const struct hr_grouping *grouping = &pipeline->layout.grouping;
    double rows = (double)pipeline->layout.batch_size;
    for (uint32_t i = 0; i < grouping->bucket_count; i++)
        rows = fmax(rows, grouping->batch_sizes[i]);
    /* A loop holds one batch while it waits for the next, if there is a next. */
    rows *= 2;
    const struct hr_source *source = pipeline->sources.items;
    if (!hr_sources_mix(&pipeline->sources) && source->record_bytes &&
        pipeline->layout.epochs == 1 && !hr_groups_rows(grouping) &&
        pipeline->layout.remainder != HR_REMAINDER_PAD)
        rows = fmin(rows, MARGIN * (double)hr_source_records(source));
    double bytes = rows * (row_bytes + NOTES_BYTES * (double)count);
    if (grouping->kind == HR_GROUPING_BUDGET)
        bytes += (double)grouping->capacity * (double)(2 * count * sizeof(int64_t));
    return fmax(bytes, 2 * (double)atomic_load(&pipeline->recovery.batch_bytes_max));
}

/* The caches of words, and the working memory of one thread, since lanes can take turns. */
static double tokenizer_bytes(const struct hr_pipeline *pipeline, uint64_t limit_bytes)
{
    if (!pipeline->tokenizer)
        return 0;
    uint64_t text_bytes = 0;
    for (size_t i = 0; i < pipeline->sources.count; i++)
        text_bytes = hr_max(text_bytes, pipeline->sources.items[i].record_bytes);
    uint64_t threads = pipeline->worker_count;
    return (double)(threads * hr_word_cache_bytes(limit_bytes, threads)) +
           TOKENIZING_BYTES * (double)text_bytes;
}

static double run_bytes(const struct hr_pipeline *pipeline, uint64_t limit_bytes)
{
    const struct hr_sources *sources = &pipeline->sources;
    struct demand demand = find_demand(pipeline, limit_bytes);
    double bytes = demand.group_rows * NOTES_BYTES;
    uint64_t shared_decoder_bytes = 0;
    /* A source that was never sampled has no record_bytes. */
    for (size_t i = 0; i < sources->count && sources->items[i].record_bytes; i++) {
        bytes += source_bytes(pipeline, i, demand, limit_bytes);
        if (shares_decoder(pipeline, i))
            shared_decoder_bytes = hr_max(shared_decoder_bytes, sources->items[i].decoder_bytes);
    }
    return bytes * (double)hr_layout_rank_splits(&pipeline->layout) + (double)shared_decoder_bytes +
           tokenizer_bytes(pipeline, limit_bytes);
}

void hr_advise_limit(const struct hr_pipeline *pipeline, struct hr_error *error)
{
    struct hr_memory_usage usage = hr_memory_usage(pipeline->shared->memory);
    double seen =
        (double)usage.used_bytes + (double)hr_max(usage.refused_bytes, usage.oversized_bytes);
    double advice =
        fmin(fmax(fmax(seen * MARGIN_OF_SEEN, (double)usage.limit_bytes * MARGIN), ADVICE_MIN),
             ADVICE_MAX);
    double batch = batch_bytes(pipeline);
    /* A larger limit makes larger parcels and more lanes, but they take only a part of it. */
    for (int round = 0; round < 4; round++)
        advice = fmin(fmax(advice, MARGIN * (run_bytes(pipeline, (uint64_t)advice) + batch)),
                      ADVICE_MAX);
    hr_error_append(error, "; a memory_limit of %s would do",
                    hr_format_size((uint64_t)advice).text);
}
