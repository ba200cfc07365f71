#include "ops/group/grouping.h"

#include "base/numbers.h"
#include "base/random.h"
#include "ops/group/bins.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

#define NO_GROUP UINT32_MAX

/* One call of hr_group(). */
struct task {
    const struct hr_grouping *grouping;
    const uint32_t *lengths;
    uint32_t count;
    struct hr_layers layers;
    uint32_t *group_of; /* For each record. */
    uint32_t *spare;
    struct hr_groups *out;
    uint32_t group_count;
};

static uint32_t usable(const struct hr_grouping *grouping, uint32_t length)
{
    return length <= grouping->length_max ? length : 0;
}

/* best_fit gives a long record rows of its own, and fits only the rest. */
static uint32_t own_rows(const struct hr_grouping *grouping, uint32_t length)
{
    length = usable(grouping, length);
    return grouping->kind == HR_GROUPING_BEST_FIT && length > grouping->capacity
               ? (length - 1) / grouping->capacity
               : 0;
}

static uint32_t length_of(const struct task *task, uint32_t record)
{
    const struct hr_grouping *grouping = task->grouping;
    uint32_t length = task->lengths[record];
    return usable(grouping, length) - own_rows(grouping, length) * grouping->capacity;
}

struct hr_grouping_room hr_grouping_room(const struct hr_grouping *grouping,
                                         const uint32_t *lengths, uint32_t count)
{
    uint64_t rows = 0;
    if (grouping->kind == HR_GROUPING_SPLIT) {
        uint64_t tokens = 0;
        for (uint32_t i = 0; i < count; i++)
            tokens += usable(grouping, lengths[i]);
        rows = tokens / grouping->capacity + 1;
        return (struct hr_grouping_room){count + rows, rows, 0};
    }
    uint64_t words = 2 * (uint64_t)count;
    if (grouping->kind == HR_GROUPING_BEST_FIT) {
        words += hr_bins_words(grouping->capacity, count);
        for (uint32_t i = 0; i < count; i++)
            rows += own_rows(grouping, lengths[i]);
    }
    return (struct hr_grouping_room){count + rows, count + rows, words};
}

static uint32_t open_group(struct task *task, uint32_t bucket)
{
    task->out->groups[task->group_count] =
        (struct hr_group){.first_piece = task->out->piece_count, .bucket = bucket};
    return task->group_count++;
}

/* Returns how many the group then has. */
static uint32_t join(struct task *task, uint32_t record, uint32_t group)
{
    task->group_of[record] = group;
    return ++task->out->groups[group].piece_count;
}

/* Make the pieces of groups that whole records have joined, in the records' order. */
static void list_members(struct task *task)
{
    struct hr_groups *out = task->out;
    for (uint32_t i = 0; i < task->group_count; i++) {
        out->piece_count += out->groups[i].piece_count;
        out->groups[i].first_piece = out->piece_count;
    }
    for (uint32_t record = task->count; record-- > 0;) {
        uint32_t first = own_rows(task->grouping, task->lengths[record]) * task->grouping->capacity;
        out->pieces[--out->groups[task->group_of[record]].first_piece] =
            (struct hr_piece){record, first, length_of(task, record)};
    }
}

