/* The options that are the program's own functions, and so cannot be set from text. */
#include "base/error.h"
#include "engine/options.h"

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
