#include "engine/options/values.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "engine/options/options.h"

static enum hr_status refuse(const struct hr_option *option, const char *text, const char *wanted,
                             struct hr_error *error)
{
    return hr_fail(error, HR_INVALID, "%s is \"%s\", but must be %s", option->info.name, text,
                   wanted);
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool read_count(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return is_digit(*text) && !*end && errno == 0;
}

/* The host's locale may want a decimal comma; options never do. */
const char *hr_read_decimal(const char *text, double *value)
{
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (!plain)
        return NULL;
    char *end;
    *value = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && (is_digit(*text) || *text == '.') ? end : NULL;
}

/* K and KiB are 1024, and KB is 1000. */
static bool read_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    double value;
    const char *unit = hr_read_decimal(text, &value);
    if (!unit)
        return false;
    unit += *unit == ' ';
    const char *prefix = *unit ? strchr(prefixes, *unit | 0x20) : NULL;
    if (prefix) {
        double base = strcasecmp(++unit, "b") == 0 ? 1000 : 1024;
        unit += strcasecmp(unit, "ib") == 0;
        for (const char *step = prefixes; step <= prefix; step++)
            value *= base;
    }
    *bytes = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
    return !*unit || strcasecmp(unit, "b") == 0;
}

static enum hr_status parse_flag(const struct hr_option *option, const char *text, bool *flag,
                                 struct hr_error *error)
{
    static const char *const words[] = {"false", "true", "0", "1", "no", "yes", "off", "on"};
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return HR_OK;
        }
    }
    return refuse(option, text, "true or false", error);
}

static enum hr_status parse_count(const struct hr_option *option, const char *text, uint64_t *count,
                                  struct hr_error *error)
{
    uint64_t value;
    if (!read_count(text, &value) || value < option->min || value > option->max) {
        refuse(option, text, "a whole number", error);
        hr_error_append(error, " from %" PRIu64 " to %" PRIu64, option->min, option->max);
        return HR_INVALID;
    }
    *count = value;
    return HR_OK;
}

static enum hr_status parse_count_or_auto(const struct hr_option *option, const char *text,
                                          uint64_t *count, struct hr_error *error)
{
    if (strcasecmp(text, "auto") == 0) {
        *count = HR_COORDINATE_AUTO;
    } else if (parse_count(option, text, count, error) != HR_OK) {
        hr_error_append(error, ", or auto");
        return HR_INVALID;
    }
    return HR_OK;
}

static enum hr_status parse_size(const struct hr_option *option, const char *text, uint64_t *size,
                                 struct hr_error *error)
{
    uint64_t value;
    if (!read_size(text, &value) || value < option->min || value > option->max) {
        refuse(option, text, "a size such as 4096, 256MiB or 1.5GB", error);
        hr_error_append(error, ", from %s to %s", hr_format_size(option->min).text,
                        hr_format_size(option->max).text);
        return HR_INVALID;
    }
    *size = value;
    return HR_OK;
}

static enum hr_status parse_amount(const struct hr_option *option, const char *text,
                                   struct hr_amount *amount, struct hr_error *error)
{
    /* Bytes must be spelled out, because "10k" could as well mean records. */
    struct hr_amount value = {.in_bytes = *text && (text[strlen(text) - 1] | 0x20) == 'b'};
    bool read = value.in_bytes ? read_size(text, &value.value)
                               : read_count(text, &value.value) && value.value <= option->max;
    if (!read || value.value < option->min) {
        refuse(option, text, "a size such as 256MiB, or a number of records", error);
        hr_error_append(error, " from %" PRIu64 " to %" PRIu64, option->min, option->max);
        return HR_INVALID;
    }
    *amount = value;
    return HR_OK;
}

static enum hr_status parse_seed(const struct hr_option *option, const char *text, uint64_t *seed,
                                 struct hr_error *error)
{
    uint64_t value;
    if (!read_count(text + (*text == '-'), &value))
        return refuse(option, text, "a whole number of at most 64 bits", error);
    *seed = *text == '-' ? -value : value;
    return HR_OK;
}

static enum hr_status parse_ratio(const struct hr_option *option, const char *text, double *ratio,
                                  struct hr_error *error)
{
    double value;
    const char *rest = hr_read_decimal(text, &value);
    if (!rest || *rest || value >= 1)
        return refuse(option, text, "at least 0 and below 1", error);
    *ratio = value;
    return HR_OK;
}

static enum hr_status store_text(const char *text, size_t size, char **field,
                                 struct hr_error *error)
{
    char *copy = strndup(text, size);
    if (!copy)
        return hr_fail_no_memory(error);
    free(*field);
    *field = copy;
    return HR_OK;
}

static enum hr_status parse_choice(const struct hr_option *option, const char *text, void *field,
                                   struct hr_error *error)
{
    struct hr_suggestion suggestion = {.typed = text};
    const char *word = option->info.value_name;
    for (unsigned number = 0; *word; number++) {
        size_t size = strcspn(word, "|");
        if (size == strlen(text) && strncasecmp(text, word, size) == 0) {
            if (option->kind == HR_OPTION_WORD)
                return store_text(word, size, field, error);
            memcpy(field, &number, sizeof number);
            return HR_OK;
        }
        hr_suggestion_consider(&suggestion, word, size);
        word += size + (word[size] == '|');
    }
    refuse(option, text, "one of ", error);
    hr_error_append(error, "%s", option->info.value_name);
    if (suggestion.best)
        hr_error_append(error, "; did you mean %.*s?", (int)suggestion.best_size, suggestion.best);
    return HR_INVALID;
}

static enum hr_status append_text(const char *text, struct hr_text_list *list,
                                  struct hr_error *error)
{
    /* The array is full whenever the count is a power of two. */
    if ((list->count & (list->count - 1)) == 0) {
        char **items = reallocarray(list->items, hr_max(2 * list->count, 1), sizeof *items);
        if (!items)
            return hr_fail_no_memory(error);
        list->items = items;
    }
    list->items[list->count] = strdup(text);
    if (!list->items[list->count])
        return hr_fail_no_memory(error);
    list->count++;
    return HR_OK;
}

enum hr_status hr_option_parse(const struct hr_option *option, const char *text, void *field,
                               struct hr_error *error)
{
    switch (option->kind) {
    case HR_OPTION_FLAG:
        return parse_flag(option, text, field, error);
    case HR_OPTION_COUNT:
        return parse_count(option, text, field, error);
    case HR_OPTION_COUNT_OR_AUTO:
        return parse_count_or_auto(option, text, field, error);
    case HR_OPTION_SIZE:
        return parse_size(option, text, field, error);
    case HR_OPTION_AMOUNT:
        return parse_amount(option, text, field, error);
    case HR_OPTION_SEED:
        return parse_seed(option, text, field, error);
    case HR_OPTION_RATIO:
        return parse_ratio(option, text, field, error);
    case HR_OPTION_CHOICE:
    case HR_OPTION_WORD:
        return parse_choice(option, text, field, error);
    case HR_OPTION_TEXT:
        return store_text(text, strlen(text), field, error);
    case HR_OPTION_LIST:
        break;
    }
    return append_text(text, field, error);
}
