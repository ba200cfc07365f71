#include "ops/survey/wording.h"

#include <stdarg.h>
#include <stdlib.h>

void hr_put(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(out, format, arguments);
    va_end(arguments);
}

static bool is_control(char character)
{
    return (uint8_t)character < 0x20 || character == 0x7f;
}

void hr_put_name(FILE *out, const char *name, size_t size)
{
    bool quoted = !size;
    for (size_t i = 0; i < size; i++)
        quoted |= is_control(name[i]) || strchr(":,;\"'\\ ", name[i]);
    hr_put(out, "%s", quoted ? "\"" : "");
    for (size_t i = 0; i < size; i++) {
        if (is_control(name[i]))
            hr_put(out, "\\x%02x", (unsigned)name[i]);
        else
            hr_put(out, "%s%c", name[i] == '"' || name[i] == '\\' ? "\\" : "", name[i]);
    }
    hr_put(out, "%s", quoted ? "\"" : "");
}

char *hr_unused_name(const struct hr_survey *survey, const char *stem, const char *suffix)
{
    char *name;
    int size = asprintf(&name, "%s%s", stem, suffix);
    while (size >= 0) {
        struct hr_bytes key = {(const uint8_t *)name, (size_t)size};
        if (!hr_survey_find(survey, key, false) && !hr_survey_find(survey, key, true))
            return name;
        char *shorter = name;
        size = asprintf(&name, "%s_", shorter);
        free(shorter);
    }
    return NULL;
}

char *hr_column_name(const struct hr_survey *survey, const struct tally *tally)
{
    if (tally->info.is_list && hr_survey_find(survey, tally->key, false))
        return hr_unused_name(survey, tally->text, "_list");
    if (!*tally->text || strcmp(tally->text, "__valid__") == 0)
        return hr_unused_name(survey, tally->text, "_value");
    return strdup(tally->text);
}

bool hr_put_marker(FILE *out, const struct hr_survey *survey, const char *column,
                   const char *suffix)
{
    char *name = hr_unused_name(survey, column, suffix);
    if (!name)
        return false;
    hr_put(out, ",%s=", suffix + 1);
    hr_put_name(out, name, strlen(name));
    free(name);
    return true;
}
