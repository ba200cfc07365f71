/*
 * Writing a folder of shards, named as in part-00003-of-00016.tfrecord.gz. They are written in a
 * hidden folder inside it and moved out at the end, since a part of a dataset would pass for all.
 */
#ifndef HR_CLI_DATASET_H
#define HR_CLI_DATASET_H

#include "cli/arguments.h"
#include "cli/shard_writer.h"

enum { DATASET_SHARDS_MAX = 99999, DATASET_RECORD_BYTES_MAX = 512 << 20 };

/* The rows that dataset_write() looks for in a command's flags. */
#define DATASET_COMPRESSION_FLAG                                                                   \
    {                                                                                              \
        .name = "compression", .value_name = "none|gzip|zlib|zstd|xz|bzip2|lz4",                   \
        .help = "How to compress what is written. A level may follow, as in zstd:9. By default "   \
                "none, unless the folder's name has an ending such as .zst."                       \
    }
#define DATASET_OVERWRITE_FLAG                                                                     \
    {                                                                                              \
        .name = "overwrite",                                                                       \
        .help = "Replace the shards that an earlier generate or convert left in the folder. "      \
                "Other files are never touched."                                                   \
    }

struct dataset {
    const char *folder;
    uint64_t shard_count;
    const struct hr_report *inputs; /* Files that must outlive the writing; or NULL. */
    const char *ending;             /* From dataset_ending(). NULL is that of TFRecord. */
    bool holds_lines;               /* fill() writes lines, and not TFRecords. */

    /*
     * Set one of these two. fill() is called for each shard in turn, and write_all() once.
     * They add to records, and return an exit status. On an interrupt they may return early.
     */
    int (*fill)(struct dataset *dataset, uint64_t shard, struct shard_writer *writer);
    int (*write_all)(struct dataset *dataset, const char *const *paths, const char *compression);
    void *context;
    uint64_t records;
    uint64_t records_filtered;
    bool has_uncounted_records;
};

/* The ending for shards in the format of these inputs, such as ".jsonl". */
const char *dataset_ending(const struct hr_report *inputs);

/* Write every shard and say what was written. Returns an exit status. */
int dataset_write(struct dataset *dataset, const struct arguments *arguments);

/* Make the folder and those above it, where they are missing. Returns an exit status. */
int dataset_make_folder(const struct dataset *dataset, bool *is_new);

/* The records that a shard gets when total of them are shared out evenly. */
uint64_t dataset_share(const struct dataset *dataset, uint64_t shard, uint64_t total);

#endif
