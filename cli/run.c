#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/consumer.h"
#include "cli/json.h"
#include "cli/state.h"
#include "cli/summary.h"

enum { SLEEP_MS_MAX = 24 * 60 * 60 * 1000 };

static void print_batch(const struct hr_batch_info *batch)
{
    struct json_group object = json_open_object();
    for (size_t i = 0; i < batch->column_count; i++) {
        json_key(&object, batch->columns[i].name);
        json_column(&batch->columns[i]);
    }
    json_close(&object);
    putchar('\n');
}

/* Returns when the last batch came, or 0 if none did. */
static uint64_t consume(struct consumer *consumer, bool prints, uint64_t sleep_ms)
{
    uint64_t last_batch_ns = 0;
    const struct hr_batch_info *batch;
    while ((batch = consumer_next(consumer))) {
        last_batch_ns = now_ns();
        if (prints) {
            print_batch(batch);
            if (!output_is_open())
                break;
        }
        if (sleep_ms)
            sleep_ns(sleep_ms * NS_PER_MILLISECOND);
    }
    status_line_clear();
    return last_batch_ns;
}

static void summarize(const struct arguments *arguments, const struct consumer *consumer,
                      uint64_t elapsed_ns)
{
    struct summary summary = {
        .pipeline = consumer->pipeline,
        .stats = consumer_stats(consumer),
        .elapsed_ns = elapsed_ns,
        .interrupted = consumer->status == HR_CANCELLED,
    };
    summary.columns = hr_pipeline_columns(consumer->pipeline, &summary.column_count);
    if (argument_is_true(arguments, "print"))
        summary_say_losses(&summary.stats);
    else if (argument_is_true(arguments, "json"))
        summary_print_json(&summary);
    else
        summary_print(&summary);
}

static int run(const struct arguments *arguments)
{
    bool prints = argument_is_true(arguments, "print");
    if (prints && argument_is_true(arguments, "json"))
        return fail(EXIT_USAGE, "--print and --json both take standard output; choose one");
    uint64_t sleep_ms = 0;
    int status = argument_number(arguments, "sleep_ms", 0, SLEEP_MS_MAX, &sleep_ms);
    if (status != EXIT_DONE)
        return status;

    const char *resume_path = argument_text(arguments, "resume");
    const char *state_path = argument_text(arguments, "save_state");
    if (state_path && state_check_replaceable(state_path) != EXIT_DONE)
        return EXIT_USAGE;
    char *position = NULL;
    if (resume_path && state_load(resume_path, &position) != EXIT_DONE) {
        free(position);
        return EXIT_FAILED;
    }

    const char *const resuming[] = {"resume", position, NULL};
    struct consumer consumer = {.presets = resume_path ? resuming : NULL};
    if (!prints || !isatty(STDOUT_FILENO))
        consumer.progress = progress_start("reading");
    catch_interrupts();
    uint64_t start_ns = now_ns();
    status = consumer_open(&consumer, arguments);
    free(position);
    if (status == EXIT_DONE) {
        uint64_t end_ns = consume(&consumer, prints, sleep_ms);
        status = consumer_exit_status(&consumer);
        if (status == EXIT_DONE && consumer.pipeline)
            summarize(arguments, &consumer, (end_ns ? end_ns : now_ns()) - start_ns);
    }
    if (state_path && consumer.pipeline && state_save(state_path, consumer.pipeline) != EXIT_DONE)
        status = EXIT_FAILED;
    consumer_close(&consumer);
    return status;
}

static const struct hr_option_info flags[] = {
    {.name = "json", .help = "Print the summary as one JSON object."},
    {.name = "print",
     .help = "Instead of a summary, print one JSON object a batch: each column's name and its "
             "values as nested lists, with bytes in base64."},
    {.name = "save_state",
     .value_name = "FILE",
     .help = "When the run ends, however it does, write its position there for --resume."},
    {.name = "sleep_ms",
     .value_name = "N",
     .default_value = "0",
     .help = "Hold each batch for this many milliseconds, as a training step would."},
    {0},
};

const struct command run_command = {
    .name = "run",
    .operands = "FILES...",
    .summary = "Run a pipeline and say how fast it went, and why",
    .description = "Run a pipeline and take its batches as fast as they come. The summary gives "
                   "the rate, the time of each stage, what was left out and what bound the run. "
                   "Ctrl-C ends the run early, with its summary.",
    .example = "headrace run data --feature 'input_ids:int64[-1]' --batch-size 256",
    .flags = flags,
    .takes_every_option = true,
    .main = run,
};
