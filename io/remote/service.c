#include "io/remote/service.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/remote/object.h"
#include "io/storage/url.h"

enum hr_status hr_server_find(struct hr_remote *remote, const struct hr_service *service,
                              const char *url, struct hr_server **server, struct hr_error *error)
{
    for (*server = remote->servers; *server; *server = (*server)->next) {
        if ((*server)->service == service && hr_url_same_origin((*server)->origin, url))
            return HR_OK;
    }
    size_t size = hr_url_origin_size(url);
    struct hr_server *made = calloc(1, sizeof *made + size + 1);
    if (!made)
        return hr_fail_no_memory(error);
    memcpy(made->origin, url, size);
    enum hr_status status =
        hr_identity_open(service->provider, size ? made->origin : NULL, &remote->config.keys,
                         remote->environment, &made->identity, error);
    if (status != HR_OK) {
        free(made);
        return status;
    }
    made->service = service;
    made->next = remote->servers;
    *server = remote->servers = made;
    return HR_OK;
}

enum hr_status hr_bucket_find(struct hr_remote *remote, struct hr_server *server, const char *name,
                              size_t size, struct hr_bucket **bucket, struct hr_error *error)
{
    size_t capacity = strlen(server->service->scheme) + size + sizeof "/";
    struct hr_bucket *made = calloc(1, sizeof *made + capacity);
    if (!made)
        return hr_fail_no_memory(error);
    (void)snprintf(made->root, capacity, "%s%.*s/", server->service->scheme, (int)size, name);
    for (*bucket = remote->buckets; *bucket; *bucket = (*bucket)->next) {
        if (strcmp((*bucket)->root, made->root) == 0) {
            free(made);
            return HR_OK;
        }
    }
    made->server = server;
    made->next = remote->buckets;
    *bucket = remote->buckets = made;
    return HR_OK;
}

enum hr_status hr_endpoint_find(const struct hr_remote *remote, const char *variable,
                                const char *usual, const char **endpoint, int *size,
                                struct hr_error *error)
{
    const char *chosen = hr_environment_get(remote->environment, variable);
    *endpoint = chosen ? chosen : usual;
    if (!hr_url_is_web(*endpoint) || strpbrk(*endpoint, "@?#"))
        return hr_fail(error, HR_INVALID,
                       "%s must start with https:// or http://, and have no login or query",
                       variable);
    for (*size = (int)strlen(*endpoint); (*endpoint)[*size - 1] == '/';)
        --*size;
    return HR_OK;
}

void hr_servers_free(struct hr_remote *remote)
{
    for (struct hr_bucket *next, *bucket = remote->buckets; bucket; bucket = next) {
        next = bucket->next;
        if (bucket->state)
            bucket->server->service->free_state(bucket->state);
        free(bucket->url);
        free(bucket);
    }
    for (struct hr_server *next, *server = remote->servers; server; server = next) {
        next = server->next;
        hr_identity_close(server->identity);
        free(server);
    }
    if (remote->account)
        hr_account_close(remote->account);
    free(remote->account);
}
