#include "io/format_choice.h"

#include <string.h>
#include <strings.h>

/* Fewer bytes than this may be tokens that happen to be printable. */
enum { SURELY_TEXT_BYTES = 32 };

/* The length of the first of the endings that the text has; or 0. */
static size_t find_ending(const char *text, size_t size, const char *endings)
{
    while (*endings) {
        size_t length = strcspn(endings, " ");
        if (length <= size && strncasecmp(text + size - length, endings, length) == 0)
            return length;
        endings += length + (endings[length] == ' ');
    }
    return 0;
}

size_t hr_path_decoded_length(const char *path)
{
    size_t size = strlen(path);
    return size - find_ending(path, size, ".gz .gzip .bgz .zz .zlib .zst .zstd");
}

bool hr_path_ends_with(const char *path, const char *endings)
{
    return find_ending(path, hr_path_decoded_length(path), endings) != 0;
}

/* Text under such a name is a failed download, or what a cut has left. A name only ever vetoes. */
static bool promises_binary(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (hr_path_ends_with(name, ".tfrec .tfr .record .records .tar .tgz .npy .bin"))
        return true;
    /* Shard numbers often follow these, as in train.tfrecords-00001-of-00008. */
    return (strcasestr(name, ".tfrec") || strcasestr(name, ".tf_record") ||
            strcasestr(name, ".record-")) &&
           !hr_path_ends_with(name, ".txt .json .jsonl .csv .tsv");
}

static bool may_be_tokens(const struct hr_head *head)
{
    struct hr_bytes bytes = head->bytes;
    enum hr_type type = head->options->token_type;
    if (type == HR_BOOL)
        return false;
    return hr_type_size(type) == 1 || !hr_is_text(bytes) ||
           (bytes.size < SURELY_TEXT_BYTES && bytes.data[bytes.size - 1] != '\n');
}

static const struct hr_format *identify(const struct hr_shard *shard, const struct hr_head *head)
{
    struct hr_bytes bytes = head->bytes;
    if (head->megatron)
        return &hr_format_megatron;
    const struct hr_format *marked = hr_format_detect(bytes.data, bytes.size);
    if (marked || !bytes.size)
        return marked;
    /* A first token can spell a short mark. */
    if (may_be_tokens(head) && !hr_is_lfs_pointer(bytes))
        return &hr_format_flat;
    if (!hr_is_text(bytes) || promises_binary(shard->path) ||
        hr_format_describe_foreign(bytes.data, bytes.size))
        return NULL;
    return hr_is_json_line(bytes) ? &hr_format_jsonl : &hr_format_lines;
}

bool hr_format_blame_foreign(const struct hr_format *format, struct hr_bytes head,
                             struct hr_error *error)
{
    const struct hr_format *marked = hr_format_detect(head.data, head.size);
    const char *foreign = hr_format_describe_foreign(head.data, head.size);
    if (!marked && !foreign && !hr_is_text(head))
        return false;
    hr_error_set(error, HR_DAMAGED, "this is not a %s file: it is ", format->title);
    if (marked)
        hr_error_append(error, "a %s file", marked->title);
    else
        hr_error_append(error, "%s", foreign ? foreign : "text, which format=lines would read");
    return true;
}

static enum hr_status refuse(const struct hr_format *format, struct hr_bytes head,
                             struct hr_error *error)
{
    if (format->is_text && hr_is_text(head) && !hr_format_describe_foreign(head.data, head.size))
        hr_error_set(error, HR_DAMAGED,
                     "this is text, but its name promises otherwise; set "
                     "format=lines to read it anyway");
    else if (!hr_format_blame_foreign(format, head, error))
        hr_error_set(error, HR_DAMAGED,
                     "this is not a %s file like the other shards: it holds binary data; set "
                     "format=lines to read it anyway",
                     format->title);
    return HR_DAMAGED;
}

/* Such a file would be one long line. */
static bool ends_lines_with_cr(struct hr_bytes head)
{
    return head.size && memchr(head.data, '\r', head.size - 1) &&
           !memchr(head.data, '\n', head.size);
}

/* A JSON array or object that was saved with indentation. */
static bool spreads_json(struct hr_bytes head)
{
    return head.size > 1 && (head.data[0] == '[' || head.data[0] == '{') &&
           (head.data[1] == '\n' || head.data[1] == '\r');
}

static enum hr_status check_detected(const struct hr_head *head,
                                     const struct hr_expectation *expected,
                                     const struct hr_format_choice *choice, struct hr_error *error)
{
    const struct hr_format *shown = choice->shown;
    const struct hr_format *format = choice->format;
    /* Skipping it might quietly leave out half of a dataset. */
    if (shown && shown != format && !shown->is_text)
        return hr_fail(error, HR_MISMATCH,
                       "this is a %s file, but %s is a %s file; the shards of one source must "
                       "have one format, so leave one kind out",
                       shown->title, expected->model->path, format->title);
    bool needs_showing = format->is_text || format == &hr_format_flat;
    if (shown ? shown->is_text != format->is_text : needs_showing && head->bytes.size)
        return refuse(format, head->bytes, error);
    if (format->is_text && ends_lines_with_cr(head->bytes))
        return hr_fail(error, HR_DAMAGED,
                       "its lines seem to end with CR alone; convert them to LF, or set "
                       "format=lines if CR is part of a line");
    if (format->is_text && spreads_json(head->bytes))
        return hr_fail(error, HR_DAMAGED,
                       "it is one JSON value spread over lines, not JSON Lines; leave it out, or "
                       "write each record on a line of its own, as `jq -c '.[]'` does");
    return HR_OK;
}

enum hr_status hr_format_choose(const struct hr_shard *shard, const struct hr_head *head,
                                const struct hr_expectation *expected,
                                struct hr_format_choice *choice, struct hr_error *error)
{
    *choice = (struct hr_format_choice){.shown = identify(shard, head)};
    const struct hr_format *format = expected->stated ? expected->stated : expected->usual;
    if (!format)
        format = choice->shown;
    /* Its start may be all that is damaged. */
    choice->format = format = format ? format : &hr_format_tfrecord;

    enum hr_status status =
        expected->stated ? HR_OK : check_detected(head, expected, choice, error);
    if (status != HR_OK || !format->open)
        return status;
    /* Stating a format with no mark vouches for much, but not for these. */
    bool bears_mark = choice->shown && choice->shown->detect;
    if (hr_is_lfs_pointer(head->bytes) || (bears_mark && choice->shown != format))
        return refuse(format, head->bytes, error);
    return format->open(head, &choice->framing, error);
}
