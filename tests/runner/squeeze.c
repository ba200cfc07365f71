#include "ops/tensor/squeeze.h"
#include "tests/runner/values.h"

void run_squeeze(struct trial *trial)
{
    struct hr_tensor input = read_tensor(trial, json_object_get(trial->input, "input"));
    json_t *axis_list = read_field(trial, trial->input, "axis", JSON_ARRAY);
    const int64_t *axes = read_integers(trial, axis_list);
    json_t *expected = read_field(trial, trial->input, "expect", JSON_OBJECT);
    if (trial->failed)
        return;

    struct hr_tensor view;
    int64_t *shape = trial_allocate(trial, input.rank, sizeof *shape);
    enum hr_status status =
        hr_tensor_squeeze(&input, axes, json_array_size(axis_list), shape, &view, &trial->error);
    json_t *actual = status == HR_OK ? json_pack("{so}", "ok", tensor_json(&view))
                                     : json_pack("{ss}", "error", error_class(status));
    compare(trial, actual, expected);
    json_decref(actual);
}
