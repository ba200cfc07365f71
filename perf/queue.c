/*
 * Time a padding queue: one thread enqueues elements of 100 to 400 int64 one at a time, and another
 * dequeues padded batches of 256. Prints one JSON object. perf/queue_compare.py runs it.
 *
 *     queue BATCHES CAPACITY
 */
#include <headrace.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LENGTH_MIN = 100, LENGTH_MAX = 400, BATCH_SIZE = 256, EXIT_USAGE = 2 };

struct job {
    struct hr_queue *queue;
    int64_t elements;
};

static void require(enum hr_status status, const struct hr_error *error)
{
    if (status == HR_OK)
        return;
    (void)fprintf(stderr, "queue: %s\n", error->message);
    exit(EXIT_FAILURE);
}

/* Element i is a run of consecutive numbers from i % LENGTH_MAX. The script makes the same. */
static void *produce(void *argument)
{
    const struct job *job = argument;
    struct hr_error error;
    int64_t numbers[2 * LENGTH_MAX];
    for (int i = 0; i < 2 * LENGTH_MAX; i++)
        numbers[i] = i;
    for (int64_t i = 0; i < job->elements; i++) {
        int64_t length = LENGTH_MIN + i * 7919 % (LENGTH_MAX - LENGTH_MIN + 1);
        struct hr_tensor value = {HR_INT64, 1, &length, numbers + i % LENGTH_MAX};
        require(hr_queue_enqueue(job->queue, &value, 1, HR_WAIT_FOREVER, &error), &error);
    }
    return NULL;
}

/* Returns the sum of each batch's last row's first item, which shows that the order held. */
static int64_t consume(const struct job *job)
{
    struct hr_error error;
    int64_t checksum = 0;
    for (int64_t taken = 0; taken < job->elements; taken += BATCH_SIZE) {
        struct hr_tensor *batch;
        require(hr_queue_dequeue_many(job->queue, BATCH_SIZE, HR_WAIT_FOREVER, &batch, 1, &error),
                &error);
        checksum += ((const int64_t *)batch->data)[(BATCH_SIZE - 1) * batch->shape[1]];
        hr_tensor_free(batch);
    }
    return checksum;
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    int64_t batches = argc == 3 ? strtoll(argv[1], NULL, 10) : 0;
    if (batches <= 0 || batches > INT32_MAX) {
        (void)fputs("usage: queue BATCHES CAPACITY\n", stderr);
        return EXIT_USAGE;
    }
    struct hr_queue_attributes attributes = {
        .size = sizeof attributes,
        .types = (enum hr_type[]){HR_INT64},
        .type_count = 1,
        .shapes = &(struct hr_shape){1, (int64_t[]){-1}},
        .shape_count = 1,
        .capacity = strtoll(argv[2], NULL, 10),
    };
    struct hr_error error;
    struct job job = {.elements = batches * BATCH_SIZE};
    require(hr_queue_acquire(&attributes, &job.queue, &error), &error);

    double start_s = now_s();
    pthread_t producer;
    if (pthread_create(&producer, NULL, produce, &job) != 0) {
        (void)fputs("queue: cannot start a thread\n", stderr);
        return EXIT_FAILURE;
    }
    int64_t checksum = consume(&job);
    pthread_join(producer, NULL);
    printf("{\"elements_per_s\": %.0f, \"checksum\": %" PRId64 "}\n",
           (double)job.elements / (now_s() - start_s), checksum);
    hr_queue_release(job.queue);
    return EXIT_SUCCESS;
}
