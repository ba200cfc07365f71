#include "io/list/glob.h"

#include <fnmatch.h>
#include <string.h>

#include "base/numbers.h"
#include "io/list/companions.h"

const char *hr_take_part(const char *path, char part[HR_PART_BYTES])
{
    size_t size = strcspn(path, "/");
    *(char *)mempcpy(part, path, hr_min(size, HR_PART_BYTES - 1)) = '\0';
    return path + size + (path[size] == '/');
}

bool hr_is_key_value(const char *name, size_t size)
{
    const char *equals = memchr(name, '=', size);
    return equals && equals > name;
}

static bool starts_with_tree(const char *rest)
{
    return strncmp(rest, "**", 2) == 0 && (!rest[2] || rest[2] == '/');
}

static void add_way(struct hr_glob_ways *ways, struct hr_glob glob, bool is_left_out)
{
    if (is_left_out)
        ways->is_left_out = true;
    else
        ways->items[ways->count++] = glob;
}

struct hr_glob_ways hr_glob_step(struct hr_glob glob, const char *name)
{
    struct hr_glob_ways ways = {0};
    if (!*glob.rest) {
        struct hr_glob below = {"", .depth = glob.depth + !glob.in_partition};
        below.in_partition = below.depth == 1 && hr_is_key_value(name, strlen(name));
        if (!glob.in_tree)
            add_way(&ways, below, hr_is_companion(name));
        return ways;
    }
    const char *rest = glob.rest;
    bool is_tree = starts_with_tree(rest);
    while (starts_with_tree(rest))
        rest += 2 + strspn(rest + 2, "/");
    char part[HR_PART_BYTES];
    rest = hr_take_part(*rest ? rest : "*", part);
    /* A name may hold wildcards itself. */
    bool matches = strcmp(part, name) == 0 || fnmatch(part, name, 0) == 0;
    bool is_companion = (matches || is_tree) && hr_is_companion(name);
    if (matches)
        add_way(&ways, (struct hr_glob){rest, rest[-1] == '/', .in_tree = glob.in_tree || is_tree},
                is_companion && !hr_is_companion(part));
    if (is_tree)
        add_way(&ways, (struct hr_glob){glob.rest, .in_tree = true}, is_companion);
    return ways;
}

enum hr_glob_outcome hr_glob_judge_file(struct hr_glob glob)
{
    if (*glob.rest)
        return HR_GLOB_MISSED;
    if (glob.depth > 2)
        return HR_GLOB_FURTHER_DOWN;
    return glob.depth > 1 ? HR_GLOB_IN_SUB_FOLDER : HR_GLOB_MATCHED;
}

enum hr_glob_outcome hr_glob_match(struct hr_glob glob, const char *path)
{
    if (!*path)
        return hr_glob_judge_file(glob);
    char name[HR_PART_BYTES];
    const char *below = hr_take_part(path, name);
    struct hr_glob_ways ways = hr_glob_step(glob, name);
    uint64_t best = ways.is_left_out ? HR_GLOB_LEFT_OUT : HR_GLOB_MISSED;
    for (unsigned i = 0; best != HR_GLOB_MATCHED && i < ways.count; i++)
        best = hr_max(best, hr_glob_match(ways.items[i], below));
    return (enum hr_glob_outcome)best;
}
