/* What the environment says. */
#ifndef HR_IO_KEYS_SETTINGS_H
#define HR_IO_KEYS_SETTINGS_H

#include <limits.h>
#include <stdbool.h>

/*
 * A copy of the environment in one block, which the caller frees; NULL without memory. A thread
 * of ours must not read the real one, which the host may change at any time.
 */
char **hr_environment_copy(void);

/* The value of the first of the names, separated by spaces, that is set and not empty; or NULL. */
const char *hr_environment_get(char *const *environment, const char *names);

/* The value of names, or else usual, with "~/", $NAME and ${NAME} expanded as Python's SDKs do. */
void hr_environment_path(char *const *environment, const char *names, const char *usual,
                         char path[PATH_MAX]);

/* Whether a setting, which may be NULL, is anything but a way to say no. */
bool hr_means_yes(const char *value);

#endif
