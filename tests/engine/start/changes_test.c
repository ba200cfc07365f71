/* A run that is changed midway goes on from each source's place, and can be resumed again. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "tests/engine/start/trials.h"

#define ALLOW_ALL "allow_changes=global_batch_size,pack_length,sources,shards"

enum {
    FIRST_STEPS = 8,
    STAGES_MAX = 3,
    ENDLESS_ROWS = 160,
    PACK_LENGTH_MAX = 23,
    ANY_SOURCE = SOURCES
};
enum change { BATCH, PACK_LENGTH, SOURCE_ADDED, SOURCE_REMOVED, SHARD_ADDED, WEIGHTS, CHANGES };

static const char *const change_names[] = {"global_batch_size", "pack_length", "sources",
                                           "sources",           "shards",      NULL};

/* A run, from its first job to the one that it has come to. */
struct story {
    struct job first;
    struct job job;
    struct trace trace;
    unsigned changes; /* A bit for each kind that it has had. */
    unsigned removed; /* A bit for each source. */
    uint64_t last_change_step;
    uint64_t joined_at[SOURCES][SHARDS]; /* The step at which a shard was added. */
    unsigned ever_read[SOURCES];         /* A bit for each shard. */
};

static bool has(unsigned changes, enum change change)
{
    return changes >> change & 1;
}

static bool packs_apart(const struct job *job)
{
    return packs(job) && !job->weighs_records;
}

static bool is_mix(const struct story *story)
{
    return count_sources(&story->job) > 1 || story->removed;
}

/* ---- Making changes ---- */

static unsigned total_weight(const struct job *job)
{
    unsigned total = 0;
    for (unsigned i = 0; i < SOURCES; i++)
        total += job->shards[i] ? job->weights[i] : 0;
    return total;
}

static unsigned shards_with_records(unsigned source)
{
    unsigned shards = 0;
    for (unsigned shard = 0; shard < SHARDS; shard++)
        shards |= (unsigned)(corpus.record_count[source][shard] > 0) << shard;
    return shards;
}

/* False if the job does not lend itself to it. Old is the job before this resume's changes. */
static bool make_change(struct job *job, const struct job *old, unsigned removed,
                        enum change change)
{
    unsigned source = roll(SOURCES);
    unsigned shard = 1U << roll(SHARDS);
    struct job before = *job;
    if (change == BATCH)
        job->split_rows = 1 + (old->split_rows + roll(4)) % 5;
    else if (change == PACK_LENGTH && packs(job))
        job->pack_length = 4 + (old->pack_length - 3 + roll(19)) % 20;
    else if (change == SOURCE_ADDED && !old->shards[source] && !(removed >> source & 1))
        job->shards[source] = shards_with_records(source);
    else if (change == SOURCE_REMOVED && old->shards[source] == job->shards[source])
        job->shards[source] = 0;
    else if (change == SHARD_ADDED && old->shards[source] && job->shards[source])
        job->shards[source] |= shard;
    else if (change == WEIGHTS && count_sources(job) > 1 && job->shards[source])
        job->weights[source] = roll(5);
    if (total_weight(job) == 0)
        *job = before;
    return job->split_rows != before.split_rows || job->pack_length != before.pack_length ||
           job->shards[source] != before.shards[source] ||
           job->weights[source] != before.weights[source];
}

static unsigned draw_changes(struct story *story)
{
    struct job old = story->job;
    unsigned changes = 0;
    for (unsigned left = roll(2) ? 1 : 1 + roll(3); left > 0;) {
        enum change change = roll(CHANGES);
        if (!has(changes, change) && make_change(&story->job, &old, story->removed, change))
            changes |= 1U << change;
        left -= changes != 0;
    }
    return changes;
}

