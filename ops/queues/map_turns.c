/* Everything that a map does under its lock. Trying a call gives HR_TIMEOUT if it has to wait. */
#include <inttypes.h>

#include "base/error.h"
#include "ops/queues/map.h"

enum hr_status hr_map_check_fits(const struct hr_map *map, const struct hr_map_call *call,
                                 uint64_t cost_bytes)
{
    if (map->limit_bytes && cost_bytes > map->limit_bytes)
        return hr_fail(call->error, HR_LIMIT,
                       "key %" PRId64 " would hold %" PRIu64 " bytes, but memory_limit is %" PRIu64
                       ", so it can never fit",
                       call->key, cost_bytes, map->limit_bytes);
    return HR_OK;
}

static enum hr_status check_extends(const struct hr_map *map, const struct hr_map_call *call,
                                    const struct hr_map_entry *entry)
{
    if (entry->complete)
        return hr_fail(call->error, HR_INVALID,
                       "key %" PRId64 " is already in the map; unstage all of it first", call->key);
    for (size_t i = 0; i < call->count; i++) {
        if (entry->parts[hr_map_component(call, i)].value)
            return hr_fail(call->error, HR_INVALID, "key %" PRId64 " already has component %zu",
                           call->key, hr_map_component(call, i));
    }
    return hr_map_check_fits(map, call, entry->cost_bytes + call->entry->cost_bytes);
}

static struct hr_map_part take_part(struct hr_map_entry *entry, size_t component)
{
    struct hr_map_part part = entry->parts[component];
    entry->parts[component] = (struct hr_map_part){0};
    entry->part_count--;
    entry->cost_bytes -= part.cost_bytes;
    return part;
}

/* entry is the incomplete one that has the key, or NULL. */
static enum hr_status store(struct hr_map *map, struct hr_map_call *call,
                            struct hr_map_entry *entry)
{
    uint64_t cost_bytes = call->entry->cost_bytes;
    if (entry) {
        for (size_t i = 0; i < call->count; i++) {
            size_t component = hr_map_component(call, i);
            entry->parts[component] = take_part(call->entry, component);
        }
        entry->part_count += call->count;
        entry->cost_bytes += cost_bytes;
    } else if (hr_table_add(&map->table, call->entry)) {
        entry = call->entry;
        call->entry = NULL;
    } else {
        return hr_fail_no_memory(call->error);
    }
    map->held_bytes += cost_bytes;
    if (entry->part_count == map->components.count)
        hr_table_complete(&map->table, entry, map->ordered ? entry->key : map->entries_completed++);
    return HR_OK;
}

/*
 * Once a stage waits for memory, later new keys wait behind it, or small entries would starve a
 * large one. Parts of a key that is already there may pass, since only finishing it frees memory.
 */
static enum hr_status try_stage(struct hr_map *map, struct hr_map_call *call, bool *memory_awaited)
{
    if (map->closed)
        return hr_fail(call->error, HR_CANCELLED, "the map is closed");
    struct hr_map_entry *entry = hr_table_find(&map->table, call->key);
    enum hr_status status = entry ? check_extends(map, call, entry) : HR_OK;
    if (status != HR_OK)
        return status;
    if (map->limit_bytes && call->entry->cost_bytes > map->limit_bytes - map->held_bytes) {
        *memory_awaited = true;
        return HR_TIMEOUT;
    }
    bool completes = call->count + (entry ? entry->part_count : 0) == map->components.count;
    bool full = map->capacity && map->table.complete_count >= map->capacity;
    if ((completes && full) || (*memory_awaited && !entry))
        return HR_TIMEOUT;
    return store(map, call, entry);
}

static void hand_over(struct hr_map *map, struct hr_map_call *call, struct hr_map_entry *entry)
{
    for (size_t i = 0; i < call->count; i++) {
        struct hr_map_part part = take_part(entry, hr_map_component(call, i));
        call->values[i] = part.value;
        map->held_bytes -= part.cost_bytes;
    }
    call->key = entry->key;
    if (entry->part_count == 0) {
        hr_table_remove(&map->table, entry);
        call->entry = entry;
    }
}

static enum hr_status try_read(struct hr_map *map, struct hr_map_call *call)
{
    bool any_key = call->action == HR_MAP_UNSTAGE_NO_KEY;
    struct hr_map_entry *entry =
        any_key ? hr_table_first(&map->table) : hr_table_find(&map->table, call->key);
    if (!entry || !entry->complete)
        return map->closed ? HR_END : HR_TIMEOUT;
    for (size_t i = 0; i < call->count; i++) {
        if (!entry->parts[hr_map_component(call, i)].value)
            return hr_fail(call->error, HR_INVALID,
                           "component %zu of key %" PRId64 " has already been unstaged",
                           hr_map_component(call, i), entry->key);
    }
    if (call->action != HR_MAP_PEEK) {
        hand_over(map, call, entry);
        return HR_OK;
    }
    for (size_t i = 0; i < call->count; i++)
        call->values[i] = entry->parts[hr_map_component(call, i)].value;
    return HR_OK;
}

