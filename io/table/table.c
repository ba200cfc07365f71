/* The shard reader for formats that store a table in columns: Parquet and Arrow. */
#include <inttypes.h>

#include "base/error.h"
#include "io/read/descriptors.h"
#include "io/shard_reader_kind.h"
#include "io/table/columns.h"
#include "io/table/row_writer.h"

/* What all of a reader's columns read at a time, and the least for one. */
#define FILE_AHEAD_BYTES HR_MIB
#define REMOTE_AHEAD_BYTES (8 * HR_MIB)
#define COLUMN_AHEAD_BYTES_MIN (32 * HR_KIB)

struct table {
    struct hr_shard_reader base;
    struct hr_shard_reader_config config;
    struct hr_block_decoder decoder;
    struct hr_row_writer writer;
    struct hr_columns columns;

    const struct hr_shard *shard; /* That of the head and the partition; NULL if there is none. */
    struct hr_outline_head head;
    struct hr_outline outline; /* Open only if it is in memory, or while a group is found. */
    struct hr_partition partition;

    struct hr_row_group group; /* It has no rows unless the columns are in it. */
    struct hr_buffer *group_home;
    uint64_t group_first; /* These two count the shard's rows. */
    uint64_t next_row;
};

static bool reads(const struct hr_format *format)
{
    return format && format->table;
}

/* ---- The index ---- */

static enum hr_status count_rows(const struct hr_index *index, size_t shard,
                                 struct hr_index_tools *tools, struct hr_index_summary *summary,
                                 struct hr_error *error)
{
    return hr_outline_store(index, shard, tools->reader, summary, error);
}

static uint64_t entry_cost_bytes(const struct hr_index *index, size_t shard)
{
    return index->summaries[shard].frame_bytes_max;
}

/* A block is whole row groups. Columns share no finer edges, and a dictionary serves a group. */
static enum hr_poll cut_outline(const struct hr_outline *outline, const struct hr_table_call *call,
                                struct hr_block_rule rule, hr_block_function *add, void *context)
{
    struct hr_buffer *buffer = NULL;
    struct hr_row_group group = {0};
    uint64_t block_bytes = UINT64_MAX;
    enum hr_poll step = HR_POLL_DONE;
    uint64_t places = outline->head.rows + outline->head.is_damaged;
    for (uint64_t row = 0; step == HR_POLL_DONE && row < places; row += hr_max(group.rows, 1)) {
        if (block_bytes >= rule.stored_bytes && !add(context, row))
            step = (hr_error_set(call->error, HR_NO_MEMORY, "out of memory"), HR_POLL_FAILED);
        else if (row < outline->head.rows)
            step = hr_outline_load_group(outline, call, row, &buffer, &row, &group);
        block_bytes = hr_add_saturating(block_bytes < rule.stored_bytes ? block_bytes : 0,
                                        group.stored_bytes);
    }
    hr_buffer_release(buffer);
    return step;
}

static enum hr_status cut_blocks(const struct hr_index *index, size_t shard,
                                 struct hr_block_rule rule, struct hr_reader *storage,
                                 hr_block_function *add, void *context, struct hr_error *error)
{
    struct hr_block_decoder decoder = {.memory = index->scan.memory};
    int index_failure = 0;
    struct hr_table_call call = {&index->shards->items[shard],
                                 storage,
                                 index->scan.memory,
                                 HR_NEED_NOW,
                                 .decoder = &decoder,
                                 .error = error,
                                 .catalog = index->scan.catalog,
                                 .index_failure = &index_failure};
    struct hr_outline outline = {0};
    enum hr_poll step = hr_outline_open(&outline, index, shard)
                            ? HR_POLL_DONE
                            : hr_outline_make(&outline, index->scan.usual, &call);
    if (step == HR_POLL_DONE)
        step = cut_outline(&outline, &call, rule, add, context);
    hr_outline_close(&outline);
    hr_block_decoder_stop(&decoder);
    if (step != HR_POLL_DAMAGE)
        return step == HR_POLL_DONE ? HR_OK : hr_table_explain(step, &call);
    if (index_failure)
        return hr_fail_system(error, index_failure, "read an index in", index->folder);
    hr_index_discard(index, shard);
    return hr_fail(error, HR_DAMAGED, "%s: its index in %s was damaged; run again to make it anew",
                   call.shard->path, index->folder);
}

/* ---- Finding a row's group ---- */

static void leave_shard(struct table *table)
{
    hr_outline_close(&table->outline);
    table->shard = NULL;
    table->group.rows = 0;
}

