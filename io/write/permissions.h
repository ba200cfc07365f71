/*
 * Lets the users who share a folder use what is made in it, whatever the maker's umask. Only those
 * who may write to the folder gain anything. A failure is ignored: the maker can still do its work.
 */
#ifndef HR_IO_WRITE_PERMISSIONS_H
#define HR_IO_WRITE_PERMISSIONS_H

#include <sys/stat.h>

/* Give those users rights to an open file or folder, spelled as for others: S_IROTH, S_IWOTH,
 * S_IXOTH. */
void hr_share_with_writers(int descriptor, const struct stat *folder, mode_t rights);

#endif
