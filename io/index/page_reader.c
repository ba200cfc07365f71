#include "io/index/page_reader.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "io/read/descriptors.h"

enum {
    /* Slots are reused in turn. With twice as many as can be wanted, none is evicted twice. */
    SLOTS = 2 * (HR_PAGES_AHEAD_MAX + 1),
    SLOW_READ_NS = 50000,  /* Far above a copy from the page cache. */
    SLOW_AGAIN_WITHIN = 4, /* One slow read alone may be a thread that was preempted. */
    SLOW_READS = 256,
};

/* Named for the last read that was started. */
enum stage { UNUSED, NOTHING, ENTRY, PAGE };

struct page_read {
    uint64_t shard;
    uint64_t page;
    enum stage stage;
    struct hr_read read;
    uint8_t bytes[HR_INDEX_PAGE_BYTES_MAX]; /* The entry, and then the page. */
};

/* ---- Slots ---- */

static struct page_read *slot_at(const struct hr_page_reader *pages, size_t number)
{
    return (struct page_read *)pages->slots->data + number % SLOTS;
}

static void begin(struct page_read *wanted, enum stage stage, uint64_t shard, uint64_t page)
{
    wanted->shard = shard;
    wanted->page = page;
    wanted->stage = stage;
    wanted->read = (struct hr_read){.done = true};
}

static struct page_read *find_slot(const struct hr_page_reader *pages, uint64_t shard,
                                   uint64_t page)
{
    for (size_t i = 0; pages->slots && i < SLOTS; i++) {
        struct page_read *slot = slot_at(pages, i);
        if (slot->stage != UNUSED && slot->shard == shard && slot->page == page)
            return slot;
    }
    return NULL;
}

/* NULL if memory is short, or the slot whose turn it is has a read in flight. */
static struct page_read *take_slot(struct hr_page_reader *pages, uint64_t shard, uint64_t page)
{
    if (!pages->slots) {
        if (hr_memory_take(pages->index->scan.memory, HR_POOL_WORK,
                           SLOTS * sizeof(struct page_read), HR_NEED_AHEAD, &pages->slots) != HR_OK)
            return NULL;
        for (size_t i = 0; i < SLOTS; i++)
            begin(slot_at(pages, i), UNUSED, 0, 0);
    }
    struct page_read *slot = slot_at(pages, pages->next_slot);
    if (!slot->read.done)
        return NULL;
    pages->next_slot++;
    begin(slot, NOTHING, shard, page);
    return slot;
}

bool hr_page_reader_busy(const struct hr_page_reader *pages)
{
    for (size_t i = 0; pages->slots && i < SLOTS; i++) {
        if (!slot_at(pages, i)->read.done)
            return true;
    }
    return false;
}

void hr_page_reader_trim(struct hr_page_reader *pages)
{
    if (hr_page_reader_busy(pages))
        return;
    hr_buffer_release(pages->slots);
    pages->slots = NULL;
}

/* ---- Reading ---- */

static int open_file(const struct hr_index *index, struct hr_reader *reader, uint64_t shard,
                     struct hr_file **file)
{
    struct hr_descriptors *descriptors = hr_reader_descriptors(reader);
    const struct hr_shard *owner = &index->shards->items[shard];
    uint64_t stamp = hr_index_stamp(index, shard);
    *file = hr_descriptors_find_auxiliary(descriptors, owner, stamp);
    if (*file)
        return 0;
    char path[PATH_MAX];
    hr_index_path(index, shard, path);
    return hr_descriptors_open_auxiliary(descriptors, owner, stamp, path, file);
}

/* Turn to the next stage, and describe its read. False if the entry is impossible. */
static bool plan_read(const struct hr_page_reader *pages, struct page_read *wanted)
{
    const struct hr_index_summary *summary = &pages->index->summaries[wanted->shard];
    struct hr_read *read = &wanted->read;
    read->shard = &pages->index->shards->items[wanted->shard];
    read->data = wanted->bytes;
    size_t even_bytes = pages->has_failed || summary->codec || wanted->stage != NOTHING
                            ? 0
                            : hr_index_page_even_bytes(summary->places, summary->directory_offset);
    if (even_bytes) {
        wanted->stage = PAGE;
        read->offset = wanted->page * even_bytes;
        read->size = hr_min(even_bytes, summary->directory_offset - read->offset);
    } else if (wanted->stage++ == NOTHING) {
        read->offset = hr_index_entry_offset(summary, wanted->page);
        read->size = sizeof(uint64_t);
    } else {
        uint64_t entry = hr_load64(wanted->bytes);
        read->offset = hr_index_entry_page_offset(entry);
        read->size = hr_index_entry_page_bytes(entry);
    }
    return read->size <= sizeof wanted->bytes;
}

