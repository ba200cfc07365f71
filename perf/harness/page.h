/* A report as one HTML page, with no scripts and nothing to fetch. */
#ifndef HR_PERF_HARNESS_PAGE_H
#define HR_PERF_HARNESS_PAGE_H

#include <jansson.h>

#define PAGE_TITLE "<title>Headrace benchmark</title>"

/* You own the text until free(). */
char *page_make(const json_t *report);

#endif
