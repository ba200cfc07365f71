#include "io/write/permissions.h"

#include <unistd.h>

enum { GROUP_SHIFT = 3 };

void hr_share_with_writers(int descriptor, const struct stat *folder, mode_t rights)
{
    struct stat facts;
    if (!(folder->st_mode & (S_IWGRP | S_IWOTH)) || fstat(descriptor, &facts) != 0)
        return;
    mode_t added = 0;
    if (folder->st_mode & S_IWOTH)
        added = rights << GROUP_SHIFT | rights;
    else if (facts.st_gid == folder->st_gid || fchown(descriptor, (uid_t)-1, folder->st_gid) == 0)
        added = rights << GROUP_SHIFT;
    if (added & ~facts.st_mode)
        (void)fchmod(descriptor, (facts.st_mode & ALLPERMS) | added);
}
