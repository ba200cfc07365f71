/*
 * The layouts of the shards that one reader has met. Shards with the same header, in folders with
 * the same keys, share one, so a shuffle seldom has to read a shard's start for it.
 */
#ifndef HR_IO_CSV_LAYOUTS_H
#define HR_IO_CSV_LAYOUTS_H

#include "io/format/csv/start.h"
#include "io/format/csv/text.h"
#include "io/table/catalog.h"
#include "io/table/partition.h"

/* A hash table that forgets some layout when it is crowded. Its slots start zeroed. */
struct hr_csv_layouts {
    struct hr_catalog *catalog;
    const struct hr_csv_decoder *decoder;
    size_t slot_count;
    struct hr_csv_layout_slot {
        uint64_t key;
        const struct hr_table_layout *layout;
    } * slots;
};

size_t hr_csv_layouts_slot_count(size_t shard_count);

/* NULL if it is not known. Its columns are the framing's, and then the partition's. */
const struct hr_table_layout *hr_csv_layouts_find(const struct hr_csv_layouts *layouts,
                                                  const struct hr_framing *framing,
                                                  const struct hr_partition *partition);

/* Make a shard's layout known, from the sample that gave it its framing. error gets no location. */
HR_MUST_CHECK enum hr_status hr_csv_layouts_learn(struct hr_csv_layouts *layouts,
                                                  const struct hr_head *head,
                                                  const struct hr_csv_sample *sample,
                                                  const struct hr_framing *framing,
                                                  struct hr_error *error);

#endif
