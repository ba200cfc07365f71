/* What has been seen of a table's column or a JSON field, and the type and shape that read it all.
 */
#ifndef HR_OPS_SURVEY_COLUMN_H
#define HR_OPS_SURVEY_COLUMN_H

#include "ops/fields/field_source.h"
#include "ops/survey/fill.h"
#include "ops/survey/picture.h"

/* The least and the most of some sizes. Start it as {0}. */
struct hr_size_range {
    bool is_set;
    uint64_t min, max;
};

/* Start it as {0}. */
struct hr_column_tally {
    uint64_t values; /* Nulls are none. */
    struct hr_picture_tally pictures;
    struct hr_value_signs signs;

    bool has_type;
    enum hr_type type;   /* What holds all items. Until there is one, what a null declares. */
    bool is_spelled;     /* The items are JSON or CSV, so any of them can be read as text. */
    bool has_two_kinds;  /* Some items are strings and some are numbers. */
    bool passes_int64;   /* Some integer does. */
    char unreadable[48]; /* The name of a type that cannot be given; or empty. */

    uint32_t depth;                   /* The most that any value has or declares. */
    struct hr_size_range item_depths; /* Of values that have an item that is not null. */
    struct hr_size_range step_depths; /* Of values that are not empty. */
    struct hr_size_range items, steps, step_items, innermost;
    bool has_null_items;

    /* As in struct hr_json_traits, for any value. */
    bool is_json, is_gathered, is_whole_text, is_too_deep;
    bool has_no_object; /* Some value has an item that is no object. */
    uint64_t lists, filled_lists, gathered_lists;
    bool has_unseen_lists, has_unseen_nulls;
};

void hr_column_tally_add(struct hr_column_tally *column, const struct hr_field *field,
                         const struct hr_declared *declared);

void hr_column_tally_add_json(struct hr_column_tally *column, const struct hr_field *field,
                              const struct hr_json_traits *traits);

/*
 * A record in which no element of a list has some field does not show that field's key, and yet
 * gives a list for it. Allow for those. Call it at the end with each key that the column's own
 * starts with, shortest first, and only after doing so for that key.
 */
void hr_column_tally_add_unseen(struct hr_column_tally *column,
                                const struct hr_column_tally *outer);

struct hr_column_form {
    enum hr_type type;
    uint32_t rank;
    int64_t shape[3];
    bool is_list;
};

/* False if no one feature reads all of the values. */
bool hr_column_tally_form(const struct hr_column_tally *column, struct hr_column_form *form);

#endif
