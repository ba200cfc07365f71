/* From URLs to shards. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "io/list/sidecars.h"
#include "io/remote/match.h"

/* Objects are looked up in batches of this size, so that a failure does not wait for them all. */
#define LOOKUPS_AT_ONCE 1024

static const struct hr_service *const services[] = {&hr_service_s3, &hr_service_google,
                                                    &hr_service_hub, &hr_service_web};

enum hr_status hr_remote_find(struct hr_remote *remote, const struct hr_remote_config *config,
                              const char *name, struct hr_shards *shards, struct hr_error *error)
{
    const struct hr_service *const *service = services;
    while (*service != &hr_service_web &&
           strncasecmp(name, (*service)->scheme, strlen((*service)->scheme)) != 0)
        service++;
    return (*service)->find(remote, config, name, shards, error);
}

/* Returns HR_END if the key is no folder either. */
static enum hr_status try_as_folder(const struct hr_object *object, struct hr_shards *shards,
                                    struct hr_error *error)
{
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s/", hr_object_key(object));
    size_t count_before = shards->count;
    enum hr_status status = hr_bucket_match(object->remote, object->bucket, folder, shards, error);
    return shards->count > count_before || status == HR_INVALID || status == HR_CANCELLED ? status
                                                                                          : HR_END;
}

/* A URL that names no object may be a folder or a stem. If not, cause is the error to report. */
static enum hr_status try_other_meanings(const struct hr_shard *absent,
                                         const struct hr_error *cause, struct hr_shards *shards,
                                         struct hr_error *error)
{
    const struct hr_object *object = absent->object;
    enum hr_status status = HR_END;
    if (object->may_be_absent && object->bucket)
        status = try_as_folder(object, shards, error);
    if (status != HR_END)
        return status;
    size_t count_before = shards->count;
    status = object->may_be_absent ? hr_shards_add_by_stem(shards, absent, error) : HR_OK;
    return status == HR_OK && shards->count == count_before ? hr_error_copy(error, cause) : status;
}

/* Look up the unseen objects from *next on. One that is a folder or a stem is left unseen. */
static enum hr_status look_up_some(struct hr_shards *shards, size_t *next, struct hr_read *reads,
                                   struct hr_shard *copies, struct hr_error *error)
{
    size_t count = 0;
    for (; *next < shards->count && count < LOOKUPS_AT_ONCE; ++*next) {
        copies[count] = shards->items[*next];
        reads[count] = (struct hr_read){.shard = &copies[count], .size = 1};
        count += copies[count].object->state == HR_OBJECT_UNSEEN;
    }
    if (count)
        hr_remote_await(reads, count);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        if (reads[i].cause)
            status = try_other_meanings(&copies[i], reads[i].cause, shards, error);
    }
    return status;
}

static int compare_shards(const void *left, const void *right)
{
    const struct hr_object *a = ((const struct hr_shard *)left)->object;
    const struct hr_object *b = ((const struct hr_shard *)right)->object;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->target, b->target);
}

/* URLs that differ only in their queries have the same name, since a query may be a secret. */
static enum hr_status tell_apart(struct hr_shards *shards, struct hr_error *error)
{
    for (size_t i = 1, number = 1; i < shards->count; i++) {
        struct hr_shard *shard = &shards->items[i];
        number = strcmp(shard->object->name, shard[-1].object->name) == 0 ? number + 1 : 1;
        char *path;
        if (number == 1)
            continue;
        if (asprintf(&path, "%s#%06zu", shard->path, number) < 0)
            return hr_fail_no_memory(error);
        free(shard->path);
        shard->path = path;
    }
    return HR_OK;
}

enum hr_status hr_remote_finish_listing(struct hr_shards *shards, struct hr_error *error)
{
    struct hr_read *reads = calloc(LOOKUPS_AT_ONCE, sizeof *reads);
    struct hr_shard *copies = calloc(LOOKUPS_AT_ONCE, sizeof *copies);
    enum hr_status status = reads && copies ? HR_OK : hr_fail_no_memory(error);
    for (size_t next = 0; status == HR_OK && next < shards->count;)
        status = look_up_some(shards, &next, reads, copies, error);
    free(reads);
    free(copies);
    if (status != HR_OK)
        return status;

    qsort(shards->items, shards->count, sizeof *shards->items, compare_shards);
    size_t kept = 0;
    for (size_t i = 0; i < shards->count; i++) {
        struct hr_shard shard = shards->items[i];
        if (shard.object->state != HR_OBJECT_KNOWN ||
            (kept && compare_shards(&shards->items[kept - 1], &shard) == 0)) {
            free(shard.path);
            continue;
        }
        shards->items[kept] = hr_shard_of_object(shard.object);
        shards->items[kept++].path = shard.path;
    }
    shards->count = kept;
    return tell_apart(shards, error);
}

enum hr_status hr_remote_find_beside(const struct hr_shard *shard, const char *ending,
                                     const char *other_ending, struct hr_shards *found,
                                     struct hr_error *error)
{
    const struct hr_object *object = shard->object;
    int cut = (int)strlen(ending);
    int size = (int)strcspn(object->target, "?");
    if (size < cut || strncmp(object->target + size - cut, ending, (size_t)cut) != 0)
        return HR_OK;
    char name[PATH_MAX];
    char *target;
    (void)snprintf(name, sizeof name, "%.*s%s", (int)strlen(object->name) - cut, object->name,
                   other_ending);
    if (asprintf(&target, "%.*s%s%s", size - cut, object->target, other_ending,
                 object->target + size) < 0)
        return hr_fail_no_memory(error);
    struct hr_shard other = {.object =
                                 hr_object_create(object->remote, object->server, object->bucket,
                                                  name, target, object->login)};
    free(target);
    if (!other.object)
        return hr_fail_no_memory(error);
    const struct hr_service *service = object->server->service;
    if (service->recall)
        return service->recall(other.object) ? hr_shards_add_object(found, other.object, error)
                                             : HR_OK;
    /* Without the right to list, a missing key is forbidden, so every refusal means the same. */
    struct hr_read read = {.shard = &other, .size = 1};
    hr_remote_await(&read, 1);
    return read.cause ? HR_OK : hr_shards_add_object(found, other.object, error);
}
