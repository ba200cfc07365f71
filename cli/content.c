#include "cli/content.h"

#include <string.h>

#include "cli/console.h"

enum content content_of(const struct hr_report *report)
{
    const char *format = report->format;
    if (!format || strcmp(format, "tfrecord") == 0)
        return CONTENT_MESSAGES;
    if (strcmp(format, "jsonl") == 0 || strcmp(format, "lines") == 0)
        return CONTENT_LINES;
    return strcmp(format, "tar") == 0 ? CONTENT_SAMPLES : CONTENT_TOKENS;
}

int fields_read(struct fields *fields, enum content content, struct hr_bytes record)
{
    if (content == CONTENT_SAMPLES) {
        struct hr_error error;
        enum hr_status status =
            hr_sample_decode(record.data, record.size, &fields->items, &fields->count, &error);
        return status == HR_OK ? EXIT_DONE : fail_with(&error);
    }
    *fields = (struct fields){
        .items = &fields->tokens,
        .count = 1,
        .tokens = {{(const uint8_t *)"tokens", strlen("tokens")}, false, 1, &fields->tensor},
        .tensor = {HR_INT64, 1, &fields->length, (void *)record.data},
        .length = (int64_t)(record.size / sizeof(int64_t)),
    };
    return EXIT_DONE;
}

void fields_free(struct fields *fields)
{
    if (fields->items != &fields->tokens)
        hr_features_free(fields->items);
}
