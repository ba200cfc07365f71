/* Reading the characters and classes of a pattern in Oniguruma's syntax. */
#ifndef HR_OPS_TEXT_SPLIT_SYNTAX_H
#define HR_OPS_TEXT_SPLIT_SYNTAX_H

#include <headrace.h>

#include "ops/text/split/char_set.h"

#define HR_PATTERN_DEPTH_MAX 32

struct hr_syntax {
    const uint8_t *start;
    const uint8_t *at;
    const uint8_t *end;
    uint32_t depth;        /* Of groups and classes. */
    enum hr_status status; /* The first failure stays, and ends the reading. */
    struct hr_error *error;
};

/* The next byte, or -1 at the end. */
static inline int hr_syntax_peek(const struct hr_syntax *syntax)
{
    return syntax->at < syntax->end ? *syntax->at : -1;
}

/* Pass over text, if it comes next. */
bool hr_syntax_accept(struct hr_syntax *syntax, const char *text);

/* what follows "the pattern has". */
void hr_syntax_refuse(struct hr_syntax *syntax, const char *what);
void hr_syntax_reject(struct hr_syntax *syntax, const char *what);
void hr_syntax_fail_no_memory(struct hr_syntax *syntax);

/* Go one level deeper. False if that is too deep. */
bool hr_syntax_enter(struct hr_syntax *syntax);

/* One character, plain or escaped. */
uint32_t hr_syntax_read_character(struct hr_syntax *syntax);

/* Whether a class comes next: in brackets, or an escape such as \s or \p{L}. */
bool hr_syntax_is_at_class(const struct hr_syntax *syntax);

/* Read that class into an empty set. */
void hr_syntax_read_class(struct hr_syntax *syntax, bool ignores_case, struct hr_char_set *set);

/* Add what \w matches outside brackets, which is also what \b goes by. */
void hr_syntax_add_word_characters(struct hr_char_set *set);

#endif
