#include "engine/rows/spares.h"

#include <stdlib.h>

#include "base/error.h"

/* A row of the run. */
struct spot {
    uint64_t step;
    uint64_t row; /* In the global batch. */
};

struct hr_held_assignment {
    struct hr_assignment assignment;
    struct spot end; /* Of its rows. If it makes no batch, that of the one before it. */
    bool ends_run;
};

static bool is_before(struct spot a, struct spot b)
{
    return a.step != b.step ? a.step < b.step : a.row < b.row;
}

static struct hr_held_assignment *held_at(const struct hr_spares *spares, uint64_t number)
{
    return &spares->held[number & (spares->capacity - 1)];
}

static bool makes_batch(const struct hr_held_assignment *held)
{
    return !held->ends_run && !held->assignment.is_dropped;
}

/* ---- Opening and closing ---- */

struct hr_start hr_spares_open(struct hr_spares *spares, const struct hr_sources *sources,
                               const struct hr_layout *layout, const struct hr_start *start)
{
    *spares = (struct hr_spares){
        .steps_ahead = hr_layout_lending_steps(layout),
        .steps_behind = start->lends_back ? hr_layout_lending_steps(layout) : 0,
        /* A mix's sources go on where they were, whatever its own epochs. */
        .crosses_epochs = layout->span_epochs || (hr_sources_mix(sources) && !layout->selects),
        .resumed = start->progress,
    };
    struct hr_start first = *start;
    if (start->lends_back) {
        first.progress = start->earlier;
        first.cursors = start->earlier_cursors ? start->earlier_cursors : start->cursors;
    }
    return first;
}

void hr_spares_close(struct hr_spares *spares)
{
    for (size_t i = 0; i < spares->capacity; i++) {
        hr_slices_destroy(&spares->held[i].assignment.slices);
        free(spares->held[i].assignment.cursors);
    }
    free(spares->held);
}

/* ---- Running ahead ---- */

static size_t cursor_words(const struct hr_assigner *assigner)
{
    return assigner->stream_count * assigner->cursor_words;
}

/* The place for one more assignment. NULL if memory is refused. */
static struct hr_held_assignment *make_room(struct hr_spares *spares, size_t words)
{
    if (spares->end - spares->first == spares->capacity) {
        size_t capacity = hr_max(2 * spares->capacity, 16);
        struct hr_held_assignment *held = calloc(capacity, sizeof *held);
        if (!held)
            return NULL;
        for (uint64_t i = spares->first; i < spares->end; i++)
            held[i & (capacity - 1)] = *held_at(spares, i);
        free(spares->held);
        spares->held = held;
        spares->capacity = capacity;
    }
    struct hr_held_assignment *held = held_at(spares, spares->end);
    if (!held->assignment.cursors)
        held->assignment.cursors = calloc(words + 1, sizeof *held->assignment.cursors);
    return held->assignment.cursors ? held : NULL;
}

static enum hr_stream_result fail_no_memory(struct hr_round *round)
{
    (void)hr_fail_no_memory(round->error);
    return HR_STREAM_FAILED;
}

/* A failure is passed on at once, since the batches before it would lack some of their spares. */
static enum hr_stream_result take_one(struct hr_spares *spares, struct hr_assigner *assigner,
                                      struct hr_round *round)
{
    struct hr_held_assignment *held = make_room(spares, cursor_words(assigner));
    if (!held)
        return fail_no_memory(round);
    const struct hr_assignment *assignment = &held->assignment;
    enum hr_stream_result result = hr_assigner_next(assigner, round, &held->assignment);
    held->ends_run = result == HR_STREAM_FAILED && round->error->status == HR_END;
    if (result != HR_STREAM_ROWS && !held->ends_run)
        return result;
    if (held->ends_run) {
        /* The option steps only stops the run, so it must not change the last batches. */
        round->error->status = HR_OK;
        spares->is_exhausted = assigner->steps == 0;
        assigner->steps = 0;
        if (spares->has_ended)
            return HR_STREAM_ROWS;
        spares->has_ended = true;
    }
    if (makes_batch(held))
        held->end =
            (struct spot){assignment->step, assignment->first_row + assignment->slices.rows};
    else
        held->end =
            spares->end > spares->first ? held_at(spares, spares->end - 1)->end : (struct spot){0};
    spares->end++;
    return HR_STREAM_ROWS;
}

