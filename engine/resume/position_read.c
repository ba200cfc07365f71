#include <inttypes.h>
#include <stdlib.h>

#include "engine/options/layout.h"
#include "engine/resume/position.h"

static enum hr_status check_line(struct hr_position_line line, struct hr_error *error)
{
    bool may_be_cut = strncmp(line.text, HR_POSITION_HEADING, line.size) == 0 ||
                      strncmp(line.text, HR_CURSOR_HEADING, line.size) == 0;
    if (!may_be_cut && !hr_position_line_starts(line, HR_POSITION_HEADING) &&
        !hr_position_line_starts(line, HR_CURSOR_HEADING))
        return hr_fail(error, HR_MISMATCH,
                       "resume: this is not a position; one starts with " HR_POSITION_HEADING);
    uint64_t version = hr_position_number(line, "version");
    if (version > HR_POSITION_VERSION)
        return hr_fail(error, HR_UNSUPPORTED,
                       "resume: the position is of version %" PRIu64
                       ", which is newer than this Headrace reads (%d); upgrade it",
                       version, HR_POSITION_VERSION);
    return hr_position_line_check(line, error);
}

/* At one step, a rank that has ended its epoch must not speak for one that has more of it. */
static bool leads(struct hr_position_line line, struct hr_position_line other)
{
    uint64_t step = hr_position_number(line, "step");
    uint64_t other_step = hr_position_number(other, "step");
    return step != other_step
               ? step > other_step
               : hr_position_number(line, "epoch") < hr_position_number(other, "epoch");
}

static enum hr_status find_head(struct hr_saved *saved, struct hr_error *error)
{
    struct hr_position_line line;
    for (const char *text = saved->text; hr_position_next_line(&text, &line);) {
        enum hr_status status = check_line(line, error);
        if (status != HR_OK)
            return status;
        if (hr_position_line_starts(line, HR_POSITION_HEADING) &&
            (!saved->head.text || leads(line, saved->head)))
            saved->head = line;
    }
    return saved->head.text ? HR_OK
                            : hr_fail(error, HR_DAMAGED, "resume: the position is truncated");
}

enum hr_status hr_position_read(const char *text, struct hr_saved *saved, struct hr_error *error)
{
    *saved = (struct hr_saved){.text = text};
    enum hr_status status = find_head(saved, error);
    if (status != HR_OK)
        return status;
    struct hr_position_line head = saved->head;
    saved->progress = (struct hr_progress){
        hr_position_number(head, "step"), hr_position_number(head, "epoch"),
        hr_position_number(head, "epoch_step"), hr_position_number(head, "rank_rows")};
    return HR_OK;
}

void hr_position_advise_restart(const struct hr_saved *saved, struct hr_error *error)
{
    if (*hr_position_word(saved->head, "span_epochs") == 't')
        hr_error_append(error, "start afresh, without the position");
    else
        hr_error_append(error, "set start_epoch=%" PRIu64 " in place of the position",
                        saved->progress.epoch);
}

/* ---- The layout and the order ---- */

static enum hr_status check_batch(struct hr_saved *saved, const struct hr_start_settings *settings,
                                  struct hr_layout *layout, struct hr_error *error)
{
    uint64_t global = hr_position_number(saved->head, "global_batch_size");
    /* When it counts whole batches, keeping it changes none of them. */
    if (hr_groups_batches(&layout->grouping) && !settings->has_global_batch_size && global > 0 &&
        global <= INT32_MAX && global % layout->world_size == 0)
        layout->global_batch_size = global;
    if (global == layout->global_batch_size)
        return HR_OK;
    saved->changes |= 1U << HR_CHANGE_BATCH;
    if (settings->allowed_changes >> HR_CHANGE_BATCH & 1)
        return HR_OK;
    hr_error_set(error, HR_MISMATCH,
                 "resume: the position has global_batch_size=%" PRIu64
                 ", but this run has %" PRIu64,
                 global, layout->global_batch_size);
    hr_layout_advise(layout, global, error);
    hr_changes_advise(settings->allowed_changes, HR_CHANGE_BATCH, error);
    return HR_MISMATCH;
}

