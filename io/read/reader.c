#include "io/read/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/read/descriptors.h"
#include "io/read/mailbox.h"
#include "io/read/reader_kind.h"

/* Below the 2 GiB that one system call moves, and aligned. */
#define TRANSFER_BYTES_MAX (1024 * HR_MIB)
#define DEPTH_MAX 4096
#define SHARED_FILES_PER_READER_MAX 256
/* An open file is compared with its listing this often, and whenever its end is read. */
#define CHECK_INTERVAL_NS (100 * HR_MILLISECOND_NS)

/* Best first. */
static const struct hr_reader_kind *const kinds[] = {&hr_reader_uring, &hr_reader_pread};

struct hr_shared_files {
    struct hr_file_table *table;

    /* Relaxed: they only count. The table is safe to use whatever they say. */
    _Atomic int64_t rings_left; /* Below 0 for a moment while a reader finds that none is. */
    _Atomic uint64_t readers;
};

struct hr_reader {
    const struct hr_reader_kind *kind;
    void *state;
    struct hr_descriptors descriptors;
    struct hr_shared_files *shared;
    struct hr_io_counters *counters;

    struct hr_read *first_queued;
    struct hr_read *last_queued;
    struct hr_read *oldest;
    struct hr_read *newest;
    uint64_t advanced_at_ns;
    size_t read_bytes;
    unsigned depth;
    unsigned in_flight;
    size_t pending;
    size_t unreported; /* Done since the last poll or wait returned. */

    /* For a storage that does its own reading. */
    struct hr_mailbox mailbox;
    struct hr_read *unsent; /* The latest first. */

    /* Edge WOKEN: a waker sets woken and then loads sleeping; the owner sets sleeping and then
     * loads woken. All seq_cst, so either the owner stays awake or the waker interrupts it. */
    _Atomic bool woken;
    _Atomic bool sleeping;

    struct hr_io_counters own_counters[]; /* One, if none were given. They are large. */
};

static void word_refusal(struct hr_reader_choice *choice, const char *name, int failure)
{
    const char *hint = "";
    if (failure == EPERM)
        hint = ", as under a container's seccomp profile or kernel.io_uring_disabled";
    errno = failure;
    (void)snprintf(choice->reason, sizeof choice->reason, "%s was refused (%m)%s", name, hint);
}

enum hr_status hr_reader_choose(const char *io_engine, struct hr_reader_choice *choice,
                                struct hr_error *error)
{
    bool any = strcmp(io_engine, "auto") == 0;
    (void)snprintf(choice->reason, sizeof choice->reason, "%s",
                   any ? "this system allows it" : "io_engine asks for it");
    for (size_t i = 0; i < HR_COUNT_OF(kinds); i++) {
        if (!any && strcmp(io_engine, kinds[i]->name) != 0)
            continue;
        choice->kind = kinds[i];
        choice->name = kinds[i]->name;
        int failure = kinds[i]->probe ? kinds[i]->probe() : 0;
        if (!failure)
            return HR_OK;
        word_refusal(choice, kinds[i]->name, failure);
        if (!any)
            return hr_fail(error, HR_UNSUPPORTED, "%s; use io_engine=auto or pread",
                           choice->reason);
    }
    hr_error_set(error, HR_INVALID, "unknown io_engine \"%s\"; choose from auto", io_engine);
    for (size_t i = 0; i < HR_COUNT_OF(kinds); i++)
        hr_error_append(error, ", %s", kinds[i]->name);
    return HR_INVALID;
}

/* ---- Sharing descriptors ---- */

enum hr_status hr_shared_files_create(struct hr_reader_config *config, uint64_t readers,
                                      uint64_t descriptors, struct hr_reader_choice *choice,
                                      struct hr_error *error)
{
    /* Each reader has one file of its own. Rings may take half of the rest. */
    uint64_t rest = descriptors - hr_min(descriptors, readers);
    uint64_t per_ring = config->kind->descriptors;
    uint64_t rings =
        per_ring && config->may_fall_back ? hr_min(readers, rest / 2 / per_ring) : readers;
    if (!rings) {
        config->kind = choice->kind = &hr_reader_pread;
        choice->name = hr_reader_pread.name;
    }
    if (rings < readers)
        (void)snprintf(choice->reason, sizeof choice->reason,
                       "the limit on open files leaves room for a ring on %" PRIu64 " of %" PRIu64
                       " threads",
                       rings, readers);
    rest -= hr_min(rest, rings * per_ring);
    struct hr_shared_files *shared = config->shared_files = calloc(1, sizeof *shared);
    if (!shared)
        return hr_fail_no_memory(error);
    atomic_init(&shared->rings_left, (int64_t)rings);
    shared->table = hr_file_table_create(hr_min(rest, readers * SHARED_FILES_PER_READER_MAX));
    return shared->table ? HR_OK : hr_fail_no_memory(error);
}

