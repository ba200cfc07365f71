#include <inttypes.h>

#include "engine/resume/position.h"

uint64_t hr_position_order_digest(const struct hr_identity *identity)
{
    const char *words = identity->words ? identity->words : "";
    return (uint32_t)hr_derive_bytes(0, words, strlen(words));
}

static void write_era_starts(struct hr_scribe *scribe, const struct hr_identity *identity,
                             size_t split)
{
    for (uint32_t era = 0; era < identity->era_count; era++)
        hr_scribe_print(scribe, "%s%" PRIu64,
                        era ? "/" : " eras=", hr_identity_era_starts(identity, split)[era]);
}

static void write_weights(struct hr_scribe *scribe, const struct hr_identity *identity)
{
    for (size_t i = 0; i < (size_t)identity->era_count * identity->source_count; i++) {
        const char *between = i % identity->source_count ? ":" : "/";
        hr_scribe_print(scribe, "%s%" PRIu32, i ? between : " weights=", identity->weights[i]);
    }
}

static void write_sizes(struct hr_scribe *scribe, const struct hr_identity *identity)
{
    for (uint32_t i = 0; i < identity->source_count; i++) {
        const struct hr_sizes *sizes = &identity->sizes[i];
        hr_scribe_print(scribe, "%s%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64,
                        i ? "/" : " sizes=", sizes->window_records, sizes->first_window_records,
                        sizes->window_bytes_max, sizes->block_records, sizes->block_bytes);
        hr_scribe_print(scribe, ":%d", sizes->shifts_rows);
    }
}

size_t hr_position_write(const struct hr_identity *identity, struct hr_progress progress,
                         const struct hr_cursor *cursors, char *text, size_t capacity)
{
    struct hr_scribe scribe = {.capacity = capacity};
    scribe.text = text;
    hr_scribe_start_line(&scribe, HR_POSITION_HEADING);
    hr_scribe_print(&scribe,
                    " version=%d step=%" PRIu64 " epoch=%" PRIu64 " epoch_step=%" PRIu64
                    " rank_rows=%" PRIu64 " ranks=%" PRIu64,
                    HR_POSITION_VERSION, progress.step, progress.epoch, progress.epoch_step,
                    progress.rank_rows, progress.rank_rows ? identity->world_size : 0);
    hr_scribe_put(&scribe, identity->words ? identity->words : "");
    hr_scribe_print(&scribe, " heads=%" PRIu64 " tails=%" PRIu64, identity->fingerprint.heads,
                    identity->fingerprint.tails);
    write_sizes(&scribe, identity);
    write_weights(&scribe, identity);
    if (identity->cursor_count == 0)
        write_era_starts(&scribe, identity, 0);
    hr_scribe_end_line(&scribe);

    for (size_t i = 0; i < identity->cursor_count; i++) {
        hr_scribe_start_line(&scribe, HR_CURSOR_HEADING);
        hr_scribe_print(&scribe,
                        " split=%" PRIu64 " order=%" PRIu64 " step=%" PRIu64 " epoch=%" PRIu64
                        " record=%" PRIu64 " group=%" PRIu64,
                        identity->first_split + i, hr_position_order_digest(identity),
                        progress.step, cursors[i].epoch, cursors[i].record, cursors[i].group);
        write_era_starts(&scribe, identity, i);
        hr_scribe_end_line(&scribe);
    }
    return scribe.size;
}
