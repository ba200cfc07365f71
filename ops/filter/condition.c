#include "ops/filter/condition.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/tar.h"
#include "base/text.h"
#include "ops/spec/lexer.h"
#include "ops/tensor/convert.h"

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define OPERATOR_MARKS "=!<>"

enum { QUOTED_BYTES_MAX = 200, SHOWN_BYTES_MAX = 80 };

struct parser {
    struct hr_lexer lexer; /* It has no error, since its messages speak of features. */
    struct hr_condition *condition;
    struct hr_error *error;
    const char *key;  /* As typed, for the text that a message proposes. */
    int key_size;     /* Of that. */
    const char *sign; /* The operator. */
};

void hr_blame_condition(struct hr_error *error, enum hr_status status, const char *text)
{
    hr_error_set(error, status, "where '%.*s%s': ", QUOTED_BYTES_MAX, text,
                 strlen(text) > QUOTED_BYTES_MAX ? "..." : "");
}

HR_PRINTF(2, 3) static bool refuse(const struct parser *parser, const char *format, ...)
{
    char cause[sizeof parser->error->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    hr_blame_condition(parser->error, HR_INVALID, parser->lexer.text);
    hr_error_append(parser->error, "%s", cause);
    return false;
}

/* ---- Words ---- */

static const char *skip_spaces(const char *at)
{
    return at + strspn(at, SPACES);
}

static bool is_word(const char *at, size_t size, const char *word)
{
    return hr_tar_same_extension((struct hr_bytes){(const uint8_t *)at, size},
                                 (struct hr_bytes){(const uint8_t *)word, strlen(word)});
}

/* What follows the word, in any case, and the spaces after it; or NULL if it is not next. */
static const char *after_word(const char *at, const char *word)
{
    size_t size = strcspn(at, SPACES "[({");
    return is_word(at, size, word) ? skip_spaces(at + size) : NULL;
}

/* The same for "in" or "not in". */
static const char *after_in(const char *at)
{
    const char *after_not = after_word(at, "not");
    return after_word(after_not ? after_not : at, "in");
}

static bool opens_list(const char *at)
{
    return at && *at && strchr("[({", *at);
}

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

static int shown_size(const char *start, const char *end)
{
    while (end > start && hr_is_space((uint8_t)end[-1]))
        end--;
    return (int)hr_min((size_t)(end - start), SHOWN_BYTES_MAX);
}

/* Keep the text up to end as a string, without the spaces that it ends with. */
static struct hr_bytes take_bare(struct parser *parser, const char *end)
{
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_bytes string = {lexer->strings, (size_t)(end - lexer->at)};
    while (string.size && hr_is_space((uint8_t)lexer->at[string.size - 1]))
        string.size--;
    memcpy(lexer->strings, lexer->at, string.size);
    lexer->strings += string.size + 1;
    lexer->at = end;
    return string;
}

static bool take_quoted(struct parser *parser, struct hr_bytes *string)
{
    return hr_lexer_string(&parser->lexer, "", string) ||
           refuse(parser, "%s",
                  *parser->lexer.at
                      ? "the escapes inside quotes are \\\\ \\\" \\' \\n \\r \\t \\xNN"
                      : "a closing quote is missing");
}

/* ---- The key and the operator ---- */

/* A bare key may have spaces, so it ends only at an operator. NULL if there is none. */
static const char *end_of_bare_key(const char *key)
{
    for (const char *at = key; *at; at++) {
        bool starts_word = at > key && hr_is_space((uint8_t)at[-1]) && !hr_is_space((uint8_t)*at);
        if (strchr(OPERATOR_MARKS, *at) || (starts_word && opens_list(after_in(at))))
            return at;
    }
    return NULL;
}

/* at is where an operator was expected. */
static bool refuse_missing_operator(const struct parser *parser, const char *at)
{
    const char *key = parser->key, *after_is = after_word(at, "is");
    int size = shown_size(key, at);
    if (after_is)
        return refuse(parser, "write '%.*s %s %.80s'", size, key,
                      after_word(after_is, "not") ? "!=" : "==",
                      after_word(after_is, "not") ? after_word(after_is, "not") : after_is);
    if (after_in(at))
        return refuse(parser, "a list needs brackets; write '%.*s [%.80s]'",
                      shown_size(key, after_in(at)), key, after_in(at));
    if (*at)
        return refuse(parser, "it has no operator; write KEY OP VALUE, as in 'score >= 3', with "
                              "one of == != < <= > >= in, not in");
    return refuse(parser,
                  "it has no operator; write '%.*s == true', '%.*s != null' or the like. In a "
                  "shell, put the whole condition in quotes, or < and > are taken for redirections",
                  size, key, size, key);
}

static bool parse_key(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    const char *key = parser->key = lexer->at = skip_spaces(lexer->at);
    if (!*key || strchr(OPERATOR_MARKS, *key))
        return refuse(parser, "it has no key; write KEY OP VALUE, as in 'score >= 3'");
    if (is_quote(*key)) {
        if (!take_quoted(parser, &parser->condition->key))
            return false;
        if (!*skip_spaces(lexer->at) && strpbrk(key, OPERATOR_MARKS))
            return refuse(parser, "drop the quotes around the whole condition");
    } else {
        const char *end = end_of_bare_key(key);
        if (!end)
            return refuse_missing_operator(parser, skip_spaces(key + strcspn(key, SPACES)));
        parser->condition->key = take_bare(parser, end);
    }
    parser->key_size = shown_size(key, lexer->at);
    lexer->at = skip_spaces(lexer->at);
    return true;
}

static const struct {
    const char *text;
    unsigned accepted;
    const char *meant; /* If the text is a common slip. */
} operators[] = {{"==", HR_EQUAL, NULL}, {"!=", HR_BELOW | HR_ABOVE, NULL},
                 {"<", HR_BELOW, NULL},  {"<=", HR_BELOW | HR_EQUAL, NULL},
                 {">", HR_ABOVE, NULL},  {">=", HR_ABOVE | HR_EQUAL, NULL},
                 {"=", 0, "=="},         {"===", 0, "=="},
                 {"<>", 0, "!="},        {"!==", 0, "!="},
                 {"=!", 0, "!="},        {"=<", 0, "<="},
                 {"=>", 0, ">="}};

static bool parse_operator(struct parser *parser)
{
    const char *at = parser->lexer.at;
    size_t size = strspn(at, OPERATOR_MARKS);
    if (size == 0)
        return refuse_missing_operator(parser, at);
    parser->lexer.at = skip_spaces(at + size);
    for (size_t i = 0; i < HR_COUNT_OF(operators); i++) {
        if (!is_word(at, size, operators[i].text))
            continue;
        parser->sign = operators[i].text;
        parser->condition->accepted = operators[i].accepted;
        return !operators[i].meant ||
               refuse(parser, "%s is no operator; write '%.*s %s %.80s'", operators[i].text,
                      parser->key_size, parser->key, operators[i].meant, parser->lexer.at);
    }
    return refuse(parser, "%.*s is no operator; choose from == != < <= > >= in, not in",
                  shown_size(at, at + size), at);
}

/* ---- Values ---- */

/* A number that the type would make zero or infinite stays as it is, and so equals nothing. */
static double rounded_to(enum hr_type type, double real)
{
    uint8_t item[sizeof real];
    double rounded = hr_store_float(type, real, item) ? hr_load_float(type, item) : 0;
    return rounded != 0 ? rounded : real;
}

static __int128 floor_of(double real)
{
    if (real <= -0x1p63 || real >= 0x1p64)
        return real < 0 ? (__int128)INT64_MIN - 1 : (__int128)UINT64_MAX;
    __int128 whole = (__int128)real;
    return whole - ((double)whole > real);
}

static void read_number(struct hr_literal *literal)
{
    /* nan stays text. No number equals it, and it is the code of a language. */
    literal->is_number = hr_decimal_real(literal->text, &literal->real) && !isnan(literal->real);
    if (!literal->is_number)
        return;
    literal->is_integer = hr_decimal_integer(literal->text, &literal->integer);
    literal->floor = floor_of(literal->real);
    literal->as_float32 = rounded_to(HR_FLOAT32, literal->real);
    literal->as_float16 = rounded_to(HR_FLOAT16, literal->real);
    const char *text = (const char *)literal->text.data;
    size_t digits = strspn(text, DIGITS);
    bool is_long_id = digits == literal->text.size && !literal->is_integer;
    literal->is_code = (*text == '0' && digits > 1) || is_long_id;
}

static bool parse_value(struct parser *parser, const char *stops)
{
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_condition *condition = parser->condition;
    struct hr_literal literal = {0};
    const char *at = lexer->at = skip_spaces(lexer->at);
    size_t size = strcspn(at, stops);
    if (is_quote(*at)) {
        if (!take_quoted(parser, &literal.text))
            return false;
    } else if (size == 0) {
        return refuse(parser, "a value is missing; the empty string is \"\"");
    } else if (size == 4 && strncmp(at, "None", size) == 0) {
        return refuse(parser, "write null for a missing value, or \"None\" for that text");
    } else if (is_word(at, size, "null")) {
        condition->has_null = true;
        lexer->at += size;
        return true;
    } else {
        literal.text = take_bare(parser, at + size);
        read_number(&literal);
    }
    if (condition->literal_count == HR_CONDITION_VALUES_MAX)
        return refuse(parser, "a list has at most %d values; for more, drop records in a map",
                      HR_CONDITION_VALUES_MAX);
    condition->has_number |= literal.is_number;
    condition->literals[condition->literal_count++] = literal;
    return true;
}

/* Refuse what follows a whole condition. value is where its value starts, or NULL for a list. */
static bool refuse_rest(const struct parser *parser, const char *value)
{
    const char *rest = skip_spaces(parser->lexer.at), *key = parser->key;
    const char *second =
        *rest == '&' ? skip_spaces(rest + strspn(rest, "&")) : after_word(rest, "and");
    if (!second && *rest == ',' && strpbrk(rest, OPERATOR_MARKS))
        second = skip_spaces(rest + 1);
    if (second && end_of_bare_key(second))
        return refuse(parser,
                      "give where once for each condition, as '%.*s' and '%.80s'; all must "
                      "hold",
                      shown_size(key, rest), key, second);
    if (*rest == '|' || after_word(rest, "or"))
        return refuse(parser,
                      "there is no \"or\"; write '%.*s in [A, B]' for several values of one key, "
                      "and use a map for anything else",
                      parser->key_size, key);
    if (!value || is_quote(*value))
        return refuse(parser, "expected the end at '%.40s'", rest);
    if (hr_condition_orders(parser->condition) && (*rest == '<' || *rest == '>'))
        return refuse(parser, "a range is two conditions; give where twice, as in 'score >= 1' and "
                              "'score < 5'");
    if (*rest == ',' && !hr_condition_orders(parser->condition))
        return refuse(parser, "write '%.*s %s [%.80s]' for several values, or quote the one value",
                      parser->key_size, key,
                      parser->condition->accepted == HR_EQUAL ? "in" : "not in", value);
    if (*rest == ',' && parser->condition->has_number)
        return refuse(parser, "write a number with a decimal point, and no mark between thousands");
    return refuse(parser, "quote a value that has spaces or marks in it: '%.*s %s \"%.*s\"'",
                  parser->key_size, key, parser->sign, shown_size(value, value + strlen(value)),
                  value);
}

static bool parse_list(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    parser->condition->accepted = after_word(lexer->at, "not") ? HR_BELOW | HR_ABOVE : HR_EQUAL;
    lexer->at = after_in(lexer->at);
    char closing = (char)(*lexer->at == '[' ? ']' : *lexer->at == '(' ? ')' : '}');
    lexer->at++;
    if (hr_lexer_accept(lexer, closing))
        return refuse(parser, "the list is empty");
    for (bool is_closed = false; !is_closed;) {
        if (!parse_value(parser, SPACES ",[](){}\""))
            return false;
        bool has_comma = hr_lexer_accept(lexer, ',');
        is_closed = hr_lexer_accept(lexer, closing);
        if (!is_closed && !*lexer->at)
            return refuse(parser, "a closing %c is missing", closing);
        if (!is_closed && !has_comma)
            return refuse(parser,
                          "expected ',' or '%c' at '%.40s'; quote a value that has spaces or "
                          "marks in it",
                          closing, lexer->at);
    }
    return hr_lexer_accept(lexer, '\0') || refuse_rest(parser, NULL);
}

/* Text is ordered by its bytes. That suits a date, but would hide a mistyped number such as 1k. */
static bool check_orderable(const struct parser *parser, const char *value)
{
    const struct hr_condition *condition = parser->condition;
    if (condition->has_null)
        return refuse(parser, "null has no order; write '%.*s != null'", parser->key_size,
                      parser->key);
    bool is_date = strspn(value, DIGITS) == 4 && value[4] == '-';
    return condition->has_number || is_quote(*value) || is_date ||
           refuse(parser,
                  "%.80s is no number. The key comes first, and then a value and never another "
                  "key. To compare with text, write '%.*s %s \"%.80s\"'",
                  (const char *)condition->literals->text.data, parser->key_size, parser->key,
                  parser->sign, (const char *)condition->literals->text.data);
}

static bool parse(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    if (!parse_key(parser))
        return false;
    if (opens_list(after_in(lexer->at)))
        return parse_list(parser);
    if (!parse_operator(parser))
        return false;
    const char *value = lexer->at;
    if (opens_list(value))
        return refuse(parser, "write '%.*s %s %.80s' for several values, or quote the one value",
                      parser->key_size, parser->key,
                      parser->condition->accepted == (HR_BELOW | HR_ABOVE) ? "not in" : "in",
                      value);
    if (!parse_value(parser, SPACES ",=<>&|\""))
        return false;
    if (!hr_lexer_accept(lexer, '\0'))
        return refuse_rest(parser, value);
    return !hr_condition_orders(parser->condition) || check_orderable(parser, value);
}

enum hr_status hr_condition_parse(const char *text, struct hr_condition *condition,
                                  struct hr_error *error)
{
    size_t size = strlen(text) + 1, values = 1;
    if (size > HR_CONDITION_BYTES_MAX + 1) {
        hr_blame_condition(error, HR_INVALID, text);
        hr_error_append(error, "a condition has at most %d bytes", HR_CONDITION_BYTES_MAX);
        return HR_INVALID;
    }
    for (const char *at = text; *at && values < HR_CONDITION_VALUES_MAX; at++)
        values += *at == ',';
    /* No string is longer than its spelling, and a mark or the end follows each. */
    *condition = (struct hr_condition){.text = calloc(2, size),
                                       .literals = calloc(values, sizeof *condition->literals)};
    enum hr_status status = HR_INVALID;
    if (condition->text && condition->literals) {
        memcpy(condition->text, text, size);
        struct parser parser = {
            .lexer = {.text = text, .at = text, .strings = (uint8_t *)condition->text + size},
            .condition = condition,
            .error = error};
        if (parse(&parser))
            return HR_OK;
    } else {
        status = hr_fail_no_memory(error);
    }
    hr_condition_free(condition);
    return status;
}

void hr_condition_free(struct hr_condition *condition)
{
    free(condition->text);
    free(condition->literals);
    *condition = (struct hr_condition){0};
}