void hr_shared_files_destroy(struct hr_shared_files *shared)
{
    if (shared)
        hr_file_table_destroy(shared->table);
    free(shared);
}

/* Count a ring of the reader's kind as taken (-1) or given back (1). False if none was left. */
static bool count_ring(const struct hr_reader *reader, int change)
{
    return !reader->shared || !reader->kind->descriptors ||
           atomic_fetch_add_explicit(&reader->shared->rings_left, change, memory_order_relaxed) > 0;
}

/* The last reader to leave closes the files, so that none is open between the phases of a run. */
static void free_reader(struct hr_reader *reader)
{
    struct hr_shared_files *shared = reader->shared;
    hr_descriptors_end_loan(&reader->descriptors);
    if (shared && atomic_fetch_sub_explicit(&shared->readers, 1, memory_order_relaxed) == 1) {
        while (hr_file_table_evict(shared->table))
            continue;
    }
    hr_file_table_destroy(reader->descriptors.own);
    free(reader);
}

/* ---- Opening ---- */

/* Rings count against the user's locked memory, so a thread may be refused one after the probe
 * has succeeded. */
static int open_kind(struct hr_reader *reader, bool may_fall_back)
{
    bool has_room = count_ring(reader, -1) || !may_fall_back;
    int failure = has_room ? reader->kind->open(reader, reader->depth, &reader->state) : EMFILE;
    if (failure)
        (void)count_ring(reader, 1);
    if (!failure || !may_fall_back)
        return failure;
    reader->kind = &hr_reader_pread;
    return reader->kind->open(reader, reader->depth, &reader->state);
}

enum hr_status hr_reader_open(const struct hr_reader_config *config,
                              struct hr_io_counters *counters, struct hr_reader **reader,
                              struct hr_error *error)
{
    *reader = NULL;
    struct hr_reader *made = calloc(1, sizeof *made + (counters ? 0 : sizeof *counters));
    if (!made)
        return hr_fail_no_memory(error);
    made->kind = config->kind;
    made->counters = counters ? counters : made->own_counters;
    made->advanced_at_ns = hr_now_ns();
    made->read_bytes = config->read_bytes;
    made->depth = (unsigned)hr_clamp(config->depth, 1, DEPTH_MAX);
    made->shared = config->descriptors_max ? NULL : config->shared_files;
    if (made->shared)
        atomic_fetch_add_explicit(&made->shared->readers, 1, memory_order_relaxed);
    made->descriptors = (struct hr_descriptors){
        .shared = made->shared ? made->shared->table : NULL,
        .own = hr_file_table_create(hr_max(config->descriptors_max, 1)),
        .direct = config->direct,
    };
    int failure = made->descriptors.own ? open_kind(made, config->may_fall_back) : ENOMEM;
    if (!failure) {
        *reader = made;
        return HR_OK;
    }
    free_reader(made);
    errno = failure;
    return hr_fail(error, failure == ENOMEM ? HR_NO_MEMORY : HR_IO, "cannot set up %s: %m",
                   config->kind->name);
}

struct hr_io_counters *hr_reader_counters(struct hr_reader *reader)
{
    return reader->counters;
}

struct hr_descriptors *hr_reader_descriptors(struct hr_reader *reader)
{
    return &reader->descriptors;
}

size_t hr_reader_read_bytes(const struct hr_reader *reader, size_t usual_bytes)
{
    return reader->read_bytes ? reader->read_bytes : usual_bytes;
}

/* ---- Reading ---- */

void hr_reader_await(struct hr_reader *reader, struct hr_read *read)
{
    if (!read->awaited_at_ns)
        read->awaited_at_ns = reader->advanced_at_ns;
    atomic_store_explicit(&reader->counters->awaited_at_ns, read->awaited_at_ns,
                          memory_order_relaxed);
    const struct hr_shard *shard = read->shard->parent ? read->shard->parent : read->shard;
    atomic_store_explicit(&reader->counters->awaited, shard, memory_order_release);
}

