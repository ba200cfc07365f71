#include "ops/queues/queue_store.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "ops/tensor/tensor.h"

enum {
    CHUNK_BYTES = 64 << 10,
    SHARED_BYTES_MAX = CHUNK_BYTES / 4, /* A larger element is an allocation of its own. */
    SPARES_MAX = 128,
    ITEM_ALIGNMENT = 8,
};

struct hr_store_chunk {
    struct hr_store_chunk *next_spare;
    size_t element_count;
    uint8_t *unused;
    _Alignas(HR_CACHE_LINE) uint8_t bytes[CHUNK_BYTES];
};

/* A full chunk belongs to its elements, and the last one to go retires it. */
static bool start_chunk(struct hr_store *store)
{
    struct hr_store_chunk *chunk = store->spares;
    if (chunk) {
        store->spares = chunk->next_spare;
        store->spare_count--;
    } else if (!(chunk = aligned_alloc(HR_CACHE_LINE, sizeof *chunk))) {
        return false;
    }
    chunk->element_count = 0;
    chunk->unused = chunk->bytes;
    store->current = chunk;
    return true;
}

static void retire(struct hr_store *store, struct hr_store_chunk *chunk)
{
    if (store->spare_count == SPARES_MAX) {
        free(chunk);
        return;
    }
    chunk->next_spare = store->spares;
    store->spares = chunk;
    store->spare_count++;
}

static struct hr_element *allocate(struct hr_store *store, uint64_t size)
{
    struct hr_element *element = NULL;
    struct hr_store_chunk *chunk = NULL;
    if (size > SHARED_BYTES_MAX) {
        element = size <= PTRDIFF_MAX ? malloc(size) : NULL;
    } else {
        /* Whole lines, so that a producer never writes to one that a consumer is reading. */
        size = hr_round_up(size, HR_CACHE_LINE);
        pthread_mutex_lock(&store->lock);
        chunk = store->current;
        if ((chunk && (size_t)(chunk->unused - chunk->bytes) + size <= CHUNK_BYTES) ||
            start_chunk(store)) {
            chunk = store->current;
            element = (struct hr_element *)chunk->unused;
            chunk->unused += size;
            chunk->element_count++;
        }
        pthread_mutex_unlock(&store->lock);
    }
    if (element)
        *element = (struct hr_element){.chunk = chunk, .size = size};
    return element;
}

static void free_element(struct hr_store *store, struct hr_element *element)
{
    struct hr_store_chunk *chunk = element->chunk;
    if (!chunk) {
        free(element);
        return;
    }
    chunk->element_count--;
    if (chunk != store->current) {
        if (chunk->element_count == 0)
            retire(store, chunk);
    } else if (chunk->element_count == 0) {
        chunk->unused = chunk->bytes;
    } else if ((uint8_t *)element + element->size == chunk->unused) {
        /* Take the bytes back, or polling a full queue would leave one element in each chunk. */
        chunk->unused = (uint8_t *)element;
    }
}

void hr_store_free(struct hr_store *store, struct hr_element *const *elements, size_t count)
{
    if (count == 0)
        return;
    pthread_mutex_lock(&store->lock);
    for (size_t i = count; i-- > 0;)
        free_element(store, elements[i]);
    pthread_mutex_unlock(&store->lock);
}

static uint64_t stored_bytes(const struct hr_tensor *value)
{
    uint64_t bytes = hr_min(hr_tensor_bytes(value), PTRDIFF_MAX);
    return value->rank * sizeof *value->shape + hr_round_up(bytes, ITEM_ALIGNMENT);
}

struct hr_element *hr_store_copy(struct hr_store *store, const struct hr_tensor *values,
                                 size_t value_count)
{
    uint64_t head_bytes = sizeof(struct hr_element) + value_count * sizeof *values;
    uint64_t size = head_bytes;
    for (size_t i = 0; i < value_count; i++)
        size = hr_add_saturating(size, stored_bytes(&values[i]));
    struct hr_element *element = allocate(store, size);
    if (!element)
        return NULL;

    int64_t *shape = (int64_t *)((uint8_t *)element + head_bytes);
    for (size_t i = 0; i < value_count; i++) {
        const struct hr_tensor *value = &values[i];
        for (uint32_t axis = 0; axis < value->rank; axis++)
            shape[axis] = value->shape[axis];
        element->values[i] =
            (struct hr_tensor){value->type, value->rank, shape, shape + value->rank};
        hr_tensor_copy_items(value, shape + value->rank);
        shape += stored_bytes(value) / sizeof *shape;
    }
    return element;
}

void hr_store_destroy(struct hr_store *store)
{
    free(store->current);
    for (struct hr_store_chunk *chunk = store->spares, *next; chunk; chunk = next) {
        next = chunk->next_spare;
        free(chunk);
    }
    pthread_mutex_destroy(&store->lock);
}
