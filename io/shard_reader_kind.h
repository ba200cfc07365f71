/*
 * A family of formats, as the table in shard_reader.c lists it. Each function does what the call of
 * the same name in shard_reader.h promises.
 */
#ifndef HR_IO_SHARD_READER_KIND_H
#define HR_IO_SHARD_READER_KIND_H

#include "io/shard_reader.h"

/* The first member of each kind's own state. */
struct hr_shard_reader {
    const struct hr_shard_reader_kind *kind;
    struct hr_buffer *state; /* The buffer that holds all of that state. */
};

struct hr_shard_reader_kind {
    /* Whether it reads shards of that format. NULL stands for shards whose format did not show. */
    bool (*reads)(const struct hr_format *format);

    enum hr_status (*count)(const struct hr_index *index, size_t shard,
                            struct hr_index_tools *tools, struct hr_index_summary *summary,
                            struct hr_error *error);
    uint64_t (*entry_cost_bytes)(const struct hr_index *index, size_t shard);
    enum hr_status (*cut_blocks)(const struct hr_index *index, size_t shard,
                                 struct hr_block_rule rule, struct hr_reader *reader,
                                 hr_block_function *add, void *context, struct hr_error *error);

    /* open() is given so many bytes, zeroed after the struct hr_shard_reader that they start with.
     */
    size_t (*state_bytes)(const struct hr_shard_reader_config *config);
    void (*open)(struct hr_shard_reader *reader, const struct hr_shard_reader_config *config);

    enum hr_scan_result (*read)(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                struct hr_shard_read *read, struct hr_error *error);
    bool (*is_checking)(const struct hr_shard_reader *reader);
    struct hr_shard_facts (*facts)(const struct hr_shard_reader *reader);
    bool (*busy)(const struct hr_shard_reader *reader);
    void (*forget)(struct hr_shard_reader *reader);
    void (*close)(struct hr_shard_reader *reader);
};

extern const struct hr_shard_reader_kind hr_shard_reader_framed, hr_shard_reader_table,
    hr_shard_reader_csv, hr_shard_reader_folder;

#endif
