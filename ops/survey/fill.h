/* What to suggest for padding and for missing values, so that no model takes them for data. */
#ifndef HR_OPS_SURVEY_FILL_H
#define HR_OPS_SURVEY_FILL_H

#include "ops/fields/example/example.h"

/* Which values a key has been seen with. Start it as {0}. */
struct hr_value_signs {
    bool has_zero;     /* Or an empty string. */
    bool has_ignored;  /* -100, the label that PyTorch's losses ignore. */
    bool has_negative; /* Any other below zero. */
};

void hr_signs_add_number(struct hr_value_signs *signs, double number);

/* Only strings need to be aligned. */
void hr_signs_add_items(struct hr_value_signs *signs, enum hr_type type, const void *items,
                        size_t count);

/* The entry has been checked in full. */
void hr_signs_add_entry(struct hr_value_signs *signs, const struct hr_entry *entry);

/* The items need not be aligned. */
void hr_signs_add_tensor(struct hr_value_signs *signs, const struct hr_tensor *tensor,
                         bool is_big_endian);

/* Values as a feature spells them. */
struct hr_fill {
    const char *pad;       /* NULL for the usual one. */
    bool pad_looks_stored; /* It is also a real value, so only a mask can tell padding apart. */
    const char *missing;
};

struct hr_fill hr_choose_fill(const char *key, enum hr_type type, struct hr_value_signs signs);

#endif
