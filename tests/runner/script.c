#include "tests/runner/script.h"

#include "base/numbers.h"

enum { CREATION = -1 };

#define OK(value) "{\"ok\":" value "}"
#define DONE OK("null")
#define REFUSED "{\"error\":\"InvalidArgument\"}"
#define TOO_LARGE "{\"error\":\"ResourceExhausted\"}"
#define BLOCKS "{\"would_block\":true}"
#define INT64(shape, data) "{\"dtype\":\"int64\",\"shape\":[" shape "],\"data\":[" data "]}"

/* The steps of cases with a quirk whose sound result is not TensorFlow's. */
static const struct {
    const char *id;
    int step;
    const char *result;
} sound_results[] = {
    {"shapes_empty", CREATION, DONE},
    {"capacity_zero", CREATION, REFUSED},
    {"close_twice", 1, DONE},
    {"rank5", 2, OK("[" INT64("2,2,1,1,1,2", "1,2,0,0,1,0,2,0") "]")},
    {"duplicate_key", 1, REFUSED},
    {"duplicate_key_when_full", 1, REFUSED},
    {"duplicate_key_half_taken", 2, REFUSED},
    {"whole_put_beside_incomplete", 1, REFUSED},
    {"whole_put_beside_incomplete", 2, OK("0")},
    {"whole_put_beside_incomplete", 7, OK("[" INT64("", "5") "," INT64("", "6") "]")},
    {"duplicate_leaks_bytes", 1, REFUSED},
    {"duplicate_leaks_bytes", 4, DONE},
    {"only_last_component_counted", 0, TOO_LARGE},
    {"only_last_component_counted", 1, OK("0")},
    {"counter_wraps", 3, DONE},
    {"peek_releases_bytes", 2, BLOCKS},
    {"peek_releases_bytes", 3, OK("1")},
    {"completion_exceeds_capacity", 2, BLOCKS},
    {"completion_exceeds_capacity", 3, OK("1")},
    {"failed_get_destroys", 4, OK("[" INT64("", "1") "]")},
    {"failed_get_destroys", 5, OK("0")},
    {"failed_put_sticks", 3, OK("0")},
    {"failed_put_sticks", 4, BLOCKS},
    {"whole_put_indices_unchecked", 0, REFUSED},
    {"whole_put_indices_unchecked", 1, OK("0")},
    {"put_dtype_unchecked", 0, REFUSED},
    {"put_dtype_unchecked", 1, OK("0")},
    {"put_dtype_unchecked", 2, BLOCKS},
};

static json_t *expected_result(struct trial *trial, int step, json_t *recorded)
{
    for (size_t i = 0; field_is_set(trial->input, "quirk") && i < HR_COUNT_OF(sound_results); i++) {
        if (sound_results[i].step == step && field_is(trial->input, "id", sound_results[i].id))
            return json_loads(sound_results[i].result, 0, NULL);
    }
    return json_incref(recorded);
}

/* Takes the reference to value. */
static json_t *result_json(enum hr_status status, json_t *value)
{
    static const char *const classes[] = {
        [HR_END] = "OutOfRange", [HR_CANCELLED] = "Cancelled", [HR_LIMIT] = "ResourceExhausted"};
    if (status == HR_OK)
        return json_pack("{so}", "ok", value ? value : json_null());
    if (status == HR_TIMEOUT)
        return json_pack("{sb}", "would_block", true);
    const char *name = (size_t)status < HR_COUNT_OF(classes) ? classes[status] : NULL;
    return json_pack("{ss}", "error", name ? name : error_class(status));
}

static void compare_step(struct trial *trial, int step, json_t *actual, json_t *recorded)
{
    /* The step's number is compared too, so that a mismatch shows it. */
    json_t *numbered = json_pack("{siso}", "step", step, "result", actual);
    json_t *expected =
        json_pack("{siso}", "step", step, "result", expected_result(trial, step, recorded));
    compare(trial, numbered, expected);
    json_decref(numbered);
    json_decref(expected);
    trial->error.message[0] = '\0';
}

void run_script(struct trial *trial, enum hr_status created, script_step *take_step, void *object)
{
    json_t *steps = read_field(trial, trial->input, "steps", JSON_ARRAY);
    compare_step(trial, CREATION, result_json(created, NULL),
                 read_field(trial, trial->input, "create", JSON_OBJECT));
    for (size_t i = 0; created == HR_OK && !trial->failed && i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        json_t *value = NULL;
        enum hr_status status = take_step(trial, object, step, &value);
        compare_step(trial, (int)i, result_json(status, value),
                     read_field(trial, step, "expect", JSON_OBJECT));
    }
}

int64_t read_number(struct trial *trial, json_t *object, const char *key)
{
    return json_integer_value(read_field(trial, object, key, JSON_INTEGER));
}

enum hr_type *read_types(struct trial *trial, size_t *count)
{
    json_t *names = read_field(trial, trial->input, "dtypes", JSON_ARRAY);
    *count = json_array_size(names);
    enum hr_type *types = trial_allocate(trial, *count, sizeof *types);
    for (size_t i = 0; i < *count; i++)
        types[i] = read_type_name(trial, json_array_get(names, i));
    return types;
}

struct hr_tensor *read_tuple(struct trial *trial, json_t *step, size_t *count)
{
    json_t *tuple = read_field(trial, step, "values", JSON_ARRAY);
    *count = json_array_size(tuple);
    struct hr_tensor *values = trial_allocate(trial, *count, sizeof *values);
    for (size_t i = 0; i < *count; i++)
        values[i] = read_tensor(trial, json_array_get(tuple, i));
    return values;
}

json_t *tuple_json(struct hr_tensor **values, size_t count)
{
    json_t *tuple = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(tuple, tensor_json(values[i]));
        hr_tensor_free(values[i]);
    }
    return tuple;
}
