#include "io/csv/layouts.h"

#include <stdlib.h>

#include "base/random.h"

enum { SLOTS_MAX = 2048, PROBES_MAX = 8 };

size_t hr_csv_layouts_slot_count(size_t shard_count)
{
    return hr_clamp(2 * shard_count, PROBES_MAX, SLOTS_MAX);
}

static uint64_t key_of(const struct hr_framing *framing, const struct hr_partition *partition)
{
    uint64_t key = hr_derive_bytes(framing->header_digest, &framing->csv, sizeof framing->csv);
    for (uint32_t i = 0; i < partition->count; i++)
        key =
            hr_derive_bytes(key, partition->columns[i].name.data, partition->columns[i].name.size);
    return key;
}

/* The slot that has the key, or else one to put it in. */
static struct hr_csv_layout_slot *slot_for(const struct hr_csv_layouts *layouts, uint64_t key)
{
    size_t first = hr_scale(key, layouts->slot_count - PROBES_MAX + 1);
    for (struct hr_csv_layout_slot *slot = layouts->slots + first;
         slot < layouts->slots + first + PROBES_MAX; slot++) {
        if (!slot->layout || slot->key == key)
            return slot;
    }
    return layouts->slots + first;
}

const struct hr_table_layout *hr_csv_layouts_find(const struct hr_csv_layouts *layouts,
                                                  const struct hr_framing *framing,
                                                  const struct hr_partition *partition)
{
    uint64_t key = key_of(framing, partition);
    const struct hr_csv_layout_slot *slot = slot_for(layouts, key);
    bool is_known = slot->layout && slot->key == key &&
                    slot->layout->column_count == framing->csv.column_count + partition->count;
    return is_known ? slot->layout : NULL;
}

/* Whether only the other shards speak for a header here, and the features speak against it. */
static bool may_lack_header(const struct hr_table_layout *layout,
                            const struct hr_csv_options *options,
                            const struct hr_csv_sample *sample)
{
    bool has_wanted = layout->read_count && layout->read[0] < sample->dialect.column_count;
    return options->header == HR_CSV_HEADER_AUTO && options->has_wanted_column && !has_wanted &&
           hr_csv_sample_judge_header(sample) != HR_CSV_SHOWS_NAMES;
}

enum hr_status hr_csv_layouts_learn(struct hr_csv_layouts *layouts, const struct hr_head *head,
                                    const struct hr_csv_sample *sample,
                                    const struct hr_framing *framing, struct hr_error *error)
{
    struct hr_partition partition;
    hr_partition_of(head->path, &partition);
    if (hr_csv_layouts_find(layouts, framing, &partition))
        return HR_OK;
    bool has_header = framing->csv.flags & HR_CSV_HAS_HEADER;
    uint32_t count = framing->csv.column_count;
    struct hr_table_column *columns;
    enum hr_status status = hr_csv_columns_make(layouts->decoder, framing->csv,
                                                has_header ? *sample->rows : (struct hr_bytes){0},
                                                partition.count, &columns, error);
    const struct hr_table_layout *layout = NULL;
    if (status == HR_OK) {
        for (uint32_t i = 0; i < count; i++)
            columns[i].has_decimal_comma = head->options->csv.decimal == HR_CSV_DECIMAL_COMMA;
        memcpy(columns + count, partition.columns, partition.count * sizeof *columns);
        layout = hr_catalog_layout(layouts->catalog, columns, count + partition.count);
    }
    free(columns);
    if (!layout)
        return status == HR_OK ? hr_fail_no_memory(error) : status;
    if (has_header && may_lack_header(layout, &head->options->csv, sample))
        return hr_fail(error, HR_MISMATCH,
                       "its first row names none of the features' keys, as the largest shard's "
                       "does; leave it out or give it a header, or set header=true if it has one");
    uint64_t key = key_of(framing, &partition);
    *slot_for(layouts, key) = (struct hr_csv_layout_slot){key, layout};
    return HR_OK;
}
