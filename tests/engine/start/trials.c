#include "tests/engine/start/trials.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "tests/faults/jobs.h"

enum { LENGTH_MAX = 120, POSITION_BYTES = 8192, NOISE_BYTES = 1 << 18 };

struct corpus corpus;
struct hr_random dice;

static uint8_t noise[NOISE_BYTES];
static char last_options[1024];
static char last_resume[2048];

void fail_trial(const char *format, ...)
{
    char reason[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    ck_abort_msg("%s\n  after %s\n  from %s", reason, last_options, last_resume);
    abort();
}

void add_trials(TCase *tests, const TTest *test, int count)
{
    add_seeded_test(tests, test, (int)seed_count((uint64_t)count));
}

/* ---- Jobs and their data ---- */

static uint32_t new_item(unsigned source, unsigned shard)
{
    if (corpus.item_end == ITEMS_MAX)
        fail_trial("the corpus is too large");
    corpus.items[corpus.item_end].source = (uint8_t)source;
    corpus.items[corpus.item_end].shard = (uint8_t)shard;
    return corpus.item_end++;
}

/* Most are short, some are empty, and a few fill many rows. */
static unsigned draw_length(const struct job *job)
{
    unsigned kind = roll(16);
    return kind == 0 && packs(job) ? roll(LENGTH_MAX) : kind == 1 ? 0 : 1 + roll(14);
}

static void write_shard(const struct job *job, unsigned source, unsigned shard, unsigned records,
                        unsigned text_bytes, const char *compression)
{
    char path[32];
    (void)snprintf(path, sizeof path, "s%u/p%u", source, shard);
    struct hr_writer *writer;
    assert_ok(hr_writer_open(path, compression, &writer, &error));
    corpus.record_count[source][shard] = records;
    for (unsigned record = 0; record < records; record++) {
        int64_t values[LENGTH_MAX];
        int64_t length = (int64_t)hr_max(draw_length(job), record == 0);
        int64_t id = packs(job) ? 0 : new_item(source, shard);
        for (int64_t i = 0; i < length; i++)
            values[i] = packs(job) ? new_item(source, shard) : id;
        struct hr_bytes text = {noise + roll(NOISE_BYTES - text_bytes), text_bytes};
        struct hr_tensor tensors[] = {
            {HR_INT64, 0, NULL, &id}, {HR_INT64, 1, &length, values}, {HR_BYTES, 0, NULL, &text}};
        struct hr_feature features[] = {{{(const uint8_t *)"id", 2}, false, 1, &tensors[0]},
                                        {{(const uint8_t *)"values", 6}, false, 1, &tensors[1]},
                                        {{(const uint8_t *)"text", 4}, false, 1, &tensors[2]}};
        if (hr_writer_write_example(writer, features, 3, &error) != HR_OK)
            fail_trial("%s", error.message);
    }
    assert_ok(hr_writer_commit(writer, &error));
    hr_writer_destroy(writer);
}

/* Returns the shards that it starts with, of which one at least has a token. */
static unsigned write_source(const struct job *job, unsigned source)
{
    char folder[8];
    (void)snprintf(folder, sizeof folder, "s%u", source);
    ck_assert_int_eq(mkdir(folder, 0777), 0);
    unsigned sure = roll(SHARDS);
    unsigned records_max = (unsigned[]){2, 8, 25, 25}[roll(4)];
    /* Large records make blocks and shards unequal, which splits are then balanced for. */
    unsigned text_bytes_max = roll(3) ? 0 : 12000;
    const char *compression = roll(4) ? "none" : "zstd";
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        unsigned records = roll(8) ? roll(records_max) : 0;
        write_shard(job, source, shard, records + (shard == sure), roll(text_bytes_max + 1),
                    compression);
    }
    return 1U << sure | roll(1U << SHARDS);
}

