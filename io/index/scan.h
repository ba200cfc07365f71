/* Indexing one shard: a scan whose places go to a file. */
#ifndef HR_IO_INDEX_SCAN_H
#define HR_IO_INDEX_SCAN_H

#include "base/numbers.h"
#include "io/index/index.h"

/* A compressed shard can seek if no place starts further than this into a frame. */
#define HR_FRAME_LEAD_BYTES_MAX HR_MIB

/* What one thread indexes with. The scanner is made from the index's own config. */
struct hr_index_tools {
    struct hr_scanner *scanner;
    struct hr_reader *reader;
    const _Atomic bool *stop; /* May be NULL. Relaxed: it guards no data. */
};

/* Give zeroed tools a reader and a scanner, on the thread that will use them. Close in any case. */
HR_MUST_CHECK enum hr_status hr_index_tools_open(struct hr_index_tools *tools,
                                                 const struct hr_index *index,
                                                 const struct hr_reader_config *reading,
                                                 struct hr_io_counters *counters,
                                                 struct hr_error *error);
void hr_index_tools_close(struct hr_index_tools *tools);

/*
 * Write a shard's file and give its summary. It sleeps for its reads. HR_LIMIT means that memory
 * is short at present, and HR_CANCELLED that stop was set.
 */
HR_MUST_CHECK enum hr_status hr_index_scan(const struct hr_index *index, size_t shard,
                                           struct hr_index_tools *tools,
                                           struct hr_index_summary *summary,
                                           struct hr_error *error);

/* Fail as reading the first damage that the index knows of would. HR_OK if it knows of none. */
HR_MUST_CHECK enum hr_status hr_index_refuse_damage(const struct hr_index *index,
                                                    const struct hr_reader_config *reading,
                                                    struct hr_error *error);

#endif
