#include "engine/batch/job_records.h"

static void list_plain(const struct hr_slices *slices, struct hr_record *records)
{
    for (size_t i = 0; i < slices->count; records += slices->items[i++].count) {
        struct hr_slice slice = slices->items[i];
        if (!slice.window) {
            memset(records, 0, slice.count * sizeof *records);
            continue;
        }
        for (uint32_t k = 0; k < slice.count; k++) {
            struct hr_row row = hr_window_row(slice.window, slice.first + k);
            records[k] = row.parcel->records[row.index];
        }
    }
}

static void add(struct hr_job_records *list, struct hr_row origin)
{
    list->origins[list->count] = origin;
    list->records[list->count++] =
        origin.parcel ? origin.parcel->records[origin.index] : (struct hr_record){0};
}

static void list_batch(const struct hr_slices *slices, struct hr_job_records *list)
{
    for (const struct hr_slice *slice = slices->items; list->count < slices->rows; slice++) {
        for (uint32_t i = 0; i < slice->count; i++)
            add(list, slice->window ? hr_window_row(slice->window, slice->first + i)
                                    : (struct hr_row){0});
    }
}

/* Whether a piece goes on from the last extract, so that its record is decoded only once. */
static bool continues(const struct hr_job_records *list, struct hr_row origin,
                      struct hr_extract next)
{
    if (list->count == 0 || next.first == 0)
        return false;
    struct hr_row last_origin = list->origins[list->count - 1];
    struct hr_extract last = list->packed.extracts[list->count - 1];
    return last_origin.parcel == origin.parcel && last_origin.index == origin.index &&
           last.at + last.count == next.at && last.first + last.count == next.first;
}

static void list_packed(const struct hr_slices *slices, uint64_t row_length,
                        struct hr_extract *extracts, struct hr_job_records *list)
{
    list->packed.extracts = extracts;
    for (size_t row = 0; row < slices->count && slices->items[row].window; row++) {
        struct hr_slice slice = slices->items[row];
        struct hr_extract next = {.at = row * row_length};
        for (uint32_t i = slice.first; i < slice.first + slice.count; i++, next.at += next.count) {
            struct hr_row origin = hr_window_row(slice.window, i);
            next.first = slice.window->groups.pieces[i].first;
            next.count = slice.window->groups.pieces[i].count;
            if (continues(list, origin, next)) {
                extracts[list->count - 1].count += next.count;
            } else {
                extracts[list->count] = next;
                add(list, origin);
            }
        }
        list->packed.filled_rows++;
    }
}

enum hr_status hr_job_records_list(const struct hr_assignment *assignment,
                                   const struct hr_grouping *grouping, struct hr_memory *memory,
                                   enum hr_need need, struct hr_job_records *list)
{
    const struct hr_slices *slices = &assignment->slices;
    bool plain = grouping->kind == HR_GROUPING_NONE;
    size_t each =
        sizeof(struct hr_record) + (plain ? 0 : sizeof(struct hr_row) + sizeof(struct hr_extract));
    *list = (struct hr_job_records){.packed.rows = assignment->rows};
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, slices->rows * each, need, &list->home);
    if (status != HR_OK)
        return status;
    list->records = (struct hr_record *)list->home->data;
    if (plain) {
        list_plain(slices, list->records);
        list->count = slices->rows;
        return HR_OK;
    }
    list->origins = (struct hr_row *)(list->records + slices->rows);
    if (hr_groups_batches(grouping))
        list_batch(slices, list);
    else
        list_packed(slices, grouping->capacity, (struct hr_extract *)(list->origins + slices->rows),
                    list);
    return HR_OK;
}
