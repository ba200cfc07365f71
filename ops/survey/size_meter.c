#include "ops/survey/size_meter.h"

#include <stdlib.h>

#include "base/cpu.h"
#include "ops/cell/cell.h"
#include "ops/fields/finder.h"
#include "ops/spec/value_decoder.h"
#include "ops/tensor/tensor.h"

/* A header needs little. A value that needs more is left out of the estimate. */
#define WORKSPACE_BYTES HR_MIB

struct hr_size_meter {
    const struct hr_schema *schema;
    struct hr_finder finder;
    struct hr_item_scratch scratch;
    int64_t rows;
    uint64_t copied_bytes; /* Strings that a batch holds a copy of, such as JSON's with escapes. */
    void *description;
    struct hr_extent extents[];
};

struct hr_size_meter *hr_size_meter_create(const struct hr_schema *schema)
{
    size_t count;
    const struct hr_spec *specs = hr_schema_specs(schema, &count);
    struct hr_size_meter *meter = calloc(1, sizeof *meter + count * sizeof *meter->extents);
    if (!meter)
        return NULL;
    meter->schema = schema;
    meter->scratch.varints = hr_varint_kernels(hr_cpu_level());
    meter->description = malloc(hr_schema_description_bytes(schema));
    if (meter->description && hr_finder_init(&meter->finder, specs, count))
        return meter;
    hr_size_meter_destroy(meter);
    return NULL;
}

/* Make a measured cell count the sides of the row that its value decodes to. */
static bool measure_decoded(struct hr_size_meter *meter, const struct hr_spec *spec,
                            struct hr_cell *cell)
{
    struct hr_bytes strings[1 + HR_ITEMS_SPILL_BYTES / sizeof(struct hr_bytes)];
    struct hr_sink sink = {.values = (uint8_t *)strings};
    if (cell->field.form == HR_FIELD_ABSENT ||
        (cell->field.needs_copy && cell->field.form != HR_FIELD_NESTED) ||
        !hr_cell_write(&meter->scratch, spec, cell, &sink, NULL))
        return false;
    const struct hr_value_decoder *decoder = spec->value_decoder;
    void *state = decoder->create();
    struct hr_workspace workspace = {aligned_alloc(HR_CACHE_LINE, WORKSPACE_BYTES), WORKSPACE_BYTES,
                                     0};
    struct hr_value_task task = {.spec = spec, .encoded = strings[0], .workspace = &workspace};
    uint32_t sides[2] = {0};
    bool is_measured = state && workspace.data && decoder->measure(state, &task, sides);
    if (state)
        decoder->destroy(state);
    free(workspace.data);
    hr_cell_set_sides(cell, sides);
    return is_measured;
}

void hr_size_meter_add(struct hr_size_meter *meter, struct hr_record record)
{
    size_t count;
    const struct hr_spec *specs = hr_schema_specs(meter->schema, &count);
    bool is_open = hr_finder_open(&meter->finder, record);
    meter->rows++;
    for (size_t i = 0; is_open && i < count; i++) {
        bool has_strings = specs[i].type == HR_BYTES;
        if (hr_spec_is_fixed(&specs[i]) && !has_strings)
            continue;
        struct hr_cell cell;
        hr_finder_get(&meter->finder, i, &cell.field);
        if (has_strings && cell.field.needs_copy)
            meter->copied_bytes += hr_field_copy_bytes(&cell.field);
        if (hr_spec_is_fixed(&specs[i]))
            continue;
        if (hr_cell_measure(&meter->scratch, &specs[i], &cell, NULL) &&
            (!specs[i].decoded.varies || measure_decoded(meter, &specs[i], &cell)))
            hr_extent_add(&meter->extents[i], &cell);
    }
}

uint64_t hr_size_meter_row_bytes(struct hr_size_meter *meter)
{
    if (meter->rows == 0)
        return 0;
    size_t count;
    hr_schema_columns(meter->schema, &count);
    const struct hr_column *columns =
        hr_schema_describe(meter->schema, meter->rows, meter->extents, meter->description);
    uint64_t bytes = meter->copied_bytes;
    for (size_t i = 0; i < count; i++)
        bytes = hr_add_saturating(bytes, hr_tensor_bytes_from(&columns[i].values, 0));
    return hr_divide_up(bytes, (uint64_t)meter->rows);
}

void hr_size_meter_destroy(struct hr_size_meter *meter)
{
    if (!meter)
        return;
    hr_finder_free(&meter->finder);
    free(meter->description);
    free(meter);
}
