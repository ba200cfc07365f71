/* Shards built in memory, and what a scanner makes of them. */
#ifndef HR_TESTS_SCANNING_H
#define HR_TESTS_SCANNING_H

#include "io/scan/scanner.h"
#include "tests/support/reading.h"

#define PLACES_MAX 8192
#define COMPRESSION_COUNT 4

extern const char *const compressions[COMPRESSION_COUNT];

struct found_place {
    uint64_t offset;
    uint64_t size;
    uint32_t checksum;
    enum hr_status status; /* HR_OK for a record. */
};

struct found_places {
    size_t count;
    size_t bad_count;
    struct found_place items[PLACES_MAX];
};

/* The shard under construction, before compression, and the records that went into it. */
extern uint8_t draft[];
extern size_t draft_size;
extern struct found_places drafted;

void draft_record(const void *payload, size_t size);
void draft_random_record(size_t size);

/* The draft as it would be stored, in a buffer that the next call reuses. */
uint8_t *compress_draft(const char *compression, size_t *size);

struct hr_shard store_draft(const char *compression);

/* Tests may change the config until their first scan. */
struct rig {
    struct hr_scan_config config;
    struct hr_io_counters counters;
    struct hr_reader *reader;
    struct hr_scanner *scanner;
    uint32_t capacity;
};

void open_rig(struct rig *rig, enum way way, uint64_t limit_bytes);
void start_rig(struct rig *rig, const struct hr_shard *shard, uint64_t first_place);

/* Also checks that all memory has come back. */
void close_rig(struct rig *rig);

/* Add what a call yielded. */
void note_places(struct found_places *places, enum hr_scan_result result, const struct hr_run *run,
                 const struct hr_record *records);

/* Scan to the end. The result lasts until the next scan, and error has the first bad place. */
const struct found_places *scan(struct rig *rig, const struct hr_shard *shard,
                                uint64_t first_place);

void assert_same_places(const struct found_place *found, const struct found_place *expected,
                        size_t count);

#endif
