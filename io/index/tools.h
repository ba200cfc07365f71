/* What one thread indexes shards with. */
#ifndef HR_IO_INDEX_TOOLS_H
#define HR_IO_INDEX_TOOLS_H

#include "io/index/index.h"

struct hr_scan_team;

struct hr_index_tools {
    struct hr_scanner *scanner; /* Made from the index's own config. */
    struct hr_reader *reader;
    const _Atomic bool *stop;  /* May be NULL. Relaxed: it guards no data. */
    struct hr_scan_team *team; /* May be NULL. See io/index/parallel.h. */
    uint64_t helped_bytes;     /* What others in the team have read of this thread's shards. */
};

/* Give the tools a reader and a scanner, on the thread that will use them. Close in any case. */
HR_MUST_CHECK enum hr_status hr_index_tools_open(struct hr_index_tools *tools,
                                                 const struct hr_index *index,
                                                 const struct hr_reader_config *reading,
                                                 struct hr_io_counters *counters,
                                                 struct hr_error *error);
void hr_index_tools_close(struct hr_index_tools *tools);

bool hr_index_tools_stopped(const struct hr_index_tools *tools);

/* Start the scanner anew at an offset, in or after that frame, calling that place first_place. */
void hr_index_tools_seek(const struct hr_index_tools *tools, const struct hr_shard *shard,
                         const struct hr_shard_kind *kind, uint64_t first_place,
                         struct hr_frame frame, uint64_t offset);

/* Where each place of a run starts. A run of damage has no records, and is one place. */
static inline void hr_run_offsets(const struct hr_run *run, const struct hr_record *records,
                                  uint64_t *offsets)
{
    for (uint32_t i = 0; i < run->count; i++)
        offsets[i] = run->offset + (i ? (uint64_t)(records[i].data - run->anchor) : 0);
}

#endif
