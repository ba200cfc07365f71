#include "engine/rows/mix.h"

#include <stdlib.h>

struct input {
    struct hr_stream *stream;
    uint64_t used; /* Rows that have gone into windows. */
    struct hr_slices taken;
};

struct mix {
    struct hr_stream stream;
    const struct hr_sources *sources;
    const struct hr_layout *layout;
    struct hr_eras eras;

    /* The window that is being cut. Rows are numbered through all epochs. */
    uint64_t first_row;
    uint32_t rows;                 /* 0 until it is begun. */
    uint64_t *counts;              /* Each slot's rows, up to the window's end. */
    const struct hr_skip *failure; /* That of the source which has ended the window early. */

    struct input inputs[];
};

/* After a window's rows: each slot's next input, and then the schedule's halvings. */
static struct hr_slice **next_inputs(const struct hr_window *window)
{
    return (struct hr_slice **)(window->rows + window->row_count);
}

static bool arrange(struct hr_window *window, enum hr_need need)
{
    (void)need;
    const struct mix *mix = (const struct mix *)window->stream;
    struct hr_slice **next = next_inputs(window);
    struct hr_schedule schedule =
        hr_schedule_start(&mix->eras, mix->stream.split, window->number,
                          (struct hr_halving *)(next + mix->eras.slot_count));
    for (uint32_t row = 0; row < window->row_count; row++) {
        struct hr_slice **input = &next[hr_schedule_next(&schedule)];
        window->rows[row] = hr_window_row((*input)->window, (*input)->first++);
        *input += --(*input)->count == 0;
    }
    return true;
}

static void set_rows(struct mix *mix, uint64_t rows)
{
    mix->rows = (uint32_t)rows;
    hr_schedule_count(&mix->eras, mix->stream.split, mix->first_row + rows, mix->counts);
}

static uint64_t rows_due(const struct mix *mix, size_t source)
{
    return mix->counts[mix->sources->items[source].slot];
}

static uint64_t rows_given(const struct input *input)
{
    return input->used + input->taken.rows;
}

/* End the window before the first row that a failed source lacks, so that all earlier ones come. */
static void stop_short(struct mix *mix, size_t source)
{
    uint64_t fitting = 0;
    for (uint64_t count = mix->rows; count > 1; count -= count / 2) {
        set_rows(mix, fitting + count / 2);
        fitting += rows_due(mix, source) <= rows_given(&mix->inputs[source]) ? count / 2 : 0;
    }
    set_rows(mix, fitting);
    mix->failure = mix->inputs[source].stream->failure;
}

/* The ends of a source's own epochs mean nothing to the mix. */
static enum hr_stream_result take_from(struct mix *mix, size_t source, struct hr_round *round)
{
    struct input *input = &mix->inputs[source];
    while (rows_given(input) < rows_due(mix, source)) {
        struct hr_slice slice;
        enum hr_stream_result result = hr_stream_take_rows(
            input->stream, rows_due(mix, source) - rows_given(input), round, &slice);
        if (result == HR_STREAM_FAILED)
            stop_short(mix, source);
        else if (result == HR_STREAM_WAITING || result == HR_STREAM_NO_ROOM)
            return result;
        else if (result == HR_STREAM_ROWS && !hr_slices_add(&input->taken, slice))
            return hr_stream_fail(&mix->stream, &hr_skip_no_memory);
    }
    return HR_STREAM_ROWS;
}

static enum hr_stream_result cut(struct hr_stream *stream, struct hr_round *round)
{
    struct mix *mix = (struct mix *)stream;
    const struct hr_sources *sources = mix->sources;
    uint64_t epoch_end = hr_sources_mixed_row(sources, stream->cut_epoch + 1, 0);
    if (hr_is_past_last_epoch(mix->layout, stream->cut_epoch))
        return HR_STREAM_WAITING;
    if (mix->first_row == epoch_end) {
        stream->cut_epoch++;
        return HR_STREAM_ROWS;
    }
    if (mix->rows == 0)
        set_rows(mix, hr_min(sources->mixed_window_rows, epoch_end - mix->first_row));

