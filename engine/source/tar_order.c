#include "engine/source/tar_order.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/tar.h"
#include "engine/source/warnings.h"
#include "engine/source/watch.h"
#include "ops/schema/schema.h"

#define READ_BYTES_MAX (1024 * HR_MIB)
#define FIRST_BYTES_MAX (4 * HR_MIB)

enum { FIRST_SAMPLES_MAX = 64, RECORDS_AT_ONCE = 256 };

enum hr_status hr_tar_order_read_on(struct hr_scanner *scanner, struct hr_reader *reader,
                                    struct hr_error *error)
{
    struct hr_record records[RECORDS_AT_ONCE];
    struct hr_error failure;
    struct hr_run run = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    while ((result == HR_SCAN_RECORDS || result == HR_SCAN_DAMAGE) && run.offset < READ_BYTES_MAX)
        result = hr_scanner_wait_next(scanner, reader, records, RECORDS_AT_ONCE, &run, &failure);
    hr_scanner_settle(scanner, reader);
    bool is_unsorted = result == HR_SCAN_FAILED && failure.status == HR_MISMATCH;
    return is_unsorted ? hr_error_copy(error, &failure) : HR_OK;
}

static bool has_member(struct hr_record sample, struct hr_bytes extension)
{
    struct hr_tar_member member;
    struct hr_bytes left = {sample.data, sample.size};
    for (struct hr_bytes data; hr_tar_next(&left, &member, &data);) {
        if (hr_tar_same_extension(member.extension, extension))
            return true;
    }
    return false;
}

static bool lacks_a_feature(struct hr_record sample, const struct hr_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bool is_stored = specs[i].origin != HR_ORIGIN_NONE;
        for (size_t k = 0; !is_stored && k <= specs[i].alternative_count; k++) {
            struct hr_bytes key = hr_spec_key_at(&specs[i], k);
            is_stored = strcmp((const char *)key.data, "__key__") == 0 || has_member(sample, key);
        }
        if (!is_stored)
            return true;
    }
    return false;
}

/* Whether one of the first samples lacks a feature, or they have no extension in common. */
static bool gives_doubt(const struct hr_source *source, struct hr_scanner *scanner,
                        struct hr_reader *reader)
{
    const struct hr_schema *schema = source->warnings ? source->warnings->schema : NULL;
    size_t count = 0;
    const struct hr_spec *specs = schema ? hr_schema_specs(schema, &count) : NULL;
    uint64_t common_bits = UINT64_MAX;
    struct hr_run run = {0};
    while (run.first_place < FIRST_SAMPLES_MAX && run.offset < FIRST_BYTES_MAX) {
        struct hr_record sample;
        struct hr_error ignored;
        if (hr_scanner_wait_next(scanner, reader, &sample, 1, &run, &ignored) != HR_SCAN_RECORDS)
            break;
        if (!run.count)
            continue;
        common_bits &= hr_tar_extension_bits((struct hr_bytes){sample.data, sample.size});
        if (!common_bits || lacks_a_feature(sample, specs, count))
            return true;
    }
    return false;
}

static enum hr_status check_first_shard(void *context, struct hr_io_counters *counters,
                                        const _Atomic bool *stop, struct hr_error *error)
{
    (void)stop;
    const struct hr_source *source = context;
    struct hr_reader *reader = NULL;
    struct hr_scanner *scanner = NULL;
    enum hr_status status = hr_reader_open(source->reading, counters, &reader, error);
    if (status == HR_OK)
        status = hr_scanner_create(&source->scan, &scanner, error);
    if (status == HR_OK) {
        hr_scanner_start(scanner, source->shards.items, 0);
        if (gives_doubt(source, scanner, reader))
            status = hr_tar_order_read_on(scanner, reader, error);
        hr_scanner_settle(scanner, reader);
    }
    hr_reader_close(reader);
    hr_scanner_destroy(scanner);
    return status;
}

enum hr_status hr_tar_order_check(struct hr_source *source, struct hr_error *error)
{
    if (!source->scan.usual || !source->scan.usual->holds_samples)
        return HR_OK;
    return hr_watch_run(source->settings->reporter, source->shards.storage, check_first_shard,
                        source, error);
}
