#include "io/list/advice.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/list/names.h"

#define PATTERN_SYNTAX HR_WILDCARDS "]{},\\"

enum { ENDINGS_MAX = 16, SHOWN_BYTES_MAX = 700 };

struct choice {
    const struct hr_shard *files;
    size_t count;
    const bool *is_chosen;
    size_t start_size; /* What all paths share at their starts, */
    size_t end_size;   /* and all names at their ends. The user's own glob may have asked for it. */
    bool is_by_ending;
};

void hr_put_literal(FILE *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        (void)fputc(strchr(PATTERN_SYNTAX, text[i]) ? '?' : text[i], out);
}

char *hr_close_text(FILE *out, char **text)
{
    bool has_failed = ferror(out);
    if (fclose(out) == 0 && !has_failed)
        return *text;
    free(*text);
    return NULL;
}

static size_t count_same(const char *a, const char *b)
{
    size_t size = 0;
    while (a[size] && a[size] == b[size])
        size++;
    return size;
}

size_t hr_shared_start_size(const struct hr_shard *files, size_t count)
{
    size_t size = strlen(files->path);
    for (size_t i = 1; i < count; i++)
        size = hr_min(size, count_same(files->path, files[i].path));
    return size;
}

static bool ends_with(const char *path, const char *ending)
{
    size_t size = strlen(path);
    return size >= strlen(ending) && strcmp(path + size - strlen(ending), ending) == 0;
}

static const char *ending_of(const struct choice *choice, size_t file)
{
    const char *name = hr_base_name(choice->files[file].path);
    const char *shared = name + strlen(name) - choice->end_size;
    const char *dot = strrchr(name, '.');
    return choice->is_by_ending && dot && dot < shared && !strchr(dot, '-') ? dot : shared;
}

/* A rival has the ending but is not chosen. Returns the first from `from` on, or count. */
static size_t find_rival(const struct choice *choice, const char *ending, size_t from)
{
    while (from < choice->count &&
           (choice->is_chosen[from] || !ends_with(choice->files[from].path, ending)))
        from++;
    return from;
}

/* Write, after the folder, the shortest starts that no rival has. Returns how many. */
static size_t put_starts(FILE *out, const struct choice *choice, const char *ending,
                         size_t folder_size)
{
    size_t written = 0;
    const char *rival_before = "";
    size_t rival = find_rival(choice, ending, 0);
    const char *last = "";
    size_t last_size = 0;
    size_t last_depth = SIZE_MAX;
    for (size_t i = 0; i < choice->count; i++) {
        const char *path = choice->files[i].path;
        if (i == rival) {
            rival_before = path;
            rival = find_rival(choice, ending, i + 1);
        }
        if (!choice->is_chosen[i] || strcmp(ending_of(choice, i), ending) != 0)
            continue;
        /* In name order, the rivals next to a path share the longest start with it. */
        size_t size = *rival_before ? count_same(path, rival_before) + 1 : 0;
        if (rival < choice->count)
            size = hr_max(size, count_same(path, choice->files[rival].path) + 1);
        size = hr_max(size, choice->start_size);
        size_t stem_size = strlen(path) - strlen(ending);
        /* A character of several bytes is kept whole. */
        while (size < stem_size && (path[size] & 0xc0) == 0x80)
            size++;
        bool is_exact = size > stem_size;
        size = hr_min(size, stem_size);
        size_t depth = 0;
        for (const char *at = path + size; *at; at++)
            depth += *at == '/';
        if (size == last_size && depth == last_depth && memcmp(path, last, size) == 0)
            continue;
        last = path;
        last_size = size;
        last_depth = depth;
        (void)fputs(written++ ? "," : "", out);
        hr_put_literal(out, path + folder_size, size - folder_size);
        (void)fputs(is_exact ? "" : "*", out);
        while (depth--)
            (void)fputs("/*", out);
    }
    return written;
}

static bool put_glob(FILE *out, const struct choice *choice, const char *ending)
{
    const char *first = choice->files->path;
    const char *slash = memrchr(first, '/', choice->start_size);
    size_t folder_size = slash ? (size_t)(slash + 1 - first) : 0;
    char *starts;
    size_t size;
    FILE *inner = open_memstream(&starts, &size);
    if (!inner)
        return false;
    bool has_several = put_starts(inner, choice, ending, folder_size) > 1;
    if (!hr_close_text(inner, &starts))
        return false;
    (void)fprintf(out, has_several ? "%.*s{%s}" : "%.*s%s", (int)folder_size, first, starts);
    hr_put_literal(out, ending, strlen(ending));
    free(starts);
    return true;
}

/* The chosen files' endings, each once. Returns 0 if there are too many. */
static size_t list_endings(const struct choice *choice, const char *endings[ENDINGS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; i < choice->count; i++) {
        const char *ending = ending_of(choice, i);
        bool is_new = choice->is_chosen[i];
        for (size_t j = 0; is_new && j < count; j++)
            is_new = strcmp(endings[j], ending) != 0;
        if (is_new && count == ENDINGS_MAX)
            return 0;
        if (is_new)
            endings[count++] = ending;
    }
    return count;
}

char *hr_pattern_for(const struct hr_shard *files, size_t count, const bool *is_chosen)
{
    const char *end = hr_base_name(files->path);
    for (size_t i = 1; i < count; i++) {
        while (!ends_with(files[i].path, end))
            end++;
    }
    /* A shared end counts from where a word starts, since the rest is mostly chance. */
    end += strcspn(end, "._-");
    struct choice choice = {files,       count, is_chosen, hr_shared_start_size(files, count),
                            strlen(end), true};
    const char *endings[ENDINGS_MAX];
    size_t ending_count = list_endings(&choice, endings);
    if (!ending_count) {
        choice.is_by_ending = false;
        ending_count = list_endings(&choice, endings);
    }
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    bool is_whole = true;
    for (size_t i = 0; is_whole && i < ending_count; i++) {
        (void)fputs(i ? "," : "", out);
        is_whole = put_glob(out, &choice, endings[i]);
    }
    char *pattern = hr_close_text(out, &text);
    if (is_whole)
        return pattern;
    free(pattern);
    return NULL;
}

void hr_error_append_pattern(struct hr_error *error, const char *pattern)
{
    if (strlen(pattern) > SHOWN_BYTES_MAX)
        hr_error_append(error, " a list of names");
    else
        hr_error_append(error, " '%s'", pattern);
}
