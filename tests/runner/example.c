/* The example, example_batch and sequence_example cases, through the pipeline's batch builder. */
#include "base/numbers.h"
#include "ops/build/builder.h"
#include "tests/runner/feature_text.h"
#include "tests/runner/values.h"

#define MEMORY_LIMIT_BYTES (256 * HR_MIB)

struct parse {
    bool batched, sequence;
    json_t *features, *lists;
    struct hr_schema_config config;
    struct hr_record *records;
    size_t count;
};

/*
 * Asking for a key that is only a feature list, without saying list, is an error here. A user who
 * wants TensorFlow's empty result asks for the key in both ways. These columns are not compared.
 */
static json_t *ask_as_lists_too(json_t *input, json_t *features)
{
    json_t *lists = json_deep_copy(features);
    for (size_t i = 0; i < json_array_size(lists); i++)
        json_object_set_new(json_array_get(lists, i), "kind", json_string("varlen"));
    return json_object_set_new(input, "feature_lists", lists) == 0 ? lists : NULL;
}

static struct parse read_parse(struct trial *trial)
{
    json_t *input = trial->input;
    struct parse parse = {.batched = field_is(input, "op", "example_batch"),
                          .sequence = field_is(input, "op", "sequence_example"),
                          .features = read_field(trial, input, "features", JSON_ARRAY)};
    if (parse.sequence)
        parse.lists = read_field(trial, input, "feature_lists", JSON_ARRAY);
    else if (field_is(input, "id", "sequence_read_as_example"))
        parse.lists = ask_as_lists_too(input, parse.features);
    size_t first_list = json_array_size(parse.features);
    size_t columns = first_list + json_array_size(parse.lists);
    const char **texts = trial_allocate(trial, columns, sizeof *texts);
    for (size_t i = 0; i < columns; i++) {
        json_t *spec = i < first_list ? json_array_get(parse.features, i)
                                      : json_array_get(parse.lists, i - first_list);
        texts[i] = feature_text(trial, spec, i, i >= first_list);
    }
    parse.config =
        (struct hr_schema_config){.features = texts, .feature_count = columns, .rows = -1};

    json_t *serialized =
        read_field(trial, input, "serialized", parse.batched ? JSON_ARRAY : JSON_STRING);
    parse.count = parse.batched ? json_array_size(serialized) : 1;
    parse.records = trial_allocate(trial, parse.count, sizeof *parse.records);
    for (size_t i = 0; i < parse.count; i++) {
        struct hr_bytes bytes =
            read_hex(trial, parse.batched ? json_array_get(serialized, i) : serialized);
        parse.records[i] = (struct hr_record){.data = bytes.data, .size = bytes.size};
    }
    return parse;
}

/* A ragged column's values as one vector, with its strings cut from their buffer. */
static json_t *ragged_values_json(struct trial *trial, const struct hr_column *column)
{
    if (column->type != HR_BYTES)
        return tensor_json(&column->values);
    const struct hr_tensor *level = &column->offsets[column->ragged_rank - 1];
    const int64_t *offsets = level->data;
    int64_t count = level->shape[0] - 1;
    struct hr_bytes *strings = trial_allocate(trial, (size_t)count, sizeof *strings);
    for (int64_t i = 0; i < count; i++)
        strings[i] = (struct hr_bytes){(const uint8_t *)column->values.data + offsets[i],
                                       (size_t)(offsets[i + 1] - offsets[i])};
    return tensor_json(&(struct hr_tensor){HR_BYTES, 1, &count, strings});
}

/* The builder always makes a batch; the result for one record leaves out that dimension. */
static json_t *column_json(struct trial *trial, const struct hr_column *column, bool batched)
{
    uint32_t dropped = !batched;
    const struct hr_tensor *dense = &column->values;
    if (!column->ragged_rank)
        return tensor_json(&(struct hr_tensor){dense->type, dense->rank - dropped,
                                               dense->shape + dropped, dense->data});
    json_t *values = ragged_values_json(trial, column);
    if (column->ragged_rank - (column->type == HR_BYTES) == dropped)
        return values;
    const int64_t *offsets = column->offsets[dropped].data;
    json_t *lengths = json_array();
    for (int64_t i = 1; i < column->offsets[dropped].shape[0]; i++)
        json_array_append_new(lengths, json_integer(offsets[i] - offsets[i - 1]));
    return json_pack("{soso}", "values", values, "row_lengths", lengths);
}

