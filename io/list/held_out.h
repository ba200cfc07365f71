/* Telling training files from test and validation files, by the words in their paths. */
#ifndef HR_IO_LIST_HELD_OUT_H
#define HR_IO_LIST_HELD_OUT_H

#include "io/storage/shards.h"

/*
 * If the files that one pattern gave, which are in name order, are held-out data and other data,
 * say so in notes, with a pattern for each kind.
 */
HR_MUST_CHECK enum hr_status hr_held_out_note(const char *pattern, const struct hr_shard *shards,
                                              size_t count, struct hr_listing_notes *notes,
                                              struct hr_error *error);

/* The last such word in one name. */
struct hr_split_word {
    const char *word; /* As a split is named; NULL if there is none. */
    bool is_training;
    size_t start; /* Where it stands in the name. */
    size_t end;
};

struct hr_split_word hr_split_word_in(const char *name);

#endif
