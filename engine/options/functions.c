/* The options that are the program's own functions or memory, and so cannot be set from text. */
#include "base/error.h"
#include "engine/options/options.h"

enum hr_status hr_options_set_allocator(struct hr_options *options, hr_allocate_function *allocate,
                                        hr_free_function *free_block, void *context,
                                        struct hr_error *error)
{
    if (!options || !allocate != !free_block)
        return hr_fail(error, HR_INVALID,
                       "hr_options_set_allocator() needs options, and both functions or neither");
    options->allocator = (struct hr_allocator){allocate, free_block, context};
    return HR_OK;
}

enum hr_status hr_options_set_decoder(struct hr_options *options, hr_decode_function *decode,
                                      void *context, struct hr_error *error)
{
    if (!options)
        return hr_fail(error, HR_INVALID, "hr_options_set_decoder() needs options");
    options->decoder = (struct hr_decode_stage){decode, context};
    return HR_OK;
}

enum hr_status hr_options_set_map(struct hr_options *options, hr_map_function *map, void *context,
                                  struct hr_error *error)
{
    if (!options)
        return hr_fail(error, HR_INVALID, "hr_options_set_map() needs options");
    options->map.function = map;
    options->map.context = context;
    return HR_OK;
}

void hr_options_set_map_hooks(struct hr_options *options, hr_map_hook_function *enter,
                              hr_map_hook_function *leave)
{
    if (!options)
        return;
    options->map.enter = enter;
    options->map.leave = leave;
}

enum hr_status hr_options_add_transform(struct hr_options *options,
                                        hr_transform_function *transform, void *context,
                                        struct hr_error *error)
{
    if (!options || !transform)
        return hr_fail(error, HR_INVALID,
                       "hr_options_add_transform() needs options and a function");
    if (options->transform_count == HR_TRANSFORMS_MAX)
        return hr_fail(error, HR_LIMIT, "there can be at most %d transforms; have one call several",
                       HR_TRANSFORMS_MAX);
    options->transforms[options->transform_count++] =
        (struct hr_transform_stage){transform, context};
    return HR_OK;
}

enum hr_status hr_options_set_credentials(struct hr_options *options,
                                          hr_credentials_function *function,
                                          hr_release_function *release, void *context,
                                          struct hr_error *error)
{
    if (!options)
        return hr_fail(error, HR_INVALID, "hr_options_set_credentials() needs options");
    struct hr_key_callback *callback =
        function ? hr_key_callback_create(function, release, context) : NULL;
    if (function && !callback)
        return hr_fail_no_memory(error);
    hr_key_callback_release(options->credentials);
    options->credentials = callback;
    return HR_OK;
}

void hr_options_set_tokenizer(struct hr_options *options, struct hr_tokenizer *tokenizer)
{
    if (options)
        options->loaded_tokenizer = tokenizer;
}

void hr_options_set_listing(struct hr_options *options, struct hr_bytes listing)
{
    if (options)
        options->listing = listing;
}
