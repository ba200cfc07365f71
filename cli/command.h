/* The commands. Each is one file and one row of the table in command.c. */
#ifndef HR_CLI_COMMAND_H
#define HR_CLI_COMMAND_H

#include <headrace.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The options that say what a shard's records are. Every command that reads any takes them. */
#define FORMAT_OPTIONS                                                                             \
    "format", "keep_blank_lines", "token_type", "sequence_length", "overlap", "split_at_token",    \
        "header", "delimiter", "quoting", "skip_lines", "encoding", "decimal"

/* The options that say who reads a bucket. */
#define KEY_OPTIONS "aws_profile", "aws_region", "requester_pays"

/* verify does not take these, since it is to check what the server has. */
#define CACHE_OPTIONS "cache_dir", "cache_limit"

/* The options that leave records out. Only a pipeline acts on them. */
#define FILTER_OPTIONS "where", "subset"

struct arguments;

struct command {
    const char *name;
    const char *operands; /* As the usage line shows them. */
    const char *summary;
    const char *description;
    const char *example;
    const struct hr_option_info *flags; /* Its own, ended by a row with no name. */
    const char *const *options;         /* The pipeline's options that it takes, ended by NULL. */
    bool takes_every_option;            /* Every one that acts on a pipeline. */

    /* If set: for a flag of a like program that this one lacks, what to tell the user; else NULL.
     */
    const char *(*explain_foreign)(const char *name);

    /* Returns the exit status, having explained any failure. */
    int (*main)(const struct arguments *arguments);
};

extern const struct command run_command;
extern const struct command inspect_command;
extern const struct command cat_command;
extern const struct command verify_command;
extern const struct command index_command;
extern const struct command generate_command;
extern const struct command convert_command;
extern const struct command bench_command; /* In perf/harness, which builds on this folder. */

/* Ended by NULL. */
extern const struct command *const commands[];

/* What help and the manual say about every command. */
extern const char program_summary[];
extern const char flag_syntax[];
extern const char exit_statuses[];

/* Everything that the command takes: its own flags, then options. NULL past the last. */
const struct hr_option_info *command_flag(const struct command *command, size_t index);

size_t command_own_flag_count(const struct command *command);

/* A flag as users type it, such as "--batch-size". Use it as flag_spelling(flag).text. */
struct flag_text {
    char text[128];
};

struct flag_text flag_spelling(const struct hr_option_info *flag);

/* The same with its value, such as "--batch-size N". */
struct flag_text flag_synopsis(const struct hr_option_info *flag);

/* The default, where it tells the reader something; else NULL. */
const char *flag_shown_default(const struct hr_option_info *flag);

#endif
