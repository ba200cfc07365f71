/* Positions in files. Both functions return an exit status. */
#ifndef HR_CLI_STATE_H
#define HR_CLI_STATE_H

#include <headrace.h>

int state_load(const char *path, char position[HR_POSITION_BYTES]);

/* The file is replaced whole or not at all. */
int state_save(const char *path, struct hr_pipeline *pipeline);

#endif
