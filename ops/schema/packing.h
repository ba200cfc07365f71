/* The columns of a batch whose rows each hold several records, end to end. */
#ifndef HR_OPS_SCHEMA_PACKING_H
#define HR_OPS_SCHEMA_PACKING_H

#include "ops/schema/column_shapes.h"

struct hr_packing {
    uint32_t length; /* Of a row; 0 if records are not packed. */
    bool ends_documents;
    int64_t end_of_document;
    const char *segment_ids; /* Names of columns to make; either may be NULL. */
    const char *position_ids;
};

/* Whether a feature can be packed beside the one whose lengths count. */
HR_MUST_CHECK enum hr_status hr_packing_check(const struct hr_packing *packing,
                                              const struct hr_spec *spec,
                                              const struct hr_spec *measured,
                                              struct hr_error *error);

/* Whether a feature's documents end in end_of_document. The others' end in their padding. */
bool hr_packing_marks_end(const struct hr_packing *packing, const struct hr_spec *spec,
                          const struct hr_spec *measured);

/* As hr_describe_feature(), for all features and then the packing's own columns. */
size_t hr_describe_packed(const struct hr_packing *packing, const struct hr_spec *specs,
                          size_t count, int64_t rows, struct hr_shape_space *space,
                          struct hr_column *columns);

#endif