static void await_nothing(struct hr_reader *reader)
{
    atomic_store_explicit(&reader->counters->awaited, NULL, memory_order_release);
}

const struct hr_shard *hr_awaited_shard(const struct hr_io_counters *counters, uint64_t *waited_ns)
{
    const struct hr_shard *shard = atomic_load_explicit(&counters->awaited, memory_order_acquire);
    uint64_t since_ns = atomic_load_explicit(&counters->awaited_at_ns, memory_order_relaxed);
    *waited_ns = shard ? hr_now_ns() - since_ns : 0;
    return shard;
}

static void finish(struct hr_reader *reader, struct hr_read *read, int failure)
{
    *(read->older ? &read->older->newer : &reader->oldest) = read->newer;
    *(read->newer ? &read->newer->older : &reader->newest) = read->older;
    if (read->file && read->memory)
        hr_descriptors_discard(&reader->descriptors, read->file);
    else if (read->file)
        hr_descriptors_release(&reader->descriptors, read->file);
    read->file = NULL;
    read->failure = failure;
    read->done = true;
    reader->pending--;
    reader->unreported++;
}

static struct hr_read *dequeue(struct hr_reader *reader)
{
    struct hr_read *read = reader->first_queued;
    reader->first_queued = read->next;
    return read;
}

/* A read that holds a descriptor goes first, because the others may be waiting for that. */
static void queue_first(struct hr_reader *reader, struct hr_read *read)
{
    read->next = reader->first_queued;
    if (!read->next)
        reader->last_queued = read;
    reader->first_queued = read;
}

static void queue_last(struct hr_reader *reader, struct hr_read *read)
{
    read->next = NULL;
    *(reader->first_queued ? &reader->last_queued->next : &reader->first_queued) = read;
    reader->last_queued = read;
}

static void submit(struct hr_reader *reader, struct hr_read *read, struct hr_file *auxiliary)
{
    *read = (struct hr_read){.shard = read->shard,
                             .buffer = read->buffer,
                             .data = read->data,
                             .offset = read->offset,
                             .size = read->size,
                             .file = auxiliary,
                             .is_auxiliary = auxiliary};
    read->older = reader->newest;
    *(reader->newest ? &reader->newest->newer : &reader->oldest) = read;
    reader->newest = read;
    reader->pending++;
    if (!auxiliary && read->shard->storage->exchange) {
        reader->mailbox.storage = read->shard->storage;
        read->next = reader->unsent;
        reader->unsent = read;
        return;
    }
    (auxiliary ? queue_first : queue_last)(reader, read);
}

void hr_reader_submit(struct hr_reader *reader, struct hr_read *read)
{
    submit(reader, read, NULL);
}

void hr_reader_submit_auxiliary(struct hr_reader *reader, struct hr_read *read,
                                struct hr_file *file)
{
    hr_descriptors_hold(&reader->descriptors, file);
    submit(reader, read, file);
}

void hr_reader_submit_whole(struct hr_reader *reader, struct hr_read *read,
                            struct hr_memory *memory)
{
    submit(reader, read, NULL);
    read->memory = memory;
    /* Like an auxiliary file, it has no listed size and time to be compared with. */
    read->is_auxiliary = true;
}

static void exchange_mail(struct hr_reader *reader)
{
    if (!reader->mailbox.storage)
        return;
    struct hr_read *over = reader->mailbox.storage->exchange(&reader->mailbox, reader->unsent);
    reader->unsent = NULL;
    for (struct hr_read *read = over; read; read = read->next) {
        hr_counter_add(&reader->counters->fetched_bytes, read->fetched_bytes);
        hr_counter_add(&reader->counters->cached_bytes, read->cached_bytes);
        hr_counter_add(&reader->counters->reads, 1);
        hr_counter_add(&reader->counters->read_bytes, read->received);
        if (read->started_at_ns && !read->cause)
            hr_latency_add(
                &reader->counters->latency,
                (struct hr_read_time){.seen_ns = read->ended_at_ns - read->started_at_ns});
        finish(reader, read, read->cause ? EIO : 0);
    }
}

/* A thread can sleep on only one thing. Files answer sooner than the mailbox, so they come first.
 */
static void sleep_for_reads(struct hr_reader *reader, uint32_t seen)
{
    hr_reader_await(reader, reader->oldest);
    if (reader->in_flight || !reader->mailbox.storage)
        reader->kind->sleep(reader->state);
    else
        reader->mailbox.storage->wait(&reader->mailbox, seen);
    await_nothing(reader);
}

