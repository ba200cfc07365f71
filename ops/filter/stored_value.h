/* What a record stores under a condition's key, whatever its format. */
#ifndef HR_OPS_FILTER_STORED_VALUE_H
#define HR_OPS_FILTER_STORED_VALUE_H

#include "ops/fields/decimal.h"
#include "ops/fields/finder.h"

/* A key has two features in a row: one gives the value as stored, and one reads text as a number.
 */
enum { HR_AS_STORED, HR_AS_NUMBER, HR_FEATURES_PER_KEY };

enum hr_stored_kind {
    HR_STORED_NULL, /* Also an absent key, and NaN. */
    HR_STORED_INTEGER,
    HR_STORED_REAL,
    HR_STORED_TEXT,
    HR_STORED_LIST,
    HR_STORED_OBJECT,
    HR_STORED_UNREADABLE /* The field says why, if its form is HR_FIELD_UNREADABLE. */
};

struct hr_stored_value {
    enum hr_stored_kind kind;
    enum hr_type real_type;
    double real;
    struct hr_integer integer;
    struct hr_bytes text; /* It may be cut to the size of the room. */
    struct hr_field field;
};

/* Where text goes that the record does not hold as it is. */
struct hr_text_room {
    uint8_t *data;
    size_t size;
};

/* Make a key's features. You own them until hr_spec_free(), and on failure too. */
HR_MUST_CHECK enum hr_status hr_stored_value_specs(struct hr_bytes key,
                                                   struct hr_spec specs[HR_FEATURES_PER_KEY],
                                                   struct hr_error *error);

/* Read the finder's open record. feature is the first of the key's. */
void hr_stored_value_get(const struct hr_finder *finder, size_t feature, struct hr_text_room room,
                         struct hr_stored_value *value);

/* For text that was just got: make it the number that it spells, or null if it marks none. */
void hr_stored_text_to_number(const struct hr_finder *finder, size_t feature,
                              struct hr_stored_value *value);

#endif
