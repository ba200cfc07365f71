#include "engine/rows/shuffle.h"

#include <stdlib.h>

/* More than are ever granted or pushed. */
#define MANY_PARCELS ((uint64_t)1 << 40)

/* Each part of a window is shuffled by a number of its own, which no other window has. */
#define PART_SHIFT 40

static struct hr_source_stream *own(struct hr_stream *stream)
{
    return (struct hr_source_stream *)stream;
}

static uint32_t after(uint32_t number, uint32_t count)
{
    return number + 1 == count ? 0 : number + 1;
}

static void start_window(struct hr_source_stream *self, uint64_t number)
{
    const struct hr_plan *plan = &self->source->plan;
    struct hr_part part = {self->stream.cut_epoch, self->stream.split};
    uint64_t start = hr_plan_window_start(plan, part, number);
    self->window_number = number;
    self->window_part = 0;
    self->window_rows = hr_plan_window_start(plan, part, number + 1) - start;
    self->rows_left = self->part_records - hr_min(self->part_records, start);
}

static void start_epoch(struct hr_source_stream *self, uint64_t epoch, struct hr_entrance entrance)
{
    const struct hr_plan *plan = &self->source->plan;
    self->stream.cut_epoch = epoch;
    struct hr_part part = {epoch, self->stream.split};
    self->part_records = plan->shard_starts ? hr_plan_part_records(plan, part) : 0;
    self->turn_records = hr_plan_of(plan, epoch)->turn_records;
    start_window(self, entrance.window);
    self->strand = entrance.strand;
    self->turn_left = self->turn_records - entrance.turn_lead;
    self->live_strands = plan->strands;
    self->granted_parcels = MANY_PARCELS;
    uint32_t lanes = self->source->portions.strand_lanes;
    for (size_t i = 0; i < plan->strands; i++)
        self->strands[i] =
            (struct hr_strand){.lanes = self->lanes + i * lanes, .live_lanes = lanes};
    for (uint32_t i = 0; i < self->lane_count; i++)
        self->lanes[i].has_ended = false;
}

/* ---- Cutting ---- */

/* Make the strand's next parcel its rest. False if the lane has not pushed that yet. */
static bool take_parcel(struct hr_source_stream *self, struct hr_strand *strand)
{
    struct hr_lane *lane = &strand->lanes[strand->lane];
    struct hr_window *window = hr_ring_pop(&lane->ring);
    if (!window)
        return false;
    self->granted_parcels = MANY_PARCELS;
    const struct hr_parcel *parcel = window->parcel;
    hr_counter_add(&self->places_taken, parcel->count);
    hr_counter_add(&self->records_taken, parcel->count - parcel->filtered + parcel->extra_records);
    strand->segment_parcels = parcel->ends_segment ? 0 : strand->segment_parcels + 1;
    if (parcel->ends_epoch) {
        lane->has_ended = true;
        strand->live_lanes--;
    }
    if (parcel->ends_segment && strand->live_lanes > 0) {
        do
            strand->lane = after(strand->lane, self->source->portions.strand_lanes);
        while (strand->lanes[strand->lane].has_ended);
    }
    if (parcel->failure) {
        hr_retain(&window->references);
        strand->failed = window;
    }
    if (parcel->count > 0)
        strand->rest = (struct hr_slice){window, 0, parcel->count};
    else
        hr_window_release(window);
    return true;
}

static void count_origins(struct hr_source_stream *self, struct hr_strand *strand,
                          struct hr_slice slice)
{
    const struct hr_parcel *parcel = slice.window->parcel;
    const struct hr_parcel_run *run = parcel->runs;
    for (; run < parcel->runs + parcel->run_count && run->first_index < slice.first + slice.count;
         run++) {
        if (run->first_index + hr_max(run->run.count, 1) <= slice.first)
            continue;
        self->origins += run->shard != strand->window_shard;
        strand->window_shard = run->shard;
    }
}

static bool is_full_of_bytes(const struct hr_source_stream *self)
{
    uint64_t bytes_max = self->source->plan.sizes.window_bytes_max;
    return bytes_max && self->weighed.bytes >= bytes_max;
}

/*
 * Of the coming rows of a parcel, those up to the one with which the window reaches its limit in
 * bytes. Single records are looked at only when whole parcels' sums come near that.
 */