/* Words of the refusal that these changes must meet, or NULL. */
static const char *refusal_due(const struct story *story, bool was_mix, unsigned changes)
{
    const struct job *job = &story->job;
    if (has(changes, SOURCE_ADDED) && has(changes, SOURCE_REMOVED))
        return "add it at one resume and remove the other at the next";
    if (!is_mix(story) || job->grouping == UNGROUPED || packs_apart(job))
        return NULL;
    return !was_mix                       ? "only a run that began as a mix"
           : has(changes, SOURCE_REMOVED) ? "give it weight=0"
           : has(changes, SHARD_ADDED)    ? "add them as a new source"
                                          : NULL;
}

/* Whether a second source is refused hangs on where the run stands. */
static bool is_refused_for_now(const struct story *story, bool was_mix)
{
    if (was_mix || !is_mix(story))
        return false;
    if (spans_epochs(&story->job))
        return story->job.epochs > 0 && strstr(error.message, "only at an earlier position");
    return strstr(error.message, "only at the start of one") ||
           strstr(error.message, "fewer records than splits");
}

static void assert_refused(const struct job *job, struct launch launch, const char *words)
{
    struct trace trace = try_job(job, launch);
    if (trace.status != HR_MISMATCH || trace.row_count > 0 || !strstr(error.message, words))
        fail_trial("it was not refused with \"%s\", but ended with: %s", words, error.message);
    free_trace(&trace);
}

/* Each change is refused while only the others are allowed. */
static void assert_each_must_be_asked_for(const struct job *job, const char *position,
                                          unsigned changes)
{
    for (enum change change = 0; change < WEIGHTS; change++) {
        if (!has(changes, change))
            continue;
        char others[128] = "allow_changes=";
        for (enum change other = 0; other < WEIGHTS; other++) {
            if (strcmp(change_names[other], change_names[change]) != 0)
                (void)snprintf(strchr(others, '\0'), 20, "%s,", change_names[other]);
        }
        assert_refused(job, (struct launch){1, 1, position, others}, "set allow_changes=");
        if (!strstr(strstr(error.message, "set allow_changes="), change_names[change]))
            fail_trial("%s is not named in: %s", change_names[change], error.message);
    }
}

static void note_changes(struct story *story, const struct job *old, uint64_t step)
{
    const struct job *job = &story->job;
    story->last_change_step = step;
    for (unsigned i = 0; i < SOURCES; i++) {
        story->ever_read[i] |= job->shards[i];
        story->removed |= (unsigned)(old->shards[i] && !job->shards[i]) << i;
        for (unsigned shard = 0; old->shards[i] && shard < SHARDS; shard++) {
            if ((job->shards[i] & ~old->shards[i]) >> shard & 1)
                story->joined_at[i][shard] = step;
        }
    }
}

/* ---- Each source's items ---- */

struct sequence {
    uint32_t *items;
    size_t count;
};

static struct sequence items_of(const struct trace *trace, unsigned split, unsigned source)
{
    struct sequence sequence = {calloc(trace->item_count + 1, sizeof(uint32_t)), 0};
    for (const struct row *row = trace->rows; row < trace->rows + trace->row_count; row++) {
        for (uint32_t i = 0; row->split == split && i < row->item_count; i++) {
            uint32_t item = trace->items[row->first_item + i];
            if (corpus.items[item].source == source || source == ANY_SOURCE)
                sequence.items[sequence.count++] = item;
        }
    }
    return sequence;
}

/*
 * Rows of another length reorder a window's tokens. But at the end of each window both runs have
 * had the same ones, except for those in an open row, so there every token must come out even.
 */
static void assert_same_in_the_end(struct sequence own, struct sequence usual, size_t open_max)
{
    static int32_t surplus[ITEMS_MAX];
    static bool was_even[ITEMS_MAX];
    memset(surplus, 0, sizeof surplus);
    memset(was_even, 0, sizeof was_even);
    size_t count = hr_min(own.count, usual.count);
    int64_t distance = 0;
    for (size_t i = 0; i < count; i++) {
        distance += surplus[own.items[i]]++ >= 0 ? 1 : -1;
        distance += surplus[usual.items[i]]-- <= 0 ? 1 : -1;
        for (uint32_t item = 0;
             i >= count / 3 && distance <= 2 * (int64_t)open_max && item < corpus.item_end; item++)
            was_even[item] |= surplus[item] == 0;
    }
    for (uint32_t item = 1; item < corpus.item_end; item++) {
        if (!was_even[item])
            fail_trial("token %u was lost or repeated (of %zu)", item, count);
    }
}

