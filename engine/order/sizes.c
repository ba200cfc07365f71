#include "engine/order/sizes.h"

#include "base/numbers.h"

/* A read of 64 KiB costs little more than its bytes. The rest offsets the short reads of opening.
 */
#define BLOCK_BYTES (72 * HR_KIB)
#define BLOCK_BYTES_MIN (4 * HR_KIB)
/* Every process holds 8 bytes for each, so blocks are larger in very large data. */
#define BLOCKS_MAX ((uint64_t)1 << 22)

/* With so many blocks in the windows of all splits together, a shuffle is nearly uniform. */
#define STEP_BLOCKS 1280
#define WINDOW_BLOCKS_MIN 64
#define WINDOW_EQUAL_BLOCKS 1024
#define BLOCKS_MIN 8
#define GIVEN_STEP_BLOCKS_MIN 256
/* With so many each, chance leaves the splits' tokens within a few percent of each other. */
#define SHARED_BLOCKS_MIN 512

#define WINDOW_BYTES_MAX (256 * HR_MIB)
/* Each start and resume waits for a window to be tokenized. This is some 30 million tokens. */
#define TOKENIZED_WINDOW_BYTES_MAX (128 * HR_MIB)
#define WINDOW_BYTES_MIN (8 * HR_MIB)
#define RAISED_WINDOW_BYTES_MAX (32 * HR_MIB)
/* What the engine keeps for a record, beside its bytes. */
#define ROW_BYTES 32

/* The first batch waits for a whole window, so in a long epoch the first is this many times
 * shorter.
 */
#define FIRST_WINDOW_DIVISOR 8

bool hr_sizes_are_possible(const struct hr_sizes *sizes)
{
    return sizes->window_records > 0 && sizes->window_records <= HR_WINDOW_RECORDS_MAX &&
           sizes->first_window_records <= sizes->window_records &&
           (sizes->block_bytes ? sizes->block_bytes >= BLOCK_BYTES_MIN && sizes->block_records == 0
                               : sizes->block_records > 0);
}

static uint64_t split_records(const struct hr_size_facts *facts)
{
    return hr_max(hr_divide_up(facts->records, facts->splits), 1);
}

static uint64_t records_in(const struct hr_size_facts *facts, uint64_t bytes)
{
    return hr_max(bytes / (facts->record_bytes + ROW_BYTES), 1);
}

/* The source's part of the largest window, divided among so many splits. */
static uint64_t window_bytes(const struct hr_size_facts *facts, uint64_t splits)
{
    uint64_t most = facts->is_tokenized ? TOKENIZED_WINDOW_BYTES_MAX : WINDOW_BYTES_MAX;
    return hr_max((uint64_t)((double)most * facts->share) / splits, WINDOW_BYTES_MIN);
}

static uint64_t usual_window(const struct hr_size_facts *facts)
{
    return hr_min(HR_USUAL_WINDOW_RECORDS, records_in(facts, window_bytes(facts, 1)));
}

/*
 * A batch that lies across two windows keeps both in memory. Most batches are a power of two, so
 * windows are multiples of one, of up to a sixteenth of their size. The order stays free of the
 * batch.
 */
static uint64_t window_unit(uint64_t records)
{
    uint64_t unit = 1;
    while (unit * 32 <= records)
        unit *= 2;
    return unit;
}

/* As few windows as that size allows, and all alike: a short last one would mix poorly. */
static struct hr_sizes even_windows(const struct hr_size_facts *facts, uint64_t records_max)
{
    if (facts->is_grouped)
        records_max = hr_max(records_max, usual_window(facts));
    uint64_t records = split_records(facts);
    uint64_t windows = hr_divide_up(records, records_max);
    uint64_t size = hr_divide_up(records, windows);
    uint64_t unit = windows > 1 ? window_unit(size) : 1;
    bool starts_early = windows >= FIRST_WINDOW_DIVISOR && !facts->is_grouped;
    return (struct hr_sizes){hr_round_up(size, unit),
                             starts_early ? size / FIRST_WINDOW_DIVISOR / unit * unit : 0,
                             .block_records = 1};
}

struct hr_sizes hr_sizes_for_stream(const struct hr_size_facts *facts)
{
    if (facts->buffer_records)
        return (struct hr_sizes){facts->buffer_records, .block_records = 1};
    /* A stream draws on few places, so it takes the largest window that is affordable. */
    uint64_t most = records_in(facts, window_bytes(facts, facts->splits));
    struct hr_sizes sizes = facts->records
                                ? even_windows(facts, most)
                                : (struct hr_sizes){usual_window(facts), .block_records = 1};
    /* Records come in the order of their files, where the large ones may lie together. */
    sizes.window_bytes_max = facts->has_columns ? 0 : window_bytes(facts, 1) / 2 * 3;
    return sizes;
}

