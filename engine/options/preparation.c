#include "engine/options/preparation.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

/* Gemma's is 33 MiB. A model's weights, named by mistake, are not worth reading. */
#define TOKENIZER_BYTES_MAX (256 * HR_MIB)

static enum hr_status read_tokenizer(FILE *file, const char *path, struct hr_tokenizer **tokenizer,
                                     struct hr_error *error)
{
    /* Pages that are not read into cost nothing, and a pipe has no size to go by. */
    uint8_t *json = malloc(TOKENIZER_BYTES_MAX);
    if (!json)
        return hr_fail_no_memory(error);
    size_t size = fread(json, 1, TOKENIZER_BYTES_MAX, file);
    enum hr_status status;
    if (ferror(file)) {
        status = hr_fail_system(error, errno, "read the tokenizer", path);
    } else {
        status = size < TOKENIZER_BYTES_MAX
                     ? hr_tokenizer_load((struct hr_bytes){json, size}, tokenizer, error)
                     : hr_fail(error, HR_LIMIT, "a tokenizer.json must be smaller than %s",
                               hr_format_size(TOKENIZER_BYTES_MAX).text);
        if (status != HR_OK)
            hr_error_locate(error, path, -1, -1);
    }
    free(json);
    return status;
}

static enum hr_status load_file(const char *name, struct hr_tokenizer **tokenizer,
                                struct hr_error *error)
{
    struct stat facts;
    bool is_folder = stat(name, &facts) == 0 && S_ISDIR(facts.st_mode);
    char *path;
    if (asprintf(&path, is_folder ? "%s/tokenizer.json" : "%s", name) < 0)
        return hr_fail_no_memory(error);
    FILE *file = fopen(path, "rbe");
    enum hr_status status = file ? read_tokenizer(file, path, tokenizer, error)
                                 : hr_fail_system(error, errno, "open the tokenizer", path);
    if (status == HR_NOT_FOUND && is_folder)
        hr_error_append(error, "; Transformers' save_pretrained() writes that file");
    else if (status == HR_NOT_FOUND)
        hr_error_append(error, "; give the path of a tokenizer.json or its folder, not a model's "
                               "name, or in Python the tokenizer itself");
    if (file)
        (void)fclose(file);
    free(path);
    return status;
}

enum hr_status hr_tokenizer_create(const struct hr_options *options,
                                   struct hr_tokenizer **tokenizer, struct hr_error *error)
{
    if (tokenizer)
        *tokenizer = NULL;
    if (!tokenizer || !options || !hr_options_have_tokenizer(options))
        return hr_fail(
            error, HR_INVALID,
            "hr_tokenizer_create() needs options that name a tokenizer, and a place for it");
    if (options->loaded_tokenizer) {
        *tokenizer = hr_tokenizer_retain(options->loaded_tokenizer);
        return HR_OK;
    }
    const char *json = options->tokenizer_json;
    if (json && options->tokenizer)
        return hr_fail(error, HR_INVALID, "set only one of tokenizer and tokenizer_json");
    return json ? hr_tokenizer_load((struct hr_bytes){(const uint8_t *)json, strlen(json)},
                                    tokenizer, error)
                : load_file(options->tokenizer, tokenizer, error);
}

enum hr_status hr_settle_preparation(const struct hr_options *options,
                                     struct hr_preparation *preparation, struct hr_error *error)
{
    preparation->matches_special_tokens = options->special_tokens == HR_SPECIAL_TOKENS_MATCH;
    preparation->watches_special_tokens = options->special_tokens == HR_SPECIAL_TOKENS_UNSET;
    preparation->map = options->map;
    preparation->map_inputs = (const char *const *)options->map_inputs.items;
    preparation->map_input_count = options->map_inputs.count;
    preparation->map_version = options->map_version;
    preparation->checked_images = (const char *const *)options->checked_images.items;
    preparation->checked_image_count = options->checked_images.count;
    if (options->checked_images.count > 0 &&
        (preparation->filters || hr_preparation_replaces(preparation) ||
         options->on_error == HR_ON_ERROR_REPLACE))
        return hr_fail(error, HR_INVALID,
                       "check_images looks at every record as it is stored, so it cannot go with "
                       "where, subset, a map, a tokenizer or on_error=replace");
    if (!options->map.function && (options->map_version || options->map_inputs.count > 0))
        return hr_fail(error, HR_INVALID, "map_input and map_version need a map");
    if (options->decoder.function && hr_preparation_replaces(preparation))
        return hr_fail(error, HR_INVALID,
                       "a map and a tokenizer work on records before any is decoded, so they "
                       "cannot have a decoder; let a map do the decoding");
    return hr_preparation_check(preparation, error);
}
