/* Goes through a tar sample: first its "__key__", and then each member under its extension. */
#ifndef HR_OPS_FIELDS_SAMPLE_MEMBERS_H
#define HR_OPS_FIELDS_SAMPLE_MEMBERS_H

#include "base/tar.h"
#include "ops/fields/field_source.h"

struct hr_members {
    struct hr_bytes left;
    bool has_begun;
    struct hr_tar_member first; /* The sample's key may lie in here instead of in the record. */
    struct hr_tar_member member;
};

static inline void hr_members_start(struct hr_members *members, const void *sample, size_t size)
{
    members->left = (struct hr_bytes){sample, size};
    members->has_begun = false;
}

/* name lasts until the next call, and value until the next start. */
static inline bool hr_members_next(struct hr_members *members, struct hr_bytes *name,
                                   struct hr_bytes *value)
{
    if (members->has_begun) {
        if (!hr_tar_next(&members->left, &members->member, value))
            return false;
        *name = members->member.extension;
        return true;
    }
    members->has_begun = true;
    struct hr_bytes whole = members->left;
    if (!hr_tar_next(&whole, &members->first, value))
        return false;
    *name = HR_KEY("__key__");
    *value = members->first.key;
    return true;
}

#endif