static bool is_whole(const struct hr_read *read)
{
    return read->received == read->size ||
           (!read->is_auxiliary && read->offset + read->received >= read->shard->size_bytes);
}

/* A file that is overwritten still gives whole reads, so only its size and time can show it. */
static int check_file(const struct hr_reader *reader, const struct hr_read *read)
{
    struct hr_file *file = read->file;
    uint64_t checked_at_ns = atomic_load_explicit(&file->checked_at_ns, memory_order_relaxed);
    if (read->offset + read->received < read->shard->size_bytes &&
        reader->advanced_at_ns < checked_at_ns + CHECK_INTERVAL_NS)
        return 0;
    int failure = hr_file_compare(file, read->shard);
    if (!failure)
        atomic_store_explicit(&file->checked_at_ns, reader->advanced_at_ns, memory_order_relaxed);
    return failure;
}

/* A whole file has been opened: find its size and room for it. Returns 0 or a failure. */
static int make_room(struct hr_read *read)
{
    struct stat facts;
    if (fstat(((struct hr_file *)read->file)->descriptor, &facts) != 0)
        return errno;
    if (!S_ISREG(facts.st_mode))
        return HR_FILE_IRREGULAR;
    size_t size_limit = read->size;
    read->size = (size_t)facts.st_size;
    if (read->size > size_limit)
        return HR_FILE_TOO_LARGE;
    if (read->size > (read->buffer ? read->buffer->size : 0)) {
        hr_buffer_release(read->buffer);
        read->buffer = NULL;
        if (hr_memory_take(read->memory, HR_POOL_READ, read->size, HR_NEED_AHEAD, &read->buffer) !=
            HR_OK)
            return HR_FILE_NO_ROOM;
    }
    read->data = read->buffer ? read->buffer->data : NULL;
    return 0;
}

static void end_open(struct hr_reader *reader, struct hr_read *read, int64_t result)
{
    struct hr_file *file = read->file;
    read->is_opening = false;
    /* open() copes with a lease, a lack of descriptors and an old kernel, or gives the cause. */
    if (result < 0) {
        hr_descriptors_discard(&reader->descriptors, file);
        read->file = NULL;
        read->opens_plainly = true;
        queue_last(reader, read);
        return;
    }
    file->descriptor = (int)result;
    /* That call also clears O_NONBLOCK. */
    int failure = hr_file_end_direct(file) ? make_room(read) : errno;
    if (failure)
        finish(reader, read, failure);
    else
        queue_first(reader, read);
}

void hr_reader_transferred(struct hr_reader *reader, struct hr_read *read, int64_t result,
                           struct hr_read_time time)
{
    reader->in_flight--;
    if (read->is_opening) {
        end_open(reader, read, result);
        return;
    }
    if (result > 0) {
        read->received += (size_t)result;
        hr_counter_add(&reader->counters->reads, 1);
        hr_counter_add(&reader->counters->read_bytes, (uint64_t)result);
        hr_counter_add(&reader->counters->direct_bytes, read->direct ? (uint64_t)result : 0);
        hr_latency_add(&reader->counters->latency, time);
    }
    /* Some file systems accept O_DIRECT and then refuse the read, or want a coarser alignment. */
    bool falls_back = result == -EINVAL && read->direct && hr_file_end_direct(read->file);
    if (is_whole(read))
        finish(reader, read, read->is_auxiliary ? 0 : check_file(reader, read));
    else if (result > 0 || result == -EAGAIN || result == -EINTR || falls_back)
        queue_first(reader, read);
    else
        finish(reader, read, result == 0 ? HR_FILE_ENDED_EARLY : (int)-result);
}

static void start_transfer(struct hr_reader *reader, struct hr_read *read)
{
    const struct hr_file *file = read->file;
    struct hr_transfer transfer = {
        .read = read,
        .descriptor = file->descriptor,
        .data = read->data + read->received,
        .offset = read->offset + read->received,
        .size = (uint32_t)hr_min(read->size - read->received,
                                 hr_reader_read_bytes(reader, TRANSFER_BYTES_MAX)),
    };
    read->direct = atomic_load_explicit(&file->direct, memory_order_relaxed);
    reader->in_flight++;
    reader->kind->start(reader->state, &transfer);
}

