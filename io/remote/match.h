/* Patterns and folders in a bucket. They mean what they do on a disk. */
#ifndef HR_IO_REMOTE_MATCH_H
#define HR_IO_REMOTE_MATCH_H

#include "io/remote/listing.h"

/* Whether it has wildcards, or is spelled as a folder. */
bool hr_key_is_pattern(const char *key);

/* Add what the pattern, which is a key with wildcards or a folder, matches; at least one shard. */
HR_MUST_CHECK enum hr_status hr_bucket_match(struct hr_remote *remote, struct hr_bucket *bucket,
                                             const char *pattern, struct hr_shards *shards,
                                             struct hr_error *error);

/* The object at a key, which is not checked. NULL without memory. */
struct hr_object *hr_bucket_object(struct hr_remote *remote, struct hr_bucket *bucket,
                                   const char *key);

static inline const char *hr_object_key(const struct hr_object *object)
{
    return object->name + strlen(object->bucket->root);
}

/* Make an unseen object known by its entry in a listing. */
void hr_object_learn(struct hr_object *object, const struct hr_listed *entry);

/* Accepts the NULL that stands for no memory. */
HR_MUST_CHECK enum hr_status hr_shards_add_object(struct hr_shards *shards,
                                                  struct hr_object *object, struct hr_error *error);

#endif
