/* The tokens that are cut out of a text as they stand, before the model sees the rest. */
#ifndef HR_OPS_TEXT_ADDED_TOKENS_H
#define HR_OPS_TEXT_ADDED_TOKENS_H

#include "ops/text/normalizer.h"
#include "ops/text/start_filter.h"
#include "ops/text/trie.h"
#include "ops/text/vocabulary.h"

/* It bounds the work at each byte of a text. */
enum { HR_ADDED_TOKEN_BYTES_MAX = 1024 };

struct hr_added_token {
    uint32_t id;
    bool is_special;
    bool is_normalized;
    bool is_single_word;
    bool strips_left;
    bool strips_right;
    bool hides_stripped; /* No token is looked for in the white space that it strips. */
};

struct hr_token_set {
    struct hr_trie trie; /* Its values are indexes into the tokens. */
    struct hr_start_filter filter;
    uint32_t count;
    uint32_t special_count;
};

struct hr_added_tokens {
    struct hr_added_token *tokens;
    uint32_t count;
    struct hr_token_set raw;        /* These are looked for before the normalizer runs, */
    struct hr_token_set normalized; /* and these after it. */
};

/* added starts as zeros, and is to be destroyed even after a failure. array may be NULL. */
void hr_added_tokens_read(struct hr_reading *reading, const json_t *array,
                          const struct hr_vocabulary *vocabulary,
                          const struct hr_normalizer *normalizer, struct hr_added_tokens *added);
void hr_added_tokens_destroy(struct hr_added_tokens *added);

/* Set the first five members, and zero the rest. */
struct hr_token_scan {
    const struct hr_added_token *tokens;
    const struct hr_token_set *set;
    struct hr_bytes text; /* It is followed by slack. */
    bool matches_special;
    enum hr_cpu_level level;

    /* Offsets into the text. */
    size_t searched;
    size_t given;      /* It is past searched after a token that strips white space. */
    size_t spaces_end; /* Of the white space that was stripped last. */
};

/* Whether the text, which is followed by slack, holds one of the set's special tokens. */
bool hr_token_set_finds_special(const struct hr_added_token *tokens, const struct hr_token_set *set,
                                struct hr_bytes text, enum hr_cpu_level level);

/* Gives the text before the next token, and that token. With false, *before is all the rest. */
bool hr_token_scan_next(struct hr_token_scan *scan, struct hr_bytes *before, uint32_t *id);

#endif
