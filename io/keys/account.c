#include "io/keys/account.h"

#include <stdio.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/storage/url.h"

static const char *choose(const struct hr_account *account, char *const *environment,
                          const char *variables, enum hr_setting setting)
{
    const char *value = hr_environment_get(environment, variables);
    return value ? value : account->profile.values[setting];
}

static enum hr_status find_place(struct hr_account *account, const struct hr_keys_config *config,
                                 char *const *environment, struct hr_error *error)
{
    const char *endpoint = choose(account, environment, "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL",
                                  HR_SETTING_S3_ENDPOINT);
    const char *region =
        config->aws_region
            ? config->aws_region
            : choose(account, environment, "AWS_REGION AWS_DEFAULT_REGION", HR_SETTING_REGION);
    const char *addressing = account->profile.values[HR_SETTING_ADDRESSING];
    account->endpoint = endpoint ? endpoint : account->profile.values[HR_SETTING_ENDPOINT];
    account->region = region ? region : "us-east-1";
    account->ca_bundle = choose(account, environment, "AWS_CA_BUNDLE", HR_SETTING_CA_BUNDLE);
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

enum hr_status hr_account_open(struct hr_account *account, const struct hr_keys_config *config,
                               char *const *environment, struct hr_error *error)
{
    enum hr_status status = hr_profile_read(environment, &account->profile, error);
    if (status == HR_OK && account->profile.is_missing)
        return hr_fail(error, HR_INVALID,
                       "AWS_PROFILE names \"%s\", which neither the AWS config file nor the "
                       "credentials file has",
                       account->profile.name);
    return status == HR_OK ? find_place(account, config, environment, error) : status;
}

void hr_account_close(struct hr_account *account)
{
    hr_profile_free(&account->profile);
}

char *hr_url_of_bucket(const char *endpoint, bool virtual_host, const char *region,
                       const char *bucket)
{
    char amazon[128];
    if (!endpoint) {
        (void)snprintf(amazon, sizeof amazon, "https://s3.%s.amazonaws.com%s", region,
                       strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
        endpoint = amazon;
        /* Amazon's certificate covers one label before its own name. */
        virtual_host = !bucket[strspn(bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")];
    }
    int scheme_size = (int)hr_url_scheme_size(endpoint);
    const char *host = endpoint + scheme_size;
    int host_size = (int)strlen(host);
    while (host_size && host[host_size - 1] == '/')
        host_size--;
    char *url;
    int size = virtual_host
                   ? asprintf(&url, "%.*s%s.%.*s", scheme_size, endpoint, bucket, host_size, host)
                   : asprintf(&url, "%.*s/%s", scheme_size + host_size, endpoint, bucket);
    return size < 0 ? NULL : url;
}
