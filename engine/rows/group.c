#include "engine/rows/group.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "engine/rows/group_window.h"
#include "engine/rows/mix.h"
#include "engine/source/warnings.h"

/* No window has this number, so that the groups' keys are apart from the windows'. */
#define GROUP_KEYS UINT64_MAX

/* Each takes pages of its own. It fixes the order. */
#define WINDOW_EPOCHS_MAX 1024

/* For each split. A split that only has bad luck with a few kept records never has so many. */
#define BARREN_EPOCHS_MAX 32

/* A former pack_length, and how many of this stream's groups had come when it ended. */
struct former {
    uint64_t groups;
    uint32_t capacity;
};

struct group_stream {
    struct hr_stream stream;
    struct hr_stream *input;
    const struct hr_sources *sources;
    const struct hr_source *source;
    const struct hr_layout *layout;
    uint64_t window_rows; /* 0 if it takes the input's windows whole, until it has rows_min. */
    uint64_t rows_min;
    uint64_t spanning_rows; /* With fewer, a window goes on into the next epoch. */
    bool spans_epochs;      /* Only the end of the run closes its open groups. */

    /* Cutting. */
    struct hr_cursor gathered_from;
    struct hr_cursor input_at;
    struct hr_slices gathered;
    bool is_gathered;
    bool saw_record;
    struct hr_carry carry;
    struct hr_window *unsettled; /* A chained window whose carry is yet to be taken. */
    uint64_t cut_groups;         /* In the chained windows whose carry has been. */
    uint64_t *repack_from;       /* The mark of a carry that is to be packed anew... */
    bool must_repack;            /* ...before any more records. */
    uint32_t former_count;
    struct former formers[HR_FORMER_LENGTHS_MAX];

    /* Taking. */
    uint64_t given;         /* Groups, counted as the config's point is. */
    uint64_t resumed_at;    /* Those below this came before the position, and are passed over. */
    uint32_t front_given;   /* Of the first window. */
    uint64_t *mark;         /* Its groups are those before it. */
    struct hr_cursor reach; /* The end of the last window that gave a group. */
    bool epoch_gave_group;
    uint64_t epoch_records;
    uint64_t epoch_filtered;
    uint64_t barren_epochs; /* In a row, in which every record was filtered. */
    uint64_t filled_buckets[HR_BUCKETS_MAX / 64]; /* A bit for each that has ever given a batch. */

    uint64_t words[];
};

static void copy_mark(const struct group_stream *self, uint64_t *to, const uint64_t *from)
{
    memcpy(to, from, hr_mark_words(self->layout) * sizeof *to);
}

/* ---- Cutting windows ---- */

static bool ends_groups(const struct group_stream *self, uint64_t next_epoch)
{
    return !self->spans_epochs ||
           (!self->layout->packs_each_source && hr_is_past_last_epoch(self->layout, next_epoch));
}

static enum hr_stream_result gather(struct group_stream *self, struct hr_round *round)
{
    struct hr_slices *gathered = &self->gathered;
    while (!self->is_gathered) {
        struct hr_slice slice;
        uint64_t wanted = self->window_rows ? self->window_rows - gathered->rows : UINT64_MAX;
        enum hr_stream_result result = hr_stream_take_rows(self->input, wanted, round, &slice);
        if (result == HR_STREAM_EPOCH_END) {
            self->input_at = (struct hr_cursor){self->input_at.epoch + 1, 0};
            self->is_gathered =
                gathered->rows == 0 || gathered->rows >= self->spanning_rows ||
                ends_groups(self, self->input_at.epoch) ||
                self->input_at.epoch - self->gathered_from.epoch == WINDOW_EPOCHS_MAX;
            continue;
        }
        if (result != HR_STREAM_ROWS)
            return result == HR_STREAM_FAILED ? hr_stream_fail(&self->stream, self->input->failure)
                                              : result;
        if (!hr_slices_add(gathered, slice))
            return hr_stream_fail(&self->stream, &hr_skip_no_memory);
        self->input_at.record += slice.count;
        self->saw_record = true;
        self->is_gathered = gathered->rows >= hr_max(self->window_rows, self->rows_min);
    }
    return HR_STREAM_ROWS;
}

/* The next window's pack_length is a former one while the run is replayed up to the change. */
static void choose_capacity(const struct group_stream *self, struct hr_group_notes *notes)
{
    notes->capacity = self->layout->grouping.capacity;
    notes->kept_max = UINT64_MAX;
    for (uint32_t i = self->former_count; i-- > 0 && self->formers[i].groups > self->cut_groups;) {
        notes->capacity = self->formers[i].capacity;
        notes->kept_max = self->formers[i].groups - self->cut_groups;
    }
}