/* Whether the next assignment has come, and so has each one that lends to it. */
static bool is_ready(const struct hr_spares *spares)
{
    if (spares->next == spares->end)
        return false;
    const struct hr_held_assignment *next = held_at(spares, spares->next);
    const struct hr_held_assignment *last = held_at(spares, spares->end - 1);
    if (!makes_batch(next) || spares->is_exhausted)
        return true;
    if (!spares->crosses_epochs && !last->ends_run &&
        last->assignment.epoch != next->assignment.epoch)
        return true;
    return !is_before(last->end,
                      (struct spot){next->end.step + spares->steps_ahead, next->end.row});
}

/* ---- Lending ---- */

/* The number of the first assignment that ends after a row. */
static uint64_t find_holder(const struct hr_spares *spares, struct spot row)
{
    uint64_t low = spares->first;
    for (uint64_t high = spares->end; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (is_before(row, held_at(spares, middle)->end))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Add up to count of one list's first rows to another, with references of their own. */
static bool share_rows(const struct hr_slices *from, uint64_t count, struct hr_slices *to)
{
    for (size_t i = 0; i < from->count && count > 0; i++) {
        struct hr_slice slice = from->items[i];
        slice.count = (uint32_t)hr_min(slice.count, count);
        count -= slice.count;
        if (slice.window)
            hr_retain(&slice.window->references);
        if (!hr_slices_add(to, slice))
            return false;
    }
    return true;
}

/* Give the borrower a row of that step for each of its own, with fillers where the step is short.
 */
static bool lend(const struct hr_spares *spares, const struct hr_layout *layout, uint64_t step,
                 struct hr_assignment *borrower)
{
    uint64_t number = find_holder(spares, (struct spot){step, borrower->first_row});
    if (number == spares->end || held_at(spares, number)->end.step != step)
        return true;
    const struct hr_assignment *lender = &held_at(spares, number)->assignment;
    bool may_cross = step > borrower->step ? spares->crosses_epochs : layout->span_epochs;
    if (lender->epoch != borrower->epoch && !may_cross)
        return true;
    uint64_t rows = borrower->slices.rows;
    struct hr_slice fillers = {.count = (uint32_t)(rows - hr_min(rows, lender->slices.rows))};
    return share_rows(&lender->slices, rows, &borrower->spares) &&
           (fillers.count == 0 || hr_slices_add(&borrower->spares, fillers));
}

static bool hand_out(const struct hr_spares *spares, const struct hr_assigner *assigner,
                     const struct hr_held_assignment *held, struct hr_assignment *assignment)
{
    struct hr_assignment own = *assignment;
    *assignment = held->assignment;
    assignment->slices = own.slices;
    assignment->spares = own.spares;
    assignment->cursors =
        memcpy(own.cursors, held->assignment.cursors, cursor_words(assigner) * sizeof *own.cursors);
    bool is_done = share_rows(&held->assignment.slices, UINT64_MAX, &assignment->slices);
    if (!makes_batch(held))
        return is_done;
    uint64_t step = assignment->step;
    for (uint64_t i = 1; is_done && i <= spares->steps_ahead; i++)
        is_done = lend(spares, assigner->layout, step + i, assignment);
    for (uint64_t i = 1; is_done && i <= hr_min(spares->steps_behind, step); i++)
        is_done = lend(spares, assigner->layout, step - i, assignment);
    return is_done;
}

/* Let go of the assignments that no later one borrows from. */
static void move_on(struct hr_spares *spares)
{
    struct spot reached = held_at(spares, spares->next++)->end;
    for (; spares->first < spares->next; spares->first++) {
        struct hr_held_assignment *held = held_at(spares, spares->first);
        struct spot last_borrower = {held->end.step + spares->steps_behind, held->end.row};
        if (makes_batch(held) && is_before(reached, last_borrower))
            break;
        hr_slices_clear(&held->assignment.slices);
    }
}

enum hr_stream_result hr_spares_next(struct hr_spares *spares, struct hr_assigner *assigner,
                                     struct hr_round *round, struct hr_assignment *assignment)
{
    if (spares->steps_ahead == 0)
        return hr_assigner_next(assigner, round, assignment);
    struct spot resumed = {spares->resumed.step,
                           assigner->rank_first_row + spares->resumed.rank_rows};
    for (;; move_on(spares)) {
        while (!is_ready(spares)) {
            enum hr_stream_result result = take_one(spares, assigner, round);
            if (result != HR_STREAM_ROWS)
                return result;
        }
        const struct hr_held_assignment *held = held_at(spares, spares->next);
        if (makes_batch(held) && !is_before(resumed, held->end))
            continue;
        if (!hand_out(spares, assigner, held, assignment))
            return fail_no_memory(round);
        if (held->ends_run)
            return hr_assigner_end(round);
        move_on(spares);
        return HR_STREAM_ROWS;
    }
}
