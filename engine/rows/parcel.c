#include "engine/rows/parcel.h"

#include <string.h>

#include "base/error.h"
#include "engine/source/warnings.h"

size_t hr_parcel_bytes(uint32_t capacity)
{
    return sizeof(struct hr_parcel) + capacity * (sizeof(struct hr_record) + sizeof(uint32_t));
}

struct hr_parcel *hr_parcel_init(struct hr_buffer *home, uint32_t capacity)
{
    struct hr_parcel *parcel = (struct hr_parcel *)home->data;
    *parcel = (struct hr_parcel){
        .home = home,
        .runs = parcel->inline_runs,
        .run_capacity = HR_PARCEL_INLINE_RUNS,
        .arena = {.memory = home->memory, .pool = HR_POOL_WORK, .is_kept_long = true},
        .landmarks.arena = {.memory = home->memory, .pool = HR_POOL_WORK, .need = HR_NEED_AHEAD},
        .lengths = (uint32_t *)(parcel->records + capacity),
    };
    return parcel;
}

void hr_parcel_clear(struct hr_parcel *parcel)
{
    for (uint32_t i = 0; i < parcel->run_count; i++)
        hr_buffer_release(parcel->runs[i].run.chunk);
    hr_skip_list_clear(&parcel->skips);
    hr_arena_release(&parcel->arena);
    hr_arena_release(&parcel->landmarks.arena);
    hr_buffer_release(parcel->grown_runs);
}

enum hr_status hr_parcel_reserve_run(struct hr_parcel *parcel, enum hr_need need)
{
    if (parcel->run_count < parcel->run_capacity)
        return HR_OK;
    size_t size = parcel->run_count * sizeof *parcel->runs;
    struct hr_buffer *grown;
    enum hr_status status =
        hr_memory_take(parcel->home->memory, HR_POOL_WORK, 2 * size, need, &grown);
    if (status != HR_OK)
        return status;
    parcel->runs = memcpy(grown->data, parcel->runs, size);
    parcel->run_capacity = (uint32_t)(grown->size / sizeof *parcel->runs);
    hr_buffer_release(parcel->grown_runs);
    parcel->grown_runs = grown;
    return HR_OK;
}

static bool continues(const struct hr_parcel_run *last, const struct hr_shard *shard,
                      const struct hr_run *run)
{
    return last->shard == shard && last->run.chunk == run->chunk &&
           last->run.first_place + last->run.count == run->first_place &&
           (!run->anchor ||
            last->run.offset + (uint64_t)(run->anchor - last->run.anchor) == run->offset);
}

void hr_parcel_add_run(struct hr_parcel *parcel, const struct hr_shard *shard,
                       const struct hr_run *run)
{
    if (run->count == 0)
        return;
    if (parcel->run_count > 0 && continues(&parcel->runs[parcel->run_count - 1], shard, run)) {
        parcel->runs[parcel->run_count - 1].run.count += run->count;
    } else {
        /* An empty record can be found before anything has been read. */
        if (run->chunk)
            hr_buffer_retain(run->chunk);
        parcel->runs[parcel->run_count++] =
            (struct hr_parcel_run){.run = *run, .shard = shard, .first_index = parcel->count};
    }
    const struct hr_record *first = &parcel->records[parcel->count];
    const struct hr_record *last = first + run->count - 1;
    parcel->bytes += (uint64_t)(last->data - first->data) + last->size;
    parcel->count += run->count;
}

bool hr_parcel_add_damage(struct hr_parcel *parcel, const struct hr_shard *shard, uint64_t place,
                          const struct hr_error *damage)
{
    const struct hr_skip *skip = hr_skip_list_add(&parcel->skips, damage);
    if (!skip)
        return false;
    parcel->runs[parcel->run_count++] = (struct hr_parcel_run){
        .run.first_place = place, .shard = shard, .skip = skip, .first_index = parcel->count};
    parcel->records[parcel->count++] = (struct hr_record){0};
    return true;
}

