#include <inttypes.h>
#include <stdlib.h>

#include "engine/options/layout.h"
#include "engine/resume/position.h"

static const char *value_of(struct hr_position_line line, const char *name)
{
    return hr_position_value(line, name, strlen(name));
}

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

/* Either side may lack a part: version 1 had neither. */
static bool agrees(struct hr_position_line head, const char *name, uint64_t own)
{
    uint64_t saved = hr_position_number(head, name);
    return !saved || !own || saved == own;
}

/* A run that keeps a listing also goes from one pass to the next by a position. */
static void say_other_data(const struct hr_sources *sources, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH, "%s is for other data: ",
                 sources->items->settings->shards.listing.size
                     ? "the position to go on from, whether it was loaded or the last pass left it,"
                     : "resume: the position");
}

/* What stands in for a position whose count of records no longer holds. */
static void advise_restart(struct hr_position_line head, struct hr_error *error)
{
    if (*value_of(head, "span_epochs") == 't')
        hr_error_append(error, "start afresh, without the position");
    else
        hr_error_append(error, "set start_epoch=%" PRIu64 " in place of the position",
                        hr_position_number(head, "epoch"));
}

static enum hr_status check_contents(struct hr_position_line head, const struct hr_sources *sources,
                                     struct hr_error *error)
{
    struct hr_fingerprint own = hr_fingerprint_data(sources);
    if (agrees(head, "heads", own.heads) && agrees(head, "tails", own.tails))
        return HR_OK;
    say_other_data(sources, error);
    hr_error_append(error,
                    "the shards have the same names and sizes, but other bytes, so records would "
                    "be lost or repeated. Bring back the old shards; or, if each record has kept "
                    "its place, set fingerprint=false");
    return HR_MISMATCH;
}

static enum hr_status check_data(struct hr_position_line head, const struct hr_sources *sources,
                                 struct hr_error *error)
{
    if (hr_position_number(head, "data") == hr_digest_listing(sources))
        return check_contents(head, sources, error);
    uint64_t source_count = hr_position_number(head, "sources");
    uint64_t shards = hr_position_number(head, "shards");
    uint64_t bytes = hr_position_number(head, "shard_bytes");
    say_other_data(sources, error);
    if (source_count != sources->count)
        hr_error_append(error,
                        "it has sources=%" PRIu64
                        ", and this run has %zu; to leave a source out, give it weight=0",
                        source_count, sources->count);
    else if (shards != sources->shard_count || bytes != sources->shard_bytes)
        hr_error_append(error,
                        "it was saved with %" PRIu64 " shards of %" PRIu64
                        " bytes in all, and these files are %" PRIu64 " shards of %" PRIu64,
                        shards, bytes, sources->shard_count, sources->shard_bytes);
    else
        hr_error_append(error,
                        "the shards' names, sizes or first records differ, or the options that cut "
                        "them into records%s",
                        hr_sources_mix(sources) ? ", or the sources' order" : "");
    if (hr_position_number(head, "version") > 1 || source_count != sources->count)
        return HR_MISMATCH;
    hr_error_append(error,
                    ". Version 0.1 saved it, and may have read these files differently. If they "
                    "are unchanged, %s",
                    shards > sources->shard_count
                        ? "name beside their folder the side files that are now left out, which "
                          "`headrace inspect` lists, or "
                        : "");
    advise_restart(head, error);
    return HR_MISMATCH;
}

static enum hr_status check_layout(const struct hr_saved *saved,
                                   const struct hr_start_settings *settings,
                                   struct hr_layout *layout, struct hr_error *error)
{
    uint64_t global = hr_position_number(saved->head, "global_batch_size");
    /* When it counts whole batches, keeping it changes none of them. */
    if (hr_groups_batches(&layout->grouping) && !settings->has_global_batch_size && global > 0 &&
        global <= INT32_MAX && global % layout->world_size == 0)
        layout->global_batch_size = global;
    if (global != layout->global_batch_size) {
        hr_error_set(error, HR_MISMATCH,
                     "resume: the position has global_batch_size=%" PRIu64
                     ", but this run has %" PRIu64,
                     global, layout->global_batch_size);
        hr_layout_advise(layout, global, error);
        return HR_MISMATCH;
    }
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
    return HR_OK;
}

