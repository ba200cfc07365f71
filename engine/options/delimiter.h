/* The option delimiter. A source's options are joined by commas, so some characters have names. */
#ifndef HR_ENGINE_OPTIONS_DELIMITER_H
#define HR_ENGINE_OPTIONS_DELIMITER_H

#include <headrace.h>

/* 0 if the text is NULL, or names no character that can be one. */
uint8_t hr_delimiter_parse(const char *text);

enum hr_status hr_delimiter_check(const char *text, struct hr_error *error);

#endif
