/* Serving reads: hits at once, and the rest in pieces that are fetched or tried again later. */
#include "base/clock.h"
#include "io/cache/entry.h"
#include "io/cache/ledger.h"

/* A piece is tried again after a quarter of what it has waited, within these bounds. */
#define RETRY_NS_MIN (HR_MILLISECOND_NS / 4)
#define RETRY_NS_MAX (20 * HR_MILLISECOND_NS)
/* After patience has run out once, nothing is waited for during this many times as long. */
#define IMPATIENCE_MULTIPLE 8

/* A part of a read, within one segment. It lies at the start of its own buffer. */
struct piece {
    struct hr_read read; /* Its whole is the read that it is part of. */
    struct hr_buffer *home;

    /* While it waits in its mailbox's list. */
    bool is_on_disk;
    uint64_t since_ns;
    uint64_t due_at_ns;

    /* While it is fetched. It is stored if the entry has a file. */
    struct hr_cache_entry entry;
    uint32_t first_page;
    bool is_claimed;
    struct hr_cache_claim claim;
    uint8_t page[]; /* Where a page lands that the whole wants only some of. */
};

/* One call of hr_cache_exchange(). */
struct turn {
    struct hr_cache *cache;
    struct hr_mailbox *mailbox;
    bool is_cancelled;
    struct hr_read **unsent;
    struct hr_read **postponed_end;
    struct hr_read *over;
};

/* One try at a range of a read. */
struct attempt {
    struct turn *turn;
    struct hr_read *whole;
    uint64_t offset; /* All before it is served, or has its piece. */
    uint64_t since_ns;
    bool may_block;
    struct hr_cache_entry entry;
    struct hr_cache_map map;
};

static uint64_t end_of(const struct hr_read *read)
{
    return hr_min(read->offset + read->size, read->shard->size_bytes);
}

static uint8_t *address_of(const struct hr_read *whole, uint64_t offset)
{
    return whole->data + (offset - whole->offset);
}

static void push(struct hr_read **list, struct hr_read *read)
{
    read->next = *list;
    *list = read;
}

/* ---- Making pieces ---- */

/* Without memory, the whole read is left to the storage. A piece is small and soon freed, and that
 * would cost a fetch in a later epoch, so it does not count as work ahead of need. */
static struct piece *make_piece(struct attempt *attempt, uint64_t offset, uint64_t end,
                                bool has_page)
{
    struct hr_read *whole = attempt->whole;
    struct hr_buffer *home;
    if (hr_memory_take(attempt->turn->cache->config.memory, HR_POOL_WORK,
                       sizeof(struct piece) + (has_page ? HR_PAGE_BYTES : 0), HR_NEED_NOW,
                       &home) != HR_OK) {
        whole->passes_cache = true;
        return NULL;
    }
    struct piece *piece = (struct piece *)home->data;
    *piece = (struct piece){.read = {.shard = whole->shard,
                                     .data = has_page ? piece->page : address_of(whole, offset),
                                     .offset = offset,
                                     .size = end - offset,
                                     .whole = whole},
                            .home = home};
    whole->pieces++;
    return piece;
}

static void free_piece(struct piece *piece)
{
    piece->read.whole->pieces--;
    hr_buffer_release(piece->home);
}

static void postpone(struct attempt *attempt, uint64_t end, bool is_on_disk)
{
    struct piece *piece = make_piece(attempt, attempt->offset, end, false);
    attempt->offset = end;
    if (!piece)
        return;
    uint64_t now_ns = hr_now_ns();
    piece->is_on_disk = is_on_disk;
    piece->since_ns = attempt->since_ns;
    piece->due_at_ns =
        now_ns + hr_clamp((now_ns - attempt->since_ns) / 4, RETRY_NS_MIN, RETRY_NS_MAX);
    *attempt->turn->postponed_end = &piece->read;
    attempt->turn->postponed_end = &piece->read.next;
}

static void fetch_only(struct attempt *attempt, uint64_t end)
{
    struct piece *piece = make_piece(attempt, attempt->offset, end, false);
    attempt->offset = end;
    if (piece)
        push(attempt->turn->unsent, &piece->read);
}

static bool has_patience(const struct attempt *attempt)
{
    struct hr_cache *cache = attempt->turn->cache;
    uint64_t now_ns = hr_now_ns();
    uint64_t waited_ns = now_ns - attempt->since_ns;
    if (now_ns < atomic_load_explicit(&cache->impatient_until_ns, memory_order_relaxed))
        return false;
    if (waited_ns < cache->config.patience_ns)
        return true;
    atomic_store_explicit(&cache->impatient_until_ns,
                          now_ns + IMPATIENCE_MULTIPLE * cache->config.patience_ns,
                          memory_order_relaxed);
    return false;
}

/* ---- Serving a range ---- */