enum hr_status hr_position_check_layout(struct hr_saved *saved,
                                        const struct hr_start_settings *settings,
                                        struct hr_layout *layout, struct hr_error *error)
{
    if (check_batch(saved, settings, layout, error) != HR_OK)
        return HR_MISMATCH;
    uint64_t global = hr_position_number(saved->head, "global_batch_size");
    uint64_t rank_rows = saved->progress.rank_rows;
    uint64_t ranks = hr_position_number(saved->head, "ranks");
    if (rank_rows && (ranks != layout->world_size || rank_rows % layout->batch_size))
        return hr_fail(error, HR_MISMATCH,
                       "resume: the position was saved in the middle of a step, so it needs "
                       "world_size=%" PRIu64 " and a batch_size that divides %" PRIu64
                       "; one saved between steps suits any",
                       ranks, rank_rows);
    uint64_t splits = hr_position_number(saved->head, "splits");
    if (splits == 0 || global % splits != 0)
        return hr_fail(error, HR_DAMAGED, "resume: the position's splits do not divide its batch");
    if (!settings->has_splits)
        layout->splits = splits;
    if (layout->global_batch_size % layout->splits != 0 || global > INT32_MAX)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the run has splits=%" PRIu64
                       ", so its global batch must be a multiple of that, but is %" PRIu64,
                       splits, layout->global_batch_size);
    uint64_t pack_length = hr_position_number(saved->head, "pack_length");
    if (hr_groups_rows(&layout->grouping) && pack_length &&
        pack_length != layout->grouping.capacity &&
        settings->allowed_changes >> HR_CHANGE_PACK_LENGTH & 1)
        saved->changes |= 1U << HR_CHANGE_PACK_LENGTH;
    return HR_OK;
}

static bool is_named(const char *word, const char *name)
{
    return strncmp(word, name, strlen(name)) == 0;
}

/* The roster speaks for the words about the data and its shuffles, where the data has changed. */
static bool has_changed(const struct hr_saved *saved, const char *word)
{
    static const char *const of_data[] = {"source",         "shard", "data=", "shuffle",
                                          "block_records=", "file_", "filter"};
    bool has_other_data = hr_saved_has_change(saved, HR_CHANGE_SOURCES) ||
                          hr_saved_has_change(saved, HR_CHANGE_SHARDS);
    for (size_t i = 0; has_other_data && i < HR_COUNT_OF(of_data); i++) {
        if (is_named(word, of_data[i]))
            return true;
    }
    return (hr_saved_has_change(saved, HR_CHANGE_BATCH) && is_named(word, "global_batch_size=")) ||
           (hr_saved_has_change(saved, HR_CHANGE_PACK_LENGTH) && is_named(word, "pack_length="));
}

/* A run without one of these stages has no word for it. */
static enum hr_status check_stages(const struct hr_saved *saved, const struct hr_identity *identity,
                                   struct hr_error *error)
{
    static const struct {
        const char *name, *word, *meaning;
    } stages[] = {{"filter", " filter=", "where or subset"}, {"map", " map=", "a map"}};
    for (size_t i = 0; i < HR_COUNT_OF(stages); i++) {
        bool had = *hr_position_word(saved->head, stages[i].name) != '\0';
        if (had != (strstr(identity->words, stages[i].word) != NULL) &&
            !has_changed(saved, stages[i].name))
            return hr_fail(error, HR_MISMATCH,
                           "resume: the position belongs to another order; it was saved %s %s",
                           had ? "with" : "without", stages[i].meaning);
    }
    return HR_OK;
}

