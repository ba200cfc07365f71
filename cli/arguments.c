#include "cli/arguments.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/progress.h"
#include "cli/wording.h"

bool read_truth(const char *text, bool *truth)
{
    static const char *const words[][4] = {{"false", "0", "no", "off"}, {"true", "1", "yes", "on"}};
    for (size_t i = 0; i < COUNT_OF(words[0]); i++) {
        *truth = strcasecmp(text, words[true][i]) == 0;
        if (*truth || strcasecmp(text, words[false][i]) == 0)
            return true;
    }
    return false;
}

bool read_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    char *unit;
    double value = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (prefix) {
        unit++;
        value *= pow(strcasecmp(unit, "b") == 0 ? 1000 : 1024, (double)(prefix - prefixes + 1));
    }
    if (!isdigit((unsigned char)*text) || value >= 0x1p64)
        return false;
    *bytes = (uint64_t)value;
    return !*unit || strcasecmp(unit, "b") == 0 || (prefix && strcasecmp(unit, "ib") == 0);
}

bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most)
        return false;
    *number = value;
    return true;
}

static bool spells(const char *typed, const char *name)
{
    size_t same = 0;
    while (typed[same] && (typed[same] == '-' ? '_' : typed[same]) == name[same])
        same++;
    return !typed[same] && !name[same];
}

static bool find_flag(const struct command *command, const char *name, struct setting *setting)
{
    const struct hr_option_info *flag;
    for (size_t i = 0; (flag = command_flag(command, i)); i++) {
        if (spells(name, flag->name) || (flag->alias && spells(name, flag->alias))) {
            setting->flag = flag;
            setting->is_option = i >= command_own_flag_count(command);
            return true;
        }
    }
    return false;
}

static int fail_unknown_flag(const struct command *command, const char *word, const char *name)
{
    int size = (int)strcspn(word, "=");
    const char *explanation = command->explain_foreign ? command->explain_foreign(name) : NULL;
    if (explanation)
        return fail(EXIT_USAGE, "%.*s %s", size, word, explanation);
    struct guess guess = {.typed = name};
    const struct hr_option_info *flag;
    for (size_t i = 0; (flag = command_flag(command, i)); i++)
        guess_consider(&guess, flag->name);
    guess_consider(&guess, "help");
    if (guess.best)
        return fail(EXIT_USAGE, "%s has no flag %.*s; did you mean %s?", command->name, size, word,
                    flag_spelling(&(struct hr_option_info){.name = guess.best}).text);
    return fail(EXIT_USAGE, "%s has no flag %.*s; see 'headrace %s --help'", command->name, size,
                word, command->name);
}

/* Take the flag at words[*position], and the next word too if that is its value. */
static int parse_flag(struct arguments *arguments, int word_count, char **words, int *position)
{
    const char *word = words[*position];
    const char *start = word + strspn(word, "-");
    const char *equals = strchr(word, '=');
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);

    struct setting setting = {.value = equals ? equals + 1 : "true"};
    if (start != word + 2 || !find_flag(arguments->command, name, &setting))
        return fail_unknown_flag(arguments->command, word, name);
    if (setting.flag->value_name && !equals) {
        if (++*position == word_count || strncmp(words[*position], "--", 2) == 0)
            return fail(EXIT_USAGE, "%s needs a value, as in %s", word,
                        flag_synopsis(setting.flag).text);
        setting.value = words[*position];
    }
    const char *next = *position + 1 < word_count ? words[*position + 1] : "";
    if (!setting.flag->value_name && !equals && access(next, F_OK) != 0 &&
        (strcasecmp(next, "true") == 0 || strcasecmp(next, "false") == 0))
        return fail(EXIT_USAGE, "%s takes a value only after '=', as in %s=%s", word, word, next);
    bool truth;
    if (!setting.is_option && !setting.flag->value_name && !read_truth(setting.value, &truth))
        return fail(EXIT_USAGE, "--%s is true or false, not '%s'", name, setting.value);
    arguments->settings[arguments->setting_count++] = setting;
    return EXIT_DONE;
}

static bool asks_for_help(int word_count, char **words)
{
    for (int i = 0; i < word_count && strcmp(words[i], "--") != 0; i++)
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0)
            return true;
    return false;
}

