#include "engine/rows/group.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "engine/source/warnings.h"

/* No window has this number, so that the groups' keys are apart from the windows'. */
#define GROUP_KEYS UINT64_MAX

struct group_stream {
    struct hr_stream stream;
    struct hr_stream *input;
    const struct hr_sources *sources;
    const struct hr_layout *layout;
    uint64_t window_rows; /* 0 if each of the input's windows is grouped as it is. */

    uint64_t cut_record; /* Where the gathered rows start in their epoch. */
    struct hr_slices gathered;
    bool input_has_ended; /* Its epoch, after those rows. */

    bool epoch_gave_group;                        /* Here, or before a resume. */
    uint64_t filled_buckets[HR_BUCKETS_MAX / 64]; /* A bit for each that has ever given a batch. */
};

/* ---- Making windows ---- */

static enum hr_stream_result cut(struct hr_stream *stream, struct hr_round *round)
{
    struct group_stream *self = (struct group_stream *)stream;
    struct hr_slices *gathered = &self->gathered;
    while (!self->input_has_ended && gathered->rows < hr_max(self->window_rows, 1)) {
        struct hr_slice slice;
        uint64_t wanted = self->window_rows ? self->window_rows - gathered->rows : UINT64_MAX;
        enum hr_stream_result result = hr_stream_take_rows(self->input, wanted, round, &slice);
        if (result == HR_STREAM_EPOCH_END)
            self->input_has_ended = true;
        else if (result == HR_STREAM_FAILED)
            return hr_stream_fail(stream, self->input->failure);
        else if (result != HR_STREAM_ROWS)
            return result;
        else if (!hr_slices_add(gathered, slice))
            return hr_stream_fail(stream, &hr_skip_no_memory);
    }
    uint32_t rows = (uint32_t)gathered->rows;
    if (rows > 0) {
        struct hr_window *window;
        if (hr_window_create(stream->memory, rows, gathered->count, rows * sizeof(uint32_t),
                             round->need, &window) != HR_OK)
            return HR_STREAM_NO_ROOM;
        hr_window_add_inputs(window, gathered);
        hr_stream_queue(stream, window, self->cut_record, round);
        self->cut_record += rows;
    }
    if (self->input_has_ended) {
        self->input_has_ended = false;
        self->cut_record = 0;
        stream->cut_epoch++;
    }
    return HR_STREAM_ROWS;
}

static bool take_group_arrays(struct hr_window *window, struct hr_grouping_room room,
                              enum hr_need need)
{
    /* Too many pieces to number are refused as too large to hold. */
    uint64_t size = room.pieces > INT32_MAX
                        ? UINT64_MAX
                        : room.pieces * sizeof(struct hr_piece) +
                              room.groups * (sizeof(struct hr_group) + sizeof(uint32_t));
    if (hr_memory_take(window->home->memory, HR_POOL_WORK, size, need, &window->groups_home) !=
        HR_OK)
        return false;
    window->groups.pieces = (struct hr_piece *)window->groups_home->data;
    window->groups.groups = (struct hr_group *)(window->groups.pieces + room.pieces);
    window->groups.order = (uint32_t *)(window->groups.groups + room.groups);
    return true;
}

static bool arrange(struct hr_window *window, enum hr_need need)
{
    const struct group_stream *self = (const struct group_stream *)window->stream;
    const struct hr_grouping *grouping = &self->layout->grouping;
    const struct hr_source *source = self->sources->items;
    uint32_t count = window->row_count;
    uint32_t *lengths = (uint32_t *)(window->rows + count);
    hr_window_list_inputs(window);
    for (uint32_t i = 0; i < count; i++)
        lengths[i] = hr_row_length(window->rows[i]);

    struct hr_grouping_room room = hr_grouping_room(grouping, lengths, count);
    struct hr_buffer *scratch;
    bool has_room =
        hr_memory_take(self->stream.memory, HR_POOL_WORK,
                       (room.scratch_words + 1) * sizeof(uint32_t), need, &scratch) == HR_OK &&
        take_group_arrays(window, room, need);
    if (has_room) {
        struct hr_part part = {window->epoch, self->stream.split};
        uint64_t key =
            hr_derive(hr_plan_window_key(&source->plan, part, GROUP_KEYS), window->number);
        hr_warn_of_lone_values(source, grouping, lengths, count);
        hr_group(grouping, lengths, count, key, (uint32_t *)scratch->data, &window->groups);
    }
    hr_buffer_release(scratch);
    return has_room;
}

/* ---- Giving groups ---- */

static void watch_buckets(struct group_stream *self, const struct hr_window *window)
{
    for (uint32_t i = 0; i < window->groups.kept + window->groups.dropped; i++) {
        const struct hr_group *group = hr_window_group(window, i);
        uint64_t *word = &self->filled_buckets[group->bucket / 64];
        uint64_t bit = (uint64_t)1 << group->bucket % 64;
        if (i < window->groups.kept)
            *word |= bit;
        else if (!(*word & bit))
            hr_warn_of_starved_bucket(self->sources->items, &self->layout->grouping, group->bucket,
                                      group->piece_count);
    }
}

