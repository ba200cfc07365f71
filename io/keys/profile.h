/* One profile of the shared AWS files, read as botocore reads it. */
#ifndef HR_IO_KEYS_PROFILE_H
#define HR_IO_KEYS_PROFILE_H

#include <headrace.h>

enum hr_setting {
    HR_SETTING_KEY_ID,
    HR_SETTING_SECRET,
    HR_SETTING_TOKEN,
    HR_SETTING_OLD_TOKEN,
    HR_SETTING_PROCESS,
    HR_SETTING_ROLE,
    HR_SETTING_WEB_IDENTITY,
    HR_SETTING_SIGN_ON,
    HR_SETTING_SIGN_ON_ROLE,
    HR_SETTING_LOGIN,
    HR_SETTING_REGION,
    HR_SETTING_ENDPOINT,
    HR_SETTING_IGNORES_ENDPOINTS,
    HR_SETTING_S3_ENDPOINT,
    HR_SETTING_ADDRESSING,
    HR_SETTING_CA_BUNDLE,
    HR_SETTING_SERVICES,
    HR_SETTING_COUNT
};

struct hr_profile_section {
    bool exists;
    char *values[HR_SETTING_COUNT]; /* NULL where there is none, or it is empty. */
};

/* The files are kept apart, since keys must come whole from one of them. */
struct hr_profile {
    const char *name;
    struct hr_profile_section credentials;
    struct hr_profile_section config;
    struct hr_profile_section services;
};

/* A NULL name is that of the environment, or else the default. Free the profile in any case. */
HR_MUST_CHECK enum hr_status hr_profile_read(char *const *environment, const char *name,
                                             struct hr_profile *profile, struct hr_error *error);
void hr_profile_free(struct hr_profile *profile);

/* The credentials file's value, else the config file's, else NULL. */
const char *hr_profile_get(const struct hr_profile *profile, enum hr_setting setting);

#endif
