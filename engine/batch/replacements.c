#include "engine/batch/replacements.h"

enum hr_status hr_replacements_open(struct hr_replacements *replacements,
                                    const struct hr_assignment *assignment,
                                    struct hr_memory *memory, enum hr_need need)
{
    *replacements = (struct hr_replacements){.spares = &assignment->spares};
    if (assignment->spares.count == 0)
        return HR_OK;
    const struct hr_slices *slices = &assignment->slices;
    enum hr_status status = hr_memory_take(
        memory, HR_POOL_WORK, slices->rows * sizeof *replacements->rows, need, &replacements->home);
    if (status != HR_OK)
        return status;
    replacements->rows = (struct hr_replacement *)replacements->home->data;
    for (size_t i = 0; i < slices->count; i++) {
        struct hr_slice slice = slices->items[i];
        for (uint32_t k = slice.first; k < slice.first + slice.count; k++)
            replacements->rows[replacements->count++] = (struct hr_replacement){
                .own = slice.window ? hr_window_row(slice.window, k) : NULL};
    }
    return HR_OK;
}

/* NULL for a filler, and for a record that is damaged or that a prepare stage found bad. */
static hr_row look_up(const struct hr_slices *slices, uint64_t index, struct hr_record *record)
{
    const struct hr_slice *slice = slices->items;
    for (; index >= slice->count; slice++)
        index -= slice->count;
    if (!slice->window)
        return NULL;
    uint32_t number = slice->first + (uint32_t)index;
    hr_row row = hr_window_row(slice->window, number);
    *record = hr_row_part(row, hr_window_part(slice->window, number));
    return record->data && record->kind != HR_RECORD_FAULT ? row : NULL;
}

static bool is_same_epoch_of_source(hr_row a, hr_row b)
{
    const struct hr_parcel *first = hr_row_parcel(a), *second = hr_row_parcel(b);
    return first->source == second->source && first->start.epoch == second->start.epoch;
}

/*
 * The spares are gone through twice. Those of the row's own source and epoch come first: they keep
 * a mix's weights, and an epoch has each record only once.
 */
bool hr_replacements_take(struct hr_replacements *replacements, size_t row,
                          struct hr_record *record)
{
    struct hr_replacement *replacement = replacements->rows ? &replacements->rows[row] : NULL;
    if (!replacement || !replacement->own)
        return false;
    uint64_t steps = replacements->spares->rows / replacements->count;
    while (replacement->tried < 2 * steps) {
        uint32_t turn = replacement->tried++;
        struct hr_record found;
        hr_row spare =
            look_up(replacements->spares, turn % steps * replacements->count + row, &found);
        if (spare && is_same_epoch_of_source(spare, replacement->own) == (turn < steps)) {
            replacement->spare = spare;
            replacements->is_any_used = true;
            *record = found;
            return true;
        }
    }
    return false;
}
