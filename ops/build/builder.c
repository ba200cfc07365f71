#include "ops/build/builder.h"

#include <stdlib.h>

#include "ops/build/build.h"
#include "ops/cell/scalar.h"
#include "ops/spec/value_decoder.h"

static struct fixed_column *add_fixed_column(struct hr_builder *builder, size_t column)
{
    size_t count;
    const struct hr_tensor *values = &hr_schema_columns(builder->schema, &count)[column].values;
    struct fixed_column *fixed = &builder->fixed[builder->fixed_count++];
    *fixed = (struct fixed_column){.column = column, .row_bytes = hr_tensor_bytes_from(values, 1)};
    return fixed;
}

/* For a scalar of a key-major stack, whose place there is known only once all rows are measured. */
static struct fixed_column *add_unshown_column(struct hr_builder *builder,
                                               const struct hr_spec *spec)
{
    struct fixed_column *fixed = &builder->fixed[builder->fixed_count++];
    *fixed = (struct fixed_column){.column = NOT_SHOWN, .row_bytes = spec->item_size};
    return fixed;
}

static void plan_features(struct hr_builder *builder, const struct hr_spec *specs)
{
    size_t column = 0;
    bool is_shaped_by_longest = true;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *spec = &specs[i];
        struct feature *feature = &builder->features[i];
        *feature =
            (struct feature){.spec = spec, .column = column, .cell = builder->deferred_count};
        feature->lead_bytes = spec->stack_index * hr_type_size(spec->type);
        if (spec == hr_schema_measured(builder->schema))
            builder->measured = feature;
        if (hr_spec_varies(spec) && (!builder->counted || builder->measured == feature))
            builder->counted = feature;
        if (spec->stack_index)
            feature->values = builder->features[spec->stack_first].values;
        else if (hr_spec_is_fixed(spec) && spec->is_key_major)
            feature->values = add_unshown_column(builder, spec);
        else if (hr_spec_is_fixed(spec) && !builder->packs)
            feature->values = add_fixed_column(builder, column);
        else
            builder->deferred[builder->deferred_count++] = feature;
        feature->is_scalar = feature->values && hr_spec_is_scalar(spec);
        builder->has_key_major |= spec->is_key_major;
        is_shaped_by_longest &= hr_is_shaped_by_longest(spec);
        for (size_t kind = 0; kind < HR_COLUMN_KIND_COUNT; kind++) {
            if (!spec->names[kind])
                continue;
            if (kind == HR_COLUMN_PRESENT && !builder->packs)
                feature->present = add_fixed_column(builder, column);
            else if (kind >= HR_COLUMN_FIRST_SIDE)
                feature->side_columns[kind - HR_COLUMN_FIRST_SIDE] =
                    add_fixed_column(builder, column);
            column++;
        }
        feature->borrows_strings = spec->type == HR_BYTES && !spec->ragged && !spec->value_decoder;
        builder->borrows_records |= feature->borrows_strings && !spec->origin;
    }
    builder->scans_late = builder->deferred_count > 0 && is_shaped_by_longest;
    if (!builder->feature_count) {
        add_fixed_column(builder, column++);
        builder->borrows_records = true;
    }
    if (hr_schema_has_valid_column(builder->schema) && !builder->packs)
        add_fixed_column(builder, column);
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
    made->item_scratch.varints = hr_varint_kernels(hr_cpu_level());
    made->features = calloc(made->feature_count + 1, sizeof *made->features);
    made->extents = calloc(made->feature_count + 1, sizeof *made->extents);
    made->fixed = calloc(columns + made->feature_count, sizeof *made->fixed);
    made->deferred = calloc(made->feature_count + 1, sizeof *made->deferred);
    if (!made->features || !made->extents || !made->fixed || !made->deferred ||
        (made->feature_count && !hr_finder_init(&made->finder, specs, made->feature_count))) {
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
    hr_finder_free(&builder->finder);
    hr_fields_destroy(builder->fields);
    for (size_t i = 0; builder->features && i < builder->feature_count; i++) {
        const struct feature *feature = &builder->features[i];
        if (feature->decoder_state)
            feature->spec->value_decoder->destroy(feature->decoder_state);
    }
    free(builder->features);
    free(builder->extents);
    free(builder->fixed);
    free(builder->deferred);
    free(builder);
}

