/* A stored record as a map is shown it: a tree of struct hr_value. */
#ifndef HR_OPS_MAP_VIEW_H
#define HR_OPS_MAP_VIEW_H

#include "base/arena.h"
#include "base/record.h"

struct hr_viewer {
    const char *const *inputs; /* The keys that are shown. With none, all are. */
    size_t input_count;
    struct hr_arena *arena; /* For the tree, which also points into the record. */
    struct hr_error *error; /* Every call that fails sets it. */
};

/* Make the object for a record. */
HR_MUST_CHECK bool hr_view_record(const struct hr_viewer *viewer, struct hr_record record,
                                  struct hr_value *object);

/* ---- For the files that know one kind of record ---- */

HR_MUST_CHECK bool hr_view_line(const struct hr_viewer *viewer, struct hr_record record,
                                struct hr_value *object);
HR_MUST_CHECK bool hr_view_row(const struct hr_viewer *viewer, struct hr_record record,
                               struct hr_value *object);

/* NULL if the arena refuses. */
void *hr_view_take(const struct hr_viewer *viewer, uint64_t size);

/* Whether an input is exactly that key. */
bool hr_view_names(const struct hr_viewer *viewer, const char *key);

/* Whether all that has this name is shown. */
bool hr_view_shows(const struct hr_viewer *viewer, struct hr_bytes name);

/* Add a null to a list or an object that only this call has grown. NULL if the arena refuses. */
struct hr_value *hr_view_append(const struct hr_viewer *viewer, struct hr_value *parent,
                                struct hr_bytes name);

#endif
