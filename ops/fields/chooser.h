/*
 * Gives a feature with alternatives, as in from=jpg;png, the first key that the record has.
 *
 * Field sources know nothing of that. They are asked for a longer list of specs: the features, each
 * under its whole key, and then a copy for each alternative, in order. The chooser stands between
 * the finder and the source, and is made only if some feature has alternatives.
 */
#ifndef HR_OPS_FIELDS_CHOOSER_H
#define HR_OPS_FIELDS_CHOOSER_H

#include "ops/fields/field_source.h"

struct hr_chooser;

/* The length of that longer list. */
size_t hr_count_tried_keys(const struct hr_spec *specs, size_t count);

/* What the specs point to is borrowed for the chooser's life. NULL if there is no memory. */
struct hr_chooser *hr_chooser_create(const struct hr_spec *specs, size_t count);

/* Accepts NULL. */
void hr_chooser_destroy(struct hr_chooser *chooser);

/* The longer list, from which the sources' states are to be made. */
const struct hr_spec *hr_chooser_specs(const struct hr_chooser *chooser, size_t *count);

/* A source that chooses among that one's fields, until the next call. Its state is the chooser. */
const struct hr_field_source *hr_chooser_wrap(struct hr_chooser *chooser,
                                              const struct hr_field_source *source, void *state);

#endif
