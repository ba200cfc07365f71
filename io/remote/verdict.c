/* What a try that has ended means, and how to say so without giving a secret away. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/remote/address.h"
#include "io/remote/rate_limit.h"
#include "io/storage/url.h"

#define REDIRECTS_MAX 8

static const struct {
    long status;
    const char *words;
} phrases[] = {
    {400, "Bad Request"}, {401, "Unauthorized"},        {403, "Forbidden"},
    {404, "Not Found"},   {429, "Too Many Requests"},   {500, "Internal Server Error"},
    {502, "Bad Gateway"}, {503, "Service Unavailable"}, {504, "Gateway Timeout"},
};

/* A refusal is flat XML, and may be cut short, so it needs no parser. */
void hr_copy_element(const char *xml, const char *tag, char *text, size_t capacity)
{
    const char *start = strstr(xml, tag);
    start = start ? start + strlen(tag) : "";
    size_t size = strcspn(start, "<");
    (void)snprintf(text, capacity, "%.*s", start[size] && size < capacity ? (int)size : 0, start);
}

static bool may_pass(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

static void word_status(const struct hr_request *request, struct hr_error *error)
{
    const struct hr_response *response = &request->response;
    bool may_quote = hr_url_is_plain_name(response->code, strlen(response->code)) &&
                     !hr_identity_is_quoted(request->object->server->identity, response->code);
    const char *words = may_quote ? response->code : "";
    for (size_t i = 0; !*words && i < HR_COUNT_OF(phrases); i++)
        words = phrases[i].status == response->status ? phrases[i].words : "";
    hr_error_set(error, HR_IO, "the server answered %ld%s%s", response->status, *words ? " " : "",
                 words);
}

static enum hr_verdict judge_refusal(struct hr_request *request, struct hr_error *error)
{
    struct hr_object *object = request->object;
    struct hr_server *server = object->server;
    struct hr_response *response = &request->response;
    bool is_at_server = hr_request_is_at_server(request);
    if (!*response->code)
        hr_copy_element(response->body, "<Code>", response->code, sizeof response->code);
    word_status(request, error);
    if (response->status == 429 && response->limited_for_ns && is_at_server)
        return hr_rate_limit_begin(object, response->limited_for_ns, error) ? HR_VERDICT_AGAIN
                                                                            : HR_VERDICT_HOPELESS;
    response->retry_after_ns = hr_max(response->retry_after_ns, response->limited_for_ns);

    bool is_missing = response->status == 404 || response->status == 410;
    struct hr_refusal refusal = {.status = is_missing ? HR_NOT_FOUND : HR_IO,
                                 .may_be_absent = is_missing,
                                 .may_pass = may_pass(response->status)};
    server->service->explain(request, &refusal, error);
    error->status = refusal.status;
    object->may_be_absent = refusal.may_be_absent;
    if (refusal.may_pass)
        return HR_VERDICT_PASSING;
    bool may_have_expired = request->location && object->state == HR_OBJECT_KNOWN &&
                            !(is_at_server && request->has_new_location);
    if (may_have_expired) {
        request->redirects = 0;
        return hr_address_drop(request) ? HR_VERDICT_AGAIN : HR_VERDICT_FINAL;
    }
    return refusal.has_old_keys && is_at_server &&
                   hr_identity_renew(server->identity, request->keys_serial)
               ? HR_VERDICT_UNREACHED
               : HR_VERDICT_FINAL;
}

static enum hr_verdict follow(struct hr_request *request, const char *location,
                              struct hr_error *error)
{
    const char *from = request->location ? request->location : request->url;
    if (!hr_url_is_web(location) || hr_url_scheme_size(location) < hr_url_scheme_size(from)) {
        hr_error_set(error, HR_IO, "the server redirects to a URL that is not https://");
        return HR_VERDICT_FINAL;
    }
    free(request->location);
    /* libcurl spells the user and password of this try into it. */
    int scheme_size = (int)hr_url_scheme_size(location);
    request->location = hr_format_text("%.*s%s", scheme_size, location,
                                       location + scheme_size + hr_url_login_size(location));
    request->has_new_location = true;
    if (request->location)
        return HR_VERDICT_AGAIN;
    (void)hr_fail_no_memory(error);
    return HR_VERDICT_FINAL;
}

static bool names_other_region(struct hr_request *request)
{
    struct hr_response *response = &request->response;
    /* The refusal of a signature for another region may name the right one only in its body. */
    if (!*response->region)
        hr_copy_element(response->body, "<Region>", response->region, sizeof response->region);
    return request->object->server->service->move && !request->location &&
           hr_url_is_plain_name(response->region, strlen(response->region)) &&
           strcmp(response->region, request->region) != 0;
}

static enum hr_verdict judge_status(struct hr_request *request, struct hr_error *error)
{
    struct hr_object *object = request->object;
    const char *location = NULL;
    object->remote->curl->easy_getinfo(request->handle, CURLINFO_REDIRECT_URL, &location);
    bool has_moved = names_other_region(request);
    bool serves_itself = request->omits_range && request->response.status == 200;
    if (!location && !has_moved && !serves_itself)
        return judge_refusal(request, error);
    if (++request->redirects > REDIRECTS_MAX) {
        hr_error_set(error, HR_IO, "the server redirects more than %d times", REDIRECTS_MAX);
        return HR_VERDICT_FINAL;
    }
    if (serves_itself) {
        if (!request->location)
            request->location = strdup(request->url);
        hr_address_keep(request, request->location);
        return HR_VERDICT_AGAIN;
    }
    if (!has_moved)
        return follow(request, location, error);
    if (object->server->service->move(object->remote, object->bucket, request->response.region))
        return HR_VERDICT_AGAIN;
    (void)hr_fail_no_memory(error);
    return HR_VERDICT_FINAL;
}

static enum hr_verdict judge_connection(const struct hr_request *request, CURLcode result,
                                        struct hr_error *error)
{
    /* What libcurl says of a bad proxy quotes its address, password and all. */
    const char *detail = request->response.curl_error;
    if (!*detail || strchr(detail, '@'))
        detail = request->object->remote->curl->easy_strerror(result);
    hr_error_set(error, HR_IO, "%s", result == CURLE_OK ? "the answer was cut short" : detail);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        hr_error_append(error, "; to trust another authority, name its certificate in %s",
                        request->object->server->service == &hr_service_s3 ? "AWS_CA_BUNDLE"
                                                                           : "SSL_CERT_FILE");
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE ||
        result == CURLE_URL_MALFORMAT || result == CURLE_UNSUPPORTED_PROTOCOL ||
        result == CURLE_BAD_FUNCTION_ARGUMENT)
        return HR_VERDICT_FINAL;
    return request->response.status ? HR_VERDICT_PASSING : HR_VERDICT_UNREACHED;
}

enum hr_verdict hr_request_judge(struct hr_request *request, CURLcode result,
                                 struct hr_error *error)
{
    const struct hr_response *response = &request->response;
    hr_response_begin(request);
    if (response->status >= 200 && response->status < 400 && hr_request_is_at_server(request))
        request->object->server->limits_in_a_row = 0;
    if (response->fault) {
        hr_error_set(error, HR_IO, "%s", response->fault);
        return HR_VERDICT_FINAL;
    }
    if (response->is_accepted && result == CURLE_OK && request->first &&
        request->object->state == HR_OBJECT_PAGE) {
        request->has_gained = true;
        hr_request_return_first(request, NULL);
    }
    if (!request->first)
        return HR_VERDICT_DONE;
    if (!response->is_accepted && response->status >= 200)
        return judge_status(request, error);
    return result == CURLE_OK && request->has_gained ? HR_VERDICT_AGAIN
                                                     : judge_connection(request, result, error);
}
