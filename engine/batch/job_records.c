#include "engine/batch/job_records.h"

#include <string.h>

#include "engine/source/source.h"

/* In a large window, the tables that lead to a record are as cold and scattered as the records. */
enum { PREFETCH_ROWS = 32 };

static void prefetch_row(hr_row row)
{
    __builtin_prefetch(&hr_row_parcel(row)->records[hr_row_index(row)]);
}

/* None of the rows is a filler. */
static void look_up_records(const hr_row *rows, size_t count, struct hr_record *records)
{
    size_t i = 0;
    for (; i + PREFETCH_ROWS < count; i++) {
        prefetch_row(rows[i + PREFETCH_ROWS]);
        records[i] = hr_row_record(rows[i]);
    }
    for (; i < count; i++)
        records[i] = hr_row_record(rows[i]);
}

/* Under a map, a row may have several records. */
static void choose_parts(const uint32_t *chosen, size_t count, struct hr_record *records)
{
    for (size_t i = 0; i < count; i++) {
        const struct hr_parts *parts = hr_record_parts(records[i]);
        if (parts)
            records[i] = parts->records[chosen[i]];
    }
}

static void list_plain(const struct hr_slices *slices, struct hr_record *records)
{
    for (size_t i = 0; i < slices->count; records += slices->items[i++].count) {
        struct hr_slice slice = slices->items[i];
        if (!slice.window) {
            memset(records, 0, slice.count * sizeof *records);
        } else if (slice.window->parcel) {
            memcpy(records, slice.window->parcel->records + slice.first,
                   slice.count * sizeof *records);
        } else {
            look_up_records(slice.window->rows + slice.first, slice.count, records);
            if (slice.window->parts)
                choose_parts(slice.window->parts + slice.first, slice.count, records);
        }
    }
}

/* Under buckets or a token budget the slice is one group, which may be a filler. */
static struct hr_group batch_group(const struct hr_slice *slice)
{
    return slice->window ? *hr_window_group(slice->window, slice->first) : (struct hr_group){0};
}

static uint64_t batch_rows(const struct hr_slice *slice, const struct hr_layout *layout)
{
    struct hr_group group = batch_group(slice);
    uint64_t full = hr_max(layout->grouping.batch_sizes[group.bucket], 1);
    return hr_max(group.piece_count, layout->remainder == HR_REMAINDER_PAD ? full : 0);
}

static void add_origin(struct hr_job_records *list, const struct hr_window *window, uint32_t row)
{
    list->parts[list->count] = hr_window_part(window, row);
    list->origins[list->count++] = window->rows[row];
}

static void look_up_origins(struct hr_job_records *list)
{
    look_up_records(list->origins, list->count, list->records);
    choose_parts(list->parts, list->count, list->records);
}

static void list_batch(const struct hr_slice *slice, const struct hr_grouping *grouping,
                       struct hr_job_records *list)
{
    struct hr_group group = batch_group(slice);
    for (uint32_t i = group.first_piece; i < group.first_piece + group.piece_count; i++)
        add_origin(list, slice->window, slice->window->groups.pieces[i].record);
    look_up_origins(list);
    for (; list->count < list->packed.rows; list->count++) {
        list->origins[list->count] = NULL;
        list->records[list->count] = (struct hr_record){0};
    }
    list->boundary = grouping->pads_to_boundary ? grouping->boundaries[group.bucket] : 0;
}

/* Whether a piece goes on from the last extract, so that its record is decoded only once. */
static bool continues(const struct hr_job_records *list, const struct hr_window *window,
                      uint32_t row, struct hr_extract next)
{
    if (list->count == 0 || next.first == 0)
        return false;
    struct hr_extract last = list->packed.extracts[list->count - 1];
    return list->origins[list->count - 1] == window->rows[row] &&
           list->parts[list->count - 1] == hr_window_part(window, row) &&
           last.at + last.count == next.at && last.first + last.count == next.first;
}

