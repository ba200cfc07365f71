#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/pages.h"
#include "base/text.h"

enum {
    CLASSES_PER_DOUBLING = 8,
    CLASS_COUNT = CLASSES_PER_DOUBLING * 36,
    /* A pooled buffer up to this many classes too large, and at most half as large again, serves
       rather than a new one. */
    CLASS_REACH = 4,
    SEGMENT_BUFFERS = 4096,
    SEGMENT_COUNT = 4096,
    NODES_MAX = 8,
};

/* A huge page for each pool, of which little may be in use. */
#define NODE_SPARE_BYTES (HR_POOL_COUNT * (2 * HR_MIB))

#define BUFFER_BYTES_MAX ((uint64_t)1 << 46)

/* The id of the top buffer, below a count of changes that defeats ABA. */
typedef _Atomic uint64_t buffer_stack;

/* Each part that threads write has cache lines of its own. */
struct hr_memory {
    uint64_t limit_bytes;
    struct hr_allocator allocator;
    unsigned node_count;

    /* Edge REFUSED: a taker sets refused and then tries once more; an announcer frees memory and
     * then loads refused. All seq_cst, so either the retry succeeds or the announcer notifies.
     * closed pairs with the stacks in the same way. */
    _Atomic bool refused;
    _Atomic bool closed;
    _Atomic uint64_t announcements;

    /* Relaxed: figures for people, which order nothing. */
    _Atomic uint64_t peak_bytes;
    _Atomic uint64_t refused_bytes;
    _Atomic uint64_t used_at_refusal_bytes;
    _Atomic uint64_t oversized_bytes;
    _Atomic bool misaligned; /* The allocator gave a block that could not be used. */

    _Alignas(HR_CACHE_LINE) struct hr_event event;

    /* Every take and release changes both, so they share a line. */
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t used_bytes;
    hr_references references;

    /* used_bytes and the pooled buffers: what the limit bounds. */
    _Alignas(HR_CACHE_LINE) _Atomic uint64_t held_bytes;

    /* The lock guards the rest. A segment is written before any of its ids is handed out. */
    pthread_mutex_t lock;
    buffer_stack unmapped;
    uint32_t last_id;
    struct hr_buffer *segments[SEGMENT_COUNT];

    /* A buffer's pages lie on the NUMA node of the thread that first took it, and it returns there.
     */
    struct node {
        _Alignas(HR_CACHE_LINE) buffer_stack pooled[HR_POOL_COUNT][CLASS_COUNT];
        struct hr_pages pages[HR_POOL_COUNT]; /* Under the lock. */
    } nodes[];
};

/* Classes count whole pages: each up to 16, then eight steps for each doubling. */
static unsigned size_class(uint64_t size, uint64_t *class_bytes)
{
    uint64_t last_page = hr_divide_up(hr_max(size, 1), HR_PAGE_BYTES) - 1;
    unsigned shift = 0;
    while (last_page >> shift >= (uint64_t)2 * CLASSES_PER_DOUBLING)
        shift++;
    *class_bytes = (((last_page >> shift) + 1) << shift) * HR_PAGE_BYTES;
    return shift * CLASSES_PER_DOUBLING + (unsigned)(last_page >> shift);
}

struct hr_buffer *hr_memory_buffer(struct hr_memory *memory, uint32_t id)
{
    return &memory->segments[id / SEGMENT_BUFFERS][id % SEGMENT_BUFFERS];
}

static uint64_t with_top(uint64_t top, uint32_t id)
{
    return ((top >> 32) + 1) << 32 | id;
}

/* Edge POOLED: the exchange releases the buffer's last use and its link; pop() acquires them. */
static void push(buffer_stack *stack, struct hr_buffer *buffer)
{
    uint64_t top = atomic_load(stack);
    do
        atomic_store_explicit(&buffer->next_free, (uint32_t)top, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(stack, &top, with_top(top, buffer->id)));
}

static struct hr_buffer *pop(struct hr_memory *memory, buffer_stack *stack)
{
    uint64_t top = atomic_load(stack);
    while ((uint32_t)top) {
        struct hr_buffer *buffer = hr_memory_buffer(memory, (uint32_t)top);
        /* Relaxed: a stale link fails the exchange. */
        uint32_t next = atomic_load_explicit(&buffer->next_free, memory_order_relaxed);
        if (atomic_compare_exchange_weak(stack, &top, with_top(top, next)))
            return buffer;
    }
    return NULL;
}

static bool uses_allocator(const struct hr_memory *memory, enum hr_pool pool)
{
    return pool == HR_POOL_COLUMN && memory->allocator.allocate;
}

