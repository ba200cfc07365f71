/*
 * Time a queue of 1024 values with as many producers as consumers, which yield when it is full or
 * empty. Prints one JSON object. perf/compare.py builds and runs it.
 *
 *     mpmc QUEUE PRODUCERS MILLISECONDS
 */
#include <ck_ring.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sync/mpmc.h"
#include "perf/mpmc_moodycamel.h"

enum { CAPACITY = 1024, PRODUCERS_MAX = 64, EXIT_USAGE = 2 };

static struct hr_mpmc ours;

static bool our_push(uint32_t value)
{
    return hr_mpmc_push(&ours, value);
}

static bool our_pop(uint32_t *value)
{
    return hr_mpmc_pop(&ours, value);
}

struct item {
    uint32_t value;
};

CK_RING_PROTOTYPE(item, item)

static _Alignas(HR_CACHE_LINE) ck_ring_t ring;
static _Alignas(HR_CACHE_LINE) struct item ring_items[CAPACITY];

static bool ring_push(uint32_t value)
{
    return ck_ring_enqueue_mpmc_item(&ring, ring_items, &(struct item){value});
}

static bool ring_pop(uint32_t *value)
{
    struct item item = {0};
    bool found = ck_ring_dequeue_mpmc_item(&ring, ring_items, &item);
    *value = item.value;
    return found;
}

static const struct queue {
    const char *name;
    bool (*push)(uint32_t value);
    bool (*pop)(uint32_t *value);
} queues[] = {
    {"Headrace", our_push, our_pop},
    {"moodycamel", moodycamel_push, moodycamel_pop},
    {"Concurrency Kit", ring_push, ring_pop},
};

struct side {
    pthread_t thread;
    const struct queue *queue;
    uint64_t count;
    uint64_t sum;
};

/* Both seq_cst. The second is set once the producers are joined, so it follows every push. */
static _Alignas(HR_CACHE_LINE) atomic_bool time_is_up;
static _Alignas(HR_CACHE_LINE) atomic_bool all_are_pushed;

static void *produce(void *argument)
{
    struct side *side = argument;
    const struct queue *queue = side->queue;
    uint64_t count = 0, sum = 0;
    while (!atomic_load(&time_is_up)) {
        if (queue->push((uint32_t)count))
            sum += (uint32_t)count++;
        else
            sched_yield();
    }
    side->count = count;
    side->sum = sum;
    return NULL;
}

static void *consume(void *argument)
{
    struct side *side = argument;
    const struct queue *queue = side->queue;
    uint64_t count = 0, sum = 0;
    for (bool is_last_look = false;;) {
        uint32_t value;
        if (queue->pop(&value)) {
            count++;
            sum += value;
        } else if (is_last_look) {
            break;
        } else {
            is_last_look = atomic_load(&all_are_pushed);
            sched_yield();
        }
    }
    side->count = count;
    side->sum = sum;
    return NULL;
}

static struct side join_all(const struct side *sides, size_t count)
{
    struct side total = {0};
    for (size_t i = 0; i < count; i++) {
        pthread_join(sides[i].thread, NULL);
        total.count += sides[i].count;
        total.sum += sides[i].sum;
    }
    return total;
}

int main(int argc, char **argv)
{
    const struct queue *queue = NULL;
    for (size_t i = 0; argc == 4 && i < HR_COUNT_OF(queues); i++)
        queue = strcmp(queues[i].name, argv[1]) == 0 ? &queues[i] : queue;
    size_t pairs = queue ? strtoul(argv[2], NULL, 10) : 0;
    if (pairs == 0 || pairs > PRODUCERS_MAX) {
        (void)fputs("usage: mpmc QUEUE PRODUCERS MILLISECONDS\n", stderr);
        return EXIT_USAGE;
    }
    ck_ring_init(&ring, CAPACITY);
    moodycamel_start(CAPACITY, pairs);
    bool started = hr_mpmc_init(&ours, CAPACITY);

    static struct side producers[PRODUCERS_MAX], consumers[PRODUCERS_MAX];
    uint64_t start_ns = hr_now_ns();
    for (size_t i = 0; started && i < pairs; i++) {
        producers[i].queue = consumers[i].queue = queue;
        started = pthread_create(&producers[i].thread, NULL, produce, &producers[i]) == 0 &&
                  pthread_create(&consumers[i].thread, NULL, consume, &consumers[i]) == 0;
    }
    if (!started) {
        (void)fputs("mpmc: out of memory or threads\n", stderr);
        return EXIT_FAILURE;
    }
    usleep((useconds_t)(1000 * strtoul(argv[3], NULL, 10)));
    atomic_store(&time_is_up, true);
    struct side pushed = join_all(producers, pairs);
    atomic_store(&all_are_pushed, true);
    struct side popped = join_all(consumers, pairs);
    if (pushed.count != popped.count || pushed.sum != popped.sum) {
        (void)fprintf(stderr, "mpmc: %s lost or repeated values\n", queue->name);
        return EXIT_FAILURE;
    }
    printf("{\"items_per_s\": %.0f}\n",
           (double)popped.count * 1e9 / (double)(hr_now_ns() - start_ns));
    return EXIT_SUCCESS;
}
