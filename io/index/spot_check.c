#include "io/index/spot_check.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/tar.h"
#include "io/index/check.h"

#define CHUNK_BYTES (16 * HR_KIB)

/* So many places of a tar archive are looked at, at even steps up to the last. */
enum { SPREAD_PLACES = 8 };

/*
 * The file's maker may have taken the shard for something else, such as a container for bare
 * tokens. Text and tokens have no checksums that would show this later.
 */
static bool has_indexed_kind(const struct hr_index *index, size_t shard,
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

/* ---- Tar archives ---- */

struct tar_check {
    const struct hr_shard *shard;
    const uint8_t *file;
    uint64_t stamp;
    struct hr_index_summary *summary;
    struct hr_scanner *scanner;
    struct hr_reader *reader;
};

struct extent {
    uint64_t place;
    uint64_t bytes;
};

/* The digest is never 0, and the members' order plays no part. */
static uint64_t digest_extensions(struct hr_record sample, uint32_t *members)
{
    uint64_t sum = 0;
    struct hr_tar_member member;
    struct hr_bytes left = {sample.data, sample.size};
    *members = 0;
    for (struct hr_bytes data; hr_tar_next(&left, &member, &data); ++*members)
        sum += hr_derive(0, hr_tar_hash_extension(member.extension));
    return sum | 1;
}

bool hr_samples_are_as_expected(const struct hr_index_summary *summary,
                                const struct hr_record *samples, uint32_t count)
{
    uint32_t members;
    for (uint32_t i = 0; i < count; i++) {
        if (digest_extensions(samples[i], &members) != summary->framing.expected_extensions)
            return false;
    }
    return true;
}

static bool has_met_links(const struct tar_check *check)
{
    return hr_scanner_kind(check->scanner).framing.linked_count > 0;
}

static bool starts_soundly(const struct tar_check *check)
{
    struct hr_framing *framing = &check->summary->framing;
    uint64_t end =
        check->shard->size_bytes > HR_SPOT_CHECK_TAR_BYTES ? HR_SPOT_CHECK_TAR_BYTES : UINT64_MAX;
    uint32_t members = 0;
    bool are_alike = true;
    struct hr_run run = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    hr_scanner_start(check->scanner, check->shard, 0);
    while ((result == HR_SCAN_RECORDS || result == HR_SCAN_DAMAGE) && run.offset < end) {
        struct hr_record sample;
        result = hr_scanner_wait_next(check->scanner, check->reader, &sample, 1, &run,
                                      &(struct hr_error){HR_OK});
        if (result != HR_SCAN_RECORDS || !run.count)
            continue;
        if (!members)
            framing->expected_extensions = digest_extensions(sample, &members);
        are_alike &= hr_samples_are_as_expected(check->summary, &sample, 1);
    }
    hr_scanner_settle(check->scanner, check->reader);
    if (result == HR_SCAN_FAILED || has_met_links(check))
        return false;
    /* A scan that reached the end has checked the order itself. */
    if (result == HR_SCAN_END) {
        framing->expected_extensions = 0;
        return true;
    }
    /* An archive sorted by extension starts with samples of one member, so those prove nothing. */
    return are_alike && members >= (check->summary->seekable ? 1 : 2);
}

/* Whether exactly one sample with the expected extensions fills the place. */
static bool is_sound_place(const struct tar_check *check, uint64_t place)
{
    const struct hr_index_summary *summary = check->summary;
    struct hr_mark marks[HR_INDEX_PAGE_PLACES + 1];
    if (!hr_index_file_unpack_page(check->file, check->stamp, summary, place / HR_INDEX_PAGE_PLACES,
                                   marks))
        return false;
    const struct hr_mark *mark = &marks[place % HR_INDEX_PAGE_PLACES];
    struct hr_seek_span span = {.offset = mark->offset, .frame = mark->frame};
    hr_span_end_at(&span, mark + 1, summary, check->shard);
    if (!hr_span_fits(&span, summary, check->shard))
        return false;
    struct hr_shard_kind kind = hr_index_summary_kind(summary);
    hr_scanner_start(check->scanner, check->shard, place);
    hr_scanner_seek(check->scanner, &kind, span.frame, span.offset);
    hr_scanner_aim(check->scanner, span.stored_end);
    struct hr_record sample;
    struct hr_run run = {0};
    enum hr_scan_result result = HR_SCAN_RECORDS;
    while (result == HR_SCAN_RECORDS && !run.count)
        result = hr_scanner_wait_next(check->scanner, check->reader, &sample, 1, &run,
                                      &(struct hr_error){HR_OK});
    uint64_t end_offset;
    bool is_sound = result == HR_SCAN_RECORDS && !has_met_links(check) &&
                    hr_samples_are_as_expected(summary, &sample, 1) &&
                    hr_scanner_next_offset(check->scanner, &end_offset) &&
                    end_offset == span.end_offset;
    hr_scanner_settle(check->scanner, check->reader);
    return is_sound;
}

/*
 * A link has a header and no data. So the shortest place is the likeliest to have a link, and the
 * longest to include a next sample that is all links. The last is skipped, since it has padding.
 */
static bool has_sound_extremes(const struct tar_check *check)
{
    struct extent shortest = {0, UINT64_MAX};
    struct extent longest = {0, 0};
    struct hr_mark marks[HR_INDEX_PAGE_PLACES + 1];
    for (uint64_t place = 0; place + 1 < check->summary->places; place++) {
        size_t at = place % HR_INDEX_PAGE_PLACES;
        if (!at && !hr_index_file_unpack_page(check->file, check->stamp, check->summary,
                                              place / HR_INDEX_PAGE_PLACES, marks))
            return false;
        uint64_t bytes = marks[at + 1].offset - marks[at].offset;
        if (bytes < shortest.bytes)
            shortest = (struct extent){place, bytes};
        if (bytes > longest.bytes)
            longest = (struct extent){place, bytes};
    }
    return is_sound_place(check, shortest.place) && is_sound_place(check, longest.place);
}

static bool is_sound_tar(const struct tar_check *check)
{
    const struct hr_index_summary *summary = check->summary;
    if (!hr_index_summary_fits(summary, check->shard) || !starts_soundly(check))
        return false;
    if (!hr_index_summary_is_unverified(summary) || !summary->seekable)
        return true;
    bool is_sound = summary->places > 1;
    for (uint64_t i = 1; is_sound && i <= SPREAD_PLACES; i++)
        is_sound = is_sound_place(check, (summary->places - 1) * i / SPREAD_PLACES);
    return is_sound && has_sound_extremes(check);
}

bool hr_index_spot_check(const struct hr_index *index, size_t shard, const uint8_t *file,
                         struct hr_index_summary *summary, struct hr_reader *reader)
{
    if (!has_indexed_kind(index, shard, summary, reader))
        return false;
    if (!hr_index_holds_samples(index))
        return true;
    struct tar_check check = {&index->shards->items[shard], file, hr_index_stamp(index, shard),
                              summary, .reader = reader};
    bool is_sound =
        hr_scanner_create(&index->scan, &check.scanner, NULL) == HR_OK && is_sound_tar(&check);
    hr_scanner_destroy(check.scanner);
    return is_sound;
}