static uint64_t rows_that_fit(struct hr_source_stream *self, struct hr_slice coming)
{
    struct hr_weighed *weighed = &self->weighed;
    weighed->bytes_bound += coming.window->parcel->record_bytes;
    if (weighed->bytes_bound < self->source->plan.sizes.window_bytes_max)
        return coming.count;
    for (; weighed->slices < self->gathered.count; weighed->slices++) {
        struct hr_slice slice = self->gathered.items[weighed->slices];
        for (uint32_t i = 0; i < slice.count; i++)
            weighed->bytes +=
                hr_record_as_stored(slice.window->parcel->records[slice.first + i]).size;
    }
    uint32_t rows = 0;
    for (; rows < coming.count && !is_full_of_bytes(self); rows++)
        weighed->bytes +=
            hr_record_as_stored(coming.window->parcel->records[coming.first + rows]).size;
    weighed->slices++;
    weighed->bytes_bound = weighed->bytes;
    return rows;
}

/* Take up to rows_max from the strand whose turn it is. The slice may be empty. */
static enum hr_stream_result take_turn(struct hr_source_stream *self, uint64_t rows_max,
                                       struct hr_slice *slice)
{
    const struct hr_plan *plan = &self->source->plan;
    for (; self->turn_left == 0 || self->strands[self->strand].has_ended;
         self->turn_left = self->turn_records)
        self->strand = after(self->strand, plan->strands);
    struct hr_strand *strand = &self->strands[self->strand];
    if (strand->rest.count == 0 && strand->failed)
        return hr_stream_fail(&self->stream, strand->failed->parcel->failure);
    self->is_waiting = strand->rest.count == 0 && !take_parcel(self, strand);
    if (self->is_waiting)
        return HR_STREAM_WAITING;

    bool takes_turns = self->live_strands > 1;
    struct hr_slice coming = strand->rest;
    coming.count =
        (uint32_t)hr_min(coming.count, takes_turns ? hr_min(rows_max, self->turn_left) : rows_max);
    bool is_weighed = plan->sizes.window_bytes_max && coming.count > 0;
    *slice = hr_slice_take(&strand->rest, is_weighed ? rows_that_fit(self, coming) : coming.count);
    self->turn_left -= takes_turns ? slice->count : 0;
    if (slice->count > 0 && plan->shuffle == HR_SHUFFLE_STREAM)
        count_origins(self, strand, *slice);
    strand->has_ended = strand->rest.count == 0 && strand->live_lanes == 0;
    self->live_strands -= strand->has_ended;
    return HR_STREAM_ROWS;
}

static enum hr_stream_result pass_parcel_on(struct hr_source_stream *self, struct hr_round *round)
{
    struct hr_slice parcel = {0};
    enum hr_stream_result result = take_turn(self, UINT64_MAX, &parcel);
    if (result == HR_STREAM_ROWS && parcel.count > 0)
        hr_stream_queue(&self->stream, parcel.window, 0, round);
    return result;
}

static void count_window(struct hr_source_stream *self, uint32_t rows)
{
    const struct hr_plan *plan = &self->source->plan;
    bool is_last = self->live_strands == 0;
    if (!is_last || self->window_number + self->window_part == 0) {
        hr_counter_add(&self->counted_windows, 1);
        hr_counter_add(&self->partial_windows, !is_last);
        hr_counter_add(&self->counted_rows, rows);
        hr_counter_add(&self->counted_origins, hr_max(self->origins, 1));
    }
    self->origins = 0;
    for (uint32_t i = 0; i < plan->strands; i++)
        self->strands[i].window_shard = NULL;
}

/* After a failure no part of the window is given, since that would shuffle into another order. */
static enum hr_stream_result cut_window(struct hr_source_stream *self, struct hr_round *round)
{
    struct hr_slices *gathered = &self->gathered;
    while (gathered->rows < self->window_rows && self->live_strands > 0 &&
           !is_full_of_bytes(self)) {
        struct hr_slice slice = {0};
        enum hr_stream_result result = take_turn(self, self->window_rows - gathered->rows, &slice);
        if (result != HR_STREAM_ROWS)
            return result;
        if (slice.count > 0 && !hr_slices_add(gathered, slice))
            return hr_stream_fail(&self->stream, &hr_skip_no_memory);
    }
    if (gathered->rows == 0)
        return HR_STREAM_ROWS;
    /* A parcel of one record is its own shuffle. */
    struct hr_window *window = gathered->items->window;
    if (gathered->rows == 1 && window->row_count == 1)
        gathered->count = gathered->rows = 0;
    else if (hr_window_create(self->stream.memory, (uint32_t)gathered->rows, gathered->count, 0,
                              round->need, &window) == HR_OK)
        hr_window_add_inputs(window, gathered);
    else
        return HR_STREAM_NO_ROOM;
    count_window(self, window->row_count);
    uint32_t rows = window->row_count;
    hr_stream_queue(&self->stream, window, self->window_number + (self->window_part << PART_SHIFT),
                    round);
    /* The next window may need other lanes, even if it needs as many parcels. */
    if (self->granted_urgently)
        self->granted_parcels = MANY_PARCELS;
    self->weighed = (struct hr_weighed){0};
    self->window_part++;
    self->window_rows -= rows;
    self->rows_left -= hr_min(self->rows_left, rows);
    if (self->window_rows == 0)
        start_window(self, self->window_number + 1);
    return HR_STREAM_ROWS;
}

