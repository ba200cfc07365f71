#include "engine/options/source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/options/table.h"
#include "engine/options/values.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz_-"

/* A folder such as year=2024/ is no setting. */
static bool starts_setting(const char *text)
{
    text += strspn(text, " ");
    size_t name_size = strspn(text, NAME_LETTERS);
    return name_size > 0 && text[name_size] == '=' && text[strcspn(text, ",/")] != '/';
}

/* Take the quotes off in place, where two stand for one. Returns what follows, or NULL. */
static char *unquote(char *text)
{
    char *out = text++;
    while (*text && (*text != '"' || text[1] == '"')) {
        *out++ = *text;
        text += *text == '"' ? 2 : 1;
    }
    if (!*text++ || (*text && *text != ','))
        return NULL;
    *out = '\0';
    return text + (*text == ',');
}

/* End the patterns at the first setting. Commas between them are left for the list of files. */
static char *cut_patterns(char *text)
{
    for (char *comma = text; (comma = strchr(comma, ',')); comma++) {
        if (starts_setting(comma + 1) || comma[1] == '"') {
            *comma = '\0';
            return comma + 1;
        }
    }
    return text + strlen(text);
}

/* The comma that ends a condition, which is outside its quotes and its list; or the text's end. */
static char *end_of_condition(char *text)
{
    char quote = 0;
    bool is_in_list = false;
    for (char before = '='; *text && (quote || is_in_list || *text != ','); before = *text++) {
        if (quote && *text == '\\' && text[1])
            text++;
        else if (quote && *text == quote)
            quote = 0;
        else if (!quote && strchr("\"'", *text) && strchr("=<>[({, ", before))
            quote = *text;
        else if (!quote && strchr("[({])}", *text))
            is_in_list = strchr("[({", *text) != NULL;
    }
    return text;
}

/* As strsep() with a comma. */
static char *take_setting(char **text)
{
    char *setting = *text + strspn(*text, " ");
    bool is_condition = strncmp(setting, "where=", strlen("where=")) == 0;
    *text = is_condition ? end_of_condition(setting) : setting;
    (void)strsep(text, ",");
    return setting;
}

static enum hr_status refuse_name(const char *name, struct hr_error *error)
{
    struct hr_suggestion suggestion = {.typed = name};
    hr_suggestion_consider(&suggestion, "weight", strlen("weight"));
    hr_error_set(error, HR_INVALID, "a source has no setting \"%s\"; it may have weight", name);
    const struct hr_option *option;
    for (size_t i = 0; (option = hr_option_at(i)); i++) {
        if (!option->info.per_source)
            continue;
        hr_suggestion_consider(&suggestion, option->info.name, strlen(option->info.name));
        hr_error_append(error, ", %s", option->info.name);
    }
    if (suggestion.best)
        hr_error_append(error, "; did you mean %s?", suggestion.best);
    return HR_INVALID;
}

static enum hr_status apply_setting(char *setting, struct hr_options *options, double *weight,
                                    struct hr_error *error)
{
    char *value = setting;
    const char *name = strsep(&value, "=");
    if (!value)
        return hr_fail(error, HR_INVALID,
                       "a source's patterns come first and its settings are NAME=VALUE, so \"%s\" "
                       "is out of place",
                       name);
    if (strcmp(name, "weight") == 0) {
        const char *rest = hr_read_decimal(value, weight);
        if (rest && !*rest && isfinite(*weight))
            return HR_OK;
        return hr_fail(error, HR_INVALID, "weight is \"%s\", but must be a number, 0 or above",
                       value);
    }
    const struct hr_option *option = hr_option_find(name, NULL);
    return option && option->info.per_source ? hr_options_set(options, name, value, error)
                                             : refuse_name(name, error);
}

static enum hr_status apply(char *text, struct hr_options *options, double *weight,
                            struct hr_error *error)
{
    enum hr_status status = HR_OK;
    while (status == HR_OK && *text && !starts_setting(text)) {
        char *pattern = text;
        text = *text == '"' ? unquote(text) : cut_patterns(text);
        if (!text)
            return hr_fail(error, HR_INVALID,
                           "a source's quoted pattern must end with a quote, before any comma");
        status = hr_options_set(options, "files", pattern, error);
    }
    while (status == HR_OK && text && *text)
        status = apply_setting(take_setting(&text), options, weight, error);
    if (status == HR_OK && options->files.count == 0)
        return hr_fail(error, HR_INVALID, "a source must start with its files");
    return status;
}

enum hr_status hr_source_text_apply(const char *text, struct hr_options *options, double *weight,
                                    struct hr_error *error)
{
    *weight = 1;
    char *copy = strdup(text);
    enum hr_status status = copy ? apply(copy, options, weight, error) : hr_fail_no_memory(error);
    free(copy);
    return status;
}

enum hr_status hr_source_text_check(const char *text, struct hr_error *error)
{
    struct hr_options *options;
    double weight;
    enum hr_status status = hr_options_create(&options, error);
    if (status == HR_OK)
        status = hr_source_text_apply(text, options, &weight, error);
    hr_options_destroy(options);
    return status;
}
