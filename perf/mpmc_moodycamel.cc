#include "perf/mpmc_moodycamel.h"

#include <concurrentqueue/concurrentqueue.h>

static moodycamel::ConcurrentQueue<uint32_t> *queue;

void moodycamel_start(size_t capacity, size_t producers)
{
    /* A producer keeps the blocks that it has used, so each needs the whole capacity. */
    queue = new moodycamel::ConcurrentQueue<uint32_t>(capacity, producers, 0);
}

bool moodycamel_push(uint32_t value)
{
    thread_local moodycamel::ProducerToken token(*queue);
    return queue->try_enqueue(token, value);
}

bool moodycamel_pop(uint32_t *value)
{
    thread_local moodycamel::ConsumerToken token(*queue);
    return queue->try_dequeue(token, *value);
}
