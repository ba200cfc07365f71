#include "io/arrow/buffers.h"

#include <inttypes.h>

#include "base/record.h"
#include "base/text.h"

/* A read takes about as long as moving so many more bytes. */
#define READ_COST_BYTES (16 * HR_KIB)

/* A compressed buffer starts with its size, or with this if it was left as it is. */
#define NOT_COMPRESSED UINT64_MAX

/* The most that one stored byte can become. */
enum { LZ4_RATIO_MAX = 256, ZSTD_RATIO_MAX = 32768 };

/* Padding, and validity buffers that are not needed, may be read along with so much else. */
enum { GAP_BYTES_MAX = 1024, GAP_SHARE_MAX = 8 };

/* The share of memory_limit that a buffer which is read out of order may be held in. */
enum { HELD_SHARE_MAX = 32 };

static const uint8_t nothing[HR_RECORD_SLACK_BYTES];

static uint32_t buffer_count(const struct hr_arrow_buffers *buffers)
{
    return buffers->level_count * HR_ARROW_ROLE_COUNT;
}

static struct hr_arrow_buffer *buffer_at(const struct hr_arrow_buffers *buffers, uint32_t index)
{
    return &buffers->levels[index / HR_ARROW_ROLE_COUNT].buffers[index % HR_ARROW_ROLE_COUNT];
}

/* ---- Locating ---- */

static void cover(struct hr_arrow_extent *all, struct hr_arrow_extent more)
{
    if (all->size && more.size) {
        uint64_t end = hr_max(all->offset + all->size, more.offset + more.size);
        all->offset = hr_min(all->offset, more.offset);
        all->size = end - all->offset;
    } else if (more.size) {
        *all = more;
    }
}

static enum hr_poll locate_buffer(struct hr_arrow_buffers *buffers,
                                  const struct hr_table_call *call, struct hr_arrow_buffer *buffer,
                                  uint64_t first, uint64_t count)
{
    const struct hr_arrow_batch *batch = &buffers->batch;
    if (count && hr_add_saturating(first, count) > batch->buffers.count)
        return hr_table_damage(call, "an Arrow batch has fewer buffers than its schema needs");
    *buffer = (struct hr_arrow_buffer){.first_part = (uint32_t)first,
                                       .part_count = (uint32_t)count,
                                       .fetch = buffer->fetch,
                                       .decompressed = buffer->decompressed};
    for (uint64_t part = 0; part < count; part++) {
        struct hr_arrow_extent extent = hr_arrow_extent_at(batch, first + part);
        if (extent.size && hr_add_saturating(extent.offset, extent.size) > batch->body_bytes)
            return hr_table_damage(call, "an Arrow buffer lies outside of its batch");
        extent.offset += batch->body_offset;
        cover(&buffer->stored, extent);
    }
    buffer->size = buffer->stored.size;
    buffer->whole = buffer->size || (count && batch->is_compressed) ? NULL : nothing;
    buffers->stored_bytes += buffer->stored.size;
    cover(&buffers->span, buffer->stored);
    return HR_POLL_DONE;
}

static enum hr_poll locate_level(struct hr_arrow_buffers *buffers, const struct hr_table_call *call,
                                 struct hr_arrow_level *level)
{
    const struct hr_arrow_batch *batch = &buffers->batch;
    const struct hr_arrow_array *array = level->array;
    bool is_view = array->layout == HR_ARROW_VIEW;
    if (array->node >= batch->nodes.count ||
        array->views_before + is_view > batch->variadic_counts.count)
        return hr_table_damage(call, "an Arrow batch has fewer arrays than its schema needs");
    struct hr_arrow_node node = hr_arrow_node_at(batch, array->node);
    level->length = node.length;
    level->has_nulls = node.null_count && array->layout != HR_ARROW_NULL;
    uint64_t first =
        hr_add_saturating(array->buffer, hr_arrow_variadic_total(batch, array->views_before));
    enum hr_poll step = HR_POLL_DONE;
    for (uint32_t role = 0; step == HR_POLL_DONE && role < HR_ARROW_ROLE_COUNT; role++) {
        uint64_t count = role < hr_arrow_buffer_count(array->layout);
        if (role == HR_ARROW_VALIDITY)
            count = level->has_nulls;
        if (role == HR_ARROW_STRINGS && is_view)
            count = hr_arrow_variadic_count(batch, array->views_before);
        step = locate_buffer(buffers, call, &level->buffers[role], hr_add_saturating(first, role),
                             count);
    }
    return step;
}

