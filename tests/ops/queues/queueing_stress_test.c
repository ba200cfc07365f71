/*
 * 8 producers and 8 consumers, with timeouts, failing allocations and a close at seeded random
 * moments. Whatever was accepted comes out once, intact. The link wraps the allocators.
 */
#include <errno.h>

#include "base/numbers.h"
#include "base/random.h"
#include "tests/ops/queues/queueing.h"

enum { SIDE = 8, IDS_EACH = 600, IDS = SIDE * IDS_EACH, ROWS_MAX = 6, LENGTH_MAX = 2500 };
enum { SEEDS = 24, ALLOCATIONS_PER_FAILURE = 40 };

static _Thread_local struct hr_random *allocation_luck;

static bool allocation_fails(void)
{
    return allocation_luck && hr_random_below(allocation_luck, ALLOCATIONS_PER_FAILURE) == 0;
}

#define FALLIBLE(type, name, parameters, arguments, failure)                                       \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return allocation_fails() ? (failure) : __real_##name arguments;                           \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
FALLIBLE(void *, malloc, (size_t size), (size), NULL)
FALLIBLE(void *, calloc, (size_t count, size_t size), (count, size), NULL)
FALLIBLE(void *, aligned_alloc, (size_t unit, size_t size), (unit, size), NULL)
FALLIBLE(int, posix_memalign, (void **out, size_t unit, size_t size), (out, unit, size), ENOMEM)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Atomics here are only counters; joining the threads publishes them. */
static struct hr_queue *queue;
static struct hr_map *map;
static bool accepted[IDS];
static _Atomic int received[IDS];
static _Atomic int accepted_count;
static _Atomic int faults;
static int close_at;

struct actor {
    int number;
    struct hr_random random;
    pthread_t thread;
};

static uint64_t draw(uint64_t bound)
{
    return hr_random_below(allocation_luck, bound);
}

static uint64_t draw_timeout_ns(void)
{
    uint64_t kind = draw(3);
    return kind == 0 ? 0 : kind == 1 ? draw(200000) : HR_WAIT_FOREVER;
}

static bool may_retry(enum hr_status status)
{
    return status == HR_TIMEOUT || status == HR_NO_MEMORY;
}

/* An element is its length, then its id over and over. Some are too long to share a chunk. */
static struct hr_tensor make_rows(int64_t *items, int64_t *shape, int64_t id, int64_t rows)
{
    int64_t length = 2 + (int64_t)draw(draw(20) ? 40 : LENGTH_MAX - 2);
    for (int64_t i = 0; i < rows * length; i++)
        items[i] = i % length ? id + i / length : length;
    shape[0] = rows;
    shape[1] = length;
    return (struct hr_tensor){HR_INT64, 2, shape, items};
}

static int64_t check_row(const int64_t *items, int64_t width)
{
    for (int64_t i = 1; i < width; i++)
        faults += items[i] != (i < items[0] ? items[1] : 0);
    return items[1];
}

static void accept(int64_t id)
{
    accepted[id] = true;
    if (++accepted_count != close_at)
        return;
    if (map)
        hr_map_close(map);
    else if (draw(2))
        hr_queue_cancel(queue);
    else
        while (hr_queue_close(queue, draw_timeout_ns(), NULL) == HR_TIMEOUT)
            continue;
}

/* Returns how many went in. */
static int64_t enqueue_some(int64_t id, int64_t end, enum hr_status *status)
{
    int64_t items[ROWS_MAX * LENGTH_MAX], shape[2], enqueued;
    int64_t rows = (int64_t)hr_min(1 + draw(ROWS_MAX), (uint64_t)(end - id));
    struct hr_tensor value = make_rows(items, shape, id, rows);
    if (rows > 1) {
        *status = hr_queue_enqueue_many(queue, &value, 1, draw_timeout_ns(), &enqueued, NULL);
        return enqueued;
    }
    value = (struct hr_tensor){HR_INT64, 1, shape + 1, items};
    *status = hr_queue_enqueue(queue, &value, 1, draw_timeout_ns(), NULL);
    return *status == HR_OK;
}

/* Whole, or in two parts. */
static int64_t stage_one(int64_t id, enum hr_status *status)
{
    int64_t items[LENGTH_MAX], shape[2];
    make_rows(items, shape, id, 1);
    struct hr_tensor values[] = {{HR_INT64, 1, shape + 1, items}, VECTOR(id)};
    int64_t step = 1 + (int64_t)draw(2);
    for (int64_t part = 0; part < 2; part += *status == HR_OK ? step : 0) {
        *status = hr_map_stage(map, id, step == 1 ? &part : NULL, values + part, (size_t)step,
                               draw_timeout_ns(), NULL);
        if (*status != HR_OK && !may_retry(*status))
            break;
    }
    return *status == HR_OK;
}

