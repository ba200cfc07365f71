#include "io/format/choice.h"

#include <string.h>

#include "io/codec/codec.h"
#include "io/format/foreign.h"
#include "io/format/tokens/tokens.h"

/* Fewer bytes than this may be tokens that happen to be printable. */
enum { SURELY_TEXT_BYTES = 32 };

/* Text under such a name is a failed download or a cut file. A name can rule a format out, not in.
 */
static bool promises_binary(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (hr_path_ends_with(name, ".tfrec .tfr .record .records .tar .tgz .npy .bin .npz .parquet "
                                ".arrow .zip .pt .safetensors .h5 .mds"))
        return true;
    /* Shard numbers often follow these, as in train.tfrecords-00001-of-00008. */
    return (strcasestr(name, ".tfrec") || strcasestr(name, ".tf_record") ||
            strcasestr(name, ".record-")) &&
           !hr_path_ends_with(name, ".txt .json .jsonl .csv .tsv");
}

/* HTML may be what a text file holds, but not under these names, nor where it should be packed. */
static bool is_error_page(const struct hr_head *head)
{
    bool lacks_compression = hr_path_decoded_length(head->path) < strlen(head->path) &&
                             head->size_bytes != HR_UNKNOWN_END;
    return hr_is_web_page(head->bytes) &&
           (lacks_compression || promises_binary(head->path) ||
            hr_path_ends_with(head->path, ".json .jsonl .ndjson .csv .tsv"));
}

static bool may_be_tokens(const struct hr_head *head)
{
    struct hr_bytes bytes = head->bytes;
    enum hr_type type = head->options->token_type;
    if (type == HR_BOOL)
        return false;
    /* A stray control character speaks for tokens, unless a whole head of text outweighs it. */
    return hr_type_size(type) == 1 || !hr_is_text(bytes) ||
           (bytes.size < HR_FORMAT_HEAD_BYTES && hr_count_stray_controls(bytes) &&
            bytes.data[bytes.size - 1] != '\n') ||
           (bytes.size < SURELY_TEXT_BYTES && bytes.data[bytes.size - 1] != '\n');
}

static const struct hr_format *identify(const struct hr_head *head, struct hr_foreign foreign)
{
    struct hr_bytes bytes = head->bytes;
    if (head->sidecar)
        return head->sidecar->format;
    const struct hr_format *marked = hr_format_detect(bytes.data, bytes.size);
    if (marked || !bytes.size || foreign.is_certain)
        return marked;
    /* A table's mark may be hidden by encryption, and then its own reader says so. */
    if (!hr_is_text(bytes) && hr_format_of_table_name(head->path))
        return hr_format_of_table_name(head->path);
    if (hr_token_header_maker(bytes) || may_be_tokens(head))
        return &hr_format_flat;
    /* A lone letter also starts zlib and zstd, so only the name can speak for it. */
    if (bytes.size == 1 && !hr_count_stray_controls(bytes) && hr_path_ends_with(head->path, ".txt"))
        return &hr_format_lines;
    if (!hr_is_text(bytes) || foreign.description || promises_binary(head->path) ||
        is_error_page(head))
        return NULL;
    if (head->json == HR_JSON_ARRAY || head->json == HR_JSON_ONE_LINE_ARRAY)
        return &hr_format_json;
    return hr_is_json_line(bytes) ? &hr_format_jsonl : &hr_format_lines;
}

/* ---- Saying what a file is ---- */

bool hr_format_blame_foreign(const struct hr_format *format, const struct hr_head *head,
                             struct hr_error *error)
{
    const struct hr_format *marked = hr_format_detect(head->bytes.data, head->bytes.size);
    const char *maker = hr_token_header_maker(head->bytes);
    const char *foreign = hr_foreign_find(head).description;
    if (!marked && !foreign && !format->table && !hr_is_text(head->bytes))
        marked = hr_format_of_table_name(head->path);
    if (marked || maker)
        hr_error_set(
            error, HR_DAMAGED,
            "it is %s%s%s file, where %s %s file is expected; leave it out, or set format=%s",
            marked ? hr_format_article(marked) : maker, marked ? " " : "",
            marked ? marked->title : "", hr_format_article(format), format->title,
            marked ? marked->name : hr_format_flat.name);
    else if (foreign)
        hr_error_set(error, HR_DAMAGED, "it is %s", foreign);
    else if (hr_is_web_page(head->bytes))
        hr_error_set(error, HR_DAMAGED,
                     "it is a web page or a server's error, as a failed download leaves; fetch the "
                     "file again, or set format=lines to read it as text");
    else if (hr_is_text(head->bytes))
        hr_error_set(error, HR_DAMAGED,
                     "it is text, where its name, the other shards or the options promise binary "
                     "data; leave it out, fetch it again if a download failed, or set format=lines "
                     "to read it");
    else if (hr_path_ends_with(head->path, ".txt .json .jsonl .ndjson .csv .tsv"))
        hr_error_set(error, HR_DAMAGED,
                     "it is named as text, but starts with binary data, such as many NULs; if it "
                     "is UTF-16 or UTF-32 with no byte order mark, convert it to UTF-8; if a "
                     "failed write left zeros, fetch it again; or set format=lines to read it as "
                     "it is");
    else
        return false;
    return true;
}

static enum hr_status refuse(const struct hr_format *format, const struct hr_head *head,
                             struct hr_error *error)
{
    if (!hr_format_blame_foreign(format, head, error))
        hr_error_set(
            error, HR_DAMAGED,
            "it is binary data of no known format, among %s files; leave it out, or set %s",
            format->title,
            format->is_text ? "format=lines to read it anyway"
                            : "token_type if it is tokens with no header");
    return HR_DAMAGED;
}

/* ---- Choosing ---- */

