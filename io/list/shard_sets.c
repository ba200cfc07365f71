#include "io/list/shard_sets.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "io/codec/codec.h"
#include "io/list/names.h"

#define DIGITS "0123456789"

enum { TOTAL_MAX = 1000000, SHOWN_RUNS_MAX = 40, HASH_DIGITS_MIN = 4, HASH_DIGITS = 16 };

/* The parts of FOLDER/NAME-00002-of-00008-HASH.ENDING, which point into its path. */
struct member {
    const char *path;
    const char *name;
    const char *digits;
    const char *of;
    const char *tail;   /* After the total. */
    const char *ending; /* From the tail's first dot, since Hugging Face puts a hash before it. */
    unsigned long number;
    unsigned long total;
};

static bool parse(const char *path, struct member *member)
{
    const char *name = hr_base_name(path);
    for (const char *of = name; (of = strpbrk(of, "-_")); of++) {
        if (strncmp(of + 1, "of", 2) != 0 || of[3] != *of)
            continue;
        const char *digits = of;
        while (digits > name && strchr(DIGITS, digits[-1]))
            digits--;
        const char *total = of + strlen("-of-");
        const char *tail = total + strspn(total, DIGITS);
        if (digits == of || tail == total)
            continue;
        *member = (struct member){path,
                                  name,
                                  digits,
                                  of,
                                  tail,
                                  strchrnul(tail, '.'),
                                  strtoul(digits, NULL, 10),
                                  strtoul(total, NULL, 10)};
        return member->number <= member->total && member->total <= TOTAL_MAX;
    }
    return false;
}

static int compare_spans(const char *a, const char *a_end, const char *b, const char *b_end)
{
    if (a_end - a != b_end - b)
        return a_end - a < b_end - b ? -1 : 1;
    return memcmp(a, b, (size_t)(a_end - a));
}

/* Without any .gz or the like, since only some of a set may have been decompressed. */
static const char *end_of(const struct member *member)
{
    const char *end = member->path + hr_path_decoded_length(member->path);
    return end < member->ending ? member->ending : end;
}

static int compare_names(const struct member *a, const struct member *b)
{
    int order = compare_spans(a->name, a->digits, b->name, b->digits);
    return order ? order : compare_spans(a->ending, end_of(a), b->ending, end_of(b));
}

static int compare_folders(const struct member *a, const struct member *b)
{
    return compare_spans(a->path, a->name, b->path, b->name);
}

static int by_name(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    int order = compare_names(a, b);
    if (order)
        return order;
    if (a->total != b->total)
        return a->total < b->total ? -1 : 1;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return strcmp(a->path, b->path);
}

static int by_folder(const void *left, const void *right)
{
    int order = compare_folders(left, right);
    return order ? order : by_name(left, right);
}

static size_t count_alike(const struct member *members, size_t count,
                          int (*compare)(const struct member *, const struct member *))
{
    size_t alike = 1;
    while (alike < count && compare(members, &members[alike]) == 0)
        alike++;
    return alike;
}

/* How many members from the first on are numbered one after another. */
static size_t count_run(const struct member *members, size_t count)
{
    size_t run = 1;
    while (run < count && members[run].total == members->total &&
           members[run].number == members->number + run)
        run++;
    return run;
}

static int width_of(const struct member *member)
{
    return (int)(member->of - member->digits);
}

/* End a pattern for the member's set, after the number. It is one of the others. */
static void append_total(struct hr_error *error, const struct member *member,
                         const struct member *others, size_t count)
{
    bool is_mixed = false;
    for (size_t i = 0; i < count; i++)
        is_mixed |= strcmp(others[i].ending, member->ending) != 0;
    const char *end = is_mixed ? end_of(member) : strchr(member->ending, '\0');
    hr_error_append(error, "%.*s%s%.*s%s'", (int)(member->tail - member->of), member->of,
                    member->tail == member->ending ? "" : "*", (int)(end - member->ending),
                    member->ending, is_mixed ? "*" : "");
}

static enum hr_status refuse_totals(const struct member *set, size_t count, struct hr_error *error)
{
    const struct member *a = set;
    const struct member *b = &set[count - 1];
    hr_error_set(error, HR_INVALID,
                 "%s and %s belong to two sets of one name, so one may be left from an earlier "
                 "run; remove it, or give one or both of",
                 a->path, b->path);
    for (int i = 0; i < 2; i++) {
        const struct member *member = i ? b : a;
        hr_error_append(error, "%s '%.*s*", i ? " and" : "", (int)(member->digits - member->path),
                        member->path);
        append_total(error, member, set, count);
    }
    return HR_INVALID;
}

