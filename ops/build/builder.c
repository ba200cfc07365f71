#include "ops/build/builder.h"

#include <stdlib.h>

#include "ops/build/build.h"

static struct early_column *add_early_column(struct hr_builder *builder, size_t column)
{
    size_t count;
    const struct hr_tensor *values = &hr_schema_columns(builder->schema, &count)[column].values;
    struct early_column *early = &builder->early[builder->early_count++];
    *early = (struct early_column){.column = column, .row_bytes = hr_tensor_bytes_from(values, 1)};
    return early;
}

static void plan_features(struct hr_builder *builder, const struct hr_spec *specs)
{
    size_t column = 0;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *spec = &specs[i];
        struct feature *feature = &builder->features[i];
        *feature = (struct feature){.spec = spec, .column = column, .cell = builder->late_count};
        feature->lead_bytes = spec->stack_place * hr_type_size(spec->type);
        if (spec == hr_schema_measured(builder->schema))
            builder->measured = feature;
        if (spec->stack_place)
            feature->values = builder->features[spec->stack_first].values;
        else if (hr_spec_is_fixed(spec) && !builder->packs)
            feature->values = add_early_column(builder, column);
        else
            builder->late[builder->late_count++] = feature;
        for (size_t kind = 0; kind < HR_COLUMN_KIND_COUNT; kind++)
            column += spec->names[kind] != NULL;
        if (spec->names[HR_COLUMN_PRESENT] && !builder->packs)
            feature->present = add_early_column(builder, column - 1);
        builder->borrows_records |= spec->type == HR_BYTES && !spec->ragged && !spec->image;
    }
    if (!builder->feature_count) {
        add_early_column(builder, column++);
        builder->borrows_records = true;
    }
    if (hr_schema_has_valid_column(builder->schema) && !builder->packs)
        add_early_column(builder, column);
}

enum hr_status hr_builder_create(const struct hr_schema *schema, struct hr_memory *memory,
                                 struct hr_builder **builder, struct hr_error *error)
{
    *builder = NULL;
    struct hr_builder *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    size_t columns;
    hr_schema_columns(schema, &columns);
    const struct hr_spec *specs = hr_schema_specs(schema, &made->feature_count);
    made->schema = schema;
    made->memory = memory;
    made->packs = hr_schema_packing(schema)->length > 0;
    made->decoder.varints = hr_varint_kernels(hr_cpu_level());
    made->features = calloc(made->feature_count + 1, sizeof *made->features);
    made->extents = calloc(made->feature_count + 1, sizeof *made->extents);
    made->found = calloc(made->feature_count + 1, sizeof *made->found);
    made->early = calloc(columns, sizeof *made->early);
    made->late = calloc(columns, sizeof *made->late);
    if (made->feature_count)
        made->finder = hr_finder_create(specs, made->feature_count);
    if (!made->features || !made->extents || !made->found || !made->early || !made->late ||
        (made->feature_count && !made->finder)) {
        hr_builder_destroy(made);
        return hr_fail_no_memory(error);
    }
    plan_features(made, specs);
    *builder = made;
    return HR_OK;
}

enum hr_status hr_builder_use_decoder(struct hr_builder *builder, struct hr_decode_stage stage,
                                      struct hr_error *error)
{
    if (!stage.function)
        return HR_OK;
    size_t count;
    const struct hr_spec *specs = hr_schema_specs(builder->schema, &count);
    if (!count)
        return hr_fail(error, HR_INVALID,
                       "there is a decoder but no feature; add a feature option for each field "
                       "that you want as a column");
    builder->fields = hr_fields_create(specs, count, stage);
    return builder->fields ? HR_OK : hr_fail_no_memory(error);
}

void hr_builder_destroy(struct hr_builder *builder)
{
    if (!builder)
        return;
    hr_finder_destroy(builder->finder);
    hr_fields_destroy(builder->fields);
    hr_image_decoder_destroy(builder->images);
    free(builder->features);
    free(builder->extents);
    free(builder->found);
    free(builder->early);
    free(builder->late);
    free(builder);
}

static void write_early_fillers(const struct build *build)
{
    const struct hr_builder *builder = build->builder;
    size_t model = first_good_row(build);
    for (size_t row = 0; row < build->rows; row++) {
        for (size_t i = 0; build->states[row] != ROW_GOOD && i < builder->early_count; i++) {
            const struct early_column *early = &builder->early[i];
            uint8_t *out = early->items + row * early->row_bytes;
            if (model < build->rows)
                memcpy(out, early->items + model * early->row_bytes, early->row_bytes);
            else
                memset(out, 0, early->row_bytes);
        }
    }
}

static void write_valid_column(const struct build *build)
{
    uint8_t *valid = build->builder->early[build->builder->early_count - 1].items;
    memset(valid, true, build->rows);
    for (size_t row = 0; row < build->rows && build->built->valid_rows < build->rows; row++)
        valid[row] = build->states[row] == ROW_GOOD;
}

static enum hr_status finish_rows(struct build *build)
{
    enum hr_status status = HR_OK;
    for (size_t known_bad = SIZE_MAX; status == HR_OK && known_bad != build->bad_count;) {
        known_bad = build->bad_count;
        status = hr_run_second_pass(build);
    }
    if (status != HR_OK)
        return status;
    if (build->built->valid_rows < build->rows)
        write_early_fillers(build);
    if (hr_schema_has_valid_column(build->builder->schema))
        write_valid_column(build);
    build->built->records = build->built->valid_rows;
    return HR_OK;
}

static enum hr_status run_passes(struct build *build)
{
    enum hr_status status = hr_take_early_buffers(build);
    if (status == HR_OK)
        status = hr_run_first_pass(build);
    if (status == HR_OK)
        status = build->image_halt;
    if (status == HR_OK)
        status = build->builder->packs ? hr_run_packing_pass(build) : finish_rows(build);
    return status == HR_OK && build->bad_count ? hr_report_bad_rows(build) : status;
}

enum hr_status hr_builder_build(struct hr_builder *builder, const struct hr_record *records,
                                size_t count, enum hr_need need, const struct hr_build_hooks *hooks,
                                struct hr_built *built, struct hr_error *error)
{
    *built = (struct hr_built){.valid_rows = count, .borrows_records = builder->borrows_records};
    built->strings =
        (struct hr_arena){.memory = builder->memory, .pool = HR_POOL_WORK, .need = need};
    hr_schema_columns(builder->schema, &built->column_count);
    struct build build = {.builder = builder,
                          .records = records,
                          .rows = count,
                          .need = need,
                          .hooks = hooks,
                          .built = built,
                          .error = error};
    enum hr_status status = run_passes(&build);
    release_buffer(built, CELL_BUFFER);
    hr_buffer_release(build.image_room);
    hr_arena_release(&build.scratch);
    if (status != HR_OK) {
        release_buffer(built, EARLY_BUFFER);
        release_buffer(built, LATE_BUFFER);
        hr_arena_release(&built->strings);
        *built = (struct hr_built){.no_room = built->no_room};
    }
    return status;
}
