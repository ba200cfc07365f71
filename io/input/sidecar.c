#include "io/input/sidecar.h"

#include "base/error.h"
#include "base/numbers.h"

#define WINDOW_BYTES (64 * HR_KIB)

void hr_sidecar_start(struct hr_sidecar *sidecar, const struct hr_shard *file)
{
    hr_buffer_release(sidecar->buffer);
    *sidecar = (struct hr_sidecar){.file = file};
}

bool hr_sidecar_look(struct hr_sidecar *sidecar, uint64_t offset, size_t size,
                     struct hr_bytes *bytes)
{
    const struct hr_read *read = &sidecar->read;
    uint64_t end = hr_min(read->offset + read->size, sidecar->file->size_bytes);
    sidecar->wanted_offset = offset;
    if (!read->done || read->failure || offset < read->offset || offset + size > end)
        return false;
    *bytes = (struct hr_bytes){read->data + (offset - read->offset), end - offset};
    return true;
}

enum hr_poll hr_sidecar_load(struct hr_sidecar *sidecar, struct hr_reader *reader,
                             struct hr_memory *memory, enum hr_need need, struct hr_error *error)
{
    if (hr_sidecar_busy(sidecar))
        return HR_POLL_WAITING;
    if (sidecar->read.failure) {
        (void)hr_read_explain(&sidecar->read, error);
        return HR_POLL_FAILED;
    }
    enum hr_status status = sidecar->buffer ? HR_OK
                                            : hr_memory_take(memory, HR_POOL_READ, WINDOW_BYTES,
                                                             need, &sidecar->buffer);
    if (status == HR_LIMIT)
        return HR_POLL_NO_ROOM;
    if (status != HR_OK) {
        (void)hr_fail_no_memory(error);
        return HR_POLL_FAILED;
    }
    sidecar->read = (struct hr_read){.shard = sidecar->file,
                                     .buffer = sidecar->buffer,
                                     .data = sidecar->buffer->data,
                                     .offset = sidecar->wanted_offset -
                                               sidecar->wanted_offset % HR_READ_ALIGNMENT,
                                     .size = WINDOW_BYTES};
    hr_reader_submit(reader, &sidecar->read);
    hr_reader_advance(reader);
    return hr_sidecar_busy(sidecar) ? HR_POLL_WAITING : HR_POLL_MOVED;
}
