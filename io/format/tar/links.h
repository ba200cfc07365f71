/*
 * Makes a whole record of a tar sample that has links, by copying in what they lead to.
 *
 * A target outside the sample is found by reading the shard again from its start. That needs
 * nothing from the index or from earlier samples, so it works wherever a scan began and under any
 * compression. It is slow, so a shard may ask for only so much of it.
 *
 * Such a search must go on past the target, in case another member has the same name. Once a name
 * is known to be unique, it stops at the target; and in a plain shard it starts there too.
 */
#ifndef HR_IO_FORMAT_TAR_LINKS_H
#define HR_IO_FORMAT_TAR_LINKS_H

#include <limits.h>

#include "io/format/hooks.h"

/* Bytes, and a reference to the buffer that they lie in. */
struct hr_held_bytes {
    struct hr_buffer *buffer;
    struct hr_bytes bytes;
};

#define HR_TAR_KNOWN_SLOTS 2048

/* The search for one link's target. */
struct hr_link_search {
    char name[PATH_MAX];
    uint64_t key;          /* A hash of that and of the shard. */
    uint64_t start_offset; /* Of the headers that it goes through. */
    uint64_t end_offset;
    uint64_t next_offset;
    uint64_t limit_offset; /* A hard link's target lies before the link. */
    uint64_t match_offset;
    const char *problem; /* NULL if the target is at hand. */
    struct hr_held_bytes target;
    bool is_symbolic;
    bool has_match;
    bool is_repeated;    /* A second member of that name has been seen. */
    bool stops_at_match; /* The name is known to be unique. */
    bool is_over;
};

/* A member that a link has led to. */
struct hr_known_target {
    uint64_t key; /* 0 in an empty slot. */
    uint64_t offset;
    uint64_t unique_until; /* No other member before this offset has its name. */
};

/* Zeroed, it is ready for use. */
struct hr_tar_links {
    struct hr_held_bytes record; /* The sample with the links so far replaced. */
    uint64_t sample_offset;
    uint64_t spent_bytes; /* Read again or copied for this shard. */
    bool is_vouched;      /* The index says that every link of the shard has one sound target. */
    struct hr_known_target known[HR_TAR_KNOWN_SLOTS];
    bool is_searching;
    struct hr_link_search search;
    struct hr_input input;
};

/*
 * Do a step of the work for the sample that starts the scan's view. After HR_POLL_DONE its record
 * is in links->record until the next call. Other results are as for the hook assemble().
 */
enum hr_poll hr_tar_links_follow(struct hr_tar_links *links, struct hr_scan *scan,
                                 struct hr_bytes sample, struct hr_error *error);

/* Leave the shard, and give the memory back. Its input must not be busy. */
void hr_tar_links_clear(struct hr_tar_links *links);

#endif
