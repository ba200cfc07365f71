/*
 * Small random jobs over data in which every token is unique, and traces of what all their ranks
 * deliver. Only the public calls are used, so that no check shares code with the engine.
 */
#ifndef HR_TESTS_ENGINE_START_TRIALS_H
#define HR_TESTS_ENGINE_START_TRIALS_H

#include "base/random.h"
#include "tests/support/runs.h"

enum { SOURCES = 3, SHARDS = 5, RANKS_MAX = 6, ITEMS_MAX = 1 << 15 };

enum grouping { UNGROUPED, SPLIT, BEST_FIT, BUCKETS, BUDGET, GROUPINGS };
enum ending { ENDLESS, PAD, DROP, SHORT, ENDINGS };

struct job {
    enum grouping grouping;
    enum ending ending;
    bool span_epochs;
    bool weighs_records;    /* Even though it packs. */
    bool takes_single_rows; /* Or else each rank has one batch a step. */
    const char *shuffle;
    unsigned seed;
    unsigned epochs;
    unsigned shuffle_buffer; /* 0 for the default. */
    unsigned splits;
    unsigned split_rows; /* In a step. */
    unsigned pack_length;
    unsigned shards[SOURCES]; /* A bit for each that is read. With none, it is not a source. */
    unsigned weights[SOURCES];
};

/* An item is a token if the job packs, and else a record. They are numbered from 1. */
struct corpus {
    uint32_t item_end;
    uint32_t record_count[SOURCES][SHARDS];
    struct {
        uint8_t source;
        uint8_t shard;
    } items[ITEMS_MAX];
};

extern struct corpus corpus;
extern struct hr_random dice;

static inline unsigned roll(unsigned sides)
{
    return (unsigned)hr_random_below(&dice, sides);
}

/* Seed the dice, draw a job, and write the shards of every source that it could have. */
struct job draw_job(int seed);

static inline bool packs(const struct job *job)
{
    return job->grouping == SPLIT || job->grouping == BEST_FIT;
}

static inline bool spans_epochs(const struct job *job)
{
    return job->span_epochs || (job->ending == ENDLESS && job->grouping != UNGROUPED);
}

static inline bool has_item(const struct job *job, uint32_t item)
{
    return job->shards[corpus.items[item].source] >> corpus.items[item].shard & 1;
}

unsigned count_sources(const struct job *job);

/* A world size that the job can have. */
unsigned draw_ranks(const struct job *job);

struct launch {
    unsigned ranks;
    uint64_t steps;     /* To stop at; 0 for the job's own end. */
    const char *resume; /* These two may be NULL. */
    const char *options;
};

/* A row of a step. With buckets or a token budget, it is a batch. */
struct row {
    uint64_t step;
    uint64_t epoch; /* 0 if batches span epochs. */
    uint32_t index; /* In its step. */
    uint32_t split; /* Not to be trusted in a short step, or in a packed batch with fillers. */
    uint32_t first_item;
    uint32_t item_count;
};

struct rank_position {
    uint64_t step; /* The one that comes next. */
    unsigned rank;
    char *text;
};

struct trace {
    enum hr_status status; /* HR_END, or else the message is in error. */
    unsigned ranks;
    struct row *rows; /* In order. */
    size_t row_count;
    uint32_t *items;
    size_t item_count;
    struct rank_position *positions; /* After each batch; the first is that of the start. */
    size_t position_count;
    char *last_positions[RANKS_MAX]; /* Once the end has been delivered. */
    uint64_t batches[RANKS_MAX];
    uint64_t records;
    uint64_t records_dropped;
};

struct hr_options *job_options(const struct job *job, struct launch launch, unsigned rank);

/* Run each rank in turn. The second fails the test unless they all reach the end. */
struct trace try_job(const struct job *job, struct launch launch);
struct trace run_job(const struct job *job, struct launch launch);
void free_trace(struct trace *trace);

/* The step after its last row; 0 if it has none. */
uint64_t end_step(const struct trace *trace);

/* Add the rows of a trace that goes on from it. */
void extend_trace(struct trace *trace, const struct trace *rest);

enum saving { ALL_RANKS, ONE_RANK, HEAD_LINE, SAVINGS };

/* What a trainer would have kept before a step, or at the trace's end. The caller frees it. */
char *position_before(const struct trace *trace, uint64_t step, enum saving saving);
char *position_at_end(const struct trace *trace, enum saving saving);

/* The trace must have just the rows that the whole has from one step up to another, or with 0 on.
 */
void assert_part_of(const struct trace *trace, const struct trace *whole, uint64_t from,
                    uint64_t to);

/* Fail the test, and say what was run last. */
HR_PRINTF(1, 2) _Noreturn void fail_trial(const char *format, ...);

/* So many seeds, unless HEADRACE_TEST_SEEDS asks for another number. */
void add_trials(TCase *tests, const TTest *test, int count);

#endif
