/* Getting and setting the members of a JSON object. */
#ifndef HR_PERF_HARNESS_MEMBERS_H
#define HR_PERF_HARNESS_MEMBERS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* One that is missing, or of another type, reads as 0, false or "". */
double number_in(const json_t *object, const char *name);
uint64_t count_in(const json_t *object, const char *name);
uint64_t rounded_in(const json_t *object, const char *name);
bool flag_in(const json_t *object, const char *name);
const char *text_in(const json_t *object, const char *name);

void set_count(json_t *object, const char *name, uint64_t count);
void add_count(json_t *object, const char *name, uint64_t count);
void set_real(json_t *object, const char *name, double value);
void set_flag(json_t *object, const char *name, bool flag);
void set_text(json_t *object, const char *name, const char *text);

/* A JSON string, even of text that is not UTF-8. */
json_t *string_of(const char *text);

#endif
