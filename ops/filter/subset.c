#include "ops/filter/subset.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/tar.h"
#include "base/text.h"
#include "ops/fields/decimal.h"
#include "ops/filter/filter.h"

#define DIGITS "0123456789"

enum { BOUND_BYTES_MAX = 64, NAME_BYTES_MAX = 1024, SHARD_NUMBER_DIGITS_MIN = 3 };

/* ---- The option ---- */

/* *bound stays as it is if the text is blank. */
static bool read_bound(const char *text, size_t size, double *bound)
{
    for (; size && hr_is_space((uint8_t)*text); size--)
        text++;
    while (size && hr_is_space((uint8_t)text[size - 1]))
        size--;
    if (size == 0 || size > BOUND_BYTES_MAX)
        return size == 0;
    /* A division would round twice, and then 7% and 0.07 might not adjoin. */
    bool is_percent = text[size - 1] == '%';
    char number[BOUND_BYTES_MAX + sizeof "e-2"];
    (void)snprintf(number, sizeof number, "%.*s%s", (int)size - is_percent, text,
                   is_percent ? "e-2" : "");
    return strchr(DIGITS ".+-", *number) &&
           hr_decimal_real((struct hr_bytes){(const uint8_t *)number, strlen(number)}, bound);
}

static unsigned __int128 point_of(double bound)
{
    return (unsigned __int128)(bound * 0x1p64);
}

static enum hr_status refuse(const char *text, const char *cause, struct hr_error *error)
{
    return hr_fail(error, HR_INVALID, "subset '%.200s': %s", text, cause);
}

enum hr_status hr_subset_parse(const char *text, struct hr_subset *subset, struct hr_error *error)
{
    const char *colon = strchr(text, ':');
    double from = 0, to = 1;
    if (!colon || !read_bound(text, (size_t)(colon - text), &from) ||
        !read_bound(colon + 1, strlen(colon + 1), &to))
        return refuse(text,
                      "write FROM:TO, two shares of the records, as in 0:0.99 for training and "
                      "0.99:1 for validation",
                      error);
    if (!(from >= 0 && from <= 1 && to >= 0 && to <= 1))
        return refuse(text,
                      "FROM and TO are shares from 0 to 1, and not numbers of records; write "
                      "0:0.9 or 0:90%",
                      error);
    if (point_of(from) >= point_of(to))
        return refuse(text, "it is empty, since FROM is not below TO; the last tenth is 0.9:1",
                      error);
    *subset = (struct hr_subset){(uint64_t)point_of(from), (uint64_t)(point_of(to) - 1)};
    return HR_OK;
}

enum hr_status hr_subset_check(const char *text, struct hr_error *error)
{
    struct hr_subset subset;
    return hr_subset_parse(text, &subset, error);
}

/* ---- A shard's key ---- */

/* The endings of compressed files, and what each becomes once the file is decompressed. */
static const struct {
    const char *packed, *plain;
} endings[] = {{".gz", ""},      {".gzip", ""},     {".bgz", ""},     {".zz", ""},
               {".zlib", ""},    {".deflate", ""},  {".zst", ""},     {".zstd", ""},
               {".xz", ""},      {".bz2", ""},      {".bzip2", ""},   {".lz4", ""},
               {".tgz", ".tar"}, {".tzst", ".tar"}, {".txz", ".tar"}, {".tbz2", ".tar"}};

struct name {
    char text[NAME_BYTES_MAX + sizeof ".tar"];
    size_t size;
    uint64_t partition; /* Of the key=value folders just above it; 0 if there is none. */
};

static uint64_t derive_text(uint64_t key, const char *text, size_t size)
{
    key = hr_derive(key, size);
    for (size_t i = 0; i < size; i++)
        key = hr_derive(key, (uint8_t)text[i]);
    return key;
}

/* The shards of a partitioned table mostly share one name, and only those folders tell them apart.
 */
static void enter_folder(struct name *name)
{
    if (name->size > 0)
        name->partition = memchr(name->text, '=', name->size)
                              ? derive_text(name->partition, name->text, name->size)
                              : 0;
    name->size = 0;
}

static bool has_word(const char *text, size_t size, const char *word)
{
    return hr_tar_same_extension((struct hr_bytes){(const uint8_t *)text, size},
                                 (struct hr_bytes){(const uint8_t *)word, strlen(word)});
}

/* The part after the last slash. A URL's escapes are undone, so that a download has the same. */
static void take_name(const char *path, struct name *name)
{
    size_t scheme = strcspn(path, ":");
    bool is_url = strncmp(path + scheme, "://", strlen("://")) == 0 &&
                  (has_word(path, scheme, "http") || has_word(path, scheme, "https"));
    const char *end = path + (is_url ? strcspn(path, "?#") : strlen(path));
    for (const char *at = path; at < end; at++) {
        char byte = *at;
        if (is_url && byte == '%' && strspn(at + 1, DIGITS "abcdefABCDEF") >= 2) {
            byte = (char)strtoul((const char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        if (byte == '/')
            enter_folder(name);
        else if (byte && name->size < NAME_BYTES_MAX)
            name->text[name->size++] = byte;
    }
    name->text[name->size] = '\0';
}

static void undo_compression(struct name *name)
{
    for (size_t i = 0; i < HR_COUNT_OF(endings); i++) {
        size_t length = strlen(endings[i].packed);
        if (length > name->size)
            continue;
        char *ending = name->text + name->size - length;
        if (has_word(ending, length, endings[i].packed)) {
            name->size = (size_t)(stpcpy(ending, endings[i].plain) - name->text);
            return;
        }
    }
}

/* The digits of the shard's number, in c4-00003-of-01024.json or in shard-000003.tar; or NULL. */
static const char *find_number(const char *name)
{
    const char *number = NULL;
    size_t count = 0;
    for (const char *at = name; (at = strpbrk(at, DIGITS)); count++) {
        number = at;
        at += strspn(at, DIGITS);
        if (strncmp(at, "-of-", strlen("-of-")) == 0 && strspn(at + strlen("-of-"), DIGITS) > 0)
            return number;
    }
    return count == 1 && strspn(number, DIGITS) >= SHARD_NUMBER_DIGITS_MIN ? number : NULL;
}

/* A numbered shard goes by its number alone, since `headrace convert` keeps nothing else. */
uint64_t hr_subset_shard_key(const char *path)
{
    struct name name = {0};
    take_name(path, &name);
    undo_compression(&name);
    const char *number = find_number(name.text);
    const char *start = number ? number + strspn(number, "0") : name.text;
    size_t size = number ? strspn(start, DIGITS) : name.size;
    return derive_text(name.partition, start, size);
}
