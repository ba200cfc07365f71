#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/console.h"
#include "cli/content.h"
#include "cli/progress.h"
#include "cli/to_format.h"
#include "cli/to_tokens.h"
#include "cli/wording.h"

static void say_skipped(void *context, const struct hr_error *skipped)
{
    (void)context;
    say("skipped: %s", skipped->message);
}

static void say_what_changed(const struct hr_conversion *conversion)
{
    if (conversion->made_utf8)
        say("text in UTF-16 or UTF-32 is now UTF-8, which can seek; its lines are the same");
    if (conversion->made_c_order)
        say("arrays in Fortran order are now in C order, which can seek; their values are the "
            "same");
    if (conversion->replaced_links)
        say("the links in samples are now copies of the files that they led to");
    if (conversion->kept_apart)
        say("joining the inputs would change their records, so each has shards of its own");
    if (conversion->needs_format_lines)
        say("warning: read the new shards with format=lines, since some start with a line that "
            "makes them look like another kind of file");
}

static int write_in_own_format(struct dataset *dataset, const char *const *paths,
                               const char *compression)
{
    const struct arguments *arguments = dataset->context;
    struct hr_options *options;
    int status = arguments_to_options(arguments, NULL, NULL, &options);
    if (status != EXIT_DONE)
        return status;
    struct progress progress = progress_start("converting");
    hr_options_set_progress(options, progress_of_opening, &progress);
    struct hr_conversion conversion = {.size = sizeof conversion,
                                       .paths = paths,
                                       .path_count = dataset->shard_count,
                                       .compression = compression,
                                       .reshards = argument_text(arguments, "shards") != NULL,
                                       .on_skipped = say_skipped};
    struct hr_error error;
    enum hr_status result = hr_convert_shards(options, &conversion, &error);
    hr_options_destroy(options);
    status_line_clear();
    if (result != HR_OK)
        return interrupted() ? EXIT_DONE : fail_with(&error);
    dataset->records = conversion.records;
    dataset->has_uncounted_records = conversion.has_uncut_tokens;
    say_what_changed(&conversion);
    return EXIT_DONE;
}

static bool lies_in(const char *path, const struct stat *folder)
{
    char copy[PATH_MAX];
    struct stat parent;
    (void)snprintf(copy, sizeof copy, "%s", path);
    return stat(dirname(copy), &parent) == 0 && parent.st_dev == folder->st_dev &&
           parent.st_ino == folder->st_ino;
}

static void say_what_is_left(const struct dataset *dataset)
{
    const struct hr_report *inputs = dataset->inputs;
    if (inputs->left_out_count)
        say("did not copy %s with no records, such as %s",
            format_count(inputs->left_out_count, "file").text, inputs->left_out[0]);
    struct stat folder;
    if (stat(dataset->folder, &folder) != 0)
        return;
    for (size_t i = 0; i < inputs->shard_count; i++) {
        if (lies_in(inputs->shards[i]->path, &folder)) {
            say("warning: %s holds inputs too, so reading all of it would give their records twice",
                dataset->folder);
            return;
        }
    }
}

static bool is_token_format(const char *output_format)
{
    return strcmp(output_format, "megatron") == 0 || strcmp(output_format, "npy") == 0;
}

static int convert_inputs(const struct arguments *arguments, const struct hr_report *inputs,
                          const char *output_format)
{
    bool keeps_format = strcmp(output_format, "same") == 0;
    if (keeps_format && is_stored_in_columns(inputs->format))
        return fail(EXIT_USAGE,
                    "Headrace reads %s as it is, but cannot write it; give --output-format jsonl "
                    "or --output-format tfrecord, or for its tokens megatron or npy",
                    inputs->format);
    /* The new shards are only numbered, so nothing would tell the kinds apart afterwards. */
    if (inputs->training_files && !argument_is_true(arguments, "include_held_out"))
        return fail(EXIT_USAGE,
                    "the input holds training data beside held-out data; convert each by itself, "
                    "starting with '%s', or give --include-held-out",
                    inputs->training_files);
    struct dataset dataset = {.folder = argument_text(arguments, "output"),
                              .shard_count =
                                  is_token_format(output_format) ? 1 : inputs->shard_count,
                              .inputs = inputs};
    int status = argument_number(arguments, "shards", 1, DATASET_SHARDS_MAX, &dataset.shard_count);
    if (status != EXIT_DONE)
        return status;
    if (dataset.shard_count > DATASET_SHARDS_MAX)
        return fail(EXIT_USAGE, "at most %d shards can be written; choose fewer with --shards",
                    DATASET_SHARDS_MAX);
    if (is_token_format(output_format)) {
        status = convert_to_tokens(dataset, arguments, strcmp(output_format, "megatron") == 0);
    } else if (!keeps_format) {
        dataset.holds_lines = strcmp(output_format, "jsonl") == 0;
        dataset.ending = dataset.holds_lines ? ".jsonl" : NULL;
        status = convert_to_format(dataset, arguments);
    } else {
        dataset.ending = dataset_ending(inputs);
        dataset.write_all = write_in_own_format;
        dataset.context = (void *)arguments;
        status = dataset_write(&dataset, arguments);
    }
    if (status == EXIT_DONE)
        say_what_is_left(&dataset);
    return status;
}