struct job draw_job(int seed)
{
    static const char *const shuffles[] = {"none", "stream", "blocks", "full", "auto"};
    dice = (struct hr_random){(uint64_t)seed};
    struct job job = {.grouping = (enum grouping)(seed % GROUPINGS),
                      .ending = (enum ending)(seed / GROUPINGS % ENDINGS),
                      .seed = (unsigned)seed};
    job.takes_single_rows = seed % 3 == 0;
    job.span_epochs = roll(4) == 0;
    job.weighs_records = packs(&job) && roll(4) == 0;
    job.shuffle = shuffles[roll(HR_COUNT_OF(shuffles))];
    job.epochs = job.ending == ENDLESS ? 0 : 1 + roll(3);
    job.shuffle_buffer = roll(3) ? 1 + roll(roll(2) ? 6 : 30) : 0;
    job.splits = (unsigned[]){1, 1, 2, 3, 4, 6}[roll(6)];
    job.split_rows = 1 + roll(4);
    job.pack_length = 4 + roll(20);
    corpus.item_end = 1;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)roll(256);
    unsigned sources = roll(2) ? 1 : 2 + roll(SOURCES - 1);
    for (unsigned i = 0; i < SOURCES; i++) {
        unsigned shards = write_source(&job, i);
        job.shards[i] = i < sources ? shards : 0;
        job.weights[i] = 1 + roll(4);
    }
    return job;
}

unsigned count_sources(const struct job *job)
{
    unsigned count = 0;
    for (unsigned i = 0; i < SOURCES; i++)
        count += job->shards[i] != 0;
    return count;
}

unsigned draw_ranks(const struct job *job)
{
    /* Ranks that end an epoch of groups unevenly number the next one's steps differently. */
    if (job->ending == SHORT && job->grouping != UNGROUPED && job->epochs > 1 && !job->span_epochs)
        return 1;
    for (;;) {
        unsigned ranks = 1 + roll(roll(8) ? 3 : RANKS_MAX);
        if (job->splits * job->split_rows % ranks == 0)
            return ranks;
    }
}

static void describe_job(FILE *text, const struct job *job, unsigned ranks)
{
    static const char *const remainders[] = {"drop", "pad", "drop", "short"};
    static const char *const groupings[] = {"", "pack=split", "pack=best_fit",
                                            "bucket_boundaries=4,13 bucket_batch_sizes=3,4,2",
                                            "token_budget=32"};
    unsigned global = job->splits * job->split_rows;
    (void)fprintf(text, "%s shuffle=%s seed=%u epochs=%u splits=%u global_batch_size=%u",
                  groupings[job->grouping], job->shuffle, job->seed, job->epochs, job->splits,
                  global);
    (void)fprintf(text, " remainder=%s",
                  job->ending == ENDLESS && !spans_epochs(job) ? "pad" : remainders[job->ending]);
    if (job->grouping < BUCKETS)
        (void)fprintf(text, " batch_size=%u", job->takes_single_rows ? 1 : global / ranks);
    if (packs(job))
        (void)fprintf(text, " pack_length=%u", job->pack_length);
    if (job->shuffle_buffer)
        (void)fprintf(text, " shuffle_buffer=%u", job->shuffle_buffer);
    (void)fprintf(text, "%s%s%s", packs(job) ? "" : " feature=id:int32",
                  job->span_epochs ? " span_epochs=true" : "",
                  job->weighs_records ? " weight_unit=records" : "");
    for (unsigned i = 0; i < SOURCES; i++) {
        if (!job->shards[i])
            continue;
        (void)fprintf(text, " source=s%u/p[", i);
        for (unsigned shard = 0; shard < SHARDS; shard++) {
            if (job->shards[i] >> shard & 1)
                (void)fprintf(text, "%u", shard);
        }
        (void)fprintf(text, "],weight=%u", job->weights[i]);
    }
}

struct hr_options *job_options(const struct job *job, struct launch launch, unsigned rank)
{
    FILE *text = fmemopen(last_options, sizeof last_options, "w");
    describe_job(text, job, launch.ranks);
    (void)fprintf(text, " rank=%u world_size=%u steps=%lu %s", rank, launch.ranks, launch.steps,
                  launch.options ? launch.options : "");
    (void)fclose(text);
    (void)snprintf(last_resume, sizeof last_resume, "%s", launch.resume ? launch.resume : "");
    struct hr_options *options =
        make_options("feature=values:int32[-1] format=tfrecord file_parallelism=2 io_engine=pread "
                     "index_dir=index memory_limit=1GiB threads=%u %s",
                     1 + (roll(8) == 0), last_options);
    if (launch.resume && hr_options_set(options, "resume", launch.resume, &error) != HR_OK)
        fail_trial("%s", error.message);
    return options;
}

