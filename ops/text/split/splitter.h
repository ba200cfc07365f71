/*
 * Finds the matches of a pattern from tokenizer.json, as Oniguruma does in tokenizers. The patterns
 * of well-known models have code of their own, and the rest are translated for PCRE2.
 */
#ifndef HR_OPS_TEXT_SPLIT_SPLITTER_H
#define HR_OPS_TEXT_SPLIT_SPLITTER_H

#include <headrace.h>

/* What the ByteLevel pre-tokenizer splits by, with use_regex. */
#define HR_GPT2_PATTERN                                                                            \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

/* It does not change once it is compiled, so all threads may share it. */
struct hr_splitter;

/*
 * pattern is UTF-8, and is not kept. Syntax that is not implemented exactly gives HR_UNSUPPORTED
 * and its name. A broken pattern gives HR_INVALID.
 */
HR_MUST_CHECK enum hr_status
hr_splitter_compile(struct hr_bytes pattern, struct hr_splitter **splitter, struct hr_error *error);

/* Accepts NULL. */
void hr_splitter_destroy(struct hr_splitter *splitter);

/* One thread's search with a splitter, of one text at a time. */
struct hr_matcher;

/* splitter is borrowed. NULL if there is no memory. */
struct hr_matcher *hr_matcher_create(const struct hr_splitter *splitter);

/* Accepts NULL. */
void hr_matcher_destroy(struct hr_matcher *matcher);

/* text is borrowed, and is valid UTF-8. HR_RECORD_SLACK_BYTES after it may be loaded. */
void hr_matcher_start(struct hr_matcher *matcher, struct hr_bytes text);

/* Offsets into the text. */
struct hr_match {
    uint64_t start;
    uint64_t end;
};

/*
 * The next match, or HR_END. A match may be empty, but not where the one before it ended. A text on
 * which the pattern backtracks without bound gives HR_MISMATCH, with a cause as hr_encode() has it.
 */
HR_MUST_CHECK enum hr_status hr_matcher_next(struct hr_matcher *matcher, struct hr_match *match,
                                             struct hr_error *error);

#define HR_PIECES_MAX 320
#define HR_PIECES_SLACK 8

/* Piece i reaches from text + bounds[i] to text + bounds[i + 1]. None is empty. */
struct hr_pieces {
    const uint8_t *text;
    uint32_t count;
    uint32_t bounds[1 + HR_PIECES_MAX + HR_PIECES_SLACK];
};

/*
 * Instead of hr_matcher_next(), and much faster: some of the next matches and gaps between them,
 * without telling which is which. Returns what that does.
 */
HR_MUST_CHECK enum hr_status hr_matcher_cut(struct hr_matcher *matcher, struct hr_pieces *pieces,
                                            struct hr_error *error);

#endif
