#include "engine/rows/parcel.h"

#include <string.h>

#include "base/error.h"

enum hr_status hr_parcel_create(struct hr_memory *memory, uint32_t capacity, enum hr_need need,
                                struct hr_parcel **parcel)
{
    struct hr_buffer *home;
    size_t lengths_at = sizeof **parcel + capacity * sizeof(struct hr_record);
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, lengths_at + capacity * sizeof(uint32_t), need, &home);
    if (status != HR_OK)
        return status;
    *parcel = (struct hr_parcel *)home->data;
    **parcel = (struct hr_parcel){
        .home = home,
        .references = 1,
        .runs = (*parcel)->inline_runs,
        .run_capacity = HR_PARCEL_INLINE_RUNS,
        .lengths = (uint32_t *)(home->data + lengths_at),
    };
    return HR_OK;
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
           last->run.offset + (uint64_t)(run->anchor - last->run.anchor) == run->offset;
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
            (struct hr_parcel_run){*run, shard, NULL, parcel->count};
    }
    parcel->count += run->count;
}

bool hr_parcel_add_damage(struct hr_parcel *parcel, const struct hr_shard *shard,
                          const struct hr_error *damage)
{
    const struct hr_skip *skip = hr_skip_list_add(&parcel->skips, damage);
    if (!skip)
        return false;
    parcel->runs[parcel->run_count++] =
        (struct hr_parcel_run){.shard = shard, .skip = skip, .first_index = parcel->count};
    parcel->records[parcel->count++] = (struct hr_record){0};
    return true;
}

static const struct hr_parcel_run *run_of(const struct hr_parcel *parcel, uint32_t index)
{
    const struct hr_parcel_run *run = &parcel->runs[parcel->run_count - 1];
    while (run->first_index > index)
        run--;
    return run;
}

const struct hr_skip *hr_parcel_skip(const struct hr_parcel *parcel, uint32_t index)
{
    return run_of(parcel, index)->skip;
}

void hr_parcel_locate(const struct hr_parcel *parcel, uint32_t index, struct hr_error *error)
{
    const struct hr_parcel_run *found = run_of(parcel, index);
    hr_error_locate(error, found->shard->path,
                    (int64_t)(found->run.first_place + index - found->first_index),
                    (int64_t)found->run.offset + (parcel->records[index].data - found->run.anchor));
}

void hr_parcel_release(struct hr_parcel *parcel)
{
    if (!parcel || !hr_drop(&parcel->references))
        return;
    for (uint32_t i = 0; i < parcel->run_count; i++)
        hr_buffer_release(parcel->runs[i].run.chunk);
    hr_skip_list_clear(&parcel->skips);
    hr_buffer_release(parcel->grown_runs);
    hr_buffer_release(parcel->home);
}
