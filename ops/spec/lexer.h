/* The words, strings and numbers of a feature's text. Spaces between them are ignored. */
#ifndef HR_OPS_SPEC_LEXER_H
#define HR_OPS_SPEC_LEXER_H

#include "base/error.h"

#define HR_LEXER_NUMBER_MAX INT32_MAX

/* A modifier follows a feature's shape, as NAME or NAME=VALUE. */
struct hr_modifier {
    const char *name;
    enum { HR_NEEDS_VALUE, HR_MAY_HAVE_VALUE, HR_HAS_NO_VALUE } value;
};

/* Calls that return bool have filled in error when they return false. */
struct hr_lexer {
    const char *text;
    const char *at;
    uint8_t *strings; /* Where the next string and its closing zero go. */
    bool no_memory;
    struct hr_error *error;
};

/* Refuse the text for the given cause. Returns false. */
HR_PRINTF(2, 3) bool hr_lexer_refuse(const struct hr_lexer *lexer, const char *format, ...);

/* Refuse the text because something else should come next. Returns false. */
bool hr_lexer_expected(const struct hr_lexer *lexer, const char *what);

/* Take that character if it is next. A zero stands for the end, which is never passed. */
bool hr_lexer_accept(struct hr_lexer *lexer, char character);

/* A quoted string, or bare text up to any of the characters in stops. */
bool hr_lexer_string(struct hr_lexer *lexer, const char *stops, struct hr_bytes *string);

/* One of count names. An unknown word is refused as a noun, with a suggestion. */
bool hr_lexer_choice(struct hr_lexer *lexer, const char *noun, const char *const *names,
                     size_t count, size_t *choice);

bool hr_lexer_type(struct hr_lexer *lexer, enum hr_type *type);

/* A whole number from lowest to HR_LEXER_NUMBER_MAX. what names it in an error. */
bool hr_lexer_bounded(struct hr_lexer *lexer, const char *what, int64_t lowest, int64_t *value);

/* The same, from 1. */
bool hr_lexer_count(struct hr_lexer *lexer, const char *what, uint64_t *count);

/* One item of that type. in_list makes ']' end a bare string. */
bool hr_lexer_item(struct hr_lexer *lexer, enum hr_type type, bool in_list, void *item);

/* One number, or a list of them. All are added to *count, and the first `most` are kept. */
bool hr_lexer_reals(struct hr_lexer *lexer, double *reals, size_t most, size_t *count);

#endif