static bool has_grown(const struct story *story, unsigned source)
{
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        if (story->joined_at[source][shard])
            return true;
    }
    return false;
}

/* Whether a source's records come in the order in which they are read. */
static bool keeps_order(const struct job *job)
{
    return job->grouping == UNGROUPED ||
           (job->grouping == SPLIT && strcmp(job->shuffle, "none") == 0);
}

/* Each split has each source's items as the unchanged run has them. */
static void compare_with_unchanged(const struct story *story, const struct trace *unchanged)
{
    const struct job *job = &story->job;
    bool groups_mix = is_mix(story) && !packs_apart(job);
    bool is_regrouped = !keeps_order(job) && (groups_mix ? story->changes & ~(1U << BATCH)
                                                         : has(story->changes, PACK_LENGTH));
    for (unsigned i = 0; !is_regrouped && i < job->splits * SOURCES; i++) {
        unsigned source = i % SOURCES;
        if (!story->first.shards[source] || has_grown(story, source))
            continue;
        struct sequence own = items_of(&story->trace, i / SOURCES, source);
        struct sequence usual = items_of(unchanged, i / SOURCES, source);
        size_t count = hr_min(own.count, usual.count);
        /* A lone source's last windows end with the run, but in a mix they go on. */
        if (packs(job) && job->span_epochs && job->epochs && count_sources(&story->first) == 1 &&
            is_mix(story))
            count = hr_min(count, usual.count / job->epochs / 2);
        if (memcmp(own.items, usual.items, count * sizeof *own.items) != 0)
            fail_trial("split %u has other items of source %u", i / SOURCES, source);
        free(own.items);
        free(usual.items);
    }
}

/*
 * With one split, a source's items come epoch by epoch, and an added shard is in every epoch that
 * begins after it.
 */
static void assert_whole_epochs(const struct story *story, unsigned source)
{
    static uint32_t last_epoch[ITEMS_MAX];
    memset(last_epoch, 0, sizeof last_epoch);
    const struct trace *trace = &story->trace;
    uint32_t epoch = 0;
    uint64_t began_at = 0;
    size_t left = 0;
    for (const struct row *row = trace->rows; row < trace->rows + trace->row_count; row++) {
        for (uint32_t i = 0; i < row->item_count; i++) {
            uint32_t item = trace->items[row->first_item + i];
            if (corpus.items[item].source != source)
                continue;
            if (left == 0) {
                epoch++;
                began_at = row->step;
                for (uint32_t other = 1; other < corpus.item_end; other++)
                    left += corpus.items[other].source == source &&
                            (story->ever_read[source] >> corpus.items[other].shard & 1) &&
                            story->joined_at[source][corpus.items[other].shard] <= began_at;
            }
            if (last_epoch[item] == epoch ||
                story->joined_at[source][corpus.items[item].shard] > began_at)
                fail_trial("item %u came too early, at step %lu", item, row->step);
            last_epoch[item] = epoch;
            left--;
        }
    }
}

/* A finite run of one source has each item in every epoch that its shard is in. */
static void assert_all_came(const struct story *story)
{
    static uint32_t counts[ITEMS_MAX];
    memset(counts, 0, sizeof counts);
    const struct job *job = &story->job;
    const struct trace *trace = &story->trace;
    uint32_t due[SHARDS];
    for (unsigned shard = 0; shard < SHARDS; shard++)
        due[shard] = job->shards[0] >> shard & 1 ? job->epochs : 0;
    for (const struct row *row = trace->rows; row < trace->rows + trace->row_count; row++) {
        for (uint32_t i = 0; i < row->item_count; i++)
            counts[trace->items[row->first_item + i]]++;
        for (unsigned shard = 0; shard < SHARDS; shard++) {
            if (row->step < story->joined_at[0][shard])
                due[shard] = job->epochs - 1 - (uint32_t)row->epoch;
        }
    }
    bool is_settled[SHARDS] = {0};
    for (uint32_t item = 1; item < corpus.item_end && corpus.items[item].source == 0; item++) {
        unsigned shard = corpus.items[item].shard;
        /* Where batches span epochs, the rows do not tell which epoch came next. */
        if (job->span_epochs && story->joined_at[0][shard] && !is_settled[shard])
            due[shard] = hr_min(counts[item], due[shard]);
        is_settled[shard] = true;
        if (job->ending == DROP ? counts[item] > due[shard] && !job->span_epochs
                                : counts[item] != due[shard])
            fail_trial("item %u came %u times, and not %u", item, counts[item], due[shard]);
    }
}