enum hr_status hr_position_read(const struct hr_start_settings *settings,
                                const struct hr_sources *sources, struct hr_layout *layout,
                                struct hr_saved *saved, struct hr_error *error)
{
    const char *text = settings->resume;
    *saved = (struct hr_saved){.text = text};
    enum hr_status status = find_head(saved, error);
    if (status != HR_OK)
        return status;
    struct hr_position_line head = saved->head;
    saved->progress = (struct hr_progress){
        hr_position_number(head, "step"), hr_position_number(head, "epoch"),
        hr_position_number(head, "epoch_step"), hr_position_number(head, "rank_rows")};
    status = check_data(head, sources, error);
    return status == HR_OK ? check_layout(saved, settings, layout, error) : status;
}

static enum hr_status check_order(struct hr_position_line head, const struct hr_identity *identity,
                                  struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (const char *name = identity->words; (name = strchr(name, ' '));) {
        int name_size = (int)strcspn(++name, "=");
        const char *own = name + name_size + 1;
        const char *saved = hr_position_value(head, name, (size_t)name_size);
        int own_size = (int)strcspn(own, " ");
        int saved_size = (int)strcspn(saved, " ");
        /* A word is missing only when one that every position has differs, and is named itself. */
        if (!saved_size || (own_size == saved_size && memcmp(own, saved, (size_t)own_size) == 0))
            continue;
        if (status == HR_OK)
            status = hr_fail(error, HR_MISMATCH, "resume: the position belongs to another order");
        hr_error_append(error, "; it has %.*s=%.*s, but this run has %.*s", name_size, name,
                        saved_size, saved, own_size, own);
        if (strncmp(name, "length_feature=", (size_t)name_size + 1) == 0)
            hr_error_append(error, " (the feature that is measured has another key or modifiers)");
    }
    return status;
}

static size_t count_numbers(const char *list)
{
    size_t count = *list != '\0';
    for (size_t i = 0; list[i] && list[i] != ' '; i++)
        count += list[i] == ':' || list[i] == '/';
    return count;
}

static uint64_t next_number(const char **list)
{
    char *end;
    uint64_t number = strtoull(*list, &end, 10);
    *list = end + (*end == ':' || *end == '/');
    return number;
}

enum hr_status hr_position_give_sizes(const struct hr_saved *saved, struct hr_sources *sources,
                                      struct hr_error *error)
{
    const char *list = value_of(saved->head, "sizes");
    bool has_sizes = *list != '\0';
    for (struct hr_source *source = sources->items; source < sources->items + sources->count;
         source++) {
        source->sizing = has_sizes ? HR_SIZING_SAVED : HR_SIZING_VERSION_1;
        struct hr_sizes *sizes = &source->saved_sizes;
        sizes->window_records = next_number(&list);
        sizes->first_window_records = next_number(&list);
        sizes->window_bytes_max = next_number(&list);
        sizes->block_records = next_number(&list);
        sizes->block_bytes = next_number(&list);
        sizes->shifts_rows = next_number(&list);
        if (has_sizes && !hr_sizes_are_possible(sizes))
            return hr_fail(error, HR_DAMAGED, "resume: the position's sizes are impossible");
    }
    return HR_OK;
}

static enum hr_status refuse_eras(struct hr_error *error)
{
    return hr_fail(error, HR_MISMATCH, "resume: the position's weights and eras do not agree");
}

static enum hr_status read_weights(struct hr_position_line head, struct hr_identity *identity,
                                   struct hr_error *error)
{
    const char *list = value_of(head, "weights");
    size_t count = count_numbers(list);
    if (count == 0 || count % identity->source_count != 0 || count >= UINT32_MAX)
        return refuse_eras(error);
    identity->era_count = (uint32_t)(count / identity->source_count);
    enum hr_status status = hr_identity_reserve_eras(identity, identity->era_count + 1, error);
    uint64_t total = 0;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        uint64_t weight = hr_min(next_number(&list), UINT32_MAX);
        identity->weights[i] = (uint32_t)weight;
        total = (i % identity->source_count ? total : 0) + weight;
        if (total > HR_WEIGHT_TOTAL + HR_SOURCES_MAX)
            status = refuse_eras(error);
    }
    return status;
}