static void write_fixed_fillers(const struct build *build, size_t model)
{
    const struct hr_builder *builder = build->builder;
    for (size_t row = 0; row < build->rows; row++) {
        for (size_t i = 0; build->states[row] != ROW_GOOD && i < builder->fixed_count; i++) {
            const struct fixed_column *fixed = &builder->fixed[i];
            uint8_t *out = fixed->items + row * fixed->row_bytes;
            if (model < build->rows)
                memcpy(out, fixed->items + model * fixed->row_bytes, fixed->row_bytes);
            else
                memset(out, 0, fixed->row_bytes);
        }
    }
}

static void write_valid_column(const struct build *build)
{
    uint8_t *valid = build->builder->fixed[build->builder->fixed_count - 1].items;
    memset(valid, true, build->rows);
    for (size_t row = 0; row < build->rows && build->built->valid_rows < build->rows; row++)
        valid[row] = build->states[row] == ROW_GOOD;
}

static enum hr_status finish_rows(struct build *build)
{
    enum hr_status status;
    do {
        size_t model = first_good_row(build);
        status = hr_run_second_pass(build, model);
        if (status != HR_OK || build->is_misshapen)
            continue;
        if (build->built->valid_rows < build->rows)
            write_fixed_fillers(build, model);
        if (build->builder->has_key_major)
            status = hr_write_key_major(build, model);
    } while (status == HR_OK && build->is_misshapen);
    if (status != HR_OK)
        return status;
    if (hr_schema_has_valid_column(build->builder->schema))
        write_valid_column(build);
    build->built->records = build->built->valid_rows;
    return HR_OK;
}

/* Only the new records are scanned, so the good rows' fixed columns are not written again. */
static enum hr_status replace_rows(struct build *build)
{
    const struct hr_build_hooks *hooks = build->hooks;
    enum hr_status status = HR_OK;
    /* The second pass may find one of the new records bad, too. */
    for (bool is_changed = true; status == HR_OK && is_changed;) {
        is_changed = false;
        for (size_t row = 0; row < build->rows && build->built->valid_rows < build->rows; row++) {
            while (status == HR_OK && build->states[row] != ROW_GOOD &&
                   hooks->replace_row(hooks->context, row)) {
                status = hr_rescan_row(build, row);
                is_changed = true;
            }
        }
        if (status == HR_OK && is_changed)
            status = finish_rows(build);
    }
    return status;
}

static enum hr_status run_passes(struct build *build)
{
    enum hr_status status = hr_take_fixed_buffers(build);
    if (status == HR_OK)
        status = hr_run_first_pass(build);
    if (status == HR_OK)
        status = build->builder->packs ? hr_run_packing_pass(build) : finish_rows(build);
    if (status == HR_OK && build->bad_count)
        status = hr_report_bad_rows(build);
    return status == HR_OK && build->hooks && build->hooks->replace_row ? replace_rows(build)
                                                                        : status;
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
                          .error = error,
                          .scratch = built->strings};
    enum hr_status status = run_passes(&build);
    if (status == HR_OK && hooks && hooks->tallies)
        hr_tally_rows(&build);
    built->no_room |= build.scratch.no_room || built->strings.no_room;
    release_buffer(built, CELL_BUFFER);
    hr_buffer_release(build.workspace);
    hr_arena_release(&build.scratch);
    if (status != HR_OK) {
        release_buffer(built, FIXED_BUFFER);
        release_buffer(built, DEFERRED_BUFFER);
        hr_arena_release(&built->strings);
        *built = (struct hr_built){.no_room = built->no_room};
    }
    return status;
}
