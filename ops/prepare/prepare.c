#include "ops/prepare/prepare.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "ops/prepare/stage.h"

static const struct hr_prepare_stage *const stages[] = {&hr_length_meter, &hr_landmarker};

struct hr_preparer {
    void *states[HR_COUNT_OF(stages)]; /* NULL for a stage that is not needed. */
};

struct hr_preparer *hr_preparer_create(const struct hr_schema *schema,
                                       const struct hr_grouping *grouping)
{
    struct hr_preparer *preparer = calloc(1, sizeof *preparer);
    for (size_t i = 0; preparer && i < HR_COUNT_OF(stages); i++) {
        if (stages[i]->is_needed(schema) &&
            !(preparer->states[i] = stages[i]->create(schema, grouping))) {
            hr_preparer_destroy(preparer);
            return NULL;
        }
    }
    return preparer;
}

void hr_preparer_destroy(struct hr_preparer *preparer)
{
    for (size_t i = 0; preparer && i < HR_COUNT_OF(stages); i++) {
        if (preparer->states[i])
            stages[i]->destroy(preparer->states[i]);
    }
    free(preparer);
}

void hr_prepare(struct hr_preparer *preparer, const struct hr_record *records, size_t count,
                uint32_t *lengths, struct hr_landmark_list *landmarks)
{
    struct hr_prepared prepared = {records, count, lengths, landmarks};
    for (size_t i = 0; i < HR_COUNT_OF(stages); i++) {
        if (preparer->states[i])
            stages[i]->run(preparer->states[i], &prepared);
    }
}
