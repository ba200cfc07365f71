/* Writing shards anew in their own format. */
#ifndef HR_IO_WRITE_CONVERT_CONVERT_H
#define HR_IO_WRITE_CONVERT_CONVERT_H

#include "io/write/convert/copier.h"

/* Make one new shard of one input. */
HR_MUST_CHECK enum hr_status hr_recompress(struct hr_copier *copier, const struct hr_shard *input,
                                           const char *path, struct hr_error *error);

/* Share the records of all the inputs among new shards, in order. */
HR_MUST_CHECK enum hr_status hr_reshard(struct hr_copier *copier, const struct hr_shards *inputs,
                                        const char *const *paths, size_t path_count,
                                        struct hr_error *error);

#endif
