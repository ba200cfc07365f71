#include "ops/gauge.h"

#include <stdlib.h>

#include "base/cpu.h"
#include "ops/cell.h"
#include "ops/finder.h"
#include "ops/spans.h"

struct hr_gauge {
    const struct hr_spec *spec;
    struct hr_finder *finder;
    struct hr_spans spans;
    bool counts_padding;
    bool counts_end;
    struct hr_item_decoder decoder;
};

struct hr_gauge *hr_gauge_create(const struct hr_schema *schema, enum hr_grouping_kind kind)
{
    struct hr_gauge *gauge = calloc(1, sizeof *gauge);
    if (!gauge)
        return NULL;
    gauge->spec = hr_schema_measured(schema);
    gauge->counts_padding = kind == HR_GROUPING_BUDGET;
    gauge->counts_end = hr_schema_packing(schema)->ends_documents;
    gauge->decoder.varints = hr_varint_kernels(hr_cpu_level());
    gauge->finder = hr_finder_create(gauge->spec, 1);
    if (gauge->finder)
        return gauge;
    free(gauge);
    return NULL;
}

void hr_gauge_destroy(struct hr_gauge *gauge)
{
    if (gauge)
        hr_finder_destroy(gauge->finder);
    free(gauge);
}

static bool find_field(struct hr_gauge *gauge, struct hr_record record, struct hr_field *field)
{
    if (record.kind != HR_RECORD_MESSAGE) {
        struct hr_bytes span;
        hr_spans_find(&gauge->spans, record, gauge->spec, 1, &span);
        hr_span_field(record.kind, span, gauge->spec, field);
        return true;
    }
    if (!hr_finder_walk(gauge->finder, record, HR_NO_ROW))
        return false;
    hr_finder_field(gauge->finder, 0, field);
    return true;
}

static uint32_t measure(struct hr_gauge *gauge, struct hr_record record)
{
    const struct hr_spec *spec = gauge->spec;
    struct hr_field field;
    struct hr_cell cell;
    if (!record.data || !find_field(gauge, record, &field) ||
        !hr_cell_measure(&gauge->decoder, spec, &field, &cell, NULL))
        return HR_NO_LENGTH;
    uint64_t length = hr_cell_first_length(spec, &cell) + gauge->counts_end;
    if (gauge->counts_padding)
        length = hr_padded_size(spec, hr_spec_first_varying_axis(spec), length);
    return (uint32_t)hr_min(length, HR_LENGTH_MAX);
}

void hr_gauge_measure(struct hr_gauge *gauge, const struct hr_record *records, size_t count,
                      uint32_t *lengths)
{
    for (size_t i = 0; i < count; i++)
        lengths[i] = measure(gauge, records[i]);
}
