/* Positions in files. Functions that return int return an exit status. */
#ifndef HR_CLI_STATE_H
#define HR_CLI_STATE_H

#include <headrace.h>

/* The caller frees *position, even after a failure. */
int state_load(const char *path, char **position);

/* Refuse a file that holds something else, such as the first shard of a glob. */
int state_check_replaceable(const char *path);

/* The file is replaced whole or not at all. */
int state_save(const char *path, struct hr_pipeline *pipeline);

/* Replace a file likewise with the text and a newline. On failure, errno says why. */
bool save_line(const char *path, const char *line);

#endif
