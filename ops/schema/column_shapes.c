#include "ops/schema/column_shapes.h"

#include "base/numbers.h"
#include "ops/spec/value_decoder.h"

static int last_varying_axis(const struct hr_spec *spec)
{
    return spec->length_axis != HR_NO_AXIS ? spec->length_axis : spec->steps_axis;
}

uint64_t hr_padded_size(const struct hr_spec *spec, int axis, uint64_t longest)
{
    if (spec->steps_axis != HR_NO_AXIS && axis != spec->steps_axis)
        return longest;
    if (spec->pad_to)
        return spec->pad_to;
    return spec->multiple ? hr_round_up(longest, spec->multiple) : longest;
}

uint32_t hr_ragged_rank(const struct hr_spec *spec)
{
    if (spec->decoded.ragged)
        return spec->decoded.height_axis + 2;
    if (!spec->ragged)
        return 0;
    return spec->type == HR_BYTES ? spec->rank + 1 : (uint32_t)last_varying_axis(spec) + 1;
}

size_t hr_shape_space_bytes(const struct hr_spec *spec)
{
    size_t levels = spec->is_key_major ? 1 : hr_ragged_rank(spec);
    size_t bytes = levels * (sizeof(struct hr_tensor) + sizeof(int64_t));
    size_t rank =
        spec->rank + spec->is_stacked + spec->decoded.rank + (spec->value_decoder != NULL);
    for (size_t kind = 0; kind < HR_COLUMN_KIND_COUNT; kind++)
        bytes += spec->names[kind] ? (rank + 1) * sizeof(int64_t) : 0;
    return bytes;
}

static void *take(struct hr_shape_space *space, size_t bytes)
{
    space->next += bytes;
    return space->next - bytes;
}

static struct hr_tensor tensor(enum hr_type type, int64_t first, const int64_t *rest,
                               uint32_t rest_count, struct hr_shape_space *space)
{
    int64_t *shape = take(space, (rest_count + 1) * sizeof *shape);
    shape[0] = first;
    for (uint32_t i = 0; i < rest_count; i++)
        shape[i + 1] = rest[i];
    return (struct hr_tensor){type, rest_count + 1, shape, NULL};
}

static struct hr_column dense(const char *name, struct hr_tensor values)
{
    return (struct hr_column){.name = name, .type = values.type, .values = values};
}

struct hr_column hr_describe_scalars(const char *name, enum hr_type type, int64_t rows,
                                     struct hr_shape_space *space)
{
    return dense(name, tensor(type, rows, NULL, 0, space));
}

/* How many parts the next ragged level has, given that this level has so many. */
static int64_t parts_below(const struct hr_spec *spec, int level, int64_t parts,
                           const struct hr_extent *extent)
{
    uint64_t below;
    if (level == (int)spec->rank)
        below = extent->string_bytes;
    else if (level == spec->steps_axis)
        below = extent->steps_total;
    else if (level == spec->length_axis)
        below = hr_multiply_saturating(extent->length_total, spec->outer);
    else /* With no steps at all, every row is an empty filler. */
        below = extent->steps_total
                    ? hr_multiply_saturating((uint64_t)parts, (uint64_t)spec->shape[level])
                    : 0;
    return (int64_t)hr_min(below, INT64_MAX - 1);
}

static struct hr_column ragged(const struct hr_spec *spec, int64_t rows,
                               const struct hr_extent *extent, struct hr_shape_space *space)
{
    uint32_t levels = hr_ragged_rank(spec);
    struct hr_tensor *offsets = take(space, levels * sizeof *offsets);
    int64_t parts = rows;
    for (uint32_t level = 0; level < levels; level++) {
        offsets[level] = tensor(HR_INT64, parts == HR_VARIES ? parts : parts + 1, NULL, 0, space);
        parts = extent ? parts_below(spec, (int)level, parts, extent) : HR_VARIES;
    }
    struct hr_tensor values =
        spec->type == HR_BYTES
            ? tensor(HR_UINT8, parts, NULL, 0, space)
            : tensor(spec->type, parts, spec->shape + levels, spec->rank - levels, space);
    return (struct hr_column){spec->names[HR_COLUMN_VALUES], spec->type, levels, values, offsets};
}

struct hr_column hr_describe_key_major(const struct hr_spec *specs, size_t count, size_t first,
                                       int64_t rows, const struct hr_extent *extents,
                                       struct hr_shape_space *space)
{
    int64_t keys = 0, items = 0;
    for (size_t i = first; i < count; i++) {
        if (!hr_spec_is_key_of(&specs[i], first))
            continue;
        keys++;
        if (extents)
            items += specs[i].ragged ? (int64_t)extents[i].length_total : rows;
    }
    struct hr_tensor *offsets = take(space, sizeof *offsets);
    *offsets = tensor(HR_INT64, rows == HR_VARIES ? rows : keys * rows + 1, NULL, 0, space);
    enum hr_type type = specs[first].type;
    struct hr_tensor values = tensor(type, extents ? items : HR_VARIES, NULL, 0, space);
    return (struct hr_column){specs[first].names[HR_COLUMN_VALUES], type, 1, values, offsets};
}

static int64_t dimension(const struct hr_spec *spec, int axis, const struct hr_extent *extent)
{
    if (spec->shape[axis] != HR_VARIES)
        return spec->shape[axis];
    if (!extent) {
        bool pinned = spec->pad_to && hr_padded_size(spec, axis, 0);
        return pinned ? (int64_t)spec->pad_to : HR_VARIES;
    }
    uint64_t longest = axis == spec->steps_axis ? extent->steps_max : extent->length_max;
    return (int64_t)hr_padded_size(spec, axis, longest);
}

