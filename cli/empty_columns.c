#include "cli/empty_columns.h"

#include <stdlib.h>
#include <string.h>

#include "cli/console.h"
#include "cli/wording.h"

enum { SAMPLED_RECORDS = 32 };

void empty_columns_note(struct empty_columns *empty, const struct hr_batch_info *batch)
{
    if (!empty->had_values)
        empty->had_values = calloc(batch->column_count, sizeof *empty->had_values);
    for (size_t i = 0; empty->had_values && i < batch->column_count; i++) {
        const struct hr_tensor *values = &batch->columns[i].values;
        uint32_t axis = 0;
        while (axis < values->rank && values->shape[axis] > 0)
            axis++;
        empty->had_values[i] |= axis == values->rank;
    }
}

/* NULL if the data cannot be sampled, which is no failure of the run. */
static struct hr_report *sample(const struct arguments *arguments)
{
    struct hr_options *options;
    struct hr_report *report = NULL;
    if (arguments_to_options(arguments, NULL, NULL, &options) == EXIT_DONE &&
        hr_inspect(options, SAMPLED_RECORDS, &report, NULL) != HR_OK)
        report = NULL;
    hr_options_destroy(options);
    return report;
}

static void warn_unless_stored(const char *name, const struct hr_report *report)
{
    struct guess guess = {.typed = name};
    for (size_t i = 0; report && i < report->feature_count; i++) {
        if (strcmp(report->features[i]->name, name) == 0)
            return;
        guess_consider(&guess, report->features[i]->name);
    }
    if (guess.best)
        say("the column %s was empty in every row; did you mean %s?", name, guess.best);
    else
        say("the column %s was empty in every row; 'headrace inspect' lists the stored features",
            name);
}

void empty_columns_warn(const struct empty_columns *empty, const struct hr_pipeline *pipeline,
                        const struct arguments *arguments)
{
    size_t count;
    const struct hr_column *columns = hr_pipeline_columns(pipeline, &count);
    struct hr_report *report = NULL;
    bool is_sampled = false;
    for (size_t i = 0; empty->had_values && i < count; i++) {
        if (empty->had_values[i])
            continue;
        if (!is_sampled)
            report = sample(arguments);
        is_sampled = true;
        warn_unless_stored(columns[i].name, report);
    }
    hr_report_destroy(report);
}

void empty_columns_free(struct empty_columns *empty)
{
    free(empty->had_values);
}
