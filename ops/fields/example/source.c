/* The field source for TensorFlow's Example and SequenceExample. */
#include <stdlib.h>

#include "base/error.h"
#include "ops/fields/example/keys.h"
#include "ops/fields/example/search.h"

static bool list_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    struct hr_entries entries = hr_entries_start(record.data, record.size, true);
    for (struct hr_entry entry; hr_entries_next(&entries, &entry);) {
        if (!visit(context, entry.key, entry.is_list))
            return false;
    }
    return !entries.malformed;
}

static void explain_failure(struct hr_record record, struct hr_error *error)
{
    (void)record;
    hr_error_set(error, HR_MISMATCH,
                 "the record is not a valid Example or SequenceExample; ask for no features to "
                 "get records as they are");
}

static enum hr_status visit_values(struct hr_record record, const struct hr_value_visitor *visitor)
{
    struct hr_example_keys keys = {0};
    enum hr_status status = hr_example_keys_read(&keys, record.data, record.size);
    for (size_t i = 0; status == HR_OK && i < keys.count; i++)
        status = visitor->entry(visitor->context, &keys.items[i]);
    free(keys.items);
    return status;
}

const struct hr_field_source hr_example_source = {
    .create = hr_example_create,
    .destroy = hr_example_destroy,
    .open = hr_example_open,
    .get = hr_example_get,
    .aim = hr_example_aim,
    .open_and_store = hr_example_open_and_store,
    .list_keys = list_keys,
    .explain_failure = explain_failure,
    .visit_values = visit_values,
    .content = "example",
    .content_with_lists = "sequence_example",
};
