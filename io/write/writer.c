/* The public writer of TFRecord shards. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/format/tfrecord.h"
#include "io/write/output.h"

struct hr_writer {
    struct hr_output *output;
    uint64_t size_bytes;
};

enum hr_status hr_writer_open(const char *path, const char *compression, struct hr_writer **writer,
                              struct hr_error *error)
{
    if (!writer)
        return hr_fail(error, HR_INVALID, "writer is NULL");
    *writer = NULL;
    struct hr_writer *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    enum hr_status status = hr_output_open(path ? path : "", compression, &made->output, error);
    if (status == HR_OK)
        *writer = made;
    else
        free(made);
    return status;
}

enum hr_status hr_writer_write(struct hr_writer *writer, const void *record, size_t size,
                               struct hr_error *error)
{
    if (!writer)
        return hr_fail(error, HR_INVALID, "writer is NULL");
    if (!record && size)
        return hr_fail(error, HR_INVALID, "a record of %zu bytes is at NULL", size);
    const void *payload = size ? record : "";
    uint8_t header[HR_TFRECORD_HEADER_BYTES];
    uint8_t footer[HR_TFRECORD_FOOTER_BYTES];
    hr_tfrecord_frame(payload, size, header, footer);
    struct hr_bytes parts[] = {{header, sizeof header}, {payload, size}, {footer, sizeof footer}};
    enum hr_status status = hr_output_append(writer->output, parts, HR_COUNT_OF(parts), error);
    if (status == HR_OK)
        writer->size_bytes += sizeof header + size + sizeof footer;
    return status;
}

uint64_t hr_writer_size(const struct hr_writer *writer)
{
    return writer ? writer->size_bytes : 0;
}

enum hr_status hr_writer_commit(struct hr_writer *writer, struct hr_error *error)
{
    if (!writer)
        return hr_fail(error, HR_INVALID, "writer is NULL");
    return hr_output_commit(writer->output, error);
}

void hr_writer_destroy(struct hr_writer *writer)
{
    if (writer)
        hr_output_close(writer->output);
    free(writer);
}