static enum hr_stream_result cut(struct hr_stream *stream, struct hr_round *round)
{
    struct hr_source_stream *self = own(stream);
    bool shuffles = hr_plan_shuffles_windows(&self->source->plan);
    enum hr_stream_result result = (shuffles ? cut_window : pass_parcel_on)(self, round);
    if (result == HR_STREAM_WAITING && !stream->first && self->source->portions.has_spare_lanes)
        round->starved = self;
    /* At once, so that the next epoch is read while this one's last window is used. */
    if (result == HR_STREAM_ROWS && self->live_strands == 0)
        start_epoch(self, stream->cut_epoch + 1, (struct hr_entrance){0});
    return result;
}

static bool arrange(struct hr_window *window, enum hr_need need)
{
    (void)need;
    const struct hr_source_stream *self = (const struct hr_source_stream *)window->stream;
    struct hr_part part = {window->epoch, self->stream.split};
    hr_window_list_inputs(window);
    hr_shuffle_pointers(window->rows, window->row_count,
                        hr_plan_window_key(&self->source->plan, part, window->number));
    return true;
}

/* ---- Granting ---- */

/*
 * A sequence is dealt to so many hands in turn, in portions of one size. This is how much of its
 * first `total` goes to the hand with `position` before it.
 */
static uint64_t dealt(uint64_t total, uint64_t portion, uint32_t hands, uint32_t position)
{
    if (hands == 1 || total == 0)
        return total;
    uint64_t last_round = total % (portion * hands);
    return (total - last_round) / hands +
           hr_min(last_round - hr_min(last_round, position * portion), portion);
}

/* The same for the next `count`, when the first hand has had `lead` of its portion. */
static uint64_t share(uint64_t count, uint64_t lead, uint64_t portion, uint32_t hands,
                      uint32_t position)
{
    return count ? dealt(lead + count, portion, hands, position) - (position == 0 ? lead : 0) : 0;
}

/* Of the coming rows, or parcels: those that may be read, and those that the next cut takes. */
struct grant {
    uint64_t allowed;
    uint64_t missing;
};

/* Returns the parcels that the next cut takes and the lane has not pushed. */
static uint64_t grant_lane(struct hr_lane *lane, struct grant parcels, bool is_urgent,
                           struct hr_round *round)
{
    uint64_t popped = hr_ring_popped(&lane->ring);
    uint64_t missing = hr_min(parcels.missing, lane->ring.capacity);
    uint64_t allowed = popped + hr_min(parcels.allowed, lane->ring.capacity);
    uint64_t needed = is_urgent && missing ? popped + missing : 0;
    if (needed != atomic_load(&lane->parcels_needed)) {
        round->urgency_rose |= needed > 0;
        atomic_store(&lane->parcels_needed, needed);
    }
    if (allowed != atomic_load(&lane->parcels_allowed)) {
        atomic_store(&lane->parcels_allowed, allowed);
        round->new_tasks += hr_lane_offer(lane);
    }
    /* A lane that is exhausted has pushed all that it will. */
    uint64_t in_ring =
        atomic_load(&lane->is_exhausted) ? missing : hr_ring_pushed(&lane->ring) - popped;
    return missing - hr_min(missing, in_ring);
}

