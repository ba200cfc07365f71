#include "engine/run/inlet.h"

#include <inttypes.h>

#include "base/error.h"

#define CHUNK_BYTES (128 * HR_KIB)
#define RING_SLOTS 64
#define AHEAD_RECORDS 2048

static const struct hr_shard pushed_shard = {.path = "pushed records"};

void hr_inlet_plan(struct hr_source *source, uint64_t batch_size, struct hr_memory *memory)
{
    const struct hr_source_settings *settings = source->settings;
    bool shuffled = settings->order.shuffle != HR_SHUFFLE_NONE;
    uint64_t window = shuffled ? hr_buffer_records(settings->order.buffer, 1) : batch_size;
    uint32_t parcel_records = (uint32_t)hr_min(window, HR_PARCEL_RECORDS_MAX);
    *source = (struct hr_source){
        .settings = settings,
        .first_record_bytes = HR_KIB,
        .record_bytes = HR_KIB,
        .decoded_bytes = UINT64_MAX,
        .scan = {.memory = memory, .record_size_limit = settings->scan.record_size_limit},
        .plan = {.shuffle = shuffled ? HR_SHUFFLE_STREAM : HR_SHUFFLE_NONE,
                 .seed = settings->order.seed,
                 .splits = 1,
                 .epochs = 1,
                 .sizes.window_records = shuffled ? window : 1,
                 .strands = 1,
                 .turn_records = 1},
        .portions = {.parcel_records = parcel_records,
                     .usual_parcel_records = parcel_records,
                     .parcel_bytes_max = UINT64_MAX,
                     .strand_lanes = 1,
                     .segments_are_whole = true,
                     .ring_slots = RING_SLOTS,
                     .rows_ahead = window + hr_max(window / 2, AHEAD_RECORDS)},
    };
}

enum hr_status hr_inlet_open(struct hr_inlet *inlet, struct hr_lane *lane, uint64_t batch_size,
                             struct hr_error *error)
{
    const struct hr_source *source = lane->config.source;
    bool shuffled = hr_plan_shuffles_windows(&source->plan);
    *inlet = (struct hr_inlet){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .lane = lane,
                               .flush_records =
                                   shuffled ? source->plan.sizes.window_records : batch_size};
    hr_lane_claim(lane);
    enum hr_status status =
        hr_window_create_parcel(source->scan.memory, 0, HR_NEED_NOW, &inlet->last);
    if (status != HR_OK)
        return hr_fail(error, status, "there is no memory to start with; raise memory_limit");
    inlet->last->parcel->ends_epoch = true;
    return HR_OK;
}

void hr_inlet_close(struct hr_inlet *inlet)
{
    hr_window_release(inlet->filling);
    hr_window_release(inlet->last);
    hr_buffer_release(inlet->chunk);
}

static enum hr_status make_room(struct hr_inlet *inlet, size_t size, enum hr_need need)
{
    const struct hr_source *source = inlet->lane->config.source;
    enum hr_status status = HR_OK;
    if (!inlet->filling)
        status = hr_window_create_parcel(source->scan.memory, source->portions.parcel_records, need,
                                         &inlet->filling);
    if (status == HR_OK)
        status = hr_parcel_reserve_run(inlet->filling->parcel, need);
    size += HR_RECORD_SLACK_BYTES;
    if (status != HR_OK || (inlet->chunk && inlet->chunk->size - inlet->chunk_used >= size))
        return status;
    hr_buffer_release(inlet->chunk);
    inlet->chunk_used = 0;
    return hr_memory_take(source->scan.memory, HR_POOL_READ, hr_max(size, CHUNK_BYTES), need,
                          &inlet->chunk);
}

static enum hr_push_result store(struct hr_inlet *inlet, struct hr_bytes record)
{
    uint8_t *copy = inlet->chunk->data + inlet->chunk_used;
    if (record.size > 0)
        memcpy(copy, record.data, record.size);
    inlet->chunk_used += record.size;
    struct hr_parcel *parcel = inlet->filling->parcel;
    parcel->records[parcel->count] = (struct hr_record){.data = copy, .size = record.size};
    struct hr_run run = {.chunk = inlet->chunk,
                         .first_place = inlet->records++,
                         .count = 1,
                         .anchor = copy,
                         .offset = inlet->bytes};
    hr_parcel_add_run(parcel, &pushed_shard, &run);
    inlet->bytes += record.size;

    if (parcel->count < inlet->lane->config.source->portions.parcel_records &&
        inlet->records % inlet->flush_records != 0)
        return HR_PUSH_STORED;
    /* Kernels load past a record, and must not reach the next parcel while it is written. */
    inlet->chunk_used += HR_RECORD_SLACK_BYTES;
    hr_lane_push(inlet->lane, inlet->filling);
    inlet->filling = NULL;
    return HR_PUSH_COMPLETED;
}

static enum hr_push_result push_locked(struct hr_inlet *inlet, struct hr_bytes record,
                                       struct hr_error *error)
{
    struct hr_lane *lane = inlet->lane;
    if (!inlet->last) {
        hr_error_set(error, HR_INVALID, "a record was pushed after hr_pipeline_finish()");
        return HR_PUSH_FAILED;
    }
    /* One slot of the ring is kept for the last parcel. */
    uint64_t pushed = hr_ring_pushed(&lane->ring);
    if (!inlet->filling && (pushed >= atomic_load(&lane->parcels_allowed) ||
                            pushed - hr_ring_popped(&lane->ring) >= RING_SLOTS - 1))
        return HR_PUSH_FULL;

    enum hr_need need = pushed < atomic_load(&lane->parcels_needed) ? HR_NEED_NOW : HR_NEED_AHEAD;
    enum hr_status status = make_room(inlet, record.size, need);
    if (status == HR_LIMIT)
        return need == HR_NEED_NOW ? HR_PUSH_NO_ROOM : HR_PUSH_FULL;
    if (status == HR_OK)
        return store(inlet, record);
    (void)hr_fail_no_memory(error);
    return HR_PUSH_FAILED;
}

enum hr_push_result hr_inlet_push(struct hr_inlet *inlet, struct hr_bytes record,
                                  struct hr_error *error)
{
    uint64_t limit = inlet->lane->config.source->scan.record_size_limit;
    if (record.size > limit) {
        hr_error_set(error, HR_LIMIT,
                     "the pushed record has %zu bytes, but record_size_limit is %" PRIu64,
                     record.size, limit);
        return HR_PUSH_FAILED;
    }
    pthread_mutex_lock(&inlet->lock);
    enum hr_push_result result = push_locked(inlet, record, error);
    pthread_mutex_unlock(&inlet->lock);
    return result;
}

void hr_inlet_finish(struct hr_inlet *inlet)
{
    pthread_mutex_lock(&inlet->lock);
    if (inlet->last) {
        if (inlet->filling)
            hr_lane_push(inlet->lane, inlet->filling);
        hr_lane_push(inlet->lane, inlet->last);
        inlet->filling = inlet->last = NULL;
    }
    pthread_mutex_unlock(&inlet->lock);
}
