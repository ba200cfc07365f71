#include "engine/options/delimiter.h"

#include "base/error.h"
#include "base/numbers.h"

uint8_t hr_delimiter_parse(const char *text)
{
    /* A shell passes on \t as two characters. */
    static const struct {
        const char *name;
        uint8_t character;
    } names[] = {{"comma", ','}, {"tab", '\t'}, {"\\t", '\t'}, {"semicolon", ';'}};
    if (!text)
        return 0;
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        if (strcmp(text, names[i].name) == 0)
            return names[i].character;
    }
    uint8_t first = (uint8_t)*text;
    return strlen(text) == 1 && first < 0x80 && !strchr("\"\r\n", first) ? first : 0;
}

enum hr_status hr_delimiter_check(const char *text, struct hr_error *error)
{
    if (hr_delimiter_parse(text))
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "\"%s\" is no delimiter; give comma, tab, semicolon, or one ASCII character "
                   "other than a quote or a line end",
                   text);
}