static void unmap_buffer(struct hr_memory *memory, struct hr_buffer *buffer)
{
    if (uses_allocator(memory, buffer->pool))
        memory->allocator.free(memory->allocator.context, buffer->data, buffer->size);
    else
        hr_pages_unmap(buffer->data, buffer->size);
    atomic_fetch_sub(&memory->held_bytes, buffer->size);
    push(&memory->unmapped, buffer);
}

/* Give a class's pooled buffers back to the system, until at most goal_bytes are held. Returns
 * whether there were any. */
static bool trim_class(struct hr_memory *memory, size_t pool, size_t size_class,
                       uint64_t goal_bytes)
{
    bool freed = false;
    for (struct node *node = memory->nodes; node < memory->nodes + memory->node_count; node++) {
        struct hr_buffer *buffer;
        for (; atomic_load(&memory->held_bytes) > goal_bytes &&
               (buffer = pop(memory, &node->pooled[pool][size_class]));
             freed = true)
            unmap_buffer(memory, buffer);
    }
    return freed;
}

/* The same for all classes, largest first. */
static void trim(struct hr_memory *memory, uint64_t goal_bytes)
{
    for (size_t size = CLASS_COUNT; size-- > 0 && atomic_load(&memory->held_bytes) > goal_bytes;) {
        for (size_t pool = 0; pool < HR_POOL_COUNT; pool++)
            (void)trim_class(memory, pool, size, goal_bytes);
    }
}

static bool has_room(struct hr_memory *memory, uint64_t size, enum hr_need need)
{
    uint64_t share = need == HR_NEED_NOW ? memory->limit_bytes : memory->limit_bytes / 2;
    return hr_add_saturating(atomic_load(&memory->used_bytes), size) <= share;
}

/* Call with the lock held: only then does held_bytes rise. */
static bool hold(struct hr_memory *memory, uint64_t size)
{
    trim(memory, memory->limit_bytes - size);
    if (atomic_load(&memory->held_bytes) > memory->limit_bytes - size)
        return false;
    uint64_t held = atomic_fetch_add(&memory->held_bytes, size) + size;
    if (held > atomic_load_explicit(&memory->peak_bytes, memory_order_relaxed))
        atomic_store_explicit(&memory->peak_bytes, held, memory_order_relaxed);
    return true;
}

static struct hr_buffer *new_descriptor(struct hr_memory *memory)
{
    struct hr_buffer *buffer = pop(memory, &memory->unmapped);
    if (buffer)
        return buffer;
    uint32_t id = memory->last_id + 1;
    if (id / SEGMENT_BUFFERS == SEGMENT_COUNT)
        return NULL;
    struct hr_buffer **segment = &memory->segments[id / SEGMENT_BUFFERS];
    if (!*segment)
        *segment = calloc(SEGMENT_BUFFERS, sizeof **segment);
    if (!*segment)
        return NULL;
    memory->last_id = id;
    buffer = hr_memory_buffer(memory, id);
    buffer->id = id;
    buffer->memory = memory;
    return buffer;
}

/* False if there were none. */
static bool free_pooled_columns(struct hr_memory *memory)
{
    bool freed = false;
    for (size_t size = 0; size < CLASS_COUNT; size++)
        freed |= trim_class(memory, HR_POOL_COLUMN, size, 0);
    return freed;
}

static uint8_t *allocate_block(struct hr_memory *memory, size_t size)
{
    const struct hr_allocator *allocator = &memory->allocator;
    uint8_t *block = allocator->allocate(allocator->context, size);
    /* An arena of a fixed size may be full of idle blocks of other sizes. */
    if (!block && free_pooled_columns(memory))
        block = allocator->allocate(allocator->context, size);
    if ((uintptr_t)block % HR_CACHE_LINE == 0)
        return block;
    allocator->free(allocator->context, block, size);
    atomic_store_explicit(&memory->misaligned, true, memory_order_relaxed);
    return NULL;
}

/* Call with the lock held and the size already counted. */
static struct hr_buffer *map_buffer(struct hr_memory *memory, unsigned node, enum hr_pool pool,
                                    uint64_t size)
{
    struct hr_buffer *buffer = new_descriptor(memory);
    if (buffer) {
        buffer->pool = (uint8_t)pool;
        buffer->node = (uint8_t)node;
        buffer->size_class = (uint16_t)size_class(size, &buffer->size);
        buffer->data = uses_allocator(memory, pool)
                           ? allocate_block(memory, buffer->size)
                           : hr_pages_map(&memory->nodes[node].pages[pool], buffer->size);
        if (buffer->data)
            return buffer;
        push(&memory->unmapped, buffer);
    }
    atomic_fetch_sub(&memory->held_bytes, size);
    return NULL;
}

