#include "io/keys/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/keys/settings.h"
#include "io/keys/sigv4.h"

/* Keys are renewed this long before they expire, or halfway if they last less. */
#define RENEWAL_LEAD_SECONDS 600
/* Another program may be rewriting the files as the keys in them age. */
#define REREAD_SECONDS 60

struct hr_identity {
    enum hr_provider provider;
    char *const *environment;
    struct hr_profile profile;
    enum { HR_KEYS_NONE, HR_KEYS_VARIABLES, HR_KEYS_FILES, HR_KEYS_PROCESS } source;
    char origin[160]; /* Of the keys, as a message says it. */
    struct hr_keys keys;
    struct hr_keys fresh_keys;
    uint64_t serial;
    time_t renew_at;
    struct hr_key_process process;
};

static bool copy_key(char *out, size_t capacity, const char *value)
{
    return (size_t)snprintf(out, capacity, "%s", value ? value : "") < capacity &&
           !strpbrk(out, "\r\n");
}

static bool set_keys(struct hr_keys *keys, const char *id, const char *secret, const char *token)
{
    return id && secret && copy_key(keys->id, sizeof keys->id, id) &&
           copy_key(keys->secret, sizeof keys->secret, secret) &&
           copy_key(keys->token, sizeof keys->token, token);
}

static bool set_keys_from_profile(struct hr_keys *keys, const struct hr_profile *profile)
{
    return set_keys(keys, profile->values[HR_SETTING_KEY_ID], profile->values[HR_SETTING_SECRET],
                    profile->values[HR_SETTING_TOKEN]);
}

static bool wants_no_keys(const struct hr_identity *identity)
{
    const char *value = hr_environment_get(identity->environment, "AWS_NO_SIGN_REQUEST");
    return value && strcmp(value, "0") != 0 && strcasecmp(value, "no") != 0 &&
           strcasecmp(value, "false") != 0;
}

/* A profile with a role needs a service even if it has keys, which only serve to assume the role.
 * A profile with single sign-on does not, if a tool has already fetched its keys. */
static bool needs_a_service(const struct hr_profile *profile)
{
    char *const *values = profile->values;
    return values[HR_SETTING_ROLE] || (values[HR_SETTING_SIGN_ON] && !values[HR_SETTING_KEY_ID] &&
                                       !values[HR_SETTING_PROCESS]);
}

static enum hr_status find_keys(struct hr_identity *identity, struct hr_error *error)
{
    char *const *environment = identity->environment;
    const struct hr_profile *profile = &identity->profile;
    const char *id = hr_environment_get(environment, "AWS_ACCESS_KEY_ID");
    const char *secret = hr_environment_get(environment, "AWS_SECRET_ACCESS_KEY");
    (void)snprintf(identity->origin, sizeof identity->origin, "the profile \"%s\"", profile->name);
    bool is_sound = true;
    if (id || secret) {
        identity->source = HR_KEYS_VARIABLES;
        (void)snprintf(identity->origin, sizeof identity->origin, "the AWS_* variables");
        is_sound = set_keys(&identity->keys, id, secret,
                            hr_environment_get(environment, "AWS_SESSION_TOKEN"));
    } else if (needs_a_service(profile)) {
        return hr_fail(error, HR_UNSUPPORTED,
                       "%s assumes a role or uses single sign-on, which Headrace does not do; use "
                       "another with \"credential_process = aws configure export-credentials "
                       "--profile %s\"",
                       identity->origin, profile->name);
    } else if (profile->values[HR_SETTING_KEY_ID]) {
        identity->source = HR_KEYS_FILES;
        identity->renew_at = time(NULL) + REREAD_SECONDS;
        is_sound = set_keys_from_profile(&identity->keys, profile);
    } else if (profile->values[HR_SETTING_PROCESS]) {
        identity->source = HR_KEYS_PROCESS;
    }
    if (is_sound)
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "%s must give both an access key ID and a secret access key, each on one line",
                   identity->origin);
}

/* A file that is being rewritten leaves the old keys in use. */
static void reread_files(struct hr_identity *identity)
{
    struct hr_profile profile;
    if (hr_profile_read(identity->environment, &profile, NULL) == HR_OK &&
        set_keys_from_profile(&identity->fresh_keys, &profile)) {
        identity->keys = identity->fresh_keys;
        identity->serial++;
    }
    hr_profile_free(&profile);
    identity->renew_at = time(NULL) + REREAD_SECONDS;
}