/* Finish the earliest call that need not wait. False if there is none. */
static bool serve_one(struct hr_map *map)
{
    bool memory_awaited = false;
    for (struct hr_waiter *waiter = TAILQ_FIRST(&map->waiting); waiter;
         waiter = TAILQ_NEXT(waiter, link)) {
        struct hr_map_call *call = (struct hr_map_call *)waiter;
        enum hr_status status = call->action == HR_MAP_STAGE ? try_stage(map, call, &memory_awaited)
                                                             : try_read(map, call);
        if (status == HR_TIMEOUT)
            continue;
        hr_line_finish(&map->waiting, waiter, status);
        if (status == HR_OK && call->action == HR_MAP_PEEK) {
            call->peek_number = map->peeks_begun++;
            hr_line_join(&map->peeking, waiter);
        }
        return true;
    }
    return false;
}

/* Call after every change. */
static void serve(struct hr_map *map)
{
    while (serve_one(map))
        continue;
}

static bool is_peeked_at(const struct hr_map *map, const int64_t *key, uint64_t peeks_begun)
{
    for (const struct hr_waiter *waiter = TAILQ_FIRST(&map->peeking); waiter;
         waiter = TAILQ_NEXT(waiter, link)) {
        const struct hr_map_call *peek = (const struct hr_map_call *)waiter;
        if (peek->peek_number < peeks_begun && (!key || peek->key == *key))
            return true;
    }
    return false;
}

/* Outwait the peeks that are now copying from key, or from any if it is NULL. They never block. */
static void await_peeks(struct hr_map *map, const int64_t *key)
{
    uint64_t peeks_begun = map->peeks_begun;
    while (is_peeked_at(map, key, peeks_begun))
        hr_sleep_unlocked(&map->peek_ended, &map->lock, HR_WAIT_FOREVER);
}

void hr_map_end_peek(struct hr_map *map, struct hr_map_call *call)
{
    pthread_mutex_lock(&map->lock);
    hr_line_leave(&map->peeking, &call->waiter);
    hr_event_notify(&map->peek_ended, HR_WAKE_ALL);
    pthread_mutex_unlock(&map->lock);
}

static void explain_wait(const struct hr_map_call *call, enum hr_status status)
{
    const char *cause =
        status == HR_END ? "the map is closed, and has no" : "timed out waiting for a";
    if (call->action == HR_MAP_STAGE)
        hr_error_set(call->error, status, "timed out waiting for room for key %" PRId64, call->key);
    else if (call->action == HR_MAP_UNSTAGE_NO_KEY)
        hr_error_set(call->error, status, "%s complete entry", cause);
    else
        hr_error_set(call->error, status, "%s complete entry with key %" PRId64, cause, call->key);
}

enum hr_status hr_map_take_turn(struct hr_map *map, struct hr_map_call *call, uint64_t timeout_ns)
{
    pthread_mutex_lock(&map->lock);
    hr_line_join(&map->waiting, &call->waiter);
    serve(map);
    enum hr_status status = hr_line_wait(&map->waiting, &call->waiter, &map->lock, timeout_ns);
    if (status == HR_TIMEOUT)
        serve(map);
    if (status == HR_OK && call->action != HR_MAP_STAGE && call->action != HR_MAP_PEEK)
        await_peeks(map, &call->key);
    pthread_mutex_unlock(&map->lock);
    if (status == HR_TIMEOUT || status == HR_END)
        explain_wait(call, status);
    return status;
}

void hr_map_clear(struct hr_map *map)
{
    if (!map)
        return;
    pthread_mutex_lock(&map->lock);
    struct hr_table dropped = map->table;
    map->table = (struct hr_table){0};
    map->held_bytes = 0;
    serve(map);
    await_peeks(map, NULL);
    pthread_mutex_unlock(&map->lock);
    hr_table_free(&dropped, map->components.count);
}

void hr_map_close(struct hr_map *map)
{
    if (!map)
        return;
    pthread_mutex_lock(&map->lock);
    map->closed = true;
    serve(map);
    pthread_mutex_unlock(&map->lock);
}

static struct hr_table snapshot(struct hr_map *map)
{
    if (!map)
        return (struct hr_table){0};
    pthread_mutex_lock(&map->lock);
    struct hr_table table = map->table;
    pthread_mutex_unlock(&map->lock);
    return table;
}

uint64_t hr_map_size(struct hr_map *map)
{
    return snapshot(map).complete_count;
}

uint64_t hr_map_incomplete_size(struct hr_map *map)
{
    struct hr_table table = snapshot(map);
    return table.count - table.complete_count;
}