/* ---- Running ---- */

/* The array has room for the least power of two that is not below its count. */
static void *with_room(void *items, size_t count, size_t item_size)
{
    if ((count & (count - 1)) == 0 && !(items = reallocarray(items, 2 * count + 1, item_size)))
        fail_trial("there is no memory");
    return items;
}

static void add_row(struct trace *trace, struct row row)
{
    row.first_item = (uint32_t)trace->item_count;
    row.item_count = 0;
    trace->rows = with_room(trace->rows, trace->row_count, sizeof row);
    trace->rows[trace->row_count++] = row;
}

static void add_items(struct trace *trace, const uint32_t *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (items[i] >= corpus.item_end)
            fail_trial("item %u was never written", items[i]);
        /* Padding is zeros. */
        if (items[i] == 0)
            continue;
        trace->items = with_room(trace->items, trace->item_count, sizeof *items);
        trace->items[trace->item_count++] = items[i];
        trace->rows[trace->row_count - 1].item_count++;
    }
}

static void add_position(struct trace *trace, uint64_t step, unsigned rank, const char *text)
{
    trace->positions = with_room(trace->positions, trace->position_count, sizeof *trace->positions);
    trace->positions[trace->position_count++] = (struct rank_position){step, rank, strdup(text)};
}

/* next has the step and the index of the rank's next row. */
static void add_batch(struct trace *trace, const struct job *job, unsigned rank,
                      const struct hr_batch *batch, struct row *next)
{
    const struct hr_batch_info *info = hr_batch_info(batch);
    if (info->step != next->step)
        *next =
            (struct row){info->step, .index = job->splits * job->split_rows / trace->ranks * rank};
    next->epoch = spans_epochs(job) ? 0 : info->epoch;
    const uint32_t *items = hr_batch_column(batch, packs(job) ? "values" : "id")->values.data;
    const struct hr_column *valid = hr_batch_column(batch, "__valid__");
    size_t width = packs(job) ? job->pack_length : 1;
    for (size_t i = 0; i < info->rows; i++) {
        if (i == 0 || job->grouping < BUCKETS) {
            next->split = next->index / job->split_rows;
            add_row(trace, *next);
            next->index++;
        }
        if (!valid || ((const bool *)valid->values.data)[i])
            add_items(trace, items + i * width, width);
    }
}

static enum hr_status run_rank(struct trace *trace, const struct job *job, struct launch launch,
                               unsigned rank)
{
    struct hr_options *options = job_options(job, launch, rank);
    struct hr_pipeline *pipeline;
    enum hr_status status = hr_pipeline_open(options, &pipeline, &error);
    hr_options_destroy(options);
    if (status != HR_OK)
        return status;
    char text[POSITION_BYTES];
    (void)hr_pipeline_position(pipeline, text, sizeof text);
    add_position(trace, 0, rank, text);
    struct row next = {.step = UINT64_MAX};
    struct hr_batch *batch;
    while ((status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error)) == HR_OK) {
        add_batch(trace, job, rank, batch, &next);
        (void)hr_batch_position(batch, text, sizeof text);
        add_position(trace, next.step + 1, rank, text);
        trace->batches[rank]++;
        hr_batch_release(batch);
    }
    (void)hr_pipeline_position(pipeline, text, sizeof text);
    trace->last_positions[rank] = strdup(text);
    struct hr_stats stats = {.size = sizeof stats};
    hr_pipeline_stats(pipeline, &stats);
    trace->records += stats.records;
    trace->records_dropped += stats.records_dropped;
    hr_pipeline_close(pipeline);
    return status;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    return a->step != b->step ? (a->step > b->step) - (a->step < b->step)
                              : (a->index > b->index) - (a->index < b->index);
}

struct trace try_job(const struct job *job, struct launch launch)
{
    struct trace trace = {.status = HR_END, .ranks = launch.ranks};
    for (unsigned rank = 0; trace.status == HR_END && rank < launch.ranks; rank++)
        trace.status = run_rank(&trace, job, launch, rank);
    if (trace.rows)
        qsort(trace.rows, trace.row_count, sizeof *trace.rows, compare_rows);
    return trace;
}