enum hr_status hr_position_check_order(const struct hr_saved *saved,
                                       const struct hr_start_settings *settings,
                                       const struct hr_identity *identity, struct hr_error *error)
{
    enum hr_status status = check_stages(saved, identity, error);
    if (status != HR_OK)
        return status;
    for (const char *name = identity->words; (name = strchr(name, ' '));) {
        int name_size = (int)strcspn(++name, "=");
        const char *own = name + name_size + 1;
        const char *value = hr_position_value(saved->head, name, (size_t)name_size);
        int own_size = (int)strcspn(own, " ");
        int saved_size = (int)strcspn(value, " ");
        /* A word is missing only when one that every position has differs, and is named itself. */
        if (!saved_size || has_changed(saved, name) ||
            (own_size == saved_size && memcmp(own, value, (size_t)own_size) == 0))
            continue;
        if (status == HR_OK)
            status = hr_fail(error, HR_MISMATCH, "resume: the position belongs to another order");
        hr_error_append(error, "; it has %.*s=%.*s, but this run has %.*s", name_size, name,
                        saved_size, value, own_size, own);
        if (is_named(name, "length_feature="))
            hr_error_append(error, " (the feature that is measured has another key or modifiers)");
        if (is_named(name, "filter="))
            hr_error_append(error, " (where or subset differs)");
        if (is_named(name, "tokenizer="))
            hr_error_append(error, " (the tokenizer or special_tokens differs)");
        if (is_named(name, "map="))
            hr_error_append(error, " (map_version or map_input differs)");
        if (is_named(name, "pack_length="))
            hr_changes_advise(settings->allowed_changes, HR_CHANGE_PACK_LENGTH, error);
    }
    return status;
}

/* ---- Positions of version 1 ---- */

bool hr_position_has_old_places(const struct hr_saved *saved)
{
    return hr_position_number(saved->head, "version") <= 1 && saved->progress.epoch_step > 0;
}

/* What version 0.1 did otherwise with such a shard, to go before its path; NULL if nothing. */
static const char *former_reading(const struct hr_index_summary *summary)
{
    struct hr_shard_kind kind = hr_index_summary_kind(summary);
    const char *codec = kind.codec ? kind.codec->name : NULL;
    if (codec && strcmp(codec, "gzip") != 0 && strcmp(codec, "zlib") != 0 &&
        strcmp(codec, "zstd") != 0)
        return "could not decode";
    if (kind.format == &hr_format_tar)
        return kind.framing.linked_count ? "left out the links in" : NULL;
    /* With no mark to go by, it took files of other kinds for lines or tokens. */
    if ((kind.format->is_text || kind.format->accepts_any_bytes) && summary->places == 1 &&
        summary->first_damage == 0)
        return "may have found records in";
    if (kind.format->accepts_any_bytes)
        return kind.framing.start_offset ? "read as tokens the header of" : NULL;
    bool has_integers = kind.framing.token_type >= HR_INT8 && kind.framing.token_type <= HR_UINT64;
    bool is_new_array = kind.framing.cut != HR_CUT_NONE && (kind.framing.layout || !has_integers);
    return is_new_array ? "did not know the layout of" : NULL;
}

enum hr_status hr_position_check_places(const struct hr_saved *saved,
                                        const struct hr_sources *sources, struct hr_error *error)
{
    if (!hr_position_has_old_places(saved))
        return HR_OK;
    for (const struct hr_source *source = sources->items; source < sources->items + sources->count;
         source++) {
        for (size_t i = 0; source->shard_starts && i < source->shards.count; i++) {
            const char *reading = former_reading(&source->index.summaries[i]);
            if (!reading)
                continue;
            hr_error_set(error, HR_MISMATCH,
                         "resume: the position is from version 0.1, which %s %s, so records would "
                         "be lost or repeated; ",
                         reading, source->shards.items[i].path);
            hr_position_advise_restart(saved, error);
            return HR_MISMATCH;
        }
    }
    return HR_OK;
}
