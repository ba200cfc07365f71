/* What the program's decoders, maps and transforms have in common. */
#ifndef HR_OPS_FIELDS_CUSTOM_STAGE_H
#define HR_OPS_FIELDS_CUSTOM_STAGE_H

#include <headrace.h>

struct hr_decode_stage {
    hr_decode_function *function;
    void *context;
};

struct hr_map_stage {
    hr_map_function *function; /* NULL if there is no map. */
    void *context;
    hr_map_hook_function *enter, *leave;
};

struct hr_transform_stage {
    hr_transform_function *function;
    void *context;
};

/* As hr_tensor_fault(), for a tensor whose items a stage asks the library to provide. */
const char *hr_custom_stage_shape_fault(const struct hr_tensor *tensor);

/* Make an error ready to be handed to a stage. */
static inline void hr_custom_stage_clear(struct hr_error *error)
{
    error->status = HR_OK;
    error->record = error->offset = -1;
    error->shard[0] = error->message[0] = '\0';
}

/*
 * Turn what a failed stage returned, and whatever it left in error, into a failure that has a
 * message and cannot be taken for the end or a timeout. who is as in "the decoder".
 */
enum hr_status hr_custom_stage_failure(const char *who, enum hr_status status,
                                       struct hr_error *error);

#endif
