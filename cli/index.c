#include <stdio.h>

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/content.h"
#include "cli/progress.h"
#include "cli/wording.h"

struct indexing {
    struct progress progress;
    uint64_t total_bytes;
};

static bool note_progress(void *context, const struct hr_progress_info *progress)
{
    struct indexing *indexing = context;
    indexing->total_bytes = progress->total_bytes;
    return progress_of_opening(&indexing->progress, progress);
}

static int build_index(const struct arguments *arguments)
{
    struct hr_options *options;
    const char *const presets[] = {"include_held_out", "true",
                                   text_kind_of(arguments) == TEXT_CSV ? "format" : NULL, "csv",
                                   NULL};
    int exit_status = arguments_to_options(arguments, presets, NULL, &options);
    if (exit_status != EXIT_DONE)
        return exit_status;
    struct indexing indexing = {.progress = progress_start("indexing")};
    hr_options_set_progress(options, note_progress, &indexing);
    catch_interrupts();

    /* The count takes every shard, and other ranks may still be at theirs. */
    bool is_share = argument_text(arguments, "rank") || argument_text(arguments, "world_size");
    struct hr_error error;
    uint64_t records = 0;
    enum hr_status status = hr_index_build(options, &error);
    if (status == HR_OK && !is_share)
        status = hr_epoch_length(options, &records, NULL, &error);
    hr_options_destroy(options);
    status_line_clear();
    if (status != HR_OK)
        return fail_with(&error);
    if (is_share)
        printf("Indexed this rank's share: %s\n", format_size(indexing.total_bytes).text);
    else
        printf("Indexed %s in %s\n", format_count(records, "record").text,
               format_size(indexing.total_bytes).text);
    return EXIT_DONE;
}

const struct command index_command = {
    .name = "index",
    .operands = "FILES...",
    .summary = "Count and locate the records ahead of need",
    .description = "Build the index that several ranks, resuming and the blocks and full shuffles "
                   "need, which the first such run would build otherwise. Shards whose index is "
                   "current are not read again. With --rank, each rank indexes its share of the "
                   "shards, so all must see the same --index-dir.",
    .example = "headrace index data --rank auto --index-dir /shared/index",
    .flags = (const struct hr_option_info[]){{0}},
    .options = (const char *const[]){"source", FORMAT_OPTIONS, "compression", "rank", "world_size",
                                     "on_error", "threads", "io_engine", "direct", "memory_limit",
                                     "index_dir", "index_limit", "index_output", "remote_timeout",
                                     CACHE_OPTIONS, KEY_OPTIONS, NULL},
    .main = build_index,
};
