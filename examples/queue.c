/*
 * Feed sentences of any length to a padding queue from one thread, and take padded batches in
 * another.
 *
 *     cc queue.c $(pkg-config --cflags --libs headrace) -pthread -o queue
 */
#include <headrace.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static void *produce(void *queue)
{
    int32_t words[] = {1, 2, 3, 4, 5};
    struct hr_error error;
    enum hr_status status = HR_OK;
    for (int64_t length = 1; status == HR_OK && length <= 5; length++) {
        struct hr_tensor sentence = {HR_INT32, 1, &length, words};
        status = hr_queue_enqueue(queue, &sentence, 1, HR_WAIT_FOREVER, &error);
    }
    if (status != HR_OK)
        (void)fprintf(stderr, "%s\n", error.message);
    /* No other producer is waiting, so this only marks the end. */
    hr_queue_cancel(queue);
    return NULL;
}

static void print_batch(const struct hr_tensor *batch)
{
    const int32_t *word = batch->data;
    for (int64_t row = 0; row < batch->shape[0]; row++) {
        for (int64_t place = 0; place < batch->shape[1]; place++)
            printf("%s%" PRId32, place ? " " : row ? " | " : "", *word++);
    }
    printf("\n");
}

int main(void)
{
    struct hr_queue_attributes attributes = {
        .size = sizeof attributes,
        .types = (enum hr_type[]){HR_INT32},
        .type_count = 1,
        .shapes = (struct hr_shape[]){{1, (int64_t[]){-1}}},
        .shape_count = 1,
        .capacity = 100,
    };
    struct hr_error error;
    struct hr_queue *queue;
    if (hr_queue_acquire(&attributes, &queue, &error) != HR_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    pthread_t producer;
    if (pthread_create(&producer, NULL, produce, queue) != 0) {
        (void)fputs("cannot start a thread\n", stderr);
        return 1;
    }

    struct hr_tensor *batch;
    enum hr_status status;
    while ((status = hr_queue_dequeue_up_to(queue, 2, HR_WAIT_FOREVER, &batch, 1, &error)) ==
           HR_OK) {
        print_batch(batch);
        hr_tensor_free(batch);
    }
    if (status != HR_END)
        (void)fprintf(stderr, "%s\n", error.message);
    hr_queue_cancel(queue);
    pthread_join(producer, NULL);
    hr_queue_release(queue);
    return status != HR_END;
}