static struct hr_buffer *take_pooled(struct hr_memory *memory, unsigned node, enum hr_pool pool,
                                     unsigned size_class)
{
    struct hr_buffer *buffer = NULL;
    for (unsigned i = size_class; !buffer && i <= size_class + hr_min(CLASS_REACH, size_class / 2);
         i++)
        buffer = pop(memory, &memory->nodes[node].pooled[pool][i]);
    return buffer;
}

/* A node grows its own pools, unless that would leave most of the memory idle or pass the limit. */
static bool must_borrow(struct hr_memory *memory, uint64_t size)
{
    uint64_t held = atomic_load(&memory->held_bytes);
    return held + size > memory->limit_bytes ||
           held > 2 * atomic_load(&memory->used_bytes) + memory->node_count * NODE_SPARE_BYTES;
}

static enum hr_status try_take(struct hr_memory *memory, enum hr_pool pool, uint64_t size,
                               enum hr_need need, struct hr_buffer **buffer)
{
    if (size > BUFFER_BYTES_MAX)
        return HR_LIMIT;
    unsigned first = size_class(size, &size);
    if (!has_room(memory, size, need))
        return HR_LIMIT;
    unsigned node = memory->node_count > 1 ? hr_machine_node() % memory->node_count : 0;
    *buffer = take_pooled(memory, node, pool, first);
    for (unsigned i = 1; !*buffer && i < memory->node_count && must_borrow(memory, size); i++)
        *buffer = take_pooled(memory, (node + i) % memory->node_count, pool, first);
    if (*buffer)
        return HR_OK;

    enum hr_status status = HR_LIMIT;
    pthread_mutex_lock(&memory->lock);
    if (hold(memory, size)) {
        *buffer = map_buffer(memory, node, pool, size);
        status = *buffer ? HR_OK : HR_NO_MEMORY;
    }
    pthread_mutex_unlock(&memory->lock);
    return status;
}

bool hr_memory_could_hold(struct hr_memory *memory, uint64_t size)
{
    if (size > memory->limit_bytes)
        atomic_store_explicit(&memory->oversized_bytes, size, memory_order_relaxed);
    return size <= memory->limit_bytes;
}

static void note_refusal(struct hr_memory *memory, uint64_t size, enum hr_need need)
{
    (void)hr_memory_could_hold(memory, size);
    if (need == HR_NEED_NOW) {
        atomic_store_explicit(&memory->refused_bytes, size, memory_order_relaxed);
        atomic_store_explicit(&memory->used_at_refusal_bytes, atomic_load(&memory->used_bytes),
                              memory_order_relaxed);
    }
    atomic_store(&memory->refused, true);
}

void hr_memory_announce_room(struct hr_memory *memory)
{
    if (atomic_load(&memory->refused) && atomic_exchange(&memory->refused, false)) {
        atomic_fetch_add(&memory->announcements, 1);
        hr_event_notify(&memory->event, 1);
    }
}

enum hr_status hr_memory_take(struct hr_memory *memory, enum hr_pool pool, uint64_t size,
                              enum hr_need need, struct hr_buffer **buffer)
{
    *buffer = NULL;
    enum hr_status status = try_take(memory, pool, size, need, buffer);
    if (status == HR_LIMIT) {
        note_refusal(memory, size, need);
        status = try_take(memory, pool, size, need, buffer);
    }
    if (status != HR_OK)
        return status;
    atomic_fetch_add(&memory->used_bytes, (*buffer)->size);
    hr_retain(&memory->references);
    atomic_init(&(*buffer)->references, 1);
    return HR_OK;
}

void hr_memory_explain_refusal(struct hr_memory *memory, enum hr_pool pool, uint64_t size,
                               struct hr_error *error)
{
    if (!uses_allocator(memory, pool))
        (void)hr_fail_no_memory(error);
    else if (atomic_load_explicit(&memory->misaligned, memory_order_relaxed))
        hr_error_set(error, HR_NO_MEMORY,
                     "the program's allocator returned a block that is not aligned to %d bytes",
                     HR_CACHE_LINE);
    else
        hr_error_set(error, HR_NO_MEMORY,
                     "the program's allocator refused %s for a batch; give it more room, or lower "
                     "memory_limit, batch_size or threads",
                     hr_format_size(size).text);
}

