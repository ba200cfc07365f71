#include "engine/rows/grouping.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/numbers.h"
#include "engine/source/warnings.h"

/* No window has this number, so that the groups' keys are apart from the windows'. */
#define GROUP_KEYS UINT64_MAX

enum hr_status hr_flow_open(struct hr_flow *flow, const struct hr_sources *sources,
                            const struct hr_grouping *grouping, const struct hr_eras *eras,
                            struct hr_lane *lanes, uint64_t split, struct hr_cursor start,
                            struct hr_error *error)
{
    flow->grouping = grouping;
    flow->split = split;
    flow->cursor = start;
    flow->epoch_gave = start.record > 0;
    return hr_mixer_open(&flow->mixer, sources, eras, lanes, split, start, error);
}

void hr_flow_close(struct hr_flow *flow)
{
    hr_slices_destroy(&flow->gathered);
    hr_slices_destroy(&flow->dropped);
    hr_window_release(flow->window);
    hr_mixer_close(&flow->mixer);
}

static enum hr_feed_result fail_no_memory(struct hr_error *error)
{
    (void)hr_fail_no_memory(error);
    return HR_FEED_FAILED;
}

static enum hr_feed_result take_rows(struct hr_flow *flow, uint64_t rows_max, enum hr_need need,
                                     struct hr_slice *slice, struct hr_error *error)
{
    enum hr_feed_result result = hr_mixer_take(&flow->mixer, rows_max, need, slice);
    if (result == HR_FEED_FAILED)
        hr_mixer_failure(&flow->mixer, error);
    return result;
}

static enum hr_feed_result gather(struct hr_flow *flow, enum hr_need need, struct hr_error *error)
{
    /* A feed gives no more than the rest of its window at once. */
    uint64_t size = hr_sources_group_window(flow->mixer.sources);
    while (!flow->epoch_ends && flow->gathered.rows < hr_max(size, 1)) {
        struct hr_slice slice;
        enum hr_feed_result result =
            take_rows(flow, size ? size - flow->gathered.rows : UINT32_MAX, need, &slice, error);
        flow->epoch_ends = result == HR_FEED_EPOCH_END;
        if (result != HR_FEED_ROWS)
            return flow->epoch_ends ? HR_FEED_ROWS : result;
        hr_window_shuffle(slice.window);
        if (!hr_slices_add(&flow->gathered, slice))
            return fail_no_memory(error);
    }
    return HR_FEED_ROWS;
}

/* Either array may be NULL. */
static void list_rows(const struct hr_slices *slices, struct hr_row *rows, uint32_t *lengths)
{
    for (size_t i = 0; i < slices->count; i++) {
        struct hr_slice slice = slices->items[i];
        for (uint32_t k = 0; k < slice.count; k++) {
            struct hr_row row = hr_window_row(slice.window, slice.first + k);
            if (rows)
                *rows++ = row;
            if (lengths)
                *lengths++ = row.parcel->lengths[row.index];
        }
    }
}

static uint64_t group_key(const struct hr_flow *flow)
{
    struct hr_part part = {flow->cursor.epoch, flow->split};
    return hr_derive(hr_plan_window_key(&flow->mixer.sources->items->plan, part, GROUP_KEYS),
                     flow->cursor.record);
}

/* False, with nothing changed, if there is no room. */
static bool make_window(struct hr_flow *flow, enum hr_need need)
{
    struct hr_memory *memory = flow->mixer.sources->items->scan.memory;
    uint32_t count = (uint32_t)flow->gathered.rows;
    struct hr_buffer *measures;
    if (hr_memory_take(memory, HR_POOL_WORK, count * sizeof(uint32_t), need, &measures) != HR_OK)
        return false;
    uint32_t *lengths = (uint32_t *)measures->data;
    list_rows(&flow->gathered, NULL, lengths);

    struct hr_grouping_room room = hr_grouping_room(flow->grouping, lengths, count);
    struct hr_buffer *scratch = NULL;
    if (hr_memory_take(memory, HR_POOL_WORK, (room.scratch_words + 1) * sizeof(uint32_t), need,
                       &scratch) == HR_OK &&
        hr_window_draw(memory, count, flow->gathered.count, &room, need, &flow->window) == HR_OK) {
        list_rows(&flow->gathered, flow->window->drawn, NULL);
        hr_slices_become_parents(&flow->gathered, flow->window);
        hr_warn_of_lone_values(flow->mixer.sources->items, flow->grouping, lengths, count);
        hr_group(flow->grouping, lengths, count, group_key(flow), (uint32_t *)scratch->data,
                 &flow->window->groups);
    }
    hr_buffer_release(scratch);
    hr_buffer_release(measures);
    return flow->window != NULL;
}

