/* The services of s3:// and gs://. Google's XML API is S3's, with tokens in place of signatures. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/remote/listing.h"
#include "io/remote/match.h"
#include "io/remote/request.h"
#include "io/storage/url.h"

typedef enum hr_status bucket_opener(struct hr_remote *remote, const char *name, size_t size,
                                     struct hr_bucket **bucket, struct hr_error *error);

static enum hr_status find_with(bucket_opener *open, struct hr_remote *remote, const char *url,
                                struct hr_shards *shards, struct hr_error *error)
{
    const char *name = url + hr_url_scheme_size(url);
    size_t size = strcspn(name, "/");
    const char *key = name + size + (name[size] == '/');
    struct hr_bucket *bucket;
    enum hr_status status =
        hr_url_is_plain_name(name, size)
            ? open(remote, name, size, &bucket, error)
            : hr_fail(error, HR_INVALID,
                      "a bucket's name has only letters, digits, dots, hyphens and underscores");
    if (status != HR_OK) {
        char shown[PATH_MAX];
        hr_url_redact(shown, sizeof shown, url);
        hr_error_locate(error, shown, -1, -1);
        return status;
    }
    if (hr_key_is_pattern(key))
        return hr_bucket_match(remote, bucket, key, shards, error);
    return hr_shards_add_object(shards, hr_bucket_object(remote, bucket, key), error);
}

static void explain(const struct hr_request *request, struct hr_refusal *refusal,
                    struct hr_error *error)
{
    const struct hr_object *object = request->object;
    const struct hr_identity *identity = object->server->identity;
    const struct hr_response *response = &request->response;
    char message[400];
    hr_copy_element(response->body, "<Message>", message, sizeof message);
    size_t size = strlen(message);
    if (size && !request->location && !hr_identity_is_quoted(identity, message))
        hr_error_append(error, ": %.*s", (int)size - (message[size - 1] == '.'), message);
    /* Only those who may list the whole bucket are told that a key is missing. */
    refusal->may_be_absent |= strcmp(response->code, "AccessDenied") == 0;
    refusal->may_pass |= strcmp(response->code, "RequestTimeout") == 0;
    refusal->has_old_keys = response->status == 401 ||
                            strcmp(response->code, "ExpiredToken") == 0 ||
                            strcmp(response->code, "TokenRefreshRequired") == 0;
    if (response->status == 404 && object->version.pin)
        hr_error_append(error, "; it was replaced or deleted since it was listed, and the bucket "
                               "does not keep old generations");
    if (response->status != 401 && response->status != 403 && !strstr(response->code, "Token"))
        return;
    if (refusal->may_be_absent && object->state == HR_OBJECT_UNSEEN)
        hr_error_append(error, "; without the right to list, a missing key gets this answer too");
    hr_identity_explain(identity, error);
}

/* ---- S3 ---- */

static bool move(const struct hr_remote *remote, struct hr_bucket *bucket, const char *region)
{
    const char *start = bucket->root + hr_url_scheme_size(bucket->root);
    char *name = strndup(start, strlen(start) - 1);
    char *url = name ? hr_url_of_bucket(remote->account->endpoint, remote->account->virtual_host,
                                        region, name)
                     : NULL;
    free(name);
    if (!url)
        return false;
    free(bucket->url);
    bucket->url = url;
    (void)snprintf(bucket->region, sizeof bucket->region, "%s", region);
    return true;
}

static enum hr_status open_at_amazon(struct hr_remote *remote, const char *name, size_t size,
                                     struct hr_bucket **bucket, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    if (!remote->account) {
        remote->account = calloc(1, sizeof *remote->account);
        status = remote->account ? hr_account_open(remote->account, &remote->config.keys,
                                                   remote->environment, error)
                                 : hr_fail_no_memory(error);
    }
    struct hr_server *server;
    if (status == HR_OK)
        status = hr_server_find(remote, &hr_service_s3, "", &server, error);
    if (status == HR_OK)
        status = hr_bucket_find(remote, server, name, size, bucket, error);
    if (status != HR_OK || (*bucket)->is_open)
        return status;
    (*bucket)->is_open = true;
    return move(remote, *bucket, remote->account->region) ? HR_OK : hr_fail_no_memory(error);
}

static enum hr_status find_at_amazon(struct hr_remote *remote,
                                     const struct hr_remote_config *config, const char *url,
                                     struct hr_shards *shards, struct hr_error *error)
{
    (void)config;
    return find_with(open_at_amazon, remote, url, shards, error);
}

const struct hr_service hr_service_s3 = {.scheme = "s3://",
                                         .provider = HR_PROVIDER_AWS,
                                         .find = find_at_amazon,
                                         .explain = explain,
                                         .list = hr_list_xml,
                                         .move = move};

/* ---- Google Cloud Storage ---- */

static enum hr_status open_at_google(struct hr_remote *remote, const char *name, size_t size,
                                     struct hr_bucket **bucket, struct hr_error *error)
{
    const char *endpoint;
    int endpoint_size;
    struct hr_server *server;
    enum hr_status status =
        hr_endpoint_find(remote, "STORAGE_EMULATOR_HOST", "https://storage.googleapis.com",
                         &endpoint, &endpoint_size, error);
    if (status == HR_OK)
        status = hr_server_find(remote, &hr_service_google, endpoint, &server, error);
    if (status == HR_OK)
        status = hr_bucket_find(remote, server, name, size, bucket, error);
    if (status != HR_OK || (*bucket)->is_open)
        return status;
    (*bucket)->is_open = true;
    (*bucket)->url = hr_format_text("%.*s/%.*s", endpoint_size, endpoint, (int)size, name);
    return (*bucket)->url ? HR_OK : hr_fail_no_memory(error);
}

static enum hr_status find_at_google(struct hr_remote *remote,
                                     const struct hr_remote_config *config, const char *url,
                                     struct hr_shards *shards, struct hr_error *error)
{
    (void)config;
    return find_with(open_at_google, remote, url, shards, error);
}

const struct hr_service hr_service_google = {.scheme = "gs://",
                                             .provider = HR_PROVIDER_GOOGLE,
                                             .has_generations = true,
                                             .must_accept_gzip = true,
                                             .find = find_at_google,
                                             .explain = explain,
                                             .list = hr_list_xml};
