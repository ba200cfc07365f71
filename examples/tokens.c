/*
 * Read shuffled, padded batches of token ids, and print the rate.
 *
 *     cc tokens.c $(pkg-config --cflags --libs headrace) -o tokens
 *     headrace generate data --kind tokens
 *     ./tokens data
 */
#include <headrace.h>
#include <inttypes.h>
#include <stdio.h>

static enum hr_status open_pipeline(const char *files, struct hr_pipeline **pipeline,
                                    struct hr_error *error)
{
    const char *settings[][2] = {
        {"files", files},
        {"feature", "id:int64"},
        {"feature", "label:int64[1],squeeze"},
        {"feature", "input_ids:int64[-1]"},
        {"batch_size", "256"},
        {"drop_remainder", "true"},
        {"shuffle", "stream"},
        {"seed", "1"},
    };
    struct hr_options *options = NULL;
    enum hr_status status = hr_options_create(&options, error);
    for (size_t i = 0; status == HR_OK && i < sizeof settings / sizeof *settings; i++)
        status = hr_options_set(options, settings[i][0], settings[i][1], error);
    if (status == HR_OK)
        status = hr_pipeline_open(options, pipeline, error);
    hr_options_destroy(options);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILES\n", argv[0]);
        return 2;
    }
    struct hr_pipeline *pipeline = NULL;
    struct hr_batch *batch;
    struct hr_error error;
    int64_t longest = 0;

    enum hr_status status = open_pipeline(argv[1], &pipeline, &error);
    while (status == HR_OK &&
           (status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, &error)) == HR_OK) {
        /* A training step would use ids->data here: shape[0] rows of shape[1] int64 values. */
        const struct hr_tensor *ids = &hr_batch_column(batch, "input_ids")->values;
        if (ids->shape[1] > longest)
            longest = ids->shape[1];
        hr_batch_release(batch);
    }

    if (status == HR_END) {
        struct hr_stats stats = {.size = sizeof stats};
        hr_pipeline_stats(pipeline, &stats);
        printf("%" PRIu64 " records of up to %" PRId64 " ids: %.0f records/s\n", stats.records,
               longest, (double)stats.records * 1e9 / (double)stats.elapsed_ns);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    hr_pipeline_close(pipeline);
    return status == HR_END ? 0 : 1;
}
