#include "engine/rows/group_window.h"

#include "engine/source/warnings.h"

/* These fix the order. Each layer ends with a short batch, so it has at least a few. */
#define LAYERS_MAX 128
#define LAYER_BATCHES_MIN 3
#define PART_KEYS 1

/* After the notes and their two marks: every row's length, each carried piece's first, and under a
 * map every row's part. */
static uint32_t *lengths_of(const struct hr_window *window)
{
    const struct hr_group_notes *notes = hr_group_notes(window);
    return (uint32_t *)(notes->oldest + hr_mark_words(notes->layout));
}

/* The rows that they come to, but for those that are filtered. Most parcels say so at once. */
static uint64_t count_parts(const struct hr_slices *slices)
{
    uint64_t count = slices->rows;
    for (const struct hr_slice *slice = slices->items; slice < slices->items + slices->count;
         slice++) {
        for (uint32_t i = slice->first; i < slice->first + slice->count; i++) {
            hr_row row = hr_window_row(slice->window, i);
            const struct hr_parts *parts =
                hr_row_parcel(row)->extra_records ? hr_record_parts(hr_row_record(row)) : NULL;
            count += parts ? parts->count - 1 : 0;
        }
    }
    return count;
}

enum hr_status hr_group_window_create(struct hr_memory *memory, struct hr_carry *carry,
                                      struct hr_slices *gathered, enum hr_need need,
                                      struct hr_window **window)
{
    size_t carried = carry->rows.count;
    bool maps = carry->layout->maps;
    uint64_t rows = carried + (maps ? count_parts(gathered) : gathered->rows);
    if (rows > INT32_MAX)
        return HR_LIMIT;
    size_t words = hr_mark_words(carry->layout);
    size_t scratch_bytes = sizeof(struct hr_group_notes) + 2 * words * sizeof(uint64_t) +
                           (rows + carried + (maps ? rows : 0)) * sizeof(uint32_t);
    enum hr_status status = hr_window_create(memory, (uint32_t)rows, carried + gathered->count,
                                             scratch_bytes, need, window);
    if (status != HR_OK)
        return status;
    struct hr_group_notes *notes = hr_group_notes(*window);
    *notes = (struct hr_group_notes){.layout = carry->layout,
                                     .carried_rows = (uint32_t)carried,
                                     .places = (uint32_t)gathered->rows,
                                     .has_stand_ins = carry->has_stand_ins,
                                     .start = (uint64_t *)(notes + 1),
                                     .oldest = (uint64_t *)(notes + 1) + words};
    uint32_t *lengths = lengths_of(*window);
    (*window)->parts = maps ? lengths + rows + carried : NULL;
    for (size_t i = 0; i < carried; i++) {
        if (maps)
            (*window)->parts[i] = carry->pieces[i].record;
        lengths[i] = carry->pieces[i].count;
        lengths[rows + i] = carry->pieces[i].first;
    }
    hr_window_add_inputs(*window, &carry->rows);
    hr_window_add_inputs(*window, gathered);
    return HR_OK;
}

/* ---- Listing the records ---- */

static void drop_filtered(struct hr_window *window)
{
    struct hr_group_notes *notes = hr_group_notes(window);
    uint32_t kept = notes->carried_rows;
    for (uint32_t i = kept; i < notes->records; i++) {
        window->rows[kept] = window->rows[i];
        bool is_filtered = (unsigned)hr_row_record(window->rows[i]).kind == HR_RECORD_FILTERED;
        kept += !is_filtered;
    }
    notes->filtered = notes->records - kept;
    notes->records = kept;
}

/* Give a row to each record that the map made. From the back, so that none is overwritten. */
static void list_parts(struct hr_window *window)
{
    struct hr_group_notes *notes = hr_group_notes(window);
    uint32_t first = notes->carried_rows;
    uint32_t end = window->row_count - notes->filtered;
    for (uint32_t from = notes->records, to = end; from > first;) {
        hr_row row = window->rows[--from];
        const struct hr_parts *parts = hr_record_parts(hr_row_record(row));
        for (uint32_t part = parts ? parts->count : 1; part-- > 0;) {
            window->rows[--to] = row;
            window->parts[to] = part;
        }
    }
    /* Or the pieces of one document would share a batch. */
    struct hr_random random = {hr_derive(notes->key, PART_KEYS)};
    for (uint32_t i = end; notes->is_shuffled && end > notes->records && i > first + 1;) {
        uint32_t other = first + (uint32_t)hr_random_below(&random, i-- - first);
        hr_row row = window->rows[i];
        uint32_t part = window->parts[i];
        window->rows[i] = window->rows[other];
        window->parts[i] = window->parts[other];
        window->rows[other] = row;
        window->parts[other] = part;
    }
    notes->records = end;
}

static void list_records(struct hr_window *window)
{
    struct hr_group_notes *notes = hr_group_notes(window);
    hr_window_list_inputs(window);
    notes->records = notes->carried_rows + notes->places;
    if (notes->layout->selects)
        drop_filtered(window);
    if (window->parts)
        list_parts(window);
}

/* ---- Grouping them ---- */

