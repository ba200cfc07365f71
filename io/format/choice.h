/* Deciding what a shard is. Nothing is taken for text or bare tokens just for want of a mark. */
#ifndef HR_IO_FORMAT_CHOICE_H
#define HR_IO_FORMAT_CHOICE_H

#include "io/codec/codec.h"
#include "io/format/format.h"
#include "io/storage/shards.h"

/* What a source's shards are expected to be. Either may be NULL. */
struct hr_expectation {
    const struct hr_format *stated;
    const struct hr_format *usual; /* What other shards turned out to be, */
    const struct hr_shard *model;  /* such as this one. */
};

struct hr_format_choice {
    const struct hr_format *shown; /* What the shard itself shows; NULL if nothing for sure. */
    const struct hr_format *format;
    struct hr_framing framing;
};

/* Whether hr_format_choose() needs the head's json; if not, that must be HR_JSON_NONE. */
bool hr_format_minds_json(const struct hr_expectation *expected,
                          const struct hr_format_options *options);

/*
 * Always chooses a format. HR_END asks for a longer head->start. HR_DAMAGED means that the whole
 * shard is one bad place, and any other failure that the source cannot be read as it stands. error
 * gets no location.
 */
HR_MUST_CHECK enum hr_status hr_format_choose(const struct hr_head *head,
                                              const struct hr_expectation *expected,
                                              struct hr_format_choice *choice,
                                              struct hr_error *error);

/* Say what a shard is that lacks its format's mark. False if it is binary data of no known kind. */
bool hr_format_blame_foreign(const struct hr_format *format, const struct hr_head *head,
                             struct hr_error *error);

#endif
