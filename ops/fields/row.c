/* The field source for a row of a table, whose keys are its columns' names. */
#include <stdlib.h>

#include "base/error.h"
#include "base/table_row.h"
#include "base/text.h"
#include "ops/fields/blob.h"
#include "ops/fields/field_source.h"
#include "ops/fields/untyped.h"
#include "ops/spec/store.h"

/* A shuffled batch draws on shards of several schemas, so a binding is kept for some of them. */
enum { BINDINGS_MAX = 8, SHOWN_NAME_BYTES = 100 };

/* A number that goes straight from its slot to its place in a batch. */
struct move {
    uint8_t *items;
    size_t stride;
    uint32_t slot;
    uint32_t null_bit;
    uint32_t feature;
    enum hr_type from;
};

/* Which column of one layout each feature reads. */
struct binding {
    const struct hr_table_layout *layout;
    uint64_t aim_count; /* When the moves were listed. */

    /* For each feature: its column; or else one in the struct that it names; or else NULL. */
    const struct hr_table_column **columns;

    struct move *moves; /* First those of 8 bytes as they are, then of 4, and then the others. */
    size_t wide_end, narrow_end, move_count;
    uint32_t *others; /* The features that have no move. */
    size_t other_count;
};

struct state {
    struct binding bindings[BINDINGS_MAX];
    struct binding *binding; /* That of the open record. */
    size_t oldest;
    uint8_t **targets; /* Of each feature, or NULL. */
    uint64_t aim_count;
    struct hr_feature_list left;
    uint32_t *left_numbers;
};

static void destroy(void *opaque)
{
    struct state *state = opaque;
    for (struct binding *binding = state->bindings; binding < state->bindings + BINDINGS_MAX;
         binding++) {
        free((void *)binding->columns);
        free(binding->moves);
        free(binding->others);
    }
    free((void *)state->targets);
    free(state->left_numbers);
    free(state);
}

static void *create(const struct hr_spec *specs, size_t count)
{
    (void)specs;
    struct state *state = calloc(1, sizeof *state);
    if (!state)
        return NULL;
    state->binding = state->bindings;
    state->targets = calloc(count, sizeof *state->targets);
    state->left_numbers = calloc(count, sizeof *state->left_numbers);
    bool is_whole = state->targets && state->left_numbers;
    for (struct binding *binding = state->bindings; binding < state->bindings + BINDINGS_MAX;
         binding++) {
        binding->columns = calloc(count, sizeof(struct hr_table_column *));
        binding->moves = calloc(count, sizeof *binding->moves);
        binding->others = calloc(count, sizeof *binding->others);
        is_whole &= binding->columns && binding->moves && binding->others;
    }
    if (!is_whole)
        destroy(state);
    return is_whole ? state : NULL;
}

/* ---- Binding ---- */

static const struct hr_table_column *find_column(const struct hr_table_layout *layout,
                                                 struct hr_bytes key)
{
    const struct hr_table_column *field = NULL;
    for (const struct hr_table_column *column = layout->columns;
         column < layout->columns + layout->column_count; column++) {
        struct hr_bytes name = column->name;
        if (column->is_hidden || name.size < key.size || memcmp(name.data, key.data, key.size) != 0)
            continue;
        if (name.size == key.size)
            return column;
        if (!field && column->is_field && name.data[key.size] == '.')
            field = column;
    }
    return field;
}

static void turn_to_layout(const struct hr_lookup *lookup, const struct hr_table_layout *layout)
{
    struct state *state = lookup->state;
    for (size_t i = 0; i < BINDINGS_MAX; i++) {
        if ((state->binding = &state->bindings[i])->layout == layout)
            return;
    }
    struct binding *binding = state->binding = &state->bindings[state->oldest++ % BINDINGS_MAX];
    binding->layout = layout;
    binding->aim_count = UINT64_MAX;
    for (size_t i = 0; i < lookup->spec_count; i++)
        binding->columns[i] =
            lookup->specs[i].origin ? NULL : find_column(layout, lookup->specs[i].key);
}

static bool open_row(const struct hr_lookup *lookup)
{
    const struct hr_table_layout *layout = hr_table_row_layout(lookup->record.data);
    if (((struct state *)lookup->state)->binding->layout != layout)
        turn_to_layout(lookup, layout);
    return true;
}

/* ---- Fields ---- */

