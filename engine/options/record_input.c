/* TensorFlow's RecordInput, as a set of options. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"
#include "engine/options/options.h"

struct number_text {
    char text[24];
};

static struct number_text spell(int64_t number)
{
    struct number_text spelled;
    (void)snprintf(spelled.text, sizeof spelled.text, "%" PRId64, number);
    return spelled;
}

static enum hr_status set_options(const struct hr_record_input *input, struct hr_options *options,
                                  struct hr_error *error)
{
    double ratio = input->file_shuffle_shift_ratio;
    if (!(ratio >= 0 && ratio < 1))
        return hr_fail(error, HR_INVALID,
                       "file_shuffle_shift_ratio is %g, but must be at least 0 and below 1", ratio);
    options->file_shift_ratio = ratio;

    struct number_text numbers[] = {spell(input->file_random_seed), spell(input->file_buffer_size),
                                    spell(input->file_parallelism), spell(input->batch_size)};
    const char *const settings[][2] = {
        {"file_pattern", input->file_pattern},
        {"file_random_seed", numbers[0].text},
        {"file_buffer_size", numbers[1].text},
        {"file_parallelism", numbers[2].text},
        {"batch_size", numbers[3].text},
        {"compression_type", input->compression_type ? input->compression_type : ""},
        {"shuffle", "stream"},
        {"epochs", "0"},
        {"span_epochs", "true"},
    };
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < HR_COUNT_OF(settings); i++)
        status = hr_options_set(options, settings[i][0], settings[i][1], error);
    return status;
}

enum hr_status hr_record_input_open(const struct hr_record_input *input,
                                    struct hr_pipeline **pipeline, struct hr_error *error)
{
    if (pipeline)
        *pipeline = NULL;
    if (!input || input->size < sizeof *input)
        return hr_fail(error, HR_INVALID, "start the attributes from HR_RECORD_INPUT_DEFAULTS");
    if (!input->file_pattern)
        return hr_fail(error, HR_INVALID, "file_pattern is not set");
    struct hr_options *options;
    enum hr_status status = hr_options_create(&options, error);
    if (status == HR_OK)
        status = set_options(input, options, error);
    if (status == HR_OK)
        status = hr_pipeline_open(options, pipeline, error);
    hr_options_destroy(options);
    return status;
}