/* Give the read its file, or a slot for the kind to open it in. */
static int find_file(struct hr_reader *reader, struct hr_read *read)
{
    struct hr_descriptors *descriptors = &reader->descriptors;
    struct hr_file *file = NULL;
    bool kind_opens = read->memory && reader->kind->start_open && !read->opens_plainly;
    int failure = kind_opens     ? hr_descriptors_reserve(descriptors, &file)
                  : read->memory ? hr_descriptors_open_once(descriptors, read->shard->path, &file)
                                 : hr_descriptors_acquire(descriptors, read->shard, &file);
    read->file = file;
    read->is_opening = kind_opens && !failure;
    return failure || kind_opens || !read->memory ? failure : make_room(read);
}

static void start_queued(struct hr_reader *reader)
{
    while (reader->first_queued && reader->in_flight < reader->depth) {
        struct hr_read *read = reader->first_queued;
        hr_reader_await(reader, read);
        int failure = read->file ? 0 : find_file(reader, read);
        if (failure == HR_FILE_MUST_WAIT)
            return;
        dequeue(reader);
        if (read->is_opening) {
            reader->in_flight++;
            reader->kind->start_open(reader->state, read, HR_OPEN_FLAGS);
        } else if (failure || is_whole(read)) {
            finish(reader, read, failure);
        } else {
            start_transfer(reader, read);
        }
    }
}

void hr_reader_advance(struct hr_reader *reader)
{
    hr_descriptors_end_loan(&reader->descriptors);
    if (!reader->pending)
        return;
    reader->advanced_at_ns = hr_now_ns();
    exchange_mail(reader);
    start_queued(reader);
    /* A transfer that ends may make way for another, or leave a part of its read to do. */
    for (bool started = true; started;) {
        reader->kind->collect(reader->state);
        unsigned before = reader->in_flight;
        start_queued(reader);
        started = reader->in_flight > before;
    }
    await_nothing(reader);
    hr_counter_add(&reader->counters->read_ns, hr_now_ns() - reader->advanced_at_ns);
}

size_t hr_reader_poll(struct hr_reader *reader)
{
    hr_reader_advance(reader);
    size_t count = reader->unreported;
    reader->unreported = 0;
    return count;
}

size_t hr_reader_wait(struct hr_reader *reader)
{
    for (;;) {
        uint32_t seen = hr_event_read(&reader->mailbox.event);
        size_t count = hr_reader_poll(reader);
        if (count || !reader->pending)
            return count;
        atomic_store(&reader->sleeping, true);
        bool woken = atomic_exchange(&reader->woken, false);
        if (!woken)
            sleep_for_reads(reader, seen);
        atomic_store(&reader->sleeping, false);
        if (woken)
            return 0;
    }
}

void hr_reader_wake(struct hr_reader *reader)
{
    if (atomic_exchange(&reader->woken, true) || !atomic_load(&reader->sleeping))
        return;
    hr_event_notify(&reader->mailbox.event, 1);
    if (reader->kind->wake)
        reader->kind->wake(reader->state);
}

size_t hr_reader_pending(const struct hr_reader *reader)
{
    return reader->pending;
}

void hr_reader_close(struct hr_reader *reader)
{
    if (!reader)
        return;
    exchange_mail(reader);
    if (reader->pending && reader->mailbox.storage)
        reader->mailbox.storage->recall(&reader->mailbox);
    /* Closing a ring does not stop its reads, which would go on writing to freed memory. */
    while (reader->pending) {
        while (reader->first_queued)
            finish(reader, dequeue(reader), ECANCELED);
        uint32_t seen = hr_event_read(&reader->mailbox.event);
        exchange_mail(reader);
        if (reader->pending) {
            sleep_for_reads(reader, seen);
            reader->kind->collect(reader->state);
        }
    }
    await_nothing(reader);
    hr_mailbox_close(&reader->mailbox);
    reader->kind->close(reader->state);
    (void)count_ring(reader, 1);
    free_reader(reader);
}

enum hr_status hr_read_explain(const struct hr_read *read, struct hr_error *error)
{
    if (read->cause)
        return hr_error_copy(error, read->cause);
    if (read->failure > 0)
        return hr_fail_system(error, read->failure, "read", read->shard->path);
    hr_error_set(error, HR_IO, "the file %s; shards must stay as they are during a run",
                 read->failure == HR_FILE_CHANGED ? "has changed since it was listed"
                                                  : "has become shorter since it was opened");
    hr_error_locate(error, read->shard->path, -1, -1);
    return HR_IO;
}