/* A flag that the output format has no use for must not pass in silence. */
static int check_flags(const struct arguments *arguments, const char *output_format)
{
    static const char *const of_tokens[] = {
        "tokenizer", "key", "end_of_document", "special_tokens", "add_special_tokens", NULL};
    static const char *const filters[] = {FILTER_OPTIONS, NULL};
    bool keeps_format = strcmp(output_format, "same") == 0;
    if (!keeps_format && !is_token_format(output_format) &&
        strcmp(output_format, "tfrecord") != 0 && strcmp(output_format, "jsonl") != 0)
        return fail(EXIT_USAGE,
                    "--output-format takes jsonl, megatron, npy, same or tfrecord, not '%s'; leave "
                    "it out to keep the format of the input",
                    output_format);
    const struct hr_option_info *flag = argument_given(arguments, of_tokens);
    if (flag && !is_token_format(output_format))
        return fail(EXIT_USAGE, "%s needs --output-format megatron or --output-format npy",
                    flag_spelling(flag).text);
    flag = argument_given(arguments, filters);
    if (flag && keeps_format)
        return fail(EXIT_USAGE,
                    "%s needs an --output-format, such as jsonl or tfrecord; without one, every "
                    "record is copied",
                    flag_spelling(flag).text);
    return EXIT_DONE;
}

static int convert(const struct arguments *arguments)
{
    if (!argument_text(arguments, "output"))
        return fail(EXIT_USAGE, "convert needs --output, as in: %s", convert_command.example);
    const char *output_format = argument_text(arguments, "output_format");
    struct hr_report *inputs = NULL;
    int status = check_flags(arguments, output_format);
    if (status == EXIT_DONE)
        status = arguments_inspect(arguments, 0, &inputs);
    if (status == EXIT_DONE)
        status = convert_inputs(arguments, inputs, output_format);
    hr_report_destroy(inputs);
    return status;
}

static const struct hr_option_info flags[] = {
    {.name = "output",
     .value_name = "FOLDER",
     .help = "Where the new shards go. Required; it is made if it is missing."},
    {.name = "shards",
     .value_name = "N",
     .help =
         "Share the records evenly among this many shards, which takes one more pass to count "
         "them. By default each input becomes one shard, but megatron and npy make one in all."},
    {.name = "output_format",
     .value_name = "same|tfrecord|jsonl|megatron|npy",
     .default_value = "same",
     .help = "With tfrecord, tar samples, tokens and the rows of tables become Examples with the "
             "features that cat shows, and each line becomes a record. With jsonl, the rows of "
             "tables become the lines that cat prints, and so do the elements of a JSON array. "
             "With megatron or npy, each record becomes a document of tokens. Parquet and Arrow "
             "cannot stay as they are."},
    {.name = "tokenizer",
     .value_name = "PATH",
     .help = "For megatron and npy: a tokenizer.json or its folder. Without it, the key must hold "
             "ids."},
    {.name = "key",
     .value_name = "KEY",
     .help = "For megatron and npy: where a record has its text or its ids. With a tokenizer it is "
             "text by default, or line in plain text. Without one it is input_ids, or tokens in "
             "token files."},
    {.name = "end_of_document",
     .value_name = "N|none",
     .help = "For megatron and npy: the token to put after each document. npy requires it."},
    {.name = "add_special_tokens",
     .default_value = "true",
     .help = "Add the tokens that the tokenizer puts around a text, such as the beginning of a "
             "sequence."},
    {.name = "special_tokens",
     .value_name = "text|match",
     .default_value = "text",
     .help = "Whether special tokens that a document spells out stay text, or get their own ids."},
    DATASET_COMPRESSION_FLAG,
    DATASET_OVERWRITE_FLAG,
    {0},
};

const struct command convert_command = {
    .name = "convert",
    .operands = "FILES...",
    .summary = "Recompress, reshard or tokenize a dataset, keeping its order",
    .description =
        "Copy every record, in order, into new shards of the same format. With "
        "--compression zstd they can seek, which the block shuffle needs. With --tokenizer and "
        "--output-format megatron or npy, write the tokens of their text instead. The input is "
        "never replaced, and the new shards appear only once all of them are whole.",
    .example = "headrace convert data --output packed --compression zstd --shards 16",
    .flags = flags,
    .options = (const char *const[]){"include_held_out", FORMAT_OPTIONS, FILTER_OPTIONS,
                                     "batch_size", "record_size_limit", "threads", "io_engine",
                                     "memory_limit", "on_error", "skip_limit", "remote_timeout",
                                     CACHE_OPTIONS, KEY_OPTIONS, NULL},
    .main = convert,
};
