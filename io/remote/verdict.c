/* What a try that has ended means, and how to say so without giving a secret away. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/remote/request.h"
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
static void copy_element(const char *xml, const char *tag, char *text, size_t capacity)
{
    const char *start = strstr(xml, tag);
    start = start ? start + strlen(tag) : "";
    size_t size = strcspn(start, "<");
    (void)snprintf(text, capacity, "%.*s", start[size] && size < capacity ? (int)size : 0, start);
}

static void add_bucket_advice(const struct hr_request *request, const char *code,
                              struct hr_error *error)
{
    const struct hr_identity *identity = request->object->remote->identity;
    long status = request->response.status;
    char message[400];
    copy_element(request->response.body, "<Message>", message, sizeof message);
    size_t size = strlen(message);
    if (size && !request->location && !hr_identity_is_quoted(identity, message))
        hr_error_append(error, ": %.*s", (int)size - (message[size - 1] == '.'), message);
    if (status != 401 && status != 403 && !strstr(code, "Token"))
        return;
    if (strcmp(code, "SignatureDoesNotMatch") == 0 && request->object->state == HR_OBJECT_PAGE &&
        strstr(request->object->target, "%2B") &&
        hr_curl_missigns_plus(request->object->remote->curl))
        hr_error_append(error, "; this libcurl may sign a '+' in a listing wrongly, so name the "
                               "shards with braces");
    if (request->object->may_be_absent && request->object->state == HR_OBJECT_UNSEEN)
        hr_error_append(error, "; without the right to list, a missing key gets this answer too");
    hr_identity_explain(identity, error);
}

static enum hr_verdict judge_refusal(const struct hr_request *request, struct hr_error *error)
{
    struct hr_object *object = request->object;
    long status = request->response.status;
    char code[48];
    copy_element(request->response.body, "<Code>", code, sizeof code);
    bool leaks = object->bucket && hr_identity_is_quoted(object->remote->identity, code);
    const char *words = !leaks && hr_url_is_plain_name(code, strlen(code)) ? code : "";
    for (size_t i = 0; !*words && i < HR_COUNT_OF(phrases); i++)
        words = phrases[i].status == status ? phrases[i].words : "";
    hr_error_set(error, status == 404 || status == 410 ? HR_NOT_FOUND : HR_IO,
                 "the server answered %ld%s%s", status, *words ? " " : "", words);
    /* S3 tells only those who may list the whole bucket that a key is missing. */
    object->may_be_absent = status == 404 || status == 410 || strcmp(code, "AccessDenied") == 0;
    if (object->bucket)
        add_bucket_advice(request, code, error);
    if (status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505) ||
        strcmp(code, "RequestTimeout") == 0)
        return HR_VERDICT_PASSING;
    bool has_expired =
        strcmp(code, "ExpiredToken") == 0 || strcmp(code, "TokenRefreshRequired") == 0;
    return has_expired && object->bucket &&
                   hr_identity_renew(object->remote->identity, request->keys_serial)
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
    /* libcurl spells the user and password of this try into it, and those may be the keys. */
    int scheme_size = (int)hr_url_scheme_size(location);
    if (asprintf(&request->location, "%.*s%s", scheme_size, location,
                 location + scheme_size + hr_url_login_size(location)) >= 0)
        return HR_VERDICT_AGAIN;
    request->location = NULL;
    (void)hr_fail_no_memory(error);
    return HR_VERDICT_FINAL;
}

static enum hr_verdict judge_status(struct hr_request *request, struct hr_error *error)
{
    struct hr_response *response = &request->response;
    struct hr_bucket *bucket = request->object->bucket;
    const char *location = NULL;
    request->object->remote->curl->easy_getinfo(request->handle, CURLINFO_REDIRECT_URL, &location);
    /* The refusal of a signature for another region may name the right one only in its body. */
    if (!*response->region)
        copy_element(response->body, "<Region>", response->region, sizeof response->region);
    bool has_moved = bucket && !request->location &&
                     hr_url_is_plain_name(response->region, strlen(response->region)) &&
                     strcmp(response->region, request->region) != 0;
    if (!location && !has_moved)
        return judge_refusal(request, error);
    if (++request->redirects > REDIRECTS_MAX) {
        hr_error_set(error, HR_IO, "the server redirects more than %d times", REDIRECTS_MAX);
        return HR_VERDICT_FINAL;
    }
    if (!has_moved)
        return follow(request, location, error);
    memcpy(bucket->region, response->region, sizeof bucket->region);
    return HR_VERDICT_AGAIN;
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
                        request->object->bucket ? "AWS_CA_BUNDLE" : "SSL_CERT_FILE");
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
