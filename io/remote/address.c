#include "io/remote/address.h"

#include <stdlib.h>

#include "io/remote/memo.h"

/* Without progress. The first may be another request's, so the others are the request's own: a
 * server may sign an address for one use, or for one range. */
#define RENEWALS_MAX 3

/* An address lets anyone read, so it is remembered only for the token that it was given to. */
static uint64_t find_asker(const struct hr_request *request)
{
    return hr_memo_asker(request->object->server->identity, request->url);
}

/* A resolver's URL names a commit, so what it redirects to holds for later pipelines too. */
static bool is_lasting(const struct hr_object *object)
{
    return object->bucket && object->server->service->is_resolver;
}

static void set_address(const struct hr_request *request, const char *url)
{
    struct hr_object *object = request->object;
    free(object->address);
    object->address = url ? strdup(url) : NULL;
    if (is_lasting(object))
        hr_memo_put(find_asker(request), request->url, url);
}

bool hr_address_take(struct hr_request *request)
{
    struct hr_object *object = request->object;
    if (request->location || request->renewals > 1)
        return true;
    if (!object->address && !object->has_resolver && is_lasting(object))
        object->address = hr_memo_get(find_asker(request), request->url);
    if (object->address) {
        hr_address_give_way(request);
        /* Without memory for it, the object's own URL will do. */
        request->location = strdup(object->address);
        request->has_new_location = false;
        return true;
    }
    if (object->has_resolver && !request->is_resolver)
        return false;
    request->is_resolver = object->has_resolver = object->redirects;
    return true;
}

void hr_address_keep(struct hr_request *request, const char *url)
{
    set_address(request, url);
    request->object->redirects = url != NULL;
    request->has_new_location = false;
    hr_address_give_way(request);
}

void hr_address_share(struct hr_request *request)
{
    struct hr_remote *remote = request->object->remote;
    if (!(request->has_new_location || request->is_resolver) || request->omits_range ||
        request->object->state == HR_OBJECT_PAGE)
        return;
    pthread_mutex_lock(&remote->lock);
    hr_address_keep(request, request->location);
    pthread_mutex_unlock(&remote->lock);
}

bool hr_address_drop(struct hr_request *request)
{
    struct hr_object *object = request->object;
    if (object->address && strcmp(object->address, request->location) == 0)
        set_address(request, NULL);
    hr_request_forget_location(request);
    return ++request->renewals <= RENEWALS_MAX;
}

void hr_address_give_way(struct hr_request *request)
{
    if (request->is_resolver)
        request->is_resolver = request->object->has_resolver = false;
}
