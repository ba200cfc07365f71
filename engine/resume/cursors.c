#include "engine/resume/cursors.h"

#include <inttypes.h>

#include "engine/resume/history.h"

/* Far above any pack_length. */
#define OPEN_TOKENS_MAX ((uint64_t)1 << 30)

/* That of the head's words about the order, which lie together. It ties a cursor to its head. */
static uint32_t digest_order(struct hr_position_line head)
{
    static const char *const followers[] = {" heads=", " weights=", " checksum="};
    const char *end = head.text + head.size;
    const char *start = memmem(head.text, head.size, " sources=", strlen(" sources="));
    for (size_t i = 0; start && i < HR_COUNT_OF(followers); i++) {
        const char *found =
            memmem(start, (size_t)(end - start), followers[i], strlen(followers[i]));
        end = found ? found : end;
    }
    return start ? (uint32_t)hr_derive_bytes(0, start, (size_t)(end - start)) : 0;
}

/* Version 1 had no such word, and then its one mark says. */
static uint64_t epoch_of(struct hr_position_line line)
{
    return hr_position_number(line, *hr_position_word(line, "at") ? "at" : "epoch");
}

/* When splits end unevenly, one that has finished its epoch, or the run, stays at an earlier step.
 */
static bool is_of_step(const struct hr_saved *saved, const struct hr_layout *layout,
                       struct hr_position_line line)
{
    struct hr_progress progress = saved->progress;
    uint64_t epoch = hr_position_number(line, "epoch");
    bool has_ended = layout->span_epochs ? hr_is_past_last_epoch(layout, epoch_of(line))
                                         : epoch == progress.epoch + (progress.epoch_step > 0);
    return hr_position_number(line, "step") == progress.step ||
           (has_ended && hr_position_number(line, "record") == 0 &&
            hr_position_number(line, "group") == 0);
}

static enum hr_status check_cursor(const struct hr_saved *saved, const struct hr_layout *layout,
                                   struct hr_position_line line, struct hr_error *error)
{
    uint64_t split = hr_position_number(line, "split");
    if (hr_position_number(line, "order") != digest_order(saved->head))
        return hr_fail(error, HR_MISMATCH,
                       "resume: the cursor of split %" PRIu64 " is from another run", split);
    if (epoch_of(line) < saved->progress.epoch)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the cursor of split %" PRIu64 " is in epoch %" PRIu64
                       ", but the position is of a rank that had ended that epoch",
                       split, epoch_of(line));
    if (!is_of_step(saved, layout, line))
        return hr_fail(error, HR_MISMATCH,
                       "resume: the cursor of split %" PRIu64 " was saved at step %" PRIu64
                       ", but the position at step %" PRIu64,
                       split, hr_position_number(line, "step"), saved->progress.step);
    return HR_OK;
}

static bool read_mark(struct hr_position_line line, size_t entry, const struct hr_layout *layout,
                      uint64_t *mark)
{
    hr_list_read_entry(hr_position_word(line, "epoch"), entry, mark + HR_MARK_EPOCH, 1);
    hr_list_read_entry(hr_position_word(line, "record"), entry, mark + HR_MARK_RECORD, 1);
    hr_list_read_entry(hr_position_word(line, "group"), entry, mark + HR_MARK_GROUPS, 1);
    hr_list_read_entry(hr_position_word(line, "open"), entry, mark + HR_MARK_OPEN,
                       hr_open_groups_max(layout));
    for (uint32_t i = 0; i < hr_open_groups_max(layout); i++) {
        if (mark[HR_MARK_OPEN + i] >=
            (hr_groups_rows(&layout->grouping) ? OPEN_TOKENS_MAX : layout->grouping.batch_sizes[i]))
            return false;
    }
    return true;
}

static enum hr_status read_cursor(const struct hr_saved *saved, struct hr_position_line line,
                                  const struct hr_sources *sources, const struct hr_layout *layout,
                                  uint64_t *cursor, struct hr_error *error)
{
    uint64_t *marks = cursor + HR_CURSOR_MARKS;
    bool is_possible = true;
    for (size_t i = 0; i < hr_cursor_marks(layout, sources->count); i++) {
        size_t entry = layout->packs_each_source ? saved->numbers[i] : 0;
        if (entry != HR_NO_SOURCE)
            is_possible &= read_mark(line, entry, layout, marks + i * hr_mark_words(layout));
    }
    hr_list_read_entry(hr_position_word(line, "at"), 0, cursor, HR_CURSOR_MARKS);
    if (!*hr_position_word(line, "at")) {
        cursor[HR_CURSOR_EPOCH] = marks[HR_MARK_EPOCH];
        uint64_t open_rows = marks[HR_MARK_GROUPS] ? hr_sources_group_window(sources, NULL) : 0;
        cursor[HR_CURSOR_MIXED_ROW] =
            hr_sources_mixed_row(sources, marks[HR_MARK_EPOCH], marks[HR_MARK_RECORD] + open_rows);
    }
    return is_possible
               ? HR_OK
               : hr_fail(error, HR_DAMAGED, "resume: a cursor has more open than a group holds");
}

enum hr_status hr_cursors_read(const struct hr_saved *saved, const struct hr_sources *sources,
                               const struct hr_layout *layout, struct hr_identity *identity,
                               uint64_t *cursors, bool *found, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    struct hr_position_line line;
    for (const char *text = saved->text; status == HR_OK && hr_position_next_line(&text, &line);) {
        uint64_t own = hr_position_number(line, "split") - identity->first_split;
        if (!hr_position_line_starts(line, HR_CURSOR_HEADING) || own >= identity->cursor_count)
            continue;
        found[own] = true;
        status = check_cursor(saved, layout, line, error);
        if (status == HR_OK)
            status = read_cursor(saved, line, sources, layout,
                                 cursors + own * identity->cursor_words, error);
        if (status == HR_OK && identity->era_points)
            status = hr_history_read_era_starts(line, identity, own, error);
    }
    return status;
}

bool hr_cursors_have_ended(const struct hr_saved *saved)
{
    struct hr_position_line line;
    for (const char *text = saved->text; hr_position_next_line(&text, &line);) {
        if (hr_position_line_starts(line, HR_CURSOR_HEADING) &&
            epoch_of(line) > saved->progress.epoch)
            return true;
    }
    return false;
}