static void watch_buckets(struct hr_flow *flow, const struct hr_window *window)
{
    for (uint32_t i = 0; i < window->groups.kept + window->groups.dropped; i++) {
        const struct hr_group *group = hr_window_group(window, i);
        uint64_t *word = &flow->filled_buckets[group->bucket / 64];
        uint64_t bit = (uint64_t)1 << group->bucket % 64;
        if (i < window->groups.kept)
            *word |= bit;
        else if (!(*word & bit))
            hr_warn_of_starved_bucket(flow->mixer.sources->items, flow->grouping, group->bucket,
                                      group->piece_count);
    }
}

/* Once its last group is taken. False if memory is refused. */
static bool leave_window(struct hr_flow *flow)
{
    struct hr_window *window = flow->window;
    if (flow->grouping->drops_leftovers)
        watch_buckets(flow, window);
    bool listed = true;
    for (uint32_t i = 0; i < window->groups.dropped && listed; i++)
        listed = hr_slices_add(&flow->dropped, hr_group_slice(window, window->groups.kept + i));
    flow->cursor.record += window->rows;
    flow->cursor.group = 0;
    flow->window = NULL;
    hr_window_release(window);
    return listed;
}

/* An endless run must not spin through epochs that give nothing. */
static bool is_barren(const struct hr_flow *flow)
{
    const struct hr_sources *sources = flow->mixer.sources;
    /* With fewer records than splits, they come to each split in turn. */
    bool awaits_turn = flow->cursor.record == 0 && hr_sources_are_counted(sources) &&
                       hr_sources_epoch_records(sources) > 0;
    return sources->options->epochs == 0 && !flow->epoch_gave && !awaits_turn;
}

static enum hr_feed_result end_epoch(struct hr_flow *flow, struct hr_error *error)
{
    if (flow->grouping->kind != HR_GROUPING_NONE && is_barren(flow)) {
        hr_error_set(error, HR_MISMATCH,
                     "the run is endless, but an epoch of %" PRIu64 " records yields no batch%s",
                     flow->cursor.record,
                     flow->cursor.record ? ": no bucket fills within a window, and remainder=drop "
                                           "drops the rest; raise shuffle_buffer, or keep them"
                                         : "");
        return HR_FEED_FAILED;
    }
    flow->cursor = (struct hr_cursor){.epoch = flow->cursor.epoch + 1};
    flow->epoch_ends = flow->epoch_gave = false;
    return HR_FEED_EPOCH_END;
}

static enum hr_feed_result enter_window(struct hr_flow *flow, enum hr_need need,
                                        struct hr_error *error)
{
    enum hr_feed_result result = gather(flow, need, error);
    if (result != HR_FEED_ROWS)
        return result;
    if (flow->gathered.rows == 0)
        return end_epoch(flow, error);
    if (!make_window(flow, need))
        return HR_FEED_NO_ROOM;
    if (flow->cursor.group < flow->window->groups.kept)
        return HR_FEED_ROWS;
    if (flow->cursor.group == 0)
        return leave_window(flow) ? HR_FEED_ROWS : fail_no_memory(error);
    hr_error_set(error, HR_MISMATCH,
                 "resume: the records of split %" PRIu64
                 " have other lengths than when the position was saved",
                 flow->split);
    return HR_FEED_FAILED;
}

enum hr_feed_result hr_flow_take(struct hr_flow *flow, uint64_t count_max, enum hr_need need,
                                 struct hr_slice *slice, struct hr_error *error)
{
    if (flow->grouping->kind == HR_GROUPING_NONE) {
        enum hr_feed_result result = take_rows(flow, count_max, need, slice, error);
        return result == HR_FEED_EPOCH_END ? end_epoch(flow, error) : result;
    }
    while (!flow->window) {
        enum hr_feed_result result =
            flow->dropped.rows ? HR_FEED_WAITING : enter_window(flow, need, error);
        if (result != HR_FEED_ROWS)
            return result;
    }
    struct hr_window *window = flow->window;
    uint32_t count = (uint32_t)hr_min(count_max, window->groups.kept - flow->cursor.group);
    hr_retain(&window->references);
    *slice = (struct hr_slice){window, (uint32_t)flow->cursor.group, count};
    flow->cursor.group += count;
    flow->epoch_gave = true;
    if (flow->cursor.group < window->groups.kept || leave_window(flow))
        return HR_FEED_ROWS;
    hr_window_release(window);
    return fail_no_memory(error);
}

unsigned hr_flow_grant(struct hr_flow *flow, uint64_t threads, bool urgent)
{
    bool groups = flow->grouping->kind != HR_GROUPING_NONE;
    uint64_t window = groups ? hr_sources_group_window(flow->mixer.sources) : 0;
    return hr_mixer_grant(&flow->mixer, threads, window - hr_min(window, flow->gathered.rows),
                          urgent);
}
