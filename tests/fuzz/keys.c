/*
 * The environment and the files that say where keys come from, and the signing of a URL. An input
 * has a provider's byte, a line with a URL, and then parts: lines of variables, the AWS config
 * file, and a file that serves as the AWS credentials and as the Hub's token. No command is run.
 */
#include <string.h>

#include "io/keys/account.h"
#include "io/keys/sigv4.h"
#include "io/keys/source.h"
#include "tests/fuzz/fuzz.h"

/* The first of a name counts, so these keep an input's own paths from being opened. */
static char *const places[] = {"AWS_CONFIG_FILE=config", "AWS_SHARED_CREDENTIALS_FILE=secrets",
                               "HF_TOKEN_PATH=secrets", "CLOUDSDK_CONFIG=.", "HOME=."};

enum { VARIABLES_MAX = 16 };

static void check_header(void *context, const char *name, const char *value)
{
    (void)context;
    require(strlen(name) + strlen(value) <= HR_AUTHORIZATION_BYTES_MAX && !strchr(value, '\n'));
}

static void use_aws(char *const *environment, const char *url, struct hr_key_source *source)
{
    struct hr_account account;
    if (accepted(hr_account_open(&account, &(struct hr_keys_config){0}, environment, &cause))) {
        free(hr_url_of_bucket(account.endpoint, account.virtual_host, account.region, "bucket"));
        struct hr_sigv4_request request = {.url = url, .region = account.region};
        if (accepted(hr_find_aws_keys(environment, NULL, source, &cause)) && *source->keys.id)
            (void)accepted(hr_sigv4_sign(&request, &source->keys, check_header, NULL, &cause));
    }
    hr_account_close(&account);
}

void fuzz_keys(struct hr_bytes input)
{
    enum hr_provider provider = take_byte(&input) % (HR_PROVIDER_WEB + 1);
    char *url = take_line(&input);
    struct hr_bytes lines = take_part(&input);
    char *environment[VARIABLES_MAX + 1] = {0};
    memcpy(environment, places, sizeof places);
    size_t count = HR_COUNT_OF(places);
    for (; lines.size && count < VARIABLES_MAX; count++)
        environment[count] = take_line(&lines);
    store_file("config", take_part(&input));
    store_file("secrets", input);

    static struct hr_key_source source;
    source = (struct hr_key_source){0};
    if (provider == HR_PROVIDER_AWS)
        use_aws(environment, url, &source);
    else if (accepted(hr_find_token(environment, provider, url, &source, &cause)))
        require(!strpbrk(source.keys.token, " \r\n") &&
                (source.kind != HR_KEYS_PROCESS || *source.command));
    (void)hr_origin_keeps_secrets(environment, url);
    char path[PATH_MAX];
    hr_environment_path(environment, "HF_HOME", url, path);

    free(source.command);
    while (count > HR_COUNT_OF(places))
        free(environment[--count]);
    free(url);
}
