/* Fetching a whole answer of unknown size, such as one page of a listing. */
#ifndef HR_IO_REMOTE_PAGE_H
#define HR_IO_REMOTE_PAGE_H

#include "io/remote/object.h"

/* The object may be the NULL that stands for no memory. The caller frees body->data in any case. */
HR_MUST_CHECK enum hr_status hr_page_fetch(struct hr_object *object, struct hr_bytes *body,
                                           struct hr_error *error);

#endif
