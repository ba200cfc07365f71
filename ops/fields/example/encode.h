/* From tensors to an Example or a SequenceExample. */
#ifndef HR_OPS_FIELDS_EXAMPLE_ENCODE_H
#define HR_OPS_FIELDS_EXAMPLE_ENCODE_H

#include <headrace.h>

struct hr_encoded {
    struct hr_bytes record;
    void *allocation; /* Holds the record; pass it to free(). NULL after a failure. */
};

/* Encode features in the order given, by the rules of hr_writer_write_example(). */
HR_MUST_CHECK enum hr_status hr_example_encode(const struct hr_feature *features, size_t count,
                                               struct hr_encoded *encoded, struct hr_error *error);

#endif
