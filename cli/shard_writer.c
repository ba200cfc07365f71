#include "cli/shard_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/console.h"

static int fail_to_write(const struct shard_writer *writer)
{
    return fail(EXIT_FAILED, "cannot write %s: %s", writer->path, strerror(errno));
}

int shard_writer_open(struct shard_writer *writer)
{
    /* For lines this only checks the compression, before any of them are written. */
    struct hr_error error;
    if (hr_writer_open(writer->path, writer->compression, &writer->records, &error) != HR_OK)
        return fail_with(&error);
    if (!writer->holds_lines)
        return EXIT_DONE;
    hr_writer_destroy(writer->records);
    writer->records = NULL;
    char *draft_path;
    if (asprintf(&draft_path, "%s.txt", writer->path) < 0)
        return fail_out_of_memory();
    writer->draft_path = draft_path;
    writer->lines = fopen(draft_path, "wxe");
    return writer->lines ? EXIT_DONE : fail_to_write(writer);
}

int shard_writer_write(struct shard_writer *writer, struct hr_bytes record)
{
    if (!writer->holds_lines) {
        struct hr_error error;
        enum hr_status status = hr_writer_write(writer->records, record.data, record.size, &error);
        return status == HR_OK ? EXIT_DONE : fail_with(&error);
    }
    if (memchr(record.data, '\n', record.size) || memchr(record.data, '\r', record.size)) {
        for (const uint8_t *at = record.data; at < record.data + record.size; at++)
            (void)putc_unlocked(*at == '\n' || *at == '\r' ? ' ' : *at, writer->lines);
    } else {
        (void)fwrite_unlocked(record.data, 1, record.size, writer->lines);
    }
    (void)putc_unlocked('\n', writer->lines);
    return ferror(writer->lines) ? fail_to_write(writer) : EXIT_DONE;
}

static bool goes_on(void *context, const struct hr_progress_info *progress)
{
    (void)context;
    (void)progress;
    return !interrupted();
}

static int compress_draft(const struct shard_writer *writer)
{
    struct hr_conversion conversion = {.size = sizeof conversion,
                                       .paths = &writer->path,
                                       .path_count = 1,
                                       .compression = writer->compression};
    struct hr_options *options = NULL;
    struct hr_error error;
    enum hr_status status = hr_options_create(&options, &error);
    if (status == HR_OK)
        status = hr_options_set(options, "files", writer->draft_path, &error);
    if (status == HR_OK)
        status = hr_options_set(options, "format", "lines", &error);
    if (status == HR_OK) {
        hr_options_set_progress(options, goes_on, NULL);
        status = hr_convert_shards(options, &conversion, &error);
    }
    hr_options_destroy(options);
    return status == HR_OK || interrupted() ? EXIT_DONE : fail_with(&error);
}

int shard_writer_commit(struct shard_writer *writer)
{
    if (!writer->holds_lines) {
        struct hr_error error;
        return hr_writer_commit(writer->records, &error) == HR_OK ? EXIT_DONE : fail_with(&error);
    }
    if (fflush(writer->lines) != 0)
        return fail_to_write(writer);
    if (strcasecmp(writer->compression, "none") != 0)
        return compress_draft(writer);
    if (fsync(fileno(writer->lines)) != 0 || rename(writer->draft_path, writer->path) != 0)
        return fail_to_write(writer);
    return EXIT_DONE;
}

void shard_writer_close(struct shard_writer *writer)
{
    hr_writer_destroy(writer->records);
    if (writer->lines) {
        (void)fclose(writer->lines);
        (void)unlink(writer->draft_path);
    }
    free(writer->draft_path);
}
