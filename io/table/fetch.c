#include "io/table/fetch.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/record.h"
#include "base/text.h"
#include "io/format/choice.h"
#include "io/read/descriptors.h"
#include "io/table/catalog.h"

/* Beyond this, a wrong guess at a footer's size costs more than a second request does. */
#define GUESSED_FOOTER_BYTES_MAX (4 * HR_MIB)

enum hr_status hr_table_explain(enum hr_poll step, const struct hr_table_call *call)
{
    if (step == HR_POLL_NO_ROOM) {
        struct hr_memory_usage usage = hr_memory_usage(call->memory);
        hr_error_set(call->error, HR_LIMIT,
                     "its metadata needs %s more, but memory_limit is %s; raise that option",
                     hr_format_size(usage.refused_bytes).text,
                     hr_format_size(usage.limit_bytes).text);
    }
    if (!*call->error->shard)
        hr_error_locate(call->error, call->shard->path, -1, -1);
    return call->error->status;
}

enum hr_poll hr_table_blame_stranger(const struct hr_format *format,
                                     const struct hr_table_call *call, struct hr_bytes head)
{
    const struct hr_format *other = hr_format_detect(head.data, head.size);
    const struct hr_codec *codec = other ? NULL : hr_codec_detect(head);
    if (codec)
        return hr_table_damage(call,
                               "it is compressed with %s as a whole, but %s must be read out of "
                               "order; decompress it first",
                               codec->name, format->title);
    /* Skipping such a shard as damage might quietly leave out half of a dataset. */
    if (other && other != format) {
        hr_error_set(call->error, HR_MISMATCH,
                     "its format is %s, where %s is expected; the shards of one source must have "
                     "one format, so leave one kind out",
                     other->title, format->title);
        return HR_POLL_FAILED;
    }
    struct hr_head whole = {head, call->shard->path, call->shard->size_bytes,
                            .options = &(struct hr_format_options){0}};
    if (other || !hr_format_blame_foreign(format, &whole, call->error))
        hr_error_set(call->error, HR_DAMAGED, "it is binary data that is not %s; leave it out",
                     format->title);
    return HR_POLL_DAMAGE;
}

static enum hr_poll take(const struct hr_table_call *call, uint64_t size, struct hr_buffer **buffer)
{
    enum hr_status status =
        hr_memory_take(call->memory, HR_POOL_READ, hr_add_saturating(size, HR_RECORD_SLACK_BYTES),
                       call->need, buffer);
    if (status == HR_OK || status == HR_LIMIT)
        return status == HR_OK ? HR_POLL_DONE : HR_POLL_NO_ROOM;
    (void)hr_fail_no_memory(call->error);
    return HR_POLL_FAILED;
}

enum hr_poll hr_table_reserve(const struct hr_table_call *call, struct hr_buffer **buffer,
                              uint64_t size, uint64_t kept_bytes)
{
    if (*buffer && size <= (*buffer)->size - HR_RECORD_SLACK_BYTES)
        return HR_POLL_DONE;
    if (!*buffer || kept_bytes == 0) {
        hr_buffer_release(*buffer);
        return take(call, size, buffer);
    }
    /* A buffer that keeps its bytes is being appended to, so it grows by halves. */
    struct hr_buffer *grown;
    enum hr_poll step = take(call, hr_max(size, kept_bytes + kept_bytes / 2), &grown);
    if (step == HR_POLL_DONE) {
        memcpy(grown->data, (*buffer)->data, kept_bytes);
        hr_buffer_release(*buffer);
        *buffer = grown;
    }
    return step;
}

enum hr_poll hr_table_decompress(const struct hr_table_call *call, enum hr_block_codec codec,
                                 struct hr_bytes stored, uint8_t *out, size_t size)
{
    uint64_t start_ns = hr_now_ns();
    enum hr_status status = hr_block_decode(
        call->decoder, call->need, (struct hr_block){codec, stored, out, size}, call->error);
    struct hr_io_counters *counters = hr_reader_counters(call->storage);
    hr_counter_add(&counters->decompress_ns, hr_now_ns() - start_ns);
    hr_counter_add(&counters->decoded_bytes, status == HR_OK ? size : 0);
    return status == HR_OK        ? HR_POLL_DONE
           : status == HR_LIMIT   ? HR_POLL_NO_ROOM
           : status == HR_DAMAGED ? HR_POLL_DAMAGE
                                  : HR_POLL_FAILED;
}

/* ---- Fetching ---- */

