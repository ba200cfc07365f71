/* The words of a command line. Functions that return int return an exit status. */
#ifndef HR_CLI_ARGUMENTS_H
#define HR_CLI_ARGUMENTS_H

#include "cli/command.h"

struct setting {
    const struct hr_option_info *flag;
    const char *value;
    bool is_option; /* The pipeline's, not the command's own. */
};

/* The strings are borrowed from the words. */
struct arguments {
    const struct command *command;
    bool wants_help;
    const char **operands;
    size_t operand_count;
    struct setting *settings;
    size_t setting_count;
};

/* Call arguments_free() whether or not this succeeds. */
int arguments_parse(struct arguments *arguments, const struct command *command, int word_count,
                    char **words);
void arguments_free(struct arguments *arguments);

/* The value given last, or else the default, which may be NULL. */
const char *argument_text(const struct arguments *arguments, const char *name);

/* The first flag that was given and has one of these names, which end with NULL; else NULL. */
const struct hr_option_info *argument_given(const struct arguments *arguments,
                                            const char *const *names);

bool argument_is_true(const struct arguments *arguments, const char *name);

/* These two say whether all of the text is such a value, as the pipeline's options spell it. */
bool read_truth(const char *text, bool *truth);
bool read_size(const char *text, uint64_t *bytes);

/* The same for a whole number in a range. On failure *number stays as it is. */
bool read_number(const char *text, uint64_t least, uint64_t most, uint64_t *number);

/* A whole number in a range. Without a value or a default, *number stays as it is. */
int argument_number(const struct arguments *arguments, const char *name, uint64_t least,
                    uint64_t most, uint64_t *number);

/*
 * Make the pipeline's options: those given, and then presets, which is NULL or names and values
 * in turn, ended by NULL. They read only_shard if that is not NULL, and else the files given.
 */
int arguments_to_options(const struct arguments *arguments, const char *const *presets,
                         const char *only_shard, struct hr_options **options);

/* Describe the files given from at most records_max records, as hr_inspect() does. */
int arguments_inspect(const struct arguments *arguments, uint64_t records_max,
                      struct hr_report **report);
int arguments_inspect_shard(const struct arguments *arguments, const char *only_shard,
                            uint64_t records_max, struct hr_report **report);

/* What arguments_to_options() does to options that exist. It says nothing of a failure. */
enum hr_status arguments_set_options(const struct arguments *arguments, const char *const *presets,
                                     const char *only_shard, struct hr_options *options,
                                     struct hr_error *error);

#endif
