#include "engine/rows/inlet.h"

#include <inttypes.h>

#include "base/error.h"

#define CHUNK_BYTES (128 * HR_KIB)

static const struct hr_shard pushed_shard = {.path = "pushed records"};

static const char *unsuitable_option(const struct hr_options *options)
{
    if (options->files.count > 0 || options->sources.count > 0)
        return "files";
    if (options->pack || options->bucket_boundaries || options->token_budget)
        return "packing, buckets or a token budget";
    if (options->epochs != 1)
        return "epochs";
    if (options->resume || options->start_step || options->start_epoch != HR_COORDINATE_UNSET)
        return "resume, start_step or start_epoch";
    if (options->rank != HR_COORDINATE_UNSET || options->world_size != HR_COORDINATE_UNSET ||
        options->splits)
        return "rank, world_size or splits";
    if (options->shuffle == HR_SHUFFLE_BLOCKS || options->shuffle == HR_SHUFFLE_FULL)
        return "a shuffle other than stream";
    return options->shuffle_buffer.in_bytes ? "a shuffle_buffer in bytes" : NULL;
}

enum hr_status hr_inlet_plan(struct hr_source *source, const struct hr_options *options,
                             struct hr_memory *memory, struct hr_error *error)
{
    const char *unsuitable = unsuitable_option(options);
    if (unsuitable)
        return hr_fail(error, HR_INVALID,
                       "pushed records pass once, as they come, so they cannot have %s",
                       unsuitable);
    bool shuffled = options->shuffle != HR_SHUFFLE_NONE;
    /* Unshuffled, a batch comes out as soon as its last record is in. */
    uint64_t window = shuffled ? options->shuffle_buffer.value
                               : hr_min(options->batch_size, HR_WINDOW_RECORDS_MAX);
    *source = (struct hr_source){
        .options = options,
        .first_record_bytes = HR_KIB,
        .record_bytes = HR_KIB,
        .scan = {.memory = memory,
                 .format = options->format,
                 .compression = options->compression,
                 .record_size_limit = options->record_size_limit,
                 .chunk_bytes = CHUNK_BYTES},
        .plan = {.shuffle = shuffled ? HR_SHUFFLE_STREAM : HR_SHUFFLE_NONE,
                 .seed = options->seed,
                 .splits = 1,
                 .window_records = window,
                 .lanes = 1,
                 .parcel_records = (uint32_t)hr_min(window, HR_PARCEL_RECORDS_MAX)},
    };
    return HR_OK;
}

enum hr_status hr_inlet_open(struct hr_inlet *inlet, struct hr_lane *lane, struct hr_error *error)
{
    *inlet = (struct hr_inlet){.lock = PTHREAD_MUTEX_INITIALIZER, .lane = lane};
    hr_lane_claim(lane);
    enum hr_status status =
        hr_parcel_create(lane->source->scan.memory, 0, HR_NEED_NOW, &inlet->last_parcel);
    if (status != HR_OK)
        return hr_fail(error, status, "there is no memory to start with; raise memory_limit");
    inlet->last_parcel->ends_epoch = true;
    return HR_OK;
}

void hr_inlet_close(struct hr_inlet *inlet)
{
    hr_parcel_release(inlet->parcel);
    hr_parcel_release(inlet->last_parcel);
    hr_buffer_release(inlet->chunk);
}

static enum hr_status make_room(struct hr_inlet *inlet, size_t size, enum hr_need need)
{
    const struct hr_source *source = inlet->lane->source;
    enum hr_status status = HR_OK;
    if (!inlet->parcel)
        status = hr_parcel_create(source->scan.memory, source->plan.parcel_records, need,
                                  &inlet->parcel);
    if (status == HR_OK)
        status = hr_parcel_reserve_run(inlet->parcel, need);
    size += HR_RECORD_SLACK_BYTES;
    if (status != HR_OK || (inlet->chunk && inlet->chunk->size - inlet->chunk_used >= size))
        return status;
    hr_buffer_release(inlet->chunk);
    inlet->chunk_used = 0;
    return hr_memory_take(source->scan.memory, HR_POOL_READ, hr_max(size, CHUNK_BYTES), need,
                          &inlet->chunk);
}

