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

#include "io/input/input.h"

/* Bytes, and a reference to the buffer that they lie in. */
struct hr_held_bytes {
    struct hr_buffer *buffer;
    struct hr_bytes bytes;
};

/* The look for one link's target. */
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
    bool stops_at_match; /* None will be. */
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
    bool is_vouched; /* Set by the user: the index says that no link of the shard is tangled. */
    bool is_tangled; /* A link so far was broken, or several members had its target's name. */
    struct hr_known_target *known; /* A table of fixed size, from the first link on. */
    bool is_searching;
    struct hr_link_search search;
    struct hr_input input;
};

enum hr_link_result {
    HR_LINK_FOLLOWED, /* The record is in links->record until the next call. */
    HR_LINK_MOVED,    /* Call again. */
    HR_LINK_WAITING,
    HR_LINK_NO_ROOM,
    HR_LINK_BROKEN,    /* The sample is one bad place, as error says. */
    HR_LINK_OVERSIZED, /* Likewise, but only because of size_limit. */
    HR_LINK_FAILED     /* The shard cannot be read any further, as error says. */
};

/* Do a slice of the work for the sample of sample_bytes that starts the view of from. */
enum hr_link_result hr_tar_links_follow(struct hr_tar_links *links, const struct hr_input *from,
                                        uint64_t sample_bytes, uint64_t size_limit,
                                        struct hr_reader *reader, enum hr_need need,
                                        struct hr_error *error);

static inline bool hr_tar_links_busy(const struct hr_tar_links *links)
{
    return hr_fetch_busy(&links->input.fetch);
}

/* Leave the shard, and give the memory back. It must not be busy. */
void hr_tar_links_clear(struct hr_tar_links *links);

/* After that, forget the known targets too. */
void hr_tar_links_free(struct hr_tar_links *links);

#endif
