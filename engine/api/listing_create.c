/* Listing shards with no pipeline. */
#include "base/error.h"
#include "engine/source/find_shards.h"
#include "engine/source/listing.h"
#include "engine/source/sources.h"

enum hr_status hr_listing_create(const struct hr_options *options, struct hr_bytes *listing,
                                 struct hr_error *error)
{
    if (listing)
        *listing = (struct hr_bytes){0};
    if (!options || !listing)
        return hr_fail(error, HR_INVALID,
                       "hr_listing_create() needs options and a place for the listing");
    struct hr_sources sources;
    struct hr_remote *remote = NULL;
    enum hr_status status = hr_sources_create(&sources, options, error);
    for (size_t i = 0; status == HR_OK && i < sources.count; i++) {
        struct hr_shards *shards = &sources.items[i].shards;
        status = hr_find_shards(sources.items[i].settings, NULL, &remote, shards, error);
        if (status == HR_OK)
            status = hr_listing_append(listing, i, shards, error);
    }
    hr_sources_close(&sources);
    if (status != HR_OK) {
        hr_listing_free(*listing);
        *listing = (struct hr_bytes){0};
    }
    return status;
}