static void note_marks(const struct group_stream *self, struct hr_group_notes *notes)
{
    notes->start[HR_MARK_EPOCH] = self->gathered_from.epoch;
    notes->start[HR_MARK_RECORD] = self->gathered_from.record;
    notes->start[HR_MARK_GROUPS] = self->cut_groups;
    memcpy(notes->start + HR_MARK_OPEN, self->carry.open,
           hr_open_groups_max(self->layout) * sizeof *notes->start);
    /* No mark can stand for rows that were packed another way, so they keep that window's. */
    if (self->must_repack)
        copy_mark(self, notes->start, self->repack_from);
    const uint64_t *oldest = hr_carry_oldest(&self->carry);
    copy_mark(self, notes->oldest, oldest ? oldest : notes->start);
}

static bool is_shuffled(const struct group_stream *self)
{
    for (size_t i = 0; !self->source && i < self->sources->count; i++) {
        if (self->sources->items[i].plan.shuffle != HR_SHUFFLE_NONE)
            return true;
    }
    return self->source && self->source->plan.shuffle != HR_SHUFFLE_NONE;
}

static enum hr_stream_result queue_window(struct group_stream *self, bool leaves_open,
                                          struct hr_round *round)
{
    struct hr_stream *stream = &self->stream;
    struct hr_window *window;
    if (hr_group_window_create(stream->memory, &self->carry, &self->gathered, round->need,
                               &window) != HR_OK)
        return HR_STREAM_NO_ROOM;
    struct hr_group_notes *notes = hr_group_notes(window);
    const struct hr_plan *keys = self->source ? &self->source->plan : &self->sources->keys;
    struct hr_part part = {stream->cut_epoch, stream->split};
    bool carries = hr_open_groups_max(self->layout) > 0;
    notes->key = hr_derive(hr_plan_window_key(keys, part, GROUP_KEYS), self->gathered_from.record);
    notes->leaves_open = leaves_open && carries;
    notes->is_shuffled = is_shuffled(self);
    notes->shuffles_split =
        (self->layout->group_rules & HR_RULE_SHUFFLE_SPLIT) && notes->is_shuffled;
    notes->end = self->input_at;
    choose_capacity(self, notes);
    note_marks(self, notes);
    notes->is_chained = carries || self->must_repack || notes->kept_max != UINT64_MAX;
    if (notes->is_chained) {
        hr_retain(&window->references);
        self->unsettled = window;
    }
    self->must_repack = false;
    hr_stream_queue(stream, window, self->gathered_from.record, round);
    return HR_STREAM_ROWS;
}

/* Take over what the last window left open, once that is known. */
static enum hr_stream_result settle(struct group_stream *self)
{
    struct hr_window *window = self->unsettled;
    if (!window)
        return HR_STREAM_ROWS;
    if (!hr_window_await(window))
        return HR_STREAM_WAITING;
    const struct hr_group_notes *notes = hr_group_notes(window);
    bool is_taken = hr_carry_take(&self->carry, window, notes->carried_rows, notes->start);
    self->cut_groups += window->groups.kept;
    self->must_repack = notes->is_cut_short;
    if (self->must_repack) {
        copy_mark(self, self->repack_from, notes->oldest);
        hr_carry_set_since(&self->carry, notes->oldest);
    }
    self->unsettled = NULL;
    hr_window_release(window);
    return is_taken ? HR_STREAM_ROWS : hr_stream_fail(&self->stream, &hr_skip_no_memory);
}

static enum hr_stream_result cut(struct hr_stream *stream, struct hr_round *round)
{
    struct group_stream *self = (struct group_stream *)stream;
    enum hr_stream_result result = settle(self);
    if (result != HR_STREAM_ROWS)
        return result;
    if (self->must_repack)
        return queue_window(self, true, round);
    if (self->gathered.rows == 0 && self->input_at.epoch > stream->cut_epoch) {
        self->gathered_from = self->input_at;
        if (ends_groups(self, self->input_at.epoch) && self->carry.rows.count > 0)
            return queue_window(self, false, round);
        stream->cut_epoch = self->input_at.epoch;
        /* Groups are counted from the start of the epoch that the run resumed in. */
        if (!self->spans_epochs && !self->layout->packs_each_source)
            self->former_count = 0;
        return HR_STREAM_ROWS;
    }
    result = gather(self, round);
    if (result == HR_STREAM_ROWS && self->gathered.rows > 0)
        result = queue_window(self, true, round);
    if (result == HR_STREAM_ROWS) {
        self->gathered_from = self->input_at;
        self->is_gathered = false;
    }
    return result;
}

