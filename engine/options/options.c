#include "engine/options/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "engine/options/values.h"

static void *field_of(const struct hr_options *options, const struct hr_option *option)
{
    return (char *)options + option->offset;
}

static bool holds_text(const struct hr_option *option)
{
    return option->kind == HR_OPTION_WORD || option->kind == HR_OPTION_TEXT;
}

static bool is_named(const char *typed, const char *name)
{
    for (; *name; name++, typed++) {
        if (*typed != *name && !(*typed == '-' && *name == '_'))
            return false;
    }
    return !*typed;
}

const struct hr_option *hr_option_find(const char *name, struct hr_error *error)
{
    struct hr_suggestion suggestion = {.typed = name};
    const struct hr_option *option;
    for (size_t i = 0; (option = hr_option_at(i)); i++) {
        if (is_named(name, option->info.name) ||
            (option->info.alias && is_named(name, option->info.alias)))
            return option;
    }
    for (size_t i = 0; (option = hr_option_at(i)); i++)
        hr_suggestion_consider(&suggestion, option->info.name, strlen(option->info.name));
    hr_error_set(error, HR_INVALID, "there is no option \"%s\"", name);
    if (suggestion.best)
        hr_error_append(error, "; did you mean %s?", suggestion.best);
    return NULL;
}

enum hr_status hr_options_set(struct hr_options *options, const char *name, const char *value,
                              struct hr_error *error)
{
    if (!options || !name || !value)
        return hr_fail(error, HR_INVALID, "hr_options_set() needs options, a name and a value");
    const struct hr_option *option = hr_option_find(name, error);
    if (!option)
        return HR_INVALID;
    enum hr_status status = option->check ? option->check(value, error) : HR_OK;
    if (status != HR_OK)
        return status;
    /* RecordInput's compression_type is "" by default. */
    if (!*value && option->kind == HR_OPTION_WORD)
        value = option->info.default_value;
    /* A complaint names the option as the user did. */
    struct hr_option as_typed = *option;
    if (!is_named(name, option->info.name))
        as_typed.info.name = option->info.alias;
    return hr_option_parse(&as_typed, value, field_of(options, option), error);
}

static enum hr_status keep_if_ok(enum hr_status status, struct hr_options **options)
{
    if (status != HR_OK) {
        hr_options_destroy(*options);
        *options = NULL;
    }
    return status;
}

enum hr_status hr_options_create(struct hr_options **options, struct hr_error *error)
{
    if (!options)
        return hr_fail(error, HR_INVALID, "hr_options_create() needs a place for the options");
    *options = calloc(1, sizeof **options);
    if (!*options)
        return hr_fail_no_memory(error);
    (*options)->remainder = HR_REMAINDER_UNSET;
    (*options)->special_tokens = HR_SPECIAL_TOKENS_UNSET;
    (*options)->split_at_token = HR_COORDINATE_UNSET;
    (*options)->rank = (*options)->world_size = (*options)->start_epoch = HR_COORDINATE_UNSET;
    (*options)->end_of_document = HR_COORDINATE_UNSET;

    enum hr_status status = HR_OK;
    const struct hr_option *option;
    for (size_t i = 0; status == HR_OK && (option = hr_option_at(i)); i++) {
        if (option->info.default_value)
            status = hr_option_parse(option, option->info.default_value, field_of(*options, option),
                                     error);
    }
    return keep_if_ok(status, options);
}

/* Replace what a shallow copy shares with text of its own; after a failure, with nothing. */
static enum hr_status own_text(const struct hr_option *option, void *field, enum hr_status status,
                               struct hr_error *error)
{
    if (holds_text(option)) {
        const char *shared = *(char **)field;
        *(char **)field = NULL;
        if (status == HR_OK && shared)
            status = hr_option_parse(option, shared, field, error);
    } else if (option->kind == HR_OPTION_LIST) {
        struct hr_text_list shared = *(struct hr_text_list *)field;
        *(struct hr_text_list *)field = (struct hr_text_list){0};
        for (size_t i = 0; status == HR_OK && i < shared.count; i++)
            status = hr_option_parse(option, shared.items[i], field, error);
    }
    return status;
}

enum hr_status hr_options_copy(const struct hr_options *options, struct hr_options **copy,
                               struct hr_error *error)
{
    *copy = malloc(sizeof **copy);
    if (!*copy)
        return hr_fail_no_memory(error);
    **copy = *options;
    hr_key_callback_retain(options->credentials);
    enum hr_status status = HR_OK;
    const struct hr_option *option;
    for (size_t i = 0; (option = hr_option_at(i)); i++)
        status = own_text(option, field_of(*copy, option), status, error);
    return keep_if_ok(status, copy);
}

void hr_options_set_progress(struct hr_options *options, hr_progress_function *progress,
                             void *context)
{
    if (!options)
        return;
    options->progress = progress;
    options->progress_context = context;
}

void hr_options_destroy(struct hr_options *options)
{
    const struct hr_option *option;
    for (size_t i = 0; options && (option = hr_option_at(i)); i++) {
        if (holds_text(option)) {
            free(*(char **)field_of(options, option));
        } else if (option->kind == HR_OPTION_LIST) {
            struct hr_text_list *list = field_of(options, option);
            for (size_t item = 0; item < list->count; item++)
                free(list->items[item]);
            free(list->items);
        }
    }
    if (options)
        hr_key_callback_release(options->credentials);
    free(options);
}
