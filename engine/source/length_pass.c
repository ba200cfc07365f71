#include "engine/source/length_pass.h"

#include <pthread.h>

#include "base/error.h"
#include "base/text.h"

/* A part is so long that starting it costs little: in a frame, or with a server's latency. */
#define PART_BYTES (4 * HR_MIB)
#define PART_ENTRIES 16
#define PART_READ_AHEADS 4

/* A shard is cut if it is more than this fraction of one thread's work. */
#define UNCUT_SHARDS_PER_THREAD 8

/* What the threads may hold of measures, as a fraction of the memory limit. */
#define HELD_IN_LIMIT 16

/* A shard's file in the making. */
struct draft {
    size_t shard;
    uint64_t places;
    uint64_t part_places;
    struct hr_length_writer writer; /* It belongs to the thread whose part has reached written. */

    /* The team's lock guards the rest. */
    pthread_cond_t has_changed;
    uint64_t taken; /* These two count places. */
    uint64_t written;
    size_t helpers;
    uint64_t helped_bytes;
    struct hr_error failure; /* The first. Its status is HR_OK until then. */
    struct draft *next;
};

struct team {
    const struct hr_source *source;
    const struct hr_length_files *files;
    bool checks_every_page;
    sem_t turns; /* So that no more prepare records at once than the user gave threads. */

    /* The lock guards the rest. */
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    size_t owners; /* Threads that may yet start a draft. */
    struct draft *drafts;
};

/* ---- Parts ---- */

/* Wait until the places before first are written, and write these. */
static enum hr_status write_in_turn(struct team *team, struct draft *draft, uint64_t first,
                                    const struct hr_measure *measures, uint64_t count,
                                    struct hr_error *error)
{
    pthread_mutex_lock(&team->lock);
    while (draft->failure.status == HR_OK && draft->written != first)
        pthread_cond_wait(&draft->has_changed, &team->lock);
    enum hr_status status = draft->failure.status;
    if (status != HR_OK)
        hr_error_copy(error, &draft->failure);
    pthread_mutex_unlock(&team->lock);
    if (status == HR_OK)
        status = hr_length_writer_add(&draft->writer, measures, count, error);
    if (status != HR_OK)
        return status;
    pthread_mutex_lock(&team->lock);
    draft->written += count;
    pthread_cond_broadcast(&draft->has_changed);
    pthread_mutex_unlock(&team->lock);
    return HR_OK;
}

static enum hr_status measure_into(struct hr_pass_thread *thread, struct draft *draft,
                                   struct hr_range part, const struct hr_buffer *buffer,
                                   struct hr_error *error)
{
    struct hr_measure *measures = (struct hr_measure *)buffer->data;
    uint64_t capacity = buffer->size / sizeof *measures;
    uint64_t first = part.first;
    uint64_t held = 0;
    hr_measurer_start(thread->state, part);
    for (bool has_ended = false; !has_ended;) {
        if (atomic_load_explicit(thread->stop, memory_order_relaxed))
            return hr_fail(error, HR_CANCELLED, "measuring lengths was cancelled");
        uint32_t count;
        enum hr_status status =
            hr_measurer_next(thread->state, measures + held, capacity - held, &count, error);
        held += count;
        has_ended = status == HR_END;
        if (status != HR_OK && !has_ended)
            return status;
        if (held == capacity || (has_ended && held)) {
            status = write_in_turn(thread->context, draft, first, measures, held, error);
            if (status != HR_OK)
                return status;
            first += held;
            held = 0;
        }
    }
    return HR_OK;
}

static enum hr_status measure_part(struct hr_pass_thread *thread, struct draft *draft,
                                   struct hr_range part, struct hr_error *error)
{
    const struct hr_source *source = ((const struct team *)thread->context)->source;
    struct hr_memory *memory = source->scan.memory;
    uint64_t limit_bytes = hr_memory_usage(memory).limit_bytes;
    /* The first part never waits for its turn. Another that fills its buffer waits early. */
    uint64_t size = part.first ? hr_min(part.count * sizeof(struct hr_measure),
                                        limit_bytes / HELD_IN_LIMIT / source->settings->threads)
                               : 0;
    struct hr_buffer *buffer;
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, hr_max(size, HR_PAGE_BYTES), HR_NEED_NOW, &buffer);
    if (status == HR_LIMIT)
        return hr_fail(error, HR_LIMIT, "there is no room to measure lengths; memory_limit is %s",
                       hr_format_size(limit_bytes).text);
    if (status != HR_OK)
        return hr_fail_no_memory(error);
    status = measure_into(thread, draft, part, buffer, error);
    hr_buffer_release(buffer);
    return status;
}

