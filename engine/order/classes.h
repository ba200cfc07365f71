/*
 * Shards in classes, by the mean size of their records. A split that takes an equal part of each
 * class is like the others in its records and in its bytes, and so in its tokens. Otherwise one
 * with short documents would run through many epochs while one with long documents is in its first.
 */
#ifndef HR_ENGINE_ORDER_CLASSES_H
#define HR_ENGINE_ORDER_CLASSES_H

#include <stdbool.h>
#include <stdint.h>

/* A split may start inside a shard of each, which costs decoding if that cannot seek. */
enum { HR_CLASSES_MAX = 16 };

struct hr_classes {
    uint8_t *of_shard;
    uint64_t starts[HR_CLASSES_MAX + 1]; /* The records in the classes before each. */
};

/*
 * Both arrays have what comes before each shard, and then the total. False if memory is refused.
 * The caller frees of_shard.
 */
bool hr_classes_make(struct hr_classes *classes, uint64_t shard_count,
                     const uint64_t *record_starts, const uint64_t *byte_starts);

/* Make the shards' parts take their places, each in its shard's class. Results are as above. */
bool hr_classes_divide(struct hr_classes *classes, const uint64_t *record_starts,
                       uint64_t part_count, const uint64_t *part_starts);

#endif
