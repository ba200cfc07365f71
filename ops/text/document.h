/* From the text of a tokenizer.json to its tree, or to what the file is instead. */
#ifndef HR_OPS_TEXT_DOCUMENT_H
#define HR_OPS_TEXT_DOCUMENT_H

#include <headrace.h>
#include <jansson.h>

/* *root is an object with a "model", to be released with json_decref(). */
HR_MUST_CHECK enum hr_status hr_document_parse(struct hr_bytes text, json_t **root,
                                               struct hr_error *error);

/*
 * Jansson refuses U+0000 in a key, and vocabularies have it. So the tree's keys spell U+0000 and
 * U+0001 in two bytes each. This writes a key as the file has it, and returns its size.
 */
size_t hr_document_copy_key(uint8_t *out, const char *key);

#endif