static void *produce(void *argument)
{
    struct actor *actor = argument;
    allocation_luck = &actor->random;
    enum hr_status status = HR_OK;
    int64_t id = (int64_t)actor->number * IDS_EACH;
    for (int64_t end = id + IDS_EACH; id < end && (status == HR_OK || may_retry(status));) {
        for (int64_t count = map ? stage_one(id, &status) : enqueue_some(id, end, &status);
             count--;)
            accept(id++);
    }
    faults += status != HR_OK && status != HR_CANCELLED;
    return NULL;
}

static enum hr_status dequeue_some(void)
{
    int64_t latest[SIDE] = {0};
    struct hr_tensor *batch;
    int64_t count = 1 + (int64_t)draw(20);
    uint64_t kind = draw(3);
    uint64_t timeout_ns = draw_timeout_ns();
    enum hr_status status = kind == 0 ? hr_queue_dequeue(queue, timeout_ns, &batch, 1, NULL)
                            : kind == 1
                                ? hr_queue_dequeue_up_to(queue, count, timeout_ns, &batch, 1, NULL)
                                : hr_queue_dequeue_many(queue, count, timeout_ns, &batch, 1, NULL);
    if (status != HR_OK)
        return status == HR_END && kind == 2 ? HR_TIMEOUT : status;
    int64_t width = batch->shape[batch->rank - 1];
    for (int64_t row = 0; row < (kind ? batch->shape[0] : 1); row++) {
        int64_t id = check_row((int64_t *)batch->data + row * width, width);
        received[id]++;
        /* In order within a batch; between two, another's failure may put older ones back. */
        faults += id < latest[id / IDS_EACH];
        latest[id / IDS_EACH] = id;
    }
    hr_tensor_free(batch);
    return HR_OK;
}

static enum hr_status read_some(int64_t *last_key)
{
    struct hr_tensor *values[2];
    int64_t key = *last_key + 1;
    uint64_t kind = draw(3);
    enum hr_status status =
        kind == 0   ? hr_map_unstage_no_key(map, &key, NULL, values, 2, draw_timeout_ns(), NULL)
        : kind == 1 ? hr_map_unstage(map, key, NULL, values, 2, draw(100000), NULL)
                    : hr_map_peek(map, key, NULL, values, 2, draw(100000), NULL);
    if (status != HR_OK)
        return status == HR_END && kind ? HR_TIMEOUT : status;
    faults += check_row(values[0]->data, values[0]->shape[0]) != key;
    faults += *(int64_t *)values[1]->data != key;
    received[key] += kind != 2;
    *last_key = kind == 2 ? *last_key : key;
    hr_free_tensors(values, 2);
    return HR_OK;
}

static void *consume(void *argument)
{
    struct actor *actor = argument;
    allocation_luck = &actor->random;
    int64_t last_key = 0;
    enum hr_status status;
    do
        status = map ? read_some(&last_key) : dequeue_some();
    while (status == HR_OK || may_retry(status));
    faults += status != HR_END;
    return NULL;
}

static void run_actors(uint64_t seed)
{
    memset(accepted, 0, sizeof accepted);
    memset(received, 0, sizeof received);
    accepted_count = 0;
    close_at = seed % 4 ? 1 + (int)(hr_scramble(seed) % IDS) : IDS;
    struct actor actors[2 * SIDE];
    for (int i = 0; i < 2 * SIDE; i++) {
        actors[i] = (struct actor){.number = i, .random = {hr_derive(seed, (uint64_t)i)}};
        ck_assert_int_eq(
            pthread_create(&actors[i].thread, NULL, i < SIDE ? produce : consume, &actors[i]), 0);
    }
    for (int i = 0; i < 2 * SIDE; i++)
        pthread_join(actors[i].thread, NULL);
    int miscounted = 0;
    for (int id = 0; id < IDS; id++)
        miscounted += received[id] != accepted[id];
    ck_assert_int_eq(miscounted, 0);
    ck_assert_int_eq(faults, 0);
    ck_assert_int_ge(accepted_count, close_at);
}

START_TEST(the_queue_loses_and_repeats_nothing)
{
    queue = make_queue(queue_attributes(1, (int64_t[]){1, 7, -1}[_i % 3]));
    run_actors((uint64_t)_i);
    hr_queue_release(queue);
}
END_TEST

START_TEST(the_map_loses_and_repeats_nothing)
{
    /* Room for a first part from every producer, so that they cannot block one another for ever. */
    int64_t limit = _i % 2 ? SIDE * (LENGTH_MAX + 1L) * 8 : 0;
    struct hr_map_attributes attributes = map_attributes(2, (int64_t[]){1, 7, 0}[_i % 3], limit);
    attributes.ordered = _i % 4 < 2;
    map = make_map(attributes);
    run_actors((uint64_t)_i);
    hr_map_release(map);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_queue_loses_and_repeats_nothing, 0, SEEDS);
    tcase_add_loop_test(tests, the_map_loses_and_repeats_nothing, 0, SEEDS / 2);
}
