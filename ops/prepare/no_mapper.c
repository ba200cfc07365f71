/* Lets the library link until ops/map/ defines these. A map then cannot be made. */
#include "ops/map/mapper.h"

__attribute__((weak)) struct hr_mapper *
hr_mapper_create(const struct hr_map_stage *stage, const struct hr_spec *specs, size_t spec_count,
                 const char *const *inputs, size_t input_count)
{
    (void)stage, (void)specs, (void)spec_count, (void)inputs, (void)input_count;
    return NULL;
}

__attribute__((weak)) void hr_mapper_destroy(struct hr_mapper *mapper)
{
    (void)mapper;
}

__attribute__((weak)) enum hr_status hr_mapper_run(struct hr_mapper *mapper,
                                                   struct hr_mapping *mappings, size_t count,
                                                   struct hr_arena *scratch, struct hr_error *error)
{
    (void)mapper, (void)mappings, (void)count, (void)scratch, (void)error;
    return HR_UNSUPPORTED;
}
