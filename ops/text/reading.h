/*
 * Reading the parts of a tokenizer.json. The first failure is kept and later ones are dropped, so a
 * part may read all its members and look at the status once.
 */
#ifndef HR_OPS_TEXT_READING_H
#define HR_OPS_TEXT_READING_H

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#include "base/error.h"

/* Normalizers and pre-tokenizers each have at most so many steps. */
enum { HR_STEPS_MAX = 32 };

struct hr_reading {
    enum hr_status status;
    struct hr_error *error;
    const char *part;     /* The top-level member that is being read, for messages. */
    uint64_t fingerprint; /* Each part folds in what it has understood. */
    bool is_version_2;    /* Of the format. The ids are then those of tokenizers 1.x. */
};

/* Fail with a cause, which is put after the part's name. */
HR_PRINTF(3, 4)
void hr_reading_fail(struct hr_reading *reading, enum hr_status status, const char *format, ...);

/* Fail because type is not among those that are implemented. */
void hr_reading_refuse(struct hr_reading *reading, const char *type, const char *implemented);

/* Returns is_allocated, and fails if it is false. */
bool hr_reading_has_memory(struct hr_reading *reading, bool is_allocated);

void hr_reading_note(struct hr_reading *reading, uint64_t value);
void hr_reading_note_text(struct hr_reading *reading, struct hr_bytes text);

/* NULL if the member is absent or null. */
json_t *hr_optional_member(const json_t *object, const char *key);

/* These fail if the member is absent or of another type, and then give NULL, "", 0 or false. */
json_t *hr_read_array(struct hr_reading *reading, const json_t *object, const char *key);
json_t *hr_read_object(struct hr_reading *reading, const json_t *object, const char *key);
const char *hr_read_name(struct hr_reading *reading, const json_t *object, const char *key);
struct hr_bytes hr_read_text(struct hr_reading *reading, const json_t *object, const char *key);
bool hr_read_flag(struct hr_reading *reading, const json_t *object, const char *key);

/* The same for members that may be left out. */
bool hr_read_flag_or(struct hr_reading *reading, const json_t *object, const char *key,
                     bool otherwise);
struct hr_bytes hr_read_text_or_empty(struct hr_reading *reading, const json_t *object,
                                      const char *key);

uint32_t hr_read_id(struct hr_reading *reading, const json_t *value);

/* A copy that outlives the file, to be freed. It is followed by HR_RECORD_SLACK_BYTES. */
struct hr_bytes hr_reading_keep(struct hr_reading *reading, struct hr_bytes text);

static inline struct hr_bytes hr_bytes_of_json(const json_t *string)
{
    return (struct hr_bytes){(const uint8_t *)json_string_value(string),
                             json_string_length(string)};
}

static inline bool hr_is_named(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}

/* The arguments for "%.*s", cut to a size that suits a message. */
#define HR_SHOWN(text) (int)((text).size < 80 ? (text).size : 80), (const char *)(text).data

#endif
