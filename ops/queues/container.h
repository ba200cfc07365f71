/* Objects that are counted by reference, and that the whole process can find by name. */
#ifndef HR_OPS_QUEUES_CONTAINER_H
#define HR_OPS_QUEUES_CONTAINER_H

#include <headrace.h>

#include "base/references.h"

struct hr_shared;

/* Each kind has names of its own. */
struct hr_shared_kind {
    const char *name;
    /* Fails with "ATTRIBUTE is ASKED, but is EXISTING". */
    enum hr_status (*compare)(const struct hr_shared *asked, const struct hr_shared *existing,
                              struct hr_error *error);
    void (*end_waits)(struct hr_shared *shared);
    void (*destroy)(struct hr_shared *shared);
};

/* The first member of such an object. Start it as {.kind = KIND, .references = 1}. */
struct hr_shared {
    const struct hr_shared_kind *kind;
    hr_references references;
};

/*
 * Give *shared a name, if name is not NULL or empty. If the name is taken, *shared is released and
 * becomes a reference to the object that has it. On failure it is released and becomes NULL.
 */
HR_MUST_CHECK enum hr_status hr_shared_publish(struct hr_shared **shared, const char *container,
                                               const char *name, struct hr_error *error);

/* Accepts NULL. */
void hr_shared_release(struct hr_shared *shared);

#endif
