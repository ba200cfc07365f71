#include "ops/spec/lexer.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/text.h"
#include "ops/tensor/convert.h"

enum { QUOTED_BYTES_MAX = 200 };

static const char spaces[] = " \t\r\n";

bool hr_lexer_refuse(const struct hr_lexer *lexer, const char *format, ...)
{
    char cause[sizeof lexer->error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    hr_error_set(lexer->error, HR_INVALID, "feature '%.*s%s': %s", QUOTED_BYTES_MAX, lexer->text,
                 strlen(lexer->text) > QUOTED_BYTES_MAX ? "..." : "", cause);
    return false;
}

bool hr_lexer_expected(const struct hr_lexer *lexer, const char *what)
{
    if (!*lexer->at)
        return hr_lexer_refuse(lexer, "expected %s at the end", what);
    return hr_lexer_refuse(lexer, "expected %s at '%.40s'", what, lexer->at);
}

static void skip_spaces(struct hr_lexer *lexer)
{
    lexer->at += strspn(lexer->at, spaces);
}

bool hr_lexer_accept(struct hr_lexer *lexer, char character)
{
    skip_spaces(lexer);
    if (*lexer->at != character)
        return false;
    lexer->at += character != '\0';
    return true;
}

/* Copy bare text to the strings, without keeping it there. Returns its size. */
static size_t take_bare(struct hr_lexer *lexer, const char *stops)
{
    skip_spaces(lexer);
    size_t size = strcspn(lexer->at, stops);
    while (size && strchr(spaces, lexer->at[size - 1]))
        size--;
    memcpy(lexer->strings, lexer->at, size);
    lexer->strings[size] = '\0';
    lexer->at += size;
    return size;
}

static bool take_escape(struct hr_lexer *lexer, uint8_t *byte)
{
    static const char letters[] = "\\\"'nrt";
    static const char meanings[] = "\\\"'\n\r\t";
    const char *at = lexer->at + 1;
    const char *letter = *at ? strchr(letters, *at) : NULL;
    if (letter) {
        *byte = (uint8_t)meanings[letter - letters];
        lexer->at += 2;
        return true;
    }
    if (*at != 'x' || strspn(at + 1, "0123456789abcdefABCDEF") < 2)
        return hr_lexer_expected(lexer, "one of \\\\ \\\" \\' \\n \\r \\t \\xNN");
    *byte = (uint8_t)strtoul((const char[]){at[1], at[2], '\0'}, NULL, 16);
    lexer->at += 4;
    return true;
}

static bool take_quoted(struct hr_lexer *lexer, size_t *size)
{
    char quote = *lexer->at++;
    for (*size = 0; *lexer->at != quote; ++*size) {
        if (!*lexer->at)
            return hr_lexer_expected(lexer, "a closing quote");
        if (*lexer->at != '\\')
            lexer->strings[*size] = (uint8_t)*lexer->at++;
        else if (!take_escape(lexer, &lexer->strings[*size]))
            return false;
    }
    lexer->at++;
    lexer->strings[*size] = '\0';
    return true;
}

bool hr_lexer_string(struct hr_lexer *lexer, const char *stops, struct hr_bytes *string)
{
    skip_spaces(lexer);
    *string = (struct hr_bytes){lexer->strings, 0};
    if (*lexer->at == '"' || *lexer->at == '\'') {
        if (!take_quoted(lexer, &string->size))
            return false;
    } else {
        string->size = take_bare(lexer, stops);
        if (!string->size)
            return hr_lexer_expected(lexer, "a name or a string (the empty one is \"\")");
    }
    lexer->strings += string->size + 1;
    return true;
}

static const char *take_word(struct hr_lexer *lexer)
{
    take_bare(lexer, ",=[]() ");
    return (const char *)lexer->strings;
}

bool hr_lexer_choice(struct hr_lexer *lexer, const char *noun, const char *const *names,
                     size_t count, size_t *choice)
{
    struct hr_suggestion suggestion = {.typed = take_word(lexer)};
    for (*choice = 0; *choice < count; ++*choice) {
        if (strcmp(suggestion.typed, names[*choice]) == 0)
            return true;
        hr_suggestion_consider(&suggestion, names[*choice], strlen(names[*choice]));
    }
    if (*suggestion.typed)
        hr_lexer_refuse(lexer, "unknown %s '%.40s'", noun, suggestion.typed);
    else
        hr_lexer_refuse(lexer, "a %s is missing", noun);
    if (suggestion.best) {
        hr_error_append(lexer->error, "; did you mean '%s'?", suggestion.best);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        hr_error_append(lexer->error, "%s%s", i ? ", " : "; choose from ", names[i]);
    return false;
}

bool hr_lexer_type(struct hr_lexer *lexer, enum hr_type *type)
{
    enum { STRING = HR_BYTES + 1, FLOAT, NAME_COUNT };
    const char *names[NAME_COUNT] = {[STRING] = "string", [FLOAT] = "float"};
    for (enum hr_type each = HR_BOOL; each <= HR_BYTES; each++)
        names[each] = hr_type_name(each);
    /* The nearest spelling would be int8, which is seldom meant. */
    struct hr_lexer ahead = *lexer;
    if (strcmp(take_word(&ahead), "int") == 0)
        return hr_lexer_refuse(lexer, "unknown type 'int'; did you mean 'int64'?");
    size_t choice;
    if (!hr_lexer_choice(lexer, "type", names, NAME_COUNT, &choice))
        return false;
    *type = choice == STRING ? HR_BYTES : choice == FLOAT ? HR_FLOAT32 : (enum hr_type)choice;
    return true;
}

static bool parse_float(struct hr_lexer *lexer, const char *word, enum hr_type type, void *item)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        lexer->no_memory = true;
        return false;
    }
    char *end;
    errno = 0;
    double value = strtod_l(word, &end, plain);
    bool overflowed = errno == ERANGE && isinf(value);
    freelocale(plain);
    return !*end && !overflowed && hr_convert(HR_FLOAT64, &value, 1, type, item) == 1;
}

