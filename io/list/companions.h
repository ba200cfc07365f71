/* Files that tools leave beside shards, and that hold no records. */
#ifndef HR_IO_LIST_COMPANIONS_H
#define HR_IO_LIST_COMPANIONS_H

#include "io/storage/shards.h"

enum hr_role {
    HR_ROLE_SHARD,
    HR_ROLE_COMPANION,
    HR_ROLE_UNCLEAR, /* It could be either. */
    HR_ROLE_COPY     /* It is compressed, and has the name of a shard but for that. */
};

/* Whether systems leave a file or folder of this name, which is never data, in a tree either. */
bool hr_is_litter(const char *name);

/* Whether a file or folder of this name is a companion wherever it stands. */
bool hr_is_companion(const char *name);

/*
 * Give each of the files that one folder or glob gave a role, by its name, by the others and if
 * need be by its content. They are in name order. At least one is a shard.
 */
HR_MUST_CHECK enum hr_status hr_companions_judge(const struct hr_shard *files, size_t count,
                                                 enum hr_role *roles, struct hr_error *error);

#endif
