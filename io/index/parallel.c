#include "io/index/parallel.h"

enum {
    RECORDS_AT_ONCE = 256,
    LIST_OFFSETS = 32768,
    /* A part is sized for half a list, since the records ahead may be shorter than those so far. */
    PART_RECORDS_MAX = LIST_OFFSETS / 2,
    /* Searching half a record for the first takes as long as checking several. */
    PART_RECORDS_MIN = 128,
};

/* How much is read at a time in the search for a frame. */
#define SEARCH_BYTES (64 * HR_KIB)

/* What a part holds. In a compressed shard, all its decoded offsets are off by the same amount. */
struct list {
    uint64_t end_offset;         /* The part's, as stored. */
    uint64_t decoded_end_offset; /* UINT64_MAX until the frame there is reached. */
    size_t count;
    size_t frame_count;
    uint64_t offsets[LIST_OFFSETS];
    struct hr_frame frames[]; /* With compression, room for LIST_OFFSETS too. */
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

/* The first offset in the part that looks like the start of a frame, or else the part's end. */
static uint64_t find_frame(const struct hr_parallel_scan *scan, const struct hr_scan_part *part,
                           struct hr_reader *reader)
{
    uint64_t end_offset = hr_min(part->end_offset, scan->shard->size_bytes);
    for (uint64_t offset = part->start_offset; offset < end_offset;) {
        struct hr_read read = {.shard = scan->shard,
                               .buffer = part->list,
                               .data = part->list->data,
                               .offset = offset - offset % HR_READ_ALIGNMENT,
                               .size = SEARCH_BYTES};
        hr_reader_submit(reader, &read);
        while (!read.done)
            hr_reader_wait(reader);
        if (read.failure)
            break;
        for (size_t at = offset - read.offset; at < read.received; at++, offset++) {
            size_t head_bytes = hr_min(read.received - at, HR_FORMAT_HEAD_BYTES);
            if (scan->kind.codec->detect(read.data + at, head_bytes))
                return offset;
        }
    }
    return part->end_offset;
}

static void list_frame(void *context, struct hr_frame frame)
{
    struct list *list = context;
    if (frame.stored_offset >= list->end_offset)
        list->decoded_end_offset = hr_min(list->decoded_end_offset, frame.offset);
    if (list->frame_count < LIST_OFFSETS)
        list->frames[list->frame_count++] = frame;
}

/*
 * List records until one starts past the part's end, so that the next part's list has it too.
 * Whatever goes wrong only ends the list early: the owner meets it again, and reports it.
 */
static void list_records(struct list *list, uint64_t part_bytes, const struct hr_index_tools *tools)
{
    /* Without a bound, each part inside a huge record would read and hold all the rest of that. */
    uint64_t read_bytes_max = read_bytes(tools) + 2 * part_bytes + SEARCH_BYTES;
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_error ignored;
    uint64_t reached = 0;
    while (reached < list->decoded_end_offset && list->count + RECORDS_AT_ONCE <= LIST_OFFSETS &&
           read_bytes(tools) <= read_bytes_max && !hr_index_tools_stopped(tools)) {
        struct hr_run run;
        enum hr_scan_result result = hr_scanner_next(tools->scanner, tools->reader, HR_NEED_AHEAD,
                                                     records, RECORDS_AT_ONCE, &run, &ignored);
        /* With a frame missing from the list, the records after it would be of no use. */
        if (list->frame_count == LIST_OFFSETS)
            return;
        if (result == HR_SCAN_WAITING) {
            hr_reader_wait(tools->reader);
        } else if (result == HR_SCAN_DAMAGE) {
            list->count = 0;
        } else if (result == HR_SCAN_RECORDS) {
            hr_run_offsets(&run, records, list->offsets + list->count);
            list->count += run.count;
        } else {
            return;
        }
        if (list->count)
            reached = list->offsets[list->count - 1];
        else
            (void)hr_scanner_next_offset(tools->scanner, &reached);
    }
}

/* All its memory is taken ahead of need, so that the owners still find room. */
static void scan_part(const struct hr_parallel_scan *scan, struct hr_scan_part *part,
                      const struct hr_index_tools *tools)
{
    bool is_compressed = scan->kind.codec;
    size_t size =
        sizeof(struct list) + (is_compressed ? LIST_OFFSETS * sizeof(struct hr_frame) : 0);
    if (hr_memory_take(scan->memory, HR_POOL_READ, size, HR_NEED_AHEAD, &part->list) != HR_OK)
        return;
    uint64_t start = is_compressed ? find_frame(scan, part, tools->reader) : part->start_offset;
    struct list *list = (struct list *)part->list->data;
    list->end_offset = part->end_offset;
    list->decoded_end_offset = is_compressed ? UINT64_MAX : part->end_offset;
    list->count = list->frame_count = 0;
    if (start >= part->end_offset)
        return;
    /* A frame's offset after decompression is not known yet, so the stored one stands in. */
    struct hr_frame frame = {start, start};
    if (is_compressed)
        list_frame(list, frame);
    hr_index_tools_seek(tools, scan->shard, &scan->kind, 0, frame, start);
    hr_scanner_aim(tools->scanner, part->end_offset);
    hr_scanner_on_frame(tools->scanner, list_frame, list);
    list_records(list, part->end_offset - part->start_offset, tools);
    hr_scanner_settle(tools->scanner, tools->reader);
    hr_scanner_on_frame(tools->scanner, NULL, NULL);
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
    atomic_fetch_sub_explicit(&team->helpers, 1, memory_order_relaxed);
}

/* ---- The owner ---- */

void hr_parallel_scan_open(struct hr_parallel_scan *scan, const struct hr_shard *shard,
                           struct hr_memory *memory, struct hr_index_tools *owner)
{
    *scan = (struct hr_parallel_scan){.shard = shard, .memory = memory, .owner = owner};
}

/*
 * An offset must be all that a scanner needs to know. It is not in a tar archive, whose keys are
 * compared with all earlier ones, nor where a sidecar lists the lengths by their number.
 */
static bool can_start_anywhere(const struct hr_shard_kind *kind)
{
    /* Without its true decoded offset, a part could not tell where tokens start or end. */
    if (kind->format->holds_tokens)
        return kind->framing.cut != HR_CUT_LISTED && !kind->codec;
    /* Nothing in the middle of a JSON array tells how deep it lies. */
    return !kind->format->holds_samples && kind->format != &hr_format_json;
}

static bool is_worth_cutting(const struct hr_parallel_scan *scan, uint64_t stored_offset)
{
    const struct hr_scan_team *team = scan->owner->team;
    /* One scanner already reads a URL with as many requests at once as do any good. */
    return team && atomic_load_explicit(&team->helpers, memory_order_relaxed) &&
           scan->shard->size_bytes - stored_offset > 2 * team->part_bytes &&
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

/* Correct the list's decoded offsets by a true frame. Returns its number there, if it has it. */
static size_t anchor_list(struct list *list, struct hr_frame frame)
{
    size_t number = 0;
    while (number < list->frame_count && list->frames[number].stored_offset != frame.stored_offset)
        number++;
    uint64_t shift = number < list->frame_count ? frame.offset - list->frames[number].offset : 0;
    for (size_t i = 0; shift && i < list->count; i++)
        list->offsets[i] += shift;
    for (size_t i = 0; shift && i < list->frame_count; i++)
        list->frames[i].offset += shift;
    return number;
}

static struct hr_listed listed_from(struct list *list, struct hr_mark mark)
{
    size_t frame = anchor_list(list, mark.frame);
    size_t first = 0;
    if (!list->count || (list->frame_count && frame == list->frame_count) ||
        mark.offset >= list->offsets[list->count - 1])
        return (struct hr_listed){0};
    while (list->offsets[first] < mark.offset)
        first++;
    if (list->offsets[first] != mark.offset)
        return (struct hr_listed){0};
    return (struct hr_listed){list->offsets + first, list->count - first - 1, list->frames + frame,
                              list->frame_count - frame};
}

struct hr_listed hr_parallel_scan_from(struct hr_parallel_scan *scan,
                                       const struct hr_shard_kind *kind, struct hr_mark mark,
                                       uint64_t places)
{
    uint64_t stored_offset = mark.frame.stored_offset;
    bool is_cut = scan->kind.format;
    /* A compressed shard that is still in its first frame may well have no other. */
    if (!stored_offset || stored_offset >= scan->shard->size_bytes ||
        (!is_cut && !(can_start_anywhere(kind) && is_worth_cutting(scan, stored_offset))))
        return (struct hr_listed){0};
    struct hr_scan_team *team = scan->owner->team;
    uint64_t record_bytes = stored_offset / places + 1;
    pthread_mutex_lock(&team->lock);
    scan->part_bytes = hr_clamp(team->part_bytes, PART_RECORDS_MIN * record_bytes,
                                PART_RECORDS_MAX * record_bytes);
    scan->cut_offset = hr_max(scan->cut_offset, stored_offset);
    if (!is_cut) {
        scan->kind = *kind;
        scan->next = team->scans;
        team->scans = scan;
        pthread_cond_broadcast(&team->has_work);
    }
    const struct hr_scan_part *part = reach_part(scan, stored_offset);
    pthread_mutex_unlock(&team->lock);
    return part->list ? listed_from((struct list *)part->list->data, mark) : (struct hr_listed){0};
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
