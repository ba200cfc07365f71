#include <inttypes.h>

#include "engine/resume/position.h"

static void write_era_starts(struct hr_scribe *scribe, const struct hr_identity *identity,
                             size_t split)
{
    for (uint32_t era = 0; era < identity->era_count; era++)
        hr_scribe_print(scribe, "%s%" PRIu64,
                        era ? "/" : " eras=", hr_identity_era_starts(identity, split)[era]);
}

static void write_weights(struct hr_scribe *scribe, const struct hr_identity *identity)
{
    for (uint32_t era = 0; era < identity->era_count; era++) {
        for (uint32_t slot = 0; slot < identity->era_slots[era]; slot++)
            hr_scribe_print(scribe, "%s%" PRIu32,
                            slot  ? ":"
                            : era ? "/"
                                  : " weights=",
                            identity->weights[(size_t)era * identity->slot_count + slot]);
    }
}

/* So many words of each mark, from that one on. */
static void write_marks(struct hr_scribe *scribe, const struct hr_identity *identity,
                        const uint64_t *cursor, const char *name, size_t first, size_t count)
{
    for (size_t mark = HR_CURSOR_MARKS; mark < identity->cursor_words;
         mark += identity->mark_words) {
        for (size_t i = 0; i < count; i++)
            hr_scribe_print(scribe, "%s%" PRIu64,
                            i                        ? ":"
                            : mark > HR_CURSOR_MARKS ? "/"
                                                     : name,
                            cursor[mark + first + i]);
    }
}

size_t hr_position_write(const struct hr_identity *identity, struct hr_progress progress,
                         const uint64_t *cursors, char *text, size_t capacity)
{
    struct hr_scribe scribe = {.capacity = capacity};
    scribe.text = text;
    hr_scribe_start_line(&scribe, HR_POSITION_HEADING);
    hr_scribe_print(&scribe,
                    " version=%d step=%" PRIu64 " epoch=%" PRIu64 " epoch_step=%" PRIu64
                    " rank_rows=%" PRIu64 " ranks=%" PRIu64,
                    HR_POSITION_VERSION, progress.step, progress.epoch, progress.epoch_step,
                    progress.rank_rows, progress.rank_rows ? identity->world_size : 0);
    const char *words = identity->words ? identity->words : "";
    hr_scribe_put(&scribe, words);
    hr_scribe_print(&scribe, " heads=%" PRIu64 " tails=%" PRIu64, identity->fingerprint.heads,
                    identity->fingerprint.tails);
    hr_scribe_put(&scribe, identity->history ? identity->history : "");
    write_weights(&scribe, identity);
    if (!identity->era_points)
        write_era_starts(&scribe, identity, 0);
    hr_scribe_end_line(&scribe);

    for (size_t i = 0; i < identity->cursor_count; i++) {
        hr_scribe_start_line(&scribe, HR_CURSOR_HEADING);
        const uint64_t *cursor = cursors + i * identity->cursor_words;
        hr_scribe_print(&scribe, " split=%" PRIu64 " order=%" PRIu32 " step=%" PRIu64,
                        identity->first_split + i,
                        (uint32_t)hr_derive_bytes(0, words, strlen(words)), progress.step);
        write_marks(&scribe, identity, cursor, " epoch=", HR_MARK_EPOCH, 1);
        write_marks(&scribe, identity, cursor, " record=", HR_MARK_RECORD, 1);
        write_marks(&scribe, identity, cursor, " group=", HR_MARK_GROUPS, 1);
        write_marks(&scribe, identity, cursor, " open=", HR_MARK_OPEN,
                    identity->mark_words - HR_MARK_OPEN);
        hr_scribe_print(&scribe, " at=%" PRIu64 ":%" PRIu64, cursor[HR_CURSOR_EPOCH],
                        cursor[HR_CURSOR_MIXED_ROW]);
        if (identity->era_points)
            write_era_starts(&scribe, identity, i);
        hr_scribe_end_line(&scribe);
    }
    return scribe.size;
}
