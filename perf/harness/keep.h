/* Memory that lasts as long as the command. If the system refuses any, the command ends. */
#ifndef HR_PERF_HARNESS_KEEP_H
#define HR_PERF_HARNESS_KEEP_H

#include "cli/console.h"

/* Zeroed. */
void *keep(size_t size);

PRINTF_LIKE(1) char *keep_text(const char *format, ...);

/* The array, or a copy of it, with room for one item more than count. */
void *keep_growing(void *items, size_t count, size_t item_size);

/* Free all that was kept, for a process that reads job files without end. */
void keep_nothing(void);

/* For Jansson, which frees what it takes: its calls then need no checks. */
void *allocate_or_exit(size_t size);

#endif
