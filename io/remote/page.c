#include "io/remote/page.h"

#include <stdlib.h>

#include "base/error.h"

/* Twice what 1,000 of S3's longest keys take when every byte is escaped. */
#define PAGE_BYTES_MAX (8 * HR_MIB)

enum hr_status hr_page_fetch(struct hr_object *object, struct hr_bytes *body,
                             struct hr_error *error)
{
    struct hr_shard shard = {.object = object};
    struct hr_read read = {.shard = &shard, .data = malloc(PAGE_BYTES_MAX), .size = PAGE_BYTES_MAX};
    *body = (struct hr_bytes){read.data, 0};
    if (!object || !read.data)
        return hr_fail_no_memory(error);
    object->state = HR_OBJECT_PAGE;
    hr_remote_await(&read, 1);
    body->size = read.received;
    return read.cause ? hr_error_copy(error, read.cause) : HR_OK;
}