/* The records' numbers, shortest first and otherwise in order. They end up in task->spare. */
static const uint32_t *sort_by_length(const struct task *task)
{
    uint32_t all_bits = 1;
    for (uint32_t i = 0; i < task->count; i++)
        all_bits |= length_of(task, i);
    unsigned passes = (unsigned)hr_divide_up(32 - __builtin_clz(all_bits), DIGIT_BITS);
    const uint32_t *from = NULL;
    for (unsigned pass = 0; pass < passes; pass++) {
        uint32_t *to = (passes - pass) % 2 ? task->spare : task->group_of;
        unsigned shift = pass * DIGIT_BITS;
        uint32_t starts[DIGITS + 1] = {0};
        for (uint32_t i = 0; i < task->count; i++)
            starts[(length_of(task, i) >> shift) % DIGITS + 1]++;
        for (uint32_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (uint32_t i = 0; i < task->count; i++) {
            uint32_t record = from ? from[i] : i;
            to[starts[(length_of(task, record) >> shift) % DIGITS]++] = record;
        }
        from = to;
    }
    return task->spare;
}

static void concatenate_and_split(struct task *task)
{
    struct hr_groups *out = task->out;
    uint32_t row = open_group(task, 0);
    uint32_t room = task->grouping->capacity;
    for (uint32_t record = 0; record < task->count; record++) {
        uint32_t length = length_of(task, record);
        uint32_t first = 0;
        do {
            if (room == 0 && length > 0) {
                row = open_group(task, 0);
                room = task->grouping->capacity;
            }
            uint32_t count = (uint32_t)hr_min(length - first, room);
            out->pieces[out->piece_count++] = (struct hr_piece){record, first, count};
            out->groups[row].piece_count++;
            first += count;
            room -= count;
        } while (first < length);
    }
    out->open = task->grouping->leaves_open && room > 0 && room < task->grouping->capacity;
}

/* Longest first, each into the row that it leaves the least room in. */
static void fit_best(struct task *task)
{
    const uint32_t *sorted = sort_by_length(task);
    uint32_t capacity = task->grouping->capacity;
    struct hr_bins bins = hr_bins_start(task->spare + task->count, capacity, task->count);
    for (uint32_t i = task->count; i-- > 0;) {
        uint32_t length = length_of(task, sorted[i]);
        uint32_t row;
        uint32_t room = capacity;
        if (!hr_bins_take(&bins, length, &row, &room))
            row = open_group(task, 0);
        join(task, sorted[i], row);
        hr_bins_put(&bins, row, room - length);
    }
    list_members(task);
    struct hr_groups *out = task->out;
    for (uint32_t record = 0; record < task->count; record++) {
        for (uint32_t i = 0; i < own_rows(task->grouping, task->lengths[record]); i++) {
            out->groups[open_group(task, 0)].piece_count = 1;
            out->pieces[out->piece_count++] = (struct hr_piece){record, i * capacity, capacity};
        }
    }
}

/* Shortest first, for as long as the rows times the longest stay within the budget. */
static void fill_budgets(struct task *task)
{
    const uint32_t *sorted = sort_by_length(task);
    uint64_t budget = (uint64_t)task->grouping->capacity << task->grouping->fraction_bits;
    for (uint32_t layer = 0; layer < hr_max(task->layers.count, 1); layer++) {
        uint32_t batch = 0;
        uint64_t rows = 0;
        for (uint32_t i = 0; i < task->count; i++) {
            if (task->layers.count > 1 && task->layers.of_record[sorted[i]] != layer)
                continue;
            if (rows == 0 || (rows + 1) * hr_max(length_of(task, sorted[i]), 1) > budget)
                batch = open_group(task, 0);
            rows = join(task, sorted[i], batch);
        }
    }
    list_members(task);
}

static uint32_t bucket_of(const struct hr_grouping *grouping, uint32_t length)
{
    uint32_t bucket = 0;
    for (uint32_t i = 0; i + 1 < grouping->bucket_count; i++)
        bucket += length >= grouping->boundaries[i];
    return bucket;
}

/* A batch is due the moment that it is full, and the leftovers follow in bucket order. */
static void fill_buckets(struct task *task)
{
    const struct hr_grouping *grouping = task->grouping;
    struct hr_groups *out = task->out;
    uint32_t open[HR_BUCKETS_MAX];
    memset(open, 0xff, sizeof open);
    for (uint32_t record = 0; record < task->count; record++) {
        uint32_t bucket = bucket_of(grouping, length_of(task, record));
        bool alone = grouping->isolates_bad && task->lengths[record] > grouping->length_max;
        uint32_t batch =
            alone || open[bucket] == NO_GROUP ? open_group(task, bucket) : open[bucket];
        bool due = join(task, record, batch) == grouping->batch_sizes[bucket] || alone;
        if (due)
            out->order[out->kept++] = batch;
        if (!alone)
            open[bucket] = due ? NO_GROUP : batch;
    }
    uint32_t listed = out->kept;
    for (uint32_t bucket = 0; bucket < grouping->bucket_count; bucket++) {
        if (open[bucket] != NO_GROUP)
            out->order[listed++] = open[bucket];
    }
    if (grouping->leaves_open)
        out->open = listed - out->kept;
    else if (grouping->drops_leftovers)
        out->dropped = listed - out->kept;
    else
        out->kept = listed;
    list_members(task);
}

void hr_group(const struct hr_grouping *grouping, const uint32_t *lengths, uint32_t count,
              struct hr_layers layers, uint64_t key, uint32_t *scratch, struct hr_groups *groups)
{
    groups->piece_count = groups->kept = groups->dropped = groups->open = 0;
    if (count == 0)
        return;
    struct task task = {
        .grouping = grouping, .lengths = lengths, .count = count, .layers = layers, .out = groups};
    if (grouping->kind != HR_GROUPING_SPLIT) {
        task.group_of = scratch;
        task.spare = scratch + count;
    }
    switch (grouping->kind) {
    case HR_GROUPING_BUCKETS:
        fill_buckets(&task);
        return;
    case HR_GROUPING_BEST_FIT:
        fit_best(&task);
        break;
    case HR_GROUPING_BUDGET:
        fill_budgets(&task);
        break;
    default:
        concatenate_and_split(&task);
    }
    for (uint32_t i = 0; i < task.group_count; i++)
        groups->order[i] = i;
    groups->kept = task.group_count - groups->open;
    if (grouping->kind != HR_GROUPING_SPLIT || grouping->shuffles_split)
        hr_shuffle_items(groups->order, groups->kept, key);
}