static void check_items(const struct story *story, const struct trace *unchanged)
{
    const struct job *job = &story->job;
    bool is_finite_alone = !is_mix(story) && job->ending != ENDLESS;
    if (is_finite_alone)
        assert_all_came(story);
    if (job->ending == DROP && !job->span_epochs)
        return;
    bool hides_splits =
        job->ending == SHORT || (job->ending == PAD && packs(job) && !job->takes_single_rows);
    if (!hides_splits || job->splits == 1)
        compare_with_unchanged(story, unchanged);
    for (unsigned source = 0; job->splits == 1 && keeps_order(job) && source < SOURCES; source++) {
        /* Packing reads a window ahead, which may have begun the next epoch. */
        if (job->grouping == UNGROUPED || !has_grown(story, source))
            assert_whole_epochs(story, source);
    }
}

/* A source that is removed gives no more, nor does one of weight 0 unless the mix is grouped. */
static void assert_silence(const struct job *job, const struct trace *trace, bool has_new_weights)
{
    bool is_at_once = has_new_weights && (job->grouping == UNGROUPED || packs_apart(job));
    for (size_t i = 0; i < trace->item_count; i++) {
        uint32_t item = trace->items[i];
        if (!has_item(job, item) || (is_at_once && job->weights[corpus.items[item].source] == 0))
            fail_trial("item %u came from source %u", item, corpus.items[item].source);
    }
}

/* ---- The runs ---- */

static void assert_resumes_again(const struct story *story, const struct trace *last,
                                 uint64_t steps)
{
    uint64_t from = story->last_change_step;
    uint64_t to = hr_max(end_step(last), from);
    for (enum saving saving = 0; saving < SAVINGS; saving++) {
        uint64_t step = from + roll((unsigned)hr_min(to - from, roll(2) ? 3 : 30) + 1);
        char *position = position_before(last, step, saving);
        uint64_t stop = steps ? hr_min(steps, step + 12) : 0;
        struct trace rest =
            run_job(&story->job, (struct launch){draw_ranks(&story->job), stop, position,
                                                 roll(2) ? ALLOW_ALL : NULL});
        assert_part_of(&rest, last, step, stop);
        free_trace(&rest);
        free(position);
    }
    if (to == from)
        return;
    char jump[32];
    uint64_t step = from + roll((unsigned)hr_min(to - from, 30));
    (void)snprintf(jump, sizeof jump, "start_step=%lu", step);
    char *position = position_before(last, from, HEAD_LINE);
    struct trace rest =
        run_job(&story->job, (struct launch){draw_ranks(&story->job), step + 1, position, jump});
    assert_part_of(&rest, last, step, step + 1);
    free_trace(&rest);
    free(position);
}