/* Once the last group of the first window is taken. */
static void leave_window(struct group_stream *self)
{
    struct hr_stream *stream = &self->stream;
    struct hr_window *window = hr_stream_pop(stream);
    if (self->layout->grouping.kind == HR_GROUPING_BUCKETS &&
        self->layout->grouping.drops_leftovers)
        watch_buckets(self, window);
    stream->cursor.record += window->row_count;
    stream->cursor.group = 0;
    if (window->groups.dropped > 0)
        stream->dropped = (struct hr_slice){window, window->groups.kept, window->groups.dropped};
    else
        hr_window_release(window);
}

/* An endless run must not spin through epochs that give nothing. */
static enum hr_stream_result leave_epoch(struct group_stream *self, uint64_t records,
                                         struct hr_error *error)
{
    /* With fewer records than splits, they come to each split in turn. */
    bool awaits_turn = records == 0 && hr_sources_are_counted(self->sources) &&
                       hr_sources_epoch_records(self->sources) > 0;
    if (self->layout->epochs || self->epoch_gave_group || awaits_turn) {
        self->epoch_gave_group = false;
        return HR_STREAM_EPOCH_END;
    }
    hr_error_set(error, HR_MISMATCH,
                 "the run is endless, but an epoch of %" PRIu64 " records yields no batch%s",
                 records,
                 records ? ": no bucket fills within a window, and remainder=drop "
                           "drops the rest; raise shuffle_buffer, or keep them"
                         : "");
    return HR_STREAM_FAILED;
}

/* Go on to a window that has a group left. */
static enum hr_stream_result find_group(struct group_stream *self, struct hr_round *round)
{
    struct hr_stream *stream = &self->stream;
    for (; stream->dropped.count == 0; leave_window(self)) {
        uint64_t records = stream->cursor.record;
        enum hr_stream_result result = hr_stream_front(stream, round);
        if (result == HR_STREAM_EPOCH_END)
            return leave_epoch(self, records, round->error);
        if (result != HR_STREAM_ROWS || stream->cursor.group < stream->first->groups.kept)
            return result;
        if (stream->cursor.group > 0) {
            hr_error_set(round->error, HR_MISMATCH,
                         "resume: the records of split %" PRIu64
                         " have other lengths than when the position was saved",
                         stream->split);
            return HR_STREAM_FAILED;
        }
    }
    return HR_STREAM_WAITING;
}

static enum hr_stream_result take(struct hr_stream *stream, uint64_t groups_max,
                                  struct hr_round *round, struct hr_slice *slice)
{
    struct group_stream *self = (struct group_stream *)stream;
    enum hr_stream_result result = find_group(self, round);
    if (result != HR_STREAM_ROWS)
        return result;
    struct hr_window *window = stream->first;
    uint32_t count = (uint32_t)hr_min(groups_max, window->groups.kept - stream->cursor.group);
    hr_retain(&window->references);
    *slice = (struct hr_slice){window, (uint32_t)stream->cursor.group, count};
    stream->cursor.group += count;
    self->epoch_gave_group = true;
    if (stream->cursor.group == window->groups.kept)
        leave_window(self);
    return HR_STREAM_ROWS;
}

static void prime(struct hr_stream *stream, struct hr_round *round)
{
    hr_stream_look_ahead(((struct group_stream *)stream)->input, round);
}

static void close_stream(struct hr_stream *stream)
{
    struct group_stream *self = (struct group_stream *)stream;
    hr_slices_destroy(&self->gathered);
    hr_stream_close(self->input);
}

static const struct hr_stream_kind kind = {cut, arrange, take, prime, close_stream};

struct hr_stream *hr_group_stream_open(struct hr_stream *input, const struct hr_sources *sources,
                                       const struct hr_layout *layout, struct hr_cursor start)
{
    struct group_stream *self = malloc(sizeof *self);
    if (!self) {
        hr_stream_close(input);
        return NULL;
    }
    uint64_t window_rows = hr_sources_group_window(sources);
    uint64_t usual_rows = window_rows ? window_rows : sources->items->plan.sizes.window_records;
    *self = (struct group_stream){
        /* Half a window less, so that windows whose sizes vary a little are counted the same. */
        .stream = {.kind = &kind,
                   .split = input->split,
                   .memory = input->memory,
                   .rows_ahead = usual_rows * sources->windows_ahead - usual_rows / 2,
                   .cursor = start,
                   .cut_epoch = start.epoch},
        .input = input,
        .sources = sources,
        .layout = layout,
        .window_rows = window_rows,
        .cut_record = start.record,
        .epoch_gave_group = start.record > 0,
    };
    return &self->stream;
}
