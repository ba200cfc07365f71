/* A list of numbers that describes a whole set of shards, kept in the index folder. */
#ifndef HR_IO_INDEX_WORDS_H
#define HR_IO_INDEX_WORDS_H

#include "io/index/index.h"

/*
 * key stands for all else that the numbers depend on. False if there is no such list, or if it is
 * damaged or out of date. The caller frees *words.
 */
HR_MUST_CHECK bool hr_index_load_words(const struct hr_index *index, const char *kind, uint64_t key,
                                       uint64_t **words, uint64_t *count);

/* It only saves time, so a failure is ignored. */
void hr_index_save_words(const struct hr_index *index, const char *kind, uint64_t key,
                         const uint64_t *words, uint64_t count);

#endif
