#include "io/list/peek.h"

#include <stdlib.h>

#include "io/format/format.h"
#include "io/read/reader_kind.h"

/* Files are read many at a time, since a bucket may hold statistics for each of its shards. */
enum { READS_MAX = 256, BATCH_BYTES = 16 * HR_PEEK_BYTES };

struct batch {
    struct hr_reader *reader;
    struct hr_read reads[READS_MAX];
    uint8_t bytes[BATCH_BYTES];
};

static enum hr_content judge(struct hr_bytes start, bool is_whole)
{
    const struct hr_format *format =
        hr_format_detect(start.data, hr_min(start.size, HR_FORMAT_HEAD_BYTES));
    if (format && !format->is_text)
        return HR_CONTENT_BINARY_SHARD;
    struct hr_bytes text = hr_first_content(start);
    while (text.size && hr_is_space(text.data[text.size - 1]))
        text.size--;
    if (!text.size)
        return is_whole ? HR_CONTENT_EMPTY : HR_CONTENT_UNKNOWN;
    if (*text.data != '{' && *text.data != '[')
        return HR_CONTENT_UNKNOWN;
    /* Within one value, a comma stands between a closing bracket and an opening one. */
    uint8_t last = 0;
    bool has_lines = false;
    bool starts_line = false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t next = text.data[i];
        has_lines |= next == '\n';
        starts_line |= next == '\n';
        if (hr_is_space(next))
            continue;
        if (starts_line && (last == '}' || last == ']') && (next == '{' || next == '['))
            return HR_CONTENT_JSON_ROWS;
        starts_line = false;
        last = next;
    }
    if (!is_whole)
        return HR_CONTENT_UNKNOWN;
    return *text.data == '{' && !has_lines ? HR_CONTENT_JSON_OBJECT : HR_CONTENT_JSON_VALUE;
}

/* Look at as many of the wanted files from *next on as the batch holds. */
static enum hr_status peek_at_some(struct batch *batch, const struct hr_shard *files, size_t count,
                                   size_t *next, enum hr_content *contents, struct hr_error *error)
{
    size_t sent = 0;
    for (size_t used = 0; *next < count && sent < READS_MAX && used + HR_PEEK_BYTES <= BATCH_BYTES;
         ++*next) {
        size_t size = hr_min(files[*next].size_bytes, HR_PEEK_BYTES);
        if (contents[*next] != HR_CONTENT_WANTED)
            continue;
        contents[*next] = HR_CONTENT_EMPTY;
        if (!size)
            continue;
        batch->reads[sent] =
            (struct hr_read){.shard = &files[*next], .data = batch->bytes + used, .size = size};
        hr_reader_submit(batch->reader, &batch->reads[sent++]);
        used += size;
    }
    while (hr_reader_pending(batch->reader))
        hr_reader_wait(batch->reader);
    for (const struct hr_read *read = batch->reads; read < batch->reads + sent; read++) {
        if (read->failure)
            return hr_read_explain(read, error);
        contents[read->shard - files] =
            judge((struct hr_bytes){read->data, read->size}, read->size == read->shard->size_bytes);
    }
    return HR_OK;
}

enum hr_status hr_peek(const struct hr_shard *files, size_t count, enum hr_content *contents,
                       struct hr_error *error)
{
    size_t next = 0;
    while (next < count && contents[next] != HR_CONTENT_WANTED)
        next++;
    if (next == count)
        return HR_OK;
    struct batch *batch = calloc(1, sizeof *batch);
    if (!batch)
        return hr_fail_no_memory(error);
    struct hr_reader_config config = {.kind = &hr_reader_pread, .depth = 1, .descriptors_max = 1};
    enum hr_status status = hr_reader_open(&config, NULL, &batch->reader, error);
    while (status == HR_OK && next < count)
        status = peek_at_some(batch, files, count, &next, contents, error);
    hr_reader_close(batch->reader);
    free(batch);
    return status;
}
