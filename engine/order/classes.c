#include "engine/order/classes.h"

#include <stdlib.h>

#include "base/numbers.h"

/* A class's sizes differ by at most so many 64ths, unless that takes too many. It fixes the order.
 */
#define SPREAD_MIN 4

#define NO_SIZE UINT64_MAX

struct totals {
    uint64_t shard_count;
    const uint64_t *records;
    const uint64_t *bytes;
};

/* In 64ths of a byte. */
static uint64_t mean_size(struct totals totals, uint64_t shard)
{
    uint64_t records = totals.records[shard + 1] - totals.records[shard];
    uint64_t bytes = hr_min(totals.bytes[shard + 1] - totals.bytes[shard], NO_SIZE / 128);
    return records ? hr_max(bytes * 64 / records, 64) : 0;
}

static uint64_t least_above(struct totals totals, uint64_t size)
{
    uint64_t least = NO_SIZE;
    for (uint64_t shard = 0; shard < totals.shard_count; shard++) {
        if (mean_size(totals, shard) > size)
            least = hr_min(least, mean_size(totals, shard));
    }
    return least;
}

/* Give each class its largest size. False if some shard is then in none. */
static bool find_bounds(struct totals totals, uint64_t spread, uint64_t bounds[HR_CLASSES_MAX])
{
    uint64_t least = least_above(totals, 0);
    for (unsigned i = 0; i < HR_CLASSES_MAX; i++) {
        bounds[i] = hr_add_saturating(least, hr_multiply_saturating(least / 64, spread));
        least = least == NO_SIZE ? NO_SIZE : least_above(totals, bounds[i]);
    }
    return least == NO_SIZE;
}

bool hr_classes_make(struct hr_classes *classes, uint64_t shard_count,
                     const uint64_t *record_starts, const uint64_t *byte_starts)
{
    *classes = (struct hr_classes){.of_shard = calloc(shard_count, 1)};
    if (!classes->of_shard)
        return false;
    struct totals totals = {shard_count, record_starts, byte_starts};
    uint64_t bounds[HR_CLASSES_MAX];
    for (uint64_t spread = SPREAD_MIN; !find_bounds(totals, spread, bounds);)
        spread += spread / 2;
    for (uint64_t shard = 0; shard < shard_count; shard++) {
        uint8_t *class = &classes->of_shard[shard];
        while (mean_size(totals, shard) > bounds[*class])
            ++*class;
        classes->starts[*class + 1] += record_starts[shard + 1] - record_starts[shard];
    }
    for (unsigned i = 0; i < HR_CLASSES_MAX; i++)
        classes->starts[i + 1] += classes->starts[i];
    return true;
}

bool hr_classes_divide(struct hr_classes *classes, const uint64_t *record_starts,
                       uint64_t part_count, const uint64_t *part_starts)
{
    uint8_t *of_part = malloc(part_count);
    if (!of_part)
        return false;
    for (uint64_t part = 0, shard = 0; part < part_count; part++) {
        while (record_starts[shard + 1] <= part_starts[part])
            shard++;
        of_part[part] = classes->of_shard[shard];
    }
    free(classes->of_shard);
    classes->of_shard = of_part;
    return true;
}
