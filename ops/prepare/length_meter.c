#include "ops/prepare/prepare.h"

#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "ops/cell/cell.h"
#include "ops/fields/blob.h"
#include "ops/fields/example/search.h"

struct hr_preparer {
    struct hr_spec spec; /* A copy, which owns nothing. */
    const struct hr_grouping *grouping;
    struct hr_finder *finder;
    struct hr_spans spans;
    bool counts_end;
    struct hr_item_decoder decoder;
};

struct hr_preparer *hr_preparer_create(const struct hr_schema *schema,
                                       const struct hr_grouping *grouping)
{
    struct hr_preparer *gauge = calloc(1, sizeof *gauge);
    if (!gauge)
        return NULL;
    gauge->spec = *hr_schema_measured(schema);
    /* Only a ragged feature's cells add up their strings. */
    gauge->spec.ragged |= grouping->unit == HR_LENGTH_BYTES;
    gauge->grouping = grouping;
    gauge->counts_end = hr_schema_packing(schema)->ends_documents;
    gauge->decoder.varints = hr_varint_kernels(hr_cpu_level());
    gauge->finder = hr_finder_create(&gauge->spec, 1);
    if (gauge->finder)
        return gauge;
    free(gauge);
    return NULL;
}

void hr_preparer_destroy(struct hr_preparer *gauge)
{
    if (gauge)
        hr_finder_destroy(gauge->finder);
    free(gauge);
}

static bool find_field(struct hr_preparer *gauge, struct hr_record record, struct hr_field *field)
{
    if (record.kind != HR_RECORD_MESSAGE) {
        struct hr_bytes span;
        hr_spans_find(&gauge->spans, record, &gauge->spec, 1, &span);
        hr_span_field(record.kind, span, &gauge->spec, field);
        return true;
    }
    if (!hr_finder_walk(gauge->finder, record, HR_NO_ROW))
        return false;
    hr_finder_field(gauge->finder, 0, field);
    return true;
}

static uint32_t read_number(struct hr_preparer *gauge, const struct hr_cell *cell)
{
    uint64_t item;
    double number;
    if (!hr_cell_repeat(&gauge->decoder, &gauge->spec, cell, 1, (uint8_t *)&item))
        return HR_NO_LENGTH;
    if (!hr_convert(gauge->spec.type, &item, 1, HR_FLOAT64, &number))
        return HR_LENGTH_MAX;
    number *= (double)((uint64_t)1 << gauge->grouping->fraction_bits);
    if (isnan(number) || number < 0 || number >= HR_LENGTH_MAX)
        return HR_LENGTH_MAX;
    /* Boundaries are whole, so rounding down keeps the bucket. Rounding up keeps a budget. */
    uint32_t whole = (uint32_t)number;
    return whole + (gauge->grouping->kind == HR_GROUPING_BUDGET && whole < number);
}

static uint32_t measure(struct hr_preparer *gauge, struct hr_record record)
{
    const struct hr_spec *spec = &gauge->spec;
    struct hr_field field;
    struct hr_cell cell;
    if (!record.data || !find_field(gauge, record, &field) ||
        !hr_cell_measure(&gauge->decoder, spec, &field, &cell, NULL))
        return HR_NO_LENGTH;
    if (gauge->grouping->unit == HR_LENGTH_NUMBER)
        return read_number(gauge, &cell);
    if (gauge->grouping->unit == HR_LENGTH_BYTES)
        return (uint32_t)hr_min(cell.string_bytes, HR_LENGTH_MAX);
    uint64_t length = hr_cell_first_length(spec, &cell) + gauge->counts_end;
    if (gauge->grouping->kind == HR_GROUPING_BUDGET)
        length = hr_padded_size(spec, hr_spec_first_varying_axis(spec), length);
    return (uint32_t)hr_min(length, HR_LENGTH_MAX);
}

void hr_prepare(struct hr_preparer *gauge, const struct hr_record *records, size_t count,
                uint32_t *lengths)
{
    for (size_t i = 0; i < count; i++)
        lengths[i] = measure(gauge, records[i]);
}
