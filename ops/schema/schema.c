#include "ops/schema/schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/references.h"
#include "base/text.h"
#include "ops/schema/length_unit.h"
#include "ops/schema/spec_check.h"
#include "ops/spec/value_decoder.h"

struct hr_schema {
    hr_references references;
    bool valid_column;
    const struct hr_spec *measured;
    enum hr_length_unit length_unit;
    struct hr_packing packing; /* Its names are the schema's own. */
    size_t description_bytes;
    size_t column_count;
    struct hr_column *columns;
    size_t spec_count;
    struct hr_spec specs[];
};

enum hr_status hr_feature_check(const char *text, struct hr_error *error)
{
    struct hr_spec spec;
    enum hr_status status = hr_spec_parse(text, &spec, error);
    if (status == HR_OK)
        hr_spec_free(&spec);
    return status;
}

struct hr_column *hr_schema_describe(const struct hr_schema *schema, int64_t rows,
                                     const struct hr_extent *extents, void *description)
{
    struct hr_column *next = description;
    struct hr_shape_space space = {(uint8_t *)(next + schema->column_count)};
    if (!schema->spec_count)
        *next++ = hr_describe_scalars("record", HR_BYTES, rows, &space);
    if (schema->packing.length)
        next += hr_describe_packed(&schema->packing, schema->specs, schema->spec_count, rows,
                                   extents ? rows + 1 : HR_VARIES, &space, next);
    for (size_t i = 0; i < schema->spec_count && !schema->packing.length; i++) {
        if (hr_spec_is_key_of(&schema->specs[i], i))
            *next++ =
                hr_describe_key_major(schema->specs, schema->spec_count, i, rows, extents, &space);
        next += hr_describe_feature(&schema->specs[i], rows, extents ? &extents[i] : NULL, &space,
                                    next);
    }
    if (schema->valid_column)
        *next = hr_describe_scalars("__valid__", HR_BOOL, rows, &space);
    return description;
}

static enum hr_status check_names(const struct hr_schema *schema, struct hr_error *error)
{
    const char **names = calloc(schema->column_count, sizeof *names);
    if (!names)
        return hr_fail_no_memory(error);
    for (size_t i = 0; i < schema->column_count; i++)
        names[i] = schema->columns[i].name;
    qsort(names, schema->column_count, sizeof *names, hr_compare_strings);
    enum hr_status status = HR_OK;
    for (size_t i = 1; i < schema->column_count && status == HR_OK; i++) {
        if (strcmp(names[i - 1], names[i]) == 0)
            status = hr_fail(error, HR_INVALID,
                             "two columns are named \"%s\"; to read one key twice, give the "
                             "second feature another name and from=KEY",
                             names[i]);
    }
    free(names);
    return status;
}

static bool starts_stack(const struct hr_spec *spec, const char *name)
{
    const char *own = spec->names[HR_COLUMN_VALUES];
    return spec->is_stacked && own && strcmp(own, name) == 0;
}

/* Give a stacked feature its index in the stack, after the features before it. */
static enum hr_status join_stack(struct hr_spec *specs, struct hr_spec *spec,
                                 struct hr_error *error)
{
    const char *name = spec->names[HR_COLUMN_VALUES];
    while (!starts_stack(&specs[spec->stack_first], name))
        spec->stack_first++;
    struct hr_spec *first = &specs[spec->stack_first];
    if (first->type != spec->type)
        return hr_fail(error, HR_INVALID,
                       "the column \"%s\" can have one type only, but stacks '%s' and '%s'", name,
                       first->text, spec->text);
    first->is_key_major |= spec->is_key_major;
    if (first->is_key_major && first->type == HR_BYTES)
        return hr_fail(error, HR_INVALID,
                       "the column \"%s\" is a ragged stack, which holds numbers only; turn the "
                       "strings of '%s' into ids with an integer type and hash=N",
                       name, spec->text);
    spec->stack_index = first->stack_width++;
    if (spec != first)
        spec->names[HR_COLUMN_VALUES] = NULL;
    return HR_OK;
}

/*
 * Random features of one key get different seeds, as the views of contrastive training need. The
 * nth such features of different keys share a seed, which keeps a photo and its depth map aligned.
 */
static void number_views(struct hr_schema *schema)
{
    for (struct hr_spec *spec = schema->specs; spec < schema->specs + schema->spec_count; spec++) {
        for (const struct hr_spec *other = schema->specs; spec->value_decoder && other < spec;
             other++)
            spec->decoded.view += other->value_decoder &&
                                  other->value_decoder->is_random(other->decoded.settings) &&
                                  hr_specs_share_value(other, spec);
    }
}

static enum hr_status refuse_pair(const char *cause, const struct hr_spec *spec,
                                  const struct hr_spec *other, struct hr_error *error)
{
    return hr_fail(error, HR_INVALID, "%s: '%s' cannot go with '%s'", cause, spec->text,
                   other->text);
}

