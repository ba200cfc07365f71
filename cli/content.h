/* What cat and convert make of each format's records. */
#ifndef HR_CLI_CONTENT_H
#define HR_CLI_CONTENT_H

#include <headrace.h>

enum content { CONTENT_MESSAGES, CONTENT_LINES, CONTENT_SAMPLES, CONTENT_TOKENS };

/* Only a pipeline knows the type of a shard's tokens, so they are asked for as this feature. */
#define TOKENS_PRESET "feature", "tokens:int64[-1],ragged"

enum content content_of(const struct hr_report *report);

/* A record of samples or of tokens, as features. It points into itself and into the record. */
struct fields {
    struct hr_feature *items;
    size_t count;
    struct hr_feature tokens;
    struct hr_tensor tensor;
    int64_t length;
};

/* Returns an exit status. Call fields_free() in any case. */
int fields_read(struct fields *fields, enum content content, struct hr_bytes record);
void fields_free(struct fields *fields);

#endif
