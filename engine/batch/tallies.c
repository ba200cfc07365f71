#include "engine/batch/tallies.h"

#include <string.h>

#include "engine/source/source.h"

/* Gives the sources their tallies as they turn up, since a batch may have few of very many. */
struct numbering {
    uint32_t *next;    /* Where the next record's number goes. */
    uint32_t *seen;    /* For each source: its tally's number plus 1, or 0 if it has none yet. */
    uint32_t *sources; /* For each tally. */
    uint32_t count;
};

static inline void number_row(struct numbering *numbering, hr_row row)
{
    /* A filler is never counted, so any number will do. */
    if (!row) {
        *numbering->next++ = 0;
        return;
    }
    uint32_t source = hr_row_parcel(row)->source->number;
    if (!numbering->seen[source]) {
        numbering->sources[numbering->count++] = source;
        numbering->seen[source] = numbering->count;
    }
    *numbering->next++ = numbering->seen[source] - 1;
}

static uint32_t number_records(struct numbering numbering, const struct hr_slices *slices,
                               const struct hr_job_records *list)
{
    for (size_t i = 0; list->origins && i < list->count; i++)
        number_row(&numbering, list->origins[i]);
    for (size_t i = 0; !list->origins && i < slices->count; i++) {
        struct hr_slice slice = slices->items[i];
        for (uint32_t row = slice.first; row < slice.first + slice.count; row++)
            number_row(&numbering, slice.window ? hr_window_row(slice.window, row) : NULL);
    }
    return numbering.count;
}

enum hr_status hr_tallies_open(struct hr_tallies *tallies, size_t source_count,
                               const struct hr_assignment *assignment,
                               const struct hr_job_records *list, struct hr_memory *memory,
                               enum hr_need need)
{
    *tallies = (struct hr_tallies){.count = 1, .items = &tallies->only};
    if (source_count <= 1)
        return HR_OK;
    size_t count_max = hr_min(source_count, list->count + assignment->spares.rows);
    size_t size = count_max * sizeof(struct hr_tally) +
                  (count_max + list->count + source_count) * sizeof(uint32_t);
    enum hr_status status = hr_memory_take(memory, HR_POOL_WORK, size, need, &tallies->home);
    if (status != HR_OK)
        return status;
    tallies->items = (struct hr_tally *)tallies->home->data;
    uint32_t *sources = (uint32_t *)(tallies->items + count_max);
    uint32_t *numbers = sources + count_max;
    uint32_t *seen = memset(numbers + list->count, 0, source_count * sizeof *seen);
    tallies->count =
        number_records((struct numbering){numbers, seen, sources, 0}, &assignment->slices, list);
    tallies->sources = sources;
    tallies->numbers = numbers;
    memset(tallies->items, 0, tallies->count * sizeof *tallies->items);
    return HR_OK;
}

void hr_tallies_replace(struct hr_tallies *tallies, size_t record, hr_row spare)
{
    if (!tallies->numbers)
        return;
    uint32_t source = hr_row_parcel(spare)->source->number;
    uint32_t item = 0;
    while (item < tallies->count && tallies->sources[item] != source)
        item++;
    if (item == tallies->count) {
        tallies->sources[item] = source;
        tallies->items[tallies->count++] = (struct hr_tally){0};
    }
    tallies->numbers[record] = item;
}

enum hr_status hr_tallies_open_all(struct hr_tallies *tallies, size_t source_count,
                                   struct hr_memory *memory, enum hr_need need)
{
    *tallies = (struct hr_tallies){.count = 1, .items = &tallies->only};
    if (source_count <= 1)
        return HR_OK;
    size_t size = source_count * sizeof *tallies->items;
    enum hr_status status = hr_memory_take(memory, HR_POOL_WORK, size, need, &tallies->home);
    if (status != HR_OK)
        return status;
    tallies->items = memset(tallies->home->data, 0, size);
    tallies->count = source_count;
    return HR_OK;
}

void hr_tallies_add_dropped(struct hr_tallies *tallies, struct hr_builder *builder, hr_row row,
                            struct hr_record record, const struct hr_piece *piece)
{
    /* Pushed records have no source. */
    size_t source = tallies->count > 1 ? hr_row_parcel(row)->source->number : 0;
    hr_builder_tally(builder, record,
                     piece ? &(struct hr_extract){.first = piece->first, .count = piece->count}
                           : NULL,
                     &tallies->items[source]);
}