static enum hr_status ask_process(struct hr_identity *identity, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    if (!identity->process.id)
        status =
            hr_key_process_start(&identity->process, identity->profile.values[HR_SETTING_PROCESS],
                                 identity->environment, error);
    if (status == HR_OK)
        status = hr_key_process_poll(&identity->process, &identity->fresh_keys, error);
    if (status == HR_OK) {
        identity->keys = identity->fresh_keys;
        identity->serial++;
    }
    if (status == HR_TIMEOUT)
        return status;
    /* If renewal failed or gave the same keys, this schedules another in half the time left. */
    time_t expiry = identity->keys.expiry;
    time_t left = expiry - time(NULL);
    identity->renew_at =
        expiry - (left < 2L * RENEWAL_LEAD_SECONDS ? left / 2 : RENEWAL_LEAD_SECONDS);
    return status;
}

static bool has_valid_keys(const struct hr_identity *identity)
{
    return *identity->keys.id && (!identity->keys.expiry || time(NULL) < identity->keys.expiry);
}

enum hr_status hr_identity_open(enum hr_provider provider, const char *origin,
                                const struct hr_keys_config *config, char *const *environment,
                                struct hr_identity **identity, struct hr_error *error)
{
    (void)origin;
    (void)config;
    struct hr_identity *made = *identity = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->provider = provider;
    made->environment = environment;
    if (provider != HR_PROVIDER_AWS || wants_no_keys(made))
        return HR_OK;
    enum hr_status status = hr_profile_read(environment, &made->profile, error);
    if (status == HR_OK)
        status = find_keys(made, error);
    if (status != HR_OK) {
        hr_identity_close(made);
        *identity = NULL;
    }
    return status;
}

void hr_identity_close(struct hr_identity *identity)
{
    if (!identity)
        return;
    hr_key_process_stop(&identity->process);
    hr_profile_free(&identity->profile);
    explicit_bzero(identity, sizeof *identity);
    free(identity);
}

enum hr_status hr_identity_prepare(struct hr_identity *identity, uint64_t *serial,
                                   struct hr_error *error)
{
    enum hr_status status = HR_OK;
    bool is_due = time(NULL) >= identity->renew_at;
    if (identity->source == HR_KEYS_FILES && is_due)
        reread_files(identity);
    if (identity->source == HR_KEYS_PROCESS &&
        (!has_valid_keys(identity) || (identity->keys.expiry && is_due)))
        status = ask_process(identity, error);
    *serial = identity->serial;
    return has_valid_keys(identity) ? HR_OK : status;
}

bool hr_identity_renew(struct hr_identity *identity, uint64_t serial)
{
    if (serial == identity->serial) {
        identity->renew_at = 0;
        if (identity->source == HR_KEYS_PROCESS)
            identity->keys.expiry = 1;
    }
    return identity->source == HR_KEYS_FILES || identity->source == HR_KEYS_PROCESS;
}

enum hr_status
hr_identity_authorize(struct hr_identity *identity, const char *url, const char *region,
                      void (*add_header)(void *context, const char *name, const char *value),
                      void *context, struct hr_error *error)
{
    if (!*identity->keys.id)
        return HR_OK;
    struct hr_sigv4_request request = {.url = url, .region = region, .time = time(NULL)};
    return hr_sigv4_sign(&request, &identity->keys, add_header, context, error);
}

bool hr_identity_is_anonymous(const struct hr_identity *identity)
{
    return identity->source == HR_KEYS_NONE;
}

void hr_identity_explain(const struct hr_identity *identity, struct hr_error *error)
{
    if (identity->source != HR_KEYS_NONE)
        hr_error_append(error, "; the credentials came from %s", identity->origin);
    else if (identity->provider == HR_PROVIDER_AWS)
        hr_error_append(error, "; the request was anonymous: set AWS_PROFILE, or AWS_ACCESS_KEY_ID "
                               "and AWS_SECRET_ACCESS_KEY");
}

bool hr_identity_is_quoted(const struct hr_identity *identity, const char *text)
{
    const struct hr_keys *keys = &identity->keys;
    const char *const secrets[] = {keys->id, keys->secret, keys->token};
    for (size_t i = 0; i < HR_COUNT_OF(secrets); i++) {
        if (*secrets[i] && memmem(text, strlen(text), secrets[i], strnlen(secrets[i], 16)))
            return true;
    }
    return false;
}