enum hr_poll hr_arrow_buffers_locate(struct hr_arrow_buffers *buffers,
                                     const struct hr_table_call *call,
                                     const struct hr_arrow_batch *batch,
                                     const struct hr_arrow_array *arrays, uint32_t count)
{
    enum hr_poll step = HR_POLL_DONE;
    if (!buffers->levels) {
        size_t size = count * sizeof *buffers->levels;
        if ((step = hr_table_reserve(call, &buffers->home, size, 0)) != HR_POLL_DONE)
            return step;
        buffers->levels = memset(buffers->home->data, 0, size);
        buffers->level_count = count;
    }
    buffers->batch = *batch;
    buffers->stored_bytes = 0;
    buffers->span = (struct hr_arrow_extent){0};
    for (uint32_t i = 0; step == HR_POLL_DONE && i < count; i++) {
        buffers->levels[i].array = &arrays[i];
        step = locate_level(buffers, call, &buffers->levels[i]);
    }
    if (step == HR_POLL_DONE && buffers->levels->length != batch->rows)
        return hr_table_damage(call, "it has %" PRIu64 " rows in an Arrow batch of %" PRIu64,
                               buffers->levels->length, batch->rows);
    return step;
}

/* ---- Loading ---- */

static enum hr_poll check_held_size(const struct hr_table_call *call, uint64_t size)
{
    if (size <= HR_ARROW_BUFFER_BYTES_MAX)
        return HR_POLL_DONE;
    return hr_table_damage(call, "%s of an Arrow buffer would be held at once, but the limit is %s",
                           hr_format_size(size).text,
                           hr_format_size(HR_ARROW_BUFFER_BYTES_MAX).text);
}

static struct hr_arrow_extent stored_part(const struct hr_arrow_buffers *buffers,
                                          const struct hr_arrow_buffer *buffer, uint32_t part)
{
    struct hr_arrow_extent extent = hr_arrow_extent_at(&buffers->batch, buffer->first_part + part);
    extent.offset =
        extent.size ? buffers->batch.body_offset + extent.offset - buffer->stored.offset : 0;
    return extent;
}

/* A part of a compressed buffer. */
struct packed_part {
    struct hr_bytes payload;
    uint64_t size;
    bool is_compressed;
    bool is_sound;
};

static struct packed_part open_part(const struct hr_arrow_buffers *buffers,
                                    const struct hr_arrow_buffer *buffer, const uint8_t *stored,
                                    uint32_t part)
{
    struct hr_arrow_extent extent = stored_part(buffers, buffer, part);
    if (extent.size < sizeof(uint64_t))
        return (struct packed_part){{nothing, 0}, .is_sound = extent.size == 0};
    uint64_t size = hr_load64(stored + extent.offset);
    struct hr_bytes payload = {stored + extent.offset + sizeof size, extent.size - sizeof size};
    if (size == NOT_COMPRESSED)
        return (struct packed_part){payload, payload.size, .is_sound = true};
    uint64_t ratio = buffers->batch.codec == HR_BLOCK_ZSTD ? ZSTD_RATIO_MAX : LZ4_RATIO_MAX;
    return (struct packed_part){payload, size, size > 0, size / ratio <= payload.size};
}

static enum hr_poll decompress(const struct hr_arrow_buffers *buffers,
                               struct hr_arrow_buffer *buffer, const struct hr_table_call *call,
                               const uint8_t *stored)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < buffer->part_count; i++) {
        struct packed_part part = open_part(buffers, buffer, stored, i);
        if (!part.is_sound)
            return hr_table_damage(call, "a compressed Arrow buffer declares an impossible size");
        size = hr_add_saturating(size, part.size);
    }
    size_t table_bytes = buffer->part_count * sizeof(struct hr_arrow_extent);
    enum hr_poll step = check_held_size(call, size);
    if (step == HR_POLL_DONE)
        step = hr_table_reserve(call, &buffer->decompressed, table_bytes + size, 0);
    if (step != HR_POLL_DONE)
        return step;
    struct hr_arrow_extent *extents = (struct hr_arrow_extent *)buffer->decompressed->data;
    uint8_t *out = buffer->decompressed->data + table_bytes;
    uint64_t used = 0;
    for (uint32_t i = 0; step == HR_POLL_DONE && i < buffer->part_count; i++) {
        struct packed_part part = open_part(buffers, buffer, stored, i);
        extents[i] = (struct hr_arrow_extent){used, part.size};
        if (part.is_compressed)
            step = hr_table_decompress(call, buffers->batch.codec, part.payload, out + used,
                                       part.size);
        else
            memcpy(out + used, part.payload.data, part.size);
        used += part.size;
    }
    if (step == HR_POLL_DONE) {
        buffer->whole = out;
        buffer->size = size;
    }
    return step;
}

