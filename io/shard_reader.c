#include "io/shard_reader.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "io/shard_reader_kind.h"

/* A format is read by the first that can. */
static const struct hr_shard_reader_kind *const kinds[] = {
    &hr_shard_reader_folder, &hr_shard_reader_csv, &hr_shard_reader_framed, &hr_shard_reader_table};

static const struct hr_shard_reader_kind *kind_for(const struct hr_scan_config *scan)
{
    size_t i = 0;
    while (!kinds[i]->reads(scan->usual) && i + 1 < HR_COUNT_OF(kinds))
        i++;
    return kinds[i];
}

enum hr_status hr_shard_count(const struct hr_index *index, size_t shard,
                              struct hr_index_tools *tools, struct hr_index_summary *summary,
                              struct hr_error *error)
{
    return kind_for(&index->scan)->count(index, shard, tools, summary, error);
}

uint64_t hr_shard_entry_cost_bytes(const struct hr_index *index, size_t shard)
{
    return kind_for(&index->scan)->entry_cost_bytes(index, shard);
}

enum hr_status hr_shard_cut_blocks(const struct hr_index *index, size_t shard,
                                   struct hr_block_rule rule, struct hr_reader *reader,
                                   hr_block_function *add, void *context, struct hr_error *error)
{
    return kind_for(&index->scan)->cut_blocks(index, shard, rule, reader, add, context, error);
}

enum hr_status hr_shard_reader_open(const struct hr_shard_reader_config *config, enum hr_need need,
                                    struct hr_shard_reader **reader)
{
    *reader = NULL;
    const struct hr_shard_reader_kind *kind = kind_for(config->scan);
    size_t size = kind->state_bytes(config);
    struct hr_buffer *state;
    enum hr_status status = hr_memory_take(config->scan->memory, HR_POOL_WORK, size, need, &state);
    if (status != HR_OK)
        return status;
    *reader = memset(state->data, 0, size);
    **reader = (struct hr_shard_reader){kind, state};
    kind->open(*reader, config);
    return HR_OK;
}

static uint64_t fetching_ns(const struct hr_io_counters *counters)
{
    return hr_counter_read(&counters->read_ns) + hr_counter_read(&counters->decompress_ns);
}

enum hr_scan_result hr_shard_reader_read(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                         struct hr_shard_read *read, struct hr_error *error)
{
    read->run = (struct hr_run){0};
    struct hr_io_counters *counters = hr_reader_counters(read->storage);
    uint64_t start_ns = hr_now_ns(), fetched_before_ns = fetching_ns(counters);
    enum hr_scan_result result = reader->kind->read(reader, ranges, read, error);
    /* Whatever a format does besides reading and decompressing counts as finding records. */
    uint64_t spent_ns = hr_now_ns() - start_ns;
    hr_counter_add(&counters->check_ns,
                   spent_ns - hr_min(spent_ns, fetching_ns(counters) - fetched_before_ns));
    return result;
}

bool hr_shard_reader_is_checking(const struct hr_shard_reader *reader)
{
    return reader->kind->is_checking(reader);
}

struct hr_shard_facts hr_shard_reader_facts(const struct hr_shard_reader *reader)
{
    return reader->kind->facts(reader);
}

bool hr_shard_reader_busy(const struct hr_shard_reader *reader)
{
    return reader->kind->busy(reader);
}

void hr_shard_reader_forget(struct hr_shard_reader *reader)
{
    reader->kind->forget(reader);
}

void hr_shard_reader_close(struct hr_shard_reader *reader)
{
    if (!reader)
        return;
    reader->kind->close(reader);
    hr_buffer_release(reader->state);
}
