#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/pages.h"
#include "engine/options/grouping.h"

const struct fuzz_target fuzz_targets[] = {
    {"shards", fuzz_shards, 2000},
    {"arrow", fuzz_arrow, 1000},
    {"records", fuzz_records, 3000},
    {"json", fuzz_json, 2000},
    {"keys", fuzz_keys, 1000},
    {"map", fuzz_map, 2000},
    {"options", fuzz_options, 5000},
    {"parquet", fuzz_parquet, 2000},
    {"saved", fuzz_saved, 300},
    {"csv", fuzz_csv, 1000},
    {"filter", fuzz_filter, 3000},
    {"json_array", fuzz_json_array, 500},
#ifdef HAVE_TOKENIZER
    {"pattern", fuzz_pattern, 1000},
    {"tokenizer", fuzz_tokenizer, 3000},
#endif
#ifdef HAVE_CURL
    {"remote", fuzz_remote, 1000},
#endif
#if defined HAVE_INIH && defined HAVE_JANSSON
    {"jobs", fuzz_jobs, 1000},
#endif
    {0},
};

struct hr_error cause;
uint8_t fresh_memory_byte;

void give_up(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "%s:%d: %s does not hold; the last error was \"%s\"\n", file, line,
            condition, cause.message);
    abort();
}

bool accepted(enum hr_status status)
{
    require(status == HR_OK || (cause.status == status && *cause.message));
    return status == HR_OK;
}

uint8_t take_byte(struct hr_bytes *input)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++;
}

static struct hr_bytes take_until(struct hr_bytes *input, const char *separator)
{
    const uint8_t *end = memmem(input->data, input->size, separator, strlen(separator));
    struct hr_bytes part = {input->data, end ? (size_t)(end - input->data) : input->size};
    size_t taken = part.size + (end ? strlen(separator) : 0);
    *input = (struct hr_bytes){input->data + taken, input->size - taken};
    return part;
}

struct hr_bytes take_part(struct hr_bytes *input)
{
    return take_until(input, "\n--\n");
}

char *take_line(struct hr_bytes *input)
{
    struct hr_bytes line = take_until(input, "\n");
    char *text = strndup((const char *)line.data, line.size);
    require(text);
    return text;
}

static bool is_option(const char *name)
{
    const struct hr_option_info *option;
    for (size_t i = 0; (option = hr_option_info(i)) && strcmp(option->name, name) != 0;)
        i++;
    return option;
}

struct hr_options *parse_options(struct hr_bytes lines, unsigned other_names)
{
    struct hr_options *options;
    require_ok(hr_options_create(&options, &cause));
    while (lines.size) {
        char *name = take_line(&lines);
        char *value = strchrnul(name, '=');
        if (*value)
            *value++ = '\0';
        bool is_known = is_option(name);
        if (is_known || other_names > 0)
            (void)accepted(hr_options_set(options, name, value, &cause));
        other_names -= !is_known && other_names > 0;
        free(name);
    }
    return options;
}

struct hr_schema *make_schema(const struct hr_options *options, struct hr_grouping *grouping)
{
    if (!accepted(hr_grouping_make(options, grouping, &cause)))
        return NULL;
    struct hr_schema_config config = {.features = (const char *const *)options->features.items,
                                      .feature_count = options->features.count,
                                      .token_feature = options->token_feature,
                                      .rows = -1,
                                      .valid_column = true,
                                      .measures = grouping->kind != HR_GROUPING_NONE,
                                      .length_feature = options->length_feature,
                                      .packing = hr_packing_make(options)};
    struct hr_schema *schema;
    if (!accepted(hr_schema_create(&config, &schema, &cause)))
        return NULL;
    if (accepted(hr_grouping_set_unit(grouping, schema, &cause)))
        return schema;
    hr_schema_release(schema);
    return NULL;
}

uint8_t *copy_bytes(struct hr_bytes bytes, size_t slack_bytes)
{
    uint8_t *copy = malloc(hr_max(bytes.size + slack_bytes, 1));
    require(copy);
    memset(mempcpy(copy, bytes.data, bytes.size), 1, slack_bytes);
    return copy;
}

struct hr_shard store_file(const char *name, struct hr_bytes bytes)
{
    int file = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct stat facts;
    require(file >= 0 && write(file, bytes.data, bytes.size) == (ssize_t)bytes.size);
    require(ftruncate(file, (off_t)bytes.size) == 0 && fstat(file, &facts) == 0);
    close(file);
    return hr_shard_of_file(name, &facts);
}

static uint64_t digest_tensor(uint64_t digest, const struct hr_tensor *tensor)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        count *= (uint64_t)tensor->shape[axis];
        digest = hr_derive(digest, (uint64_t)tensor->shape[axis]);
    }
    if (count && tensor->type != HR_BYTES)
        return hr_derive_bytes(digest, tensor->data, count * hr_type_size(tensor->type));
    for (const struct hr_bytes *string = tensor->data; count--; string++)
        digest = hr_derive_bytes(digest, string->size ? string->data : (const uint8_t *)"",
                                 string->size);
    return digest;
}

uint64_t digest_columns(uint64_t digest, const struct hr_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        digest = digest_tensor(digest, &columns[i].values);
        for (uint32_t level = 0; level < columns[i].ragged_rank; level++)
            digest = digest_tensor(digest, &columns[i].offsets[level]);
    }
    return digest;
}

/* The linker sends the pools here: a sanitizer sees the ends of allocations, not of mappings. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(hr_pages_map) __wrap_hr_pages_map;
__typeof__(hr_pages_unmap) __wrap_hr_pages_unmap;

uint8_t *__wrap_hr_pages_map(struct hr_pages *pages, size_t size)
{
    (void)pages;
    uint8_t *data = aligned_alloc(HR_PAGE_BYTES, size);
    return data ? memset(data, fresh_memory_byte, size) : NULL;
}

void __wrap_hr_pages_unmap(uint8_t *data, size_t size)
{
    (void)size;
    free(data);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