struct trace run_job(const struct job *job, struct launch launch)
{
    struct trace trace = try_job(job, launch);
    if (trace.status != HR_END)
        fail_trial("%s", error.message);
    return trace;
}

void free_trace(struct trace *trace)
{
    for (size_t i = 0; i < trace->position_count; i++)
        free(trace->positions[i].text);
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        free(trace->last_positions[rank]);
    free(trace->positions);
    free(trace->rows);
    free(trace->items);
}

uint64_t end_step(const struct trace *trace)
{
    return trace->row_count ? trace->rows[trace->row_count - 1].step + 1 : 0;
}

void extend_trace(struct trace *trace, const struct trace *rest)
{
    for (const struct row *row = rest->rows; row < rest->rows + rest->row_count; row++) {
        add_row(trace, *row);
        add_items(trace, rest->items + row->first_item, row->item_count);
    }
}

/* ---- Positions ---- */

static char *save(char *const *texts, unsigned ranks, unsigned chosen, enum saving saving)
{
    if (saving != ALL_RANKS)
        return strndup(texts[chosen], strcspn(texts[chosen], saving == HEAD_LINE ? "\n" : ""));
    char *all;
    size_t size;
    FILE *text = open_memstream(&all, &size);
    for (unsigned rank = 0; rank < ranks; rank++)
        (void)fprintf(text, "%s\n", texts[rank]);
    (void)fclose(text);
    return all;
}

char *position_before(const struct trace *trace, uint64_t step, enum saving saving)
{
    char *texts[RANKS_MAX] = {0};
    uint64_t steps[RANKS_MAX] = {0};
    bool has_ended[RANKS_MAX] = {0};
    uint64_t furthest = 0;
    for (const struct rank_position *position = trace->positions;
         position < trace->positions + trace->position_count; position++) {
        has_ended[position->rank] = position->step < step;
        if (position->step > step)
            continue;
        texts[position->rank] = position->text;
        steps[position->rank] = position->step;
        furthest = hr_max(furthest, position->step);
    }
    /* A rank that had no part in a short step cannot speak for those that did. */
    for (unsigned rank = 0; rank < trace->ranks; rank++) {
        if (has_ended[rank] && steps[rank] < furthest)
            texts[rank] = trace->last_positions[rank];
    }
    unsigned chosen = roll(trace->ranks);
    while (steps[chosen] < furthest)
        chosen = chosen + 1 < trace->ranks ? chosen + 1 : 0;
    return save(texts, trace->ranks, chosen, saving);
}

char *position_at_end(const struct trace *trace, enum saving saving)
{
    return save(trace->last_positions, trace->ranks, roll(trace->ranks), saving);
}

/* Packed rows have their fillers at the end of each batch, so their places go by the batch size. */
static size_t skip_fillers(const struct trace *trace, size_t row)
{
    while (row < trace->row_count && trace->rows[row].item_count == 0)
        row++;
    return row;
}

void assert_part_of(const struct trace *trace, const struct trace *whole, uint64_t from,
                    uint64_t to)
{
    size_t count = 0;
    for (const struct row *due = whole->rows; due < whole->rows + whole->row_count; due++) {
        if (due->step < from || (to && due->step >= to) || due->item_count == 0)
            continue;
        count = skip_fillers(trace, count);
        if (count == trace->row_count)
            fail_trial("the run ends before row %u of step %lu", due->index, due->step);
        const struct row *row = &trace->rows[count++];
        if (row->step != due->step || row->epoch != due->epoch)
            fail_trial("step %lu of epoch %lu came in place of step %lu of epoch %lu", row->step,
                       row->epoch, due->step, due->epoch);
        bool is_same = row->item_count == due->item_count;
        for (uint32_t i = 0; is_same && i < row->item_count; i++)
            is_same = trace->items[row->first_item + i] == whole->items[due->first_item + i];
        if (!is_same)
            fail_trial("row %u of step %lu differs", due->index, due->step);
    }
    if ((count = skip_fillers(trace, count)) < trace->row_count)
        fail_trial("step %lu has a row too many", trace->rows[count].step);
    if (!to && from < end_step(whole) && end_step(trace) != end_step(whole))
        fail_trial("the run has %lu steps, and not %lu", end_step(trace), end_step(whole));
}
