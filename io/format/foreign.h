/* Files that Headrace knows by their first bytes, and cannot read as they are. */
#ifndef HR_IO_FORMAT_FOREIGN_H
#define HR_IO_FORMAT_FOREIGN_H

#include "io/format/format.h"

struct hr_foreign {
    const char *description; /* Follows "it is", and ends with the next step. NULL for no mark. */
    bool is_certain;         /* Neither text nor tokens would bear so much of the mark by chance. */
};

/* It uses the head's bytes, path and size. */
struct hr_foreign hr_foreign_find(const struct hr_head *head);

/* Whether text starts as a web page does, or as the XML with which an object store refuses. */
bool hr_is_web_page(struct hr_bytes head);

#endif
