#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { MESSAGE_BYTES = sizeof(((struct hr_error *)0)->message) };

HR_PRINTF(2, 0)
static void append_arguments(struct hr_error *error, const char *format, va_list arguments)
{
    char raw[MESSAGE_BYTES];
    if (vsnprintf(raw, sizeof raw, format, arguments) < 0)
        return;
    size_t used = strlen(error->message);
    hr_escape(error->message + used, MESSAGE_BYTES - used, raw, strlen(raw));
}

void hr_error_set(struct hr_error *error, enum hr_status status, const char *format, ...)
{
    if (!error)
        return;
    error->status = status;
    error->record = error->offset = -1;
    error->shard[0] = error->message[0] = '\0';
    va_list arguments;
    va_start(arguments, format);
    append_arguments(error, format, arguments);
    va_end(arguments);
}

void hr_error_append(struct hr_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    append_arguments(error, format, arguments);
    va_end(arguments);
}

void hr_error_locate(struct hr_error *error, const char *shard, int64_t record, int64_t offset)
{
    if (!error)
        return;
    char cause[MESSAGE_BYTES];
    memcpy(cause, error->message, sizeof cause);
    error->record = record;
    error->offset = offset;
    (void)snprintf(error->shard, sizeof error->shard, "%s", shard);
    error->message[0] = '\0';
    hr_error_append(error, "%s: ", error->shard);
    if (record >= 0)
        hr_error_append(error, "record %" PRId64 "%s", record, offset >= 0 ? " at " : ": ");
    if (offset >= 0)
        hr_error_append(error, "offset %" PRId64 ": ", offset);
    hr_error_append(error, "%s", cause);
}

enum hr_status hr_fail_system(struct hr_error *error, int number, const char *verb,
                              const char *path)
{
    enum hr_status status = HR_IO;
    if (number == ENOENT)
        status = HR_NOT_FOUND;
    else if (number == ENOMEM)
        status = HR_NO_MEMORY;
    errno = number;
    hr_error_set(error, status, "cannot %s: %m", verb);
    hr_error_locate(error, path, -1, -1);
    return status;
}

enum hr_status hr_error_copy(struct hr_error *error, const struct hr_error *stored)
{
    if (error)
        *error = *stored;
    return stored->status;
}