static enum hr_status read_era_starts(struct hr_position_line line, struct hr_identity *identity,
                                      size_t split, struct hr_error *error)
{
    const char *list = value_of(line, "eras");
    if (count_numbers(list) != identity->era_count)
        return refuse_eras(error);
    for (uint32_t era = 0; era < identity->era_count; era++) {
        uint64_t *start = &hr_identity_era_starts(identity, split)[era];
        *start = next_number(&list);
        if (era ? *start < start[-1] : *start != 0)
            return refuse_eras(error);
    }
    return HR_OK;
}

/* When splits end unevenly, one that has finished its epoch stays at an earlier step. */
static bool is_of_step(const struct hr_saved *saved, struct hr_position_line line,
                       struct hr_cursor cursor)
{
    struct hr_progress progress = saved->progress;
    bool spans = *value_of(saved->head, "span_epochs") == 't';
    return hr_position_number(line, "step") == progress.step ||
           (!spans && cursor.epoch == progress.epoch + (progress.epoch_step > 0) &&
            cursor.record == 0 && cursor.group == 0);
}

static enum hr_status read_cursor(const struct hr_saved *saved, struct hr_position_line line,
                                  const struct hr_identity *identity, struct hr_cursor *cursor,
                                  struct hr_error *error)
{
    uint64_t split = hr_position_number(line, "split");
    *cursor =
        (struct hr_cursor){hr_position_number(line, "epoch"), hr_position_number(line, "record"),
                           hr_position_number(line, "group")};
    if (hr_position_number(line, "order") != hr_position_order_digest(identity))
        return hr_fail(error, HR_MISMATCH,
                       "resume: the cursor of split %" PRIu64 " is from another run", split);
    if (cursor->epoch < saved->progress.epoch)
        return hr_fail(error, HR_MISMATCH,
                       "resume: the cursor of split %" PRIu64 " is in epoch %" PRIu64
                       ", but the position is of a rank that had ended that epoch",
                       split, cursor->epoch);
    if (!is_of_step(saved, line, *cursor))
        return hr_fail(error, HR_MISMATCH,
                       "resume: the cursor of split %" PRIu64 " was saved at step %" PRIu64
                       ", but the position at step %" PRIu64,
                       split, hr_position_number(line, "step"), saved->progress.step);
    return HR_OK;
}

static enum hr_status read_cursors(const struct hr_saved *saved, struct hr_identity *identity,
                                   struct hr_cursor *cursors, struct hr_error *error)
{
    for (size_t i = 0; i < identity->cursor_count; i++)
        cursors[i].group = UINT64_MAX;
    enum hr_status status = HR_OK;
    struct hr_position_line line;
    for (const char *text = saved->text; status == HR_OK && hr_position_next_line(&text, &line);) {
        uint64_t own = hr_position_number(line, "split") - identity->first_split;
        if (!hr_position_line_starts(line, HR_CURSOR_HEADING) || own >= identity->cursor_count)
            continue;
        status = read_cursor(saved, line, identity, &cursors[own], error);
        if (status == HR_OK && identity->era_count > 0)
            status = read_era_starts(line, identity, own, error);
    }
    for (size_t i = 0; status == HR_OK && i < identity->cursor_count; i++) {
        if (cursors[i].group == UINT64_MAX)
            status = hr_fail(error, HR_MISMATCH,
                             "resume: the position has no cursor for split %" PRIu64
                             ". With packing, buckets or a token budget each rank saves the "
                             "cursors of its own splits; resume from all the ranks' positions, one "
                             "after another",
                             identity->first_split + i);
    }
    return status;
}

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
            advise_restart(saved->head, error);
            return HR_MISMATCH;
        }
    }
    return HR_OK;
}

enum hr_status hr_position_restore(const struct hr_saved *saved, struct hr_identity *identity,
                                   struct hr_cursor *cursors, struct hr_error *error)
{
    enum hr_status status = check_order(saved->head, identity, error);
    if (status == HR_OK && identity->source_count > 1)
        status = read_weights(saved->head, identity, error);
    if (status != HR_OK)
        return status;
    if (identity->cursor_count > 0)
        return read_cursors(saved, identity, cursors, error);
    return identity->era_count > 0 ? read_era_starts(saved->head, identity, 0, error) : HR_OK;
}