/* ---- Giving groups ---- */

static void watch_buckets(struct group_stream *self, const struct hr_window *window)
{
    for (uint32_t i = 0; i < window->groups.kept + window->groups.dropped; i++) {
        const struct hr_group *group = hr_window_group(window, i);
        uint64_t *word = &self->filled_buckets[group->bucket / 64];
        uint64_t bit = (uint64_t)1 << group->bucket % 64;
        if (i < window->groups.kept)
            *word |= bit;
        else if (!(*word & bit) && self->resumed_at == 0)
            hr_warn_of_starved_bucket(self->sources->items, &self->layout->grouping, group->bucket,
                                      group->piece_count);
    }
}

static void set_mark(struct group_stream *self, struct hr_cursor at)
{
    memset(self->mark, 0, hr_mark_words(self->layout) * sizeof *self->mark);
    self->mark[HR_MARK_EPOCH] = at.epoch;
    self->mark[HR_MARK_RECORD] = at.record;
    self->mark[HR_MARK_GROUPS] = self->given;
}

/* Each group of the first window stands for an equal share of its filtered records. */
static uint64_t filtered_before(const struct hr_window *window, uint32_t groups)
{
    return (uint64_t)hr_group_notes(window)->filtered * groups / window->groups.kept;
}

/* Once the last group of the first window is taken. */
static void leave_window(struct group_stream *self, struct hr_round *round)
{
    struct hr_stream *stream = &self->stream;
    struct hr_window *window = hr_stream_pop(stream);
    const struct hr_group_notes *notes = hr_group_notes(window);
    if (self->layout->grouping.kind == HR_GROUPING_BUCKETS &&
        self->layout->grouping.drops_leftovers)
        watch_buckets(self, window);
    self->epoch_records += notes->records - notes->carried_rows;
    self->epoch_filtered += notes->filtered;
    if (window->groups.kept == 0 && self->given >= self->resumed_at)
        round->filtered += notes->filtered;
    self->front_given = 0;
    if (window->groups.open == 0 && self->given >= self->resumed_at)
        set_mark(self, notes->end);
    if (window == self->unsettled)
        (void)settle(self);
    if (window->groups.dropped > 0)
        stream->dropped = (struct hr_slice){window, window->groups.kept, window->groups.dropped};
    else
        hr_window_release(window);
}

static enum hr_stream_result refuse_lengths(const struct group_stream *self, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH,
                 "resume: the records of split %" PRIu64
                 " have other lengths than when the position was saved",
                 self->stream.split);
    return HR_STREAM_FAILED;
}

/* Whether it would go on for ever, since its filter or its map keeps nothing. */
static bool keeps_nothing(struct group_stream *self)
{
    const struct hr_layout *layout = self->layout;
    uint64_t filtered = self->epoch_filtered;
    self->epoch_filtered = 0;
    /* An epoch that was resumed has been seen only in part. */
    if (self->epoch_records > 0 || self->epoch_gave_group)
        self->barren_epochs = 0;
    else if (filtered > 0 && self->barren_epochs++ == 0)
        hr_warn_of_nothing_kept(self->sources->items, filtered);
    bool is_endless = layout->epochs == 0 || layout->packs_each_source;
    bool epochs_differ = layout->splits > 1 || layout->maps || !self->source;
    return is_endless &&
           self->barren_epochs > (epochs_differ ? BARREN_EPOCHS_MAX * layout->splits : 0);
}