static enum hr_poll fetch_whole(struct hr_fetch *fetch, const struct hr_table_call *call,
                                struct hr_arrow_extent extent, const uint8_t **data)
{
    struct hr_bytes bytes = {nothing, 0};
    enum hr_poll step = check_held_size(call, extent.size);
    if (step == HR_POLL_DONE && extent.size)
        step = hr_fetch_get(fetch, call, (struct hr_byte_range){extent.offset, extent.size, 0},
                            &bytes);
    *data = bytes.data;
    return step;
}

/* Whether one read serves all the buffers, and fetches little else. */
static bool is_read_at_once(const struct hr_arrow_buffers *buffers,
                            const struct hr_table_call *call)
{
    uint64_t stored_bytes = buffers->stored_bytes;
    return buffers->span.size <= stored_bytes + stored_bytes / GAP_SHARE_MAX + GAP_BYTES_MAX &&
           buffers->span.size <= call->ahead_bytes;
}

static enum hr_poll load_buffer(struct hr_arrow_buffers *buffers, struct hr_arrow_buffer *buffer,
                                const struct hr_table_call *call)
{
    const uint8_t *stored = NULL;
    enum hr_poll step = HR_POLL_DONE;
    if (buffer->stored.size && is_read_at_once(buffers, call)) {
        if ((step = fetch_whole(&buffers->span_fetch, call, buffers->span, &stored)) ==
            HR_POLL_DONE)
            stored += buffer->stored.offset - buffers->span.offset;
    } else if (buffers->batch.is_compressed) {
        step = fetch_whole(&buffer->fetch, call, buffer->stored, &stored);
    }
    if (step != HR_POLL_DONE)
        return step;
    if (!buffers->batch.is_compressed) {
        buffer->whole = stored;
        return HR_POLL_DONE;
    }
    if ((step = decompress(buffers, buffer, call, stored)) == HR_POLL_DONE)
        hr_fetch_clear(&buffer->fetch);
    return step;
}

static uint64_t needed_bytes(const struct hr_arrow_level *level, enum hr_arrow_role role)
{
    enum hr_arrow_layout layout = level->array->layout;
    if (role >= hr_arrow_buffer_count(layout) || level->length == 0)
        return 0;
    if (role == HR_ARROW_VALIDITY)
        return level->has_nulls ? hr_divide_up(level->length, 8) : 0;
    if (layout == HR_ARROW_BOOL)
        return hr_divide_up(level->length, 8);
    if (role == HR_ARROW_STRINGS && layout == HR_ARROW_BINARY)
        return 0;
    bool has_last_end = layout == HR_ARROW_LIST || layout == HR_ARROW_BINARY;
    return hr_multiply_saturating(hr_add_saturating(level->length, has_last_end),
                                  level->array->width);
}

static enum hr_poll check_sizes(struct hr_arrow_buffers *buffers, const struct hr_table_call *call)
{
    buffers->decoded_bytes = 0;
    for (uint32_t i = 0; i < buffer_count(buffers); i++) {
        const struct hr_arrow_level *level = &buffers->levels[i / HR_ARROW_ROLE_COUNT];
        uint64_t size = buffer_at(buffers, i)->size;
        if (size < needed_bytes(level, i % HR_ARROW_ROLE_COUNT))
            return hr_table_damage(
                call, "an Arrow buffer of %" PRIu64 " bytes is too small for %" PRIu64 " values",
                size, level->length);
        buffers->decoded_bytes += size;
    }
    return HR_POLL_DONE;
}

enum hr_poll hr_arrow_buffers_load(struct hr_arrow_buffers *buffers,
                                   const struct hr_table_call *call)
{
    /* The reads run side by side. Damage counts once it is sure to be the first. */
    bool is_waiting = false;
    for (uint32_t i = 0; i < buffer_count(buffers); i++) {
        struct hr_arrow_buffer *buffer = buffer_at(buffers, i);
        enum hr_poll step = buffer->whole ? HR_POLL_DONE : load_buffer(buffers, buffer, call);
        is_waiting |= step == HR_POLL_WAITING;
        if (step != HR_POLL_DONE && step != HR_POLL_WAITING)
            return is_waiting && step != HR_POLL_FAILED ? HR_POLL_WAITING : step;
    }
    return is_waiting ? HR_POLL_WAITING : check_sizes(buffers, call);
}

/* ---- Reading ---- */

