/* A listing names the shards that were found once, so that later pipelines read just those. */
#ifndef HR_ENGINE_SOURCE_LISTING_H
#define HR_ENGINE_SOURCE_LISTING_H

#include "io/storage/shards.h"

/* Append the entries of one source. *listing is grown with realloc(). */
HR_MUST_CHECK enum hr_status hr_listing_append(struct hr_bytes *listing, size_t source,
                                               const struct hr_shards *shards,
                                               struct hr_error *error);

/* Take the entries of a source off the front of a listing. */
struct hr_bytes hr_listing_take(struct hr_bytes *listing, size_t source);

/* Take the pins off the front of one source's listing, which they borrow. NULL if it has none. */
const char *hr_listing_take_pins(struct hr_bytes *listing);

/* The entries' paths, borrowed, in an array that the caller frees. */
HR_MUST_CHECK enum hr_status hr_listing_paths(struct hr_bytes listing, const char ***paths,
                                              size_t *count, struct hr_error *error);

/* Drop the shards that it lacks, and fail unless all of its own are there with their sizes. */
HR_MUST_CHECK enum hr_status hr_listing_filter(struct hr_bytes listing, struct hr_shards *shards,
                                               struct hr_error *error);

#endif
