#include "engine/source/portions.h"

#include "base/numbers.h"

#define PARCEL_BYTES HR_MIB
/* Buffers are whole pages, so smaller parcels would take more memory, not less. */
#define PARCEL_BYTES_MIN (64 * HR_KIB)
/* Under stream a parcel is whole turns, and at least so much, to spread the cost of handing it on.
 */
#define TURNS_BYTES_MIN (256 * HR_KIB)
#define CHUNK_BYTES_MIN (128 * HR_KIB)
#define CHUNK_BYTES_MAX (4 * HR_MIB)

/* A segment is so long that starting it costs little. */
#define SEGMENT_BYTES (4 * HR_MIB)
#define SEGMENT_ENTRIES 16

/* Under blocks and full a lane reads one parcel at a time, so slow storage takes several. */
#define SEEKING_LANES_MIN 16
#define SEEKING_AHEAD_BYTES_MIN (48 * HR_MIB)

/* A lane fetches one row group at a time, or so much of it. Many cover a server's latency. */
#define ROW_GROUP_REQUEST_BYTES (8 * HR_MIB)
#define ROW_GROUPS_AHEAD_BYTES (64 * HR_MIB)

/* Beyond the next window, so much is read for each thread. */
#define OVERLAP_BYTES_MIN HR_MIB
#define OVERLAP_BYTES_MAX (8 * HR_MIB)

/* A spare lane keeps a whole segment until its turn comes, or as much as its ring holds. */
#define RING_SLOTS_MIN 4
#define RING_SLOTS_USUAL_MAX 64
#define RING_SLOTS_SPARE 512

/* One split's part of something that the rank has for all sources; at least 1. */
static uint64_t split_share(const struct hr_reading_facts *facts, uint64_t total)
{
    return hr_max(hr_divide_up((uint64_t)((double)total * facts->share + 0.5), facts->splits), 1);
}

/* The most that a split has in an epoch. */
static uint64_t part_records(const struct hr_plan *plan, const struct hr_reading_facts *facts)
{
    return facts->records == UINT64_MAX ? UINT32_MAX
                                        : hr_max(hr_divide_up(facts->records, plan->splits), 1);
}

/* What one strand's parcel, or its chunk, may take of a small limit. */
static uint64_t strand_room_bytes(const struct hr_plan *plan, const struct hr_reading_facts *facts)
{
    return hr_max(split_share(facts, facts->limit_bytes / 16) / plan->strands, PARCEL_BYTES_MIN);
}

static uint64_t choose_parcel_records(const struct hr_plan *plan,
                                      const struct hr_reading_facts *facts)
{
    uint64_t room_bytes = strand_room_bytes(plan, facts);
    uint64_t records = hr_min(PARCEL_BYTES, room_bytes) / facts->record_bytes;
    if (plan->shuffle == HR_SHUFFLE_STREAM) {
        uint64_t wanted = hr_min(hr_min(TURNS_BYTES_MIN, room_bytes) / facts->record_bytes,
                                 HR_PARCEL_RECORDS_MAX);
        records = hr_max(wanted / plan->turn_records, 1) * plan->turn_records;
    }
    return hr_clamp(records, 1, hr_min(part_records(plan, facts), HR_PARCEL_RECORDS_MAX));
}

static bool fetches_row_groups(const struct hr_reading_facts *facts)
{
    return facts->deals_row_groups && facts->storage_lanes;
}

static uint64_t row_groups_ahead_bytes(const struct hr_reading_facts *facts)
{
    return hr_min(ROW_GROUPS_AHEAD_BYTES, facts->limit_bytes / 16);
}

static uint64_t row_groups_at_once(const struct hr_reading_facts *facts)
{
    uint64_t request_bytes = hr_clamp(facts->shard_bytes, 1, ROW_GROUP_REQUEST_BYTES);
    return hr_min(row_groups_ahead_bytes(facts) / request_bytes, facts->storage_lanes);
}

