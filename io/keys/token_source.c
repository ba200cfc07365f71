/* The sources of bearer tokens: for Google, the Hub and web servers. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "io/keys/settings.h"
#include "io/keys/source.h"
#include "io/storage/url.h"

#define COMMANDS "HEADRACE_TOKEN_COMMANDS"
#define BLANKS " \t\r\n"

enum { SERVER_BYTES = 512 };

/* Drop a last slash and the scheme's own port. */
static void copy_server(char server[SERVER_BYTES], const char *text, size_t size)
{
    (void)snprintf(server, SERVER_BYTES, "%.*s", (int)size, text);
    char *host = server + hr_url_scheme_size(server);
    size_t host_size = strlen(host);
    while (host_size && strchr("/" BLANKS, host[host_size - 1]))
        host[--host_size] = '\0';
    char *port = strrchr(host, ':');
    if (port && strcmp(port, strncasecmp(server, "https:", 6) == 0 ? ":443" : ":80") == 0)
        *port = '\0';
}

static bool is_server(const char *server)
{
    const char *host = server + hr_url_scheme_size(server);
    return strcasecmp(server, "gs://") == 0 || strcasecmp(server, "hf://") == 0 ||
           (hr_url_is_web(server) && *host && !strpbrk(host, "/@?#*" BLANKS));
}

/* Each line is SERVER=COMMAND. None is quoted in a message, since it may hold a token. */
static enum hr_status find_command(const char *lines, const char *origin, char **command,
                                   struct hr_error *error)
{
    char wanted[SERVER_BYTES];
    copy_server(wanted, origin, strlen(origin));
    for (size_t size; *(lines += strspn(lines, BLANKS)); lines += size) {
        size = strcspn(lines, "\r\n");
        size_t server_size = strcspn(lines, "=\r\n");
        const char *start = lines + server_size + (server_size < size);
        start += strspn(start, " \t");
        char server[SERVER_BYTES];
        copy_server(server, lines, server_size);
        if (start == lines + size || !is_server(server))
            return hr_fail(error, HR_INVALID,
                           "each line of " COMMANDS " must be SERVER=COMMAND, where SERVER is "
                           "gs://, hf:// or https://HOST with no path");
        if (*command || strcasecmp(server, wanted) != 0)
            continue;
        *command = strndup(start, (size_t)(lines + size - start));
        if (!*command)
            return hr_fail_no_memory(error);
    }
    return HR_OK;
}

static bool is_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

/* These files hold a private key or a refresh token, and not a token that can be sent. */
static enum hr_status refuse_google_files(char *const *environment, struct hr_key_source *source,
                                          struct hr_error *error)
{
    char folder[PATH_MAX];
    char path[PATH_MAX + 64];
    hr_environment_path(environment, "CLOUDSDK_CONFIG", "~/.config/gcloud", folder);
    (void)snprintf(path, sizeof path, "%s/application_default_credentials.json", folder);
    bool is_named = hr_environment_get(environment, "GOOGLE_APPLICATION_CREDENTIALS");
    if (!is_named && !is_file(path))
        return HR_OK;
    (void)snprintf(source->needs_sdk, sizeof source->needs_sdk, "%s",
                   is_named ? "GOOGLE_APPLICATION_CREDENTIALS names a file of credentials"
                            : "gcloud has left application default credentials");
    return hr_fail(error, HR_UNSUPPORTED,
                   "%s, which takes Google's SDK. In Python, install google-auth and requests. "
                   "Elsewhere, set " COMMANDS "='gs://=gcloud auth application-default "
                   "print-access-token'. For a public bucket, set it to gs://=anonymous",
                   source->needs_sdk);
}

/* Blank text gives no token, and is no failure. */
static enum hr_status take_token(struct hr_key_source *source, enum hr_key_source_kind kind,
                                 const char *text, struct hr_error *error)
{
    if (!text[strspn(text, BLANKS)])
        return HR_OK;
    source->kind = kind;
    if (hr_keys_set_token(&source->keys, text))
        return HR_OK;
    return hr_fail(error, HR_INVALID, "%s must hold a token and nothing else", source->name);
}

static enum hr_status read_token_file(const char *path, struct hr_key_source *source,
                                      struct hr_error *error)
{
    if (!is_file(path))
        return HR_OK;
    FILE *file = fopen(path, "re");
    if (!file)
        return hr_fail_system(error, errno, "open", path);
    char text[sizeof source->keys.token + 1];
    size_t size = fread(text, 1, sizeof text - 1, file);
    text[size] = '\0';
    (void)snprintf(source->name, sizeof source->name, "the file %.240s", path);
    enum hr_status status =
        ferror(file)
            ? hr_fail_system(error, errno, "read", path)
            : take_token(source, HR_KEYS_FILES, text + hr_bom_bytes((uint8_t *)text, size), error);
    (void)fclose(file);
    return status;
}

