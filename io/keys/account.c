#include "io/keys/account.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/storage/url.h"

/* Amazon's partitions, by how their regions' names start. The last takes the rest. */
static const struct {
    const char *prefix;
    const char *domain;
} partitions[] = {
    {"cn-", "amazonaws.com.cn"},   {"eusc-", "amazonaws.eu"},      {"us-iso-", "c2s.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov"}, {"eu-isoe-", "cloud.adc-e.uk"}, {"us-isof-", "csp.hci.ic.gov"},
    {"", "amazonaws.com"},
};

static const char *choose(const struct hr_account *account, char *const *environment,
                          const char *variables, enum hr_setting setting)
{
    const char *value = hr_environment_get(environment, variables);
    return value ? value : hr_profile_get(&account->profile, setting);
}

static enum hr_status find_endpoint(struct hr_account *account, char *const *environment,
                                    struct hr_error *error)
{
    const struct hr_profile *profile = &account->profile;
    const char *ignores = choose(account, environment, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                                 HR_SETTING_IGNORES_ENDPOINTS);
    if (ignores && strcasecmp(ignores, "true") == 0)
        return HR_OK;
    const char *const endpoints[] = {
        hr_environment_get(environment, "AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL"),
        profile->services.values[HR_SETTING_S3_ENDPOINT],
        hr_profile_get(profile, HR_SETTING_S3_ENDPOINT),
        hr_profile_get(profile, HR_SETTING_ENDPOINT),
    };
    const char *services = hr_profile_get(profile, HR_SETTING_SERVICES);
    if (!endpoints[0] && services && !profile->services.exists)
        return hr_fail(error, HR_INVALID,
                       "the profile \"%s\" names [services %s], which the AWS config file lacks",
                       profile->name, services);
    for (size_t i = 0; !account->endpoint && i < HR_COUNT_OF(endpoints); i++)
        account->endpoint = endpoints[i];
    if (account->endpoint &&
        (!hr_url_is_web(account->endpoint) || strpbrk(account->endpoint, "@?#\r\n")))
        return hr_fail(error, HR_INVALID,
                       "the endpoint (AWS_ENDPOINT_URL, or endpoint_url in a profile) must start "
                       "with https:// or http://, and have no login or query");
    return HR_OK;
}

enum hr_status hr_account_open(struct hr_account *account, const struct hr_keys_config *config,
                               char *const *environment, struct hr_error *error)
{
    *account = (struct hr_account){.region = config->aws_region};
    enum hr_status status =
        hr_profile_read(environment, config->aws_profile, &account->profile, error);
    if (status != HR_OK)
        return status;
    if (!account->region)
        account->region =
            choose(account, environment, "AWS_REGION AWS_DEFAULT_REGION", HR_SETTING_REGION);
    if (!account->region)
        account->region = "us-east-1";
    const char *addressing = hr_profile_get(&account->profile, HR_SETTING_ADDRESSING);
    account->virtual_host = addressing && strcmp(addressing, "virtual") == 0;
    account->ca_bundle = choose(account, environment, "AWS_CA_BUNDLE", HR_SETTING_CA_BUNDLE);
    size_t size = strlen(account->region);
    /* An indented line in a file joins the value above it, and may be a key. */
    int shown = (int)strcspn(account->region, "\n");
    if (!hr_url_is_plain_name(account->region, size) || size > 63)
        return hr_fail(error, HR_INVALID, "\"%.*s\"%s is not the name of a region", shown,
                       account->region,
                       account->region[shown] ? " with the indented line after it" : "");
    return find_endpoint(account, environment, error);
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
        size_t i = 0;
        while (strncmp(region, partitions[i].prefix, strlen(partitions[i].prefix)) != 0)
            i++;
        (void)snprintf(amazon, sizeof amazon, "https://s3.%s.%s", region, partitions[i].domain);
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
