/* A set of shards, and the plan for reading them. */
#ifndef HR_ENGINE_SOURCE_SOURCE_H
#define HR_ENGINE_SOURCE_SOURCE_H

#include "base/numbers.h"
#include "engine/options/settings.h"
#include "engine/source/portions.h"
#include "io/index/fingerprint.h"
#include "io/index/lease.h"
#include "io/shard_reader.h"
#include "ops/prepare/prepare.h"

#define HR_CONVERT_ADVICE                                                                          \
    "rewrite the shards in their own format, so that they can seek, with `headrace convert FILES " \
    "--output FOLDER --compression zstd`"

struct hr_counted_shards;
struct hr_key_census;
struct hr_warnings;

/* Where a plan's sizes come from. */
enum hr_sizing {
    HR_SIZING_ANEW,
    HR_SIZING_SAVED,    /* A position has them. */
    HR_SIZING_VERSION_1 /* A position has none. */
};

enum { HR_UNIT_TOKENS_ONE = 1024 };

/* How many of a source's records are grouped together. A position records these. Any may be 0. */
struct hr_group_sizes {
    uint64_t records;          /* At least so many, unless the epoch ends... */
    uint64_t spanning_records; /* ...and with fewer than this, the next epoch's too. */
    uint64_t
        unit_tokens; /* In 1,024ths: those of a packed row, or of a record if it is mixed first. */
};

/* A source's shards, or those that it had before some were added. */
struct hr_shard_set {
    uint64_t count;
    uint64_t *numbers;    /* In the source; NULL if they are all. */
    uint64_t digest;      /* Of their names and sizes. */
    uint64_t until_epoch; /* The first that has more; UINT64_MAX for the last set, or until it is
                             known. */

    uint64_t *record_starts; /* These are set with the plan, where it needs them. */
    uint64_t *byte_starts;
    struct hr_blocks blocks;
    struct hr_classes classes;
    struct hr_plan plan;
};

static inline uint64_t hr_set_shard(const struct hr_shard_set *set, uint64_t index)
{
    return set->numbers ? set->numbers[index] : index;
}

/* It does not change once it is open, so all threads may read it. */
struct hr_source {
    const struct hr_source_settings *settings;
    uint32_t number; /* In the order in which the sources were given. */
    uint32_t slot;   /* In the order in which they joined the run. */
    uint64_t seed;
    bool has_own_epochs; /* It was a run's only source, whose batches did not span epochs. */
    struct hr_shards shards;
    uint64_t shard_bytes;
    uint64_t tree_bytes;         /* What its lists of files have been charged to memory. */
    uint64_t decoded_bytes;      /* The best estimate of that after decompression. */
    uint64_t first_record_bytes; /* The first records' mean. It stands in where no index may. */
    uint64_t record_bytes;       /* The best estimate of the mean. It only portions the work. */
    uint64_t lane_bytes;         /* What reading those records held: a chunk, and any decoder. */
    uint64_t decoder_bytes;      /* That decoder's part. */
    uint64_t batch_row_bytes;    /* What a row of them takes in a batch; 0 if that is not known. */
    uint64_t sample_digest;      /* Of their bytes, and of the options that cut them. */
    struct hr_fingerprint fingerprint; /* Zero until it is taken. */
    const struct hr_shard *unseekable; /* One that is known not to seek, and its codec. */
    const struct hr_codec *unseekable_codec;
    const struct hr_reader_config *reading;
    struct hr_warnings *warnings;             /* May be NULL. */
    const struct hr_preparation *preparation; /* NULL unless it is opened for a pipeline. */
    struct hr_filter *filter;                 /* NULL if it keeps every record. */
    struct hr_counted_shards *counted;        /* See totals.h. NULL for pushed records. */
    struct hr_key_census *census; /* Of the first records, until keys are checked; or NULL. */
    struct hr_scan_config scan;
    struct hr_index index; /* Complete if there are shard_starts, and else unused. */
    struct hr_index_lease index_lease;
    struct hr_index_lease lengths_lease;
    bool needs_proven_index;      /* Set before the plan, if the index must know of all links. */
    const uint64_t *shard_starts; /* Its last set's record_starts. */
    enum hr_sizing sizing;        /* Set before the plan, as are the saved sizes. */
    struct hr_sizes saved_sizes;
    struct hr_group_sizes group_sizes;
    struct hr_shard_set
        *sets; /* Oldest first. The last has all the shards, and its plan is this. */
    size_t set_count;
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

/* Whether it is stored in columns, and so in row groups. */
static inline bool hr_source_is_table(const struct hr_source *source)
{
    return source->scan.usual && source->scan.usual->table;
}

/* Whether its shards are trees of files. */
static inline bool hr_source_is_folder(const struct hr_source *source)
{
    return source->scan.usual == &hr_format_folder;
}

/* The name that subset goes by. A tree's does not count, so that a copy has the same subsets. */
static inline const char *hr_source_subset_name(const struct hr_source *source, uint64_t shard)
{
    return hr_source_is_folder(source) ? "tree" : source->shards.items[shard].path;
}

/* Whether its records hold only the columns that are wanted. */
static inline bool hr_source_has_columns(const struct hr_source *source)
{
    return source->scan.usual && source->scan.usual->has_columns;
}

/* Whether sequence_length cuts its shards, and so may leave tokens over. */
static inline bool hr_source_has_token_rows(const struct hr_source *source)
{
    const struct hr_format *format = source->scan.usual;
    return source->scan.options.sequence_length && (!format || format->holds_tokens);
}

/* What the prepare stages need to know of a shard's places from that one on, in an epoch. */
struct hr_prepared hr_source_places(const struct hr_source *source, uint64_t shard,
                                    uint64_t first_place, uint64_t epoch_key);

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

/* A shuffle_buffer in records, for a window that no totals size. */
static inline uint64_t hr_buffer_records(struct hr_amount buffer, uint64_t record_bytes)
{
    if (buffer.value == 0)
        return HR_USUAL_WINDOW_RECORDS;
    return hr_clamp(buffer.value / (buffer.in_bytes ? record_bytes : 1), 1, HR_WINDOW_RECORDS_MAX);
}

static inline uint64_t hr_source_buffer_records(const struct hr_source *source)
{
    return hr_buffer_records(source->settings->order.buffer, source->first_record_bytes);
}

/* The records that are grouped together, if its shuffle has no windows to go by. */
static inline uint64_t hr_source_group_window(const struct hr_source *source)
{
    return source->group_sizes.records ? source->group_sizes.records
                                       : hr_source_buffer_records(source);
}

#endif
