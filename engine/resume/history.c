#include "engine/resume/history.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/resume/roster.h"

/* These two have only numbers of 64 bits, which are written in their order. */
#define SIZES_WORDS (sizeof(struct hr_sizes) / sizeof(uint64_t))
#define GROUP_SIZES_WORDS (sizeof(struct hr_group_sizes) / sizeof(uint64_t))

/* One entry of a list, after the list's name if it is the first. */
static void write_entry(FILE *words, const char *name, size_t index, const void *entry,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        (void)fprintf(words, "%s%" PRIu64,
                      i       ? ":"
                      : index ? "/"
                              : name,
                      hr_load64((const uint8_t *)entry + i * sizeof(uint64_t)));
}

static void write_pins(FILE *words, const struct hr_sources *sources)
{
    const char *before = HR_PINS_WORD;
    for (size_t i = 0; i < sources->count; i++) {
        const char *pins = sources->items[i].shards.pins;
        if (!pins)
            continue;
        (void)fprintf(words, "%s%s", before, pins);
        before = "/";
    }
}

enum hr_status hr_history_write(struct hr_identity *identity, const struct hr_sources *sources,
                                const struct hr_layout *layout, struct hr_error *error)
{
    size_t size;
    free(identity->history);
    identity->history = NULL;
    FILE *words = open_memstream(&identity->history, &size);
    if (!words)
        return hr_fail_no_memory(error);
    for (size_t i = 0; i < sources->count; i++)
        write_entry(words, " sizes=", i, &sources->items[i].plan.sizes, SIZES_WORDS);
    if (layout->grouping.kind != HR_GROUPING_NONE)
        (void)fprintf(words, " group_rules=%u", layout->group_rules);
    for (size_t i = 0; layout->grouping.kind != HR_GROUPING_NONE && i < sources->count; i++)
        write_entry(words, " group_sizes=", i, &sources->items[i].group_sizes, GROUP_SIZES_WORDS);
    if (hr_layout_end_shapes_groups(layout))
        (void)fprintf(words, " end_epoch=%" PRIu64, layout->epochs);
    hr_roster_write(words, sources);
    write_pins(words, sources);
    if (hr_sources_mix(sources))
        (void)fprintf(words, " mix_epochs=%" PRIu64 ":%" PRIu64, sources->first_epoch,
                      sources->mixed_split_rows);
    if (hr_layout_batch_has_changed(layout))
        write_entry(words, " batch_change=", 0, &layout->batch_change, 3);
    for (size_t i = 0; i < layout->former_count; i++)
        write_entry(words, " former_lengths=", i, &layout->former_lengths[i], 3);
    for (size_t i = 0;
         identity->era_points && !identity->lacks_era_points && i < identity->era_count; i++)
        write_entry(words, " era_points=", i, &identity->era_points[i], 2);
    bool is_written = !ferror(words);
    return fclose(words) == 0 && is_written && identity->history ? HR_OK : hr_fail_no_memory(error);
}

static enum hr_status refuse(const char *name, struct hr_error *error)
{
    return hr_fail(error, HR_DAMAGED, "resume: the position's %s cannot be right", name);
}

static enum hr_status read_sizes(const struct hr_saved *saved, struct hr_source *source,
                                 struct hr_error *error)
{
    uint32_t number = saved->numbers[source->number];
    if (number == HR_NO_SOURCE)
        return HR_OK;
    const char *list = hr_position_word(saved->head, "sizes");
    source->sizing = *list ? HR_SIZING_SAVED : HR_SIZING_VERSION_1;
    hr_list_read_entry(list, number, &source->saved_sizes, SIZES_WORDS);
    hr_list_read_entry(hr_position_word(saved->head, "group_sizes"), number, &source->group_sizes,
                       GROUP_SIZES_WORDS);
    bool is_possible = (!*list || hr_sizes_are_possible(&source->saved_sizes)) &&
                       hr_max(source->group_sizes.records, source->group_sizes.spanning_records) <=
                           HR_WINDOW_RECORDS_MAX;
    return is_possible ? HR_OK : refuse("sizes", error);
}

static enum hr_status read_changes(const struct hr_saved *saved, struct hr_layout *layout,
                                   struct hr_error *error)
{
    hr_list_read_entry(hr_position_word(saved->head, "batch_change"), 0, &layout->batch_change, 3);
    if (hr_layout_batch_change(layout, saved->progress.epoch).epoch_step >
        saved->progress.epoch_step)
        return refuse("batch_change", error);
    const char *list = hr_position_word(saved->head, "former_lengths");
    size_t count = hr_list_count(list, '/');
    if (count > HR_FORMER_LENGTHS_MAX || (count > 0 && !hr_groups_rows(&layout->grouping)))
        return refuse("former_lengths", error);
    for (layout->former_count = 0; layout->former_count < count; layout->former_count++) {
        struct hr_former_length *former = &layout->former_lengths[layout->former_count];
        hr_list_read_entry(list, layout->former_count, former, 3);
        if (former->pack_length == 0 || former->pack_length > HR_PACK_LENGTH_MAX)
            return refuse("former_lengths", error);
    }
    return HR_OK;
}

