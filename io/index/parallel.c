#include "io/index/parallel.h"

enum {
    RECORDS_AT_ONCE = 256,
    LIST_OFFSETS = 32768,
    /* A part is sized for half a list, since the records ahead may be shorter than those so far. */
    PART_RECORDS_MAX = LIST_OFFSETS / 2,
    /* Searching half a record for the first takes as long as checking several. */
    PART_RECORDS_MIN = 128,
};

static struct hr_scan_part *part_at(struct hr_parallel_scan *scan, uint64_t number)
{
    return &scan->parts[number % HR_SCAN_PARTS_MAX];
}

static uint64_t read_bytes(const struct hr_index_tools *tools)
{
    return hr_counter_read(&hr_reader_counters(tools->reader)->read_bytes);
}

/* ---- Any thread ---- */

/* Whatever goes wrong only ends the list early. The owner meets it again, and reports it. */
static void list_records(const struct hr_parallel_scan *scan, struct hr_scan_part *part,
                         const struct hr_index_tools *tools)
{
    uint64_t *offsets = (uint64_t *)part->list->data;
    /* Without a bound, each part inside a huge record would read and hold all the rest of that. */
    uint64_t read_bytes_max = read_bytes(tools) + 2 * (part->end_offset - part->start_offset);
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_error ignored;
    uint64_t offset = part->start_offset;
    while (offset < part->end_offset && part->count + RECORDS_AT_ONCE < LIST_OFFSETS &&
           read_bytes(tools) <= read_bytes_max && !hr_index_tools_stopped(tools)) {
        struct hr_run run;
        enum hr_scan_result result = hr_scanner_next(tools->scanner, tools->reader, HR_NEED_AHEAD,
                                                     records, RECORDS_AT_ONCE, &run, &ignored);
        (void)hr_scanner_next_offset(tools->scanner, &offset);
        if (result == HR_SCAN_WAITING) {
            hr_reader_wait(tools->reader);
        } else if (result == HR_SCAN_DAMAGE) {
            part->count = 0;
        } else if (result != HR_SCAN_RECORDS) {
            break;
        } else if (run.count) {
            hr_run_offsets(&run, records, offsets + part->count);
            part->count += run.count;
            offsets[part->count] = offset;
        }
    }
    /* The owner must scan the end of the shard, and needs a byte to seek to. */
    if (part->count && offsets[part->count] == scan->shard->size_bytes)
        part->count--;
}

/* All its memory is taken ahead of need, so that the owners still find room. */
static void scan_part(const struct hr_parallel_scan *scan, struct hr_scan_part *part,
                      const struct hr_index_tools *tools)
{
    if (hr_memory_take(scan->memory, HR_POOL_WORK, LIST_OFFSETS * sizeof(uint64_t), HR_NEED_AHEAD,
                       &part->list) != HR_OK)
        return;
    hr_index_tools_seek(tools, scan->shard, &scan->kind, 0, part->start_offset);
    hr_scanner_aim(tools->scanner, part->end_offset);
    list_records(scan, part, tools);
    hr_scanner_settle(tools->scanner, tools->reader);
    hr_scanner_stop(tools->scanner);
}

/* Call with the lock held, which it drops meanwhile. False if no part may be cut now. */
static bool cut_and_scan_part(struct hr_parallel_scan *scan, const struct hr_index_tools *tools)
{
    struct hr_scan_team *team = tools->team;
    size_t threads = atomic_load_explicit(&team->helpers, memory_order_relaxed) + 1;
    if (scan->cut_offset >= scan->shard->size_bytes ||
        scan->cut - scan->passed >= hr_min(2 * threads, HR_SCAN_PARTS_MAX))
        return false;
    struct hr_scan_part *part = part_at(scan, scan->cut++);
    /* The alignment also keeps a part from starting inside a token. */
    uint64_t end_offset = hr_round_up(scan->cut_offset + scan->part_bytes, HR_READ_ALIGNMENT);
    *part = (struct hr_scan_part){.start_offset = scan->cut_offset, .end_offset = end_offset};
    scan->cut_offset = end_offset;

    pthread_mutex_unlock(&team->lock);
    uint64_t read_before = read_bytes(tools);
    scan_part(scan, part, tools);
    pthread_mutex_lock(&team->lock);

    if (tools != scan->owner)
        scan->helped_bytes += read_bytes(tools) - read_before;
    part->is_done = true;
    pthread_cond_broadcast(&team->part_is_done);
    return true;
}

/* ---- The team ---- */

void hr_scan_team_join(struct hr_scan_team *team)
{
    pthread_mutex_lock(&team->lock);
    team->owners++;
    pthread_mutex_unlock(&team->lock);
}

