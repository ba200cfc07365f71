/* The two kinds of series in a result. Each has a fixed size, and those of several ranks add up. */
#ifndef HR_PERF_HARNESS_SERIES_H
#define HR_PERF_HARNESS_SERIES_H

#include <jansson.h>
#include <stdint.h>

/* 32 buckets for each power of two, so a percentile is within 1.6% of the true one. */
enum { OCTAVE_BITS = 5, HISTOGRAM_BUCKETS = 64 << OCTAVE_BITS, TIMELINE_SLOTS = 128 };

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t ns, uint64_t count);

/* The least time that this fraction of the times do not pass; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double fraction);

uint64_t histogram_mean(const struct histogram *histogram);

/* Pairs of a bucket's middle and its count. */
json_t *histogram_to_json(const struct histogram *histogram);
void histogram_add_json(struct histogram *histogram, const json_t *pairs);

/* Records in equal intervals, which double in length when the slots run out. Start it zeroed. */
struct timeline {
    unsigned doublings;
    double records[TIMELINE_SLOTS];
};

/* Spread the records over the time that they took, so that slow steps do not plot as spikes. */
void timeline_add(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns, double records);

json_t *timeline_to_json(const struct timeline *timeline);
void timeline_add_json(struct timeline *timeline, const json_t *object);

#endif
