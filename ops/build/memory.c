/* The buffers of a batch, and the layout of its columns in them. */
#include <inttypes.h>

#include "base/text.h"
#include "ops/build/build.h"

enum { HIGH_WATER_DECAY_SHIFT = 10 };

/*
 * The bytes for an array and for what a write may spill past its end. They are an odd number of
 * alignments, or else columns whose size is a power of two would all compete for the same cache
 * sets.
 */
static uint64_t reserved_bytes(uint64_t bytes)
{
    uint64_t padded = hr_add_saturating(bytes, HR_ITEMS_SPILL_BYTES);
    return hr_multiply_saturating(hr_divide_up(padded, HR_COLUMN_ALIGNMENT) | 1,
                                  HR_COLUMN_ALIGNMENT);
}

static enum hr_status take_buffer(struct build *build, size_t index, uint64_t size)
{
    struct hr_memory *memory = build->builder->memory;
    enum hr_pool pool = index == CELL_BUFFER ? HR_POOL_WORK : HR_POOL_COLUMN;
    enum hr_status status =
        hr_memory_take(memory, pool, size, build->need, &build->built->buffers[index]);
    if (status == HR_NO_MEMORY)
        hr_memory_explain_refusal(memory, pool, size, build->error);
    if (status != HR_LIMIT)
        return status;
    uint64_t limit = hr_memory_usage(memory).limit_bytes;
    build->built->no_room = size <= limit;
    return hr_fail(build->error, HR_LIMIT,
                   "a batch of %zu rows needs %s%s at once, and memory_limit is %s; raise that, "
                   "or lower %s",
                   build->builder->packs ? build->hooks->packed->rows : build->rows,
                   size == UINT64_MAX ? "over " : "", hr_format_size(size).text,
                   hr_format_size(limit).text,
                   build->builder->measured && !build->builder->packs
                       ? "batch_size, bucket_batch_sizes or token_budget"
                       : "batch_size");
}

/* The fixed buffer holds the columns' description, the rows' states and the fixed columns. */
enum hr_status hr_take_fixed_buffers(struct build *build)
{
    struct hr_builder *builder = build->builder;
    uint64_t description_bytes = reserved_bytes(hr_schema_description_bytes(builder->schema));
    uint64_t size = description_bytes + reserved_bytes(build->rows);
    for (size_t i = 0; i < builder->fixed_count; i++) {
        uint64_t bytes = hr_multiply_saturating(builder->fixed[i].row_bytes, build->rows);
        size = hr_add_saturating(size, reserved_bytes(bytes));
    }
    enum hr_status status = take_buffer(build, FIXED_BUFFER, size);
    if (status != HR_OK)
        return status;
    build->states = build->built->buffers[FIXED_BUFFER]->data + description_bytes;
    uint8_t *next = build->states + reserved_bytes(build->rows);
    for (size_t i = 0; i < builder->fixed_count; i++) {
        builder->fixed[i].items = next;
        next += reserved_bytes(builder->fixed[i].row_bytes * build->rows);
    }
    if (!builder->deferred_count)
        return HR_OK;
    size = hr_multiply_saturating(builder->deferred_count * sizeof *build->cells, build->rows);
    status = take_buffer(build, CELL_BUFFER, size);
    if (status == HR_OK)
        build->cells = (struct hr_cell *)build->built->buffers[CELL_BUFFER]->data;
    return status;
}

/* Batches differ in size. Asking for the largest recent size reuses one buffer, still in cache. */
static enum hr_status take_warm_buffer(struct build *build, uint64_t size)
{
    struct hr_builder *builder = build->builder;
    uint64_t high = builder->deferred_bytes_high;
    high -= high >> HIGH_WATER_DECAY_SHIFT;
    bool taken = high > size && high - size <= size / 2 &&
                 hr_memory_take(builder->memory, HR_POOL_COLUMN, high, build->need,
                                &build->built->buffers[DEFERRED_BUFFER]) == HR_OK;
    enum hr_status status = taken ? HR_OK : take_buffer(build, DEFERRED_BUFFER, size);
    if (status == HR_OK)
        builder->deferred_bytes_high = taken ? high : hr_max(size, high - high / 8);
    return status;
}

