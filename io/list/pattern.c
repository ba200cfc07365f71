#include "io/list/pattern.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/storage/url.h"

#define DIGITS "0123456789"
#define NUMBERED "-%05" PRIu64 "-of-%05" PRIu64

enum { NAMES_MAX = 10000000, DEPTH_MAX = 64, SHOWN_BYTES_MAX = 400 };

struct expansion {
    const char *pattern;
    char shown[SHOWN_BYTES_MAX + 1]; /* For messages: cut short, and without secrets. */
    hr_name_visitor *visit;
    void *context;
    struct hr_error *error;
    uint64_t names;
    int depth;
};

static enum hr_status expand(struct expansion *expansion, const char *name);

static bool exists(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0;
}

/* The length of the leading folders that exist, with their last slash. */
static size_t existing_folders_size(const char *name)
{
    char folder[PATH_MAX];
    size_t size = 0;
    /* A stray folder named "s3:" must not hide the bucket. */
    if (hr_url_is_bucket(name) || hr_url_is_web(name))
        return 0;
    for (size_t i = 0; name[i] && i + 1 < sizeof folder; i++) {
        folder[i] = name[i];
        if (name[i] != '/')
            continue;
        folder[i + 1] = '\0';
        if (!exists(folder))
            break;
        size = i + 1;
    }
    return size;
}

/* The first of stops that is outside braces and brackets, or else the end of the text. */
static const char *find_outermost(const char *text, const char *stops)
{
    size_t depth = 0;
    for (; *text && (depth || !strchr(stops, *text)); text++) {
        if (*text == '[') {
            size_t size = strcspn(text, "]/");
            text += text[size] == ']' ? size : 0;
        } else if (*text == '{') {
            depth++;
        } else if (*text == '}' && depth) {
            depth--;
        }
    }
    return text;
}

static enum hr_status fail_too_many(const struct expansion *expansion)
{
    return hr_fail(expansion->error, HR_LIMIT, "the pattern \"%s\" names more than %d files",
                   expansion->shown, NAMES_MAX);
}

HR_PRINTF(2, 3)
static enum hr_status expand_formatted(struct expansion *expansion, const char *format, ...)
{
    if (expansion->depth == DEPTH_MAX)
        return hr_fail(expansion->error, HR_LIMIT, "the pattern \"%s\" has too many braces",
                       expansion->shown);
    char *name;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&name, format, arguments);
    va_end(arguments);
    if (size < 0)
        return hr_fail_no_memory(expansion->error);
    expansion->depth++;
    enum hr_status status = expand(expansion, name);
    expansion->depth--;
    free(name);
    return status;
}

/* Returns the number of digits. A value that overflows becomes UINT64_MAX. */
static size_t read_number(const char *text, uint64_t *value)
{
    size_t size = strspn(text, DIGITS);
    *value = 0;
    for (size_t i = 0; i < size; i++)
        *value = hr_add_saturating(hr_multiply_saturating(*value, 10), (uint64_t)(text[i] - '0'));
    return size;
}

struct range {
    uint64_t low;
    uint64_t high;
    int width;
};

/* As in the shell, a leading zero on either end pads every number to the wider of the two. */
static bool read_range(const char *open, const char *close, struct range *range)
{
    uint64_t first, last;
    const char *first_text = open + 1;
    size_t first_size = read_number(first_text, &first);
    if (!first_size || strncmp(first_text + first_size, "..", 2) != 0)
        return false;
    const char *last_text = first_text + first_size + 2;
    size_t last_size = read_number(last_text, &last);
    if (!last_size || last_text + last_size != close)
        return false;
    bool padded = (first_size > 1 && *first_text == '0') || (last_size > 1 && *last_text == '0');
    size_t width = padded ? hr_min(hr_max(first_size, last_size), NAME_MAX) : 0;
    *range = (struct range){hr_min(first, last), hr_max(first, last), (int)width};
    return true;
}

static enum hr_status expand_range(struct expansion *expansion, const char *name, const char *open,
                                   const char *close, struct range range)
{
    if (range.high - range.low >= NAMES_MAX)
        return fail_too_many(expansion);
    enum hr_status status = HR_OK;
    for (uint64_t i = 0; status == HR_OK && i <= range.high - range.low; i++)
        status = expand_formatted(expansion, "%.*s%0*" PRIu64 "%s", (int)(open - name), name,
                                  range.width, range.low + i, close + 1);
    return status;
}

static enum hr_status expand_choices(struct expansion *expansion, const char *name,
                                     const char *open, const char *close)
{
    enum hr_status status = HR_OK;
    for (const char *choice = open + 1; status == HR_OK && choice <= close;) {
        const char *end = find_outermost(choice, ",}");
        status = expand_formatted(expansion, "%.*s%.*s%s", (int)(open - name), name,
                                  (int)(end - choice), choice, close + 1);
        choice = end + 1;
    }
    return status;
}

