/*
 * Decode records of a format of our own, and add a column to each batch. Then read the same records
 * with a map, which can make several records of one, or none.
 *
 *     cc stages.c $(pkg-config --cflags --libs headrace) -o stages
 *     ./stages readings.tfrecord
 *
 * It writes that file first. A record is a sensor's name, a colon, and big-endian 16-bit samples.
 */
#include <headrace.h>
#include <stdio.h>
#include <string.h>

static enum hr_status decode(void *context, struct hr_bytes record, struct hr_random *random,
                             struct hr_fields *fields, struct hr_error *error)
{
    (void)context, (void)random;
    const uint8_t *colon = memchr(record.data, ':', record.size);
    if (!colon) {
        snprintf(error->message, sizeof error->message, "no colon follows the sensor's name");
        return HR_DAMAGED;
    }
    struct hr_bytes name = {record.data, (size_t)(colon - record.data)};
    struct hr_tensor sensor = {HR_BYTES, 0, NULL, &name};
    int64_t count = (int64_t)(record.size - name.size - 1) / 2;
    struct hr_tensor samples = {HR_UINT16, 1, &count, NULL};

    enum hr_status status = hr_fields_put(fields, "sensor", &sensor, error);
    if (status == HR_OK)
        status = hr_fields_reserve(fields, "samples", &samples, error);
    for (int64_t i = 0; status == HR_OK && i < count; i++)
        ((uint16_t *)samples.data)[i] = (uint16_t)(colon[1 + 2 * i] << 8 | colon[2 + 2 * i]);
    return status;
}

/* Cuts a reading into windows of two samples. One that is shorter gives no record. */
static enum hr_status cut_windows(void *context, const struct hr_record_info *record,
                                  struct hr_random *random, struct hr_fields *fields,
                                  struct hr_error *error)
{
    (void)context, (void)random;
    const uint8_t *end = record->bytes.data + record->bytes.size;
    const uint8_t *colon = memchr(record->bytes.data, ':', record->bytes.size);
    enum hr_status status = HR_OK;
    for (const uint8_t *at = colon ? colon + 1 : end; status == HR_OK && end - at >= 4; at += 4) {
        int32_t window[] = {at[0] << 8 | at[1], at[2] << 8 | at[3]};
        struct hr_tensor samples = {HR_INT32, 1, &(int64_t){2}, window};
        status = hr_fields_begin(fields, error);
        if (status == HR_OK)
            status = hr_fields_put(fields, "samples", &samples, error);
    }
    return status;
}

static enum hr_status add_peaks(void *context, struct hr_batch *batch, struct hr_random *random,
                                struct hr_error *error)
{
    (void)context, (void)random;
    const struct hr_tensor *samples = &hr_batch_column(batch, "samples")->values;
    struct hr_tensor peaks = {HR_INT32, 1, samples->shape, NULL};
    enum hr_status status = hr_batch_add_column(batch, "peak", &peaks, error);
    for (int64_t i = 0; status == HR_OK && i < samples->shape[0] * samples->shape[1]; i++) {
        int32_t sample = ((const int32_t *)samples->data)[i];
        int32_t *peak = (int32_t *)peaks.data + i / samples->shape[1];
        if (sample > *peak)
            *peak = sample;
    }
    return status;
}

static enum hr_status write_readings(const char *path, struct hr_error *error)
{
    static const struct {
        const char *bytes;
        size_t size;
    } records[] = {{"weir:\0\1\0\11", 9},
                   {"gate:\0\7", 7},
                   {"wheel:\0\2\1\54\0\3\0\4", 14},
                   {"weir:\0\6\0\5", 9}};
    struct hr_writer *writer = NULL;
    enum hr_status status = hr_writer_open(path, NULL, &writer, error);
    for (size_t i = 0; status == HR_OK && i < sizeof records / sizeof *records; i++)
        status = hr_writer_write(writer, records[i].bytes, records[i].size, error);
    if (status == HR_OK)
        status = hr_writer_commit(writer, error);
    hr_writer_destroy(writer);
    return status;
}

static enum hr_status open_readings(const char *path, struct hr_pipeline **pipeline,
                                    struct hr_error *error)
{
    struct hr_options *options = NULL;
    bool failed = hr_options_create(&options, error) ||
                  hr_options_set(options, "files", path, error) ||
                  hr_options_set(options, "feature", "sensor:int32,hash=1000", error) ||
                  hr_options_set(options, "feature", "samples:int32[-1]", error) ||
                  hr_options_set(options, "batch_size", "3", error) ||
                  hr_options_set_decoder(options, decode, NULL, error) ||
                  hr_options_add_transform(options, add_peaks, NULL, error) ||
                  hr_pipeline_open(options, pipeline, error);
    hr_options_destroy(options);
    return failed ? error->status : HR_OK;
}

static enum hr_status open_windows(const char *path, struct hr_pipeline **pipeline,
                                   struct hr_error *error)
{
    struct hr_options *options = NULL;
    bool failed = hr_options_create(&options, error) ||
                  hr_options_set(options, "files", path, error) ||
                  hr_options_set(options, "feature", "samples:int32[2]", error) ||
                  hr_options_set_map(options, cut_windows, NULL, error) ||
                  hr_options_add_transform(options, add_peaks, NULL, error) ||
                  hr_pipeline_open(options, pipeline, error);
    hr_options_destroy(options);
    return failed ? error->status : HR_OK;
}

static void print_batch(const struct hr_batch *batch)
{
    const int64_t *shape = hr_batch_column(batch, "samples")->values.shape;
    const int32_t *peaks = hr_batch_column(batch, "peak")->values.data;
    printf("step %d: %d rows of up to %d samples, peaks", (int)hr_batch_info(batch)->step,
           (int)shape[0], (int)shape[1]);
    for (int64_t row = 0; row < shape[0]; row++)
        printf(" %d", (int)peaks[row]);
    printf("\n");
}

static enum hr_status print_and_close(struct hr_pipeline *pipeline, struct hr_error *error)
{
    struct hr_batch *batch;
    enum hr_status status;
    while ((status = hr_pipeline_next(pipeline, HR_WAIT_FOREVER, &batch, error)) == HR_OK) {
        print_batch(batch);
        hr_batch_release(batch);
    }
    hr_pipeline_close(pipeline);
    return status == HR_END ? HR_OK : status;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s FILE_TO_WRITE\n", argv[0]);
        return 2;
    }
    struct hr_error error;
    struct hr_pipeline *pipeline = NULL;
    bool failed = write_readings(argv[1], &error) || open_readings(argv[1], &pipeline, &error) ||
                  print_and_close(pipeline, &error) || open_windows(argv[1], &pipeline, &error) ||
                  print_and_close(pipeline, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    return failed;
}
