/* The shapes of the columns that a feature makes, for one batch or for all of them. */
#ifndef HR_OPS_SCHEMA_COLUMN_SHAPES_H
#define HR_OPS_SCHEMA_COLUMN_SHAPES_H

#include "ops/spec/spec.h"
#include "ops/tensor/tensor.h"

/* The size to which an axis that varies is padded, given its longest. */
uint64_t hr_padded_size(const struct hr_spec *spec, int axis, uint64_t longest);

/* The number of offset levels; 0 for a dense column. */
uint32_t hr_ragged_rank(const struct hr_spec *spec);

/* Free memory, from whose start the shapes and offset tensors of columns are cut in turn. */
struct hr_shape_space {
    uint8_t *next;
};

/* The most that hr_describe_feature() takes from the space. */
size_t hr_shape_space_bytes(const struct hr_spec *spec);

/* A column with one item a row, which takes one int64_t from the space. */
struct hr_column hr_describe_scalars(const char *name, enum hr_type type, int64_t rows,
                                     struct hr_shape_space *space);

/*
 * Describe the feature's columns, with no data, and return how many there are. With no extent,
 * and for rows of HR_VARIES, what is not known comes out as HR_VARIES.
 */
size_t hr_describe_feature(const struct hr_spec *spec, int64_t rows, const struct hr_extent *extent,
                           struct hr_shape_space *space, struct hr_column *columns);

/*
 * The column of the key-major stack that starts at specs[first], which hr_describe_feature() leaves
 * out. extents has one for each of the count specs, or is NULL.
 */
struct hr_column hr_describe_key_major(const struct hr_spec *specs, size_t count, size_t first,
                                       int64_t rows, const struct hr_extent *extents,
                                       struct hr_shape_space *space);

#endif