/* Any epoch can be begun, of which a later one is as the changed run has it, but for its steps. */
static void assert_starts_epochs(const struct story *story, const struct trace *last)
{
    const struct job *job = &story->job;
    if (spans_epochs(job) || last->row_count == 0)
        return;
    uint64_t epoch = roll(job->epochs ? job->epochs : 3);
    char jump[32];
    (void)snprintf(jump, sizeof jump, "start_epoch=%lu", epoch);
    char *position = position_before(last, story->last_change_step, roll(SAVINGS));
    struct launch launch = {draw_ranks(job), job->epochs ? 0 : end_step(last), position, jump};
    struct trace rest = try_job(job, launch);
    bool is_later = epoch > last->rows->epoch;
    if (rest.status != HR_END && (is_later || !strstr(error.message, "cannot go back that far")))
        fail_trial("%s", error.message);
    assert_silence(job, &rest, false);
    const struct row *due = last->rows;
    while (due < last->rows + last->row_count && due->epoch < epoch)
        due++;
    if (is_later && due < last->rows + last->row_count && due->epoch == epoch) {
        uint64_t lag = rest.row_count ? due->step - rest.rows->step : 0;
        for (size_t i = 0; i < rest.row_count; i++)
            rest.rows[i].step += lag;
        while (rest.row_count && end_step(&rest) > end_step(last))
            rest.row_count--;
        assert_part_of(&rest, last, due->step, hr_max(end_step(&rest), due->step + 1));
    }
    free_trace(&rest);
    free(position);
}

static uint64_t last_step(const struct job *job, uint64_t step)
{
    return job->ending == ENDLESS ? step + ENDLESS_ROWS / job->split_rows : 0;
}

/* False if it is refused, as it may be. Else the stage's rows are added, and it is in *stage. */
static bool change_and_run(struct story *story, struct trace *stage, uint64_t step, uint64_t stop)
{
    struct job old = story->job;
    bool was_mix = is_mix(story);
    /* Under short, a rank that has ended its epoch cannot speak for the others. */
    char *position = old.ending != SHORT && roll(2) ? position_at_end(stage, roll(SAVINGS))
                                                    : position_before(stage, step, roll(SAVINGS));
    unsigned changes = draw_changes(story);
    story->changes |= changes;
    note_changes(story, &old, step);
    struct launch launch = {draw_ranks(&story->job), stop ? stop : last_step(&story->job, step),
                            position, ALLOW_ALL};
    const char *refusal = refusal_due(story, was_mix, changes);
    free_trace(stage);
    *stage = (struct trace){0};
    if (refusal)
        assert_refused(&story->job, launch, refusal);
    else
        *stage = try_job(&story->job, launch);
    bool has_run = stage->status == HR_END;
    if (!refusal && !has_run && !is_refused_for_now(story, was_mix))
        fail_trial("%s", error.message);
    if (has_run) {
        assert_silence(&story->job, stage, true);
        assert_each_must_be_asked_for(&story->job, position, changes);
        extend_trace(&story->trace, stage);
    }
    free(position);
    return has_run;
}

static void change_at(const struct job *first, const struct trace *unchanged, uint64_t step)
{
    struct story story = {.first = *first, .job = *first};
    memcpy(story.ever_read, first->shards, sizeof story.ever_read);
    struct trace stage = run_job(first, (struct launch){draw_ranks(first), step, NULL, NULL});
    extend_trace(&story.trace, &stage);
    bool goes_on = true;
    bool is_last = false;
    for (unsigned left = 1 + roll(STAGES_MAX); goes_on && !is_last; left--) {
        uint64_t stop = left > 1 ? step + roll(4) : 0;
        goes_on = change_and_run(&story, &stage, step, stop);
        is_last = !stop || end_step(&story.trace) < stop;
        step = stop;
    }
    if (goes_on) {
        check_items(&story, unchanged);
        assert_resumes_again(&story, &stage, last_step(&story.job, story.last_change_step));
        assert_starts_epochs(&story, &stage);
    }
    free_trace(&stage);
    free_trace(&story.trace);
}

START_TEST(changes_at_every_step_lose_and_repeat_nothing)
{
    struct job job = draw_job(_i);
    struct launch launch = {1, 2 * last_step(&job, 0), NULL, NULL};
    struct trace unchanged = run_job(&job, launch);
    for (uint64_t step = 1; step <= hr_min(end_step(&unchanged), FIRST_STEPS); step++)
        change_at(&job, &unchanged, step);
    free_trace(&unchanged);
}
END_TEST

