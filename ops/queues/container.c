#include "ops/queues/container.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

struct listing {
    struct listing *next;
    struct hr_shared *shared; /* One reference. */
    const char *name;
    char container[]; /* Followed by the name. */
};

static pthread_mutex_t listings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct listing *listings;

static enum hr_status check_container(const char *container, struct hr_error *error)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
                                  "._-/";
    if (container[strspn(container, allowed)] || strspn(container, "_-/"))
        return hr_fail(error, HR_INVALID,
                       "container \"%s\" must start with a letter, a digit or '.', and may go on "
                       "with those, '_', '-' and '/'",
                       container);
    return HR_OK;
}

static struct hr_shared *find(const struct hr_shared_kind *kind, const char *container,
                              const char *name)
{
    for (struct listing *listing = listings; listing; listing = listing->next) {
        if (listing->shared->kind == kind && strcmp(listing->name, name) == 0 &&
            strcmp(listing->container, container) == 0)
            return listing->shared;
    }
    return NULL;
}

static enum hr_status list(struct hr_shared *shared, const char *container, const char *name,
                           struct hr_error *error)
{
    size_t container_size = strlen(container) + 1;
    size_t name_size = strlen(name) + 1;
    struct listing *listing = malloc(sizeof *listing + container_size + name_size);
    if (!listing)
        return hr_fail_no_memory(error);
    memcpy(listing->container, container, container_size);
    listing->name = memcpy(listing->container + container_size, name, name_size);
    hr_retain(&shared->references);
    listing->shared = shared;
    listing->next = listings;
    listings = listing;
    return HR_OK;
}

/* On HR_OK, *existing is NULL or a new reference. */
static enum hr_status find_or_list(struct hr_shared *asked, const char *container, const char *name,
                                   struct hr_shared **existing, struct hr_error *error)
{
    struct hr_shared *found = find(asked->kind, container, name);
    if (!found)
        return list(asked, container, name, error);
    enum hr_status status = asked->kind->compare(asked, found, error);
    if (status != HR_OK) {
        hr_error_append(error, " in the existing %s \"%s\" of container \"%s\"", asked->kind->name,
                        name, container);
        return status;
    }
    hr_retain(&found->references);
    *existing = found;
    return HR_OK;
}

enum hr_status hr_shared_publish(struct hr_shared **shared, const char *container, const char *name,
                                 struct hr_error *error)
{
    container = container ? container : "";
    struct hr_shared *existing = NULL;
    enum hr_status status = check_container(container, error);
    if (status == HR_OK && name && name[0] == '_')
        status = hr_fail(error, HR_INVALID, "shared_name \"%s\" must not start with '_'", name);
    if (status == HR_OK && name && name[0]) {
        pthread_mutex_lock(&listings_lock);
        status = find_or_list(*shared, container, name, &existing, error);
        pthread_mutex_unlock(&listings_lock);
    }
    if (status != HR_OK || existing) {
        hr_shared_release(*shared);
        *shared = existing;
    }
    return status;
}

void hr_shared_release(struct hr_shared *shared)
{
    if (shared && hr_drop(&shared->references))
        shared->kind->destroy(shared);
}

static struct listing *unlist(const char *container)
{
    struct listing *removed = NULL;
    pthread_mutex_lock(&listings_lock);
    for (struct listing **link = &listings; *link;) {
        struct listing *listing = *link;
        if (strcmp(listing->container, container) == 0) {
            *link = listing->next;
            listing->next = removed;
            removed = listing;
        } else {
            link = &listing->next;
        }
    }
    pthread_mutex_unlock(&listings_lock);
    return removed;
}

enum hr_status hr_container_reset(const char *container, struct hr_error *error)
{
    container = container ? container : "";
    enum hr_status status = check_container(container, error);
    if (status != HR_OK)
        return status;
    for (struct listing *listing = unlist(container), *next; listing; listing = next) {
        next = listing->next;
        listing->shared->kind->end_waits(listing->shared);
        hr_shared_release(listing->shared);
        free(listing);
    }
    return HR_OK;
}