static enum hr_status refuse_hole(const struct member *set, size_t count, const char *missing,
                                  struct hr_error *error)
{
    hr_error_set(error, HR_NOT_FOUND,
                 "this shard is missing from its set, of which %zu of %lu were found; restore it, "
                 "or to read on without it name the others by number: '%.*s{",
                 count, set->total, (int)(set->digits - set->path), set->path);
    size_t at = 0;
    for (size_t runs = 0; at < count && runs < SHOWN_RUNS_MAX; runs++) {
        const struct member *first = &set[at];
        at += count_run(first, count - at);
        const struct member *last = &set[at - 1];
        hr_error_append(error, "%s%s%.*s", runs ? "," : "", first == last ? "" : "{",
                        width_of(first), first->digits);
        if (first != last)
            hr_error_append(error, "..%.*s}", width_of(last), last->digits);
    }
    hr_error_append(error, "%s}", at < count ? ",AND SO ON" : "");
    append_total(error, set, set, count);
    hr_error_locate(error, missing, -1, -1);
    return HR_NOT_FOUND;
}

/* Other tails, such as "-en" or "-0001", tell apart files that belong together. */
static bool has_hash(const struct member *member)
{
    const char *hash = member->tail + 1;
    if (member->ending - hash < HASH_DIGITS_MIN)
        return false;
    size_t size = (size_t)(member->ending - hash);
    return strspn(hash, DIGITS "abcdef") == size &&
           (size >= HASH_DIGITS || strspn(hash, DIGITS) < size);
}

/* The members have one folder and one name. */
static enum hr_status check_set(const char *glob, const struct member *set, size_t count,
                                struct hr_error *error)
{
    if (set->total != set[count - 1].total)
        return refuse_totals(set, count, error);
    /* A glob that matches no member's name matched their folder, and so takes any name. */
    bool takes_any = fnmatch(glob, set->name, 0) != 0;
    for (const struct member *before = set; before + 1 < set + count; before++) {
        const struct member *after = before + 1;
        if (before->number == after->number && (has_hash(before) || has_hash(after)))
            return hr_fail(error, HR_INVALID,
                           "%s and %s are the same shard of one set, so one may be left from an "
                           "earlier run; remove the older files, or name each that you mean",
                           before->path, after->path);
        for (unsigned long number = before->number + 1; number < after->number; number++) {
            char missing[PATH_MAX];
            (void)snprintf(missing, sizeof missing, "%.*s%0*lu%.*s%s%s",
                           (int)(before->digits - before->path), before->path, width_of(before),
                           number, (int)(before->tail - before->of), before->of,
                           before->tail == before->ending ? "" : "-*", before->ending);
            if (takes_any || fnmatch(glob, hr_base_name(missing), 0) == 0)
                return refuse_hole(set, count, missing, error);
        }
    }
    return HR_OK;
}

/* Members of one name are a set for each folder, unless they are one set that is spread out. */
static enum hr_status check_name(const char *glob, struct member *members, size_t count,
                                 struct hr_error *error)
{
    if (count_run(members, count) == count)
        return HR_OK;
    qsort(members, count, sizeof *members, by_folder);
    enum hr_status status = HR_OK;
    for (size_t at = 0, size; status == HR_OK && at < count; at += size) {
        size = count_alike(&members[at], count - at, compare_folders);
        status = check_set(glob, &members[at], size, error);
    }
    return status;
}

enum hr_status hr_shard_sets_check(const char *pattern, const struct hr_shard *files, size_t count,
                                   struct hr_error *error)
{
    struct member *members = calloc(count, sizeof *members);
    if (!members)
        return hr_fail_no_memory(error);
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += parse(files[i].path, &members[found]);
    qsort(members, found, sizeof *members, by_name);
    enum hr_status status = HR_OK;
    for (size_t at = 0, size; status == HR_OK && at < found; at += size) {
        size = count_alike(&members[at], found - at, compare_names);
        status = check_name(hr_base_name(pattern), &members[at], size, error);
    }
    free(members);
    return status;
}