static json_t *outputs_json(struct trial *trial, json_t *specs, const struct hr_column *columns,
                            bool batched)
{
    json_t *outputs = json_object();
    for (size_t i = 0; i < json_array_size(specs); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(specs, i), "name"));
        json_object_set_new(outputs, name, column_json(trial, &columns[i], batched));
    }
    return outputs;
}

static json_t *build(struct trial *trial, const struct parse *parse, struct hr_builder *builder)
{
    struct hr_built built;
    enum hr_status status = hr_builder_build(builder, parse->records, parse->count, HR_NEED_NOW,
                                             NULL, &built, &trial->error);
    if (status != HR_OK) {
        bool blames_record = status == HR_MISMATCH || status == HR_DAMAGED;
        return json_pack("{ss}", "error", blames_record ? "InvalidArgument" : "of another class");
    }
    json_t *outputs = outputs_json(trial, parse->features, built.columns, parse->batched);
    if (parse->sequence) {
        const struct hr_column *lists = built.columns + json_array_size(parse->features);
        outputs = json_pack("{soso}", "context", outputs, "feature_lists",
                            outputs_json(trial, parse->lists, lists, false));
    }
    for (size_t i = 0; i < HR_BUILT_BUFFERS_MAX; i++)
        hr_buffer_release(built.buffers[i]);
    return json_pack("{so}", "ok", outputs);
}

/* NULL if the features were refused, which must not pass for a record that was. */
static json_t *run_parse(struct trial *trial, const struct parse *parse)
{
    struct hr_schema *schema = NULL;
    struct hr_memory *memory = NULL;
    struct hr_builder *builder = NULL;
    enum hr_status status = hr_schema_create(&parse->config, &schema, &trial->error);
    if (status == HR_OK)
        status = hr_memory_create(MEMORY_LIMIT_BYTES, false, &memory, &trial->error);
    if (status == HR_OK)
        status = hr_builder_create(schema, memory, &builder, &trial->error);
    json_t *actual = status == HR_OK ? build(trial, parse, builder) : NULL;
    hr_builder_destroy(builder);
    if (memory)
        hr_memory_close(memory);
    hr_schema_release(schema);
    return actual;
}

/* TensorFlow refuses a context feature with no kind, so the case has no answer but its default. */
static bool uses_a_default(json_t *features, json_t *actual)
{
    json_t *context = json_object_get(json_object_get(actual, "ok"), "context");
    for (size_t i = 0; i < json_array_size(features); i++) {
        json_t *spec = json_array_get(features, i);
        const char *name = json_string_value(json_object_get(spec, "name"));
        if (json_equal(json_object_get(context, name), json_object_get(spec, "default")))
            return true;
    }
    return false;
}

/* The builder, like TensorFlow, does not look into features that nobody asked for. */
static bool is_damaged_only_where_unread(json_t *input)
{
    return field_is(input, "id", "unrequested_feature_malformed") ||
           field_is(input, "id", "key_not_utf8");
}

void run_example(struct trial *trial)
{
    json_t *input = trial->input;
    struct parse parse = read_parse(trial);
    bool takes_alternative =
        field_is(input, "quirk", "differs_from_protobuf") && !is_damaged_only_where_unread(input);
    json_t *expected = read_field(trial, input, takes_alternative ? "alt" : "expect", JSON_OBJECT);
    if (trial->failed)
        return;

    json_t *actual = run_parse(trial, &parse);
    if (!field_is(input, "quirk", "parsers_disagree"))
        compare(trial, actual, expected);
    else if (!uses_a_default(parse.features, actual))
        report_mismatch(trial, actual, parse.features);
    json_decref(actual);
}
