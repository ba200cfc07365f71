#include "io/index/tools.h"

enum hr_status hr_index_tools_open(struct hr_index_tools *tools, const struct hr_index *index,
                                   const struct hr_reader_config *reading,
                                   struct hr_io_counters *counters, struct hr_error *error)
{
    /* One shard is read at a time, and the files of the index need descriptors too. */
    struct hr_reader_config one_file = *reading;
    one_file.descriptors_max = 1;
    enum hr_status status = hr_reader_open(&one_file, counters, &tools->reader, error);
    return status == HR_OK ? hr_scanner_create(&index->scan, &tools->scanner, error) : status;
}

void hr_index_tools_close(struct hr_index_tools *tools)
{
    hr_reader_close(tools->reader);
    hr_scanner_destroy(tools->scanner);
}

bool hr_index_tools_stopped(const struct hr_index_tools *tools)
{
    return tools->stop && atomic_load_explicit(tools->stop, memory_order_relaxed);
}

void hr_index_tools_seek(const struct hr_index_tools *tools, const struct hr_shard *shard,
                         const struct hr_shard_kind *kind, uint64_t first_place,
                         struct hr_frame frame, uint64_t offset)
{
    hr_scanner_settle(tools->scanner, tools->reader);
    hr_scanner_start(tools->scanner, shard, first_place);
    hr_scanner_seek(tools->scanner, kind, frame, offset);
}
