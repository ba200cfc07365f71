#include "io/input/head.h"

#include <string.h>

#include "base/numbers.h"

/* Tokens and the framing of binary records are denser in control characters than this. */
enum { TEXT_BYTES_PER_STRAY = 16 };

/* Most binary formats start with a number, whose upper bytes are zeros. */
enum { NUMBER_BYTES = 8 };

size_t hr_count_stray_controls(struct hr_bytes head)
{
    static const char usual_controls[] = "\a\b\t\n\v\f\r\x1a\x1b";
    size_t count = 0;
    for (size_t i = 0; i < head.size; i++)
        count +=
            head.data[i] < ' ' && !memchr(usual_controls, head.data[i], sizeof usual_controls - 1);
    return count;
}

/* Whether leading and continuation bytes alternate as in UTF-8. A full head may cut a character. */
static bool looks_like_utf8(struct hr_bytes head)
{
    unsigned owed = 0;
    for (size_t i = 0; i < head.size; i++) {
        unsigned ones = (unsigned)__builtin_clz(~((unsigned)head.data[i] << 24));
        if ((ones == 1) != (owed > 0) || ones > 4)
            return false;
        owed = ones > 1 ? ones - 1 : owed - ones;
    }
    return !owed || head.size == HR_FORMAT_HEAD_BYTES;
}

bool hr_is_text(struct hr_bytes head)
{
    size_t strays = hr_count_stray_controls(head);
    if (!head.size)
        return false;
    uint8_t last = head.data[head.size - 1];
    /* One byte, or a few that are not UTF-8, may be what a cut has left of another file. */
    if (!strays)
        return head.size > 3 || last == '\n' || (head.size > 1 && looks_like_utf8(head));
    struct hr_bytes number = {head.data, hr_min(head.size, NUMBER_BYTES)};
    return strays <= 1 + head.size / TEXT_BYTES_PER_STRAY && hr_count_stray_controls(number) <= 1 &&
           (head.size > NUMBER_BYTES || last == '\n') && looks_like_utf8(head);
}