/* Where the pages from the attempt's on stop being all present, or all absent. */
static uint64_t end_of_run(struct attempt *attempt, uint64_t end)
{
    bool is_present = *hr_cache_sum(&attempt->map, attempt->offset);
    uint64_t at = hr_round_up(attempt->offset + 1, HR_PAGE_BYTES);
    while (at < end && (*hr_cache_sum(&attempt->map, at) != 0) == is_present)
        at += HR_PAGE_BYTES;
    return hr_min(at, end);
}

/* Whoever had the claim before may have stored pages since the map was read. */
static bool has_changed(struct attempt *attempt, struct hr_cache_map *stored,
                        const struct hr_read *pages)
{
    struct hr_cache_map map;
    hr_cache_entry_map(&attempt->entry, pages->offset, &map);
    size_t size = hr_divide_up(pages->size, HR_PAGE_BYTES) * sizeof *map.sums;
    if (map.first_page != stored->first_page ||
        memcmp(hr_cache_sum(&map, pages->offset), hr_cache_sum(stored, pages->offset), size) == 0)
        return false;
    attempt->map = *stored = map;
    return true;
}

/* Deal with the start of a run of absent pages. stored is the map as the file has it. */
static void fetch_and_store(struct attempt *attempt, struct hr_cache_map *stored, uint64_t end)
{
    struct hr_cache_entry *entry = &attempt->entry;
    uint64_t first = attempt->offset - attempt->offset % HR_PAGE_BYTES;
    uint64_t last = end == entry->size_bytes ? end : end - end % HR_PAGE_BYTES;
    bool is_cut = first < attempt->offset || last == first;
    if (is_cut)
        last = hr_min(first + HR_PAGE_BYTES, entry->size_bytes);
    struct piece *piece = make_piece(attempt, first, last, is_cut);
    if (!piece)
        return;
    struct hr_cache_claim *claim = &piece->claim;
    claim->descriptor = entry->file->descriptor;
    claim->start = first / HR_PAGE_BYTES;
    claim->end = claim->start + hr_divide_up(last - first, HR_PAGE_BYTES);
    piece->is_claimed = hr_cache_claim(entry->cache, claim);
    piece->read.size = hr_min(last - first, (claim->end - claim->start) * HR_PAGE_BYTES);
    end = hr_min(end, first + piece->read.size);
    if (!piece->is_claimed && has_patience(attempt)) {
        free_piece(piece);
        postpone(attempt, end, false);
    } else if (piece->is_claimed && has_changed(attempt, stored, &piece->read)) {
        hr_cache_release(entry->cache, claim);
        free_piece(piece);
    } else {
        hr_file_pin(entry->file);
        piece->entry = *entry;
        piece->first_page = attempt->map.first_page;
        push(attempt->turn->unsent, &piece->read);
        attempt->offset = end;
    }
}

static void copy_present(struct attempt *attempt, uint64_t end)
{
    size_t size =
        hr_cache_entry_read(&attempt->entry, &attempt->map, attempt->offset, end - attempt->offset,
                            address_of(attempt->whole, attempt->offset), attempt->may_block);
    attempt->whole->cached_bytes += size;
    attempt->offset += size;
    if (attempt->offset < end && *hr_cache_sum(&attempt->map, attempt->offset))
        postpone(attempt, end, true);
}

static void serve_segment(struct attempt *attempt, uint64_t end)
{
    hr_cache_entry_map(&attempt->entry, attempt->offset, &attempt->map);
    struct hr_cache_map stored = attempt->map;
    bool has_room = false;
    while (attempt->offset < end && !attempt->whole->passes_cache) {
        uint64_t run_end = end_of_run(attempt, end);
        if (*hr_cache_sum(&attempt->map, attempt->offset)) {
            copy_present(attempt, run_end);
        } else if (has_room) {
            fetch_and_store(attempt, &stored, run_end);
        } else {
            enum hr_cache_answer answer =
                hr_cache_entry_admit(&attempt->entry, attempt->offset, &stored);
            has_room = answer == HR_CACHE_YES;
            if (has_room)
                attempt->map = stored;
            else if (answer == HR_CACHE_BUSY && has_patience(attempt))
                postpone(attempt, end, false);
            else
                fetch_only(attempt, end);
        }
    }
}

static void serve(struct turn *turn, struct hr_read *whole, const struct hr_read *range,
                  uint64_t since_ns, bool may_block)
{
    struct attempt attempt = {.turn = turn,
                              .whole = whole,
                              .offset = range->offset,
                              .since_ns = since_ns,
                              .may_block = may_block,
                              .entry = hr_cache_entry_of(turn->cache, whole->shard)};
    whole->passes_cache |= turn->is_cancelled || !whole->shard->modified_ns;
    if (whole->passes_cache || whole->cause)
        return;
    bool must_wait = hr_cache_entry_open(&attempt.entry) == HR_CACHE_BUSY && has_patience(&attempt);
    while (attempt.offset < end_of(range) && !whole->passes_cache) {
        uint64_t end = hr_min(hr_round_up(attempt.offset + 1, HR_SEGMENT_BYTES), end_of(range));
        if (must_wait)
            postpone(&attempt, end, false);
        else
            serve_segment(&attempt, end);
    }
    hr_cache_entry_close(&attempt.entry);
}

