/* Files that tools leave beside shards, and that hold no records. */
#ifndef HR_IO_COMPANIONS_H
#define HR_IO_COMPANIONS_H

#include "io/shards.h"

/* Whether a file or folder of this name is a companion wherever it stands. */
bool hr_is_companion(const char *name);

/*
 * Mark the files that are companions because of what stands beside them. They all lie in one
 * folder, and are in name order. At least one is left unmarked.
 */
void hr_companions_mark(const struct hr_shard *files, size_t count, bool *is_companion);

#endif
