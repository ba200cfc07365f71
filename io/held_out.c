#include "io/held_out.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/names.h"

#define PATTERN_SYNTAX HR_WILDCARDS "]{},\\"

enum { TRAINING_WORDS = 2, NO_WORD = -1 };

static const char *const words[] = {"train", "training",   "test", "testing", "val",
                                    "valid", "validation", "dev",  "eval"};

/* A file, and the word in its path that says which data it holds. */
struct file {
    const char *path; /* Below the folder that all the files share. */
    int word;
    size_t word_part; /* How many slashes come before the word. */
    size_t last_part;
    char context[24]; /* The word as it is spelled, with the characters on either side. */
};

/* Bytes above ASCII are letters of other scripts. */
static bool is_letter(char character)
{
    return (character & 0x80) || ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

static int find_word(const char *text, size_t size)
{
    /* As in "testset". */
    if (size > 3 && strncasecmp(text + size - 3, "set", 3) == 0)
        size -= 3;
    for (size_t i = 0; i < HR_COUNT_OF(words); i++) {
        if (strlen(words[i]) == size && strncasecmp(text, words[i], size) == 0)
            return (int)i;
    }
    return NO_WORD;
}

/*
 * The first part of the path that has such a word decides, by its last: test/train-0 is test data,
 * and eval_suite-train is training data. Words before from are in every path, and tell nothing.
 */
static struct file classify(const char *path, const char *from)
{
    struct file file = {.path = path, .word = NO_WORD};
    for (const char *at = from; *at;) {
        size_t size = 0;
        while (is_letter(at[size]))
            size++;
        int word = find_word(at, size);
        if (word != NO_WORD && (file.word == NO_WORD || file.word_part == file.last_part)) {
            int before = at > path && at[-1] != '/';
            int after = at[size] && at[size] != '/';
            file.word = word;
            file.word_part = file.last_part;
            (void)snprintf(file.context, sizeof file.context, "%s%.*s%s", before ? "*" : "",
                           before + (int)size + after, at - before, after ? "*" : "");
            /* Neighbours that are digits differ from shard to shard. */
            for (char *digit = file.context; (digit = strpbrk(digit, "123456789"));)
                *digit = '0';
        }
        file.last_part += *at == '/';
        at += hr_max(size, 1);
    }
    return file;
}

/* ---- Patterns ---- */

static const char *part_of(const struct file *file, size_t part)
{
    const char *at = file->path;
    for (part = hr_min(part, file->last_part); part > 0; part--)
        at = strchr(at, '/') + 1;
    return at;
}

static void put_literal(FILE *out, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        (void)fputc(strchr(PATTERN_SYNTAX, text[i]) ? '?' : text[i], out);
}

static void put_context(FILE *out, const char *context)
{
    for (; *context; context++) {
        if (*context == '0')
            (void)fputs("[0-9]", out);
        else if (*context == '*')
            (void)fputc('*', out);
        else
            put_literal(out, context, 1);
    }
}

/* A glob for one part of the files' paths: how all of them start, a star, and how all end. */
static void put_part(FILE *out, const struct file *files, size_t count, size_t part)
{
    const char *first = part_of(files, part);
    size_t size = strcspn(first, "/");
    size_t head = size;
    size_t tail = size;
    size_t shortest = size;
    bool is_same = true;
    for (size_t i = 1; i < count; i++) {
        const char *other = part_of(&files[i], part);
        size_t other_size = strcspn(other, "/");
        size_t same = 0;
        shortest = hr_min(shortest, other_size);
        while (same < hr_min(head, shortest) && first[same] == other[same])
            same++;
        head = same;
        for (same = 0; same < hr_min(tail, shortest); same++) {
            if (first[size - 1 - same] != other[other_size - 1 - same])
                break;
        }
        tail = same;
        is_same &= other_size == size && head == size;
    }
    if (is_same) {
        put_literal(out, first, size);
        return;
    }
    /* Half of a number would leave out shards that are added later. */
    tail = hr_min(tail, shortest - head);
    while (head && first[head - 1] >= '0' && first[head - 1] <= '9')
        head--;
    tail -= hr_min(tail, strspn(first + size - tail, "0123456789"));
    const char *word = words[files->word];
    const char *found = strcasestr(first, word);
    bool shows_word = found && found + strlen(word) < first + head;
    if (part == files->word_part && !shows_word) {
        put_context(out, files->context);
        /* The ending is kept where it cannot overlap the word. */
        const char *dot = memrchr(first + size - tail, '.', tail);
        if (dot && found && dot > found + strlen(word) && !strcasestr(dot, word))
            put_literal(out, dot, (size_t)(first + size - dot));
        return;
    }
    put_literal(out, first, head);
    (void)fputc('*', out);
    put_literal(out, first + size - tail, tail);
}

/* The files have the same word in the same part. */
static void put_glob(FILE *out, const struct file *files, size_t count)
{
    bool has_one_depth = true;
    for (size_t i = 1; i < count; i++)
        has_one_depth &= files[i].last_part == files->last_part;
    size_t last_part = has_one_depth ? files->last_part : files->word_part;
    for (size_t part = 0; part <= last_part; part++) {
        (void)fputs(part ? "/" : "", out);
        put_part(out, files, count, part);
    }
    if (has_one_depth)
        return;
    (void)fputs("/**/", out);
    put_part(out, files, count, SIZE_MAX);
}

/* The two words for training data make one kind. */
static int kind_of(const struct file *file)
{
    return file->word >= 0 && file->word < TRAINING_WORDS ? 0 : file->word;
}

/* Files that compare equal share a glob. */
static int compare_files(const void *left, const void *right)
{
    const struct file *a = left;
    const struct file *b = right;
    if (a->word != b->word)
        return a->word - b->word;
    if (a->word_part != b->word_part)
        return a->word_part < b->word_part ? -1 : 1;
    int order = (a->word_part == a->last_part) - (b->word_part == b->last_part);
    return order ? order : strcmp(a->context, b->context);
}

/* A list of globs for the first file's kind, and how many files that is. NULL without memory. */
static char *make_pattern(const char *folder, int folder_size, const struct file *files,
                          size_t count, size_t *taken)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    for (*taken = 0; *taken < count && kind_of(&files[*taken]) == kind_of(files);) {
        const struct file *first = &files[*taken];
        while (*taken < count && compare_files(first, &files[*taken]) == 0)
            ++*taken;
        (void)fprintf(out, "%s%.*s", first == files ? "" : ",", folder_size, folder);
        put_glob(out, first, (size_t)(&files[*taken] - first));
    }
    bool has_failed = ferror(out);
    if (fclose(out) == 0 && !has_failed)
        return text;
    free(text);
    return NULL;
}