/* An endless run must not spin through epochs that give nothing. */
static enum hr_stream_result leave_epoch(struct group_stream *self, struct hr_error *error)
{
    uint64_t records = self->epoch_records;
    /* With fewer records than splits, they come to each split in turn. */
    bool has_records =
        self->saw_record || (hr_sources_are_counted(self->sources) &&
                             hr_sources_epoch_rows(self->sources, self->stream.epoch) > 0);
    bool comes_later = has_records && (records == 0 || hr_open_groups_max(self->layout) > 0);
    if (self->given < self->resumed_at && ends_groups(self, self->stream.epoch))
        return refuse_lengths(self, error);
    if (keeps_nothing(self)) {
        hr_error_set(error, HR_MISMATCH, "where, subset or the map leaves out every record");
        if (self->source)
            hr_error_append(error, " of the source with \"%s\"", self->source->shards.items->path);
        if (self->layout->splits > 1)
            hr_error_append(error, " that falls to split %" PRIu64, self->stream.split);
        if (self->layout->splits > 1 && self->layout->maps)
            hr_error_append(
                error, "; give the map a map_version, so that splits are cut by what it keeps");
        return HR_STREAM_FAILED;
    }
    if (self->layout->epochs || self->epoch_gave_group || comes_later) {
        self->epoch_gave_group = false;
        self->epoch_records = 0;
        if (ends_groups(self, self->stream.epoch))
            set_mark(self, self->reach = (struct hr_cursor){self->stream.epoch, 0});
        return HR_STREAM_EPOCH_END;
    }
    hr_error_set(error, HR_MISMATCH,
                 "the run is endless, but an epoch of %" PRIu64 " records yields no batch%s",
                 records,
                 records ? ": no bucket fills within a window, and remainder=drop "
                           "drops the rest; start afresh, or keep them"
                         : "");
    return HR_STREAM_FAILED;
}

/* Whether a window that gave groups before the position fits the mark that the position has. */
static bool could_have_left_mark(const struct group_stream *self,
                                 const struct hr_group_notes *notes, bool has_more)
{
    return (has_more || notes->is_chained) &&
           notes->oldest[HR_MARK_EPOCH] == self->mark[HR_MARK_EPOCH] &&
           notes->oldest[HR_MARK_RECORD] == self->mark[HR_MARK_RECORD];
}

/* Go on to a window that has a group left. */
static enum hr_stream_result find_group(struct group_stream *self, struct hr_round *round)
{
    struct hr_stream *stream = &self->stream;
    for (; stream->dropped.count == 0; leave_window(self, round)) {
        enum hr_stream_result result = hr_stream_front(stream, round);
        if (result == HR_STREAM_EPOCH_END)
            return leave_epoch(self, round->error);
        if (result != HR_STREAM_ROWS)
            return result;
        const struct hr_groups *groups = &stream->first->groups;
        const struct hr_group_notes *notes = hr_group_notes(stream->first);
        uint64_t passed = hr_min(self->resumed_at - hr_min(self->resumed_at, self->given),
                                 groups->kept - self->front_given);
        self->front_given += (uint32_t)passed;
        self->given += passed;
        bool has_more = self->front_given < groups->kept;
        if ((passed > 0 && !could_have_left_mark(self, notes, has_more)) ||
            (notes->has_stand_ins && (has_more || groups->dropped)))
            return refuse_lengths(self, round->error);
        if (has_more)
            return HR_STREAM_ROWS;
    }
    return HR_STREAM_WAITING;
}

static enum hr_stream_result take(struct hr_stream *stream, uint64_t groups_max,
                                  struct hr_round *round, struct hr_slice *slice)
{
    struct group_stream *self = (struct group_stream *)stream;
    enum hr_stream_result result = find_group(self, round);
    if (result != HR_STREAM_ROWS)
        return result;
    struct hr_window *window = stream->first;
    const struct hr_group_notes *notes = hr_group_notes(window);
    copy_mark(self, self->mark, notes->oldest);
    /* A window that is not chained was cut before the groups ahead of it were counted. */
    if (!notes->is_chained)
        self->mark[HR_MARK_GROUPS] = self->given - self->front_given;
    uint32_t count = (uint32_t)hr_min(groups_max, window->groups.kept - self->front_given);
    hr_retain(&window->references);
    *slice = (struct hr_slice){window, self->front_given, count};
    round->filtered += filtered_before(window, self->front_given + count) -
                       filtered_before(window, self->front_given);
    self->front_given += count;
    self->given += count;
    self->reach = notes->end;
    self->epoch_gave_group = true;
    if (self->front_given == window->groups.kept)
        leave_window(self, round);
    return HR_STREAM_ROWS;
}

void hr_group_stream_note_mark(const struct hr_stream *stream, uint64_t *mark)
{
    const struct group_stream *self = (const struct group_stream *)stream;
    copy_mark(self, mark, self->mark);
    mark[HR_MARK_GROUPS] = hr_max(self->given, self->resumed_at) - self->mark[HR_MARK_GROUPS];
}