static bool has_part_left(const struct draft *draft)
{
    return draft->failure.status == HR_OK && draft->taken < draft->places;
}

/* Call with the lock held, which it drops meanwhile. */
static void measure_parts(struct hr_pass_thread *thread, struct draft *draft)
{
    struct team *team = thread->context;
    while (has_part_left(draft)) {
        struct hr_range part = {draft->shard, draft->taken,
                                .count = hr_min(draft->part_places, draft->places - draft->taken)};
        draft->taken += part.count;
        pthread_mutex_unlock(&team->lock);
        struct hr_error failure;
        enum hr_status status = measure_part(thread, draft, part, &failure);
        pthread_mutex_lock(&team->lock);
        if (status != HR_OK && draft->failure.status == HR_OK) {
            draft->failure = failure;
            pthread_cond_broadcast(&draft->has_changed);
        }
    }
}

/* ---- The owner ---- */

static uint64_t choose_part_places(const struct hr_source *source, size_t shard)
{
    const struct hr_shard *stored = &source->shards.items[shard];
    const struct hr_index_summary *summary = &source->index.summaries[shard];
    uint64_t threads = source->settings->threads;
    uint64_t entry_bytes = hr_shard_entry_cost_bytes(&source->index, shard);
    if (threads == 1 || entry_bytes == UINT64_MAX || !hr_shard_reads_ranges(stored) ||
        stored->size_bytes < source->shard_bytes / threads / UNCUT_SHARDS_PER_THREAD)
        return summary->places;
    uint64_t bytes =
        hr_max(hr_max(PART_BYTES, PART_ENTRIES * entry_bytes),
               PART_READ_AHEADS * hr_storage_pace(stored->storage, threads).ahead_bytes);
    return hr_divide_up(summary->places, hr_max(summary->decoded_bytes / bytes, 1));
}

static void measure_with_helpers(struct hr_pass_thread *thread, struct draft *draft)
{
    struct team *team = thread->context;
    pthread_mutex_lock(&team->lock);
    draft->next = team->drafts;
    team->drafts = draft;
    if (draft->part_places < draft->places)
        pthread_cond_broadcast(&team->has_work);
    measure_parts(thread, draft);
    while (draft->helpers)
        pthread_cond_wait(&draft->has_changed, &team->lock);
    struct draft **link = &team->drafts;
    while (*link != draft)
        link = &(*link)->next;
    *link = draft->next;
    pthread_mutex_unlock(&team->lock);
    thread->helped_bytes += draft->helped_bytes;
}

static enum hr_status build(struct hr_pass_thread *thread, size_t shard, struct hr_error *error)
{
    const struct team *team = thread->context;
    const struct hr_source *source = team->source;
    struct draft draft = {.shard = shard,
                          .places = source->index.summaries[shard].places,
                          .part_places = choose_part_places(source, shard),
                          .has_changed = PTHREAD_COND_INITIALIZER};
    enum hr_status status = hr_length_writer_open(&draft.writer, team->files, shard, error);
    if (status == HR_OK) {
        measure_with_helpers(thread, &draft);
        status = draft.failure.status == HR_OK ? hr_length_writer_publish(&draft.writer, error)
                                               : hr_error_copy(error, &draft.failure);
    }
    hr_length_writer_close(&draft.writer);
    pthread_cond_destroy(&draft.has_changed);
    return status;
}

/* ---- Threads ---- */

static enum hr_status open_thread(struct hr_pass_thread *thread, struct hr_error *error)
{
    struct team *team = thread->context;
    const struct hr_source *source = team->source;
    pthread_mutex_lock(&team->lock);
    team->owners++;
    pthread_mutex_unlock(&team->lock);
    struct hr_measurer *measurer = thread->state;
    enum hr_status status = hr_measurer_open(measurer, source, &source->index, source->scan.memory,
                                             &thread->counters, error);
    if (source->shards.storage->has_latency)
        measurer->turns = &team->turns;
    return status;
}

