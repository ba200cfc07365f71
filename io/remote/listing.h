/* Listing a bucket, page by page. */
#ifndef HR_IO_REMOTE_LISTING_H
#define HR_IO_REMOTE_LISTING_H

#include "io/remote/object.h"

struct hr_listed {
    char *key;
    bool is_folder; /* It stands for all keys that start so, and ends with a slash. */
    uint64_t size_bytes;
    struct hr_version version;
};

struct hr_listing {
    struct hr_remote *remote;
    struct hr_bucket *bucket;
    const char *name; /* For messages. */
    const char *prefix;
    bool stops_at_folders;

    /* A failure ends the listing. It may start another. */
    enum hr_status (*visit)(void *context, const struct hr_listed *entry);
    void *context;
};

HR_MUST_CHECK static inline enum hr_status hr_remote_list(const struct hr_listing *listing,
                                                          struct hr_error *error)
{
    return listing->bucket->server->service->list(listing, error);
}

/* The list() of the services that speak S3's XML. */
HR_MUST_CHECK enum hr_status hr_list_xml(const struct hr_listing *listing, struct hr_error *error);

#endif
