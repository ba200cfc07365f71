/* The padding_queue cases. */
#include "tests/runner/script.h"

static enum hr_status enqueue(struct trial *trial, struct hr_queue *queue, json_t *step)
{
    size_t count;
    int64_t enqueued;
    const struct hr_tensor *values = read_tuple(trial, step, &count);
    if (trial->failed)
        return HR_INVALID;
    if (field_is(step, "op", "enqueue"))
        return hr_queue_enqueue(queue, values, count, 0, &trial->error);
    return hr_queue_enqueue_many(queue, values, count, 0, &enqueued, &trial->error);
}

static enum hr_status dequeue(struct trial *trial, struct hr_queue *queue, json_t *step,
                              json_t **value)
{
    struct hr_error *error = &trial->error;
    size_t width = json_array_size(json_object_get(trial->input, "dtypes"));
    struct hr_tensor **values = trial_allocate(trial, width, sizeof *values);
    enum hr_status status = HR_INVALID;
    if (field_is(step, "op", "dequeue"))
        status = hr_queue_dequeue(queue, 0, values, width, error);
    else if (field_is(step, "op", "dequeue_many"))
        status =
            hr_queue_dequeue_many(queue, read_number(trial, step, "n"), 0, values, width, error);
    else if (field_is(step, "op", "dequeue_up_to"))
        status =
            hr_queue_dequeue_up_to(queue, read_number(trial, step, "n"), 0, values, width, error);
    else
        trial_fail(trial, "unreadable: a step has no known \"op\"");
    if (status == HR_OK)
        *value = tuple_json(values, width);
    return status;
}

static enum hr_status take_step(struct trial *trial, void *queue, json_t *step, json_t **value)
{
    if (field_is(step, "op", "enqueue") || field_is(step, "op", "enqueue_many"))
        return enqueue(trial, queue, step);
    if (field_is(step, "op", "size"))
        *value = json_integer((json_int_t)hr_queue_size(queue));
    else if (field_is(step, "op", "is_closed"))
        *value = json_boolean(hr_queue_is_closed(queue));
    else if (!field_is(step, "op", "close"))
        return dequeue(trial, queue, step, value);
    else if (read_flag(trial, step, "cancel_pending_enqueues"))
        hr_queue_cancel(queue);
    else
        return hr_queue_close(queue, 0, &trial->error);
    return HR_OK;
}

void run_padding_queue(struct trial *trial)
{
    json_t *shape_list = read_field(trial, trial->input, "shapes", JSON_ARRAY);
    struct hr_shape *shapes = trial_allocate(trial, json_array_size(shape_list), sizeof *shapes);
    for (size_t i = 0; i < json_array_size(shape_list); i++) {
        json_t *shape = json_array_get(shape_list, i);
        shapes[i] =
            (struct hr_shape){(uint32_t)json_array_size(shape), read_integers(trial, shape)};
    }
    struct hr_queue_attributes attributes = {
        .size = sizeof attributes,
        .shapes = shapes,
        .shape_count = json_array_size(shape_list),
        .capacity = read_number(trial, trial->input, "capacity"),
    };
    attributes.types = read_types(trial, &attributes.type_count);
    if (trial->failed)
        return;

    struct hr_queue *queue;
    enum hr_status status = hr_queue_acquire(&attributes, &queue, &trial->error);
    run_script(trial, status, take_step, queue);
    hr_queue_release(queue);
}
