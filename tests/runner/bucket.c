/* The bucket cases, through the pipeline's options and grouping, and the padding of tensors. */
#include <stdio.h>

#include "base/numbers.h"
#include "engine/options/grouping.h"
#include "tests/runner/stream.h"

static enum hr_status set_list(struct trial *trial, struct hr_options *options, const char *name,
                               const char *field)
{
    json_t *list = read_field(trial, trial->input, field, JSON_ARRAY);
    size_t capacity = 32 * json_array_size(list) + 1;
    char *text = trial_allocate(trial, capacity, 1);
    for (size_t i = 0, size = 0; i < json_array_size(list); i++)
        size += (size_t)snprintf(text + size, capacity - size, "%s%lld", i ? "," : "",
                                 json_integer_value(json_array_get(list, i)));
    return hr_options_set(options, name, text, &trial->error);
}

static enum hr_status make_grouping(struct trial *trial, bool to_boundary,
                                    struct hr_grouping *grouping)
{
    struct hr_options *options;
    enum hr_status status = hr_options_create(&options, &trial->error);
    if (status == HR_OK)
        status = set_list(trial, options, "bucket_boundaries", "boundaries");
    if (status == HR_OK)
        status = set_list(trial, options, "bucket_batch_sizes", "batch_sizes");
    if (status == HR_OK && to_boundary)
        status = hr_options_set(options, "pad_to_bucket_boundary", "true", &trial->error);
    if (status == HR_OK)
        status = hr_grouping_make(options, grouping, &trial->error);
    hr_options_destroy(options);
    return status;
}

static struct hr_padding padding_for(struct trial *trial, size_t component, uint32_t boundary)
{
    struct hr_padding padding = read_padding(trial, component);
    int64_t *shape = trial_allocate(trial, padding.rank + 1, sizeof *shape);
    for (uint32_t axis = 0; axis < padding.rank; axis++)
        shape[axis] =
            padding.shape && padding.shape[axis] >= 0 ? padding.shape[axis] : (int64_t)boundary - 1;
    padding.shape = shape;
    return padding;
}

static enum hr_status add_batch(struct trial *trial, const struct stream *stream,
                                const struct hr_piece *pieces, size_t rows, uint32_t boundary,
                                json_t *batches)
{
    size_t width = stream->batching.component_count;
    struct hr_tensor *elements = trial_allocate(trial, rows * width, sizeof *elements);
    struct hr_padding *paddings = trial_allocate(trial, width, sizeof *paddings);
    struct hr_tensor **batch = trial_allocate(trial, width, sizeof(struct hr_tensor *));
    for (size_t i = 0; i < rows * width; i++)
        elements[i] = stream->elements[pieces[i / width].record * width + i % width];
    for (size_t i = 0; i < width; i++)
        paddings[i] = padding_for(trial, i, boundary);
    bool stacks = read_flag(trial, trial->input, "no_padding");
    struct hr_batching batching = {width, (int64_t)rows, false, stacks ? NULL : paddings};
    enum hr_status status =
        hr_tensor_next_batch(&batching, elements, rows, &(size_t){0}, batch, &trial->error);
    if (status == HR_OK)
        json_array_append_new(batches, take_tuple_json(batch, width));
    return status;
}

/* Returns how the stream ends. */
static const char *run_buckets(struct trial *trial, const struct stream *stream,
                               const struct hr_grouping *grouping, json_t *batches)
{
    uint32_t count = (uint32_t)stream->count;
    uint32_t *lengths = trial_allocate(trial, count + 1, sizeof *lengths);
    for (uint32_t i = 0; i < count; i++) {
        const struct hr_tensor *first = &stream->elements[i * stream->batching.component_count];
        lengths[i] = first->rank ? (uint32_t)first->shape[0] : HR_NO_LENGTH;
    }
    struct hr_grouping_room room = hr_grouping_room(grouping, lengths, count);
    struct hr_groups groups = {
        .pieces = trial_allocate(trial, room.pieces + 1, sizeof *groups.pieces),
        .groups = trial_allocate(trial, room.groups + 1, sizeof *groups.groups),
        .order = trial_allocate(trial, room.groups + 1, sizeof *groups.order)};
    hr_group(grouping, lengths, count, (struct hr_layers){0}, 0,
             trial_allocate(trial, room.scratch_words + 1, sizeof(uint32_t)), &groups);
    for (uint32_t i = 0; i < groups.kept; i++) {
        struct hr_group group = groups.groups[groups.order[i]];
        const struct hr_piece *pieces = groups.pieces + group.first_piece;
        if (lengths[pieces->record] > grouping->length_max)
            return "InvalidArgument";
        uint32_t boundary = grouping->pads_to_boundary ? grouping->boundaries[group.bucket] : 0;
        enum hr_status status =
            add_batch(trial, stream, pieces, group.piece_count, boundary, batches);
        if (status != HR_OK)
            return error_class(status);
    }
    return "ok";
}

/* The batches that were full before the first element that no bucket can pad. */
static size_t count_batches_before_overflow(const struct stream *stream,
                                            const struct hr_grouping *grouping)
{
    uint32_t filled[HR_BUCKETS_MAX] = {0};
    size_t batches = 0;
    for (size_t i = 0; i < stream->count; i++) {
        int64_t length = stream->elements[i * stream->batching.component_count].shape[0];
        uint32_t bucket = 0;
        while (bucket + 1 < grouping->bucket_count && length >= grouping->boundaries[bucket])
            bucket++;
        if (bucket + 1 == grouping->bucket_count)
            break;
        if (++filled[bucket] == grouping->batch_sizes[bucket]) {
            filled[bucket] = 0;
            batches++;
        }
    }
    return batches;
}

/* Arguments are checked at the start, and an element that is too long fails as it arrives. */
static json_t *sound_result(struct trial *trial, const struct stream *stream,
                            const struct hr_grouping *grouping)
{
    json_t *result = json_deep_copy(read_field(trial, trial->input, "expect", JSON_OBJECT));
    bool overflows = field_is(trial->input, "quirk", "wrapped_error");
    if (!overflows && !field_is(trial->input, "quirk", "unchecked_argument"))
        return result;
    size_t kept = overflows ? count_batches_before_overflow(stream, grouping) : 0;
    while (json_array_remove(json_object_get(result, "batches"), kept) == 0)
        continue;
    json_object_set_new(result, "end", json_string("InvalidArgument"));
    return result;
}

void run_bucket(struct trial *trial)
{
    struct stream stream = read_stream(trial);
    bool to_boundary = read_flag(trial, trial->input, "pad_to_bucket_boundary") &&
                       !read_flag(trial, trial->input, "no_padding");
    struct hr_grouping grouping = {0};
    enum hr_status status = make_grouping(trial, to_boundary, &grouping);
    grouping.drops_leftovers = stream.batching.drop_remainder;
    if (trial->failed)
        return;
    json_t *batches = json_array();
    const char *end =
        status == HR_OK ? run_buckets(trial, &stream, &grouping, batches) : error_class(status);
    json_t *actual = json_pack("{soss}", "batches", batches, "end", end);
    json_t *expected = sound_result(trial, &stream, &grouping);
    compare(trial, actual, expected);
    json_decref(actual);
    json_decref(expected);
}
