#include "io/list/held_out.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/list/advice.h"
#include "io/list/names.h"

enum { TRAINING_WORDS = 3, NO_WORD = -1 };

static const char *const words[] = {"train",   "training", "trainval", "test",       "testing",
                                    "testa",   "testb",    "val",      "valid",      "validation",
                                    "dev",     "devtest",  "eval",     "evaluation", "holdout",
                                    "heldout", "held"};

/* As in "tests" and "testset". */
static const char *const word_endings[] = {"", "s", "set", "data"};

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

/* A capital after a small letter starts a new word, as in "testData". */
static size_t measure_word(const char *text)
{
    size_t size = is_letter(*text);
    while (
        size && is_letter(text[size]) &&
        !(text[size - 1] >= 'a' && text[size - 1] <= 'z' && text[size] >= 'A' && text[size] <= 'Z'))
        size++;
    return size;
}

static int find_word(const char *text, size_t size)
{
    for (size_t i = 0; size && i < HR_COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if (length > size || strncasecmp(text, words[i], length) != 0)
            continue;
        for (size_t j = 0; j < HR_COUNT_OF(word_endings); j++) {
            if (strlen(word_endings[j]) == size - length &&
                strncasecmp(text + length, word_endings[j], size - length) == 0)
                return (int)i;
        }
    }
    return NO_WORD;
}

struct hr_split_word hr_split_word_in(const char *name)
{
    struct hr_split_word found = {0};
    for (size_t at = 0; name[at];) {
        size_t size = measure_word(name + at);
        int word = find_word(name + at, size);
        if (word != NO_WORD)
            found = (struct hr_split_word){words[word], word < TRAINING_WORDS, at, at + size};
        at += hr_max(size, 1);
    }
    return found;
}

/*
 * The first part of the path that has such a word decides, by its last: test/train-0 is test data,
 * and eval_suite-train is training data. Words before from are in every path, and tell nothing.
 */
static struct file classify(const char *path, const char *from)
{
    struct file file = {.path = path, .word = NO_WORD};
    for (const char *at = from; *at;) {
        size_t size = measure_word(at);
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

static void put_context(FILE *out, const char *context)
{
    for (; *context; context++) {
        if (*context == '0')
            (void)fputs("[0-9]", out);
        else if (*context == '*')
            (void)fputc('*', out);
        else
            hr_put_literal(out, context, 1);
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
        hr_put_literal(out, first, size);
        return;
    }
    /* Keep no digits next to the star: they would leave out shards that are added later. */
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
            hr_put_literal(out, dot, (size_t)(first + size - dot));
        return;
    }
    hr_put_literal(out, first, head);
    (void)fputc('*', out);
    hr_put_literal(out, first + size - tail, tail);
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

/* The words for training data make one kind. */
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
    return hr_close_text(out, &text);
}

/* The files are sorted, so those with no word come first and any training files next. */
static enum hr_status describe(const char *pattern, const char *folder, int folder_size,
                               const struct file *files, size_t count,
                               struct hr_listing_notes *notes, struct hr_error *error)
{
    struct hr_error text;
    size_t unnamed = 0;
    while (files[unnamed].word == NO_WORD)
        unnamed++;
    bool has_rest = notes->training_pattern;
    hr_error_set(&text, HR_INVALID,
                 "%s holds %s data beside held-out data; to read them together, "
                 "name each or set include_held_out, or else give",
                 pattern, has_rest ? "other" : "training");
    if (has_rest &&
        hr_notes_add_split(notes, NULL, "train", notes->training_pattern, error) != HR_OK)
        return HR_NO_MEMORY;
    for (size_t at = unnamed, taken = 0; at < count; at += taken) {
        char *own = make_pattern(folder, folder_size, &files[at], count - at, &taken);
        if (hr_notes_add_split(notes, NULL, words[files[at].word], own, error) != HR_OK) {
            free(own);
            return HR_NO_MEMORY;
        }
        hr_error_append(&text, "%s", at == unnamed ? "" : ",");
        hr_error_append_pattern(&text, own);
        hr_error_append(&text, " for %s", words[files[at].word]);
        if (notes->training_pattern)
            free(own);
        else
            notes->training_pattern = own;
    }
    if (has_rest) {
        hr_error_append(&text, ",");
        hr_error_append_pattern(&text, notes->training_pattern);
        hr_error_append(&text, " for the rest");
    } else if (unnamed) {
        hr_error_append(&text, " (%zu more, such as %.*s%s, %s in none of these)", unnamed,
                        folder_size, folder, files->path, unnamed == 1 ? "is" : "are");
    }
    notes->held_out = strdup(text.message);
    return notes->held_out ? HR_OK : hr_fail_no_memory(error);
}

/*
 * Whether what the paths share says what all of the files are: eval/a beside eval/b_test, or test_a
 * beside test_b_dev. Folders further up, such as /home/dev, are not about the data.
 */
static bool is_named_as_a_whole(const char *path, size_t folder_size, size_t shared_size)
{
    const char *slash = folder_size ? memrchr(path, '/', folder_size - 1) : NULL;
    for (const char *at = slash ? slash : path; at < path + shared_size;) {
        size_t size = measure_word(at);
        int word = find_word(at, size);
        if (word >= (at < path + folder_size ? 0 : TRAINING_WORDS))
            return true;
        at += hr_max(size, 1);
    }
    return false;
}

static char *make_pattern_for_unnamed(const struct hr_shard *shards, const struct file *files,
                                      size_t count)
{
    bool *is_unnamed = calloc(count, sizeof *is_unnamed);
    if (!is_unnamed)
        return NULL;
    for (size_t i = 0; i < count; i++)
        is_unnamed[i] = files[i].word == NO_WORD;
    char *pattern = hr_pattern_for(shards, count, is_unnamed);
    free(is_unnamed);
    return pattern;
}

enum hr_status hr_held_out_note(const char *pattern, const struct hr_shard *shards, size_t count,
                                struct hr_listing_notes *notes, struct hr_error *error)
{
    if (notes->held_out)
        return HR_OK;
    const char *first = shards->path;
    size_t shared = hr_shared_start_size(shards, count);
    while (shared && is_letter(first[shared - 1]))
        shared--;
    const char *slash = memrchr(first, '/', shared);
    int folder_size = slash ? (int)(slash + 1 - first) : 0;

    struct file *files = calloc(count, sizeof *files);
    if (!files)
        return hr_fail_no_memory(error);
    bool has_training = false;
    bool has_held_out = false;
    bool has_unnamed = false;
    for (size_t i = 0; i < count; i++) {
        files[i] = classify(shards[i].path + folder_size, shards[i].path + shared);
        has_training |= kind_of(&files[i]) == 0;
        has_held_out |= kind_of(&files[i]) > 0;
        has_unnamed |= files[i].word == NO_WORD;
    }
    enum hr_status status = HR_OK;
    /* Training files need not say so: the Pile has 00.jsonl beside val.jsonl. */
    if (has_held_out && !has_training && has_unnamed &&
        !is_named_as_a_whole(first, (size_t)folder_size, shared)) {
        notes->training_pattern = make_pattern_for_unnamed(shards, files, count);
        has_training = notes->training_pattern;
        status = has_training ? HR_OK : hr_fail_no_memory(error);
    }
    if (has_training && has_held_out) {
        qsort(files, count, sizeof *files, compare_files);
        status = describe(pattern, first, folder_size, files, count, notes, error);
    }
    free(files);
    return status;
}