static struct hr_field field_of(const uint8_t *row, const struct hr_table_column *column)
{
    if (!column->slot || hr_table_row_is_null(row, column->null_bit))
        return (struct hr_field){.form = HR_FIELD_ABSENT};
    if (column->depth)
        return hr_nested_field(hr_table_row_nested(row, column->slot));
    if (column->type == HR_BYTES)
        return (struct hr_field){.form = HR_FIELD_RUN,
                                 .kind = HR_KIND_BYTES,
                                 .bytes = hr_table_row_span(row, column->slot)};
    return hr_array_field(column->type,
                          (struct hr_bytes){row + column->slot, hr_type_size(column->type)}, 1);
}

static void explain_column(struct hr_bytes bytes, const struct hr_spec *spec,
                           struct hr_error *error)
{
    const struct hr_table_column *column = (const struct hr_table_column *)bytes.data;
    char name[SHOWN_NAME_BYTES];
    hr_escape(name, sizeof name, column->name.data, column->name.size);
    if (hr_spec_may_read(spec, column->name))
        hr_error_append(error, "holds %s, which Headrace cannot give", column->unreadable);
    else
        hr_error_append(error, "is a struct; ask for one of its fields, as with from=%s", name);
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    const struct hr_table_column *column =
        ((const struct state *)lookup->state)->binding->columns[feature];
    const struct hr_spec *spec = &lookup->specs[feature];
    if (!column) {
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    } else if (column->unreadable || column->name.size != spec->key.size) {
        *field = (struct hr_field){.form = HR_FIELD_UNREADABLE,
                                   .bytes = {(const uint8_t *)column, sizeof *column},
                                   .explain = explain_column};
    } else {
        *field = field_of(lookup->record.data, column);
        if (column->is_untyped && field->form == HR_FIELD_RUN)
            hr_untyped_field(field->bytes, column, spec, field);
        else if (spec->is_list && !column->depth && field->form != HR_FIELD_ABSENT)
            *field = (struct hr_field){.form = HR_FIELD_MISPLACED};
    }
}

/* Only text that happens to be a NumPy array in another order needs it. */
static void copy(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out)
{
    const struct hr_table_column *column =
        ((const struct state *)lookup->state)->binding->columns[feature];
    hr_blob_copy(hr_table_row_span(lookup->record.data, column->slot), field, out);
}

/* ---- Storing numbers straight into their columns ---- */

static void aim(void *opaque, size_t feature, void *items)
{
    struct state *state = opaque;
    state->targets[feature] = items;
    state->aim_count++;
}

/* The size that is copied as it is, 0 if the number is converted, and SIZE_MAX if it has no move.
 */
static size_t move_bytes(const struct hr_spec *spec, const struct hr_table_column *column)
{
    if (!column || !column->slot || column->name.size != spec->key.size ||
        !hr_spec_is_fixed(spec) || spec->is_list || spec->outer * spec->inner != 1)
        return SIZE_MAX;
    if (column->is_untyped)
        return spec->kind != HR_KIND_BYTES || spec->buckets ? 0 : SIZE_MAX;
    if (hr_table_column_has_span(column) || !hr_spec_reads(spec, hr_kind_for(column->type)))
        return SIZE_MAX;
    size_t size = hr_type_size(spec->type);
    bool is_copied = spec->type == column->type && !hr_spec_transforms(spec);
    return is_copied && size >= sizeof(uint32_t) ? size : 0;
}

static size_t add_moves(const struct hr_lookup *lookup, size_t size)
{
    const struct state *state = lookup->state;
    struct binding *binding = state->binding;
    for (uint32_t i = 0; i < lookup->spec_count; i++) {
        const struct hr_spec *spec = &lookup->specs[i];
        const struct hr_table_column *column = binding->columns[i];
        if ((state->targets[i] ? move_bytes(spec, column) : SIZE_MAX) != size)
            continue;
        if (size == SIZE_MAX)
            binding->others[binding->other_count++] = i;
        else
            binding->moves[binding->move_count++] =
                (struct move){state->targets[i],
                              hr_type_size(spec->type) * (spec->is_stacked ? spec->stack_width : 1),
                              column->slot,
                              column->null_bit,
                              i,
                              column->type};
    }
    return binding->move_count;
}

