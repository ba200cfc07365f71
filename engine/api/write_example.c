#include <stdlib.h>

#include "ops/fields/example/encode.h"

enum hr_status hr_writer_write_example(struct hr_writer *writer, const struct hr_feature *features,
                                       size_t count, struct hr_error *error)
{
    struct hr_encoded encoded;
    enum hr_status status = hr_example_encode(features, count, &encoded, error);
    if (status == HR_OK)
        status = hr_writer_write(writer, encoded.record.data, encoded.record.size, error);
    free(encoded.allocation);
    return status;
}
