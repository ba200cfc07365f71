/*
 * Whole runs over a seeded, simulated reader. Each gives the reference batches; or some of them, an
 * error that names the shard, and a position from which the rest follow.
 *
 * $HEADRACE_TEST_SEEDS sets the number of seeds, and $HEADRACE_TEST_SEED the first, or the only
 * one. A seed fixes the job and each reader's dice, but not how threads interleave.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/random.h"
#include "io/read/reader_kind.h"
#include "tests/faults/jobs.h"

enum { USUAL_SEEDS = UNDER_TSAN ? 128 : 600, POSITION_BYTES = 4096 };
enum fault { REORDERED, SHORT, INTERRUPTED, TRY_AGAIN, STALLED, BROKEN, FAULT_COUNT };

/* Set between runs. Without it, the real readers are chosen. */
static struct weather {
    bool simulated;
    uint64_t seed;
    uint64_t transfers_per_failure; /* 0 is never. */
} weather;

/* Relaxed would do: they are read once the threads have been joined. */
static _Atomic uint64_t injected[FAULT_COUNT];
static _Atomic uint64_t readers_opened;

struct disk {
    struct hr_reader *reader;
    struct hr_random dice;
    unsigned depth;
    unsigned count;
    int open_flags;
    struct hr_transfer transfers[]; /* Oldest first. */
};

static int open_disk(struct hr_reader *reader, unsigned depth, void **state)
{
    struct disk *disk = *state = calloc(1, sizeof *disk + depth * sizeof *disk->transfers);
    *disk = (struct disk){reader, {hr_derive(weather.seed, readers_opened++)}, depth, 0, 0};
    return 0;
}

static void close_disk(void *state)
{
    if (((struct disk *)state)->count)
        ck_abort_msg("seed %" PRIu64 ": closed with transfers in flight", weather.seed);
    free(state);
}

static void admit(struct disk *disk, const struct hr_transfer *transfer)
{
    if (disk->count == disk->depth)
        ck_abort_msg("seed %" PRIu64 ": more transfers than the depth", weather.seed);
    disk->transfers[disk->count++] = *transfer;
}

static void start(void *state, const struct hr_transfer *transfer)
{
    /* Whoever looks at the bytes too early sees rubbish. */
    memset(transfer->data, 0xa5, transfer->size);
    admit(state, transfer);
}

static void start_open(void *state, struct hr_read *read, int flags)
{
    struct disk *disk = state;
    disk->open_flags = flags;
    admit(disk, &(struct hr_transfer){.read = read});
}

static bool strikes(struct disk *disk, enum fault fault, uint64_t one_in)
{
    bool struck = one_in && hr_random_below(&disk->dice, one_in) == 0;
    injected[fault] += struck;
    return struck;
}

static int64_t carry_out(struct disk *disk, const struct hr_transfer *transfer)
{
    if (strikes(disk, STALLED, 100))
        usleep((useconds_t)hr_random_below(&disk->dice, 2000));
    if (strikes(disk, BROKEN, weather.transfers_per_failure))
        return -EIO;
    if (strikes(disk, INTERRUPTED, 10))
        return -EINTR;
    if (strikes(disk, TRY_AGAIN, 10))
        return -EAGAIN;
    const struct hr_read *read = transfer->read;
    if (read->is_opening) {
        int descriptor = open(read->shard->path, disk->open_flags);
        return descriptor < 0 ? -errno : descriptor;
    }
    size_t size = transfer->size;
    uint64_t file_bytes = read->memory ? read->size : read->shard->size_bytes;
    if (strikes(disk, SHORT, 3))
        size = 1 + hr_random_below(&disk->dice, hr_min(size, file_bytes));
    ssize_t result = pread(transfer->descriptor, transfer->data, size, (off_t)transfer->offset);
    return result < 0 ? -errno : result;
}

static void end_any(void *state)
{
    struct disk *disk = state;
    if (!disk->count)
        return;
    size_t at = hr_random_below(&disk->dice, disk->count--);
    struct hr_transfer transfer = disk->transfers[at];
    memmove(disk->transfers + at, disk->transfers + at + 1, (disk->count - at) * sizeof transfer);
    injected[REORDERED] += at > 0;
    hr_reader_transferred(disk->reader, transfer.read, carry_out(disk, &transfer),
                          (struct hr_read_time){0});
}

static void collect(void *state)
{
    struct disk *disk = state;
    while (disk->count && hr_random_below(&disk->dice, 3) == 0)
        end_any(disk);
}

