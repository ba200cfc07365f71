/* A set of shards, and the plan for reading them. */
#ifndef HR_ENGINE_SOURCE_SOURCE_H
#define HR_ENGINE_SOURCE_SOURCE_H

#include "base/numbers.h"
#include "engine/options/settings.h"
#include "engine/source/portions.h"
#include "io/index/fingerprint.h"
#include "io/shard_reader.h"

struct hr_key_census;
struct hr_warnings;

/* It does not change once it is open, so all threads may read it. */
struct hr_source {
    const struct hr_source_settings *settings;
    struct hr_shards shards;
    uint64_t shard_bytes;
    uint64_t decoded_bytes;      /* The best estimate of that after decompression. */
    uint64_t first_record_bytes; /* The first records' mean. It fixes a buffer given in bytes. */
    uint64_t record_bytes;       /* The best estimate of the mean. It only portions the work. */
    uint64_t lane_bytes;         /* What reading those records held: a chunk, and any decoder. */
    uint64_t decoder_bytes;      /* That decoder's part. */
    uint64_t batch_row_bytes;    /* What a row of them takes in a batch; 0 if that is not known. */
    uint64_t sample_digest;      /* Of their bytes, and of the options that cut them. */
    struct hr_fingerprint fingerprint; /* Zero until it is taken. */
    const struct hr_shard *unseekable; /* One that is known not to seek, and its codec. */
    const struct hr_codec *unseekable_codec;
    const struct hr_reader_config *reading;
    struct hr_warnings *warnings; /* May be NULL. */
    struct hr_key_census *census; /* Of the first records, until keys are checked; or NULL. */
    struct hr_scan_config scan;
    struct hr_index index;   /* Complete if there are shard_starts, and else unused. */
    bool needs_proven_index; /* Set before the plan, if the index must know of all links. */
    uint64_t *shard_starts;
    struct hr_plan plan;
    struct hr_portions portions;
    struct hr_shard_reader_config lane_reading;
};

struct hr_remote;

/* By the index, or else an estimate. */
static inline uint64_t hr_source_records(const struct hr_source *source)
{
    return source->shard_starts ? source->shard_starts[source->shards.count]
                                : source->decoded_bytes / source->record_bytes;
}

/* In one split. */
static inline uint32_t hr_source_lanes(const struct hr_source *source)
{
    return source->plan.strands * source->portions.strand_lanes;
}

static inline void hr_source_note_unseekable(struct hr_source *source, size_t shard,
                                             const struct hr_codec *codec)
{
    if (source->unseekable)
        return;
    source->unseekable = &source->shards.items[shard];
    source->unseekable_codec = codec;
}

static inline uint64_t hr_buffer_records(struct hr_amount buffer, uint64_t record_bytes)
{
    return hr_clamp(buffer.value / (buffer.in_bytes ? record_bytes : 1), 1, HR_WINDOW_RECORDS_MAX);
}

/* Its shuffle_buffer. */
static inline uint64_t hr_source_buffer_records(const struct hr_source *source)
{
    return hr_buffer_records(source->settings->order.buffer, source->first_record_bytes);
}

#endif
