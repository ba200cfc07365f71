/*
 * A cursor over JSON text, which checks all that it passes. The grammar is RFC 8259's, with NaN,
 * Infinity and -Infinity as Python writes them. HR_RECORD_SLACK_BYTES must follow the text.
 *
 * A call that meets invalid text returns false, sets fault, and leaves at on the place.
 */
#ifndef HR_OPS_FIELDS_JSON_SCANNER_H
#define HR_OPS_FIELDS_JSON_SCANNER_H

#include <headrace.h>

#include "base/cpu.h"

#define HR_JSON_DEPTH_MAX 256

enum {
    HR_JSON_KEY_BYTES_MAX = 1024, /* Longer names and paths are valid, but cannot be asked for. */
    HR_JSON_SPILL_BYTES = 32
};

struct hr_json {
    const uint8_t *at, *end;
    enum hr_cpu_level level;
    uint32_t depth;    /* The objects and arrays that are open. */
    const char *fault; /* What is wrong, in words; or NULL. */
};

struct hr_json_string {
    struct hr_bytes written; /* Between the quotes. */
    size_t size;             /* Once unescaped. Every escape makes it smaller. */
};

static inline bool hr_json_has_escapes(const struct hr_json_string *string)
{
    return string->size != string->written.size;
}

static inline bool hr_json_fail(struct hr_json *json, const uint8_t *at, const char *fault)
{
    json->at = at;
    json->fault = fault;
    return false;
}

/* A cursor at the start of a document, past any byte order mark. */
struct hr_json hr_json_start(struct hr_bytes text, enum hr_cpu_level level);

/* Pass over white space, and return the next byte, or 0 at the end. */
static inline uint8_t hr_json_peek(struct hr_json *json)
{
    for (; json->at < json->end; json->at++) {
        uint8_t next = *json->at;
        if (next > ' ' || (next != ' ' && next != '\n' && next != '\r' && next != '\t'))
            return next;
    }
    return 0;
}

/* Pass over one value. */
bool hr_json_skip(struct hr_json *json);

/* Check that only white space is left. */
bool hr_json_finish(struct hr_json *json);

/*
 * Go through an array or an object, with at on its opening bracket and index counting from 0. They
 * return true with at on a value, which the caller must pass, and false after the closing bracket.
 */
bool hr_json_next_item(struct hr_json *json, size_t index);
bool hr_json_next_member(struct hr_json *json, size_t index, struct hr_json_string *name);

/*
 * Pass over the string that at is on. Unless out is NULL, it is also unescaped to there, which
 * needs room for the rest of the text and HR_JSON_SPILL_BYTES. Half a surrogate pair is U+FFFD.
 */
bool hr_json_string(struct hr_json *json, uint8_t *out, struct hr_json_string *string);

/* Write exactly the size bytes of a string that has been passed. */
void hr_json_unescape(const struct hr_json_string *string, uint8_t *out);

/* The same for its first size bytes, and slower. */
void hr_json_unescape_start(const struct hr_json_string *string, uint8_t *out, size_t size);

/* A name, unescaped into room if need be. Its data is NULL if it is too long to be asked for. */
static inline struct hr_bytes hr_json_name(const struct hr_json_string *name,
                                           uint8_t room[HR_JSON_KEY_BYTES_MAX])
{
    if (name->size > HR_JSON_KEY_BYTES_MAX)
        return (struct hr_bytes){0};
    if (!hr_json_has_escapes(name))
        return name->written;
    hr_json_unescape(name, room);
    return (struct hr_bytes){room, name->size};
}

/*
 * A shortcut for token ids. If at is on an array of integers of up to 8 digits, written as programs
 * write them, pass it and return their count. Otherwise stay, and return 0. Unless out is NULL,
 * each is stored there once the comma or bracket after it has been seen.
 */
size_t hr_json_small_integers(struct hr_json *json, int64_t *out);

/* Plain text may start with a brace, but seldom with a quoted name after it. */
bool hr_json_starts_like_object(struct hr_bytes text);

/* For a document that is not valid, append "not valid JSON: at column N, CAUSE". */
void hr_json_explain(struct hr_bytes text, struct hr_error *error);

#endif
