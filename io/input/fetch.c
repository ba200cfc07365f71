#include "io/input/fetch.h"

#include "base/numbers.h"

static unsigned position(const struct hr_fetch *fetch, unsigned age)
{
    return (fetch->first + age) % HR_FETCH_REMOTE_SLICES;
}

void hr_fetch_seek(struct hr_fetch *fetch, uint64_t offset)
{
    fetch->lead_bytes = offset % HR_READ_ALIGNMENT;
    fetch->next_offset = offset - fetch->lead_bytes;
}

uint64_t hr_fetch_offset(const struct hr_fetch *fetch)
{
    const struct hr_read_slice *oldest = &fetch->slices[fetch->first];
    return oldest->read.offset + (uint64_t)(oldest->data - oldest->read.data);
}

static bool has_passed_goal(const struct hr_fetch *fetch)
{
    return fetch->goal_offset && fetch->next_offset >= fetch->goal_offset;
}

/* Past the goal slices start small and double, since little more is likely to be needed. */
static uint64_t wanted_bytes(const struct hr_fetch *fetch)
{
    if (!fetch->goal_offset)
        return UINT64_MAX;
    return hr_round_up(has_passed_goal(fetch) ? fetch->next_offset - fetch->goal_offset + 1
                                              : fetch->goal_offset - fetch->next_offset,
                       HR_READ_ALIGNMENT);
}

bool hr_fetch_submitted_all(const struct hr_fetch *fetch)
{
    return fetch->next_offset > 0 && fetch->next_offset >= fetch->shard->size_bytes;
}

bool hr_fetch_wants_more(const struct hr_fetch *fetch, uint64_t remote_ahead_bytes)
{
    if (hr_fetch_submitted_all(fetch))
        return false;
    if (!fetch->count || has_passed_goal(fetch))
        return !fetch->count;
    if (!fetch->shard->storage->has_latency)
        return fetch->slow_slices && fetch->count < HR_FETCH_SLICES;
    return fetch->count < HR_FETCH_REMOTE_SLICES &&
           fetch->next_offset - hr_fetch_offset(fetch) < remote_ahead_bytes;
}

const struct hr_read_slice *hr_fetch_slice(const struct hr_fetch *fetch, unsigned age)
{
    return age < fetch->count ? &fetch->slices[position(fetch, age)] : NULL;
}

void hr_fetch_submit(struct hr_fetch *fetch, struct hr_reader *reader, struct hr_buffer *buffer,
                     uint8_t *data, size_t room)
{
    struct hr_read_slice *slice = &fetch->slices[position(fetch, fetch->count++)];
    room = hr_min(room, wanted_bytes(fetch));
    size_t size = hr_min(room, fetch->shard->size_bytes - fetch->next_offset);
    *slice = (struct hr_read_slice){
        .read = {.shard = fetch->shard,
                 .buffer = buffer,
                 .data = data,
                 .offset = fetch->next_offset,
                 .size = hr_round_up(hr_max(size, 1), HR_READ_ALIGNMENT)},
        .data = data + fetch->lead_bytes,
        .size = size - fetch->lead_bytes,
    };
    fetch->lead_bytes = 0;
    hr_buffer_retain(buffer);
    fetch->next_offset += slice->read.size;
    hr_reader_submit(reader, &slice->read);
}

void hr_fetch_launch(struct hr_fetch *fetch, struct hr_reader *reader, unsigned submitted)
{
    hr_reader_advance(reader);
    /* The kernel's own read-ahead makes some slices of a cold file come at once. */
    if (hr_fetch_busy(fetch))
        fetch->slow_slices = 2 * HR_FETCH_SLICES;
    else
        fetch->slow_slices -= (unsigned)hr_min(fetch->slow_slices, submitted);
}

struct hr_read_slice *hr_fetch_arrived(struct hr_fetch *fetch)
{
    struct hr_read_slice *oldest = &fetch->slices[fetch->first];
    return fetch->count && oldest->read.done ? oldest : NULL;
}

static void drop_oldest(struct hr_fetch *fetch)
{
    hr_buffer_release(fetch->slices[fetch->first].read.buffer);
    fetch->first = position(fetch, 1);
    fetch->count--;
}

void hr_fetch_consume(struct hr_fetch *fetch, size_t size)
{
    struct hr_read_slice *oldest = &fetch->slices[fetch->first];
    oldest->data += size;
    oldest->size -= size;
    if (!oldest->size)
        drop_oldest(fetch);
}

bool hr_fetch_busy(const struct hr_fetch *fetch)
{
    for (unsigned age = 0; age < fetch->count; age++) {
        if (!fetch->slices[position(fetch, age)].read.done)
            return true;
    }
    return false;
}

void hr_fetch_clear(struct hr_fetch *fetch)
{
    while (fetch->count)
        drop_oldest(fetch);
}
