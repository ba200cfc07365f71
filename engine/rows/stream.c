#include "engine/rows/stream.h"

#include <stdlib.h>

/* Arranging fewer rows than this takes less time than handing them to another thread. */
#define TASK_ROWS_MIN 128

static bool is_task(const struct hr_window *window)
{
    return window->rows && window->row_count >= TASK_ROWS_MIN;
}

bool hr_stream_arrange(struct hr_window *window, bool *was_awaited)
{
    enum hr_need need = atomic_load(&window->is_urgent) ? HR_NEED_NOW : HR_NEED_AHEAD;
    if (!window->stream->kind->arrange(window, need))
        return false;
    *was_awaited = atomic_exchange(&window->state, HR_WINDOW_ARRANGED) == HR_WINDOW_AWAITED;
    return true;
}

void hr_stream_queue(struct hr_stream *stream, struct hr_window *window, uint64_t number,
                     struct hr_round *round)
{
    window->stream = stream;
    window->epoch = stream->cut_epoch;
    window->number = number;
    *(stream->first ? &stream->last->next : &stream->first) = window;
    stream->last = window;
    stream->queued_windows++;
    stream->queued_rows += window->row_count;
    stream->is_urgent = false;
    if (is_task(window)) {
        stream->queued_tasks++;
        round->new_tasks += hr_mpmc_push(round->ready_windows, window->home->id);
    }
}

enum hr_stream_result hr_stream_fail(struct hr_stream *stream, const struct hr_skip *failure)
{
    stream->failure = failure;
    return HR_STREAM_FAILED;
}

struct hr_window *hr_stream_pop(struct hr_stream *stream)
{
    struct hr_window *window = stream->first;
    stream->first = window->next;
    stream->queued_windows--;
    stream->queued_tasks -= is_task(window);
    stream->queued_rows -= window->row_count;
    stream->front_taken = 0;
    return window;
}

enum hr_stream_result hr_stream_front(struct hr_stream *stream, struct hr_round *round)
{
    while (!stream->first && stream->cut_epoch == stream->epoch) {
        stream->is_urgent = round->need == HR_NEED_NOW;
        enum hr_stream_result result =
            stream->failure ? HR_STREAM_FAILED : stream->kind->cut(stream, round);
        if (result != HR_STREAM_ROWS)
            return result;
        stream->is_urgent = false;
    }
    struct hr_window *window = stream->first;
    if (!window || window->epoch > stream->epoch) {
        stream->epoch++;
        stream->front_taken = 0;
        return HR_STREAM_EPOCH_END;
    }
    if (hr_window_await(window))
        return HR_STREAM_ROWS;
    if (round->need == HR_NEED_NOW && !atomic_load(&window->is_urgent)) {
        atomic_store(&window->is_urgent, true);
        round->urgency_rose = true;
    }
    if (is_task(window))
        return HR_STREAM_WAITING;
    return hr_stream_arrange(window, &(bool){false}) ? HR_STREAM_ROWS : HR_STREAM_NO_ROOM;
}

enum hr_stream_result hr_stream_take_rows(struct hr_stream *stream, uint64_t rows_max,
                                          struct hr_round *round, struct hr_slice *slice)
{
    enum hr_stream_result result;
    /* A run that resumes has had some of a window's parts, or all of the window. */
    while ((result = hr_stream_front(stream, round)) == HR_STREAM_ROWS &&
           stream->front_taken >= stream->first->row_count) {
        uint32_t later_rows = stream->front_taken - stream->first->row_count;
        hr_window_release(hr_stream_pop(stream));
        stream->front_taken = later_rows;
    }
    if (result != HR_STREAM_ROWS)
        return result;
    struct hr_slice rest = {stream->first, stream->front_taken,
                            stream->first->row_count - stream->front_taken};
    *slice = hr_slice_take(&rest, rows_max);
    stream->front_taken = rest.first;
    if (rest.count == 0)
        (void)hr_stream_pop(stream);
    return HR_STREAM_ROWS;
}

static bool wants_window(const struct hr_stream *stream)
{
    /* Epochs that give nothing do not fill the queue, and must not be cut for ever. */
    return !stream->failure && stream->queued_rows < stream->rows_ahead + stream->front_taken &&
           stream->queued_tasks < HR_STREAM_TASKS_MAX &&
           stream->cut_epoch - stream->epoch <= stream->queued_windows;
}

void hr_stream_look_ahead(struct hr_stream *stream, struct hr_round *round)
{
    /* An urgent stream has just been cut as far as it can be. */
    while (round->may_cut_ahead && !stream->is_urgent && wants_window(stream) &&
           stream->kind->cut(stream, round) == HR_STREAM_ROWS)
        continue;
    stream->kind->prime(stream, round);
}

void hr_stream_close(struct hr_stream *stream)
{
    if (!stream)
        return;
    while (stream->first)
        hr_window_release(hr_stream_pop(stream));
    hr_window_release(stream->dropped.window);
    stream->kind->close(stream);
    free(stream);
}
