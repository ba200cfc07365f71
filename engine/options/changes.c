#include "engine/options/changes.h"

#include <string.h>

#include "base/error.h"

static const char *const names[HR_CHANGE_COUNT] = {"global_batch_size", "pack_length", "sources",
                                                   "shards"};

/* An unknown name sets the bit after the last. */
unsigned hr_changes_parse(const char *text)
{
    unsigned changes = 0;
    while (text && *(text += strspn(text, ", "))) {
        size_t size = strcspn(text, ", ");
        unsigned i = 0;
        while (i < HR_CHANGE_COUNT &&
               (strlen(names[i]) != size || memcmp(names[i], text, size) != 0))
            i++;
        changes |= 1U << i;
        text += size;
    }
    return changes;
}

enum hr_status hr_changes_check(const char *text, struct hr_error *error)
{
    if (hr_changes_parse(text) >> HR_CHANGE_COUNT == 0)
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "allow_changes is \"%s\", but may name only %s, %s, %s and %s", text, names[0],
                   names[1], names[2], names[3]);
}

void hr_changes_advise(unsigned allowed, enum hr_change change, struct hr_error *error)
{
    hr_error_append(error, "; to change it from here on, set allow_changes=");
    for (unsigned i = 0; i < HR_CHANGE_COUNT; i++) {
        if (allowed >> i & 1)
            hr_error_append(error, "%s,", names[i]);
    }
    hr_error_append(error, "%s", names[change]);
}
