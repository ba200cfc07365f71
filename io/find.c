#include "io/find.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/list/local_files.h"
#include "io/list/pattern.h"
#include "io/storage/url.h"

struct finding {
    struct hr_shards *shards;
    struct hr_local_search *local;
    const struct hr_remote_config *remote;
};

static enum hr_status add_name(void *context, const char *name, size_t literal_size,
                               struct hr_error *error)
{
    const struct finding *finding = context;
    if (literal_size || !hr_url_scheme_size(name))
        return hr_local_search_add(finding->local, name, literal_size);
    if (finding->remote && (hr_url_is_bucket(name) || hr_url_is_web(name)))
        return hr_remote_add(finding->remote, name, finding->shards, error);
    return hr_fail(
        error, HR_UNSUPPORTED,
        "cannot read %.*s URLs, only s3://, gs://, hf://, https:// and http://; use the store's "
        "S3 endpoint, or copy or mount the files",
        (int)hr_url_scheme_size(name), name);
}

enum hr_status hr_shards_find(const char *const *patterns, size_t pattern_count,
                              const struct hr_remote_config *remote, struct hr_shards *shards,
                              struct hr_error *error)
{
    *shards = (struct hr_shards){.storage = &hr_local_files};
    if (!pattern_count)
        return hr_fail(error, HR_INVALID, "no files were given");
    struct finding finding = {shards, hr_local_search_create(&shards->notes, error), remote};
    if (!finding.local)
        return hr_fail_no_memory(error);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < pattern_count; i++)
        status = hr_pattern_expand(patterns[i], add_name, &finding, error);
    if (status == HR_OK && shards->storage->finish_listing)
        status = shards->storage->finish_listing(shards, error);
    if (status == HR_OK)
        status = hr_local_search_finish(finding.local, shards);
    hr_local_search_destroy(finding.local);
    if (status == HR_OK)
        qsort(shards->items, shards->count, sizeof *shards->items, hr_shard_compare);
    else
        hr_shards_free(shards);
    return status;
}