struct hr_sizes hr_sizes_for_row_groups(const struct hr_size_facts *facts)
{
    struct hr_sizes sizes = hr_sizes_for_stream(facts);
    sizes.block_records = 0;
    sizes.block_bytes = hr_sizes_row_group_bytes(facts->stored_bytes);
    return sizes;
}

uint64_t hr_sizes_row_group_bytes(uint64_t stored_bytes)
{
    return hr_max(BLOCK_BYTES, stored_bytes / BLOCKS_MAX);
}

uint64_t hr_sizes_block_bytes(const struct hr_size_facts *facts)
{
    /* A plain file can be read from any record, so its blocks can suit a window that was given. */
    if (!facts->has_frames && (facts->buffer_records || facts->record_bytes >= BLOCK_BYTES))
        return 0;
    uint64_t bytes = BLOCK_BYTES;
    if (facts->buffer_records) {
        double part = (double)facts->buffer_records / (double)split_records(facts);
        double wanted = part * (double)facts->stored_bytes / STEP_BLOCKS;
        bytes = wanted < BLOCK_BYTES ? hr_max((uint64_t)wanted, BLOCK_BYTES_MIN) : BLOCK_BYTES;
    }
    if (facts->shares_blocks)
        bytes = hr_clamp(facts->stored_bytes / facts->splits / SHARED_BLOCKS_MIN, BLOCK_BYTES_MIN,
                         bytes);
    return hr_max(bytes, facts->stored_bytes / BLOCKS_MAX);
}

static uint64_t equal_block_records(const struct hr_size_facts *facts, uint64_t window_records,
                                    uint64_t window_blocks)
{
    return hr_max(hr_min(window_records, facts->records / facts->splits) / window_blocks, 1);
}

static struct hr_sizes default_windows(const struct hr_size_facts *facts, uint64_t block_count)
{
    /* Blocks of one record are in a uniform order already. */
    if (block_count == 0)
        return even_windows(facts, records_in(facts, WINDOW_BYTES_MIN));
    uint64_t blocks =
        hr_max((uint64_t)(STEP_BLOCKS * facts->share) / facts->splits, WINDOW_BLOCKS_MIN);
    uint64_t wanted = (uint64_t)((__uint128_t)blocks * facts->records / block_count);
    return even_windows(facts, hr_clamp(wanted, 1, records_in(facts, window_bytes(facts, 1))));
}

/* Frames cannot be cut finer, so a window that was given is raised until it mixes tolerably. */
static struct hr_sizes given_windows(const struct hr_size_facts *facts, uint64_t block_count)
{
    uint64_t blocks = hr_divide_up(GIVEN_STEP_BLOCKS_MIN, facts->splits);
    uint64_t least = (uint64_t)((__uint128_t)blocks * facts->records / block_count);
    least = hr_min(least,
                   records_in(facts, (uint64_t)((double)RAISED_WINDOW_BYTES_MAX * facts->share)));
    return (struct hr_sizes){.window_records = hr_max(facts->buffer_records, least)};
}

/* Whether blocks are so few that a split would get much the same records in every epoch. */
static bool lacks_blocks(const struct hr_size_facts *facts, uint64_t block_count,
                         uint64_t window_records)
{
    if (facts->splits == 1 && window_records >= facts->records)
        return false;
    /* Finer blocks would each fetch a whole frame, so only the smallest data gets them. */
    bool counts_all = facts->has_frames && !facts->shares_blocks;
    return block_count / (counts_all ? 1 : facts->splits) < BLOCKS_MIN;
}

struct hr_sizes hr_sizes_for_blocks(const struct hr_size_facts *facts, uint64_t block_count)
{
    if (block_count == 0)
        return facts->buffer_records ? hr_sizes_of_version_1(facts) : default_windows(facts, 0);
    struct hr_sizes sizes =
        (facts->buffer_records ? given_windows : default_windows)(facts, block_count);
    if (lacks_blocks(facts, block_count, sizes.window_records)) {
        sizes.block_records =
            equal_block_records(facts, sizes.window_records,
                                facts->shares_blocks ? WINDOW_EQUAL_BLOCKS : WINDOW_BLOCKS_MIN);
    } else {
        sizes.block_bytes = hr_sizes_block_bytes(facts);
        sizes.block_records = 0;
    }
    return sizes;
}

struct hr_sizes hr_sizes_of_version_1(const struct hr_size_facts *facts)
{
    return (struct hr_sizes){
        facts->buffer_records,
        .block_records = equal_block_records(facts, facts->buffer_records, WINDOW_EQUAL_BLOCKS)};
}
