/*
 * The memory budget, and the pools of buffers that draw on it.
 *
 * Any thread may call anything. Taking a pooled buffer and releasing one are lock-free; only
 * growing or trimming a pool takes a lock, and a steady state does neither. The buffer released
 * last is taken first, because it is the likeliest to be in cache. Each NUMA node has its own
 * pools.
 */
#ifndef HR_BASE_MEMORY_H
#define HR_BASE_MEMORY_H

#include <headrace.h>

#include "base/references.h"
#include "base/sync/event.h"

#define HR_PAGE_BYTES 4096
#define HR_COLUMN_ALIGNMENT 256 /* Within a buffer. It is what DLPack asks for. */

struct hr_memory;

enum hr_pool {
    HR_POOL_WORK,   /* The engine's own tables. */
    HR_POOL_READ,   /* What reads and decoders fill. */
    HR_POOL_COLUMN, /* The items of batch columns. */
    HR_POOL_COUNT
};

/* Work done ahead of need gets half of the limit, so that it seldom starves the oldest batch. */
enum hr_need { HR_NEED_AHEAD, HR_NEED_NOW };

struct hr_buffer {
    uint8_t *data; /* Aligned to a page; from an allocator, to a cache line. */
    size_t size;   /* Whole pages; at least what was asked for. */
    uint32_t id;   /* Never 0. See hr_memory_buffer(). */

    /* The rest is the pool's own. */
    uint8_t pool;
    uint8_t node;
    uint16_t size_class;
    struct hr_memory *memory;
    hr_references references;
    _Atomic uint32_t next_free;
};

/* With direct_reads, forked children do not inherit HR_POOL_READ: that could corrupt a read. */
HR_MUST_CHECK enum hr_status hr_memory_create(uint64_t limit_bytes, bool direct_reads,
                                              struct hr_memory **memory, struct hr_error *error);

/* The program's own source of HR_POOL_COLUMN. Zeroed, it stands for the system. */
struct hr_allocator {
    hr_allocate_function *allocate;
    hr_free_function *free;
    void *context;
};

/* Call it before anything is taken. */
void hr_memory_use_allocator(struct hr_memory *memory, struct hr_allocator allocator);

/* Give pooled buffers back to the system, and later ones as they are released. Accepts NULL. */
void hr_memory_stop_pooling(struct hr_memory *memory);

/* That, and give up the creator's reference. Buffers still out stay valid; the last one frees the
 * rest. */
void hr_memory_close(struct hr_memory *memory);

/*
 * Take a buffer with one reference. HR_LIMIT means that there is no room at present, and
 * HR_NO_MEMORY that the system refused. The caller words the error.
 */
HR_MUST_CHECK enum hr_status hr_memory_take(struct hr_memory *memory, enum hr_pool pool,
                                            uint64_t size, enum hr_need need,
                                            struct hr_buffer **buffer);

/* Word the HR_NO_MEMORY that taking size bytes from that pool gave. */
void hr_memory_explain_refusal(struct hr_memory *memory, enum hr_pool pool, uint64_t size,
                               struct hr_error *error);

void hr_buffer_retain(struct hr_buffer *buffer);

/* Accepts NULL. */
void hr_buffer_release(struct hr_buffer *buffer);

/* The buffer with that id, which lets a queue of 32-bit values carry buffers. */
struct hr_buffer *hr_memory_buffer(struct hr_memory *memory, uint32_t id);

/* Whether the limit is at least size. If not, size is noted as oversized_bytes. */
bool hr_memory_could_hold(struct hr_memory *memory, uint64_t size);

/* Count memory that something else allocates, such as a decoder. False if there is no room. */
HR_MUST_CHECK bool hr_memory_charge(struct hr_memory *memory, uint64_t size, enum hr_need need);
void hr_memory_refund(struct hr_memory *memory, uint64_t size);

/*
 * Let refused requests try again. Call it after work that freed memory for good. Releasing a
 * buffer does not, or work that fails halfway would wake itself for ever by cleaning up.
 */
void hr_memory_announce_room(struct hr_memory *memory);

/* Changes with each announcement after a refusal. Read it before a try; retry once it differs. */
uint64_t hr_memory_announcements(struct hr_memory *memory);

/*
 * Those announcements wake one thread that sleeps on it. It lasts as long as any buffer, so the
 * engine's threads sleep on it and a batch released after its pipeline closed harms nothing.
 */
struct hr_event *hr_memory_event(struct hr_memory *memory);

struct hr_memory_usage {
    uint64_t limit_bytes;
    uint64_t used_bytes; /* In buffers that are out, and charges. */
    uint64_t peak_bytes; /* Pooled buffers included. */
    /* The last HR_NEED_NOW request that found no room, and what has been given back since: work
     * that is refused halfway frees what it had, and will need that again. */
    uint64_t refused_bytes;
    uint64_t oversized_bytes; /* The last request that was above the limit by itself. */
};

struct hr_memory_usage hr_memory_usage(struct hr_memory *memory);

#endif
