#include "io/remote/object.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/random.h"
#include "base/text.h"

struct hr_object *hr_object_create(struct hr_remote *remote, struct hr_server *server,
                                   struct hr_bucket *bucket, const char *name, const char *target,
                                   const char *login)
{
    struct hr_object *object =
        malloc(sizeof *object + strlen(name) + strlen(target) + strlen(login) + 3);
    if (!object)
        return NULL;
    *object = (struct hr_object){.remote = remote,
                                 .server = server,
                                 .bucket = bucket,
                                 .name = object->text,
                                 .redirects = bucket && server->service->is_resolver};
    char *end = stpcpy(object->text, name) + 1;
    object->target = end;
    end = stpcpy(end, target) + 1;
    object->login = end;
    stpcpy(end, login);
    object->number = atomic_fetch_add_explicit(&remote->object_count, 1, memory_order_relaxed);
    object->next = atomic_exchange_explicit(&remote->objects, object, memory_order_relaxed);
    return object;
}

void hr_objects_free(struct hr_remote *remote)
{
    for (struct hr_object *next, *object = remote->objects; object; object = next) {
        next = object->next;
        free(object->failure);
        free(object->next_query);
        free(object->address);
        free(object);
    }
}

char *hr_object_url(const struct hr_object *object)
{
    if (!object->bucket)
        return strdup(object->target);
    if (object->server->service->has_generations && object->version.pin)
        return hr_format_text("%s%s?generation=%" PRIu64, object->bucket->url, object->target,
                              object->version.pin);
    return hr_format_text("%s%s", object->bucket->url, object->target);
}

uint64_t hr_object_digest(const struct hr_object *object)
{
    const char *server = object->server->origin;
    if (!*server && object->remote->account->endpoint)
        server = object->remote->account->endpoint;
    return hr_derive_bytes(hr_derive_bytes(0, server, strlen(server)), object->name,
                           strlen(object->name));
}

uint64_t hr_version_digest(const char *text, size_t size)
{
    if (size >= 2 && memcmp(text, "W/", 2) == 0) {
        text += 2;
        size -= 2;
    }
    if (size >= 2 && *text == '"') {
        text++;
        size -= 2;
    }
    return size ? hr_derive_bytes(0, text, size) | 1 : 0;
}