    /* Every source is asked, so that they all get ready at once. */
    bool is_waiting = false;
    size_t slices = 0;
    for (size_t i = 0; i < sources->count; i++) {
        enum hr_stream_result result = take_from(mix, i, round);
        if (result == HR_STREAM_NO_ROOM || result == HR_STREAM_FAILED)
            return result;
        is_waiting |= result == HR_STREAM_WAITING;
        slices += mix->inputs[i].taken.count;
    }
    if (mix->rows == 0)
        return hr_stream_fail(stream, mix->failure);
    if (is_waiting)
        return HR_STREAM_WAITING;

    struct hr_window *window;
    size_t scratch_bytes =
        sources->slot_count * (sizeof(struct hr_slice *) + sizeof(struct hr_halving));
    if (hr_window_create(stream->memory, mix->rows, slices, scratch_bytes, round->need, &window) !=
        HR_OK)
        return HR_STREAM_NO_ROOM;
    for (size_t i = 0; i < sources->count; i++) {
        next_inputs(window)[sources->items[i].slot] = window->inputs + window->input_count;
        mix->inputs[i].used = rows_due(mix, i);
        hr_window_add_inputs(window, &mix->inputs[i].taken);
    }
    hr_stream_queue(stream, window, mix->first_row, round);
    stream->failure = mix->failure;
    mix->first_row += mix->rows;
    mix->rows = 0;
    return HR_STREAM_ROWS;
}

static void prime(struct hr_stream *stream, struct hr_round *round)
{
    struct mix *mix = (struct mix *)stream;
    for (size_t i = 0; i < mix->sources->count; i++)
        hr_stream_look_ahead(mix->inputs[i].stream, round);
}

static void close_stream(struct hr_stream *stream)
{
    struct mix *mix = (struct mix *)stream;
    for (size_t i = 0; i < mix->sources->count; i++) {
        hr_slices_destroy(&mix->inputs[i].taken);
        hr_stream_close(mix->inputs[i].stream);
    }
}

static const struct hr_stream_kind kind = {cut,   arrange, hr_stream_take_rows,
                                           prime, NULL,    close_stream};

size_t hr_mix_bytes(const struct hr_sources *sources)
{
    return sizeof(struct mix) + sources->count * sizeof(struct input) +
           sources->slot_count * sizeof(uint64_t);
}

struct hr_stream *hr_mix_open(const struct hr_sources *sources, const struct hr_layout *layout,
                              const struct hr_eras *eras, uint64_t split, struct hr_cursor start,
                              struct hr_lane_supply *supply)
{
    struct mix *mix = calloc(1, hr_mix_bytes(sources));
    if (!mix)
        return NULL;
    mix->stream =
        (struct hr_stream){.kind = &kind,
                           .split = split,
                           .memory = sources->items->scan.memory,
                           .rows_ahead = sources->mixed_window_rows * sources->windows_ahead,
                           .epoch = start.epoch,
                           .cut_epoch = start.epoch};
    mix->sources = sources;
    mix->layout = layout;
    mix->eras = *eras;
    mix->first_row = hr_sources_mixed_row(sources, start.epoch, start.record);
    mix->counts = (uint64_t *)(mix->inputs + sources->count);
    set_rows(mix, 0);
    for (size_t i = 0; i < sources->count; i++) {
        const struct hr_source *source = &sources->items[i];
        struct input *input = &mix->inputs[i];
        input->used = rows_due(mix, i);
        input->stream = (struct hr_stream *)hr_source_stream_open(
            source, split, hr_sources_locate_in(sources, source, split, input->used), supply);
        if (!input->stream) {
            hr_stream_close(&mix->stream);
            return NULL;
        }
    }
    return &mix->stream;
}
