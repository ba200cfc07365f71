/* The first pass over a record that is a tar sample, a line or tokens. */
#include "ops/build/build.h"

void hr_find_spans(struct hr_builder *builder, struct hr_record record)
{
    hr_spans_find(&builder->spans, record, builder->features[0].spec, builder->feature_count,
                  builder->found);
}

static enum hr_status keep_span(struct build *build, struct hr_bytes *span)
{
    void *copy;
    enum hr_status status = hr_arena_take(&build->built->strings, span->size, &copy, build->error);
    if (status == HR_OK)
        span->data = memcpy(copy, span->data, span->size);
    else
        build->built->no_room = build->built->strings.no_room;
    return status;
}

enum hr_status hr_scan_spans(struct build *build, size_t row)
{
    struct hr_builder *builder = build->builder;
    struct hr_record record = build->records[row];
    hr_find_spans(builder, record);
    for (size_t i = 0; i < builder->feature_count; i++) {
        struct hr_bytes span = builder->found[i];
        enum hr_status status =
            hr_spans_holds(&builder->spans, span) ? keep_span(build, &span) : HR_OK;
        if (status != HR_OK)
            return status;
        struct hr_field field;
        hr_span_field(record.kind, span, builder->features[i].spec, &field);
        status =
            hr_span_make_native(record.kind, span, &field, &build->built->strings, build->error);
        if (status != HR_OK) {
            build->built->no_room = build->built->strings.no_room;
            return status;
        }
        if (!hr_scan_field(build, i, row, &field)) {
            mark_bad(build, row);
            return HR_OK;
        }
    }
    if (misfit_of(build, row, NULL))
        mark_bad(build, row);
    return HR_OK;
}