/* Call with the lock held. It returns once no owner is left. */
static void help_owners(struct hr_pass_thread *thread)
{
    struct team *team = thread->context;
    while (team->owners) {
        struct draft *draft = team->drafts;
        while (draft && !has_part_left(draft))
            draft = draft->next;
        if (!draft) {
            pthread_cond_wait(&team->has_work, &team->lock);
            continue;
        }
        uint64_t read_before = hr_counter_read(&thread->counters.read_bytes);
        draft->helpers++;
        measure_parts(thread, draft);
        draft->helpers--;
        draft->helped_bytes += hr_counter_read(&thread->counters.read_bytes) - read_before;
        pthread_cond_broadcast(&draft->has_changed);
    }
}

static void close_thread(struct hr_pass_thread *thread, bool may_help)
{
    struct team *team = thread->context;
    /* The owners may need the memory that it has kept from its last shard. */
    hr_measurer_stop(thread->state);
    pthread_mutex_lock(&team->lock);
    if (--team->owners == 0)
        pthread_cond_broadcast(&team->has_work);
    if (may_help)
        help_owners(thread);
    pthread_mutex_unlock(&team->lock);
    hr_measurer_close(thread->state);
}

/* ---- The pass ---- */

/* Reading checks each page that it uses, so the last is enough to go by. */
static bool load(void *context, size_t shard)
{
    const struct team *team = context;
    uint64_t places = team->files->index->summaries[shard].places;
    return !places ||
           hr_length_file_check(team->files, shard, team->checks_every_page ? 0 : places - 1);
}

static bool has_manifest(void *context)
{
    return hr_length_files_have_manifest(((const struct team *)context)->files);
}

static void save_manifest(void *context)
{
    hr_length_files_save_manifest(((const struct team *)context)->files);
}

static const struct hr_pass_kind measuring = {
    .activity = "measuring lengths",
    .state_bytes = sizeof(struct hr_measurer),
    /* An io_uring and its eventfd, the shard and its index, and the new file with its folder. */
    .descriptors = 6,
    .part_bytes = PART_BYTES,
    .open_thread = open_thread,
    .close_thread = close_thread,
    .load = load,
    .build = build,
    .has_manifest = has_manifest,
    .load_manifest = has_manifest,
    .save_manifest = save_manifest,
};

/* The caller has filled in the kind, the share and the reporter. */
static enum hr_status run(struct hr_pass_config config, const struct hr_source *source,
                          const struct hr_length_files *files, bool checks_every_page,
                          struct hr_error *error)
{
    struct team team = {.source = source,
                        .files = files,
                        .checks_every_page = checks_every_page,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .has_work = PTHREAD_COND_INITIALIZER};
    config.context = &team;
    config.index = files->index;
    config.lock_key = files->measured_digest;
    config.threads = source->settings->threads;
    if (source->shards.storage->has_latency)
        config.waiting_threads = hr_measurers_at_once(source);
    sem_init(&team.turns, 0, (unsigned)config.threads);
    enum hr_status status = hr_pass_run(&config, error);
    sem_destroy(&team.turns);
    return status;
}

enum hr_status hr_length_pass_complete(const struct hr_source *source,
                                       const struct hr_length_files *files,
                                       struct hr_index_share share, struct hr_error *error)
{
    struct hr_pass_config config = {
        .kind = &measuring, .share = share, .reporter = source->settings->reporter};
    return run(config, source, files, false, error);
}

enum hr_status hr_length_pass_repair(const struct hr_source *source,
                                     const struct hr_length_files *files, size_t shard,
                                     struct hr_error *error)
{
    /* Saving the manifest would take a look at every other shard's file. */
    struct hr_pass_kind repairing = measuring;
    repairing.save_manifest = NULL;
    /* With a rank for each shard, a rank's share is one shard. */
    struct hr_index_share one = {shard, files->index->shards->count, true};
    return run((struct hr_pass_config){.kind = &repairing, .share = one}, source, files, true,
               error);
}
