/*
 * Where the words of a byte-level model can be cut without changing their ids: between two
 * characters that no token has side by side, since no merge can then reach across.
 *
 * In Chinese, a word is a whole phrase and seldom comes twice. Its parts between seams are a
 * character or two, and the cache soon knows them all.
 */
#ifndef HR_OPS_TEXT_BPE_SEAMS_H
#define HR_OPS_TEXT_BPE_SEAMS_H

#include "ops/text/split/splitter.h"

#define HR_SEAM_HASH_BITS 19

/* A set bit means that two neighbours may be joined. Zeroed, it is ready for tokens. */
struct hr_seams {
    uint64_t character_pairs[(1 << HR_SEAM_HASH_BITS) / 64]; /* By their hash. */
    uint64_t byte_pairs[(1 << 16) / 64]; /* For tokens that have only a part of a character. */
};

/* Call it with the text of every token. Loads up to 8 bytes after that. */
void hr_seams_add_token(struct hr_seams *seams, const uint8_t *text, uint64_t size);

/* A byte that has no token may be dropped, and then its neighbours meet. */
void hr_seams_add_unknown_byte(struct hr_seams *seams, uint8_t byte);

/* How far some words have been cut. */
struct hr_seam_cursor {
    uint32_t word;
    uint32_t offset; /* In that word, counted as its bounds are. */
};

/* Cut words from the cursor on into parts, as many as fit, and move the cursor past them. */
void hr_seams_cut(const struct hr_seams *seams, const struct hr_pieces *words,
                  struct hr_seam_cursor *cursor, struct hr_pieces *parts);

#endif