static void list_moves(const struct hr_lookup *lookup)
{
    const struct state *state = lookup->state;
    struct binding *binding = state->binding;
    binding->aim_count = state->aim_count;
    binding->move_count = binding->other_count = 0;
    binding->wide_end = add_moves(lookup, sizeof(uint64_t));
    binding->narrow_end = add_moves(lookup, sizeof(uint32_t));
    add_moves(lookup, 0);
    add_moves(lookup, SIZE_MAX);
}

static bool has_nulls(const uint8_t *row, const struct hr_table_layout *layout)
{
    uint64_t bits = 0;
    for (uint32_t bit = 0; bit < layout->read_count; bit += 64)
        bits |= hr_load64(row + HR_TABLE_NULLS_OFFSET + bit / 8);
    return bits != 0;
}

/* A present column would have to be cleared, which is left to the caller. */
static bool store_default(const struct hr_spec *spec, uint8_t *out)
{
    if (!spec->fallback.items || spec->names[HR_COLUMN_PRESENT])
        return false;
    memcpy(out, spec->fallback.items, hr_type_size(spec->type));
    return true;
}

static const struct hr_feature_list *open_and_store(const struct hr_lookup *lookup, size_t index)
{
    struct state *state = lookup->state;
    open_row(lookup);
    const struct binding *binding = state->binding;
    if (binding->aim_count != state->aim_count)
        list_moves(lookup);
    const uint8_t *row = lookup->record.data;
    const struct move *move = binding->moves;
    for (const struct move *end = binding->moves + binding->wide_end; move < end; move++)
        memcpy(move->items + index * move->stride, row + move->slot, sizeof(uint64_t));
    for (const struct move *end = binding->moves + binding->narrow_end; move < end; move++)
        memcpy(move->items + index * move->stride, row + move->slot, sizeof(uint32_t));

    size_t left = 0;
    bool may_be_null = has_nulls(row, binding->layout);
    for (size_t i = may_be_null ? 0 : binding->narrow_end; i < binding->move_count; i++) {
        move = &binding->moves[i];
        const struct hr_spec *spec = &lookup->specs[move->feature];
        uint8_t *out = move->items + index * move->stride;
        bool is_stored =
            may_be_null && hr_table_row_is_null(row, move->null_bit) ? store_default(spec, out)
            : move->from == HR_BYTES
                ? hr_untyped_store(hr_table_row_span(row, move->slot),
                                   binding->columns[move->feature], spec, out)
                : i < binding->narrow_end || hr_store_item(spec, move->from, row + move->slot, out);
        if (!is_stored)
            state->left_numbers[left++] = move->feature;
    }
    if (left == 0) {
        state->left = (struct hr_feature_list){binding->others, binding->other_count};
    } else {
        memcpy(state->left_numbers + left, binding->others,
               binding->other_count * sizeof *binding->others);
        state->left = (struct hr_feature_list){state->left_numbers, left + binding->other_count};
    }
    return &state->left;
}

/* ---- Keys ---- */

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    const struct hr_table_layout *layout = hr_table_row_layout(record.data);
    for (uint32_t i = 0; i < layout->column_count; i++) {
        if (!layout->columns[i].is_hidden && !visit(context, layout->columns[i].name, false))
            return false;
    }
    return true;
}

static enum hr_status visit_values(struct hr_record record, const struct hr_value_visitor *visitor)
{
    const struct hr_table_layout *layout = hr_table_row_layout(record.data);
    enum hr_status status = HR_OK;
    for (const struct hr_table_column *column = layout->columns;
         status == HR_OK && column < layout->columns + layout->column_count; column++) {
        struct hr_field field = field_of(record.data, column);
        struct hr_number_text room;
        if (column->is_untyped && field.form == HR_FIELD_RUN)
            field = hr_untyped_survey_field(field.bytes, column, &room);
        struct hr_declared declared = {column->declared, column->depth, column->is_text,
                                       column->is_untyped, column->unreadable};
        if (!column->is_hidden)
            status = visitor->field(visitor->context, column->name, &field, &declared);
    }
    return status;
}

const struct hr_field_source hr_row_source = {
    .create = create,
    .destroy = destroy,
    .open = open_row,
    .get = get,
    .copy = copy,
    .aim = aim,
    .open_and_store = open_and_store,
    .list_keys = list_keys,
    .visit_values = visit_values,
    .content = "rows",
    .content_with_lists = "rows",
};
