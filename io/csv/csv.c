/*
 * The shard reader for CSV. It has the framed reader find a run of lines, and turns those into rows
 * of a table before it asks for more.
 *
 * A shard's header is learnt as a scanner passes it. If a range starts further on, and no shard
 * with the same header has been seen, a scanner of its own fetches the start.
 */
#include "io/csv/layouts.h"
#include "io/csv/splitter.h"
#include "io/framed/range_reader.h"
#include "io/index/scan.h"
#include "io/shard_reader_kind.h"
#include "io/table/row_writer.h"

#define HEAD_CHUNK_BYTES (64 * HR_KIB)
#define NO_SHARD SIZE_MAX

/* What the framed reader gave last. The lines stay valid until it is called again. */
struct lines {
    struct hr_buffer *list; /* Of struct hr_record. */
    size_t shard;
    struct hr_run run;

    /* Counts of lines: split_first <= given <= split_end <= run.count. */
    uint32_t split_first; /* The one that is row 0 of the splitter's vectors. */
    uint32_t given;
    uint32_t split_end;
};

struct csv {
    struct hr_shard_reader base;
    struct hr_shard_reader_config config; /* Its scan is the next member. */
    struct hr_scan_config scan;
    struct hr_shard_reader *framed; /* In the same buffer, as the layouts' slots are. */
    struct lines lines;

    bool has_decoder;
    struct hr_csv_decoder decoder;
    struct hr_csv_layouts layouts;
    uint64_t row_bytes; /* Of the shard whose start was seen last. */

    struct hr_scanner *head_scanner; /* NULL unless a shard's start is being fetched. */
    enum hr_status head_status;      /* Of learning from it; HR_END until it has come. */
    struct hr_error head_error;

    size_t aimed_shard; /* The one that the partition and the splitter are set for. */
    struct hr_partition partition;
    struct hr_csv_splitter splitter;
    struct hr_row_writer writer;
};

static const struct hr_shard_reader_kind *const framed_kind = &hr_shard_reader_framed;

/* ---- Headers ---- */

static enum hr_status learn(struct csv *csv, const struct hr_head *head,
                            const struct hr_framing *framing, struct hr_error *error)
{
    struct hr_csv_sample sample;
    enum hr_status status = hr_csv_sample_take(head, &sample, error);
    if (status != HR_OK)
        return status;
    uint32_t first = framing->csv.flags & HR_CSV_HAS_HEADER ? 1 : 0;
    uint64_t bytes = 0;
    for (uint32_t i = first; i < sample.count; i++)
        bytes += sample.rows[i].size + 1;
    /* A row also has a slot for each cell, however short that is. */
    csv->row_bytes = bytes ? bytes / (sample.count - first) +
                                 framing->csv.column_count * sizeof(struct hr_table_span)
                           : 0;
    return hr_csv_layouts_learn(&csv->layouts, head, &sample, framing, error);
}

/* A failure counts only when the head is fetched, which it is if rows need its layout. */
static void see_head(void *context, const struct hr_head *head, const struct hr_framing *framing)
{
    struct csv *csv = context;
    csv->head_status = learn(csv, head, framing, &csv->head_error);
}

static void drop_head_scanner(struct csv *csv)
{
    if (csv->head_scanner)
        hr_memory_refund(csv->scan.memory, hr_scanner_bytes());
    hr_scanner_destroy(csv->head_scanner);
    csv->head_scanner = NULL;
}

/* Statuses are those of hr_memory_take(). */
static enum hr_status start_head_scanner(struct csv *csv, enum hr_need need)
{
    struct hr_scan_config config = csv->scan;
    config.chunk_bytes = HEAD_CHUNK_BYTES;
    config.is_brief = true;
    if (!hr_memory_charge(config.memory, hr_scanner_bytes(), need))
        return HR_LIMIT;
    enum hr_status status = hr_scanner_create(&config, &csv->head_scanner, NULL);
    if (status != HR_OK) {
        hr_memory_refund(config.memory, hr_scanner_bytes());
        return status;
    }
    hr_scanner_start(csv->head_scanner, &csv->config.shards->items[csv->lines.shard], 0);
    csv->head_status = HR_END;
    return HR_OK;
}

static struct hr_framing framing_of_lines(const struct csv *csv)
{
    const struct hr_index *index = csv->config.index;
    return index ? index->summaries[csv->lines.shard].framing
                 : framed_kind->facts(csv->framed).kind.framing;
}