static bool read_blocking(const struct hr_file *file, const struct hr_read *read)
{
    return hr_index_file_read(file->descriptor, read->data, read->size, read->offset);
}

/* False if the read would have to wait, or has failed. */
static bool read_at_once(struct hr_page_reader *pages, const struct hr_file *file,
                         const struct hr_read *read)
{
    if (!pages->cannot_try) {
        struct iovec room = {read->data, read->size};
        ssize_t size = preadv2(file->descriptor, &room, 1, (off_t)read->offset, RWF_NOWAIT);
        if (size >= 0 || errno == EAGAIN)
            return size == (ssize_t)read->size;
        pages->cannot_try = true;
    }
    if (pages->slow_reads) {
        pages->slow_reads--;
        return false;
    }
    uint64_t start_ns = hr_now_ns();
    bool is_whole = read_blocking(file, read);
    if (hr_now_ns() - start_ns > SLOW_READ_NS) {
        pages->slow_reads = pages->since_slow ? SLOW_READS : 0;
        pages->since_slow = SLOW_AGAIN_WITHIN;
    } else if (pages->since_slow) {
        pages->since_slow--;
    }
    return is_whole;
}

/*
 * Read what comes at once, or with may_block all. Returns 0 once the page is there, or an errno
 * value, or HR_FILE_MUST_WAIT. With the last, *file is set if the planned read is yet to be made.
 */
static int read_page(struct hr_page_reader *pages, struct hr_reader *reader,
                     struct page_read *wanted, bool may_block, struct hr_file **file)
{
    *file = NULL;
    if (!wanted->read.done)
        return HR_FILE_MUST_WAIT;
    if (wanted->read.failure)
        return EBADMSG;
    if (wanted->stage == PAGE)
        return 0;
    struct hr_file *opened;
    int failure = open_file(pages->index, reader, wanted->shard, &opened);
    while (!failure && wanted->stage != PAGE) {
        if (!plan_read(pages, wanted) || (may_block && !read_blocking(opened, &wanted->read))) {
            failure = wanted->read.failure = EBADMSG;
        } else if (!may_block && !read_at_once(pages, opened, &wanted->read)) {
            *file = opened;
            failure = HR_FILE_MUST_WAIT;
        }
    }
    return failure;
}

static void submit(const struct hr_page_reader *pages, struct hr_reader *reader,
                   struct page_read *slot, struct hr_file *file)
{
    slot->read.buffer = pages->slots;
    slot->read.data = slot->bytes;
    hr_reader_submit_auxiliary(reader, &slot->read, file);
}

void hr_page_reader_prefetch(struct hr_page_reader *pages, struct hr_reader *reader, uint64_t shard,
                             uint64_t page)
{
    struct page_read *slot = find_slot(pages, shard, page);
    struct hr_file *file;
    if (!slot)
        slot = take_slot(pages, shard, page);
    /* A failure is met again when the page is wanted. */
    if (slot && read_page(pages, reader, slot, false, &file) == HR_FILE_MUST_WAIT && file)
        submit(pages, reader, slot, file);
}

int hr_page_reader_get(struct hr_page_reader *pages, struct hr_reader *reader, uint64_t shard,
                       uint64_t page, bool may_block, uint32_t places, struct hr_mark *marks)
{
    /* A page that comes at once takes no slot, so a cached index costs no memory. */
    struct page_read local;
    begin(&local, NOTHING, shard, page);
    struct page_read *slot = may_block ? NULL : find_slot(pages, shard, page);
    struct page_read *wanted = slot ? slot : &local;
    struct hr_file *file;
    int failure;
    while ((failure = read_page(pages, reader, wanted, may_block, &file)) == HR_FILE_MUST_WAIT) {
        if (!file)
            return failure;
        if (!slot && (slot = take_slot(pages, shard, page))) {
            slot->stage = local.stage;
            slot->read = local.read;
            wanted = slot;
        }
        if (slot) {
            submit(pages, reader, slot, file);
            hr_reader_advance(reader);
        } else {
            begin(&local, NOTHING, shard, page);
            may_block = true;
        }
    }
    uint64_t stamp = hr_index_stamp(pages->index, shard);
    if (!failure && hr_index_page_unpack(wanted->bytes, wanted->read.size,
                                         hr_index_page_seed(stamp, page), places, marks))
        return 0;
    wanted->stage = UNUSED;
    pages->has_failed = true;
    hr_descriptors_forget_auxiliary(hr_reader_descriptors(reader),
                                    &pages->index->shards->items[shard], stamp);
    return failure ? failure : EBADMSG;
}
