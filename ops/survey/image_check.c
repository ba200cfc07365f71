#include "ops/survey/image_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "ops/fields/example/keys.h"
#include "ops/fields/finder.h"
#include "ops/fields/sample/members.h"
#include "ops/filter/tester.h"
#include "ops/image/image.h"
#include "ops/survey/picture.h"
#include "ops/tensor/tensor.h"

#define WORKSPACE_BYTES_MIN (256 * HR_KIB)

struct hr_image_checker {
    const char *const *keys;
    size_t key_count;
    bool takes_any_key;
    struct hr_memory *memory;
    void *decoder_state;
};

/* One call of hr_check_images(). */
struct check {
    const struct hr_image_checker *checker;
    enum hr_need need;
    struct hr_buffer *workspace;
    bool no_room;
    struct hr_error *error;
    enum hr_status status;
};

struct hr_image_checker *hr_image_checker_create(const char *const *keys, size_t key_count,
                                                 struct hr_memory *memory)
{
    struct hr_image_checker *checker = malloc(sizeof *checker);
    if (!checker)
        return NULL;
    *checker = (struct hr_image_checker){keys, key_count, false, memory, hr_image_decoder.create()};
    for (size_t i = 0; i < key_count; i++)
        checker->takes_any_key |= strcmp(keys[i], "*") == 0;
    if (checker->decoder_state)
        return checker;
    free(checker);
    return NULL;
}

void hr_image_checker_destroy(struct hr_image_checker *checker)
{
    if (checker)
        hr_image_decoder.destroy(checker->decoder_state);
    free(checker);
}

/* ---- One value ---- */

static bool is_meant_as_image(const struct hr_image_checker *checker, struct hr_bytes key,
                              struct hr_bytes value)
{
    for (size_t i = 0; i < checker->key_count; i++) {
        if (strlen(checker->keys[i]) == key.size &&
            memcmp(checker->keys[i], key.data, key.size) == 0)
            return true;
    }
    return checker->takes_any_key &&
           (hr_looks_like_image(value) || hr_key_has_image_ending(key, &(struct hr_bytes){0}));
}

static enum hr_status take_workspace(struct check *check, uint64_t size, struct hr_error *cause)
{
    struct hr_memory *memory = check->checker->memory;
    hr_buffer_release(check->workspace);
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, size, check->need, &check->workspace);
    if (status != HR_LIMIT)
        return status == HR_OK ? HR_OK : hr_fail_no_memory(cause);
    uint64_t limit = hr_memory_usage(memory).limit_bytes;
    check->no_room = size <= limit;
    return hr_fail(cause, HR_LIMIT, "needs %s or more to be decoded, and memory_limit is %s",
                   hr_format_size(size).text, hr_format_size(limit).text);
}

static enum hr_status decode(struct check *check, struct hr_bytes value, struct hr_error *cause)
{
    enum hr_status status =
        check->workspace ? HR_OK : take_workspace(check, WORKSPACE_BYTES_MIN, cause);
    while (status == HR_OK) {
        struct hr_workspace workspace = {check->workspace->data, check->workspace->size, 0};
        if (hr_image_check(check->checker->decoder_state, value, &workspace, cause))
            return HR_OK;
        if (!hr_workspace_ran_out(&workspace))
            return cause->status;
        status = take_workspace(check, workspace.wanted_bytes, cause);
    }
    return status;
}

static void check_value(struct check *check, struct hr_bytes key, struct hr_bytes value)
{
    struct hr_error cause;
    if (check->status != HR_OK || !is_meant_as_image(check->checker, key, value) ||
        (check->status = decode(check, value, &cause)) == HR_OK)
        return;
    char name[256];
    hr_escape(name, sizeof name, key.data, key.size);
    hr_error_set(check->error, check->status, "key \"%s\": %s", name, cause.message);
}

/* ---- A record's values ---- */

static void check_sample(struct check *check, struct hr_record record)
{
    struct hr_members members;
    struct hr_bytes name, value;
    for (hr_members_start(&members, record.data, record.size);
         hr_members_next(&members, &name, &value);)
        check_value(check, name, value);
}

static void check_strings(struct check *check, struct hr_bytes key, struct hr_values values)
{
    for (struct hr_bytes string;
         values.kind == HR_KIND_BYTES && hr_values_next_run(&values, &string);)
        check_value(check, key, string);
}

static enum hr_status check_entry(void *context, const struct hr_example_key *key)
{
    struct hr_values values;
    if (key->entry.is_list) {
        for (struct hr_steps steps = hr_steps_start(key->entry.body);
             hr_steps_next(&steps, &values);)
            check_strings(context, key->entry.key, values);
    } else if (hr_entry_values(key->entry.body, &values)) {
        check_strings(context, key->entry.key, values);
    }
    return HR_OK;
}

static enum hr_status check_tensor(void *context, struct hr_bytes key,
                                   const struct hr_tensor *tensor, bool is_big_endian)
{
    (void)is_big_endian;
    for (uint64_t i = 0; tensor->type == HR_BYTES && i < hr_tensor_items(tensor); i++)
        check_value(context, key, ((const struct hr_bytes *)tensor->data)[i]);
    return HR_OK;
}

static enum hr_status check_field(void *context, struct hr_bytes key, const struct hr_field *field,
                                  const struct hr_declared *declared)
{
    if (declared->unreadable || declared->type != HR_BYTES || declared->is_text ||
        declared->is_untyped)
        return HR_OK;
    if (field->form == HR_FIELD_RUN)
        check_value(context, key, field->bytes);
    const struct hr_nested *nested = field->form == HR_FIELD_NESTED ? field->nested : NULL;
    for (uint32_t i = 0; nested && i < nested->count; i++) {
        if (!nested->is_null || !nested->is_null[i])
            check_value(context, key, ((const struct hr_bytes *)nested->items)[i]);
    }
    return HR_OK;
}

static enum hr_status pass_over_json(void *context, struct hr_bytes key,
                                     const struct hr_field *field,
                                     const struct hr_json_traits *traits)
{
    (void)context, (void)key, (void)field, (void)traits;
    return HR_OK;
}

enum hr_status hr_check_images(struct hr_image_checker *checker, struct hr_record record,
                               enum hr_need need, bool *no_room, struct hr_error *error)
{
    struct check check = {.checker = checker, .need = need, .error = error};
    struct hr_value_visitor visitor = {&check, check_entry, check_tensor, check_field,
                                       pass_over_json};
    record = hr_tested_record(record);
    const struct hr_field_source *source = hr_field_source_of(record.kind);
    /* Visiting a sample's values would copy its arrays and parse its JSON. */
    if (record.kind == HR_RECORD_SAMPLE)
        check_sample(&check, record);
    else if (source->visit_values && source->visit_values(record, &visitor) == HR_NO_MEMORY)
        check.status = hr_fail_no_memory(error);
    hr_buffer_release(check.workspace);
    *no_room = check.no_room;
    if (check.status != HR_OK)
        hr_append_record_name(record, error);
    return check.status;
}