/* Do a step of it. The scanner is gone once the lines' layout is known. */
static enum hr_scan_result fetch_head(struct csv *csv, const struct hr_shard_read *read,
                                      struct hr_error *error)
{
    enum hr_status status = csv->head_scanner ? HR_OK : start_head_scanner(csv, read->need);
    if (status != HR_OK)
        return hr_scan_without_memory(status, error);
    if (csv->head_status == HR_END) {
        struct hr_record none;
        struct hr_run run;
        enum hr_scan_result result =
            hr_scanner_next(csv->head_scanner, read->storage, read->need, &none, 0, &run, error);
        if (result != HR_SCAN_DAMAGE && result != HR_SCAN_END && csv->head_status == HR_END)
            return result;
        if (csv->head_status == HR_END)
            csv->head_status = HR_OK;
    }
    if (hr_scanner_busy(csv->head_scanner))
        return HR_SCAN_WAITING;
    drop_head_scanner(csv);
    struct hr_framing framing = framing_of_lines(csv);
    if (hr_csv_layouts_find(&csv->layouts, &framing, &csv->partition))
        return HR_SCAN_RECORDS;
    if (csv->head_status == HR_OK)
        hr_error_set(error, HR_DAMAGED, "its header has changed");
    else
        hr_error_copy(error, &csv->head_error);
    hr_error_locate(error, csv->config.shards->items[csv->lines.shard].path, -1, -1);
    if (csv->head_status == HR_OK && csv->config.index)
        (void)hr_index_disagrees(csv->config.index, csv->lines.shard, error);
    return HR_SCAN_FAILED;
}

/* Do a step towards setting aimed_shard to the lines' shard. */
static enum hr_scan_result aim(struct csv *csv, const struct hr_shard_read *read,
                               struct hr_error *error)
{
    csv->aimed_shard = NO_SHARD;
    hr_partition_of(csv->config.shards->items[csv->lines.shard].path, &csv->partition);
    struct hr_framing framing = framing_of_lines(csv);
    const struct hr_table_layout *layout =
        hr_csv_layouts_find(&csv->layouts, &framing, &csv->partition);
    if (!layout || csv->head_scanner)
        return fetch_head(csv, read, error);
    enum hr_status status =
        hr_csv_splitter_aim(&csv->splitter, layout, framing.csv, &csv->partition, read->need);
    if (status != HR_OK)
        return hr_scan_without_memory(status, error);
    csv->aimed_shard = csv->lines.shard;
    return HR_SCAN_RECORDS;
}

/* ---- Reading ---- */

static bool has_lines(const struct csv *csv)
{
    return csv->lines.given < csv->lines.run.count;
}

static enum hr_scan_result read_lines(struct csv *csv, struct hr_ranges *ranges,
                                      struct hr_shard_read *read, struct hr_error *error)
{
    struct lines *lines = &csv->lines;
    size_t size = hr_max(read->capacity, 1) * sizeof(struct hr_record);
    if (!lines->list || lines->list->size < size) {
        hr_buffer_release(lines->list);
        lines->list = NULL;
        enum hr_status status =
            hr_memory_take(csv->scan.memory, HR_POOL_WORK, size, read->need, &lines->list);
        if (status != HR_OK)
            return hr_scan_without_memory(status, error);
    }
    struct hr_shard_read own = *read;
    own.records = (struct hr_record *)lines->list->data;
    enum hr_scan_result result = framed_kind->read(csv->framed, ranges, &own, error);
    read->shard = own.shard;
    if (result == HR_SCAN_RECORDS && own.run.count)
        *lines = (struct lines){lines->list, own.shard, .run = own.run};
    else
        read->run = own.run;
    return result;
}

/* The next line is bad, as error says. */
static enum hr_scan_result pass_bad_line(struct csv *csv, struct hr_shard_read *read,
                                         struct hr_error *error)
{
    struct lines *lines = &csv->lines;
    const struct hr_record *line = (const struct hr_record *)lines->list->data + lines->given;
    read->run =
        (struct hr_run){.first_place = lines->run.first_place + lines->given,
                        .count = 1,
                        .oversized = error->status == HR_LIMIT,
                        .offset = lines->run.offset + (uint64_t)(line->data - lines->run.anchor)};
    hr_error_locate(error, csv->config.shards->items[lines->shard].path,
                    (int64_t)read->run.first_place, (int64_t)read->run.offset);
    lines->given++;
    lines->split_end = (uint32_t)hr_max(lines->split_end, lines->given);
    return csv->config.damage_is_fatal ? HR_SCAN_FAILED : HR_SCAN_DAMAGE;
}

static enum hr_scan_result give_rows(struct csv *csv, struct hr_shard_read *read,
                                     struct hr_error *error)
{
    struct lines *lines = &csv->lines;
    if (lines->given == lines->split_end) {
        uint32_t count = lines->run.count - lines->given;
        enum hr_status status = hr_csv_splitter_split(
            &csv->splitter, (const struct hr_record *)lines->list->data + lines->given, &count,
            read->need, error);
        if (status != HR_OK)
            return status == HR_DAMAGED ? pass_bad_line(csv, read, error)
                                        : hr_scan_without_memory(status, error);
        lines->split_first = lines->given;
        lines->split_end = lines->given + count;
    }
    struct hr_row_task task = {
        .layout = csv->splitter.layout,
        .vectors = csv->splitter.vectors,
        .first = lines->given - lines->split_first,
        .count = (uint32_t)hr_min(lines->split_end - lines->given, read->capacity),
        .need = read->need,
        .records = read->records};
    enum hr_poll step = hr_row_writer_write(&csv->writer, &task, &read->run, error);
    if (step == HR_POLL_DAMAGE)
        return pass_bad_line(csv, read, error);
    if (step != HR_POLL_DONE)
        return step == HR_POLL_NO_ROOM ? HR_SCAN_NO_ROOM : HR_SCAN_FAILED;
    read->run.first_place = lines->run.first_place + lines->given;
    lines->given += read->run.count;
    return HR_SCAN_RECORDS;
}

