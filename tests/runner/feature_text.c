#include "tests/runner/feature_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/tensor/tensor.h"
#include "tests/runner/values.h"

/* Errors in writing to the stream are caught once, when it is closed. */
#define put(stream, ...) (void)fprintf(stream, __VA_ARGS__)

static void put_string(FILE *text, struct hr_bytes string)
{
    put(text, "\"");
    for (size_t i = 0; i < string.size; i++)
        put(text, "\\x%02x", string.data[i]);
    put(text, "\"");
}

static void put_items(struct trial *trial, FILE *text, json_t *object)
{
    struct hr_tensor tensor = read_tensor(trial, object);
    for (size_t i = 0; !trial->failed && i < hr_tensor_items(&tensor); i++) {
        put(text, "%s", i ? "," : "");
        if (tensor.type == HR_BYTES)
            put_string(text, ((const struct hr_bytes *)tensor.data)[i]);
        else if (tensor.type == HR_FLOAT32)
            put(text, "%.17g", ((const float *)tensor.data)[i]);
        else if (tensor.type == HR_INT64)
            put(text, "%" PRId64, ((const int64_t *)tensor.data)[i]);
        else
            trial_fail(trial, "unreadable: an Example cannot hold %s", hr_type_name(tensor.type));
    }
}

static void put_shape(struct trial *trial, FILE *text, json_t *spec, bool first_varies)
{
    json_t *list = read_field(trial, spec, "shape", JSON_ARRAY);
    const int64_t *shape = read_integers(trial, list);
    put(text, "[%s", first_varies ? "-1" : "");
    for (size_t axis = 0; axis < json_array_size(list); axis++)
        put(text, "%s%" PRId64, axis || first_varies ? "," : "", shape[axis]);
    put(text, "]");
}

static void put_fixed_list(struct trial *trial, FILE *text, json_t *spec)
{
    /* A list of shape [-1] may be absent, and one that is declared [-1,1] may not. */
    if (json_array_size(read_field(trial, spec, "shape", JSON_ARRAY)) == 0)
        put(text, "[-1,1],squeeze=1");
    else
        put_shape(trial, text, spec, true);
    if (read_flag(trial, spec, "allow_missing"))
        put(text, ",default=[]");
}

static void put_layout(struct trial *trial, FILE *text, json_t *spec, bool is_list)
{
    bool padded = field_is(spec, "kind", "padded");
    if (field_is(spec, "kind", "varlen")) {
        put(text, "%s,ragged", is_list ? "[-1,-1]" : "[-1]");
    } else if (!padded && !field_is(spec, "kind", "fixed")) {
        trial_fail(trial, "unreadable: \"kind\" is absent or unknown");
    } else if (is_list) {
        put_fixed_list(trial, text, spec);
    } else {
        put_shape(trial, text, spec, padded);
        if (field_is_set(spec, "default")) {
            put(text, "%s", padded ? ",pad=" : ",default=[");
            put_items(trial, text, json_object_get(spec, "default"));
            put(text, "%s", padded ? "" : "]");
        }
    }
}

const char *feature_text(struct trial *trial, json_t *spec, size_t column, bool is_list)
{
    json_t *name = read_field(trial, spec, "name", JSON_STRING);
    char *written = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&written, &size);
    if (text) {
        put(text, "%zu:%s", column, hr_type_name(read_type(trial, spec)));
        put_layout(trial, text, spec, is_list);
        put(text, "%s,from=", is_list ? ",list" : "");
        put_string(text, (struct hr_bytes){(const uint8_t *)json_string_value(name),
                                           json_string_length(name)});
    }
    const char *kept = "";
    if (text && fclose(text) == 0 && written)
        kept = memcpy(trial_allocate(trial, size + 1, 1), written, size);
    else
        trial_fail(trial, "out of memory");
    free(written);
    return kept;
}
