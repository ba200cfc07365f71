/*
 * Where a run's shards lie: a JSON array with a row for each mount or server, on each host.
 * docs/reference/bench.md describes the rows, under "storage".
 */
#ifndef HR_PERF_HARNESS_MOUNTS_H
#define HR_PERF_HARNESS_MOUNTS_H

#include <headrace.h>
#include <jansson.h>

/* The rows for a report's shards, on this host. */
json_t *mounts_find(const struct hr_report *report);

/* Add what the rows' block devices have done since boot, or with a sign of -1 take it away. */
void mounts_add_activity(json_t *rows, int sign);

/* Add the rows of other ranks. */
void mounts_merge(json_t *rows, const json_t *others);

/* Whether a process's I/O accounting shows what it fetched from every one of them. */
bool mounts_are_accounted(const json_t *rows);

/* Whether the row's file system keeps its files in memory only. */
bool mount_is_memory(const json_t *row);

#endif
