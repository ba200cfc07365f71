#include "io/csv/probe.h"

#include <stdlib.h>

#include "io/format/csv/start.h"
#include "io/format/csv/text.h"
#include "io/table/catalog.h"

/* A header is sought so far below a title. */
enum { TITLE_LINES_MAX = 10 };

/* The one key that lines have. */
static const struct hr_bytes line_key = {(const uint8_t *)"line", sizeof "line" - 1};

struct prober {
    const struct hr_catalog *catalog; /* NULL unless features name the columns. */
    struct hr_csv_decoder decoder;
    struct hr_csv_options settled;
    bool wants_more_than_line; /* Of this shard's columns. */
    struct hr_error failure;
};

/* Whether a column is wanted by the name that this row gives it, or with no row, by its number. */
static bool names_wanted(struct prober *prober, struct hr_csv_dialect dialect, struct hr_bytes row)
{
    struct hr_table_column *columns;
    struct hr_error failure;
    enum hr_status status =
        hr_csv_columns_make(&prober->decoder, dialect, row, 0, &columns, &failure);
    if (status == HR_NO_MEMORY)
        prober->failure = failure;
    bool is_wanted = false;
    for (uint32_t i = 0; status == HR_OK && i < dialect.column_count; i++) {
        struct hr_bytes name = columns[i].name;
        if (!hr_catalog_has_key(prober->catalog, name))
            continue;
        prober->wants_more_than_line |=
            name.size != line_key.size || memcmp(name.data, line_key.data, name.size) != 0;
        /* An empty cell's column gets a number, which shows nothing of the row. */
        is_wanted |= !row.data || !hr_csv_is_numbered_name(name, i) ||
                     memmem(row.data, row.size, name.data, name.size);
    }
    free(columns);
    return is_wanted;
}

/* A title may also have hidden the delimiter, so each try takes a new sample. */
static void look_below_title(struct prober *prober, struct hr_head head)
{
    struct hr_format_options options = *head.options;
    head.options = &options;
    for (unsigned i = 0; i < TITLE_LINES_MAX; i++) {
        struct hr_csv_sample sample;
        options.csv.skip_lines++;
        if (hr_csv_sample_take(&head, &sample, NULL) != HR_OK || !sample.count ||
            !names_wanted(prober, sample.dialect, *sample.rows))
            continue;
        size_t lines = 0;
        for (const uint8_t *at = head.start.data; at < sample.rows->data; at++)
            lines += *at == sample.dialect.line_end;
        hr_error_set(&prober->failure, HR_INVALID,
                     "its first row names none of the features' keys, but line %zu does; set "
                     "skip_lines=%zu if that is the header",
                     lines + 1, lines);
        return;
    }
}

static void settle_header(struct prober *prober, const struct hr_head *head,
                          const struct hr_csv_sample *sample)
{
    struct hr_csv_options *settled = &prober->settled;
    if (prober->catalog) {
        bool wants_numbers = names_wanted(prober, sample->dialect, (struct hr_bytes){0});
        settled->has_wanted_column = names_wanted(prober, sample->dialect, *sample->rows);
        if (!settled->has_wanted_column && !wants_numbers && settled->header != HR_CSV_HEADER_FALSE)
            look_below_title(prober, *head);
    }
    if (settled->header != HR_CSV_HEADER_AUTO || prober->failure.status != HR_OK)
        return;
    enum hr_csv_evidence evidence = hr_csv_sample_judge_header(sample);
    /* Its names look like values, so the looks of other shards' names can say nothing either. */
    if (settled->has_wanted_column && evidence == HR_CSV_SHOWS_VALUES)
        settled->header = HR_CSV_HEADER_TRUE;
    else if (evidence == HR_CSV_SHOWS_VALUES)
        settled->usual_header = HR_CSV_HEADER_FALSE;
    else if (settled->has_wanted_column || evidence != HR_CSV_UNCLEAR)
        settled->usual_header = HR_CSV_HEADER_TRUE;
    else
        (void)hr_csv_refuse_unclear_header(sample, &prober->failure);
}