static enum hr_poll open_outline(struct table *table, const struct hr_table_call *call,
                                 size_t shard, bool trusts_index)
{
    const struct hr_index *index = table->config.index;
    if (table->shard == call->shard && table->outline.is_open && trusts_index)
        return HR_POLL_DONE;
    leave_shard(table);
    enum hr_poll step = index && trusts_index && hr_outline_open(&table->outline, index, shard)
                            ? HR_POLL_DONE
                            : hr_outline_make(&table->outline, table->config.scan->usual, call);
    if (step != HR_POLL_DONE)
        return step;
    table->head = table->outline.head;
    uint64_t places = table->head.rows + table->head.is_damaged;
    if (index && places != index->summaries[shard].places) {
        hr_error_set(call->error, HR_DAMAGED, "it has %" PRIu64 " rows, not %" PRIu64, places,
                     index->summaries[shard].places);
        (void)hr_index_disagrees(index, shard, call->error);
        return HR_POLL_FAILED;
    }
    hr_partition_of(call->shard->path, &table->partition);
    table->shard = call->shard;
    return HR_POLL_DONE;
}

/* HR_POLL_DAMAGE means that the index file is wrong. Past the last row, it finds no group. */
static enum hr_poll try_group(struct table *table, const struct hr_table_call *call,
                              struct hr_range range, bool trusts_index)
{
    table->group.rows = 0;
    enum hr_poll step = open_outline(table, call, range.shard, trusts_index);
    if (step != HR_POLL_DONE || range.first >= table->head.rows)
        return step;
    step = hr_columns_open(&table->columns, call, &table->outline, &table->partition,
                           table->config.scan->catalog);
    if (step == HR_POLL_DONE)
        step = hr_outline_load_group(&table->outline, call, range.first, &table->group_home,
                                     &table->group_first, &table->group);
    if (step == HR_POLL_DONE)
        hr_columns_start(&table->columns, call->shard, &table->group, &table->partition);
    return step;
}

static enum hr_poll enter_group(struct table *table, const struct hr_table_call *call,
                                struct hr_range range)
{
    if (table->shard == call->shard && range.first >= table->next_row &&
        range.first - table->group_first < table->group.rows)
        return HR_POLL_DONE;
    table->next_row = range.first;
    enum hr_poll step = try_group(table, call, range, true);
    /* Only the shard itself can say again what is wrong with its end. */
    bool is_at_damage =
        step == HR_POLL_DONE && table->head.is_damaged && range.first == table->head.rows;
    if (step == HR_POLL_DAMAGE || is_at_damage)
        step = try_group(table, call, range, false);
    /* A run may have thousands of readers, so none keeps a descriptor. */
    if (!table->outline.image)
        hr_outline_close(&table->outline);
    return step == HR_POLL_DONE && is_at_damage ? HR_POLL_DAMAGE : step;
}

/* ---- Reading ---- */

static size_t ahead_bytes(const struct table *table, const struct hr_shard *shard)
{
    uint64_t all = shard->storage->has_latency && !table->config.scan->is_brief ? REMOTE_AHEAD_BYTES
                                                                                : FILE_AHEAD_BYTES;
    uint64_t affordable = hr_memory_usage(table->config.scan->memory).limit_bytes / 16 /
                          hr_max(table->config.readers_at_once, 1);
    /* A lone row needs one page, and a glance at a shard little more. */
    if (table->config.scattered_ranges || table->config.scan->is_brief)
        all = 0;
    return hr_max(hr_min(all, affordable) / hr_max(table->columns.reader_count, 1),
                  COLUMN_AHEAD_BYTES_MIN);
}

/* A read of a file's last byte checks that the file is unchanged, but no row is stored there. */
static enum hr_poll check_unchanged(const struct hr_table_call *call)
{
    int failure = hr_descriptors_compare(hr_reader_descriptors(call->storage), call->shard);
    if (!failure)
        return HR_POLL_DONE;
    (void)hr_read_explain(&(struct hr_read){.shard = call->shard, .failure = failure}, call->error);
    return HR_POLL_FAILED;
}