/* Returns whether that completed a parcel. */
static bool store(struct hr_inlet *inlet, struct hr_bytes record)
{
    uint8_t *copy = inlet->chunk->data + inlet->chunk_used;
    if (record.size > 0)
        memcpy(copy, record.data, record.size);
    inlet->chunk_used += record.size;
    struct hr_parcel *parcel = inlet->parcel;
    parcel->records[parcel->count] = (struct hr_record){.data = copy, .size = record.size};
    struct hr_run run = {.chunk = inlet->chunk,
                         .first_place = inlet->records++,
                         .count = 1,
                         .anchor = copy,
                         .offset = inlet->bytes};
    hr_parcel_add_run(parcel, &pushed_shard, &run);
    inlet->bytes += record.size;

    const struct hr_plan *plan = &inlet->lane->source->plan;
    if (parcel->count < plan->parcel_records && inlet->records % plan->window_records != 0)
        return false;
    /* Kernels load past a record, and must not reach the next parcel while it is written. */
    inlet->chunk_used += HR_RECORD_SLACK_BYTES;
    hr_ring_push(&inlet->lane->ring, parcel);
    inlet->parcel = NULL;
    return true;
}

static enum hr_status push_locked(struct hr_inlet *inlet, struct hr_bytes record, bool *wake,
                                  struct hr_error *error)
{
    struct hr_lane *lane = inlet->lane;
    if (!inlet->last_parcel)
        return hr_fail(error, HR_INVALID, "a record was pushed after hr_pipeline_finish()");
    /* One slot of the ring is kept for the last parcel. */
    uint64_t pushed = hr_ring_pushed(&lane->ring);
    if (!inlet->parcel && (pushed >= atomic_load(&lane->parcels_allowed) ||
                           pushed - hr_ring_popped(&lane->ring) >= HR_RING_SLOTS - 1))
        return HR_TIMEOUT;

    enum hr_need need = pushed < atomic_load(&lane->parcels_needed) ? HR_NEED_NOW : HR_NEED_AHEAD;
    uint64_t ticket = hr_hunger_ticket(lane->source->scan.memory, need);
    enum hr_status status = make_room(inlet, record.size, need);
    if (status == HR_NO_MEMORY)
        return hr_fail_no_memory(error);
    uint64_t hunger = status == HR_LIMIT && need == HR_NEED_NOW ? ticket : 0;
    *wake = hunger != hr_hunger_get(&lane->hunger);
    hr_hunger_set(&lane->hunger, hunger);
    if (status != HR_OK)
        return HR_TIMEOUT;
    *wake |= store(inlet, record);
    return HR_OK;
}

enum hr_status hr_inlet_push(struct hr_inlet *inlet, struct hr_bytes record, bool *wake,
                             struct hr_error *error)
{
    uint64_t limit = inlet->lane->source->options->record_size_limit;
    if (record.size > limit)
        return hr_fail(error, HR_LIMIT,
                       "the pushed record has %zu bytes, but record_size_limit is %" PRIu64,
                       record.size, limit);
    pthread_mutex_lock(&inlet->lock);
    enum hr_status status = push_locked(inlet, record, wake, error);
    pthread_mutex_unlock(&inlet->lock);
    return status;
}

void hr_inlet_finish(struct hr_inlet *inlet)
{
    pthread_mutex_lock(&inlet->lock);
    if (inlet->last_parcel) {
        if (inlet->parcel)
            hr_ring_push(&inlet->lane->ring, inlet->parcel);
        hr_ring_push(&inlet->lane->ring, inlet->last_parcel);
        inlet->parcel = inlet->last_parcel = NULL;
        hr_hunger_set(&inlet->lane->hunger, 0);
    }
    pthread_mutex_unlock(&inlet->lock);
}

bool hr_inlet_is_hungry(const struct hr_inlet *inlet)
{
    const struct hr_lane *lane = inlet->lane;
    return hr_hunger_get(&lane->hunger) == hr_hunger_ticket(lane->source->scan.memory, HR_NEED_NOW);
}
