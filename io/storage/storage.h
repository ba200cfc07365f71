/*
 * Where shards are kept. There are two storages: local files (files.c) and URLs (io/remote/). Each
 * shard points to its own, so callers test a capability or ask for a pace, and never for the kind.
 */
#ifndef HR_IO_STORAGE_STORAGE_H
#define HR_IO_STORAGE_STORAGE_H

#include <headrace.h>
#include <limits.h>

struct hr_mailbox;
struct hr_read;
struct hr_shard;
struct hr_shards;

/* What must be in flight to cover a storage's latency. All are 0 if it has none to speak of. */
struct hr_pace {
    uint64_t reads_at_once; /* For a source that reads scattered ranges. */
    uint64_t ahead_bytes;
    uint64_t request_bytes; /* The best size for one read of a long range. */
};

struct hr_storage {
    /* Each read is a request that takes milliseconds, so reads should start early and together. */
    bool has_latency;

    /*
     * Look for the shard's namesake that has other_ending instead of ending, and add it to found if
     * it exists. Only the shard's name is used, so the shard itself need not exist.
     */
    enum hr_status (*find_beside)(const struct hr_shard *shard, const char *ending,
                                  const char *other_ending, struct hr_shards *found,
                                  struct hr_error *error);

    /* Name the shard's folder, in the same way however the user spelled it. */
    enum hr_status (*name_folder)(const struct hr_shard *shard, char name[PATH_MAX],
                                  struct hr_error *error);

    /* The rest is NULL for files, which a reader opens and reads itself. See the calls below. */
    void *state;
    struct hr_pace (*pace)(void *state, size_t side_by_side);
    bool (*reads_ranges)(const struct hr_shard *shard);
    /* From any thread: true if it knows why the shard's reads wait, which error then says. */
    bool (*explain_wait)(const struct hr_shard *shard, struct hr_error *error);
    /* Make a shard that no read is out for an earlier version of itself, if the storage keeps
     * those. */
    bool (*go_back)(struct hr_shard *shard, uint64_t size_bytes, uint64_t modified_ns);
    void (*cancel)(void *state);
    void (*close)(void *state);

    /* Look up, all at once, the shards that were named exactly, and drop repeats. */
    enum hr_status (*finish_listing)(struct hr_shards *shards, struct hr_error *error);

    /*
     * On the mailbox's thread: take new reads, if any, linked by next with the latest first.
     * Returns those that are over, new or earlier.
     */
    struct hr_read *(*exchange)(struct hr_mailbox *mailbox, struct hr_read *reads);

    /* While reads are out, hr_event_wait() on the mailbox's event until the next exchange is due.
     */
    void (*wait)(struct hr_mailbox *mailbox, uint32_t seen);

    /* Have the mailbox's reads come back at once, failed if need be. */
    void (*recall)(struct hr_mailbox *mailbox);
};

extern const struct hr_storage hr_local_files;

/* The share of one among side_by_side streams that are read at once. */
static inline struct hr_pace hr_storage_pace(const struct hr_storage *storage, size_t side_by_side)
{
    return storage->pace ? storage->pace(storage->state, side_by_side) : (struct hr_pace){0};
}

/* Fail every read, now and from now on, if the storage can. Any thread may call it. */
static inline void hr_storage_cancel(const struct hr_storage *storage)
{
    if (storage->cancel)
        storage->cancel(storage->state);
}

#endif