static uint64_t wanted_lanes(const struct hr_plan *plan, const struct hr_reading_facts *facts)
{
    uint64_t in_rank = hr_plan_seeks(plan) ? hr_max(2 * facts->threads,
                                                    hr_max(facts->storage_lanes, SEEKING_LANES_MIN))
                                           : facts->threads;
    if (fetches_row_groups(facts))
        in_rank = hr_max(in_rank, row_groups_at_once(facts));
    uint64_t affordable = facts->limit_bytes / 8 / hr_max(facts->lane_bytes, 1);
    return hr_divide_up(split_share(facts, hr_min(in_rank, affordable)), plan->strands);
}

bool hr_portions_want_index(const struct hr_plan *plan, const struct hr_reading_facts *facts)
{
    uint64_t lanes = wanted_lanes(plan, facts);
    return lanes > 1 && plan->shard_count < 2 * lanes * plan->strands &&
           facts->shard_bytes >= 2 * SEGMENT_BYTES;
}

/* Two lanes that shared a block would both decode it, so a segment is a parcel's worth of whole
 * ones. */
static void cut_segments_of_blocks(const struct hr_plan *plan, const struct hr_reading_facts *facts,
                                   struct hr_portions *portions)
{
    uint64_t block_records = hr_divide_up(facts->records, plan->blocks->count);
    uint64_t room =
        hr_min(portions->parcel_records, HR_PARCEL_RECORDS_MAX - HR_PARCEL_RECORDS_MAX / 8);
    portions->segments_are_whole = true;
    portions->segment_size = hr_max(room / block_records, 1);
    uint64_t records = hr_max(portions->segment_size * block_records, 1);
    portions->parcel_records = (uint32_t)hr_clamp(
        hr_min(records + records / 4, part_records(plan, facts)), 1, HR_PARCEL_RECORDS_MAX);
    portions->segment_parcels = hr_divide_up(records, portions->parcel_records);
    portions->usual_parcel_records = (uint32_t)(records / portions->segment_parcels);
    portions->strand_lanes = (uint32_t)hr_min(hr_divide_up(part_records(plan, facts), records),
                                              wanted_lanes(plan, facts));
}

/* Each is a segment, and its parcels are foreseen, so that the grant reaches all lanes at once. */
static void cut_segments_of_row_groups(const struct hr_plan *plan,
                                       const struct hr_reading_facts *facts,
                                       struct hr_portions *portions)
{
    uint64_t records = hr_max(facts->records / plan->shard_count, 1);
    portions->segment_size = 1;
    portions->segment_parcels = hr_divide_up(records, portions->parcel_records);
    portions->usual_parcel_records = (uint32_t)(records / portions->segment_parcels);
}

static void cut_segments(const struct hr_plan *plan, const struct hr_reading_facts *facts,
                         struct hr_portions *portions)
{
    portions->segments_are_whole = facts->entry_bytes == UINT64_MAX;
    uint64_t strand_size = part_records(plan, facts) / plan->strands;
    if (portions->segments_are_whole) {
        portions->segment_size = hr_divide_up(SEGMENT_BYTES, hr_max(facts->shard_bytes, 1));
        if (fetches_row_groups(facts))
            cut_segments_of_row_groups(plan, facts, portions);
        strand_size = hr_divide_up(plan->shard_count, plan->strands * plan->splits);
    } else {
        uint64_t bytes = hr_max(SEGMENT_BYTES, SEGMENT_ENTRIES * facts->entry_bytes);
        uint64_t records = hr_plan_seeks(plan) ? 1 : hr_divide_up(bytes, facts->record_bytes);
        portions->segment_parcels = hr_divide_up(records, portions->parcel_records);
        portions->segment_size = portions->segment_parcels * portions->parcel_records;
    }
    portions->strand_lanes = (uint32_t)hr_clamp(hr_divide_up(strand_size, portions->segment_size),
                                                1, wanted_lanes(plan, facts));
    /* A lane that has the strand to itself reads straight on. */
    if (portions->strand_lanes == 1 && !hr_plan_seeks(plan)) {
        portions->segments_are_whole = true;
        portions->segment_size = UINT32_MAX;
        portions->segment_parcels = 0;
        portions->usual_parcel_records = portions->parcel_records;
    }
    portions->has_spare_lanes = portions->strand_lanes > 1 && !hr_plan_seeks(plan);
}

