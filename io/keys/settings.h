/* What the environment and the shared AWS files say. */
#ifndef HR_IO_KEYS_SETTINGS_H
#define HR_IO_KEYS_SETTINGS_H

#include <headrace.h>

/*
 * A copy of the environment in one block, which the caller frees; NULL without memory. A thread
 * of ours must not read the real one, which the host may change at any time.
 */
char **hr_environment_copy(void);

/* The value of the first of the names, separated by spaces, that is set and not empty; or NULL. */
const char *hr_environment_get(char *const *environment, const char *names);

enum hr_setting {
    HR_SETTING_KEY_ID,
    HR_SETTING_SECRET,
    HR_SETTING_TOKEN,
    HR_SETTING_PROCESS,
    HR_SETTING_REGION,
    HR_SETTING_ENDPOINT,
    HR_SETTING_S3_ENDPOINT,
    HR_SETTING_ADDRESSING,
    HR_SETTING_CA_BUNDLE,
    HR_SETTING_SERVICES,
    HR_SETTING_ROLE,
    HR_SETTING_SIGN_ON,
    HR_SETTING_COUNT
};

struct hr_profile {
    const char *name;
    bool is_missing;                /* It was asked for by name, and neither file has it. */
    char *values[HR_SETTING_COUNT]; /* NULL where there is none. */
};

/* Read the profile that the environment names from both files. Free it in any case. */
HR_MUST_CHECK enum hr_status hr_profile_read(char *const *environment, struct hr_profile *profile,
                                             struct hr_error *error);
void hr_profile_free(struct hr_profile *profile);

#endif