static uint64_t lay_out_tensor(struct hr_tensor *tensor, uint8_t *base, uint64_t offset)
{
    if (base)
        tensor->data = base + offset;
    return hr_add_saturating(offset, reserved_bytes(hr_tensor_bytes_from(tensor, 0)));
}

/* Point the deferred columns into base, if there is one. Returns the bytes that they take. */
static uint64_t lay_out_deferred_columns(const struct hr_built *built, uint8_t *base)
{
    uint64_t size = 0;
    for (size_t i = 0; i < built->column_count; i++) {
        struct hr_column *column = &built->columns[i];
        if (column->values.data)
            continue;
        for (uint32_t level = 0; level < column->ragged_rank; level++)
            size = lay_out_tensor((struct hr_tensor *)&column->offsets[level], base, size);
        size = lay_out_tensor(&column->values, base, size);
    }
    return size;
}

static void describe_padding(const struct hr_spec *spec, const struct hr_column *column,
                             struct hr_error *error)
{
    hr_error_append(error, ". Column \"%s\" would be padded to ", column->name);
    for (uint32_t axis = 0; axis < column->values.rank; axis++)
        hr_error_append(error, "%s%" PRId64, axis ? " x " : "", column->values.shape[axis]);
    hr_error_append(error, "; %s would make it smaller",
                    spec->decoded.varies ? "a fixed shape or ragged"
                    : spec->pad_to       ? "a lower pad_to"
                                         : "truncate=N or ragged");
}

static void blame_largest_column(const struct build *build)
{
    const struct hr_column *largest = NULL;
    const struct feature *blamed = NULL;
    for (size_t i = 0; i < build->builder->deferred_count; i++) {
        const struct feature *feature = build->builder->deferred[i];
        if (feature->spec->is_key_major)
            feature = &build->builder->features[feature->spec->stack_first];
        const struct hr_column *column = &build->built->columns[feature->column];
        if (!largest ||
            hr_tensor_bytes_from(&column->values, 0) > hr_tensor_bytes_from(&largest->values, 0)) {
            largest = column;
            blamed = feature;
        }
    }
    if (!largest || build->builder->packs)
        return;
    if (!largest->ragged_rank)
        describe_padding(blamed->spec, largest, build->error);
    if (blamed->spec->decoded.varies && !build->built->no_room)
        hr_blame_largest_value(build, blamed);
}

enum hr_status hr_take_deferred_buffer(struct build *build)
{
    struct hr_built *built = build->built;
    release_buffer(built, DEFERRED_BUFFER);
    build->deferred_bytes = lay_out_deferred_columns(built, NULL);
    enum hr_status status = take_warm_buffer(build, build->deferred_bytes);
    if (built->buffers[DEFERRED_BUFFER])
        lay_out_deferred_columns(built, built->buffers[DEFERRED_BUFFER]->data);
    if (status != HR_LIMIT)
        return status;
    if (!built->no_room) {
        enum hr_status checked = hr_check_decoded_rows(build);
        if (checked != HR_OK || build->is_misshapen)
            return checked;
    }
    blame_largest_column(build);
    return status;
}

bool hr_copy_field(struct build *build, size_t index, struct hr_field *field,
                   struct hr_arena *arena)
{
    void *copy;
    build->halt = hr_arena_take(arena, hr_field_copy_bytes(field), &copy, build->error);
    if (build->halt != HR_OK)
        return false;
    if (field->form == HR_FIELD_NESTED)
        hr_field_copy_nested(field, copy);
    else
        hr_finder_copy(&build->builder->finder, index, field, copy);
    return true;
}