static enum hr_status check_alignment(const struct hr_schema *schema, const struct hr_spec *spec,
                                      struct hr_error *error)
{
    const struct hr_spec *leader = NULL;
    const char *cause = NULL;
    for (size_t i = 0; spec->value_decoder && i < schema->spec_count; i++) {
        if (!hr_spec_follows(spec, &schema->specs[i]))
            continue;
        leader = &schema->specs[i];
        cause = spec->value_decoder->misalignment(spec, leader);
        if (!cause)
            break;
    }
    return cause ? refuse_pair(cause, spec, leader, error) : HR_OK;
}

static enum hr_status check_conflicts(const struct hr_schema *schema, struct hr_error *error)
{
    const struct hr_spec *end = schema->specs + schema->spec_count;
    for (const struct hr_spec *spec = schema->specs; spec < end; spec++) {
        const struct hr_value_decoder *decoder = spec->value_decoder;
        if (!decoder || !decoder->conflict)
            continue;
        for (const struct hr_spec *other = schema->specs; other < end; other++) {
            if (other == spec || other->value_decoder != decoder)
                continue;
            const char *cause = decoder->conflict(spec->decoded.settings, other->decoded.settings);
            if (cause)
                return refuse_pair(cause, spec, other, error);
        }
    }
    enum hr_status status = HR_OK;
    for (const struct hr_spec *spec = schema->specs; status == HR_OK && spec < end; spec++)
        status = check_alignment(schema, spec, error);
    return status;
}

static enum hr_status parse_features(struct hr_schema *schema,
                                     const struct hr_schema_config *config, struct hr_error *error)
{
    struct hr_spec *specs = schema->specs;
    for (size_t i = 0; i < config->feature_count; i++) {
        enum hr_status status = hr_spec_parse(config->features[i], &specs[i], error);
        schema->spec_count += status == HR_OK;
        specs[i].number = i;
        if (status == HR_OK && specs[i].is_stacked)
            status = join_stack(specs, &specs[i], error);
        if (status != HR_OK)
            return status;
    }
    for (size_t i = 0; i < config->feature_count; i++) {
        if (!specs[i].is_stacked)
            continue;
        const struct hr_spec *first = &specs[specs[i].stack_first];
        specs[i].is_key_major = first->is_key_major;
        specs[i].stack_width = first->is_key_major ? 1 : first->stack_width;
        if (first->is_key_major)
            specs[i].stack_index = 0;
    }
    number_views(schema);
    return check_conflicts(schema, error);
}

static enum hr_status measure_first_varying(struct hr_schema *schema, bool packs,
                                            struct hr_error *error)
{
    for (size_t i = 0; i < schema->spec_count; i++) {
        const struct hr_spec *spec = &schema->specs[i];
        if (hr_spec_varies(spec) && hr_length_unit_of(spec, &schema->length_unit)) {
            schema->measured = spec;
            return HR_OK;
        }
    }
    return hr_fail(error, HR_INVALID,
                   "packing, buckets and token_budget go by length, so they need a feature with a "
                   "-1 in its shape, such as input_ids:int64[-1]%s",
                   packs ? ""
                         : "; or set length_feature to a bytes feature, which counts by its size, "
                           "or to a stored number, such as duration:float32");
}

static bool is_named(const struct hr_spec *spec, enum hr_column_kind kind, const char *name)
{
    return spec->names[kind] && strcmp(spec->names[kind], name) == 0;
}

static enum hr_status measure_named(struct hr_schema *schema, const char *name, bool packs,
                                    struct hr_error *error)
{
    struct hr_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < schema->spec_count && !schema->measured; i++) {
        const struct hr_spec *spec = &schema->specs[i];
        const char *column = spec->names[HR_COLUMN_VALUES];
        if (is_named(spec, HR_COLUMN_VALUES, name) || is_named(spec, HR_COLUMN_LENGTHS, name))
            schema->measured = spec;
        else if (column)
            hr_suggestion_consider(&suggestion, column, strlen(column));
    }
    const struct hr_spec *spec = schema->measured;
    if (!spec) {
        hr_error_set(error, HR_INVALID, "length_feature is \"%s\", but no feature has that name; ",
                     name);
        if (suggestion.best)
            hr_error_append(error, "did you mean \"%s\"?", suggestion.best);
        else
            hr_error_append(error, "add a feature that reads it");
        return HR_INVALID;
    }
    if (spec->decoded.varies)
        return hr_fail(error, HR_INVALID,
                       "length_feature is \"%s\", but the size of %s is known only when its batch "
                       "is built; name a column of one stored number, such as its width",
                       name, spec->value_decoder->noun);
    if (packs && !hr_spec_varies(spec))
        return hr_fail(error, HR_INVALID,
                       "length_feature is \"%s\", but packing goes by the values that it joins; "
                       "name a feature with a -1 in its shape",
                       name);
    if (is_named(spec, HR_COLUMN_LENGTHS, name))
        schema->length_unit = HR_LENGTH_COUNT;
    else if (spec->is_stacked || !hr_length_unit_of(spec, &schema->length_unit))
        return hr_fail(error, HR_INVALID,
                       "length_feature is \"%s\", but '%s' has no length; name a feature with a -1 "
                       "in its shape, a bytes feature, or a column of one stored number",
                       name, spec->text);
    return HR_OK;
}