/* The most epochs that one source has in the window. */
static uint64_t count_epochs(const struct hr_window *window)
{
    uint64_t firsts[HR_SOURCES_MAX];
    memset(firsts, 0xff, sizeof firsts);
    uint64_t epochs = 1;
    for (uint32_t i = 0; i < hr_group_notes(window)->records; i++) {
        const struct hr_parcel *parcel = hr_row_parcel(window->rows[i]);
        uint64_t *first = &firsts[parcel->source->number];
        *first = hr_min(*first, parcel->start.epoch);
        epochs = hr_max(epochs, parcel->start.epoch - *first + 1);
    }
    return epochs;
}

/*
 * A small source in a mix repeats within a window, and sorting would put each record beside its
 * repeats. They have its length and other epochs, so these layers keep them apart.
 */
static struct hr_layers make_layers(const struct hr_window *window,
                                    const struct hr_grouping *grouping, uint8_t *of_record)
{
    const uint32_t *lengths = lengths_of(window);
    uint32_t records = hr_group_notes(window)->records;
    uint64_t tokens = 0;
    for (uint32_t i = 0; i < records; i++)
        tokens += lengths[i] <= grouping->length_max ? hr_max(lengths[i], 1) : 1;
    uint64_t batches = (tokens >> grouping->fraction_bits) / grouping->capacity;
    uint64_t count =
        hr_min(count_epochs(window), hr_clamp(batches / LAYER_BATCHES_MIN, 1, LAYERS_MAX));
    for (uint32_t i = 0; count > 1 && i < records; i++)
        of_record[i] =
            (uint8_t)((hr_row_parcel(window->rows[i])->start.epoch + lengths[i]) % count);
    return (struct hr_layers){(uint32_t)count, of_record};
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

static struct hr_grouping grouping_of(const struct hr_window *window)
{
    const struct hr_group_notes *notes = hr_group_notes(window);
    struct hr_grouping grouping = notes->layout->grouping;
    if (hr_groups_rows(&grouping) && grouping.length_max == grouping.capacity)
        grouping.length_max = notes->capacity;
    grouping.capacity = notes->capacity;
    grouping.shuffles_split = notes->shuffles_split;
    /* A row that waited through windows without a token would gather empty records for ever. */
    const uint32_t *lengths = lengths_of(window);
    bool may_wait = !hr_groups_rows(&grouping) || notes->carried_rows == notes->records;
    for (uint32_t i = notes->carried_rows; !may_wait && i < notes->records; i++)
        may_wait = lengths[i] > 0 && lengths[i] <= grouping.length_max;
    grouping.leaves_open = notes->leaves_open && may_wait;
    return grouping;
}

/* Give carried pieces their places in their records, and leave open the groups past kept_max. */
static void settle_groups(struct hr_window *window)
{
    struct hr_group_notes *notes = hr_group_notes(window);
    struct hr_groups *groups = &window->groups;
    const uint32_t *firsts = lengths_of(window) + window->row_count;
    for (uint32_t i = 0; notes->carried_rows && i < groups->piece_count; i++) {
        if (groups->pieces[i].record < notes->carried_rows)
            groups->pieces[i].first += firsts[groups->pieces[i].record];
    }
    notes->is_cut_short = groups->kept > notes->kept_max;
    if (notes->is_cut_short) {
        groups->open += groups->kept - (uint32_t)notes->kept_max;
        groups->kept = (uint32_t)notes->kept_max;
    }
}

bool hr_group_window_arrange(struct hr_window *window, enum hr_need need)
{
    const struct hr_group_notes *notes = hr_group_notes(window);
    list_records(window);
    uint32_t count = notes->records;
    if (count == 0 || notes->layout->grouping.kind == HR_GROUPING_SINGLE) {
        window->groups.kept = count;
        return true;
    }
    uint32_t *lengths = lengths_of(window);
    for (uint32_t i = notes->carried_rows; i < count; i++)
        lengths[i] = window->parts ? hr_row_part_length(window->rows[i], window->parts[i])
                                   : hr_row_length(window->rows[i]);

    struct hr_grouping grouping = grouping_of(window);
    bool has_layers =
        grouping.kind == HR_GROUPING_BUDGET && (notes->layout->group_rules & HR_RULE_PART_REPEATS);
    struct hr_grouping_room room = hr_grouping_room(&grouping, lengths, count);
    size_t layers_at = (room.scratch_words + 1) * sizeof(uint32_t);
    struct hr_buffer *scratch;
    bool has_room = hr_memory_take(window->home->memory, HR_POOL_WORK,
                                   layers_at + (has_layers ? count : 0), need, &scratch) == HR_OK &&
                    take_group_arrays(window, room, need);
    if (has_room) {
        if (notes->carried_rows == 0)
            hr_warn_of_lone_values(hr_row_parcel(window->rows[0])->source, &grouping, lengths,
                                   count);
        struct hr_layers layers = has_layers
                                      ? make_layers(window, &grouping, scratch->data + layers_at)
                                      : (struct hr_layers){0};
        hr_group(&grouping, lengths, count, layers, notes->key, (uint32_t *)scratch->data,
                 &window->groups);
        settle_groups(window);
    }
    hr_buffer_release(scratch);
    return has_room;
}
