#include "io/index/vet.h"

#include "base/numbers.h"
#include "base/tar.h"

#define CHUNK_BYTES (16 * HR_KIB)

/*
 * The file's maker may have taken the shard for something else, such as a container for bare
 * tokens. Text and tokens have no checksums that would show this later.
 */
static bool is_of_kind(const struct hr_index *index, size_t shard,
                       const struct hr_index_summary *summary, struct hr_reader *reader)
{
    struct hr_shard_kind indexed = hr_index_summary_kind(summary);
    /* Damage at the very start may have been a codec that the maker lacked. */
    if (!indexed.format || !indexed.format->open)
        return summary->first_damage > 0;
    struct hr_scan_config config = index->scan;
    config.chunk_bytes = CHUNK_BYTES;
    struct hr_scanner *scanner;
    if (hr_scanner_create(&config, &scanner, NULL) != HR_OK)
        return false;
    enum hr_scan_result result =
        hr_scanner_detect(scanner, &index->shards->items[shard], reader, &(struct hr_error){HR_OK});
    struct hr_shard_kind found = hr_scanner_kind(scanner);
    hr_scanner_destroy(scanner);
    return result == HR_SCAN_RECORDS && found.format == indexed.format &&
           found.codec == indexed.codec && summary->first_damage > 0 &&
           memcmp(&found.framing, &indexed.framing, sizeof found.framing) == 0;
}

static bool starts_as_sound_tar(const struct hr_index *index, size_t shard,
                                struct hr_reader *reader)
{
    struct hr_scanner *scanner;
    if (hr_scanner_create(&index->scan, &scanner, NULL) != HR_OK)
        return false;
    hr_scanner_start(scanner, &index->shards->items[shard], 0);
    uint64_t common_extensions = UINT64_MAX;
    struct hr_run run = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    while ((result == HR_SCAN_RECORDS || result == HR_SCAN_DAMAGE) &&
           run.offset < HR_VETTED_TAR_BYTES) {
        struct hr_record sample;
        result = hr_scanner_wait_next(scanner, reader, &sample, 1, &run, &(struct hr_error){HR_OK});
        if (result == HR_SCAN_RECORDS && run.count == 1)
            common_extensions &= hr_tar_extension_bits((struct hr_bytes){sample.data, sample.size});
    }
    hr_scanner_settle(scanner, reader);
    bool has_links = hr_scanner_kind(scanner).framing.linked_count > 0;
    hr_scanner_destroy(scanner);
    /* A scan that reached the end has checked the order itself. */
    return result != HR_SCAN_FAILED && !has_links && (result == HR_SCAN_END || common_extensions);
}

bool hr_index_vet(const struct hr_index *index, size_t shard,
                  const struct hr_index_summary *summary, struct hr_reader *reader)
{
    return is_of_kind(index, shard, summary, reader) &&
           (index->scan.usual != &hr_format_tar || starts_as_sound_tar(index, shard, reader));
}