/* Only a long run shows that no token is missing, since a window may take many steps. */
START_TEST(other_pack_lengths_lose_no_token)
{
    enum { STEPS = 100, SPLIT_ROWS = 50 };
    struct job job = draw_job(_i / 2 * GROUPINGS + (_i % 2 ? SPLIT : BEST_FIT));
    job.ending = ENDLESS;
    job.epochs = 0;
    job.splits = 1 + job.splits % 2;
    job.takes_single_rows = false;
    job.shuffle_buffer = 1 + roll(30);
    for (unsigned i = 0; i < SOURCES; i++)
        job.weights[i] = 1;
    struct job large = job;
    large.split_rows = SPLIT_ROWS;
    struct trace unchanged = run_job(&large, (struct launch){1, STEPS, NULL, NULL});
    uint64_t step = 1 + roll(30);
    struct trace changed = run_job(&job, (struct launch){1, step, NULL, NULL});
    char *position = position_at_end(&changed, roll(SAVINGS));
    for (unsigned left = 1 + roll(STAGES_MAX); left > 0; left--) {
        job.pack_length = 4 + roll(20);
        job.split_rows = left > 1 ? 1 + roll(4) : SPLIT_ROWS;
        step += left > 1 ? roll(6) : STEPS;
        struct trace stage = run_job(&job, (struct launch){1, step, position, ALLOW_ALL});
        extend_trace(&changed, &stage);
        free(position);
        position = position_at_end(&stage, roll(SAVINGS));
        free_trace(&stage);
    }
    for (unsigned i = 0; i < job.splits * count_sources(&job); i++) {
        unsigned source = packs_apart(&job) ? i / job.splits : ANY_SOURCE;
        struct sequence own = items_of(&changed, i % job.splits, source);
        struct sequence usual = items_of(&unchanged, i % job.splits, source);
        assert_same_in_the_end(own, usual, job.grouping == SPLIT ? PACK_LENGTH_MAX : 0);
        free(own.items);
        free(usual.items);
    }
    free(position);
    free_trace(&changed);
    free_trace(&unchanged);
}
END_TEST

/* Drain and close it. */
static struct run run_to_position(struct hr_pipeline *pipeline, char position[HR_POSITION_BYTES])
{
    struct run run = drain(pipeline);
    ck_assert_uint_lt(hr_pipeline_position(pipeline, position, HR_POSITION_BYTES),
                      HR_POSITION_BYTES);
    hr_pipeline_close(pipeline);
    return run;
}

#define TWIN(name) "source=" name "/part-000 "

/* Token files are often cut to one size, and named alike in each source. */
START_TEST(sources_with_the_same_names_and_sizes_are_told_apart)
{
    static const char *const names[] = {"a", "b", "c"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        ck_assert_int_eq(mkdir(names[i], 0777), 0);
        char path[16];
        (void)snprintf(path, sizeof path, "%s/part-000", names[i]);
        FILE *file = fopen(path, "we");
        for (size_t token = 0; token < 10; token++)
            (void)fputc((int)(10 * (i + 1) + token), file);
        ck_assert_int_eq(fclose(file), 0);
    }
    const char *job = "format=flat token_type=uint8 sequence_length=1 token_feature=id "
                      "feature=id:int64[1] batch_size=6 allow_changes=sources";
    char position[HR_POSITION_BYTES];
    struct run before =
        run_to_position(open_pipeline(TWIN("a") TWIN("b") TWIN("c") "%s steps=1", job), position);
    ck_assert(unlink("a/part-000") == 0);
    struct hr_options *options = make_options(TWIN("c") TWIN("b") "%s steps=2", job);
    assert_ok(hr_options_set(options, "resume", position, &error));
    struct run after = run_options(options);
    ck_assert_msg(after.status == HR_END, "%s", error.message);
    int64_t next[] = {0, 0, 22, 32};
    ck_assert_uint_eq(after.rows, 6);
    for (size_t i = 0; i < after.rows; i++)
        ck_assert_int_eq(after.ids[i], next[after.ids[i] / 10]++);
    free_run(&before);
    free_run(&after);
}
END_TEST

