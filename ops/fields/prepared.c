/* The field sources for what the prepare stages make. */
#include "ops/fields/prepared.h"

#include "base/error.h"
#include "ops/fields/finder.h"

static const struct hr_prepared_record *prepared_of(struct hr_record record)
{
    return (const struct hr_prepared_record *)record.data;
}

static void get(const struct hr_lookup *lookup, size_t feature, struct hr_field *field)
{
    *field = prepared_of(lookup->record)->fields[lookup->specs[feature].number];
}

/* A missing key is reported while the record is prepared, when its keys are still at hand. */
static bool list_no_keys(struct hr_record record, hr_key_visitor *visit, void *context)
{
    (void)record, (void)visit, (void)context;
    return true;
}

static void append_name(struct hr_record record, struct hr_error *error)
{
    const struct hr_prepared_record *prepared = prepared_of(record);
    if (prepared->keeps_stored)
        hr_append_record_name(prepared->stored, error);
}

const struct hr_field_source hr_prepared_source = {
    .get = get, .list_keys = list_no_keys, .append_name = append_name};

static bool refuse_to_open(const struct hr_lookup *lookup)
{
    (void)lookup;
    return false;
}

const struct hr_field_source hr_fieldless_source = {.open = refuse_to_open};

void hr_record_explain_fault(struct hr_record record, struct hr_error *error)
{
    const struct hr_fault *fault = (const struct hr_fault *)record.data;
    hr_error_set(error, fault->status, "%s", fault->message);
}
