#include "engine/source/totals.h"

#include <stdlib.h>

#include "base/error.h"
#include "engine/source/warnings.h"

/* The share of a source's tokens that may fill no row without a warning. */
#define LEFT_OVER_SHARE_MAX 0.01

/* Edge COUNTED, seq_cst: raising shards releases the sums to whoever loads it before them. */
struct hr_counted_shards {
    _Atomic uint64_t shards;
    _Atomic uint64_t stored_bytes;
    _Atomic uint64_t records;
    _Atomic uint64_t tokens_left_over;
    _Atomic bool is_counted[]; /* The thread that sets one adds that shard to the sums. */
};

static bool add_shard(const struct hr_source *source, size_t shard, uint64_t records,
                      uint64_t tokens_left_over)
{
    struct hr_counted_shards *counted = source->counted;
    if (atomic_exchange(&counted->is_counted[shard], true))
        return false;
    atomic_fetch_add(&counted->records, records);
    atomic_fetch_add(&counted->tokens_left_over, tokens_left_over);
    atomic_fetch_add(&counted->stored_bytes, source->shards.items[shard].size_bytes);
    atomic_fetch_add(&counted->shards, 1);
    return true;
}

/* It warns once the loss so far is too large even if the other shards should lose nothing. */
static void check_left_over(const struct hr_source *source)
{
    double counted_bytes = (double)atomic_load(&source->counted->stored_bytes);
    struct hr_totals totals = hr_source_totals(source);
    if (totals.tokens_left_over == 0)
        return;
    double in_rows = (double)totals.records * (double)source->scan.options.sequence_length;
    double share = (double)totals.tokens_left_over / (in_rows + (double)totals.tokens_left_over);
    if (share * counted_bytes > LEFT_OVER_SHARE_MAX * (double)source->shard_bytes)
        hr_warn_of_tokens_left_over(source, share);
}

enum hr_status hr_source_start_totals(struct hr_source *source, struct hr_error *error)
{
    struct hr_counted_shards *counted = source->counted =
        calloc(1, sizeof *counted + source->shards.count * sizeof *counted->is_counted);
    if (!counted)
        return hr_fail_no_memory(error);
    for (size_t i = 0; source->shard_starts && i < source->shards.count; i++) {
        const struct hr_index_summary *summary = &source->index.summaries[i];
        add_shard(source, i, summary->places, hr_index_tokens_left_over(summary));
    }
    check_left_over(source);
    return HR_OK;
}

void hr_source_count_shard(const struct hr_source *source, size_t shard, uint64_t records,
                           uint64_t tokens_left_over)
{
    if (add_shard(source, shard, records, tokens_left_over))
        check_left_over(source);
}

struct hr_totals hr_source_totals(const struct hr_source *source)
{
    const struct hr_counted_shards *counted = source->counted;
    if (!counted)
        return (struct hr_totals){0};
    bool are_complete = atomic_load(&counted->shards) == source->shards.count;
    return (struct hr_totals){atomic_load(&counted->records),
                              atomic_load(&counted->tokens_left_over), are_complete};
}