static bool parse_integer(const char *word, enum hr_type type, void *item)
{
    if (type == HR_BOOL && (strcmp(word, "true") == 0 || strcmp(word, "false") == 0))
        word = *word == 't' ? "1" : "0";
    bool negative = *word == '-';
    char *end;
    errno = 0;
    uint64_t bits = negative ? (uint64_t)strtoll(word, &end, 10) : strtoull(word, &end, 10);
    return !*end && !errno && hr_convert(negative ? HR_INT64 : HR_UINT64, &bits, 1, type, item);
}

bool hr_lexer_item(struct hr_lexer *lexer, enum hr_type type, bool in_list, void *item)
{
    if (type == HR_BYTES)
        return hr_lexer_string(lexer, in_list ? ",]" : ",", item);
    const char *word = take_word(lexer);
    if (!*word)
        return hr_lexer_expected(lexer, "a number");
    bool parsed = hr_type_is_float(type) ? parse_float(lexer, word, type, item)
                                         : parse_integer(word, type, item);
    return parsed ||
           hr_lexer_refuse(lexer, "'%.40s' is not a value of type %s", word, hr_type_name(type));
}

bool hr_lexer_reals(struct hr_lexer *lexer, double *reals, size_t most, size_t *count)
{
    bool listed = hr_lexer_accept(lexer, '[');
    do {
        double real = 0;
        if (!hr_lexer_item(lexer, HR_FLOAT64, listed, &real))
            return false;
        if (*count < most)
            reals[*count] = real;
        ++*count;
    } while (listed && hr_lexer_accept(lexer, ','));
    return !listed || hr_lexer_accept(lexer, ']') || hr_lexer_expected(lexer, "',' or ']'");
}

bool hr_lexer_bounded(struct hr_lexer *lexer, const char *what, int64_t lowest, int64_t *value)
{
    if (!hr_lexer_item(lexer, HR_INT64, true, value))
        return false;
    return (*value >= lowest && *value <= HR_LEXER_NUMBER_MAX) ||
           hr_lexer_refuse(lexer, "%s must be from %" PRId64 " to %d, not %" PRId64, what, lowest,
                           HR_LEXER_NUMBER_MAX, *value);
}

bool hr_lexer_count(struct hr_lexer *lexer, const char *what, uint64_t *count)
{
    int64_t value = 0;
    bool parsed = hr_lexer_bounded(lexer, what, 1, &value);
    *count = (uint64_t)value;
    return parsed;
}
