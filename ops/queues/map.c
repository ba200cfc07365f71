#include "ops/queues/map.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

static enum hr_status compare(const struct hr_shared *asked_shared,
                              const struct hr_shared *existing_shared, struct hr_error *error)
{
    const struct hr_map *asked = (const struct hr_map *)asked_shared;
    const struct hr_map *existing = (const struct hr_map *)existing_shared;
    if (asked->capacity != existing->capacity)
        return hr_fail(error, HR_INVALID, "capacity is %" PRIu64 ", but is %" PRIu64,
                       asked->capacity, existing->capacity);
    if (asked->limit_bytes != existing->limit_bytes)
        return hr_fail(error, HR_INVALID, "memory_limit is %" PRIu64 ", but is %" PRIu64,
                       asked->limit_bytes, existing->limit_bytes);
    return hr_components_compare(&asked->components, &existing->components, error);
}

static void end_waits(struct hr_shared *shared)
{
    hr_map_close((struct hr_map *)shared);
}

static void destroy(struct hr_shared *shared)
{
    struct hr_map *map = (struct hr_map *)shared;
    hr_table_free(&map->table, map->components.count);
    pthread_mutex_destroy(&map->lock);
    free(map->components.types);
    free(map);
}

static const struct hr_shared_kind unordered_kind = {"map", compare, end_waits, destroy};
static const struct hr_shared_kind ordered_kind = {"ordered map", compare, end_waits, destroy};

static enum hr_status check_bound(const char *name, int64_t bound, struct hr_error *error)
{
    if (bound < 0)
        return hr_fail(error, HR_INVALID,
                       "%s is %" PRId64 ", but must not be negative; for a map, 0 is unbounded",
                       name, bound);
    return HR_OK;
}

static enum hr_status create(const struct hr_map_attributes *attributes, struct hr_shared **shared,
                             struct hr_error *error)
{
    struct hr_map *map = malloc(sizeof *map);
    if (!map)
        return hr_fail_no_memory(error);
    *map = (struct hr_map){
        .shared = {.kind = attributes->ordered ? &ordered_kind : &unordered_kind, .references = 1},
        .capacity = (uint64_t)attributes->capacity,
        .limit_bytes = (uint64_t)attributes->memory_limit,
        .ordered = attributes->ordered,
        .lock = HR_BRIEF_LOCK,
        .waiting = TAILQ_HEAD_INITIALIZER(map->waiting),
        .peeking = TAILQ_HEAD_INITIALIZER(map->peeking)};
    enum hr_status status =
        hr_components_init(&map->components, attributes->types, attributes->type_count, error);
    if (status == HR_OK)
        *shared = &map->shared;
    else
        destroy(&map->shared);
    return status;
}

enum hr_status hr_map_acquire(const struct hr_map_attributes *attributes, struct hr_map **map,
                              struct hr_error *error)
{
    if (!map)
        return hr_fail(error, HR_INVALID, "map is NULL");
    struct hr_shared *shared = NULL;
    enum hr_status status = hr_check_attributes(attributes, sizeof *attributes, error);
    if (status == HR_OK)
        status = check_bound("capacity", attributes->capacity, error);
    if (status == HR_OK)
        status = check_bound("memory_limit", attributes->memory_limit, error);
    if (status == HR_OK)
        status = create(attributes, &shared, error);
    if (status == HR_OK)
        status = hr_shared_publish(&shared, attributes->container, attributes->shared_name, error);
    *map = (struct hr_map *)shared;
    return status;
}

void hr_map_release(struct hr_map *map)
{
    hr_shared_release((struct hr_shared *)map);
}