static enum hr_scan_result read_csv(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                    struct hr_shard_read *read, struct hr_error *error)
{
    struct csv *csv = (struct csv *)reader;
    if (!csv->has_decoder)
        return hr_scan_without_memory(HR_NO_MEMORY, error);
    enum hr_scan_result result =
        has_lines(csv) ? HR_SCAN_RECORDS : read_lines(csv, ranges, read, error);
    if (!has_lines(csv))
        return result;
    read->shard = csv->lines.shard;
    if (csv->aimed_shard != csv->lines.shard)
        result = aim(csv, read, error);
    return csv->aimed_shard == csv->lines.shard && read->capacity ? give_rows(csv, read, error)
                                                                  : result;
}

/* ---- The kind ---- */

static bool reads(const struct hr_format *format)
{
    return format == &hr_format_csv;
}

static uint64_t entry_cost_bytes(const struct hr_index *index, size_t shard)
{
    return framed_kind->entry_cost_bytes(index, shard);
}

static size_t framed_offset(const struct hr_shard_reader_config *config)
{
    size_t slots = hr_csv_layouts_slot_count(config->shards->count);
    return hr_round_up(sizeof(struct csv) + slots * sizeof(struct hr_csv_layout_slot),
                       HR_CACHE_LINE);
}

static size_t state_bytes(const struct hr_shard_reader_config *config)
{
    return framed_offset(config) + framed_kind->state_bytes(config);
}

static void open_csv(struct hr_shard_reader *reader, const struct hr_shard_reader_config *config)
{
    struct csv *csv = (struct csv *)reader;
    csv->scan = *config->scan;
    csv->scan.on_head = see_head;
    csv->scan.head_context = csv;
    csv->config = *config;
    csv->config.scan = &csv->scan;
    csv->has_decoder = hr_csv_decoder_open(&csv->decoder, csv->scan.options.csv.encoding);
    csv->layouts = (struct hr_csv_layouts){csv->scan.catalog, &csv->decoder,
                                           hr_csv_layouts_slot_count(config->shards->count),
                                           (struct hr_csv_layout_slot *)(csv + 1)};
    csv->aimed_shard = NO_SHARD;
    csv->splitter = (struct hr_csv_splitter){csv->scan.memory, .decoder = &csv->decoder};
    csv->writer.config = &csv->scan;
    csv->framed = (struct hr_shard_reader *)((uint8_t *)csv + framed_offset(config));
    *csv->framed = (struct hr_shard_reader){framed_kind, reader->state};
    framed_kind->open(csv->framed, &csv->config);
}

/* The caller's ranges have moved past the lines, so it must not stop before it has their rows. */
static bool is_checking(const struct hr_shard_reader *reader)
{
    const struct csv *csv = (const struct csv *)reader;
    return has_lines(csv) || framed_kind->is_checking(csv->framed);
}

static struct hr_shard_facts facts(const struct hr_shard_reader *reader)
{
    const struct csv *csv = (const struct csv *)reader;
    struct hr_shard_facts found = framed_kind->facts(csv->framed);
    found.row_bytes = csv->row_bytes;
    return found;
}

static bool busy(const struct hr_shard_reader *reader)
{
    const struct csv *csv = (const struct csv *)reader;
    return framed_kind->busy(csv->framed) ||
           (csv->head_scanner && hr_scanner_busy(csv->head_scanner));
}

static void forget(struct hr_shard_reader *reader)
{
    framed_kind->forget(((struct csv *)reader)->framed);
}

static void close_csv(struct hr_shard_reader *reader)
{
    struct csv *csv = (struct csv *)reader;
    framed_kind->close(csv->framed);
    drop_head_scanner(csv);
    hr_buffer_release(csv->lines.list);
    hr_csv_splitter_close(&csv->splitter);
    hr_row_writer_stop(&csv->writer);
    hr_csv_decoder_close(&csv->decoder);
}

const struct hr_shard_reader_kind hr_shard_reader_csv = {
    .reads = reads,
    .count = hr_index_scan,
    .entry_cost_bytes = entry_cost_bytes,
    .cut_blocks = hr_index_cut_blocks,
    .state_bytes = state_bytes,
    .open = open_csv,
    .read = read_csv,
    .is_checking = is_checking,
    .facts = facts,
    .busy = busy,
    .forget = forget,
    .close = close_csv,
};
