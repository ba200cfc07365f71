/* The keys of a JSON object, and their values: for messages, the key check and hr_inspect(). */
#ifndef HR_OPS_FIELDS_JSON_KEYS_H
#define HR_OPS_FIELDS_JSON_KEYS_H

#include "ops/fields/field_source.h"

/* Gives what goes before a path to make it a key: at most HR_JSON_KEY_BYTES_MAX bytes. */
struct hr_json_prefix {
    struct hr_bytes (*of)(const void *context, struct hr_bytes path);
    const void *context;
};

/* Whether the text is one valid object. */
bool hr_json_is_object(struct hr_bytes text);

/* Visit each path, an object's before its members'. False if the visitor stops, or as above. */
bool hr_json_list_keys(struct hr_bytes text, struct hr_json_prefix prefix, hr_key_visitor *visit,
                       void *context);

/* As a field source's visit_values, but text that is no valid object gives HR_DAMAGED. */
enum hr_status hr_json_visit_values(struct hr_bytes text, struct hr_json_prefix prefix,
                                    const struct hr_value_visitor *visitor);

#endif
