/* Wording what is wrong with the place that starts a view. The caller adds where that is. */
#ifndef HR_IO_SCAN_FAULT_H
#define HR_IO_SCAN_FAULT_H

#include "io/codec/codec.h"
#include "io/format/format.h"
#include "io/storage/shards.h"

struct hr_fault {
    const struct hr_shard *shard;
    const struct hr_format *format;
    const struct hr_codec *codec; /* The shard's; NULL if it has none. */
    const struct hr_view *view;
    const struct hr_place *place;
};

void hr_fault_say_cut(const struct hr_fault *fault, uint64_t left_bytes, struct hr_error *error);
void hr_fault_say_oversized(const struct hr_place *place, uint64_t limit, struct hr_error *error);
void hr_fault_say(const struct hr_fault *fault, struct hr_error *error);

#endif