static uint64_t grant_strand(struct hr_source_stream *self, const struct hr_strand *strand,
                             struct grant rows, struct hr_round *round)
{
    const struct hr_portions *portions = &self->source->portions;
    uint32_t size = portions->usual_parcel_records;
    uint64_t allowed = hr_divide_up(rows.allowed - hr_min(rows.allowed, strand->rest.count), size);
    uint64_t missing = hr_divide_up(rows.missing - hr_min(rows.missing, strand->rest.count), size);
    if (portions->strand_lanes == 1)
        return strand->live_lanes ? grant_lane(strand->lanes, (struct grant){allowed, missing},
                                               self->stream.is_urgent, round)
                                  : 0;
    /* Where a segment of whole shards ends is not known, so its lane gets the whole grant. */
    uint64_t segment = portions->segment_parcels ? portions->segment_parcels : MANY_PARCELS;
    /* Parcels that ended early make a segment longer. */
    uint64_t lead = hr_min(strand->segment_parcels, segment - 1);
    uint64_t lacking = 0;
    for (uint32_t i = strand->lane, position = 0; position < strand->live_lanes;
         i = after(i, portions->strand_lanes)) {
        if (strand->lanes[i].has_ended)
            continue;
        struct grant parcels = {share(allowed, lead, segment, strand->live_lanes, position),
                                share(missing, lead, segment, strand->live_lanes, position)};
        lacking += grant_lane(&strand->lanes[i], parcels, self->stream.is_urgent, round);
        position++;
    }
    return lacking;
}

/* A lane that has ended its epoch goes on into the next with what is left of its last grant. */
static void limit_ended_lanes(struct hr_source_stream *self, bool may_read_ahead)
{
    for (struct hr_lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++) {
        if (lane->has_ended && atomic_load(&lane->parcels_needed))
            atomic_store(&lane->parcels_needed, 0);
        if (lane->has_ended && !may_read_ahead)
            atomic_store(&lane->parcels_allowed, hr_ring_popped(&lane->ring));
    }
}

static void prime(struct hr_stream *stream, struct hr_round *round)
{
    struct hr_source_stream *self = own(stream);
    const struct hr_plan *plan = &self->source->plan;
    uint64_t in_hand = stream->queued_rows - hr_min(stream->queued_rows, stream->front_taken) +
                       self->gathered.rows;
    uint64_t ahead = round->may_read_ahead && !stream->failure ? stream->rows_ahead : 0;
    struct grant rows = {ahead - hr_min(ahead, in_hand), self->window_rows - self->gathered.rows};
    /* What a lane reads of the next epoch is not needed yet, and must stay evictable. */
    if (plan->shard_starts)
        rows.missing =
            hr_min(rows.missing,
                   hr_max(self->rows_left - hr_min(self->rows_left, self->gathered.rows), 1));
    /* The window may reach its limit in bytes after any parcel. */
    if (plan->sizes.window_bytes_max)
        rows.missing =
            hr_min(rows.missing, (uint64_t)plan->strands * self->source->portions.parcel_records);
    if (stream->is_urgent)
        rows.allowed = hr_max(rows.allowed, rows.missing);
    uint64_t parcels = hr_divide_up(rows.allowed, self->source->portions.usual_parcel_records);
    if (parcels == self->granted_parcels && stream->is_urgent == self->granted_urgently &&
        round->may_read_ahead == self->granted_ahead && atomic_load(&self->parcels_awaited) > 0)
        return;
    self->granted_parcels = parcels;
    self->granted_urgently = stream->is_urgent;
    self->granted_ahead = round->may_read_ahead;
    limit_ended_lanes(self, round->may_read_ahead);

    atomic_exchange(&self->parcels_awaited, 0);
    uint64_t lacking = 0;
    uint32_t hands = self->live_strands;
    /* If the strand whose turn it was has ended, the next has a whole turn. */
    uint64_t lead =
        self->strands[self->strand].has_ended ? 0 : self->turn_records - self->turn_left;
    for (uint32_t i = self->strand, position = 0; position < hands; i = after(i, plan->strands)) {
        if (self->strands[i].has_ended)
            continue;
        struct grant own_rows = {share(rows.allowed, lead, self->turn_records, hands, position),
                                 share(rows.missing, lead, self->turn_records, hands, position)};
        lacking += grant_strand(self, &self->strands[i], own_rows, round);
        position++;
    }
    atomic_fetch_add(&self->parcels_awaited, (int64_t)(lacking ? lacking : MANY_PARCELS));
    /* The parcel that the cut stopped at may have come before it was counted as awaited. */
    const struct hr_strand *strand = &self->strands[self->strand];
    const struct hr_ring *ring = &strand->lanes[strand->lane].ring;
    round->needs_another |= self->is_waiting && hr_ring_pushed(ring) > hr_ring_popped(ring);
    self->is_waiting = false;
}

/* ---- Opening and closing ---- */

