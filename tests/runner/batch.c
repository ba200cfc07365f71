/* The batch and padded_batch cases. */
#include "base/numbers.h"
#include "tests/runner/stream.h"

struct stream read_stream(struct trial *trial)
{
    json_t *input = trial->input;
    json_t *elements = read_field(trial, input, "elements", JSON_ARRAY);
    size_t width = json_array_size(read_field(trial, input, "components", JSON_ARRAY));
    struct stream stream = {
        .batching.component_count = width,
        .batching.batch_size =
            field_is(input, "op", "bucket")
                ? 0
                : json_integer_value(read_field(trial, input, "batch_size", JSON_INTEGER)),
        .batching.drop_remainder = read_flag(trial, input, "drop_remainder"),
        .elements =
            trial_allocate(trial, json_array_size(elements) * width, sizeof *stream.elements),
        .count = json_array_size(elements),
    };
    for (size_t i = 0; i < stream.count * width; i++) {
        json_t *tuple = json_array_get(elements, i / width);
        stream.elements[i] = read_tensor(trial, json_array_get(tuple, i % width));
    }
    return stream;
}

struct hr_padding read_padding(struct trial *trial, size_t index)
{
    json_t *input = trial->input;
    json_t *component = json_array_get(json_object_get(input, "components"), index);
    struct hr_padding padding = {
        .type = read_type(trial, component),
        .rank = (uint32_t)json_integer_value(read_field(trial, component, "rank", JSON_INTEGER)),
    };
    if (field_is_set(input, "padded_shapes")) {
        json_t *shape = json_array_get(json_object_get(input, "padded_shapes"), index);
        padding.rank = (uint32_t)json_array_size(shape);
        padding.shape = read_integers(trial, shape);
    }
    if (field_is_set(input, "padding_values")) {
        struct hr_tensor *value = trial_allocate(trial, 1, sizeof *value);
        *value =
            read_tensor(trial, json_array_get(json_object_get(input, "padding_values"), index));
        padding.value = value;
    }
    return padding;
}

json_t *take_tuple_json(struct hr_tensor **tuple, size_t width)
{
    json_t *array = json_array();
    for (size_t i = 0; i < width; i++) {
        json_array_append_new(array, tensor_json(tuple[i]));
        hr_tensor_free(tuple[i]);
    }
    return array;
}

static void run_stream(struct trial *trial, const struct stream *stream, json_t *expected)
{
    size_t width = stream->batching.component_count;
    struct hr_tensor **batch = trial_allocate(trial, width, sizeof *batch);
    json_t *batches = json_array();
    size_t position = 0;
    enum hr_status status;
    while ((status = hr_tensor_next_batch(&stream->batching, stream->elements, stream->count,
                                          &position, batch, &trial->error)) == HR_OK)
        json_array_append_new(batches, take_tuple_json(batch, width));
    const char *end = status == HR_END ? "ok" : error_class(status);
    json_t *actual = json_pack("{soss}", "batches", batches, "end", end);
    compare(trial, actual, expected);
    json_decref(actual);
}

void run_batch(struct trial *trial)
{
    struct stream stream = read_stream(trial);
    json_t *expected = read_field(trial, trial->input, "expect", JSON_OBJECT);
    if (!trial->failed)
        run_stream(trial, &stream, expected);
}

/* The element's item at a place in its padded row, or NULL if the place is padding. */
static const void *item_at(const struct hr_tensor *element, const int64_t *row_shape, size_t place)
{
    size_t offset = 0;
    size_t stride = hr_type_size(element->type);
    for (uint32_t axis = element->rank; axis-- > 0; place /= (size_t)row_shape[axis]) {
        size_t index = place % (size_t)row_shape[axis];
        if (index >= (size_t)element->shape[axis])
            return NULL;
        offset += index * stride;
        stride *= (size_t)element->shape[axis];
    }
    return (const uint8_t *)element->data + offset;
}

/* Row r is elements[r * width]. */
static json_t *pad_naively(struct trial *trial, const struct hr_tensor *elements, size_t rows,
                           size_t width, const struct hr_padding *padding)
{
    int64_t *shape = trial_allocate(trial, (size_t)padding->rank + 1, sizeof *shape);
    shape[0] = (int64_t)rows;
    for (size_t row = 0; row < rows; row++) {
        const struct hr_tensor *element = &elements[row * width];
        if (element->type != padding->type || element->rank != padding->rank ||
            (padding->value && (padding->value->type != padding->type || padding->value->rank)))
            return NULL;
        for (uint32_t axis = 0; axis < padding->rank; axis++) {
            bool fixed = padding->shape && padding->shape[axis] >= 0;
            shape[axis + 1] = fixed ? padding->shape[axis]
                                    : (int64_t)hr_max(shape[axis + 1], element->shape[axis]);
        }
    }
    struct hr_tensor batch = {padding->type, padding->rank + 1, shape, NULL};
    size_t item_size = hr_type_size(batch.type);
    size_t row_items = hr_tensor_items(&batch) / rows;
    batch.data = trial_allocate(trial, rows * row_items, item_size);
    for (size_t i = 0; i < rows * row_items; i++) {
        const void *item = item_at(&elements[i / row_items * width], shape + 1, i % row_items);
        if (item || padding->value)
            memcpy((uint8_t *)batch.data + i * item_size, item ? item : padding->value->data,
                   item_size);
    }
    return tensor_json(&batch);
}

/* TensorFlow cannot pad high ranks, so such a case has no answer. Work it out item by item. */
static json_t *stream_naively(struct trial *trial, const struct stream *stream)
{
    const struct hr_batching *batching = &stream->batching;
    size_t width = batching->component_count;
    size_t batch_size = hr_max(batching->batch_size, 1);
    size_t count = stream->count - (batching->drop_remainder ? stream->count % batch_size : 0);
    json_t *batches = json_array();
    for (size_t first = 0; first < count; first += batch_size) {
        json_t *tuple = json_array();
        for (size_t i = 0; i < width; i++)
            json_array_append_new(tuple, pad_naively(trial, &stream->elements[first * width + i],
                                                     hr_min(count - first, batch_size), width,
                                                     &batching->paddings[i]));
        json_array_append_new(batches, tuple);
    }
    return json_pack("{soss}", "batches", batches, "end", "ok");
}

void run_padded_batch(struct trial *trial)
{
    struct stream stream = read_stream(trial);
    size_t width = stream.batching.component_count;
    struct hr_padding *paddings = trial_allocate(trial, width, sizeof *paddings);
    for (size_t i = 0; i < width; i++)
        paddings[i] = read_padding(trial, i);
    stream.batching.paddings = paddings;
    json_t *expected = read_field(trial, trial->input, "expect", JSON_OBJECT);
    if (trial->failed)
        return;

    expected = field_is(trial->input, "quirk", "rank_limit") ? stream_naively(trial, &stream)
                                                             : json_incref(expected);
    run_stream(trial, &stream, expected);
    json_decref(expected);
}
