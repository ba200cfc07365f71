/*
 * A stream is a queue of windows, from which one split's rows are taken in their final order.
 * Each kind takes from the one before it, if the run needs it. Where weights count tokens, the
 * sources are packed first and their rows are mixed:
 *
 *     lanes -> source stream (shuffle.c) -> mix (mix.c) -> groups (group.c) -> the assigner
 *     lanes -> source stream -> groups -> mix of rows (packed_mix.c) -> the assigner
 *
 * A window is made in two steps. Cutting says which slices go into it. That only counts, and is
 * serial, like all else here. Arranging puts its rows in order: it is a task for any thread, and
 * several windows are arranged at once. Nothing is taken from a window before that is done, so
 * neither tasks nor jobs ever wait for each other.
 */
#ifndef HR_ENGINE_ROWS_STREAM_H
#define HR_ENGINE_ROWS_STREAM_H

#include "engine/order/schedule.h"
#include "engine/rows/lane.h"
#include "engine/source/sources.h"

/* A stream queues at most so many of the windows that other threads arrange. */
#define HR_STREAM_TASKS_MAX 16

enum hr_stream_result {
    HR_STREAM_ROWS,
    HR_STREAM_EPOCH_END, /* Given once; the next call starts on the next epoch. */
    HR_STREAM_WAITING,   /* For a lane, or for a window to be arranged. */
    HR_STREAM_NO_ROOM,
    HR_STREAM_FAILED
};

/* One round of serial work: what the streams may do in it, and what came of it. */
struct hr_round {
    enum hr_need need;             /* Of the batch that rows are being taken for. */
    bool may_read_ahead;           /* Lanes may read what no batch is waiting for. */
    bool may_cut_ahead;            /* Likewise for windows, which cannot be evicted. */
    struct hr_mpmc *ready_windows; /* Of the ids of their home buffers. */
    struct hr_error *error;        /* For HR_STREAM_FAILED. */

    uint64_t filtered; /* The records that were left out among the rows that were taken. */
    unsigned new_tasks;
    bool urgency_rose;  /* A lane or a window may now use the whole memory limit. */
    bool needs_another; /* A parcel came too late for this round, so another must follow. */
    struct hr_source_stream *starved; /* One that was waited for, and has lanes to spare. */
};

struct hr_stream_kind {
    /*
     * Queue one more window, or raise cut_epoch, and return HR_STREAM_ROWS; or say why not. With
     * HR_STREAM_FAILED it sets failure.
     */
    enum hr_stream_result (*cut)(struct hr_stream *stream, struct hr_round *round);

    /* On any thread. False, to be tried again, if memory is refused. */
    bool (*arrange)(struct hr_window *window, enum hr_need need);

    /* Take from 1 to count_max rows, or groups. */
    enum hr_stream_result (*take)(struct hr_stream *stream, uint64_t count_max,
                                  struct hr_round *round, struct hr_slice *slice);

    /* Have its inputs get ready for the next cuts. */
    void (*prime)(struct hr_stream *stream, struct hr_round *round);

    /* For the kinds that give groups: write the split's cursor, as engine/order/cursor.h has it. */
    void (*note)(const struct hr_stream *stream, uint64_t *cursor);

    void (*close)(struct hr_stream *stream);
};

/* Each kind's own struct starts with this. */
struct hr_stream {
    const struct hr_stream_kind *kind;
    uint64_t split;
    struct hr_memory *memory;
    uint64_t rows_ahead; /* It cuts ahead of need until it has queued so many. */

    uint64_t epoch;          /* Where taking stands. */
    uint32_t front_taken;    /* Rows of the first window. */
    bool is_urgent;          /* The next batch is waiting for the next cut. */
    struct hr_slice dropped; /* Groups that make no batch, for the assigner to take away. */

    struct hr_window *first;
    struct hr_window *last;
    uint64_t queued_windows;
    uint64_t queued_tasks; /* Of those, the ones that were handed to other threads. */
    uint64_t queued_rows;

    uint64_t cut_epoch;
    const struct hr_skip *failure; /* It comes after the queued windows. */
};

/* The next window, once it is arranged, is stream->first if this returns HR_STREAM_ROWS. */
enum hr_stream_result hr_stream_front(struct hr_stream *stream, struct hr_round *round);

/* Take the first window out of the queue, with the queue's reference. */
struct hr_window *hr_stream_pop(struct hr_stream *stream);

/* The take() of the kinds that give rows. */
enum hr_stream_result hr_stream_take_rows(struct hr_stream *stream, uint64_t rows_max,
                                          struct hr_round *round, struct hr_slice *slice);

/* For cut(): queue a window of cut_epoch, and see that it gets arranged. */
void hr_stream_queue(struct hr_stream *stream, struct hr_window *window, uint64_t number,
                     struct hr_round *round);

/* For cut(): set failure, and return HR_STREAM_FAILED. */
enum hr_stream_result hr_stream_fail(struct hr_stream *stream, const struct hr_skip *failure);

/* Cut ahead of need, and grant the lanes their reading. Call it after taking. */
void hr_stream_look_ahead(struct hr_stream *stream, struct hr_round *round);

/* The task of arranging a window. False, to be tried again, if memory is refused. If *was_awaited,
 * the serial work can now go on. */
bool hr_stream_arrange(struct hr_window *window, bool *was_awaited);

/* Closes its inputs too. Accepts NULL. */
void hr_stream_close(struct hr_stream *stream);

#endif
