/* Options as text: values, features, sources, buckets and patterns. An input is lines of
 * NAME=VALUE. */
#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"
#include "engine/options/source.h"
#include "io/list/pattern.h"
#include "tests/fuzz/fuzz.h"

enum { NAMES_MAX = 20 };

static enum hr_status count_name(void *context, const char *name, size_t literal_size,
                                 struct hr_error *error)
{
    require(literal_size <= strlen(name));
    return ++*(size_t *)context < NAMES_MAX ? HR_OK : hr_fail(error, HR_NOT_FOUND, "enough");
}

static bool follows(const char *text, const char *at, const char *before)
{
    size_t size = strlen(before);
    return (size_t)(at - text) >= size && memcmp(at - size, before, size) == 0;
}

/* Names are only spelled out. With slashes only where they stay here, none leads out of the folder.
 */
static void expand(char *pattern)
{
    for (char *slash = pattern; (slash = strchr(slash, '/')); slash++) {
        if (!follows(pattern, slash, "d") && !follows(pattern, slash, ":") &&
            !follows(pattern, slash, ":/"))
            *slash = '_';
    }
    size_t names = 0;
    if (accepted(hr_pattern_expand(pattern, count_name, &names, &cause)))
        require(names > 0);
}

static void expand_source(const char *text)
{
    struct hr_options *options;
    double weight;
    require_ok(hr_options_create(&options, &cause));
    require_ok(hr_source_text_apply(text, options, &weight, &cause));
    require(weight >= 0 && options->files.count > 0);
    for (size_t i = 0; i < options->files.count; i++)
        expand(options->files.items[i]);
    hr_options_destroy(options);
}

static void describe_columns(const struct hr_options *options)
{
    struct hr_grouping grouping;
    struct hr_schema *schema = make_schema(options, &grouping);
    if (!schema)
        return;
    size_t count;
    const struct hr_column *columns = hr_schema_columns(schema, &count);
    for (size_t i = 0; i < count; i++) {
        for (uint32_t axis = 0; axis < columns[i].values.rank; axis++)
            require(columns[i].values.shape[axis] >= -1);
        for (size_t earlier = 0; earlier < i; earlier++)
            require(strcmp(columns[i].name, columns[earlier].name) != 0);
    }
    hr_schema_release(schema);
}

void fuzz_options(struct hr_bytes input)
{
    require(mkdir("d", 0700) == 0 || errno == EEXIST);
    struct hr_options *typed = parse_options(input, 2);
    struct hr_options *options;
    require_ok(hr_options_copy(typed, &options, &cause));
    hr_options_destroy(typed);
    require(options->file_shift_ratio >= 0 && options->file_shift_ratio < 1);

    for (size_t i = 0; i < options->files.count; i++)
        expand(options->files.items[i]);
    for (size_t i = 0; i < options->sources.count; i++)
        expand_source(options->sources.items[i]);
    describe_columns(options);
    hr_options_destroy(options);
}
