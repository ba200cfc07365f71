/*
 * Finds the fields of JSON objects, for the field sources whose records are or have such objects.
 * Each thread has a reader of its own.
 *
 * Opening an object checks all of it in one pass, which notes where the wanted members are. Wanted
 * strings and token ids are decoded in that same pass, as far as a scratch buffer of fixed size
 * holds them. Other values are parsed when they are asked for.
 */
#ifndef HR_OPS_FIELDS_JSON_READER_H
#define HR_OPS_FIELDS_JSON_READER_H

#include "ops/fields/field.h"
#include "ops/fields/json/path.h"

struct hr_json_reader;

/* A path such as a.b, and the feature that will read it. With no spec, nothing is decoded early. */
struct hr_json_request {
    struct hr_bytes path; /* Borrowed for the reader's life. Its data is NULL if there is none. */
    const struct hr_spec *spec;
};

/* Requests are then known by their numbers. NULL if there is no memory. */
struct hr_json_reader *hr_json_reader_create(const struct hr_json_request *requests, size_t count);

/* Accepts NULL. */
void hr_json_reader_destroy(struct hr_json_reader *reader);

/* The first byte of a document's value, or 0. An object's is '{'. */
uint8_t hr_json_first_byte(struct hr_bytes text);

/* False unless the text is one valid object. HR_RECORD_SLACK_BYTES must follow it. */
bool hr_json_open(struct hr_json_reader *reader, struct hr_bytes text);

/* Follow a request's path in the open object, as hr_json_follow() does. */
bool hr_json_locate(const struct hr_json_reader *reader, size_t request,
                    struct hr_json_value *value);

/* A field that needs a copy lasts until the next call. */
void hr_json_get(struct hr_json_reader *reader, size_t request, const struct hr_spec *spec,
                 struct hr_field *field);

/* A field source's copy, for the field that was got last. A string may have been shortened. */
void hr_json_copy(const struct hr_json_reader *reader, const struct hr_spec *spec,
                  const struct hr_field *field, uint8_t *out);

#endif
