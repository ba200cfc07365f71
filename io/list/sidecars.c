#include "io/list/sidecars.h"

#include <stdio.h>
#include <stdlib.h>

#include "io/format/hooks.h"

static enum hr_status pair(struct hr_shard *shard, const struct hr_sidecar_format *format,
                           struct hr_error *error)
{
    bool is_sidecar = hr_path_ends_with(shard->path, format->ending);
    if (!is_sidecar && !hr_path_ends_with(shard->path, format->shard_ending))
        return HR_OK;
    const char *own = is_sidecar ? format->ending : format->shard_ending;
    const char *other = is_sidecar ? format->shard_ending : format->ending;
    /* The ending as it is spelled, with that of any codec. */
    const char *ending = shard->path + hr_path_decoded_length(shard->path) - strlen(own);
    struct hr_shards found = {0};
    enum hr_status status = shard->storage->find_beside(shard, ending, other, &found, error);
    if (!found.count) {
        hr_shards_free(&found);
        return status;
    }
    struct hr_shard *sidecar = found.items;
    if (is_sidecar) {
        struct hr_shard data = *sidecar;
        *sidecar = *shard;
        *shard = data;
    }
    shard->sidecar = sidecar;
    return HR_OK;
}

/* A pair is listed twice if the user named both of its files. */
static void drop_repeats(struct hr_shards *shards)
{
    qsort(shards->items, shards->count, sizeof *shards->items, hr_shard_compare);
    size_t kept = 1;
    for (size_t i = 1; i < shards->count; i++) {
        if (hr_shard_compare(&shards->items[kept - 1], &shards->items[i]) == 0)
            hr_shard_free(&shards->items[i]);
        else
            shards->items[kept++] = shards->items[i];
    }
    shards->count = kept;
}

enum hr_status hr_sidecars_find(struct hr_shards *shards, const struct hr_format *stated,
                                struct hr_error *error)
{
    bool has_any = false;
    const struct hr_format *format;
    for (size_t row = 0; (format = hr_format_at(row)); row++) {
        if (!format->sidecar || (stated && stated != format))
            continue;
        for (struct hr_shard *shard = shards->items; shard < shards->items + shards->count;
             shard++) {
            enum hr_status status = shard->sidecar ? HR_OK : pair(shard, format->sidecar, error);
            if (status != HR_OK)
                return status;
            has_any |= shard->sidecar != NULL;
        }
    }
    if (has_any)
        drop_repeats(shards);
    return HR_OK;
}

/* The shard may be compressed, but its sidecar never is. */
static enum hr_status add_pair(struct hr_shards *shards, const struct hr_shard *stem,
                               const struct hr_sidecar_format *format, struct hr_error *error)
{
    const struct hr_storage *storage = stem->storage;
    struct hr_shards sidecar = {0};
    enum hr_status status = storage->find_beside(stem, "", format->ending, &sidecar, error);
    bool has_sidecar = sidecar.count;
    hr_shards_free(&sidecar);
    if (!has_sidecar)
        return status;
    size_t count_before = shards->count;
    status = storage->find_beside(stem, "", format->shard_ending, shards, error);
    const struct hr_codec *codec;
    for (size_t i = 0; status == HR_OK && shards->count == count_before && (codec = hr_codec_at(i));
         i++) {
        if (!codec->endings[0])
            continue;
        char ending[NAME_MAX];
        (void)snprintf(ending, sizeof ending, "%s%s", format->shard_ending, codec->endings[0]);
        status = storage->find_beside(stem, "", ending, shards, error);
    }
    return status;
}

enum hr_status hr_shards_add_by_stem(struct hr_shards *shards, const struct hr_shard *stem,
                                     struct hr_error *error)
{
    enum hr_status status = HR_OK;
    const struct hr_format *format;
    for (size_t row = 0; status == HR_OK && (format = hr_format_at(row)); row++) {
        if (format->sidecar)
            status = add_pair(shards, stem, format->sidecar, error);
    }
    return status;
}