/* With HR_POLL_DONE and no rows, the shard has ended. */
static enum hr_poll read_rows(struct table *table, struct hr_table_call *call,
                              struct hr_range range, struct hr_shard_read *read)
{
    enum hr_poll step = enter_group(table, call, range);
    if (step != HR_POLL_DONE || table->group.rows == 0)
        return step;
    table->next_row = range.first;
    uint64_t row = range.first - table->group_first;
    uint64_t count = hr_min(hr_min(range.count, read->capacity), table->group.rows - row);
    call->ahead_bytes = ahead_bytes(table, call->shard);
    step = hr_columns_reach(&table->columns, call, row, &count);
    if (step == HR_POLL_DONE && range.first + count == table->head.rows)
        step = check_unchanged(call);
    if (step != HR_POLL_DONE)
        return step;
    struct hr_row_task task = {
        table->columns.layout, table->columns.vectors, row, (uint32_t)count, read->need,
        read->records};
    step = hr_row_writer_write(&table->writer, &task, &read->run, call->error);
    read->run.oversized = step == HR_POLL_DAMAGE;
    return step;
}

static enum hr_scan_result read_table(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                      struct hr_shard_read *read, struct hr_error *error)
{
    struct table *table = (struct table *)reader;
    struct hr_range *rest = &ranges->rest;
    if (!rest->count && !ranges->take(ranges))
        return HR_SCAN_END;
    if (!read->capacity)
        return HR_SCAN_RECORDS;
    struct hr_table_call call = {&table->config.shards->items[rest->shard],
                                 read->storage,
                                 table->config.scan->memory,
                                 read->need,
                                 .decoder = &table->decoder,
                                 .error = error,
                                 .catalog = table->config.scan->catalog};
    read->shard = rest->shard;
    read->run.first_place = rest->first;
    enum hr_poll step = read_rows(table, &call, *rest, read);
    if (step == HR_POLL_WAITING || step == HR_POLL_NO_ROOM)
        return step == HR_POLL_WAITING ? HR_SCAN_WAITING : HR_SCAN_NO_ROOM;
    if (step == HR_POLL_FAILED) {
        (void)hr_table_explain(step, &call);
        return HR_SCAN_FAILED;
    }
    if (step == HR_POLL_DAMAGE) {
        hr_error_locate(error, call.shard->path, (int64_t)rest->first, -1);
        if (table->config.damage_is_fatal)
            return HR_SCAN_FAILED;
        read->run.count = 1;
    }
    table->next_row = rest->first += read->run.count;
    rest->count = step == HR_POLL_DONE && !read->run.count ? 0 : rest->count - read->run.count;
    return step == HR_POLL_DAMAGE ? HR_SCAN_DAMAGE : HR_SCAN_RECORDS;
}

/* ---- The reader ---- */

static size_t state_bytes(const struct hr_shard_reader_config *config)
{
    (void)config;
    return sizeof(struct table);
}

static void open_table(struct hr_shard_reader *reader, const struct hr_shard_reader_config *config)
{
    struct table *table = (struct table *)reader;
    table->config = *config;
    table->decoder.memory = config->scan->memory;
    table->writer.config = config->scan;
    table->columns.format = config->scan->usual->table;
}

static bool is_checking(const struct hr_shard_reader *reader)
{
    (void)reader;
    return false;
}

static struct hr_shard_facts facts(const struct hr_shard_reader *reader)
{
    const struct table *table = (const struct table *)reader;
    const struct hr_outline_head *head = &table->head;
    return (struct hr_shard_facts){.kind.format = table->config.scan->usual,
                                   .compression = "none",
                                   .decoded_bytes = head->decoded_bytes,
                                   .row_bytes = head->rows ? head->decoded_bytes / head->rows : 0};
}

static bool busy(const struct hr_shard_reader *reader)
{
    return hr_columns_busy(&((const struct table *)reader)->columns);
}

static void close_table(struct hr_shard_reader *reader)
{
    struct table *table = (struct table *)reader;
    leave_shard(table);
    hr_columns_close(&table->columns);
    hr_row_writer_stop(&table->writer);
    hr_block_decoder_stop(&table->decoder);
    hr_buffer_release(table->group_home);
    table->group_home = NULL;
}

/* Inside a row group it keeps its pages, since getting back there may take all those before. */
static void forget(struct hr_shard_reader *reader)
{
    const struct table *table = (const struct table *)reader;
    if (table->next_row - table->group_first >= table->group.rows)
        close_table(reader);
}

const struct hr_shard_reader_kind hr_shard_reader_table = {
    .reads = reads,
    .count = count_rows,
    .entry_cost_bytes = entry_cost_bytes,
    .cut_blocks = cut_blocks,
    .state_bytes = state_bytes,
    .open = open_table,
    .read = read_table,
    .is_checking = is_checking,
    .facts = facts,
    .busy = busy,
    .forget = forget,
    .close = close_table,
};
