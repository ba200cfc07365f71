#include "cli/table_examples.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/console.h"
#include "cli/content.h"

/* A batch has these two columns, and then a ragged one and its present= for each of the table's. */
static const char *const origin_features[] = {"__shard__:bytes", "__record__:int64"};

struct table_column {
    const char *name;
    char *feature;
    bool has_steps; /* It holds lists of lists, and becomes a feature list. */
    bool was_rounded;
    size_t place; /* Of its values among a batch's columns. */
    size_t present_place;

    /* For the current row: a tensor and its length for each step, and then the strings. */
    void *scratch;
    size_t scratch_bytes;
};

/* ---- Planning ---- */

/* The rest of a feature, from its type on. */
static const char *after_name(const char *feature)
{
    if (*feature != '"')
        return strchr(feature, ':') + 1;
    for (feature++; *feature != '"'; feature++)
        feature += *feature == '\\';
    return feature + 2;
}

static const char *widest_type(const char *type)
{
    if (strncmp(type, "bytes", strlen("bytes")) == 0)
        return "bytes";
    return strncmp(type, "float", strlen("float")) == 0 ? "float64" : "int64";
}

static bool has_several_dimensions(const char *type)
{
    const char *shape = type + strcspn(type, "[,");
    return *shape == '[' && shape[strcspn(shape, ",]")] == ',';
}

/* The feature takes lists of any length, so that each row's values come as they are stored. */
static bool plan_column(struct table_column *column, const struct hr_feature_info *info,
                        size_t number)
{
    const char *type = after_name(info->suggestion);
    *column = (struct table_column){.name = info->name, .has_steps = has_several_dimensions(type)};
    size_t size;
    FILE *out = open_memstream(&column->feature, &size);
    if (!out)
        return false;
    (void)fprintf(out, "column%zu:%s%s,ragged,present=has%zu,from=\"", number, widest_type(type),
                  column->has_steps ? "[-1,-1],list" : "[-1]", number);
    for (const unsigned char *at = (const unsigned char *)info->name; *at; at++)
        (void)fprintf(out, iscntrl(*at) || *at == '"' || *at == '\\' ? "\\x%02x" : "%c", *at);
    (void)fputc('"', out);
    bool is_whole = !ferror(out);
    return fclose(out) == 0 && is_whole;
}

int table_examples_plan(struct table_examples *examples, const struct arguments *arguments,
                        const char *only_shard)
{
    int status = arguments_inspect_shard(arguments, only_shard, UINT64_MAX, &examples->report);
    if (status != EXIT_DONE)
        return status;
    size_t count = examples->report->feature_count;
    examples->columns = calloc(count + 1, sizeof *examples->columns);
    examples->features = calloc(count + 1, sizeof *examples->features);
    const char **preset = examples->presets =
        calloc(2 * (COUNT_OF(origin_features) + count) + 1, sizeof *preset);
    if (!examples->columns || !examples->features || !preset)
        return fail_out_of_memory();
    for (size_t i = 0; i < COUNT_OF(origin_features); i++) {
        *preset++ = "feature";
        *preset++ = origin_features[i];
    }
    for (size_t i = 0; i < count; i++) {
        const struct hr_feature_info *info = examples->report->features[i];
        if (!info->suggestion) {
            say("warning: no feature reads the column \"%s\", so it is left out", info->name);
            continue;
        }
        size_t number = examples->column_count++;
        struct table_column *column = &examples->columns[number];
        if (!plan_column(column, info, number))
            return fail_out_of_memory();
        if (column->has_steps)
            say("the lists of lists in \"%s\" become a feature list, in which each step is flat "
                "and a null step is empty",
                info->name);
        *preset++ = "feature";
        *preset++ = column->feature;
    }
    return EXIT_DONE;
}

void table_examples_free(struct table_examples *examples)
{
    for (size_t i = 0; i < examples->column_count; i++) {
        free(examples->columns[i].feature);
        free(examples->columns[i].scratch);
    }
    free(examples->columns);
    free(examples->features);
    free(examples->presets);
    hr_report_destroy(examples->report);
    *examples = (struct table_examples){0};
}

/* ---- Writing ---- */