static void list_packed_row(const struct hr_window *window, const struct hr_group *group,
                            uint64_t row_length, struct hr_extract *extracts,
                            struct hr_job_records *list)
{
    struct hr_extract next = {.at = list->packed.filled_rows++ * row_length};
    const struct hr_piece *piece = window->groups.pieces + group->first_piece;
    for (uint32_t i = 0; i < group->piece_count; i++, piece++, next.at += next.count) {
        next.first = piece->first;
        next.count = piece->count;
        if (continues(list, window, piece->record, next)) {
            extracts[list->count - 1].count += next.count;
        } else {
            extracts[list->count] = next;
            add_origin(list, window, piece->record);
        }
    }
}

/* A split that ran out leaves fillers before the next split's rows. In the batch they come last. */
static void list_packed(const struct hr_slices *slices, uint64_t row_length,
                        struct hr_extract *extracts, struct hr_job_records *list)
{
    list->packed.extracts = extracts;
    for (size_t i = 0; i < slices->count; i++) {
        struct hr_slice slice = slices->items[i];
        for (uint32_t k = 0; slice.window && k < slice.count; k++)
            list_packed_row(slice.window, hr_window_group(slice.window, slice.first + k),
                            row_length, extracts, list);
    }
    look_up_origins(list);
    for (size_t i = 0; i < list->count; i++) {
        if (list->records[i].size >= HR_LANDMARKED_BYTES_MIN)
            extracts[i].landmarks = hr_row_parcel(list->origins[i])->landmarks.first;
    }
}

/* It also prefetches them, since they are listed next. */
static uint64_t count_pieces(const struct hr_slices *slices)
{
    uint64_t pieces = 0;
    for (size_t i = 0; i < slices->count; i++) {
        struct hr_slice slice = slices->items[i];
        for (uint32_t k = 0; slice.window && k < slice.count; k++) {
            const struct hr_group *group = hr_window_group(slice.window, slice.first + k);
            pieces += group->piece_count;
            __builtin_prefetch(slice.window->groups.pieces + group->first_piece);
        }
    }
    return pieces;
}

enum hr_status hr_job_records_list(const struct hr_slices *slices, const struct hr_layout *layout,
                                   struct hr_memory *memory, enum hr_need need,
                                   struct hr_job_records *list)
{
    const struct hr_grouping *grouping = &layout->grouping;
    bool is_plain = !hr_groups_by_length(grouping);
    uint64_t rows = hr_groups_batches(grouping) ? batch_rows(slices->items, layout) : slices->rows;
    uint64_t count = hr_groups_rows(grouping) ? count_pieces(slices) : rows;
    size_t each = sizeof(struct hr_record) +
                  (is_plain ? 0 : sizeof(hr_row) + sizeof(struct hr_extract) + sizeof(uint32_t));
    *list = (struct hr_job_records){.packed.rows = rows};
    enum hr_status status = hr_memory_take(memory, HR_POOL_WORK, count * each, need, &list->home);
    if (status != HR_OK)
        return status;
    list->records = (struct hr_record *)list->home->data;
    if (is_plain) {
        list_plain(slices, list->records);
        list->count = count;
        return HR_OK;
    }
    list->origins = (hr_row *)(list->records + count);
    struct hr_extract *extracts = (struct hr_extract *)(list->origins + count);
    list->parts = (uint32_t *)(extracts + count);
    if (hr_groups_batches(grouping))
        list_batch(slices->items, grouping, list);
    else
        list_packed(slices, grouping->capacity, extracts, list);
    return HR_OK;
}

hr_row hr_job_records_origin(const struct hr_job_records *list, const struct hr_slices *slices,
                             size_t index)
{
    if (list->origins)
        return list->origins[index];
    const struct hr_slice *slice = slices->items;
    for (; index >= slice->count; slice++)
        index -= slice->count;
    return hr_window_row(slice->window, slice->first + (uint32_t)index);
}

struct hr_origin hr_row_origin(hr_row row)
{
    const struct hr_source *source = hr_row_parcel(row)->source;
    const struct hr_parcel_run *run = hr_row_run(row);
    return (struct hr_origin){.source = source ? source->number : 0,
                              .shard = source ? (uint64_t)(run->shard - source->shards.items) : 0,
                              .record = hr_row_place(row, run),
                              .path = run->shard->path};
}
