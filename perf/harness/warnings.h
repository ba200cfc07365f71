/* Why a result may not mean what it seems to. */
#ifndef HR_PERF_HARNESS_WARNINGS_H
#define HR_PERF_HARNESS_WARNINGS_H

#include <jansson.h>

/* The kernel's read-ahead blurs the count, so a smaller share from the page cache proves nothing.
 */
#define CACHED_SHARE_TOLERATED 0.2

/* An array of sentences, for a result whose other figures have been derived. */
json_t *warnings_of(const json_t *result);

#endif