enum hr_status hr_parcel_prepare(struct hr_parcel *parcel, struct hr_preparer *preparer,
                                 enum hr_need need, struct hr_error *error)
{
    const struct hr_source *source = parcel->source;
    struct hr_parcel_run *run = &parcel->runs[parcel->run_count - 1];
    uint32_t first = parcel->prepared;
    bool maps = source->preparation->map.function != NULL;
    struct hr_prepared prepared =
        hr_source_places(source, (uint64_t)(run->shard - source->shards.items),
                         hr_row_place((hr_row)parcel + first, run),
                         maps ? hr_plan_key(&source->plan, parcel->start.epoch, HR_KEY_MAP) : 0);
    prepared.records = parcel->records + first;
    prepared.count = hr_min(parcel->count - first, maps ? HR_MAPPED_RECORDS_MAX : UINT32_MAX);
    prepared.arena = &parcel->arena;
    prepared.lengths = parcel->lengths + first;
    prepared.landmarks = &parcel->landmarks;
    parcel->arena.need = need;
    enum hr_status status = hr_prepare(preparer, &prepared, error);
    if (prepared.seems_formatted)
        hr_warn_of_formatted_text(source, run->shard);
    if (parcel->arena.no_room)
        return status;
    parcel->prepared += (uint32_t)prepared.count;
    for (size_t i = 0; (maps || source->filter) && i < prepared.count; i++) {
        const struct hr_parts *parts = hr_record_parts(prepared.records[i]);
        parcel->filtered += prepared.records[i].kind == HR_RECORD_FILTERED;
        parcel->extra_records += parts ? parts->count - 1 : 0;
    }
    if (status != HR_OK) {
        hr_row_locate((hr_row)parcel + parcel->prepared, error);
        parcel->count = parcel->prepared;
    }
    run->keeps_chunk = run->keeps_chunk || hr_records_keep_stored(prepared.records, prepared.count);
    if (parcel->prepared == parcel->count && !run->keeps_chunk) {
        hr_buffer_release(run->run.chunk);
        run->run.chunk = NULL;
    }
    return status;
}

uint64_t hr_parcel_held_bytes(const struct hr_parcel *parcel)
{
    bool keeps_stored = parcel->prepared == 0;
    for (uint32_t i = 0; i < parcel->run_count && !keeps_stored; i++)
        keeps_stored = parcel->runs[i].keeps_chunk;
    return parcel->arena.taken_bytes + (keeps_stored ? parcel->bytes : 0);
}

void hr_parcel_compact(struct hr_parcel *parcel, uint8_t *room)
{
    struct hr_run *run = &parcel->runs->run;
    /* The rows of a table cannot be moved, nor what prepared records point to. */
    if (parcel->run_count != 1 || !run->chunk || !run->anchor || parcel->arena.last)
        return;
    const struct hr_record *last = &parcel->records[parcel->count - 1];
    const uint8_t *start = parcel->records->data;
    size_t size = (size_t)(last->data + last->size - start);
    if (size + HR_RECORD_SLACK_BYTES > (size_t)(parcel->home->data + parcel->home->size - room))
        return;
    memcpy(room, start, size);
    for (uint32_t i = 0; i < parcel->count; i++)
        parcel->records[i].data = room + (parcel->records[i].data - start);
    run->offset += (uint64_t)(start - run->anchor);
    run->anchor = room;
    hr_buffer_release(run->chunk);
    run->chunk = NULL;
}

const struct hr_parcel_run *hr_row_run(hr_row row)
{
    const struct hr_parcel *parcel = hr_row_parcel(row);
    const struct hr_parcel_run *run = parcel->runs;
    for (uint32_t left = parcel->run_count; left > 1; left -= left / 2)
        run += run[left / 2].first_index <= hr_row_index(row) ? left / 2 : 0;
    return run;
}

const struct hr_skip *hr_row_damage(hr_row row)
{
    return hr_row_run(row)->skip;
}

void hr_row_locate(hr_row row, struct hr_error *error)
{
    const struct hr_parcel_run *found = hr_row_run(row);
    const struct hr_run *run = &found->run;
    hr_shard_locate(found->shard, hr_row_place(row, found),
                    run->anchor ? (int64_t)run->offset +
                                      (hr_record_as_stored(hr_row_record(row)).data - run->anchor)
                                : -1,
                    error);
}