static struct hr_column describe_values(const struct hr_spec *spec, int64_t rows,
                                        const struct hr_extent *extent, const int64_t *shape,
                                        struct hr_shape_space *space)
{
    const char *name = spec->names[HR_COLUMN_VALUES];
    if (spec->ragged)
        return ragged(spec, rows, extent, space);
    if (spec->is_stacked)
        return dense(name,
                     tensor(spec->type, rows, &(int64_t){(int64_t)spec->stack_width}, 1, space));
    return dense(name, tensor(spec->type, rows, shape, spec->rank, space));
}

/* As parts_below(), for decoded rows. With no extent, nothing is known. */
static int64_t decoded_parts_below(const struct hr_spec *spec, uint32_t level, int64_t parts,
                                   const struct hr_extent *extent)
{
    if (!extent)
        return HR_VARIES;
    uint32_t height_axis = spec->decoded.height_axis;
    if (level < height_axis) /* With no height at all, every row is an empty filler. */
        return extent->steps_total ? parts * spec->decoded.shape[level] : 0;
    uint64_t total = level == height_axis ? extent->steps_total : extent->length_total;
    return (int64_t)hr_min(hr_multiply_saturating(total, spec->decoded.outer), INT64_MAX - 1);
}

static struct hr_column decoded_ragged(const struct hr_spec *spec, int64_t rows,
                                       const struct hr_extent *extent, struct hr_shape_space *space)
{
    uint32_t levels = hr_ragged_rank(spec);
    struct hr_tensor *offsets = take(space, levels * sizeof *offsets);
    int64_t parts = rows;
    for (uint32_t level = 0; level < levels; level++) {
        offsets[level] = tensor(HR_INT64, parts == HR_VARIES ? parts : parts + 1, NULL, 0, space);
        parts = decoded_parts_below(spec, level, parts, extent);
    }
    enum hr_type type = spec->decoded.type;
    struct hr_tensor values =
        tensor(type, parts, spec->decoded.shape + levels, spec->decoded.rank - levels, space);
    return (struct hr_column){spec->names[HR_COLUMN_VALUES], type, levels, values, offsets};
}

static size_t describe_decoded(const struct hr_spec *spec, int64_t rows,
                               const struct hr_extent *extent, struct hr_shape_space *space,
                               struct hr_column *columns)
{
    int64_t shape[HR_SPEC_RANK_MAX];
    memcpy(shape, spec->decoded.shape, sizeof shape);
    int64_t *sides = shape + spec->decoded.height_axis;
    if (spec->decoded.varies && extent) {
        uint64_t multiple = hr_max(spec->decoded.multiple, 1);
        sides[0] = (int64_t)hr_round_up(extent->steps_max, multiple);
        sides[1] = (int64_t)hr_round_up(extent->length_max, multiple);
    }
    const char *const *names = spec->names;
    size_t count = 0;
    columns[count++] = spec->decoded.ragged
                           ? decoded_ragged(spec, rows, extent, space)
                           : dense(names[HR_COLUMN_VALUES], tensor(spec->decoded.type, rows, shape,
                                                                   spec->decoded.rank, space));
    if (names[HR_COLUMN_LENGTHS])
        columns[count++] =
            dense(names[HR_COLUMN_LENGTHS], tensor(HR_INT64, rows, &(int64_t){2}, 1, space));
    if (names[HR_COLUMN_MASK])
        columns[count++] = dense(names[HR_COLUMN_MASK], tensor(HR_BOOL, rows, sides, 2, space));
    if (names[HR_COLUMN_PRESENT])
        columns[count++] = hr_describe_scalars(names[HR_COLUMN_PRESENT], HR_BOOL, rows, space);
    for (size_t i = 0; i < HR_SIDE_COLUMNS_MAX; i++) {
        const struct hr_side_column *side = &spec->value_decoder->side_columns[i];
        const char *name = names[HR_COLUMN_FIRST_SIDE + i];
        if (name)
            columns[count++] =
                dense(name, tensor(side->type, rows, &side->items, side->items > 0, space));
    }
    return count;
}

size_t hr_describe_feature(const struct hr_spec *spec, int64_t rows, const struct hr_extent *extent,
                           struct hr_shape_space *space, struct hr_column *columns)
{
    if (spec->value_decoder)
        return describe_decoded(spec, rows, extent, space, columns);
    int64_t shape[HR_SPEC_RANK_MAX] = {0};
    for (uint32_t axis = 0; axis < spec->rank; axis++)
        shape[axis] = dimension(spec, (int)axis, extent);

    const char *const *names = spec->names;
    size_t count = 0;
    if (names[HR_COLUMN_VALUES] && !spec->is_key_major)
        columns[count++] = describe_values(spec, rows, extent, shape, space);
    if (names[HR_COLUMN_LENGTHS]) {
        /* A list with a fixed number of steps has a length for each, unless they were squeezed. */
        bool each_step = spec->is_list && spec->steps_axis == HR_NO_AXIS && !spec->steps_squeezed;
        columns[count++] =
            dense(names[HR_COLUMN_LENGTHS], tensor(HR_INT64, rows, shape, each_step, space));
    }
    if (names[HR_COLUMN_MASK]) {
        uint32_t rank = (uint32_t)last_varying_axis(spec) + 1;
        columns[count++] = dense(names[HR_COLUMN_MASK], tensor(HR_BOOL, rows, shape, rank, space));
    }
    if (names[HR_COLUMN_PRESENT])
        columns[count++] = hr_describe_scalars(names[HR_COLUMN_PRESENT], HR_BOOL, rows, space);
    return count;
}
