/* Running value decoders: their seeds, their state and the memory that they work in. */
#include "base/clock.h"
#include "base/text.h"
#include "ops/build/build.h"
#include "ops/spec/value_decoder.h"
#include "ops/tensor/pad.h"

/* Up to a point the workspace doubles, so that the pool soon has every size that is asked for. */
#define WORKSPACE_BYTES_MIN (128 * HR_KIB)
#define DOUBLED_BYTES_MAX (16 * HR_MIB)

static enum hr_status grow_workspace(struct build *build, const struct hr_spec *spec, size_t row,
                                     uint64_t wanted_bytes)
{
    struct hr_memory *memory = build->builder->memory;
    uint64_t size = WORKSPACE_BYTES_MIN;
    while (size < hr_min(wanted_bytes, DOUBLED_BYTES_MAX))
        size *= 2;
    size = hr_max(size, wanted_bytes);
    hr_buffer_release(build->workspace);
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, size, build->need, &build->workspace);
    if (status == HR_NO_MEMORY)
        hr_memory_explain_refusal(memory, HR_POOL_WORK, size, build->error);
    if (status != HR_LIMIT)
        return status;
    uint64_t limit = hr_memory_usage(memory).limit_bytes;
    build->built->no_room = size <= limit;
    const char *name = hr_value_decoder_name(spec->value_decoder);
    hr_error_set(build->error, HR_LIMIT,
                 "decoding the %s for '%s' needs %s or more, and memory_limit is %s; raise "
                 "that, or refuse such %ss with %s=N",
                 name, spec->text, hr_format_size(size).text, hr_format_size(limit).text, name,
                 spec->value_decoder->size_limit);
    /* The hook names the record. Its answer is ignored: memory_limit must not change a batch. */
    const struct hr_build_hooks *hooks = build->hooks;
    if (size > limit && build->error && hooks && hooks->bad_row)
        (void)hooks->bad_row(hooks->context, row, build->error);
    return status;
}

/* Features with the same decoder share one state. NULL if there is no memory. */
static void *state_of(struct hr_builder *builder, const struct hr_value_decoder *decoder)
{
    struct feature *first = builder->features;
    while (first->spec->value_decoder != decoder)
        first++;
    if (!first->decoder_state)
        first->decoder_state = decoder->create();
    return first->decoder_state;
}

/* Have the decoder do a task, in a workspace that is large enough. With sides, it only measures. */
static bool run(struct build *build, size_t index, size_t row, struct hr_value_task task,
                uint32_t *sides)
{
    const struct hr_spec *spec = build->builder->features[index].spec;
    const struct hr_value_decoder *decoder = spec->value_decoder;
    void *state = state_of(build->builder, decoder);
    if (!state)
        build->halt = hr_fail_no_memory(build->error);
    else if (!build->workspace)
        build->halt = grow_workspace(build, spec, row, 0);
    task.spec = spec;
    task.seed = hr_derive(row_seed(build, row), spec->decoded.view);
    uint64_t start_ns = hr_now_ns();
    bool is_done = false;
    while (build->halt == HR_OK) {
        struct hr_workspace workspace = {build->workspace->data, build->workspace->size, 0};
        task.workspace = &workspace;
        is_done = sides ? decoder->measure(state, &task, sides) : decoder->decode(state, &task);
        if (is_done || !hr_workspace_ran_out(&workspace))
            break;
        build->halt = grow_workspace(build, spec, row, workspace.wanted_bytes);
    }
    hr_counter_add(&build->builder->value_decoding_ns, hr_now_ns() - start_ns);
    return is_done;
}

static bool find_encoded(struct build *build, const struct hr_spec *spec,
                         const struct hr_cell *cell, struct hr_value_task *task)
{
    struct hr_bytes strings[1 + HR_ITEMS_SPILL_BYTES / sizeof(struct hr_bytes)];
    struct hr_sink sink = {.values = (uint8_t *)strings};
    if (!hr_cell_write(&build->builder->item_scratch, spec, cell, &sink, task->cause))
        return false;
    task->encoded = strings[0];
    return true;
}

/* The record must be open. A leader that is missing or bad guides nothing. False to halt. */
static bool find_guidance(struct build *build, const struct hr_spec *spec, size_t row,
                          struct hr_value_task *task)
{
    struct hr_builder *builder = build->builder;
    task->spec = spec;
    for (size_t i = 0; i < builder->feature_count; i++) {
        const struct hr_spec *leader = builder->features[i].spec;
        if (!hr_spec_follows(spec, leader))
            continue;
        struct hr_cell cell;
        struct hr_value_task found = {0};
        if (!get_field(build, i, row, &cell.field, &build->scratch))
            return false;
        if (hr_cell_measure(&builder->item_scratch, leader, &cell, NULL) &&
            cell.field.form != HR_FIELD_ABSENT && find_encoded(build, leader, &cell, &found))
            spec->value_decoder->guide(task, leader, found.encoded);
    }
    return true;
}

bool hr_measure_value(struct build *build, size_t index, size_t row, struct hr_cell *cell,
                      struct hr_error *cause)
{
    const struct hr_spec *spec = build->builder->features[index].spec;
    struct hr_value_task task = {.cause = cause};
    uint32_t sides[2] = {1, 1}; /* A default takes each -1 to be 1. */
    if (cell->field.form != HR_FIELD_ABSENT &&
        !(find_encoded(build, spec, cell, &task) && find_guidance(build, spec, row, &task) &&
          run(build, index, row, task, sides)))
        return false;
    cell->field.bytes = task.encoded;
    cell->guidance = task.guidance;
    hr_cell_set_sides(cell, sides);
    return true;
}

bool hr_decode_value(struct build *build, size_t index, size_t row, const struct hr_cell *cell,
                     uint8_t *out, struct hr_error *cause)
{
    const struct feature *feature = &build->builder->features[index];
    const struct hr_spec *spec = feature->spec;
    size_t item_size = hr_type_size(spec->decoded.type);
    uint64_t items = spec->decoded.varies
                         ? spec->decoded.outer * cell->length_total * spec->decoded.inner
                         : feature->values->row_bytes / item_size;
    build->work_bytes += items * item_size;
    struct hr_value_task task = {.encoded = cell->field.bytes, .out = out, .cause = cause};
    for (size_t i = 0; out && i < HR_SIDE_COLUMNS_MAX; i++) {
        const struct fixed_column *side = feature->side_columns[i];
        if (side)
            task.side_rows[i] = memset(side->items + row * side->row_bytes, 0, side->row_bytes);
    }
    if (cell->field.form == HR_FIELD_ABSENT) {
        hr_pad_fill(out, out ? items : 0, spec->fallback.items, item_size);
        return true;
    }
    if (spec->decoded.varies) { /* hr_measure_value() has left the string itself in the cell. */
        task.guidance = cell->guidance;
        return run(build, index, row, task, NULL);
    }
    return find_encoded(build, spec, cell, &task) && find_guidance(build, spec, row, &task) &&
           run(build, index, row, task, NULL);
}

uint64_t hr_builder_image_ns(const struct hr_builder *builder)
{
    return builder ? hr_counter_read(&builder->value_decoding_ns) : 0;
}
