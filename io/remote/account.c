#include "io/remote/account.h"

#include <stdio.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/storage/url.h"

/* Keys are renewed this long before they expire, or halfway if they last less. */
#define RENEWAL_LEAD_SECONDS 600
/* Another program may be rewriting the files as the keys in them age. */
#define REREAD_SECONDS 60

static const char *choose(const struct hr_account *account, const char *variables,
                          enum hr_setting setting)
{
    const char *value = hr_environment_get(account->environment, variables);
    return value ? value : account->profile.values[setting];
}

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

static bool wants_no_keys(const struct hr_account *account)
{
    const char *value = hr_environment_get(account->environment, "AWS_NO_SIGN_REQUEST");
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

static enum hr_status find_keys(struct hr_account *account, struct hr_error *error)
{
    char *const *environment = account->environment;
    const struct hr_profile *profile = &account->profile;
    const char *id = hr_environment_get(environment, "AWS_ACCESS_KEY_ID");
    const char *secret = hr_environment_get(environment, "AWS_SECRET_ACCESS_KEY");
    (void)snprintf(account->origin, sizeof account->origin, "the profile \"%s\"", profile->name);
    bool is_sound = true;
    if (id || secret) {
        account->source = HR_KEYS_VARIABLES;
        (void)snprintf(account->origin, sizeof account->origin, "the AWS_* variables");
        is_sound = set_keys(&account->keys, id, secret,
                            hr_environment_get(environment, "AWS_SESSION_TOKEN"));
    } else if (needs_a_service(profile)) {
        return hr_fail(error, HR_UNSUPPORTED,
                       "%s assumes a role or uses single sign-on, which Headrace does not do; use "
                       "another with \"credential_process = aws configure export-credentials "
                       "--profile %s\"",
                       account->origin, profile->name);
    } else if (profile->values[HR_SETTING_KEY_ID]) {
        account->source = HR_KEYS_FILES;
        account->renew_at = time(NULL) + REREAD_SECONDS;
        is_sound = set_keys_from_profile(&account->keys, profile);
    } else if (profile->values[HR_SETTING_PROCESS]) {
        account->source = HR_KEYS_PROCESS;
    }
    if (is_sound)
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "%s must give both an access key ID and a secret access key, each on one line",
                   account->origin);
}

static enum hr_status find_place(struct hr_account *account, struct hr_error *error)
{
    const char *endpoint =
        choose(account, "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL", HR_SETTING_S3_ENDPOINT);
    const char *region = choose(account, "AWS_REGION AWS_DEFAULT_REGION", HR_SETTING_REGION);
    const char *addressing = account->profile.values[HR_SETTING_ADDRESSING];
    account->endpoint = endpoint ? endpoint : account->profile.values[HR_SETTING_ENDPOINT];
    account->region = region ? region : "us-east-1";
    account->ca_bundle = choose(account, "AWS_CA_BUNDLE", HR_SETTING_CA_BUNDLE);
    account->virtual_host = addressing && strcmp(addressing, "virtual") == 0;
    if (account->endpoint &&
        (!hr_url_is_web(account->endpoint) || strpbrk(account->endpoint, "@?#")))
        return hr_fail(error, HR_INVALID,
                       "the endpoint (AWS_ENDPOINT_URL, or endpoint_url in a profile) must start "
                       "with https:// or http://, and have no login or query");
    if (!hr_url_is_plain_name(account->region, strlen(account->region)) ||
        strlen(account->region) > 63)
        return hr_fail(error, HR_INVALID, "\"%s\" is not the name of a region", account->region);
    return HR_OK;
}

enum hr_status hr_account_open(struct hr_account *account, char *const *environment,
                               struct hr_error *error)
{
    account->environment = environment;
    enum hr_status status = hr_profile_read(environment, &account->profile, error);
    if (status == HR_OK && account->profile.is_missing)
        return hr_fail(error, HR_INVALID,
                       "AWS_PROFILE names \"%s\", which neither the AWS config file nor the "
                       "credentials file has",
                       account->profile.name);
    if (status == HR_OK)
        status = find_place(account, error);
    return status != HR_OK || wants_no_keys(account) ? status : find_keys(account, error);
}

void hr_account_close(struct hr_account *account)
{
    hr_key_process_stop(&account->process);
    hr_profile_free(&account->profile);
    explicit_bzero(account, sizeof *account);
}

/* A file that is being rewritten leaves the old keys in use. */
static void reread_files(struct hr_account *account)
{
    struct hr_profile profile;
    if (hr_profile_read(account->environment, &profile, NULL) == HR_OK &&
        set_keys_from_profile(&account->fresh_keys, &profile))
        account->keys = account->fresh_keys;
    hr_profile_free(&profile);
    account->renew_at = time(NULL) + REREAD_SECONDS;
}

static enum hr_status ask_process(struct hr_account *account, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    if (!account->process.id)
        status =
            hr_key_process_start(&account->process, account->profile.values[HR_SETTING_PROCESS],
                                 account->environment, error);
    if (status == HR_OK)
        status = hr_key_process_poll(&account->process, &account->fresh_keys, error);
    if (status == HR_OK)
        account->keys = account->fresh_keys;
    if (status == HR_TIMEOUT)
        return status;
    /* If renewal failed or gave the same keys, this schedules another in half the time left. */
    time_t expiry = account->keys.expiry;
    time_t left = expiry - time(NULL);
    account->renew_at =
        expiry - (left < 2L * RENEWAL_LEAD_SECONDS ? left / 2 : RENEWAL_LEAD_SECONDS);
    return status;
}

static bool has_valid_keys(const struct hr_account *account)
{
    return *account->keys.id && (!account->keys.expiry || time(NULL) < account->keys.expiry);
}

enum hr_status hr_account_prepare(struct hr_account *account, struct hr_error *error)
{
    bool is_due = time(NULL) >= account->renew_at;
    if (account->source == HR_KEYS_FILES && is_due)
        reread_files(account);
    if (account->source != HR_KEYS_PROCESS ||
        (has_valid_keys(account) && (!account->keys.expiry || !is_due)))
        return HR_OK;
    enum hr_status status = ask_process(account, error);
    return has_valid_keys(account) ? HR_OK : status;
}

bool hr_account_renew(struct hr_account *account)
{
    account->renew_at = 0;
    if (account->source == HR_KEYS_PROCESS)
        account->keys.expiry = 1;
    return account->source == HR_KEYS_FILES || account->source == HR_KEYS_PROCESS;
}
