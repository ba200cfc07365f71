/* The sources of AWS keys, in botocore's order. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "io/keys/profile.h"
#include "io/keys/settings.h"
#include "io/keys/source.h"

static enum hr_status take_keys(struct hr_key_source *source, const char *id, const char *secret,
                                const char *token, struct hr_error *error)
{
    if (hr_keys_set(&source->keys, id, secret, token))
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "%s must give both an access key ID and a secret access key, each on one line",
                   source->name);
}

static enum hr_status take_section(struct hr_key_source *source, const struct hr_profile *profile,
                                   const struct hr_profile_section *section, struct hr_error *error)
{
    char *const *values = section->values;
    source->kind = HR_KEYS_FILES;
    (void)snprintf(source->name, sizeof source->name, "the profile \"%s\" in the %s file",
                   profile->name, section == &profile->config ? "config" : "credentials");
    return take_keys(source, values[HR_SETTING_KEY_ID], values[HR_SETTING_SECRET],
                     values[values[HR_SETTING_OLD_TOKEN] ? HR_SETTING_OLD_TOKEN : HR_SETTING_TOKEN],
                     error);
}

static void note_profile(struct hr_key_source *source, const struct hr_profile *profile,
                         const char *what)
{
    (void)snprintf(source->needs_sdk, sizeof source->needs_sdk, "the profile \"%s\" %s",
                   profile->name, what);
}

static enum hr_status refuse(const struct hr_key_source *source, const char *profile_name,
                             struct hr_error *error)
{
    return hr_fail(error, HR_UNSUPPORTED,
                   "%s, which takes an AWS SDK. In Python, install botocore. Elsewhere, set "
                   "aws_profile to a profile with \"credential_process = aws configure "
                   "export-credentials%s%s\". For a public bucket, set AWS_NO_SIGN_REQUEST=yes",
                   source->needs_sdk, profile_name ? " --profile " : "",
                   profile_name ? profile_name : "");
}

static enum hr_status refuse_variable(struct hr_key_source *source, const char *variable,
                                      struct hr_error *error)
{
    (void)snprintf(source->needs_sdk, sizeof source->needs_sdk, "%s names a role", variable);
    return refuse(source, NULL, error);
}

/* What is left when neither the profile's role nor the variables count. */
static enum hr_status find_in_profile(char *const *environment, const struct hr_profile *profile,
                                      struct hr_key_source *source, struct hr_error *error)
{
    /* Without an SDK, the keys that a sign-on tool has left in the same profile will do. */
    if (hr_profile_get(profile, HR_SETTING_SIGN_ON_ROLE))
        note_profile(source, profile, "uses single sign-on");
    if (profile->credentials.values[HR_SETTING_KEY_ID])
        return take_section(source, profile, &profile->credentials, error);
    if (hr_profile_get(profile, HR_SETTING_LOGIN))
        note_profile(source, profile, "uses \"aws login\"");
    const char *command = hr_profile_get(profile, HR_SETTING_PROCESS);
    if (command) {
        source->kind = HR_KEYS_PROCESS;
        (void)snprintf(source->name, sizeof source->name,
                       "the credential_process of the profile \"%s\"", profile->name);
        source->command = strdup(command);
        return source->command ? HR_OK : hr_fail_no_memory(error);
    }
    if (profile->config.values[HR_SETTING_KEY_ID])
        return take_section(source, profile, &profile->config, error);
    if (hr_profile_get(profile, HR_SETTING_SIGN_ON))
        note_profile(source, profile, "uses single sign-on");
    if (*source->needs_sdk)
        return refuse(source, profile->name, error);
    static const char *const containers[] = {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                             "AWS_CONTAINER_CREDENTIALS_FULL_URI", NULL};
    for (const char *const *variable = containers; *variable; variable++) {
        if (hr_environment_get(environment, *variable))
            return refuse_variable(source, *variable, error);
    }
    return HR_OK;
}

enum hr_status hr_find_aws_keys(char *const *environment, const char *profile_name,
                                struct hr_key_source *source, struct hr_error *error)
{
    if (hr_means_yes(hr_environment_get(environment, "AWS_NO_SIGN_REQUEST")))
        return HR_OK;
    /* A profile that the program names comes before the variables, and AWS_PROFILE after them. */
    const char *id = hr_environment_get(environment, "AWS_ACCESS_KEY_ID");
    const char *secret = hr_environment_get(environment, "AWS_SECRET_ACCESS_KEY");
    if (!profile_name && (id || secret)) {
        source->kind = HR_KEYS_VARIABLES;
        (void)snprintf(source->name, sizeof source->name, "the AWS_* variables");
        return take_keys(source, id, secret,
                         hr_environment_get(environment, "AWS_SECURITY_TOKEN AWS_SESSION_TOKEN"),
                         error);
    }
    struct hr_profile profile;
    enum hr_status status = hr_profile_read(environment, profile_name, &profile, error);
    if (status == HR_OK && (hr_profile_get(&profile, HR_SETTING_ROLE) ||
                            hr_profile_get(&profile, HR_SETTING_WEB_IDENTITY))) {
        /* Any keys that it has only serve to assume the role. */
        note_profile(source, &profile, "assumes a role");
        status = refuse(source, profile.name, error);
    }
    if (status == HR_OK && !profile_name &&
        hr_environment_get(environment, "AWS_WEB_IDENTITY_TOKEN_FILE"))
        status = refuse_variable(source, "AWS_WEB_IDENTITY_TOKEN_FILE", error);
    if (status == HR_OK)
        status = find_in_profile(environment, &profile, source, error);
    hr_profile_free(&profile);
    return status;
}