struct hr_arrow_extent hr_arrow_buffer_part(const struct hr_arrow_buffers *buffers,
                                            const struct hr_arrow_buffer *buffer, uint32_t part)
{
    return buffers->batch.is_compressed
               ? ((const struct hr_arrow_extent *)buffer->decompressed->data)[part]
               : stored_part(buffers, buffer, part);
}

/* Its share of the column's read-ahead, so that all the buffers run out at about the same row. */
static uint64_t ahead_bytes(const struct hr_arrow_buffers *buffers,
                            const struct hr_arrow_buffer *buffer, const struct hr_table_call *call)
{
    uint64_t share =
        hr_multiply_saturating(call->ahead_bytes, buffer->size) / buffers->stored_bytes;
    return call->ahead_bytes ? hr_max(share, READ_COST_BYTES) : 0;
}

static bool can_hold(const struct hr_table_call *call, uint64_t size)
{
    struct hr_memory_usage usage = hr_memory_usage(call->memory);
    return size <= hr_min(usage.limit_bytes / HELD_SHARE_MAX, HR_ARROW_BUFFER_BYTES_MAX) &&
           usage.used_bytes + size <= usage.limit_bytes / 2;
}

/*
 * Views may point anywhere, as they may once their rows have been sorted. Then reading ahead is a
 * waste, and when the reads have cost more than the whole buffer would, it is held if there is
 * room.
 */
static struct hr_byte_range plan_read(const struct hr_arrow_buffers *buffers,
                                      struct hr_arrow_buffer *buffer,
                                      const struct hr_table_call *call, struct hr_byte_range range)
{
    const struct hr_fetch *fetch = &buffer->fetch;
    uint64_t fetch_end = fetch->offset + fetch->size;
    bool is_in_order = range.offset >= fetch->offset && range.offset <= fetch_end + READ_COST_BYTES;
    if (is_in_order && range.offset + range.size <= fetch_end && fetch->read.shard == call->shard)
        return range;
    uint64_t end = buffer->stored.offset + buffer->size;
    if (buffer->fetched_bytes > 2 * buffer->size && call->ahead_bytes &&
        can_hold(call, buffer->size))
        return (struct hr_byte_range){buffer->stored.offset, buffer->size, end};
    uint64_t size = range.size;
    if (is_in_order || !buffer->fetched_bytes)
        size = hr_max(size, ahead_bytes(buffers, buffer, call));
    range.ahead_end = hr_min(range.offset + size, end);
    uint64_t kept = is_in_order ? fetch_end - hr_min(range.offset, fetch_end) : 0;
    buffer->fetched_bytes += hr_max(size - hr_min(kept, size), READ_COST_BYTES);
    return range;
}

enum hr_poll hr_arrow_buffer_get(const struct hr_arrow_buffers *buffers,
                                 struct hr_arrow_buffer *buffer, const struct hr_table_call *call,
                                 struct hr_arrow_extent wanted, const uint8_t **data)
{
    enum hr_poll step = check_held_size(call, wanted.size);
    *data = buffer->whole ? buffer->whole + wanted.offset : nothing;
    if (step != HR_POLL_DONE || buffer->whole || !wanted.size)
        return step;
    struct hr_byte_range range = {buffer->stored.offset + wanted.offset, .size = wanted.size};
    if (!buffer->fetch.is_reading)
        range = plan_read(buffers, buffer, call, range);
    struct hr_bytes bytes;
    if ((step = hr_fetch_get(&buffer->fetch, call, range, &bytes)) != HR_POLL_DONE)
        return step;
    *data = bytes.data + (buffer->stored.offset + wanted.offset - range.offset);
    const struct hr_fetch *fetch = &buffer->fetch;
    if (fetch->offset <= buffer->stored.offset &&
        fetch->offset + fetch->size >= buffer->stored.offset + buffer->size)
        buffer->whole = *data - wanted.offset;
    return HR_POLL_DONE;
}

bool hr_arrow_buffers_busy(const struct hr_arrow_buffers *buffers)
{
    bool is_busy = hr_fetch_busy(&buffers->span_fetch);
    for (uint32_t i = 0; i < buffer_count(buffers); i++)
        is_busy |= hr_fetch_busy(&buffer_at(buffers, i)->fetch);
    return is_busy;
}

void hr_arrow_buffers_close(struct hr_arrow_buffers *buffers)
{
    for (uint32_t i = 0; i < buffer_count(buffers); i++) {
        hr_fetch_clear(&buffer_at(buffers, i)->fetch);
        hr_buffer_release(buffer_at(buffers, i)->decompressed);
    }
    hr_fetch_clear(&buffers->span_fetch);
    hr_buffer_release(buffers->home);
    *buffers = (struct hr_arrow_buffers){0};
}