/* train.tfrecord@8 is train.tfrecord-00000-of-00008, or else train-00000-of-00008.tfrecord. */
static const char *find_stem_end(const char *name, const char *base, const char *at, uint64_t count)
{
    char first[PATH_MAX];
    for (const char *end = at; end; end = memrchr(base, '.', (size_t)(end - base))) {
        int size = snprintf(first, sizeof first, "%.*s" NUMBERED "%.*s", (int)(end - name), name,
                            (uint64_t)0, count, (int)(at - end), end);
        if (size < (int)sizeof first && exists(first))
            return end;
    }
    return at;
}

/* Returns HR_END if the name has no such count. */
static enum hr_status expand_count(struct expansion *expansion, const char *name)
{
    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    const char *at = strrchr(base, '@');
    uint64_t count = 0;
    const char *suffix = at ? at + 1 + read_number(at + 1, &count) : "";
    if (!count || (hr_url_is_web(name) && strchr(name, '?')) || hr_url_is_hub_root(name) ||
        (*suffix && *suffix != '.'))
        return HR_END;
    if (count > NAMES_MAX)
        return fail_too_many(expansion);
    const char *stem_end = *suffix ? at : find_stem_end(name, base, at, count);
    enum hr_status status = HR_OK;
    for (uint64_t i = 0; status == HR_OK && i < count; i++)
        status = expand_formatted(expansion, "%.*s" NUMBERED "%.*s%s", (int)(stem_end - name), name,
                                  i, count, (int)(at - stem_end), stem_end, suffix);
    return status;
}

/* Expands the first pair that holds a range or a comma. Returns HR_END if there is none. */
static enum hr_status expand_braces(struct expansion *expansion, const char *name,
                                    size_t literal_size)
{
    const char *open = find_outermost(name + literal_size, "{");
    for (; *open; open = find_outermost(open + 1, "{")) {
        const char *close = find_outermost(open + 1, "}");
        struct range range;
        if (!*close)
            break;
        if (read_range(open, close, &range))
            return expand_range(expansion, name, open, close, range);
        if (find_outermost(open + 1, ",}") != close)
            return expand_choices(expansion, name, open, close);
    }
    return HR_END;
}

static enum hr_status expand(struct expansion *expansion, const char *name)
{
    size_t literal_size = strlen(name);
    if (!exists(name)) {
        literal_size = existing_folders_size(name);
        enum hr_status status = expand_braces(expansion, name, literal_size);
        if (status == HR_END)
            status = expand_count(expansion, name);
        if (status != HR_END)
            return status;
    }
    if (++expansion->names > NAMES_MAX)
        return fail_too_many(expansion);
    enum hr_status status =
        expansion->visit(expansion->context, name, literal_size, expansion->error);
    if (status == HR_NOT_FOUND && strcmp(name, expansion->pattern) != 0)
        hr_error_append(expansion->error, " (it is named by \"%s\")", expansion->shown);
    return status;
}

static const char *skip_separators(const char *text)
{
    if (strncmp(text, "::", 2) == 0)
        text += 2;
    return text + strspn(text, ", ");
}

/* Whether any path that exists starts with what the first size bytes of a pattern match. */
static bool starts_a_path(const char *pattern, size_t size)
{
    char start[PATH_MAX];
    glob_t found;
    (void)snprintf(start, sizeof start, "%.*s*", (int)size, pattern);
    bool has_any = glob(start, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return has_any;
}

/* Whether the comma or colon inside a list's item separates that item from the next. */
static bool separates(const char *item, const char *at)
{
    if (*at == ':' && at[1] != ':')
        return false;
    if (!hr_url_scheme_size(item))
        return *at == ',' || !starts_a_path(item, (size_t)(at + 2 - item));
    /* A URL may hold either, so only another URL or a rooted path can follow one. */
    const char *next = skip_separators(at);
    return !*next || hr_url_scheme_size(next) || next[strspn(next, ".")] == '/';
}

static const char *find_item_end(const char *item)
{
    const char *end = find_outermost(item + existing_folders_size(item), ",:");
    while (*end && !separates(item, end))
        end = find_outermost(end + 1, ",:");
    return end;
}

enum hr_status hr_pattern_expand(const char *pattern, hr_name_visitor *visit, void *context,
                                 struct hr_error *error)
{
    struct expansion expansion = {
        .pattern = pattern, .visit = visit, .context = context, .error = error};
    hr_url_redact(expansion.shown, sizeof expansion.shown, pattern);
    if (exists(pattern))
        return expand(&expansion, pattern);
    enum hr_status status = HR_OK;
    for (const char *item = pattern; status == HR_OK && *item;) {
        const char *end = find_item_end(item);
        if (end > item)
            status = expand_formatted(&expansion, "%.*s", (int)(end - item), item);
        item = skip_separators(end);
    }
    if (status == HR_OK && !expansion.names)
        return hr_fail(error, HR_INVALID, "a file name is empty");
    return status;
}
