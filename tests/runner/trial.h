/*
 * One run of one case. A kind of case reads its input, calls the library, writes what came out in
 * the form of the case's "expect", and compares the two.
 *
 * Readers never fail outright: on a field that is absent or of the wrong form they fail the trial
 * and return something empty. Look at trial->failed before calling the library.
 */
#ifndef HR_RUNNER_TRIAL_H
#define HR_RUNNER_TRIAL_H

#include <jansson.h>

#include "base/error.h"

struct trial {
    json_t *input;
    bool failed;
    char why[4096];        /* The first reason that it failed. */
    struct hr_error error; /* For the library to fill. */
    struct allocation *allocations;
};

HR_PRINTF(2, 3) void trial_fail(struct trial *trial, const char *format, ...);

/* Zeroed memory that lasts until trial_end(). Exits if there is none. */
void *trial_allocate(struct trial *trial, size_t count, size_t size);

void trial_end(struct trial *trial);

/* Whether object's key is that string. */
bool field_is(json_t *object, const char *key, const char *text);

/* Whether object has the key, with a value other than null. */
bool field_is_set(json_t *object, const char *key);

json_t *read_field(struct trial *trial, json_t *object, const char *key, json_type type);
bool read_flag(struct trial *trial, json_t *object, const char *key);

/* Fail the trial unless the two are equal. Both are borrowed. */
void compare(struct trial *trial, json_t *actual, json_t *expected);

/* Fail the trial, and show both. */
void report_mismatch(struct trial *trial, json_t *actual, json_t *expected);

/* The kinds of case. */
void run_squeeze(struct trial *trial);
void run_batch(struct trial *trial);
void run_padded_batch(struct trial *trial);
void run_bucket(struct trial *trial);
void run_example(struct trial *trial);
void run_tfrecord(struct trial *trial);
void run_padding_queue(struct trial *trial);
void run_staging_map(struct trial *trial);

#endif
