#include "perf/harness/series.h"

#include <math.h>

enum { OCTAVE_BUCKETS = 1 << OCTAVE_BITS, FIRST_INTERVAL_NS = 1000000 };

void histogram_add(struct histogram *histogram, uint64_t ns, uint64_t count)
{
    unsigned shift = ns < OCTAVE_BUCKETS ? 0 : 63 - OCTAVE_BITS - (unsigned)__builtin_clzll(ns);
    histogram->counts[(shift << OCTAVE_BITS) + (ns >> shift)] += count;
}

static uint64_t middle_ns(unsigned bucket)
{
    unsigned shift = bucket < OCTAVE_BUCKETS ? 0 : (bucket >> OCTAVE_BITS) - 1;
    return ((uint64_t)(bucket - (shift << OCTAVE_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, double fraction)
{
    double total = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        total += (double)histogram->counts[bucket];
    double below = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        below += (double)histogram->counts[bucket];
        /* The margin is for fractions such as 0.999, which a double only comes near. */
        if (below > 0 && below >= fraction * total - 1e-6)
            return middle_ns(bucket);
    }
    return 0;
}

uint64_t histogram_mean(const struct histogram *histogram)
{
    double total = 0, sum_ns = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        if (!histogram->counts[bucket])
            continue;
        total += (double)histogram->counts[bucket];
        sum_ns += (double)histogram->counts[bucket] * (double)middle_ns(bucket);
    }
    return total > 0 ? (uint64_t)fmin(sum_ns / total, 0x1p63) : 0;
}

json_t *histogram_to_json(const struct histogram *histogram)
{
    json_t *pairs = json_array();
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        if (histogram->counts[bucket])
            json_array_append_new(pairs, json_pack("[II]", (json_int_t)middle_ns(bucket),
                                                   (json_int_t)histogram->counts[bucket]));
    return pairs;
}

void histogram_add_json(struct histogram *histogram, const json_t *pairs)
{
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        histogram_add(histogram, (uint64_t)json_integer_value(json_array_get(pair, 0)),
                      (uint64_t)json_integer_value(json_array_get(pair, 1)));
    }
}

static uint64_t interval_ns(const struct timeline *timeline)
{
    return (uint64_t)FIRST_INTERVAL_NS << timeline->doublings;
}

static void double_interval(struct timeline *timeline)
{
    const double *records = timeline->records;
    for (size_t i = 0; i < TIMELINE_SLOTS; i++)
        timeline->records[i] = 2 * i < TIMELINE_SLOTS ? records[2 * i] + records[2 * i + 1] : 0;
    timeline->doublings++;
}

void timeline_add(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns, double records)
{
    to_ns += to_ns == from_ns;
    while ((to_ns - 1) / interval_ns(timeline) >= TIMELINE_SLOTS)
        double_interval(timeline);
    for (uint64_t at_ns = from_ns; at_ns < to_ns;) {
        uint64_t slot = at_ns / interval_ns(timeline);
        uint64_t room_ns = interval_ns(timeline) - at_ns % interval_ns(timeline);
        uint64_t part_ns = room_ns < to_ns - at_ns ? room_ns : to_ns - at_ns;
        timeline->records[slot] += records * (double)part_ns / (double)(to_ns - from_ns);
        at_ns += part_ns;
    }
}

json_t *timeline_to_json(const struct timeline *timeline)
{
    size_t count = TIMELINE_SLOTS;
    while (count > 0 && timeline->records[count - 1] == 0)
        count--;
    json_t *records = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(records, json_real(timeline->records[i]));
    return json_pack("{sI so}", "interval_ns", (json_int_t)interval_ns(timeline), "records",
                     records);
}

void timeline_add_json(struct timeline *timeline, const json_t *object)
{
    uint64_t step_ns = (uint64_t)json_integer_value(json_object_get(object, "interval_ns"));
    const json_t *records = json_object_get(object, "records");
    if (step_ns > INT64_MAX / TIMELINE_SLOTS)
        return;
    for (size_t i = 0; i < json_array_size(records) && i < TIMELINE_SLOTS; i++)
        timeline_add(timeline, i * step_ns, (i + 1) * step_ns,
                     json_number_value(json_array_get(records, i)));
}
