/* The columns of a batch whose rows each hold several records, end to end. */
#ifndef HR_OPS_SCHEMA_PACKING_H
#define HR_OPS_SCHEMA_PACKING_H

#include "ops/schema/column_shapes.h"

/* The columns that packing itself can make, in their order after the features'. */
enum hr_packing_column {
    HR_SEGMENT_IDS,
    HR_POSITION_IDS,
    HR_CU_SEQLENS, /* It and the next are made together, and are of the batch, not of its rows. */
    HR_MAX_SEQLEN,
    HR_PACKING_COLUMN_COUNT
};

struct hr_packing {
    uint32_t length; /* Of a row; 0 if records are not packed. */
    bool is_best_fit;
    bool ends_documents;
    int64_t end_of_document;
    const char *names[HR_PACKING_COLUMN_COUNT]; /* NULL for a column that is not made. */
};

/* Whether a feature can be packed beside the one whose lengths count. */
HR_MUST_CHECK enum hr_status hr_packing_check(const struct hr_packing *packing,
                                              const struct hr_spec *spec,
                                              const struct hr_spec *measured,
                                              struct hr_error *error);

/* Whether a feature's documents end in end_of_document. The others' end in their padding. */
bool hr_packing_marks_end(const struct hr_packing *packing, const struct hr_spec *spec,
                          const struct hr_spec *measured);

/*
 * As hr_describe_feature(), for all features and then the packing's own columns. cu_seqlens gets
 * room for bound_count bounds, which may be HR_VARIES.
 */
size_t hr_describe_packed(const struct hr_packing *packing, const struct hr_spec *specs,
                          size_t count, int64_t rows, int64_t bound_count,
                          struct hr_shape_space *space, struct hr_column *columns);

#endif
