/* Filling in a struct hr_error. Every function accepts a NULL error. */
#ifndef HR_BASE_ERROR_H
#define HR_BASE_ERROR_H

#include <headrace.h>

#define HR_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* Set the cause and clear the location. Control characters are escaped, here and below. */
HR_PRINTF(3, 4)
void hr_error_set(struct hr_error *error, enum hr_status status, const char *format, ...);

/* hr_error_set() as an expression worth the status; a macro so that analysers see the value. */
#define hr_fail(error, status, ...) (hr_error_set(error, status, __VA_ARGS__), (status))

#define hr_fail_no_memory(error) hr_fail(error, HR_NO_MEMORY, "out of memory")

/* "PATH: cannot VERB: REASON", with the status that suits the errno value. Never HR_OK. */
enum hr_status hr_fail_system(struct hr_error *error, int number, const char *verb,
                              const char *path);

/* Add to the end of the message. */
HR_PRINTF(2, 3) void hr_error_append(struct hr_error *error, const char *format, ...);

/* Record the location and put it before the message. record and offset may be -1. */
void hr_error_locate(struct hr_error *error, const char *shard, int64_t record, int64_t offset);

/* Copy a stored error out to a caller, and return its status. */
enum hr_status hr_error_copy(struct hr_error *error, const struct hr_error *stored);

/* Whether a row that failed with this status may become a filler. */
static inline bool hr_blames_record(enum hr_status status)
{
    return status == HR_MISMATCH || status == HR_DAMAGED;
}

#endif