static bool try_charge(struct hr_memory *memory, uint64_t size, enum hr_need need)
{
    pthread_mutex_lock(&memory->lock);
    bool charged = has_room(memory, size, need) && hold(memory, size);
    if (charged)
        atomic_fetch_add(&memory->used_bytes, size);
    pthread_mutex_unlock(&memory->lock);
    return charged;
}

bool hr_memory_charge(struct hr_memory *memory, uint64_t size, enum hr_need need)
{
    if (try_charge(memory, size, need))
        return true;
    note_refusal(memory, size, need);
    return try_charge(memory, size, need);
}

void hr_memory_refund(struct hr_memory *memory, uint64_t size)
{
    atomic_fetch_sub(&memory->held_bytes, size);
    atomic_fetch_sub(&memory->used_bytes, size);
}

static void drop_reference(struct hr_memory *memory)
{
    if (!hr_drop(&memory->references))
        return;
    trim(memory, 0);
    for (size_t i = 0; i < (size_t)memory->node_count * HR_POOL_COUNT; i++)
        hr_pages_close(&memory->nodes[i / HR_POOL_COUNT].pages[i % HR_POOL_COUNT]);
    for (size_t i = 0; i <= memory->last_id / SEGMENT_BUFFERS; i++)
        free(memory->segments[i]);
    pthread_mutex_destroy(&memory->lock);
    free(memory);
}

void hr_buffer_retain(struct hr_buffer *buffer)
{
    hr_retain(&buffer->references);
}

void hr_buffer_release(struct hr_buffer *buffer)
{
    if (!buffer || !hr_drop(&buffer->references))
        return;
    struct hr_memory *memory = buffer->memory;
    atomic_fetch_sub(&memory->used_bytes, buffer->size);
    push(&memory->nodes[buffer->node].pooled[buffer->pool][buffer->size_class], buffer);
    if (atomic_load(&memory->closed))
        trim(memory, 0);
    drop_reference(memory);
}

enum hr_status hr_memory_create(uint64_t limit_bytes, bool direct_reads, struct hr_memory **memory,
                                struct hr_error *error)
{
    /* Under a small limit, what each further node leaves unused would matter more than locality. */
    unsigned nodes = (unsigned)hr_clamp(limit_bytes / 64 / NODE_SPARE_BYTES, 1,
                                        hr_min(hr_machine_nodes(), NODES_MAX));
    size_t size = sizeof **memory + nodes * sizeof(struct node);
    *memory = aligned_alloc(HR_CACHE_LINE, size);
    if (!*memory)
        return hr_fail_no_memory(error);
    memset(*memory, 0, size);
    (*memory)->limit_bytes = limit_bytes;
    (*memory)->node_count = nodes;
    atomic_init(&(*memory)->held_bytes, (nodes - 1) * NODE_SPARE_BYTES);
    for (unsigned i = 0; i < nodes; i++)
        (*memory)->nodes[i].pages[HR_POOL_READ].hidden_from_children = direct_reads;
    atomic_init(&(*memory)->references, 1);
    pthread_mutex_init(&(*memory)->lock, NULL);
    return HR_OK;
}

void hr_memory_use_allocator(struct hr_memory *memory, struct hr_allocator allocator)
{
    memory->allocator = allocator;
}

void hr_memory_stop_pooling(struct hr_memory *memory)
{
    if (!memory)
        return;
    atomic_store(&memory->closed, true);
    trim(memory, 0);
}

void hr_memory_close(struct hr_memory *memory)
{
    hr_memory_stop_pooling(memory);
    if (memory)
        drop_reference(memory);
}

struct hr_event *hr_memory_event(struct hr_memory *memory)
{
    return &memory->event;
}

struct hr_memory_usage hr_memory_usage(struct hr_memory *memory)
{
    uint64_t used = atomic_load(&memory->used_bytes);
    uint64_t used_then = atomic_load_explicit(&memory->used_at_refusal_bytes, memory_order_relaxed);
    uint64_t refused = atomic_load_explicit(&memory->refused_bytes, memory_order_relaxed);
    return (struct hr_memory_usage){
        .limit_bytes = memory->limit_bytes,
        .used_bytes = used,
        .peak_bytes = atomic_load_explicit(&memory->peak_bytes, memory_order_relaxed),
        .refused_bytes = hr_add_saturating(refused, used_then - hr_min(used_then, used)),
        .oversized_bytes = atomic_load_explicit(&memory->oversized_bytes, memory_order_relaxed),
    };
}

uint64_t hr_memory_announcements(struct hr_memory *memory)
{
    return atomic_load(&memory->announcements);
}