static bool names_data(const struct arguments *arguments)
{
    static const char *const flags[] = {"files", "source", "filename", "generate"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (argument_text(arguments, flags[i]))
            return true;
    return arguments->operand_count > 0;
}

int arguments_parse(struct arguments *arguments, const struct command *command, int word_count,
                    char **words)
{
    *arguments = (struct arguments){
        .command = command,
        .wants_help = asks_for_help(word_count, words),
        .operands = calloc((size_t)word_count + 1, sizeof *arguments->operands),
        .settings = calloc((size_t)word_count + 1, sizeof *arguments->settings),
    };
    if (!arguments->operands || !arguments->settings)
        return fail_out_of_memory();
    if (arguments->wants_help)
        return EXIT_DONE;

    bool flags_have_ended = false;
    for (int i = 0; i < word_count; i++) {
        if (flags_have_ended || words[i][0] != '-' || words[i][1] == '\0') {
            arguments->operands[arguments->operand_count++] = words[i];
        } else if (strcmp(words[i], "--") == 0) {
            flags_have_ended = true;
        } else {
            int status = parse_flag(arguments, word_count, words, &i);
            if (status != EXIT_DONE)
                return status;
        }
    }
    if (!names_data(arguments))
        return fail(EXIT_USAGE, "%s needs %s, as in: %s", command->name, command->operands,
                    command->example);
    return EXIT_DONE;
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->operands);
    free(arguments->settings);
}

const char *argument_text(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->setting_count; i-- > 0;)
        if (strcmp(arguments->settings[i].flag->name, name) == 0)
            return arguments->settings[i].value;
    struct setting setting;
    return find_flag(arguments->command, name, &setting) ? setting.flag->default_value : NULL;
}

const struct hr_option_info *argument_given(const struct arguments *arguments,
                                            const char *const *names)
{
    for (size_t i = 0; i < arguments->setting_count; i++)
        for (const char *const *name = names; *name; name++)
            if (strcmp(arguments->settings[i].flag->name, *name) == 0)
                return arguments->settings[i].flag;
    return NULL;
}

bool argument_is_true(const struct arguments *arguments, const char *name)
{
    const char *text = argument_text(arguments, name);
    bool truth;
    return text && read_truth(text, &truth) && truth;
}

int argument_number(const struct arguments *arguments, const char *name, uint64_t least,
                    uint64_t most, uint64_t *number)
{
    const char *text = argument_text(arguments, name);
    if (!text || read_number(text, least, most, number))
        return EXIT_DONE;
    return fail(EXIT_USAGE, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                flag_spelling(&(struct hr_option_info){.name = name}).text, least, most, text);
}

/* Of the first report. A command opens its inputs again and again, and must see the same ones. */
static char *revisions;

enum hr_status arguments_set_options(const struct arguments *arguments, const char *const *presets,
                                     const char *only_shard, struct hr_options *options,
                                     struct hr_error *error)
{
    const char *const *files = only_shard ? &only_shard : arguments->operands;
    size_t file_count = only_shard ? 1 : arguments->operand_count;
    enum hr_status status =
        revisions ? hr_options_set(options, "revisions", revisions, error) : HR_OK;
    for (size_t i = 0; status == HR_OK && i < file_count; i++)
        status = hr_options_set(options, "files", files[i], error);
    for (size_t i = 0; status == HR_OK && i < arguments->setting_count; i++) {
        const struct setting *setting = &arguments->settings[i];
        if (setting->is_option)
            status = hr_options_set(options, setting->flag->name, setting->value, error);
    }
    for (; status == HR_OK && presets && *presets; presets += 2)
        status = hr_options_set(options, presets[0], presets[1], error);
    return status;
}

int arguments_to_options(const struct arguments *arguments, const char *const *presets,
                         const char *only_shard, struct hr_options **options)
{
    struct hr_error error;
    *options = NULL;
    if (hr_options_create(options, &error) == HR_OK &&
        arguments_set_options(arguments, presets, only_shard, *options, &error) == HR_OK)
        return EXIT_DONE;
    hr_options_destroy(*options);
    *options = NULL;
    return fail_with(&error);
}

int arguments_inspect_shard(const struct arguments *arguments, const char *only_shard,
                            uint64_t records_max, struct hr_report **report)
{
    struct hr_options *options;
    struct hr_error error;
    *report = NULL;
    int status = arguments_to_options(arguments, NULL, only_shard, &options);
    struct progress no_bar = {0};
    hr_options_set_progress(options, progress_of_opening, &no_bar);
    if (status == EXIT_DONE && hr_inspect(options, records_max, report, &error) != HR_OK)
        status = fail_with(&error);
    hr_options_destroy(options);
    if (status == EXIT_DONE && !revisions && (*report)->revisions)
        revisions = strdup((*report)->revisions);
    return status;
}

int arguments_inspect(const struct arguments *arguments, uint64_t records_max,
                      struct hr_report **report)
{
    return arguments_inspect_shard(arguments, NULL, records_max, report);
}
