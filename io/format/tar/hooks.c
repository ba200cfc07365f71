/* The work on a tar archive that spans samples: checking their order, and following links. */
#include <stdlib.h>

#include "io/format/tar/keys.h"
#include "io/format/tar/links.h"

struct archive {
    struct hr_tar_keys keys;
    struct hr_tar_links *links; /* It is large, so it is NULL until the first link. */
};

/* NULL without memory. */
static struct archive *archive_of(struct hr_scan *scan)
{
    if (!scan->state)
        scan->state = calloc(1, sizeof(struct archive));
    return scan->state;
}

static enum hr_poll note_key(struct hr_scan *scan, struct hr_bytes sample, uint64_t place,
                             uint64_t offset, struct hr_error *cause)
{
    /* The scan that made the index has checked the order. */
    if (scan->has_sought)
        return HR_POLL_DONE;
    struct archive *archive = archive_of(scan);
    enum hr_status status = archive ? hr_tar_keys_note(&archive->keys, sample, place, offset,
                                                       scan->input.config.memory, scan->need, cause)
                                    : HR_NO_MEMORY;
    if (status == HR_OK || status == HR_LIMIT)
        return status == HR_OK ? HR_POLL_DONE : HR_POLL_NO_ROOM;
    if (status == HR_NO_MEMORY)
        (void)hr_fail_no_memory(cause);
    hr_error_locate(cause, scan->input.shard->path, (int64_t)place, (int64_t)offset);
    return HR_POLL_FAILED;
}

static enum hr_poll check(struct hr_scan *scan, const struct hr_view *view, uint32_t *count,
                          struct hr_error *cause)
{
    for (uint32_t i = 0; i < *count; i++) {
        struct hr_bytes sample = {scan->records[i].data, scan->records[i].size};
        uint64_t offset = view->offset + (uint64_t)(sample.data - view->data);
        enum hr_poll step = note_key(scan, sample, scan->place + i, offset, cause);
        if (step != HR_POLL_DONE) {
            scan->input.offset = offset;
            *count = i;
            return step;
        }
    }
    return HR_POLL_DONE;
}

static enum hr_poll follow_links(struct hr_scan *scan, struct hr_bytes sample,
                                 struct hr_buffer **buffer, struct hr_error *cause)
{
    struct archive *archive = archive_of(scan);
    if (archive && !archive->links)
        archive->links = calloc(1, sizeof *archive->links);
    if (!archive || !archive->links)
        return hr_input_lack_memory(&scan->input, HR_NO_MEMORY, cause);
    enum hr_poll step = hr_tar_links_follow(archive->links, scan, sample, cause);
    if (step == HR_POLL_DONE) {
        const struct hr_held_bytes *record = &archive->links->record;
        scan->records[0] =
            (struct hr_record){record->bytes.data, record->bytes.size, HR_RECORD_SAMPLE};
        *buffer = record->buffer;
    }
    return step;
}

static enum hr_poll assemble(struct hr_scan *scan, struct hr_bytes sample,
                             struct hr_buffer **buffer, struct hr_error *cause)
{
    enum hr_poll step =
        scan->place < scan->first_place ? HR_POLL_DONE : follow_links(scan, sample, buffer, cause);
    if (step == HR_POLL_DONE)
        step = note_key(scan, sample, scan->place, scan->input.offset, cause);
    scan->framing.linked_count += step == HR_POLL_DONE || step == HR_POLL_DAMAGE;
    return step;
}

static bool is_busy(const void *state)
{
    const struct archive *archive = state;
    return archive->links && hr_input_busy(&archive->links->input);
}

static void leave_shard(void *state)
{
    struct archive *archive = state;
    hr_tar_keys_clear(&archive->keys);
    if (archive->links)
        hr_tar_links_clear(archive->links);
}

static void destroy(void *state)
{
    struct archive *archive = state;
    free(archive->links);
    free(archive);
}

const struct hr_scan_hooks hr_tar_hooks = {
    .check = check,
    .assemble = assemble,
    .is_busy = is_busy,
    .leave_shard = leave_shard,
    .destroy = destroy,
};
