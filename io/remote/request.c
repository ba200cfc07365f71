/* What is sent. */
#include "io/remote/request.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/storage/url.h"

/* The first refusal is kept, so that a run of options needs one check. */
struct setting {
    const struct hr_curl *curl;
    CURL *handle;
    CURLcode result;
    struct hr_request *request;
};

#define SET(setting, option, value)                                                                \
    keep(setting, (setting)->curl->easy_setopt((setting)->handle, option, value))

static void keep(struct setting *setting, CURLcode result)
{
    if (setting->result == CURLE_OK)
        setting->result = result;
}

/* libcurl would leave it open in every program that the host starts. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)context;
    (void)purpose;
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

/* libcurl resolves such parts unless told not to. */
static bool has_dots_in_key(const struct hr_object *object)
{
    for (const char *part = object->target; object->bucket && (part = strstr(part, "/."));) {
        part += part[2] == '.' ? 3 : 2;
        if (!*part || *part == '/')
            return true;
    }
    return false;
}

static void set_basics(struct setting *setting, struct hr_request *request, const char *url)
{
    SET(setting, CURLOPT_URL, url);
    SET(setting, CURLOPT_PRIVATE, request);
    SET(setting, CURLOPT_NOSIGNAL, 1L);
    SET(setting, CURLOPT_PATH_AS_IS, (long)has_dots_in_key(request->object));
    /* HTTP/2 would put every request on one connection, whose rate is what stores limit. */
    SET(setting, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(setting, CURLOPT_BUFFERSIZE, (long)HR_RECEIVE_BUFFER_BYTES);
    SET(setting, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    SET(setting, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET(setting, CURLOPT_ERRORBUFFER, request->response.curl_error);
    SET(setting, CURLOPT_HEADERFUNCTION, hr_response_header);
    SET(setting, CURLOPT_HEADERDATA, request);
    SET(setting, CURLOPT_WRITEFUNCTION, hr_response_body);
    SET(setting, CURLOPT_WRITEDATA, request);
    SET(setting, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    /* Where it is known, it lets a name lookup that hangs be left behind. */
    (void)setting->curl->easy_setopt(setting->handle, CURLOPT_QUICK_EXIT, 1L);
}

/* With these set, libcurl does not read the environment itself. */
static void set_proxy(struct setting *setting, char *const *environment, bool is_secure)
{
    const char *proxy =
        hr_environment_get(environment, is_secure ? "https_proxy HTTPS_PROXY all_proxy ALL_PROXY"
                                                  : "http_proxy all_proxy ALL_PROXY");
    const char *exceptions = hr_environment_get(environment, "no_proxy NO_PROXY");
    SET(setting, CURLOPT_PROXY, proxy ? proxy : "");
    SET(setting, CURLOPT_NOPROXY, exceptions ? exceptions : "");
}

static void set_authorities(struct setting *setting, const struct hr_object *object)
{
    char *const *environment = object->remote->environment;
    const char *folder = hr_environment_get(environment, "SSL_CERT_DIR");
    const char *bundle =
        object->server->service == &hr_service_s3 ? object->remote->account->ca_bundle : NULL;
    if (!bundle)
        bundle = hr_environment_get(environment, "CURL_CA_BUNDLE SSL_CERT_FILE");
    if (bundle)
        SET(setting, CURLOPT_CAINFO, bundle);
    else if (setting->curl->easy_getinfo(setting->handle, CURLINFO_CAINFO, &bundle) != CURLE_OK)
        bundle = NULL;
    /* While a folder is set as well, libcurl parses the bundle anew for every connection. */
    if (folder || bundle)
        (void)setting->curl->easy_setopt(setting->handle, CURLOPT_CAPATH, folder);
}

static void add_header(void *context, const char *name, const char *value)
{
    struct setting *setting = context;
    struct hr_request *request = setting->request;
    char line[HR_AUTHORIZATION_BYTES_MAX + sizeof ": "];
    (void)snprintf(line, sizeof line, "%s: %s", name, value);
    struct curl_slist *headers = setting->curl->slist_append(request->headers, line);
    if (headers)
        request->headers = headers;
    else
        keep(setting, CURLE_OUT_OF_MEMORY);
}

/* A lookup is a GET too: a signed URL allows nothing else, and HEAD gives no reasons. */
static void set_range(struct setting *setting, struct hr_request *request)
{
    if (request->object->state == HR_OBJECT_PAGE) {
        request->first->received = 0;
        return;
    }
    if (request->omits_range)
        return;
    char range[48];
    (void)snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64,
                   request->first->offset + request->first->received, request->end_offset - 1);
    SET(setting, CURLOPT_RANGE, range);
}

bool hr_request_is_at_server(const struct hr_request *request)
{
    const struct hr_object *object = request->object;
    return !request->location ||
           hr_url_same_origin(request->location,
                              object->bucket ? object->bucket->url : object->target);
}

void hr_request_forget_location(struct hr_request *request)
{
    free(request->location);
    request->location = NULL;
    request->has_new_location = false;
}

/* The Hub may sign an address for just the range that its resolver was asked for. */
static bool asks_resolver(const struct hr_request *request, const char *url)
{
    const struct hr_object *object = request->object;
    const struct hr_service *service = object->server->service;
    return service->is_resolver && object->state == HR_OBJECT_KNOWN &&
           (!request->location || request->has_new_location) && hr_request_is_at_server(request) &&
           service->is_resolver(url);
}

/* Redirects are followed here and not by libcurl, which would send these on to other hosts. */
static enum hr_status set_credentials(struct setting *setting, const char *url,
                                      struct hr_error *error)
{
    const struct hr_request *request = setting->request;
    const struct hr_object *object = request->object;
    if (!hr_request_is_at_server(request))
        return HR_OK;
    if (!*object->login)
        return hr_identity_authorize(object->server->identity, url, request->region, add_header,
                                     setting, error);
    SET(setting, CURLOPT_USERPWD, object->login);
    return HR_OK;
}

enum hr_status hr_request_prepare(struct hr_request *request, struct hr_error *error)
{
    const struct hr_object *object = request->object;
    struct setting setting = {object->remote->curl, request->handle, CURLE_OK, request};
    setting.curl->easy_reset(request->handle);
    setting.curl->slist_free_all(request->headers);
    request->headers = NULL;
    request->response = (struct hr_response){0};
    request->has_gained = false;
    request->heard_at_ns = hr_now_ns();
    if (object->bucket)
        memcpy(request->region, object->bucket->region, sizeof request->region);

    const char *url = request->location ? request->location : request->url;
    bool is_secure = hr_url_scheme_size(url) == strlen("https://");
    set_basics(&setting, request, url);
    set_proxy(&setting, object->remote->environment, is_secure);
    if (is_secure)
        set_authorities(&setting, object);
    request->omits_range = asks_resolver(request, url);
    set_range(&setting, request);
    if (object->server->service->must_accept_gzip && object->state != HR_OBJECT_PAGE)
        add_header(&setting, "Accept-Encoding", "gzip");
    enum hr_status status = set_credentials(&setting, url, error);
    SET(&setting, CURLOPT_HTTPHEADER, request->headers);
    if (status != HR_OK || setting.result == CURLE_OK)
        return status;
    return hr_fail(error, HR_IO, "libcurl refused a setting: %s",
                   setting.curl->easy_strerror(setting.result));
}

void hr_request_return_first(struct hr_request *request, const struct hr_error *cause)
{
    struct hr_read *read = request->first;
    request->first = read->next;
    hr_remote_return(&request->traffic->outbox, read, cause);
}
