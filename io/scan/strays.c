#include "io/scan/strays.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "base/tar.h"
#include "io/codec/codec.h"
#include "io/list/pattern.h"
#include "io/storage/url.h"

struct naming {
    const struct hr_shards *shards;
    bool *is_named; /* For each shard: a pattern has its ending, or is its whole name. */
    uint64_t last_ending;
};

/* The letters after the last dot, since shard numbers come there too. 0 if there are none. */
static uint64_t digest_ending(const char *path)
{
    uint64_t digest = 0;
    for (size_t at = hr_path_decoded_length(path); at-- > 0 && path[at] != '/';) {
        uint8_t letter = hr_tar_lower((uint8_t)path[at]);
        if (letter == '.')
            return digest;
        digest = letter >= 'a' && letter <= 'z' ? hr_derive(digest, letter) : digest;
    }
    return 0;
}

static bool have_one_ending(const struct hr_shards *shards)
{
    uint64_t first = digest_ending(shards->items->path);
    for (size_t i = 1; i < shards->count; i++) {
        if (digest_ending(shards->items[i].path) != first)
            return false;
    }
    return true;
}

static int compare_with_shard(const void *path, const void *shard)
{
    return strcmp(path, ((const struct hr_shard *)shard)->path);
}

static enum hr_status mark_named(void *context, const char *name, size_t literal_size,
                                 struct hr_error *error)
{
    (void)error;
    struct naming *naming = context;
    const struct hr_shards *shards = naming->shards;
    /* A shard's path has no login or query. */
    char shown[PATH_MAX];
    if (!literal_size && hr_url_scheme_size(name)) {
        hr_url_redact(shown, sizeof shown, name);
        name = shown;
    }
    const struct hr_shard *exact =
        bsearch(name, shards->items, shards->count, sizeof *exact, compare_with_shard);
    if (exact) {
        naming->is_named[exact - shards->items] = true;
        return HR_OK;
    }
    uint64_t ending = digest_ending(name);
    for (size_t i = 0; ending && ending != naming->last_ending && i < shards->count; i++)
        naming->is_named[i] |= digest_ending(shards->items[i].path) == ending;
    naming->last_ending = ending;
    return HR_OK;
}

/* Text and files of known kinds give no tokens, and are left for the run to report. */
static enum hr_status compare_unnamed(const struct naming *naming, struct hr_scanner *scanner,
                                      struct hr_reader *reader, struct hr_error *error)
{
    const struct hr_shard *first = NULL;
    for (size_t i = 0; i < naming->shards->count; i++) {
        const struct hr_shard *shard = &naming->shards->items[i];
        if (naming->is_named[i] || !shard->size_bytes ||
            (first && digest_ending(shard->path) == digest_ending(first->path)))
            continue;
        struct hr_error failure = {HR_OK};
        enum hr_scan_result result = hr_scanner_detect(scanner, shard, reader, &failure);
        if (failure.status == HR_IO || failure.status == HR_NO_MEMORY)
            return hr_error_copy(error, &failure);
        if (result != HR_SCAN_RECORDS)
            continue;
        if (first)
            return hr_fail(error, HR_INVALID,
                           "%s and %s have different endings, and any binary file passes for bare "
                           "tokens; name the shards with their endings, as in *.bin or *.{bin,dat}",
                           first->path, shard->path);
        first = shard;
    }
    return HR_OK;
}

enum hr_status hr_refuse_strays(const struct hr_shards *shards, const char *const *patterns,
                                size_t pattern_count, const struct hr_reader_config *reading,
                                struct hr_io_counters *counters,
                                const struct hr_scan_config *config, struct hr_error *error)
{
    if (!config->usual || !config->usual->accepts_any_bytes ||
        config->options.token_type == HR_BOOL || have_one_ending(shards))
        return HR_OK;
    struct naming naming = {shards, calloc(shards->count, sizeof *naming.is_named), 0};
    if (!naming.is_named)
        return hr_fail_no_memory(error);
    struct hr_reader *reader = NULL;
    struct hr_scanner *scanner = NULL;
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < pattern_count; i++)
        status = hr_pattern_expand(patterns[i], mark_named, &naming, error);
    if (status == HR_OK)
        status = hr_reader_open(reading, counters, &reader, error);
    if (status == HR_OK)
        status = hr_scanner_create(config, &scanner, error);
    if (status == HR_OK)
        status = compare_unnamed(&naming, scanner, reader, error);
    hr_reader_close(reader);
    hr_scanner_destroy(scanner);
    free(naming.is_named);
    return status;
}
