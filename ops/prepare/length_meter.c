/* The prepare stage that notes each record's length, so that records can be grouped by it. */
#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "ops/cell/cell.h"
#include "ops/fields/finder.h"
#include "ops/prepare/stage.h"

struct meter {
    struct hr_spec spec; /* A copy of the measured feature's, which owns nothing. */
    const struct hr_grouping *grouping;
    bool counts_end; /* Packing adds end_of_document to every record. */
    struct hr_finder finder;
    struct hr_item_scratch item_scratch;
};

static bool is_needed(const struct hr_preparation *preparation)
{
    return hr_schema_measured(preparation->schema) != NULL;
}

static void destroy(void *state)
{
    struct meter *meter = state;
    hr_finder_free(&meter->finder);
    free(meter);
}

static void *create(const struct hr_preparation *preparation, uint64_t word_cache_bytes)
{
    (void)word_cache_bytes;
    const struct hr_schema *schema = preparation->schema;
    const struct hr_grouping *grouping = preparation->grouping;
    struct meter *meter = calloc(1, sizeof *meter);
    if (!meter)
        return NULL;
    meter->spec = *hr_schema_measured(schema);
    /* Only a ragged feature's cells add up their strings. */
    meter->spec.ragged |= grouping->unit == HR_LENGTH_BYTES;
    meter->grouping = grouping;
    meter->counts_end = hr_schema_packing(schema)->ends_documents;
    meter->item_scratch.varints = hr_varint_kernels(hr_cpu_level());
    if (hr_finder_init(&meter->finder, &meter->spec, 1))
        return meter;
    destroy(meter);
    return NULL;
}

/* The length that a cell of one number states, in the grouping's fixed point. */
static uint32_t read_number(struct meter *meter, struct hr_cell *cell)
{
    uint64_t stored; /* The cell has been measured as one number, so its field fits. */
    /* Nested values are in the machine's order, and last until the next record. */
    if (cell->field.needs_copy && cell->field.form != HR_FIELD_NESTED)
        hr_finder_copy(&meter->finder, 0, &cell->field, &stored);
    uint64_t item;
    double number;
    if (!hr_cell_repeat(&meter->item_scratch, &meter->spec, cell, 1, (uint8_t *)&item))
        return HR_NO_LENGTH;
    if (!hr_convert(meter->spec.type, &item, 1, HR_FLOAT64, &number))
        return HR_LENGTH_MAX;
    number *= (double)((uint64_t)1 << meter->grouping->fraction_bits);
    if (isnan(number) || number < 0 || number >= HR_LENGTH_MAX)
        return HR_LENGTH_MAX;
    /* Boundaries are whole, so rounding down keeps the bucket. Rounding up keeps a budget. */
    uint32_t whole = (uint32_t)number;
    return whole + (meter->grouping->kind == HR_GROUPING_BUDGET && whole < number);
}

static uint32_t measure(struct meter *meter, struct hr_record record)
{
    const struct hr_spec *spec = &meter->spec;
    struct hr_cell cell;
    if (!record.data || !hr_finder_open(&meter->finder, record))
        return HR_NO_LENGTH;
    hr_finder_get(&meter->finder, 0, &cell.field);
    if (!hr_cell_measure(&meter->item_scratch, spec, &cell, NULL))
        return HR_NO_LENGTH;
    if (meter->grouping->unit == HR_LENGTH_NUMBER)
        return read_number(meter, &cell);
    if (meter->grouping->unit == HR_LENGTH_BYTES)
        return (uint32_t)hr_min(cell.string_bytes, HR_LENGTH_MAX);
    uint64_t length = hr_cell_first_length(spec, &cell) + meter->counts_end;
    if (meter->grouping->kind == HR_GROUPING_BUDGET)
        length = hr_padded_size(spec, hr_spec_first_varying_axis(spec), length);
    return (uint32_t)hr_min(length, HR_LENGTH_MAX);
}

static enum hr_status run(void *state, struct hr_prepared *prepared, struct hr_error *error)
{
    (void)error;
    for (size_t i = 0; i < prepared->count; i++)
        prepared->lengths[i] = measure(state, prepared->records[i]);
    return HR_OK;
}

const struct hr_prepare_stage hr_length_meter = {.is_needed = is_needed,
                                                 .create = create,
                                                 .destroy = destroy,
                                                 .run = run,
                                                 .runs_on_parts = true};