/* A shard whose start is bad is left for the run to report. */
static void see_head(void *context, const struct hr_head *head, const struct hr_framing *framing)
{
    struct prober *prober = context;
    struct hr_csv_sample sample;
    (void)framing;
    if (hr_csv_sample_take(head, &sample, NULL) != HR_OK || !sample.count)
        return;
    settle_header(prober, head, &sample);
    if (prober->settled.decimal == HR_CSV_DECIMAL_AUTO && hr_csv_sample_has_decimal_commas(&sample))
        prober->settled.decimal = HR_CSV_DECIMAL_COMMA;
}

static enum hr_status look_at(struct prober *prober, const struct hr_shard *shard,
                              const struct hr_reader_config *reading,
                              struct hr_io_counters *counters, struct hr_scan_config config,
                              struct hr_error *error)
{
    config.usual = &hr_format_csv;
    config.model = shard;
    config.is_brief = true;
    config.on_head = see_head;
    config.head_context = prober;
    /* The scanner must not fail for want of what is being found out. */
    config.options.csv.header = HR_CSV_HEADER_TRUE;
    struct hr_reader *reader = NULL;
    struct hr_scanner *scanner = NULL;
    enum hr_status status = hr_csv_decoder_open(&prober->decoder, config.options.csv.encoding)
                                ? hr_reader_open(reading, counters, &reader, error)
                                : hr_fail_no_memory(error);
    if (status == HR_OK)
        status = hr_scanner_create(&config, &scanner, error);
    struct hr_error failure;
    /* The order hangs on the result, so it must not change with what may not recur. */
    if (status == HR_OK && hr_scanner_detect(scanner, shard, reader, &failure) == HR_SCAN_FAILED &&
        failure.status != HR_INVALID && failure.status != HR_MISMATCH)
        status = hr_error_copy(error, &failure);
    hr_reader_close(reader);
    hr_scanner_destroy(scanner);
    hr_csv_decoder_close(&prober->decoder);
    return status;
}

static bool may_be_csv(const struct hr_scan_config *config, bool heeds_name)
{
    const struct hr_csv_options *options = &config->options.csv;
    const struct hr_catalog *catalog = config->catalog;
    if (config->usual != &hr_format_lines || !config->model)
        return false;
    if (options->header || options->delimiter || options->quoting || options->skip_lines)
        return true;
    bool wants_columns =
        !catalog || hr_catalog_use(catalog) == HR_TABLE_ALL || hr_catalog_has_keys(catalog);
    return heeds_name && wants_columns && hr_path_ends_with(config->model->path, ".csv .tsv");
}

enum hr_status hr_csv_probe(const struct hr_shards *shards, const struct hr_reader_config *reading,
                            struct hr_io_counters *counters, bool heeds_name,
                            struct hr_scan_config *config, struct hr_error *error)
{
    bool is_stated = config->usual == &hr_format_csv;
    if (!is_stated && !may_be_csv(config, heeds_name))
        return HR_OK;
    const struct hr_shard *largest = shards->items;
    for (size_t i = 1; i < shards->count; i++)
        largest = shards->items[i].size_bytes > largest->size_bytes ? &shards->items[i] : largest;
    bool has_keys = config->catalog && hr_catalog_has_keys(config->catalog);
    struct prober prober = {has_keys ? config->catalog : NULL, .settled = config->options.csv};
    enum hr_status status = look_at(&prober, largest, reading, counters, *config, error);
    bool wants_lines =
        has_keys && hr_catalog_has_key(config->catalog, line_key) && !prober.wants_more_than_line;
    if (status != HR_OK || (wants_lines && !is_stated))
        return status;
    if (prober.failure.status != HR_OK) {
        hr_error_locate(&prober.failure, largest->path, -1, -1);
        return hr_error_copy(error, &prober.failure);
    }
    config->usual = &hr_format_csv;
    config->options.csv = prober.settled;
    return HR_OK;
}
