/*
 * What a format can add to its row if a view of the shard is not enough: a sidecar file, or hooks
 * that run inside a scan. Most formats need neither.
 */
#ifndef HR_IO_FORMAT_HOOKS_H
#define HR_IO_FORMAT_HOOKS_H

#include "io/format/format.h"
#include "io/input/sidecar.h"

/* A second file beside each shard. Its functions return false if the window must be loaded first.
 */
struct hr_sidecar_format {
    const char *ending;
    const char *shard_ending;

    bool (*summarize)(struct hr_sidecar *sidecar, struct hr_sidecar_summary *summary);

    /* Set view->lengths, from that place on. */
    bool (*read_lengths)(struct hr_sidecar *sidecar, uint64_t place, struct hr_view *view);
};

/* The part of a scanner that hooks work on. */
struct hr_scan {
    /* The arguments of the current call of hr_scanner_next(). */
    struct hr_reader *reader;
    enum hr_need need;
    struct hr_record *records;
    uint32_t capacity;

    uint64_t record_size_limit;
    struct hr_framing framing;
    uint64_t place;        /* The number of the next. */
    uint64_t first_place;  /* Those before it are passed over. */
    bool has_sought;       /* It began where an index said, so the shard has been scanned before. */
    uint64_t wanted_bytes; /* With HR_POLL_STARVED: the size of the view that is needed. */
    void *state;           /* NULL until a hook makes it. It is kept from shard to shard. */
    struct hr_input input;
};

/*
 * Any hook may be NULL. One that does not return HR_POLL_DONE is called again, unless it found
 * damage. A cause is never NULL; it names its shard after HR_POLL_FAILED, but not after damage.
 */
struct hr_scan_hooks {
    /* Once, before the first record. HR_POLL_DAMAGE makes the whole shard one bad place. */
    enum hr_poll (*load)(struct hr_scan *scan, const struct hr_view *view, struct hr_error *cause);

    /*
     * Look over the *count records that were just taken from the view. To refuse one, cut *count
     * and move the input's offset back to it. The result counts only if no record is left.
     */
    enum hr_poll (*check)(struct hr_scan *scan, const struct hr_view *view, uint32_t *count,
                          struct hr_error *cause);

    /*
     * Make records[0] of the place that needs_assembly, and lend the buffer that holds it until the
     * next call. Neither is needed before first_place. Damage with HR_LIMIT as its cause means that
     * the record is only too large.
     */
    enum hr_poll (*assemble)(struct hr_scan *scan, struct hr_bytes stored,
                             struct hr_buffer **buffer, struct hr_error *cause);

    /* Needed with a state. Leaving a shard gives back all that counts against the memory limit. */
    bool (*is_busy)(const void *state);
    void (*leave_shard)(void *state);
    void (*destroy)(void *state);
};

static inline struct hr_view hr_input_view(const struct hr_input *input)
{
    bool ends;
    struct hr_bytes bytes = hr_input_bytes(input, &ends);
    return (struct hr_view){
        .data = bytes.data, .size = bytes.size, .offset = input->offset, .ends = ends};
}

#endif
