/*
 * The memory of a queue's elements. They come and go in the same order, so they are cut one after
 * another from chunks that are used again. With malloc(), every element would be freed by another
 * thread than made it, which is the slow path of most allocators.
 */
#ifndef HR_OPS_QUEUES_QUEUE_STORE_H
#define HR_OPS_QUEUES_QUEUE_STORE_H

#include <headrace.h>
#include <pthread.h>

struct hr_element {
    struct hr_store_chunk *chunk;
    size_t size;
    uint64_t number;           /* How many the queue took in before it. */
    struct hr_tensor values[]; /* Followed by their shapes, items and strings. */
};

/* Any thread may use it. Start it as {.lock = HR_BRIEF_LOCK}. */
struct hr_store {
    pthread_mutex_t lock;
    struct hr_store_chunk *current;
    struct hr_store_chunk *spares;
    size_t spare_count;
};

/* Copy checked tensors into one element. NULL if there is no memory. */
struct hr_element *hr_store_copy(struct hr_store *store, const struct hr_tensor *values,
                                 size_t value_count);

void hr_store_free(struct hr_store *store, struct hr_element *const *elements, size_t count);

/* Every element has been freed. */
void hr_store_destroy(struct hr_store *store);

#endif
