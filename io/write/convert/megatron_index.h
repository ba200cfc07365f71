/*
 * Writes the NAME.idx of a new Megatron or fairseq shard, from those of the inputs. Megatron's
 * files are shared out by documents, and fairseq's, which list none, by sequences.
 */
#ifndef HR_IO_WRITE_CONVERT_MEGATRON_INDEX_H
#define HR_IO_WRITE_CONVERT_MEGATRON_INDEX_H

#include <limits.h>

#include "io/write/convert/copier.h"
#include "io/write/convert/shares.h"

/* The name of the index that belongs beside a shard, whose name must have .bin. */
HR_MUST_CHECK enum hr_status hr_megatron_index_path(const char *shard_path, char path[PATH_MAX],
                                                    struct hr_error *error);

/* Put a copy of the index of the copier's input beside a new shard. */
HR_MUST_CHECK enum hr_status hr_megatron_index_copy(struct hr_copier *copier,
                                                    const char *shard_path, struct hr_error *error);

/* Count the units of the input that the copier has just read, and check that they can be shared. */
HR_MUST_CHECK enum hr_status hr_megatron_index_count(struct hr_copier *copier, uint64_t *units,
                                                     struct hr_error *error);

/* An input that has been read once. */
struct hr_megatron_input {
    const struct hr_shard *shard;
    struct hr_framing framing;
};

/* Give the same share in sequences, which are the records. */
HR_MUST_CHECK enum hr_status hr_megatron_index_sequences(struct hr_copier *copier,
                                                         const struct hr_megatron_input *inputs,
                                                         const struct hr_share *share,
                                                         struct hr_share *sequences,
                                                         struct hr_error *error);

/* Write the index of the new shard that has these shares. */
HR_MUST_CHECK enum hr_status hr_megatron_index_write(struct hr_copier *copier,
                                                     const struct hr_megatron_input *inputs,
                                                     const struct hr_share *shares, size_t count,
                                                     const char *shard_path,
                                                     struct hr_error *error);

#endif
