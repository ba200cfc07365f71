/* A look at the starts of a few files, on a disk or in a bucket, where names do not say enough. */
#ifndef HR_IO_LIST_PEEK_H
#define HR_IO_LIST_PEEK_H

#include "base/numbers.h"
#include "io/storage/shards.h"

#define HR_PEEK_BYTES (256 * HR_KIB)

enum hr_content {
    HR_CONTENT_UNSEEN,
    HR_CONTENT_WANTED,
    HR_CONTENT_EMPTY,
    HR_CONTENT_JSON_OBJECT, /* On one line, so it would pass for a record. */
    HR_CONTENT_JSON_VALUE,  /* Any other single value. */
    HR_CONTENT_JSON_ROWS,
    HR_CONTENT_BINARY_SHARD, /* It bears the mark of a format. */
    HR_CONTENT_UNKNOWN
};

/* Replace each HR_CONTENT_WANTED with what the first HR_PEEK_BYTES of that file show. */
HR_MUST_CHECK enum hr_status hr_peek(const struct hr_shard *files, size_t count,
                                     enum hr_content *contents, struct hr_error *error);

#endif