static void note(const struct hr_stream *stream, uint64_t *cursor)
{
    const struct group_stream *self = (const struct group_stream *)stream;
    cursor[HR_CURSOR_EPOCH] = stream->epoch;
    cursor[HR_CURSOR_MIXED_ROW] =
        self->source ? 0
                     : hr_sources_mixed_row(self->sources, self->reach.epoch, self->reach.record);
    hr_group_stream_note_mark(stream, cursor + HR_CURSOR_MARKS);
}

bool hr_group_stream_saw_record(const struct hr_stream *stream)
{
    return ((const struct group_stream *)stream)->saw_record;
}

uint64_t hr_group_stream_input_epoch(const struct hr_stream *stream)
{
    return ((const struct group_stream *)stream)->input_at.epoch;
}

/* ---- Opening and closing ---- */

static void prime(struct hr_stream *stream, struct hr_round *round)
{
    hr_stream_look_ahead(((struct group_stream *)stream)->input, round);
}

static void close_stream(struct hr_stream *stream)
{
    struct group_stream *self = (struct group_stream *)stream;
    hr_slices_destroy(&self->gathered);
    hr_carry_close(&self->carry);
    hr_window_release(self->unsettled);
    hr_stream_close(self->input);
}

static const struct hr_stream_kind kind = {cut,         hr_group_window_arrange, take, prime, note,
                                           close_stream};

static void list_formers(struct group_stream *self, const struct hr_group_stream_config *config)
{
    const struct hr_layout *layout = config->layout;
    for (uint32_t i = 0; i < layout->former_count; i++) {
        struct hr_point until = layout->former_lengths[i].until;
        if (layout->packs_each_source) {
            uint64_t counts[HR_SOURCES_MAX];
            hr_schedule_count(config->eras, config->split, until.row, counts);
            until.row = counts[config->source->slot];
        } else if (until.epoch != config->point.epoch) {
            continue;
        }
        self->formers[self->former_count++] =
            (struct former){until.row, (uint32_t)layout->former_lengths[i].pack_length};
    }
}

static void size_windows(struct group_stream *self)
{
    const struct hr_source *source = self->source;
    uint64_t usual = self->window_rows = hr_sources_group_window(self->sources, source);
    self->spans_epochs = source ? source->plan.span_epochs : self->layout->span_epochs;
    if (source) {
        self->rows_min = hr_max(source->group_sizes.records, 1);
        self->spanning_rows = source->group_sizes.spanning_records;
        usual = usual ? usual : hr_max(source->plan.sizes.window_records, self->rows_min);
    }
    /* Half a window less, so that windows whose sizes vary a little are counted the same. */
    if (!source || source->portions.rows_ahead > 0)
        self->stream.rows_ahead = usual * self->sources->windows_ahead - usual / 2;
}

struct hr_stream *hr_group_stream_open(const struct hr_group_stream_config *config,
                                       struct hr_lane_supply *supply)
{
    size_t words = hr_mark_words(config->layout);
    struct group_stream *self = malloc(sizeof *self + 2 * words * sizeof *self->words);
    if (!self)
        return NULL;
    struct hr_cursor start = {config->mark[HR_MARK_EPOCH], config->mark[HR_MARK_RECORD]};
    uint64_t given = config->point.row - hr_min(config->point.row, config->mark[HR_MARK_GROUPS]);
    *self = (struct group_stream){
        .stream = {.kind = &kind,
                   .split = config->split,
                   .memory = config->sources->items->scan.memory,
                   .epoch = start.epoch,
                   .cut_epoch = start.epoch},
        .sources = config->sources,
        .source = config->source,
        .layout = config->layout,
        .gathered_from = start,
        .input_at = start,
        .saw_record = start.record > 0,
        .cut_groups = given,
        .repack_from = self->words,
        .given = given,
        .resumed_at = config->point.row,
        .mark = self->words + words,
        .reach = start,
        .epoch_gave_group = start.record > 0,
    };
    copy_mark(self, self->mark, config->mark);
    self->mark[HR_MARK_GROUPS] = given;
    size_windows(self);
    /* A split that has ended its epoch early has no use for that epoch's pack_length. */
    if (self->spans_epochs || config->layout->packs_each_source ||
        start.epoch == config->point.epoch)
        list_formers(self, config);
    self->input = config->source ? (struct hr_stream *)hr_source_stream_open(
                                       config->source, config->split, start, supply)
                                 : hr_mix_open(config->sources, config->layout, config->eras,
                                               config->split, start, supply);
    if (self->input && hr_carry_open(&self->carry, config->layout, self->mark))
        return &self->stream;
    hr_stream_close(&self->stream);
    return NULL;
}
