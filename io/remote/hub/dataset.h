/* A dataset on the Hugging Face Hub, at one commit. It is the state of a bucket. */
#ifndef HR_IO_REMOTE_HUB_DATASET_H
#define HR_IO_REMOTE_HUB_DATASET_H

#include <jansson.h>

#include "io/remote/listing.h"

#define HR_COMMIT_DIGITS 40

struct hr_dataset {
    struct hr_remote *remote;
    struct hr_bucket *bucket;
    char *api; /* The URL under which the Hub describes it. */
    char commit[HR_COMMIT_DIGITS + 1];
    bool was_pinned;       /* An earlier run or listing chose the commit. */
    struct hr_tree *trees; /* The folders that have been listed. */
};

struct hr_answer {
    json_t *body;
    char *next_query; /* For the next page, or NULL. */
};

/*
 * GET dataset->api and then tail, which is freed and may be the NULL that stands for no memory.
 * Once the dataset has its commit, tail must name that. Unless it is NULL, if_absent is the body of
 * the answer for a file or folder that the dataset lacks. Free the answer in any case.
 */
HR_MUST_CHECK enum hr_status hr_dataset_ask(const struct hr_dataset *dataset, char *tail,
                                            const char *if_absent, struct hr_answer *answer,
                                            struct hr_error *error);
void hr_answer_free(struct hr_answer *answer);

/* The answer is not what the Hub would give. */
enum hr_status hr_dataset_refuse_answer(const struct hr_dataset *dataset, struct hr_error *error);

/* Add the shards that a path in the dataset names: a file, a folder, a stem or a glob. */
HR_MUST_CHECK enum hr_status hr_dataset_match(struct hr_dataset *dataset, const char *key,
                                              struct hr_shards *shards, struct hr_error *error);

#endif