/* In the order of huggingface_hub. */
static enum hr_status find_hub_token(char *const *environment, struct hr_key_source *source,
                                     struct hr_error *error)
{
    if (hr_means_yes(hr_environment_get(environment, "HF_HUB_DISABLE_IMPLICIT_TOKEN")))
        return HR_OK;
    if (hr_environment_get(environment, "HF_OIDC_RESOURCE")) {
        (void)snprintf(source->needs_sdk, sizeof source->needs_sdk, "HF_OIDC_RESOURCE is set");
        return hr_fail(error, HR_UNSUPPORTED,
                       "%s, which takes huggingface_hub. In Python, give credentials={\"hf://\": "
                       "huggingface_hub.get_token}. Elsewhere, set " COMMANDS
                       "='hf://=hf auth token'",
                       source->needs_sdk);
    }
    const char *variable =
        hr_environment_get(environment, "HF_TOKEN") ? "HF_TOKEN" : "HUGGING_FACE_HUB_TOKEN";
    const char *token = hr_environment_get(environment, variable);
    (void)snprintf(source->name, sizeof source->name, "%s", variable);
    enum hr_status status = take_token(source, HR_KEYS_VARIABLES, token ? token : "", error);
    if (source->kind != HR_KEYS_NONE)
        return status;
    const char *usual = "~/.cache/huggingface/token";
    char folder[PATH_MAX];
    char in_folder[PATH_MAX + 32];
    char path[PATH_MAX];
    hr_environment_path(environment, "HF_HOME XDG_CACHE_HOME", "", folder);
    (void)snprintf(in_folder, sizeof in_folder, "%s%s/token", folder,
                   hr_environment_get(environment, "HF_HOME") ? "" : "/huggingface");
    hr_environment_path(environment, "HF_TOKEN_PATH", *folder ? in_folder : usual, path);
    return read_token_file(path, source, error);
}

enum hr_status hr_find_token(char *const *environment, enum hr_provider provider,
                             const char *origin, struct hr_key_source *source,
                             struct hr_error *error)
{
    const char *server = provider == HR_PROVIDER_GOOGLE ? "gs://"
                         : provider == HR_PROVIDER_HUB  ? "hf://"
                                                        : origin;
    const char *lines = hr_environment_get(environment, COMMANDS);
    enum hr_status status = lines ? find_command(lines, server, &source->command, error) : HR_OK;
    if (status != HR_OK || (source->command && strcmp(source->command, "anonymous") == 0))
        return status;
    if (source->command) {
        source->kind = HR_KEYS_PROCESS;
        (void)snprintf(source->name, sizeof source->name, "the command for %s in " COMMANDS,
                       server);
        return HR_OK;
    }
    if (provider == HR_PROVIDER_GOOGLE)
        return refuse_google_files(environment, source, error);
    return provider == HR_PROVIDER_HUB ? find_hub_token(environment, source, error) : HR_OK;
}

/* host is filled without brackets or a port. The URL may lack its scheme, as a proxy's does. */
static bool is_loopback(const char *url, char host[SERVER_BYTES])
{
    const char *start = url + hr_url_scheme_size(url);
    const char *login_end = strrchr(start, '@');
    start = login_end ? login_end + 1 : start;
    bool is_bracketed = *start == '[';
    start += is_bracketed;
    (void)snprintf(host, SERVER_BYTES, "%.*s", (int)strcspn(start, is_bracketed ? "]" : ":/"),
                   start);
    uint8_t address[4];
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, address) == 1 && address[0] == 127);
}

static bool lists_host(const char *list, const char *host)
{
    for (size_t size; *(list += strspn(list, ", ")); list += size) {
        size = strcspn(list, ", ");
        if (size == strlen(host) && strncasecmp(list, host, size) == 0)
            return true;
    }
    return false;
}

bool hr_origin_keeps_secrets(char *const *environment, const char *origin)
{
    if (strncasecmp(origin, "https://", strlen("https://")) == 0)
        return true;
    char host[SERVER_BYTES];
    if (!is_loopback(origin, host))
        return false;
    /* A proxy would be sent the request as it is. */
    const char *proxy = hr_environment_get(environment, "http_proxy all_proxy ALL_PROXY");
    const char *exceptions = hr_environment_get(environment, "no_proxy NO_PROXY");
    return !proxy ||
           (exceptions && (strcmp(exceptions, "*") == 0 || lists_host(exceptions, host))) ||
           is_loopback(proxy, host);
}