/* Frames raise a small window by how many there are, which an added shard changes. */
START_TEST(a_raised_window_is_kept_when_shards_are_added)
{
    make_shards("data", (size_t[]){2, 3}, 2, "zstd", 0);
    const char *job =
        "feature=id:int64 shuffle=blocks shuffle_buffer=6 splits=2 batch_size=2 epochs=2 "
        "allow_changes=shards";
    char position[HR_POSITION_BYTES];
    struct run before =
        run_to_position(open_pipeline("files=data/part-000 %s steps=1", job), position);
    struct hr_options *options = make_options("files=data %s", job);
    assert_ok(hr_options_set(options, "resume", position, &error));
    struct run after = run_options(options);
    ck_assert_msg(after.status == HR_END, "%s", error.message);
    assert_distinct(after.ids, after.rows, 5, 5);
    free_run(&before);
    free_run(&after);
}
END_TEST

/* The old end padded a row in each split, which a replay of the longer run would not make. */
START_TEST(spanned_epochs_can_be_raised_only_before_the_last_groups)
{
    make_even_shards("data", 2, 100, "none", 0);
    const char *job = "files=data feature=values:int32[-1] pack=split pack_length=16 splits=2 "
                      "batch_size=2 span_epochs=true remainder=pad";
    char position[2 * HR_POSITION_BYTES];
    struct hr_pipeline *pipeline = open_pipeline("%s epochs=2 steps=%d", job, _i ? 0 : 70);
    struct run before = drain(pipeline);
    hr_pipeline_position(pipeline, position, sizeof position);
    hr_pipeline_close(pipeline);
    struct hr_options *options = make_options("%s epochs=3", job);
    assert_ok(hr_options_set(options, "resume", position, &error));
    struct run after = run_options(options);
    if (_i) {
        assert_fails(after.status, HR_MISMATCH, "must keep epochs=2");
    } else {
        struct run unbroken = run_pipeline("%s epochs=3 start_step=70", job);
        assert_same_batches(&after, &unbroken);
        free_run(&unbroken);
    }
    free_run(&before);
    free_run(&after);
}
END_TEST

/* Only a replay tells that the step before the position had fewer rows than it counts for. */
START_TEST(a_source_added_after_a_short_step_skips_no_row)
{
    struct job job = draw_job(_i ? SPLIT : BEST_FIT);
    job.ending = SHORT;
    job.epochs = 3;
    job.span_epochs = job.weighs_records = false;
    job.splits = 1;
    job.split_rows = 1000;
    job.takes_single_rows = false;
    job.shards[1] = job.shards[2] = 0;
    struct trace alone = run_job(&job, (struct launch){1, 0, NULL, NULL});
    job.shards[1] = shards_with_records(1);
    struct trace mixed[SAVINGS];
    for (enum saving saving = 0; saving < SAVINGS; saving++) {
        char *position = position_before(&alone, 1, saving);
        mixed[saving] = run_job(&job, (struct launch){1, 0, position, ALLOW_ALL});
        assert_part_of(&mixed[saving], &mixed[ALL_RANKS], 0, 0);
        free(position);
    }
    ck_assert_uint_eq(mixed[HEAD_LINE].rows->epoch, 1);
    for (enum saving saving = 0; saving < SAVINGS; saving++)
        free_trace(&mixed[saving]);
    free_trace(&alone);
}
END_TEST

void add_tests(TCase *tests)
{
    skip_suite_if_quick();
    tcase_add_loop_test(tests, a_source_added_after_a_short_step_skips_no_row, 0, 2);
    tcase_add_loop_test(tests, spanned_epochs_can_be_raised_only_before_the_last_groups, 0, 2);
    tcase_add_test(tests, a_raised_window_is_kept_when_shards_are_added);
    add_trials(tests, other_pack_lengths_lose_no_token, 30);
    tcase_add_test(tests, sources_with_the_same_names_and_sizes_are_told_apart);
    add_trials(tests, changes_at_every_step_lose_and_repeat_nothing, 80);
}
