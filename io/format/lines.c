/* Text and JSON Lines. A record is a line without its LF or CRLF. */
#include "base/numbers.h"
#include "base/text.h"
#include "io/format/format.h"

/* A longer line is never blank, so that telling a gap from a place takes a bounded view. */
enum { BLANK_BYTES_MAX = 4096 };

struct hr_bytes hr_first_content(struct hr_bytes head)
{
    size_t start = hr_bom_bytes(head.data, head.size);
    start += hr_count_spaces(head.data + start, head.size - start);
    return (struct hr_bytes){head.data + start, head.size - start};
}

/* An object that is spread over lines is a file of settings, not a record. */
bool hr_is_json_line(struct hr_bytes head)
{
    struct hr_bytes text = hr_first_content(head);
    size_t next = 1;
    while (next < text.size && text.data[next] == ' ')
        next++;
    return next < text.size && *text.data == '{' &&
           (text.data[next] == '"' || text.data[next] == '}');
}

static enum hr_status open_lines(const struct hr_head *head, struct hr_framing *framing,
                                 struct hr_error *error)
{
    (void)error;
    framing->start_offset = hr_bom_bytes(head->bytes.data, head->bytes.size);
    framing->keeps_blank_lines = head->options->keeps_blank_lines;
    return HR_OK;
}

static enum hr_status open_jsonl(const struct hr_head *head, struct hr_framing *framing,
                                 struct hr_error *error)
{
    struct hr_bytes text = hr_first_content(head->bytes);
    if (text.size > 1 && *text.data != '[' && !hr_is_json_line(head->bytes))
        return hr_fail(error, HR_DAMAGED,
                       "it is %s whose first line is no JSON object; leave it out, or set "
                       "format=lines to read any text",
                       hr_is_text(head->bytes) ? "text" : "binary data");
    return open_lines(head, framing, error);
}

static uint32_t take(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                     struct hr_record *records, uint32_t capacity)
{
    (void)level;
    if (view->offset < view->framing->start_offset)
        hr_view_advance(view, hr_min(view->framing->start_offset - view->offset, view->size));
    bool skips_blanks = !view->framing->keeps_blank_lines;
    const uint8_t *line = view->data;
    const uint8_t *end = line + view->size;
    uint32_t count = 0;
    /* Once it is full, it only looks for a gap. */
    while (line < end && (count < capacity || hr_is_space(*line))) {
        const uint8_t *newline = memchr(line, '\n', (size_t)(end - line));
        if (!newline && !view->ends)
            break;
        size_t size = (size_t)((newline ? newline : end) - line);
        size -= size && line[size - 1] == '\r';
        if (!skips_blanks || size > BLANK_BYTES_MAX || hr_count_spaces(line, size) < size) {
            if (count == capacity || size > size_limit)
                break;
            records[count++] = (struct hr_record){line, size, HR_RECORD_LINE};
        }
        line = newline ? newline + 1 : end;
    }
    hr_view_advance(view, (size_t)(line - view->data));
    return count;
}

static struct hr_place examine(const struct hr_view *view, uint64_t size_limit)
{
    bool is_whole = view->ends || memchr(view->data, '\n', view->size);
    /* The last byte may be the CR of a CRLF. */
    bool is_oversized =
        is_whole ? view->size > 0 : view->size > hr_max(size_limit, BLANK_BYTES_MAX) + 1;
    return (struct hr_place){
        .record_bytes = is_oversized ? UINT64_MAX : 0, .lost = true, .is_open_ended = true};
}

static bool search(struct hr_view *view, struct hr_search *state)
{
    (void)state;
    const uint8_t *newline = memchr(view->data, '\n', view->size);
    hr_view_advance(view, newline ? (size_t)(newline + 1 - view->data) : view->size);
    return newline != NULL;
}

#define LINE_MEMBERS                                                                               \
    .has_gaps = true, .is_text = true, .take = take, .examine = examine, .search = search

const struct hr_format hr_format_jsonl = {"jsonl", "JSON Lines", .open = open_jsonl, LINE_MEMBERS};
const struct hr_format hr_format_lines = {"lines", "text", .open = open_lines, LINE_MEMBERS};
