/*
 * Resharding reads the inputs twice: to count their records and try joining them, and to write.
 * If a header must state each shard's size before its tokens, a dry run between the two finds it.
 */
#include "io/write/convert/convert.h"

#include <stdlib.h>

#include "io/find.h"
#include "io/scan/probe.h"
#include "io/write/convert/megatron_index.h"

enum hr_status hr_recompress(struct hr_copier *copier, const struct hr_shard *input,
                             const char *path, struct hr_error *error)
{
    hr_copier_start_input(copier, input);
    enum hr_status status = hr_copier_start_shard(copier, path, error);
    if (status == HR_OK)
        status = hr_copier_copy(copier, UINT64_MAX, error);
    if (status == HR_OK && copier->format == &hr_format_megatron)
        status = hr_megatron_index_copy(copier, path, error);
    return status == HR_OK ? hr_copier_finish_shard(copier, error) : status;
}

/* ---- Resharding ---- */

struct plan {
    struct hr_copier *copier;
    const struct hr_shards *inputs;
    uint64_t *units;                    /* Of each input. */
    struct hr_megatron_input *megatron; /* Each input; NULL in other formats. */
    bool has_headers;
    struct hr_share *shares;
    size_t share_count;
    uint64_t *token_bytes; /* Of each new shard. */
};

/* A dry run that joins all the inputs. */
static enum hr_status count_units(struct plan *plan, struct hr_error *error)
{
    struct hr_copier *copier = plan->copier;
    copier->draft.tries_joins = true;
    enum hr_status status = hr_copier_start_shard(copier, NULL, error);
    for (size_t i = 0; status == HR_OK && i < plan->inputs->count; i++) {
        uint64_t records_before = copier->records;
        hr_copier_start_input(copier, &plan->inputs->items[i]);
        status = hr_copier_copy(copier, UINT64_MAX, error);
        plan->units[i] = copier->records - records_before;
        struct hr_framing framing = copier->draft.kind.framing;
        plan->has_headers |= copier->format->holds_tokens && framing.start_offset;
        if (status == HR_OK && plan->megatron) {
            plan->megatron[i] = (struct hr_megatron_input){&plan->inputs->items[i], framing};
            status = hr_megatron_index_count(copier, &plan->units[i], error);
        }
    }
    copier->draft.tries_joins = false;
    return status;
}

static enum hr_status copy_share(const struct plan *plan, const struct hr_share *share,
                                 struct hr_error *error)
{
    struct hr_copier *copier = plan->copier;
    if (share == plan->shares || share[-1].input != share->input)
        hr_copier_start_input(copier, &plan->inputs->items[share->input]);
    /* What follows an input's last record goes with that record. */
    if (share->first + share->count == plan->units[share->input])
        return hr_copier_copy(copier, UINT64_MAX, error);
    struct hr_share records = *share;
    enum hr_status status =
        plan->megatron ? hr_megatron_index_sequences(copier, plan->megatron, share, &records, error)
                       : HR_OK;
    return status == HR_OK ? hr_copier_copy(copier, records.count, error) : status;
}

/* With a NULL path it is a dry run. */
static enum hr_status write_shard(const struct plan *plan, const struct hr_share *shares,
                                  size_t count, const char *path, struct hr_error *error)
{
    struct hr_copier *copier = plan->copier;
    enum hr_status status = hr_copier_start_shard(copier, path, error);
    copier->draft.shard.planned_token_bytes = plan->token_bytes[shares->shard];
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = copy_share(plan, &shares[i], error);
    if (status == HR_OK && path && plan->megatron)
        status = hr_megatron_index_write(copier, plan->megatron, shares, count, path, error);
    if (status == HR_OK)
        status = hr_copier_finish_shard(copier, error);
    plan->token_bytes[shares->shard] = copier->draft.shard.tokens.bytes;
    return status;
}

static enum hr_status write_shards(const struct plan *plan, const char *const *paths,
                                   struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (size_t first = 0, end = 0; status == HR_OK && first < plan->share_count; first = end) {
        size_t shard = plan->shares[first].shard;
        while (end < plan->share_count && plan->shares[end].shard == shard)
            end++;
        status = write_shard(plan, &plan->shares[first], end - first, paths ? paths[shard] : NULL,
                             error);
    }
    return status;
}

/*
 * Text is known by how it starts, and the new shards start with other lines than the inputs did:
 * with JSON in a log, say. So look at them as a job with the same options will.
 */
static enum hr_status try_reading_text(struct hr_copier *copier, const char *const *paths,
                                       size_t path_count, struct hr_error *error)
{
    struct hr_scan_config config = copier->config->scan;
    config.compression = "auto";
    config.model = NULL;
    struct hr_shards shards = {0};
    struct hr_scanner *scanner = NULL;
    enum hr_status status = hr_shards_find(paths, path_count, NULL, &shards, error);
    if (status == HR_OK)
        status =
            hr_probe(&shards, paths, path_count, &copier->config->reading, NULL, &config, error);
    if (status == HR_OK)
        status = hr_scanner_create(&config, &scanner, error);
    for (size_t i = 0; status == HR_OK && i < shards.count; i++) {
        enum hr_scan_result result =
            hr_scanner_detect(scanner, &shards.items[i], copier->reader, error);
        if (result == HR_SCAN_DAMAGE || result == HR_SCAN_FAILED)
            status = error->status;
    }
    hr_scanner_destroy(scanner);
    hr_shards_free(&shards);
    copier->result.needs_format_lines = status == HR_DAMAGED || status == HR_MISMATCH;
    return copier->result.needs_format_lines ? HR_OK : status;
}

static enum hr_status run_plan(struct plan *plan, const char *const *paths, size_t path_count,
                               struct hr_error *error)
{
    struct hr_copier *copier = plan->copier;
    copier->draft.reshards = true;
    enum hr_status status = count_units(plan, error);
    if (status != HR_OK)
        return status;
    /* With fewer shards than inputs, writing fails at the first bad join that falls in a shard. */
    size_t input_count = plan->inputs->count;
    bool keeps_apart = copier->draft.has_bad_join && path_count >= input_count;
    copier->result.kept_apart = keeps_apart && input_count > 1;
    plan->share_count =
        hr_shares_deal(plan->units, input_count, path_count, keeps_apart, plan->shares);
    if (plan->has_headers)
        status = write_shards(plan, NULL, error);
    if (status == HR_OK)
        status = write_shards(plan, paths, error);
    if (status == HR_OK && hr_format_is_lines(copier->format))
        status = try_reading_text(copier, paths, path_count, error);
    return status;
}

enum hr_status hr_reshard(struct hr_copier *copier, const struct hr_shards *inputs,
                          const char *const *paths, size_t path_count, struct hr_error *error)
{
    bool is_megatron = copier->format == &hr_format_megatron;
    struct plan plan = {
        .copier = copier,
        .inputs = inputs,
        .units = calloc(inputs->count, sizeof *plan.units),
        .megatron = is_megatron ? calloc(inputs->count, sizeof *plan.megatron) : NULL,
        .shares = calloc(inputs->count + path_count, sizeof *plan.shares),
        .token_bytes = calloc(path_count, sizeof *plan.token_bytes),
    };
    enum hr_status status =
        plan.units && plan.shares && plan.token_bytes && (plan.megatron || !is_megatron)
            ? run_plan(&plan, paths, path_count, error)
            : hr_fail_no_memory(error);
    free(plan.units);
    free(plan.megatron);
    free(plan.shares);
    free(plan.token_bytes);
    return status;
}
