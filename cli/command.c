#include "cli/command.h"

#include <stdio.h>
#include <string.h>

const struct command *const commands[] = {
    &run_command,     &inspect_command, &cat_command,
    &verify_command,  &index_command,   &generate_command,
    &convert_command, &bench_command,   NULL,
};

const char program_summary[] = "shuffled, parsed, padded batches from the shards you already have";

const char flag_syntax[] =
    "A value follows its flag after a space or '='. A flag that shows no value is turned on by "
    "its name, and off with '=false'. Everything after '--' is an operand.";

const char exit_statuses[] =
    "Data goes to standard output and messages to standard error. The exit status is 0 when "
    "done, 1 for bad data or a failed read or write, and 2 for bad usage.";

static bool takes_option(const struct command *command, const char *name)
{
    for (const char *const *taken = command->options; taken && *taken; taken++)
        if (strcmp(*taken, name) == 0)
            return true;
    return command->takes_every_option && strcmp(name, "index_output") != 0;
}

size_t command_own_flag_count(const struct command *command)
{
    size_t count = 0;
    while (command->flags && command->flags[count].name)
        count++;
    return count;
}

const struct hr_option_info *command_flag(const struct command *command, size_t index)
{
    size_t position = command_own_flag_count(command);
    if (index < position)
        return &command->flags[index];
    const struct hr_option_info *option;
    for (size_t i = 0; (option = hr_option_info(i)); i++)
        if (takes_option(command, option->name) && position++ == index)
            break;
    return option;
}

struct flag_text flag_spelling(const struct hr_option_info *flag)
{
    struct flag_text spelling;
    (void)snprintf(spelling.text, sizeof spelling.text, "--%s", flag->name);
    for (char *letter = spelling.text; *letter; letter++)
        if (*letter == '_')
            *letter = '-';
    return spelling;
}

struct flag_text flag_synopsis(const struct hr_option_info *flag)
{
    struct flag_text synopsis = flag_spelling(flag);
    size_t used = strlen(synopsis.text);
    if (flag->value_name)
        (void)snprintf(synopsis.text + used, sizeof synopsis.text - used, " %s", flag->value_name);
    return synopsis;
}

const char *flag_shown_default(const struct hr_option_info *flag)
{
    bool is_off = !flag->value_name && flag->default_value && !strcmp(flag->default_value, "false");
    return is_off ? NULL : flag->default_value;
}