/* Move what it has of the range to a buffer of the right size, and ask for the rest. */
static enum hr_poll start_read(struct hr_fetch *fetch, const struct hr_table_call *call,
                               struct hr_byte_range range)
{
    uint64_t alignment = hr_reader_descriptors(call->storage)->direct ? HR_READ_ALIGNMENT : 1;
    uint64_t start = range.offset - range.offset % alignment;
    uint64_t end = hr_clamp(range.ahead_end, range.offset + range.size, call->shard->size_bytes);
    uint64_t size = hr_round_up(end, alignment) - start;
    bool overlaps = fetch->read.shard == call->shard && start >= fetch->offset &&
                    start < fetch->offset + fetch->size;
    uint64_t kept = overlaps ? (fetch->offset + fetch->size - start) / alignment * alignment : 0;
    if (kept == 0)
        hr_fetch_clear(fetch);

    struct hr_buffer *old = fetch->read.buffer;
    struct hr_buffer *buffer = old;
    bool fits = old && size <= old->size - HR_RECORD_SLACK_BYTES && old->size <= 2 * size;
    enum hr_poll step = fits ? HR_POLL_DONE : take(call, size, &buffer);
    if (step != HR_POLL_DONE)
        return step;
    if (old)
        memmove(buffer->data, old->data + (start - fetch->offset), kept);
    if (!fits)
        hr_buffer_release(old);
    *fetch = (struct hr_fetch){
        {call->shard, buffer, buffer->data + kept, start + kept, .size = size - kept},
        .is_reading = true,
        .offset = start,
        .size = kept};
    hr_reader_submit(call->storage, &fetch->read);
    return HR_POLL_WAITING;
}

enum hr_poll hr_fetch_get(struct hr_fetch *fetch, const struct hr_table_call *call,
                          struct hr_byte_range range, struct hr_bytes *bytes)
{
    static const uint8_t nothing[HR_RECORD_SLACK_BYTES];
    if (hr_fetch_busy(fetch))
        return HR_POLL_WAITING;
    if (fetch->is_reading) {
        fetch->is_reading = false;
        if (fetch->read.failure) {
            (void)hr_read_explain(&fetch->read, call->error);
            return HR_POLL_FAILED;
        }
        fetch->size =
            hr_min(fetch->size + fetch->read.size, fetch->read.shard->size_bytes - fetch->offset);
    }
    uint64_t end = hr_add_saturating(range.offset, range.size);
    if (end > call->shard->size_bytes)
        return hr_table_damage(
            call, "data is declared up to offset %" PRIu64 ", but the file has %" PRIu64 " bytes",
            end, call->shard->size_bytes);
    if (fetch->read.shard == call->shard && range.offset >= fetch->offset &&
        end <= fetch->offset + fetch->size) {
        uint64_t lead = range.offset - fetch->offset;
        *bytes = (struct hr_bytes){fetch->read.buffer->data + lead, fetch->size - lead};
        return HR_POLL_DONE;
    }
    *bytes = (struct hr_bytes){nothing, 0};
    return range.size ? start_read(fetch, call, range) : HR_POLL_DONE;
}

enum hr_poll hr_fetch_wait(struct hr_fetch *fetch, const struct hr_table_call *call,
                           struct hr_byte_range range, struct hr_bytes *bytes)
{
    enum hr_poll step;
    while ((step = hr_fetch_get(fetch, call, range, bytes)) == HR_POLL_WAITING)
        hr_reader_wait(call->storage);
    return step;
}

enum hr_poll hr_fetch_tail(struct hr_fetch *fetch, const struct hr_table_call *call, uint64_t size,
                           struct hr_bytes *bytes)
{
    uint64_t file_bytes = call->shard->size_bytes;
    uint64_t usual = call->shard->storage->has_latency ? hr_catalog_footer_bytes(call->catalog) : 0;
    uint64_t most =
        hr_min(GUESSED_FOOTER_BYTES_MAX, hr_memory_usage(call->memory).limit_bytes / 64);
    uint64_t taken = hr_min(size + hr_min(usual + usual / 4, most), file_bytes);
    enum hr_poll step = hr_fetch_wait(
        fetch, call, (struct hr_byte_range){file_bytes - taken, .size = taken}, bytes);
    if (step == HR_POLL_DONE)
        *bytes = (struct hr_bytes){bytes->data + (taken - size), size};
    return step;
}

void hr_fetch_clear(struct hr_fetch *fetch)
{
    hr_buffer_release(fetch->read.buffer);
    *fetch = (struct hr_fetch){0};
}