/* Such a file would be one long line. */
static bool ends_lines_with_cr(struct hr_bytes head)
{
    return head.size && memchr(head.data, '\r', head.size - 1) &&
           !memchr(head.data, '\n', head.size);
}

static enum hr_status check_detected(const struct hr_head *head,
                                     const struct hr_expectation *expected,
                                     const struct hr_format_choice *choice, struct hr_error *error)
{
    const struct hr_format *shown = choice->shown;
    const struct hr_format *format = choice->format;
    /* Skipping such a shard as damage might quietly leave out half of a dataset. */
    if (shown && shown != format && !shown->is_text)
        return hr_fail(error, HR_MISMATCH,
                       "this is %s %s file, but %s is %s %s file; the shards of one source must "
                       "have one format, so leave one kind out",
                       hr_format_article(shown), shown->title, expected->model->path,
                       hr_format_article(format), format->title);
    bool needs_showing = format->is_text || format->accepts_any_bytes;
    if (shown ? shown->is_text != format->is_text : needs_showing && head->bytes.size)
        return refuse(format, head, error);
    if (hr_format_is_lines(format) && ends_lines_with_cr(head->bytes))
        return hr_fail(error, HR_DAMAGED,
                       "it is text whose lines seem to end with CR alone; convert them to LF, or "
                       "set format=lines if CR is part of a line");
    return HR_OK;
}

/* Even with a stated format, a file that bears the mark of another is refused. */
static bool bears_other_mark(const struct hr_head *head, struct hr_foreign foreign,
                             const struct hr_format_choice *choice)
{
    const struct hr_format *format = choice->format;
    if (choice->shown && choice->shown->detect)
        return choice->shown != format;
    if (foreign.is_certain || (hr_token_header_maker(head->bytes) && format != &hr_format_flat))
        return true;
    /* Tokens of one byte may well spell HTML. */
    bool has_wide_tokens = !format->is_text && hr_type_size(head->options->token_type) > 1;
    if (hr_is_web_page(head->bytes))
        return has_wide_tokens || (format != &hr_format_lines && !format->accepts_any_bytes);
    return format->detect && (foreign.description || hr_is_text(head->bytes));
}

static enum hr_status refuse_json(enum hr_json_file json, struct hr_error *error)
{
    if (json != HR_JSON_SPREAD_OBJECT)
        return hr_fail(
            error, HR_DAMAGED,
            "it is one JSON array, where its name, the other shards or the options promise a "
            "record on each line; set format=json if its elements are the records, in a source "
            "of such files alone, or format=lines if each line is one");
    return hr_fail(
        error, HR_DAMAGED,
        "it is one JSON object spread over lines, not JSON Lines; leave it out, or write "
        "each record on a line of its own, as `jq -c` does, or `jq -c '.KEY[]'` if they are in "
        "an array under KEY");
}

/* From the last dot of a file's name, before any ending of a codec. It may be empty. */
static struct hr_bytes ending_of(const char *path)
{
    size_t end = hr_path_decoded_length(path);
    const char *dot = memrchr(path, '.', end);
    const char *start = dot && !strchr(dot, '/') ? dot : path + end;
    return (struct hr_bytes){(const uint8_t *)start, (size_t)(path + end - start)};
}

/* Whether an array that is a shard's only line is a row, and not all of the rows. */
static bool is_single_row(const struct hr_head *head, const struct hr_expectation *expected)
{
    if (head->json != HR_JSON_ONE_LINE_ARRAY)
        return false;
    if (expected->stated)
        return !hr_path_ends_with(head->path, ".json");
    /* Where rows are arrays the format is lines. A stray text file has another ending. */
    if (expected->usual != &hr_format_lines || !expected->model)
        return false;
    struct hr_bytes own = ending_of(head->path);
    struct hr_bytes usual = ending_of(expected->model->path);
    return own.size == usual.size && memcmp(own.data, usual.data, own.size) == 0;
}

bool hr_format_minds_json(const struct hr_expectation *expected,
                          const struct hr_format_options *options)
{
    if (expected->stated)
        return expected->stated == &hr_format_jsonl;
    /* Text passes for tokens of one byte, whatever it says. */
    bool has_byte_tokens = options->token_type == HR_INT8 || options->token_type == HR_UINT8;
    return expected->usual ? hr_format_is_lines(expected->usual) : !has_byte_tokens;
}

enum hr_status hr_format_choose(const struct hr_head *head, const struct hr_expectation *expected,
                                struct hr_format_choice *choice, struct hr_error *error)
{
    struct hr_foreign foreign = hr_foreign_find(head);
    *choice = (struct hr_format_choice){.shown = identify(head, foreign)};
    const struct hr_format *format = expected->stated ? expected->stated : expected->usual;
    if (!format)
        format = choice->shown;
    /* A shard that shows no format may be damaged only at its start. */
    choice->format = format = format ? format : hr_format_fallback();

    enum hr_status status =
        expected->stated ? HR_OK : check_detected(head, expected, choice, error);
    if (status != HR_OK || !format->open)
        return status;
    if (bears_other_mark(head, foreign, choice))
        return refuse(format, head, error);
    bool may_be_row = format->is_text && head->json == HR_JSON_ONE_LINE_ARRAY &&
                      !hr_path_ends_with(head->path, ".json");
    /* It is then no evidence for the format of the other shards. */
    if (may_be_row)
        choice->shown = NULL;
    bool is_refused =
        format == &hr_format_json
            ? may_be_row && hr_path_ends_with(head->path, ".jsonl .ndjson")
            : format->is_text && head->json != HR_JSON_NONE && !is_single_row(head, expected);
    if (is_refused)
        return refuse_json(head->json, error);
    return format->open(head, &choice->framing, error);
}