enum hr_status hr_history_read(const struct hr_saved *saved, struct hr_sources *sources,
                               struct hr_layout *layout, struct hr_error *error)
{
    struct hr_position_line head = saved->head;
    layout->group_rules = hr_position_number(head, "group_rules") & HR_RULES_ALL;
    const char *weights = hr_position_word(head, "weights");
    sources->began_alone = weights[strspn(weights, "0123456789")] != ':';
    const char *epochs = hr_position_word(head, "mix_epochs");
    sources->first_epoch = hr_list_take(&epochs);
    sources->mixed_split_rows = saved->slot_count > 1 ? hr_list_take(&epochs) : 0;
    if (sources->first_epoch > saved->progress.epoch ||
        sources->mixed_split_rows > INT64_MAX / layout->splits)
        return refuse("mix_epochs", error);
    /* A window in bytes would otherwise follow the sources that are added. */
    if (hr_saved_has_change(saved, HR_CHANGE_SOURCES) ||
        hr_saved_has_change(saved, HR_CHANGE_SHARDS) ||
        (sources->settings.order.buffer.in_bytes && *hr_position_word(head, "era_points")))
        sources->mixed_group_rows =
            hr_min(hr_position_number(head, "shuffle_buffer"), HR_WINDOW_RECORDS_MAX);
    enum hr_status status = read_changes(saved, layout, error);
    for (size_t i = 0; status == HR_OK && i < sources->count; i++)
        status = read_sizes(saved, &sources->items[i], error);
    return status;
}

/* ---- Eras ---- */

static enum hr_status refuse_eras(struct hr_error *error)
{
    return hr_fail(error, HR_MISMATCH, "resume: the position's weights and eras do not agree");
}

enum hr_status hr_history_read_era_starts(struct hr_position_line line,
                                          struct hr_identity *identity, size_t split,
                                          struct hr_error *error)
{
    const char *list = hr_position_word(line, "eras");
    if (hr_list_count(list, '/') != identity->era_count)
        return refuse_eras(error);
    for (uint32_t era = 0; era < identity->era_count; era++) {
        uint64_t *start = &hr_identity_era_starts(identity, split)[era];
        *start = hr_list_take(&list);
        if (era ? *start < start[-1] : *start != 0)
            return refuse_eras(error);
    }
    return HR_OK;
}

static bool read_weights(const char **list, struct hr_identity *identity, uint32_t era,
                         uint32_t slots_max)
{
    uint64_t total = 0;
    uint32_t *slots = &identity->era_slots[era];
    do {
        if (*slots == slots_max || **list < '0' || **list > '9')
            return false;
        uint64_t weight = hr_min(hr_list_take(list), UINT32_MAX);
        identity->weights[(size_t)era * identity->slot_count + (*slots)++] = (uint32_t)weight;
        total += weight;
    } while ((*list)[-1] == ':');
    return total > 0 && total <= HR_WEIGHT_TOTAL + HR_SOURCES_MAX;
}

enum hr_status hr_history_read_eras(const struct hr_saved *saved, const struct hr_layout *layout,
                                    struct hr_identity *identity, struct hr_error *error)
{
    const char *list = saved->slot_count > 1 ? hr_position_word(saved->head, "weights") : "1";
    size_t count = hr_list_count(list, '/');
    if (count == 0 || count >= UINT32_MAX)
        return refuse_eras(error);
    identity->era_count = (uint32_t)count;
    if (hr_identity_reserve_eras(identity, layout, identity->era_count + 1, error) != HR_OK)
        return HR_NO_MEMORY;
    for (uint32_t era = 0; era < count; era++) {
        if (!read_weights(&list, identity, era, saved->slot_count))
            return refuse_eras(error);
    }
    if (!identity->era_points)
        return saved->slot_count > 1 ? hr_history_read_era_starts(saved->head, identity, 0, error)
                                     : HR_OK;
    list = hr_position_word(saved->head, "era_points");
    identity->lacks_era_points = count > 1 && !*list;
    for (uint32_t era = 0; era < count; era++) {
        identity->era_points[era].epoch = hr_list_take(&list);
        identity->era_points[era].row = hr_list_take(&list);
    }
    return HR_OK;
}