static void close_stream(struct hr_stream *stream)
{
    struct hr_source_stream *self = own(stream);
    hr_slices_destroy(&self->gathered);
    for (uint32_t i = 0; i < self->source->plan.strands; i++) {
        hr_window_release(self->strands[i].rest.window);
        hr_window_release(self->strands[i].failed);
    }
    for (uint32_t i = 0; i < self->lane_count; i++)
        hr_lane_close(&self->lanes[i]);
}

static const struct hr_stream_kind kind = {cut,   arrange, hr_stream_take_rows,
                                           prime, NULL,    close_stream};

static size_t own_bytes(const struct hr_source *source)
{
    return hr_round_up(sizeof(struct hr_source_stream) +
                           source->plan.strands * sizeof(struct hr_strand),
                       HR_CACHE_LINE);
}

size_t hr_source_stream_bytes(const struct hr_source *source)
{
    size_t lane_bytes = sizeof(struct hr_lane) + source->portions.ring_slots * sizeof(void *);
    return own_bytes(source) + hr_source_lanes(source) * lane_bytes;
}

struct hr_source_stream *hr_source_stream_open(const struct hr_source *source, uint64_t split,
                                               struct hr_cursor start,
                                               struct hr_lane_supply *supply)
{
    const struct hr_plan *plan = &source->plan;
    const struct hr_portions *portions = &source->portions;
    struct hr_source_stream *self = aligned_alloc(HR_CACHE_LINE, own_bytes(source));
    if (!self)
        return NULL;
    struct hr_entrance entrance =
        hr_plan_enter(plan, (struct hr_part){start.epoch, split}, start.record);
    *self = (struct hr_source_stream){
        .stream = {.kind = &kind,
                   .split = split,
                   .memory = source->scan.memory,
                   .rows_ahead = portions->rows_ahead,
                   .epoch = start.epoch,
                   .front_taken = (uint32_t)entrance.window_lead},
        .source = source,
        .lanes = supply->lanes + supply->lanes_taken,
        .lane_count = hr_source_lanes(source),
    };
    for (uint32_t i = 0; i < self->lane_count; i++, supply->slots_taken += portions->ring_slots) {
        struct hr_lane_config config = {.source = source,
                                        .split = split,
                                        .strand = i / portions->strand_lanes,
                                        .number = i % portions->strand_lanes,
                                        .id = supply->lanes_taken++,
                                        .ready = &supply->ready_lanes,
                                        .lengths = supply->lengths ? supply->lengths[source->number]
                                                                   : NULL,
                                        .is_replay = supply->is_replay,
                                        .parcels_awaited = &self->parcels_awaited};
        self->lanes[i].ring.slots = supply->slots + supply->slots_taken;
        self->lanes[i].ring.capacity = portions->ring_slots;
        hr_lane_open(&self->lanes[i], &config, start.epoch,
                     hr_entrance_records(&entrance, config.strand));
    }
    start_epoch(self, start.epoch, entrance);
    supply->streams[supply->streams_taken++] = self;
    return self;
}

bool hr_lane_supply_create(struct hr_lane_supply *supply, const struct hr_sources *sources,
                           size_t splits)
{
    /* Each source has a stream that shuffles and may have one that groups, and one more mixes. */
    *supply = (struct hr_lane_supply){.window_tasks_max =
                                          splits * (2 * sources->count + 1) * HR_STREAM_TASKS_MAX};
    size_t slots = 0;
    for (size_t i = 0; i < sources->count; i++) {
        supply->lane_count += splits * hr_source_lanes(&sources->items[i]);
        slots +=
            splits * hr_source_lanes(&sources->items[i]) * sources->items[i].portions.ring_slots;
    }
    size_t lanes_bytes = supply->lane_count * sizeof *supply->lanes;
    supply->lanes = aligned_alloc(_Alignof(struct hr_lane), lanes_bytes);
    supply->slots = calloc(slots, sizeof(void *));
    supply->streams = calloc(splits * sources->count, sizeof(struct hr_source_stream *));
    if (supply->lanes)
        memset(supply->lanes, 0, lanes_bytes);
    return supply->lanes && supply->slots && supply->streams &&
           hr_mpmc_init(&supply->ready_lanes, supply->lane_count) &&
           hr_mpmc_init(&supply->ready_windows, supply->window_tasks_max);
}

void hr_lane_supply_destroy(struct hr_lane_supply *supply)
{
    hr_mpmc_destroy(&supply->ready_lanes);
    hr_mpmc_destroy(&supply->ready_windows);
    free(supply->lanes);
    free((void *)supply->slots);
    free((void *)supply->streams);
}
