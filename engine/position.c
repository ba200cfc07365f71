#include "engine/position.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

#define MAGIC "headrace-position"
#define CHECKSUM_WORD " checksum="
#define SPACES " \t\r\n"

enum { FORMAT_VERSION = 1, CHECKSUM_DIGITS = 8 };

static uint32_t checksum(const char *text, size_t size)
{
    return (uint32_t)hr_derive_bytes(0, text, size);
}

/* Names and sizes, and the first records. Not folders or times, which change when data moves. */
static uint64_t fingerprint(const struct hr_source *source)
{
    uint64_t key = source->sample_digest;
    for (size_t i = 0; i < source->shards.count; i++) {
        const char *name = basename(source->shards.items[i].path);
        key =
            hr_derive_bytes(hr_derive(key, source->shards.items[i].size_bytes), name, strlen(name));
    }
    return key;
}

HR_PRINTF(2, 3) static void add(struct hr_identity *identity, const char *format, ...)
{
    size_t used = strlen(identity->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(identity->text + used, sizeof identity->text - used, format, arguments);
    va_end(arguments);
}

void hr_identity_make(struct hr_identity *identity, const struct hr_source *source,
                      const struct hr_layout *layout)
{
    static const char *const remainders[] = {"short", "drop", "pad"};
    const struct hr_plan *plan = &source->plan;
    *identity = (struct hr_identity){.world_size = layout->world_size};
    add(identity, " shards=%zu shard_bytes=%" PRIu64 " data=%" PRIu64, source->shards.count,
        source->shard_bytes, fingerprint(source));
    add(identity, " global_batch_size=%" PRIu64 " splits=%" PRIu64 " span_epochs=%s shuffle=%s",
        layout->global_batch_size, layout->splits, plan->span_epochs ? "true" : "false",
        hr_shuffle_name(plan->shuffle));
    /* Only what shapes this mode's order is named, so the other options may change. */
    if (!plan->span_epochs)
        add(identity, " remainder=%s", remainders[layout->remainder]);
    if (plan->shuffle != HR_SHUFFLE_NONE)
        add(identity, " seed=%" PRId64, (int64_t)plan->seed);
    if (hr_plan_shuffles_windows(plan))
        add(identity, " shuffle_buffer=%" PRIu64, plan->window_records);
    if (plan->shuffle == HR_SHUFFLE_BLOCKS)
        add(identity, " block_records=%" PRIu64, plan->block_records);
    if (plan->shuffle == HR_SHUFFLE_STREAM)
        add(identity, " file_parallelism=%" PRIu32 " file_shift_ratio=%" PRIu64 "/%" PRIu64,
            plan->lanes, plan->shard_shift, plan->shard_count);
}

size_t hr_position_write(const struct hr_identity *identity, struct hr_progress progress,
                         char *text, size_t capacity)
{
    char body[HR_POSITION_BYTES];
    int size =
        snprintf(body, sizeof body,
                 MAGIC " version=%d step=%" PRIu64 " epoch=%" PRIu64 " epoch_step=%" PRIu64
                       " rank_rows=%" PRIu64 " ranks=%" PRIu64 "%s",
                 FORMAT_VERSION, progress.step, progress.epoch, progress.epoch_step,
                 progress.rank_rows, progress.rank_rows ? identity->world_size : 0, identity->text);
    return (size_t)snprintf(text, text ? capacity : 0, "%s" CHECKSUM_WORD "%0*" PRIx32, body,
                            CHECKSUM_DIGITS, checksum(body, (size_t)size));
}

/* The value of a word, which runs to the next space; "" if the position lacks it. */
static const char *find_value(const char *text, const char *name, size_t name_size)
{
    while ((text = strchr(text, ' '))) {
        if (strncmp(++text, name, name_size) == 0 && text[name_size] == '=')
            return text + name_size + 1;
    }
    return "";
}

static uint64_t number(const char *text, const char *name)
{
    return strtoull(find_value(text, name, strlen(name)), NULL, 10);
}

static enum hr_status check_whole(const char *text, struct hr_error *error)
{
    text += strspn(text, SPACES);
    if (strncmp(text, MAGIC, hr_min(strlen(text), strlen(MAGIC))) != 0)
        return hr_fail(error, HR_MISMATCH,
                       "resume: this is not a position; one starts with " MAGIC);
    if (number(text, "version") > FORMAT_VERSION)
        return hr_fail(error, HR_UNSUPPORTED,
                       "resume: the position is of version %" PRIu64
                       ", which is newer than this Headrace reads (%d); upgrade it",
                       number(text, "version"), FORMAT_VERSION);
    const char *word = strstr(text, CHECKSUM_WORD);
    const char *digits = word ? word + strlen(CHECKSUM_WORD) : "";
    if (!word || strcspn(digits, SPACES) < CHECKSUM_DIGITS)
        return hr_fail(error, HR_DAMAGED, "resume: the position is truncated");
    char *end;
    if (strtoull(digits, &end, 16) != checksum(text, (size_t)(word - text)) ||
        end[strspn(end, SPACES)])
        return hr_fail(error, HR_DAMAGED,
                       "resume: the position is damaged or was edited: its checksum is wrong");
    return HR_OK;
}

static enum hr_status check_data(const char *text, const struct hr_source *source,
                                 struct hr_error *error)
{
    if (number(text, "data") == fingerprint(source))
        return HR_OK;
    hr_error_set(error, HR_MISMATCH, "resume: the position is for other data: ");
    if (number(text, "shards") != source->shards.count ||
        number(text, "shard_bytes") != source->shard_bytes)
        hr_error_append(error,
                        "it was saved with %" PRIu64 " shards of %" PRIu64
                        " bytes in all, and these files are %zu shards of %" PRIu64,
                        number(text, "shards"), number(text, "shard_bytes"), source->shards.count,
                        source->shard_bytes);
    else
        hr_error_append(error,
                        "the shards' names, sizes or first records differ, or the options that "
                        "cut them into records");
    return HR_MISMATCH;
}

static enum hr_status check_layout(const char *text, const struct hr_layout *layout,
                                   struct hr_error *error)
{
    uint64_t saved = number(text, "global_batch_size");
    if (saved != layout->global_batch_size) {
        hr_error_set(error, HR_MISMATCH,
                     "resume: the position has global_batch_size=%" PRIu64
                     ", but this run has %" PRIu64,
                     saved, layout->global_batch_size);
        hr_layout_advise(layout, saved, error);
        return HR_MISMATCH;
    }
    uint64_t rank_rows = number(text, "rank_rows");
    if (rank_rows &&
        (number(text, "ranks") != layout->world_size || rank_rows % layout->batch_size))
        return hr_fail(error, HR_MISMATCH,
                       "resume: the position was saved in the middle of a step, so it needs "
                       "world_size=%" PRIu64 " and a batch_size that divides %" PRIu64
                       "; one saved between steps suits any",
                       number(text, "ranks"), rank_rows);
    return HR_OK;
}

enum hr_status hr_position_read(const char *text, const struct hr_source *source,
                                struct hr_layout *layout, struct hr_progress *progress,
                                struct hr_error *error)
{
    enum hr_status status = check_whole(text, error);
    if (status == HR_OK)
        status = check_data(text, source, error);
    if (status == HR_OK)
        status = check_layout(text, layout, error);
    if (status != HR_OK)
        return status;
    uint64_t splits = number(text, "splits");
    if (splits == 0 || layout->global_batch_size % splits != 0)
        return hr_fail(error, HR_DAMAGED, "resume: the position's splits do not divide its batch");
    if (!source->options->splits)
        layout->splits = splits;
    *progress = (struct hr_progress){number(text, "step"), number(text, "epoch"),
                                     number(text, "epoch_step"), number(text, "rank_rows")};
    return HR_OK;
}

enum hr_status hr_position_check_order(const char *text, const struct hr_identity *identity,
                                       struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (const char *name = identity->text; (name = strchr(name, ' '));) {
        int name_size = (int)strcspn(++name, "=");
        const char *own = name + name_size + 1;
        const char *saved = find_value(text, name, (size_t)name_size);
        int own_size = (int)strcspn(own, " ");
        int saved_size = (int)strcspn(saved, " ");
        /* A word is missing only when shuffle or span_epochs differs, which is named itself. */
        if (!saved_size || (own_size == saved_size && memcmp(own, saved, (size_t)own_size) == 0))
            continue;
        if (status == HR_OK)
            status = hr_fail(error, HR_MISMATCH, "resume: the position belongs to another order");
        hr_error_append(error, "; it has %.*s=%.*s, but this run has %.*s", name_size, name,
                        saved_size, saved, own_size, own);
    }
    return status;
}