void hr_scan_team_leave(struct hr_scan_team *team)
{
    pthread_mutex_lock(&team->lock);
    if (--team->owners == 0)
        pthread_cond_broadcast(&team->has_work);
    pthread_mutex_unlock(&team->lock);
}

void hr_scan_team_help(const struct hr_index_tools *tools)
{
    struct hr_scan_team *team = tools->team;
    /* The owners may need the memory that it has kept from its last shard. */
    hr_scanner_stop(tools->scanner);
    atomic_fetch_add_explicit(&team->helpers, 1, memory_order_relaxed);
    pthread_mutex_lock(&team->lock);
    while (team->owners) {
        struct hr_parallel_scan *scan = team->scans;
        while (scan && !cut_and_scan_part(scan, tools))
            scan = scan->next;
        if (!scan)
            pthread_cond_wait(&team->has_work, &team->lock);
    }
    pthread_mutex_unlock(&team->lock);
}

/* ---- The owner ---- */

void hr_parallel_scan_open(struct hr_parallel_scan *scan, const struct hr_shard *shard,
                           struct hr_memory *memory, struct hr_index_tools *owner)
{
    *scan = (struct hr_parallel_scan){.shard = shard, .memory = memory, .owner = owner};
}

/*
 * An offset must be all that a scanner needs to know. It is not in a tar archive, whose keys are
 * compared with all earlier ones, nor where a sidecar lists the lengths by their number. And a
 * scanner already reads a URL with as many requests at once as do any good.
 */
static bool is_worth_cutting(const struct hr_parallel_scan *scan, const struct hr_shard_kind *kind,
                             uint64_t offset)
{
    const struct hr_scan_team *team = scan->owner->team;
    return team && atomic_load_explicit(&team->helpers, memory_order_relaxed) &&
           scan->shard->size_bytes - offset > 2 * team->part_bytes &&
           !kind->format->holds_samples && kind->framing.cut != HR_CUT_LISTED &&
           !scan->shard->storage->has_latency;
}

/* Call with the lock held. Rather than wait for the part that holds offset, it scans later ones. */
static const struct hr_scan_part *reach_part(struct hr_parallel_scan *scan, uint64_t offset)
{
    struct hr_scan_team *team = scan->owner->team;
    for (;;) {
        struct hr_scan_part *part = part_at(scan, scan->passed);
        if (scan->passed == scan->cut || !part->is_done) {
            if (!cut_and_scan_part(scan, scan->owner))
                pthread_cond_wait(&team->part_is_done, &team->lock);
        } else if (offset >= part->end_offset) {
            hr_buffer_release(part->list);
            scan->passed++;
            pthread_cond_signal(&team->has_work);
        } else {
            return part;
        }
    }
}

size_t hr_parallel_scan_from(struct hr_parallel_scan *scan, const struct hr_shard_kind *kind,
                             uint64_t offset, uint64_t places, const uint64_t **offsets)
{
    if (offset >= scan->shard->size_bytes ||
        (!scan->kind.format && !is_worth_cutting(scan, kind, offset)))
        return 0;
    struct hr_scan_team *team = scan->owner->team;
    uint64_t record_bytes = offset / places + 1;
    pthread_mutex_lock(&team->lock);
    scan->part_bytes = hr_clamp(team->part_bytes, PART_RECORDS_MIN * record_bytes,
                                PART_RECORDS_MAX * record_bytes);
    scan->cut_offset = hr_max(scan->cut_offset, offset);
    if (!scan->kind.format) {
        scan->kind = *kind;
        scan->next = team->scans;
        team->scans = scan;
        pthread_cond_broadcast(&team->has_work);
    }
    const struct hr_scan_part *part = reach_part(scan, offset);
    pthread_mutex_unlock(&team->lock);
    const uint64_t *listed = part->count ? (const uint64_t *)part->list->data : NULL;
    if (!listed || offset >= listed[part->count])
        return 0;
    size_t first = 0;
    while (listed[first] < offset)
        first++;
    *offsets = listed + first;
    return listed[first] == offset ? part->count - first : 0;
}

void hr_parallel_scan_close(struct hr_parallel_scan *scan)
{
    if (!scan->kind.format)
        return;
    struct hr_scan_team *team = scan->owner->team;
    pthread_mutex_lock(&team->lock);
    struct hr_parallel_scan **link = &team->scans;
    while (*link != scan)
        link = &(*link)->next;
    *link = scan->next;
    for (; scan->passed < scan->cut; scan->passed++) {
        while (!part_at(scan, scan->passed)->is_done)
            pthread_cond_wait(&team->part_is_done, &team->lock);
        hr_buffer_release(part_at(scan, scan->passed)->list);
    }
    pthread_mutex_unlock(&team->lock);
    scan->owner->helped_bytes += scan->helped_bytes;
}