static struct hr_reader_kind simulated_kind = {
    .name = "simulated",
    .open = open_disk,
    .close = close_disk,
    .start = start,
    .collect = collect,
    .sleep = end_any,
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(hr_reader_choose) __real_hr_reader_choose, __wrap_hr_reader_choose;

enum hr_status __wrap_hr_reader_choose(const char *io_engine, struct hr_reader_choice *choice,
                                       struct hr_error *failure)
{
    if (!weather.simulated)
        return __real_hr_reader_choose(io_engine, choice, failure);
    *choice = (struct hr_reader_choice){&simulated_kind, simulated_kind.name, ""};
    return HR_OK;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void expect(bool condition, const char *what)
{
    if (!condition)
        ck_abort_msg("seed %" PRIu64 ": %s (last error: %s)", weather.seed, what, error.message);
}

/* Takes the options. position stays as it is if the pipeline does not open. */
static struct run run_to_the_end(struct hr_options *options, char position[POSITION_BYTES])
{
    expect(!*position || hr_options_set(options, "resume", position, &error) == HR_OK, "resume");
    struct hr_pipeline *pipeline;
    struct run run = {.status = hr_pipeline_open(options, &pipeline, &error)};
    hr_options_destroy(options);
    struct hr_batch *batch;
    while (run.status == HR_OK &&
           (run.status = hr_pipeline_next(pipeline, 60 * HR_SECOND_NS, &batch, &error)) == HR_OK) {
        note_batch(&run, batch);
        hr_batch_release(batch);
    }
    hr_pipeline_position(pipeline, position, POSITION_BYTES);
    hr_pipeline_close(pipeline);
    return run;
}

/* Returns whether the simulated run met an error. */
static bool try_seed(uint64_t seed, const char *job, const struct run *reference)
{
    struct hr_random dice = {seed};
    uint64_t threads = 1 + hr_random_below(&dice, 4);
    uint64_t depth = (uint64_t)1 << hr_random_below(&dice, 7);
    uint64_t read_kib = (uint64_t)4 << hr_random_below(&dice, 4);
    uint64_t limit_mib = (uint64_t)12 << hr_random_below(&dice, 4);
    bool fails = hr_random_below(&dice, 2);
    weather = (struct weather){true, seed, fails ? 8 << hr_random_below(&dice, 8) : 0};
    readers_opened = 0;
    if (hr_random_below(&dice, 3) == 0)
        remove_folder("index");
    /* io_uring opens a tree's files by itself, and pread leaves that to the reader. */
    simulated_kind.start_open = hr_random_below(&dice, 3) ? start_open : NULL;

    uint64_t broken_before = injected[BROKEN];
    char position[POSITION_BYTES] = "";
    struct run run = run_to_the_end(make_options("%s epochs=2 index_dir=index threads=%" PRIu64
                                                 " io_depth=%" PRIu64 " read_size=%" PRIu64
                                                 "KiB memory_limit=%" PRIu64 "MiB",
                                                 job, threads, depth, read_kib, limit_mib),
                                    position);
    expect(follows(&run, reference, 0), "other batches");
    if (run.status != HR_END) {
        expect(run.status == HR_IO && injected[BROKEN] > broken_before, "a failure with no cause");
        expect(strstr(error.shard, "/part-") && strstr(error.message, strerror(EIO)), "wording");
    }
    weather.simulated = false;
    struct run rest =
        run_to_the_end(make_options("%s epochs=2 index_dir=index threads=1", job), position);
    expect(rest.status == HR_END && follows(&rest, reference, run.batch_count), "resuming");
    free_run(&run);
    free_run(&rest);
    return run.status != HR_END;
}

START_TEST(every_seed_gives_the_reference_batches_or_a_clean_error)
{
    const char *job = jobs[_i];
    make_job_data(job, 100, 200);
    struct run reference = run_pipeline("%s epochs=2", job);
    ck_assert_msg(reference.status == HR_END && reference.batch_count > 4, "%s", error.message);

    const char *only = getenv("HEADRACE_TEST_SEED");
    uint64_t first = only ? strtoull(only, NULL, 10) : 0;
    uint64_t seeds = 0;
    uint64_t errors = 0;
    for (uint64_t seed = first; seed < first + seed_count(only ? 1 : USUAL_SEEDS); seed++) {
        if (seed % (uint64_t)job_count != (uint64_t)_i)
            continue;
        errors += try_seed(seed, job, &reference);
        seeds++;
    }
    ck_assert(seeds == 0 || injected[SHORT] > 0);
    printf("%" PRIu64 " seeds, %" PRIu64 " errors; reordered %" PRIu64 ", short %" PRIu64
           ", EINTR %" PRIu64 ", EAGAIN %" PRIu64 ", stalled %" PRIu64 ", EIO %" PRIu64 "\n",
           seeds, errors, injected[REORDERED], injected[SHORT], injected[INTERRUPTED],
           injected[TRY_AGAIN], injected[STALLED], injected[BROKEN]);
    free_run(&reference);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_seed_gives_the_reference_batches_or_a_clean_error, 0,
                        job_count);
}