/* ---- Turns ---- */

static void end_if_whole(struct turn *turn, struct hr_read *whole)
{
    if (whole->pieces)
        return;
    if (whole->passes_cache && !whole->cause) {
        whole->cached_bytes = 0;
        push(turn->unsent, whole);
        return;
    }
    whole->received = whole->cause ? 0 : end_of(whole) - hr_min(whole->offset, end_of(whole));
    if (!whole->ended_at_ns)
        whole->ended_at_ns = hr_now_ns();
    push(&turn->over, whole);
}

static void take_back(struct turn *turn, struct hr_read *read)
{
    struct hr_read *whole = read->whole;
    if (!whole) {
        push(&turn->over, read);
        return;
    }
    struct piece *piece = (struct piece *)read;
    whole->fetched_bytes += read->fetched_bytes;
    whole->ended_at_ns = hr_max(whole->ended_at_ns, read->ended_at_ns);
    if (read->cause) {
        whole->cause = read->cause;
    } else if (read->data == piece->page) {
        uint64_t from = hr_max(read->offset, whole->offset);
        memcpy(address_of(whole, from), piece->page + (from - read->offset),
               hr_min(end_of(read), end_of(whole)) - from);
    }
    free_piece(piece);
    end_if_whole(turn, whole);
}

static void retry_postponed(struct turn *turn)
{
    struct hr_mailbox *mailbox = turn->mailbox;
    struct hr_read *read = mailbox->postponed;
    uint64_t now_ns = read ? hr_now_ns() : 0;
    mailbox->postponed = NULL;
    for (struct hr_read *next; read; read = next) {
        struct piece *piece = (struct piece *)read;
        struct hr_read *whole = read->whole;
        bool may_block = piece->is_on_disk && mailbox->is_idle;
        next = read->next;
        read->next = NULL;
        if (now_ns < piece->due_at_ns && !may_block && !turn->is_cancelled) {
            *turn->postponed_end = read;
            turn->postponed_end = &read->next;
            continue;
        }
        mailbox->is_idle &= !may_block;
        /* Time in which this thread did not look says nothing of how long a lock has been held. */
        uint64_t away_ns = now_ns - hr_min(now_ns, piece->due_at_ns);
        whole->ended_at_ns = 0;
        serve(turn, whole, read, piece->since_ns + away_ns, may_block);
        free_piece(piece);
        end_if_whole(turn, whole);
    }
    mailbox->is_idle = false;
}

struct hr_read *hr_cache_exchange(struct hr_cache *cache, struct hr_mailbox *mailbox,
                                  struct hr_read *reads, bool is_cancelled, struct hr_read **unsent)
{
    struct turn turn = {.cache = cache,
                        .mailbox = mailbox,
                        .is_cancelled = is_cancelled,
                        .unsent = unsent,
                        .postponed_end = &mailbox->postponed};
    *unsent = NULL;
    for (struct hr_read *next, *read = hr_mailbox_take(mailbox); read; read = next) {
        next = read->next;
        take_back(&turn, read);
    }
    retry_postponed(&turn);
    struct hr_read *oldest = NULL;
    for (struct hr_read *next; reads; reads = next) {
        next = reads->next;
        push(&oldest, reads);
    }
    for (struct hr_read *next; oldest; oldest = next) {
        next = oldest->next;
        oldest->started_at_ns = hr_now_ns();
        serve(&turn, oldest, oldest, oldest->started_at_ns, false);
        end_if_whole(&turn, oldest);
    }
    return turn.over;
}

uint64_t hr_cache_prepare_sleep(struct hr_mailbox *mailbox)
{
    uint64_t due_at_ns = HR_WAIT_FOREVER;
    for (const struct hr_read *read = mailbox->postponed; read; read = read->next) {
        const struct piece *piece = (const struct piece *)read;
        due_at_ns = hr_min(due_at_ns, piece->is_on_disk ? 0 : piece->due_at_ns);
    }
    mailbox->is_idle = true;
    return due_at_ns;
}

void hr_cache_store(struct hr_read *read)
{
    struct piece *piece = read->whole ? (struct piece *)read : NULL;
    if (!piece || !piece->entry.file)
        return;
    if (!read->cause && !hr_cache_entry_write(&piece->entry, piece->first_page, read->offset,
                                              read->size, read->data))
        hr_cache_pause(piece->entry.cache);
    if (piece->is_claimed)
        hr_cache_release(piece->entry.cache, &piece->claim);
    hr_cache_entry_close(&piece->entry);
}