/* A window, and enough beyond it that no thread idles while the window's last parcel is read. */
static uint64_t choose_rows_ahead(const struct hr_plan *plan, const struct hr_reading_facts *facts,
                                  uint64_t parcel_records)
{
    if (facts->share == 0)
        return 0;
    uint64_t window =
        hr_min(hr_max(plan->sizes.window_records, parcel_records), part_records(plan, facts));
    uint64_t overlap_bytes =
        hr_clamp(window / 2 * facts->record_bytes * facts->splits,
                 facts->threads * OVERLAP_BYTES_MIN, facts->threads * OVERLAP_BYTES_MAX);
    /* Lanes that seek ask only for what is granted, so the grant must cover the storage's latency.
     */
    if (hr_plan_seeks(plan))
        overlap_bytes += hr_max(facts->storage_bytes, SEEKING_AHEAD_BYTES_MIN);
    if (fetches_row_groups(facts))
        overlap_bytes += row_groups_ahead_bytes(facts);
    /* Each epoch of a tiny source takes buffers of its own, so few are read ahead. */
    return window + hr_min(split_share(facts, overlap_bytes / facts->record_bytes),
                           2 * part_records(plan, facts));
}

/* A chunk lives until the last parcel in it is used up, so it is kept below a parcel's size. */
static size_t choose_chunk_bytes(const struct hr_plan *plan, const struct hr_reading_facts *facts,
                                 uint64_t parcel_records)
{
    /* One that is freed at once is used again at once, and if it is small it stays in cache. */
    uint64_t parcel_bytes = hr_plan_seeks(plan)   ? 0
                            : facts->frees_chunks ? 2 * CHUNK_BYTES_MIN
                                                  : hr_min(parcel_records * facts->record_bytes,
                                                           strand_room_bytes(plan, facts));
    size_t size = CHUNK_BYTES_MIN;
    while (size < CHUNK_BYTES_MAX && 2 * size <= parcel_bytes)
        size *= 2;
    /* A split with little to read must not hold a whole chunk for each epoch. */
    size = hr_min(size, 2 * part_records(plan, facts) * facts->record_bytes);
    /* A read ends with its chunk, so a chunk of several lets most reads have their full size. */
    return hr_max(size, 4 * facts->read_bytes);
}

struct hr_portions hr_portions_choose(const struct hr_plan *plan,
                                      const struct hr_reading_facts *facts)
{
    struct hr_portions portions = {.parcel_records = (uint32_t)choose_parcel_records(plan, facts),
                                   .ring_slots = RING_SLOTS_MIN};
    /* A reader of scattered ranges takes on a whole parcel's at once. */
    portions.parcel_bytes_max = hr_plan_seeks(plan)
                                    ? UINT64_MAX
                                    : hr_max(2 * facts->record_bytes * portions.parcel_records,
                                             strand_room_bytes(plan, facts));
    portions.usual_parcel_records = portions.parcel_records;
    (plan->blocks ? cut_segments_of_blocks : cut_segments)(plan, facts, &portions);
    portions.rows_ahead = choose_rows_ahead(plan, facts, portions.parcel_records);
    portions.chunk_bytes = choose_chunk_bytes(plan, facts, portions.parcel_records);
    uint64_t parcels = portions.rows_ahead / portions.parcel_records / plan->strands + 2;
    while (portions.ring_slots < hr_min(parcels, RING_SLOTS_USUAL_MAX))
        portions.ring_slots *= 2;
    if (portions.has_spare_lanes && portions.segments_are_whole)
        portions.ring_slots = RING_SLOTS_SPARE;
    return portions;
}