static enum hr_status take_packing(struct hr_schema *schema, const struct hr_packing *packing,
                                   struct hr_error *error)
{
    struct hr_packing *own = &schema->packing;
    *own = *packing;
    bool is_copied = true;
    for (size_t i = 0; i < HR_PACKING_COLUMN_COUNT; i++)
        is_copied &= !packing->names[i] || (own->names[i] = strdup(packing->names[i]));
    if (!is_copied)
        return hr_fail_no_memory(error);
    enum hr_status status = HR_OK;
    for (size_t i = 0; i < schema->spec_count && status == HR_OK; i++)
        status = hr_packing_check(own, &schema->specs[i], schema->measured, error);
    return status;
}

static void find_token_readers(struct hr_schema *schema, const char *key)
{
    for (struct hr_spec *spec = schema->specs; spec < schema->specs + schema->spec_count; spec++)
        spec->reads_tokens =
            hr_spec_may_read(spec, (struct hr_bytes){(const uint8_t *)key, strlen(key)});
}

static enum hr_status fill_schema(struct hr_schema *schema, const struct hr_schema_config *config,
                                  struct hr_error *error)
{
    enum hr_status status = parse_features(schema, config, error);
    bool packs = config->packing.length > 0;
    if (status == HR_OK && config->measures)
        status = config->length_feature
                     ? measure_named(schema, config->length_feature, packs, error)
                     : measure_first_varying(schema, packs, error);
    if (status == HR_OK && schema->measured && packs)
        status = take_packing(schema, &config->packing, error);
    if (status != HR_OK)
        return status;
    find_token_readers(schema, config->token_feature ? config->token_feature : "tokens");
    schema->valid_column = config->valid_column;
    schema->column_count = (size_t)!config->feature_count + config->valid_column;
    for (size_t i = 0; i < HR_PACKING_COLUMN_COUNT; i++)
        schema->column_count += schema->packing.names[i] != NULL;
    size_t space_bytes = schema->column_count * sizeof(int64_t);
    for (size_t i = 0; i < schema->spec_count; i++) {
        const struct hr_spec *spec = &schema->specs[i];
        space_bytes += hr_shape_space_bytes(spec);
        for (size_t kind = 0; kind < HR_COLUMN_KIND_COUNT; kind++)
            schema->column_count += spec->names[kind] != NULL;
    }
    /* Packing gives a scalar one more dimension. */
    space_bytes += schema->packing.length ? schema->column_count * sizeof(int64_t) : 0;
    schema->description_bytes = schema->column_count * sizeof *schema->columns + space_bytes;
    schema->columns = malloc(schema->description_bytes);
    if (!schema->columns)
        return hr_fail_no_memory(error);
    hr_schema_describe(schema, config->rows, NULL, schema->columns);
    return check_names(schema, error);
}

enum hr_status hr_schema_create(const struct hr_schema_config *config, struct hr_schema **schema,
                                struct hr_error *error)
{
    *schema = calloc(1, sizeof **schema + config->feature_count * sizeof(struct hr_spec));
    if (!*schema)
        return hr_fail_no_memory(error);
    atomic_init(&(*schema)->references, 1);
    enum hr_status status = fill_schema(*schema, config, error);
    if (status != HR_OK) {
        hr_schema_release(*schema);
        *schema = NULL;
    }
    return status;
}

void hr_schema_leave_room_for_end(struct hr_schema *schema)
{
    const struct hr_packing *packing = &schema->packing;
    if (!packing->is_best_fit || !packing->ends_documents || packing->length == 1)
        return;
    for (struct hr_spec *spec = schema->specs; spec < schema->specs + schema->spec_count; spec++)
        spec->truncate -= spec->truncate && spec->truncate % packing->length == 0;
}

const struct hr_column *hr_schema_columns(const struct hr_schema *schema, size_t *count)
{
    *count = schema->column_count;
    return schema->columns;
}

const struct hr_spec *hr_schema_specs(const struct hr_schema *schema, size_t *count)
{
    *count = schema->spec_count;
    return schema->specs;
}

size_t hr_schema_description_bytes(const struct hr_schema *schema)
{
    return schema->description_bytes;
}

bool hr_schema_has_valid_column(const struct hr_schema *schema)
{
    return schema->valid_column;
}

const struct hr_spec *hr_schema_measured(const struct hr_schema *schema)
{
    return schema->measured;
}

enum hr_length_unit hr_schema_length_unit(const struct hr_schema *schema)
{
    return schema->length_unit;
}

const struct hr_packing *hr_schema_packing(const struct hr_schema *schema)
{
    return &schema->packing;
}

void hr_schema_retain(struct hr_schema *schema)
{
    hr_retain(&schema->references);
}

void hr_schema_release(struct hr_schema *schema)
{
    if (!schema || !hr_drop(&schema->references))
        return;
    for (size_t i = 0; i < schema->spec_count; i++)
        hr_spec_free(&schema->specs[i]);
    for (size_t i = 0; i < HR_PACKING_COLUMN_COUNT; i++)
        free((char *)schema->packing.names[i]);
    free(schema->columns);
    free(schema);
}
