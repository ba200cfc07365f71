/* The text of one where, parsed as docs/guides/filters.md says. */
#ifndef HR_OPS_FILTER_CONDITION_H
#define HR_OPS_FILTER_CONDITION_H

#include "ops/fields/decimal.h"

enum { HR_CONDITION_VALUES_MAX = 1024, HR_CONDITION_BYTES_MAX = 65536 };

/* How a stored value stands to a literal. An operator is the set of these that it accepts. */
enum hr_order { HR_BELOW = 1, HR_EQUAL = 2, HR_ABOVE = 4 };

/* A value as the user wrote it, other than null. */
struct hr_literal {
    struct hr_bytes text; /* Followed by a zero. */
    bool is_number;       /* It has no quotes, and spells a number or a bool. */
    bool is_code;         /* A number such as 007, which equals only text that is spelled so. */
    bool is_integer;
    struct hr_integer integer;
    __int128 floor; /* If it is no integer of 64 bits: those up to this one are below it. */
    double real, as_float32, as_float16; /* Rounded to each type that may be stored. */
};

struct hr_condition {
    char *text;          /* As typed. It starts the allocation that holds the strings. */
    struct hr_bytes key; /* Followed by a zero. */
    unsigned accepted;   /* Of enum hr_order. "in" is as ==, and "not in" as !=. */
    bool has_null;       /* Among its values. */
    bool has_number;
    struct hr_literal *literals;
    size_t literal_count;
};

/* You own *condition until hr_condition_free(). On failure there is nothing to free. */
HR_MUST_CHECK enum hr_status hr_condition_parse(const char *text, struct hr_condition *condition,
                                                struct hr_error *error);

/* Also for one that is all zeros. */
void hr_condition_free(struct hr_condition *condition);

/* Whether its operator is one of < <= > >=. */
static inline bool hr_condition_orders(const struct hr_condition *condition)
{
    return !(condition->accepted & HR_BELOW) != !(condition->accepted & HR_ABOVE);
}

/* Set an error to "where 'TEXT': ", for the cause to be appended. */
void hr_blame_condition(struct hr_error *error, enum hr_status status, const char *text);

#endif
