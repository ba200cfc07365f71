/* Files to read, and every way of reading them. */
#ifndef HR_TESTS_READING_H
#define HR_TESTS_READING_H

#include "io/read/reader.h"

/* The last is pread made awkward: transfers end late, out of order, short or not at all. */
enum way { WAY_PREAD, WAY_PREAD_DIRECT, WAY_URING, WAY_URING_DIRECT, WAY_AWKWARD, WAY_COUNT };

/* The awkward way fails with EIO after this many transfers. Negative is never. */
extern int awkward_transfers_left;

/* Where io_uring is refused, its ways use pread. */
struct hr_reader *open_reader(enum way way, unsigned descriptors_max,
                              struct hr_io_counters *counters);

/* Write a file and list it. The shard borrows path. */
struct hr_shard store_shard(const char *path, const void *bytes, size_t size);

/* Drop a file from the page cache, as far as its file system allows. */
void evict_shard(const struct hr_shard *shard);

void fill_randomly(uint8_t *bytes, size_t size, uint64_t seed);

/* Refuse a system call as a container's profile would, in this test's process alone. */
void forbid(unsigned call);

#endif
