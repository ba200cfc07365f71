#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/wording.h"

static int print_program_help(void)
{
    printf("headrace: %s\n\nUsage: headrace COMMAND [ARGUMENTS...]\n\n", program_summary);
    for (const struct command *const *command = commands; *command; command++)
        printf("  %-10s%s\n", (*command)->name, (*command)->summary);
    printf("\nStart with 'headrace inspect FILES...', which prints the line that reads them.\n"
           "'headrace COMMAND --help' describes a command; 'headrace --version' the version.\n\n");
    print_wrapped(0, exit_statuses);
    return EXIT_DONE;
}

static int print_command_help(const struct command *command)
{
    printf("Usage: headrace %s %s [FLAGS...]\n\n", command->name, command->operands);
    print_wrapped(0, command->description);
    printf("\nExample:\n  %s\n", command->example);
    const char *heading = "";
    const struct hr_option_info *flag;
    for (size_t i = 0; (flag = command_flag(command, i)); i++) {
        const char *group = flag->group ? flag->group : "Flags";
        if (strcmp(group, heading) != 0)
            printf("\n%s:\n", group);
        heading = group;
        printf("  %s", flag_synopsis(flag).text);
        if (flag_shown_default(flag))
            printf("  (default: %s)", flag_shown_default(flag));
        printf("%s\n", flag->repeatable ? "  (repeatable)" : "");
        print_wrapped(6, flag->help);
    }
    putchar('\n');
    print_wrapped(0, flag_syntax);
    return EXIT_DONE;
}

/* Explains it if there is none. */
static const struct command *find_command(const char *name)
{
    struct guess guess = {.typed = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        guess_consider(&guess, (*command)->name);
    }
    if (guess.best)
        say("there is no command '%s'; did you mean '%s'?", name, guess.best);
    else
        say("there is no command '%s'; see 'headrace --help'", name);
    return NULL;
}

static int dispatch(int word_count, char **words)
{
    if (word_count < 1)
        return fail(EXIT_USAGE, "a command is needed; see 'headrace --help'");
    if (strcmp(words[0], "--version") == 0) {
        printf("headrace %s\n", hr_version());
        return EXIT_DONE;
    }
    bool is_help =
        !strcmp(words[0], "help") || !strcmp(words[0], "--help") || !strcmp(words[0], "-h");
    if (is_help && word_count == 1)
        return print_program_help();
    const struct command *command = find_command(words[is_help ? 1 : 0]);
    if (!command)
        return EXIT_USAGE;
    if (is_help)
        return print_command_help(command);

    struct arguments arguments;
    int status = arguments_parse(&arguments, command, word_count - 1, words + 1);
    if (status == EXIT_DONE)
        status = arguments.wants_help ? print_command_help(command) : command->main(&arguments);
    arguments_free(&arguments);
    return status;
}

int main(int argc, char **argv)
{
    console_start();
    return console_finish(dispatch(argc - 1, argv + 1));
}
