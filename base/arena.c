#include "base/arena.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

#define SHARED_BYTES_MIN (16 * HR_KIB)
#define SHARED_BYTES_MAX HR_MIB
#define KEPT_SHARED_BYTES_MAX (64 * HR_KIB)

static enum hr_status add_buffer(struct hr_arena *arena, uint64_t size, struct hr_error *error)
{
    struct hr_buffer *buffer;
    enum hr_status status = hr_memory_take(arena->memory, arena->pool, size, arena->need, &buffer);
    if (status == HR_OK) {
        *(struct hr_buffer **)buffer->data = arena->last;
        arena->last = buffer;
        arena->taken_bytes += size;
    } else if (status == HR_LIMIT) {
        uint64_t limit = hr_memory_usage(arena->memory).limit_bytes;
        arena->no_room = size <= limit;
        hr_error_set(error, HR_LIMIT, "memory_limit is %s, and has no room for %s%s more",
                     hr_format_size(limit).text, size == UINT64_MAX ? "over " : "",
                     hr_format_size(size).text);
    } else {
        hr_memory_explain_refusal(arena->memory, arena->pool, size, error);
    }
    return status;
}

enum hr_status hr_arena_take(struct hr_arena *arena, uint64_t size, void **piece,
                             struct hr_error *error)
{
    uint64_t alignment =
        arena->pool == HR_POOL_COLUMN ? HR_COLUMN_ALIGNMENT : _Alignof(max_align_t);
    size = hr_add_saturating(hr_max(size, 1), alignment - 1) & -alignment;
    if (size > arena->spare_bytes) {
        /* A large piece gets a buffer to itself, or much of each shared one would lie unused. */
        uint64_t shared_bytes =
            hr_clamp(arena->taken_bytes, SHARED_BYTES_MIN,
                     arena->is_kept_long ? KEPT_SHARED_BYTES_MAX : SHARED_BYTES_MAX);
        bool alone = size > shared_bytes / 4;
        enum hr_status status =
            add_buffer(arena, alone ? hr_add_saturating(size, alignment) : shared_bytes, error);
        if (status != HR_OK)
            return status;
        *piece = arena->last->data + alignment;
        if (alone)
            return HR_OK;
        arena->spare = *piece;
        arena->spare_bytes = shared_bytes - alignment;
    }
    *piece = arena->spare;
    arena->spare += size;
    arena->spare_bytes -= size;
    return HR_OK;
}

void hr_arena_rewind(struct hr_arena *arena, const struct hr_arena *earlier)
{
    while (arena->last != earlier->last) {
        struct hr_buffer *buffer = arena->last;
        arena->last = *(struct hr_buffer **)buffer->data;
        hr_buffer_release(buffer);
    }
    *arena = *earlier;
}

void hr_arena_release(struct hr_arena *arena)
{
    hr_arena_rewind(arena, &(struct hr_arena){0});
}