/* The files are sorted, so those with no word come first and the training files next. */
static enum hr_status describe(const char *pattern, const char *folder, int folder_size,
                               const struct file *files, size_t count,
                               struct hr_listing_notes *notes, struct hr_error *error)
{
    struct hr_error text;
    size_t unnamed = 0;
    while (files[unnamed].word == NO_WORD)
        unnamed++;
    hr_error_set(&text, HR_INVALID, "%s holds training data beside held-out data; give", pattern);
    for (size_t at = unnamed, taken; at < count; at += taken) {
        char *own = make_pattern(folder, folder_size, &files[at], count - at, &taken);
        if (!own)
            return hr_fail_no_memory(error);
        hr_error_append(&text, "%s '%s' for %s", at == unnamed ? "" : ",", own,
                        words[files[at].word]);
        if (at == unnamed)
            notes->training_pattern = own;
        else
            free(own);
    }
    if (unnamed)
        hr_error_append(&text, " (%zu more, such as %.*s%s, %s in none of these)", unnamed,
                        folder_size, folder, files->path, unnamed == 1 ? "is" : "are");
    hr_error_append(&text, "; to read them together, name each or set include_held_out");
    notes->held_out = strdup(text.message);
    return notes->held_out ? HR_OK : hr_fail_no_memory(error);
}

enum hr_status hr_held_out_note(const char *pattern, const struct hr_shard *shards, size_t count,
                                struct hr_listing_notes *notes, struct hr_error *error)
{
    if (notes->held_out)
        return HR_OK;
    const char *first = shards->path;
    size_t shared = strlen(first);
    for (size_t i = 1; i < count; i++) {
        while (strncmp(first, shards[i].path, shared) != 0)
            shared--;
    }
    while (shared && is_letter(first[shared - 1]))
        shared--;
    const char *slash = memrchr(first, '/', shared);
    int folder_size = slash ? (int)(slash + 1 - first) : 0;

    struct file *files = calloc(count, sizeof *files);
    if (!files)
        return hr_fail_no_memory(error);
    bool has_training = false;
    bool has_held_out = false;
    for (size_t i = 0; i < count; i++) {
        files[i] = classify(shards[i].path + folder_size, shards[i].path + shared);
        has_training |= kind_of(&files[i]) == 0;
        has_held_out |= kind_of(&files[i]) > 0;
    }
    enum hr_status status = HR_OK;
    if (has_training && has_held_out) {
        qsort(files, count, sizeof *files, compare_files);
        status = describe(pattern, first, folder_size, files, count, notes, error);
    }
    free(files);
    return status;
}