static size_t place_of(const struct hr_batch *batch, const char *stem, size_t number)
{
    char name[32];
    (void)snprintf(name, sizeof name, "%s%zu", stem, number);
    return (size_t)(hr_batch_column(batch, name) - hr_batch_info(batch)->columns);
}

static bool reserve(struct table_column *column, size_t size)
{
    if (size <= column->scratch_bytes)
        return true;
    free(column->scratch);
    column->scratch = malloc(2 * size);
    column->scratch_bytes = column->scratch ? 2 * size : 0;
    return column->scratch != NULL;
}

static void warn_of_rounding(struct table_column *column, const struct hr_tensor *tensor)
{
    if (column->was_rounded || !is_rounded_in_example(tensor))
        return;
    column->was_rounded = true;
    say("warning: an Example holds only float32, so the values of \"%s\" are rounded; "
        "--output-format jsonl keeps them",
        column->name);
}

/* The feature points into the batch and the column's scratch. False if there is no memory. */
static bool make_feature(struct table_column *column, const struct hr_column *ragged, uint64_t row,
                         struct hr_feature *feature)
{
    const int64_t *row_bounds = (const int64_t *)ragged->offsets[0].data + row;
    size_t steps = column->has_steps ? (size_t)(row_bounds[1] - row_bounds[0]) : 1;
    const int64_t *bounds =
        column->has_steps ? (const int64_t *)ragged->offsets[1].data + row_bounds[0] : row_bounds;
    size_t count = (size_t)(bounds[steps] - bounds[0]);
    size_t string_count = ragged->type == HR_BYTES ? count : 0;
    if (!reserve(column, (steps + 1) * (sizeof(struct hr_tensor) + sizeof(int64_t)) +
                             string_count * sizeof(struct hr_bytes)))
        return false;
    struct hr_tensor *tensors = column->scratch;
    int64_t *lengths = (int64_t *)(tensors + steps);
    struct hr_bytes *strings = (struct hr_bytes *)(lengths + steps);

    size_t item_size = hr_type_size(ragged->type);
    uint8_t *items = (uint8_t *)strings;
    if (ragged->type != HR_BYTES && count > 0)
        items = (uint8_t *)ragged->values.data + bounds[0] * item_size;
    const int64_t *cuts = ragged->offsets[ragged->ragged_rank - 1].data;
    for (size_t i = 0; i < string_count; i++) {
        const int64_t *cut = cuts + bounds[0] + i;
        strings[i] = (struct hr_bytes){(const uint8_t *)ragged->values.data + cut[0],
                                       (size_t)(cut[1] - cut[0])};
    }
    for (size_t step = 0; step < steps; step++) {
        lengths[step] = bounds[step + 1] - bounds[step];
        tensors[step] = (struct hr_tensor){ragged->type, 1, &lengths[step],
                                           items + (bounds[step] - bounds[0]) * item_size};
        warn_of_rounding(column, &tensors[step]);
    }
    struct hr_bytes name = {(const uint8_t *)column->name, strlen(column->name)};
    *feature = (struct hr_feature){name, column->has_steps, steps, tensors};
    return true;
}

int table_examples_write(struct table_examples *examples, const struct consumer *consumer,
                         struct hr_writer *writer)
{
    const struct hr_column *columns = hr_batch_info(consumer->batch)->columns;
    uint64_t row = consumer->row;
    size_t count = 0;
    for (size_t i = 0; i < examples->column_count; i++) {
        struct table_column *column = &examples->columns[i];
        if (!column->place) {
            column->place = place_of(consumer->batch, "column", i);
            column->present_place = place_of(consumer->batch, "has", i);
        }
        if (((const bool *)columns[column->present_place].values.data)[row] &&
            !make_feature(column, &columns[column->place], row, &examples->features[count++]))
            return fail_out_of_memory();
    }
    struct hr_error error;
    enum hr_status status = hr_writer_write_example(writer, examples->features, count, &error);
    if (status != HR_INVALID)
        return status == HR_OK ? EXIT_DONE : fail_with(&error);
    struct hr_bytes shard = ((const struct hr_bytes *)columns[0].values.data)[row];
    return fail(EXIT_FAILED, "%.*s: record %" PRId64 ": %s; --output-format jsonl keeps any value",
                (int)shard.size, (const char *)shard.data,
                ((const int64_t *)columns[1].values.data)[row], error.message);
}
