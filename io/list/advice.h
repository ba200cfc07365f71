/* Patterns that messages offer, for some of the files that a folder or glob gave. */
#ifndef HR_IO_LIST_ADVICE_H
#define HR_IO_LIST_ADVICE_H

#include <stdio.h>

#include "io/storage/shards.h"

/* Write text as part of a glob that matches it. */
void hr_put_literal(FILE *out, const char *text, size_t size);

/* Close a stream of open_memstream(), and return its text. NULL without memory. */
char *hr_close_text(FILE *out, char **text);

/* The length of the start that the paths share. */
size_t hr_shared_start_size(const struct hr_shard *files, size_t count);

/*
 * A pattern that matches the chosen files and none of the others. The files are in name order.
 * The caller frees it. NULL without memory.
 */
char *hr_pattern_for(const struct hr_shard *files, size_t count, const bool *is_chosen);

/* Append a pattern in quotes, unless it is so long that it would crowd out the rest. */
void hr_error_append_pattern(struct hr_error *error, const char *pattern);

#endif
