/* The globs of a dataset's card, put in our terms. The dataset's whole tree must be at hand. */
#ifndef HR_IO_REMOTE_HUB_CARD_GLOB_H
#define HR_IO_REMOTE_HUB_CARD_GLOB_H

#include "io/remote/hub/dataset.h"

/*
 * A card's glob matches only files, while ours also takes what is in the folders that it matches.
 * Give a value of "files" for what the card means, or NULL if that is nothing. The caller frees it.
 */
HR_MUST_CHECK enum hr_status hr_card_glob_translate(struct hr_dataset *dataset, const char *glob,
                                                    char **files, struct hr_error *error);

struct hr_card_glob {
    char text[32];
};

/*
 * The glob for a folder of which the card names no files. That is every file; but if the data has
 * one ending and there are scripts or pictures beside it, just the data.
 */
HR_MUST_CHECK enum hr_status hr_card_glob_choose(struct hr_dataset *dataset, const char *folder,
                                                 struct hr_card_glob *glob, struct hr_error *error);

#endif
