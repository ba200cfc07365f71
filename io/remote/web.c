/* The service of http:// and https://. */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/remote/match.h"
#include "io/remote/request.h"
#include "io/storage/url.h"

/* What may stand in a URL as it was typed. Spaces and other scripts' letters may not. */
#define URL_SYNTAX "!$%&'()*+,/:;=?@[]"

/* The URL as it is sent: encoded, and without its login and fragment. NULL without memory. */
static char *make_target(const char *url)
{
    int scheme_size = (int)hr_url_scheme_size(url);
    const char *host = url + scheme_size + hr_url_login_size(url);
    int host_size = (int)strcspn(host, "/?#");
    char *path = hr_url_encode(host + host_size, strcspn(host + host_size, "#"), URL_SYNTAX);
    char *target =
        path ? hr_format_text("%.*s%.*s%s", scheme_size, url, host_size, host, path) : NULL;
    free(path);
    return target;
}

static enum hr_status find(struct hr_remote *remote, const struct hr_remote_config *config,
                           const char *url, struct hr_shards *shards, struct hr_error *error)
{
    (void)config;
    char shown[PATH_MAX];
    hr_url_redact(shown, sizeof shown, url);
    if (strchr(shown, '*') || (shown[strlen(shown) - 1] == '/' && !strchr(url, '?'))) {
        hr_error_set(error, HR_INVALID,
                     "a web server cannot be listed; name the shards with braces, as in "
                     "train-{000..127}.tar");
        hr_error_locate(error, shown, -1, -1);
        return HR_INVALID;
    }
    size_t login_size = hr_url_login_size(url);
    char *login = strndup(url + hr_url_scheme_size(url), login_size ? login_size - 1 : 0);
    char *target = make_target(url);
    struct hr_server *server;
    enum hr_status status = login && target
                                ? hr_server_find(remote, &hr_service_web, target, &server, error)
                                : hr_fail_no_memory(error);
    if (status == HR_OK) {
        hr_url_decode(login, false);
        hr_url_decode(shown, false);
        status = hr_shards_add_object(
            shards, hr_object_create(remote, server, NULL, shown, target, login), error);
    }
    free(login);
    free(target);
    return status;
}

static void explain(const struct hr_request *request, struct hr_refusal *refusal,
                    struct hr_error *error)
{
    long status = request->response.status;
    refusal->has_old_keys = status == 401;
    if ((status == 401 || status == 403) && !*request->object->login)
        hr_identity_explain(request->object->server->identity, error);
}

const struct hr_service hr_service_web = {
    .scheme = "http", .provider = HR_PROVIDER_WEB, .find = find, .explain = explain};
