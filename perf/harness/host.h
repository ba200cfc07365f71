/* Reading what Linux tells of this machine. */
#ifndef HR_PERF_HARNESS_HOST_H
#define HR_PERF_HARNESS_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

const char *host_name(void);

/* Of a file in /proc or /sys, without the spaces around it; "" if there is no such file. */
const char *host_first_line(const char *path);

/* Read the first numbers of a line, which spaces part. False if it has too few. */
bool host_read_numbers(const char *line, uint64_t *numbers, size_t count);

#endif
