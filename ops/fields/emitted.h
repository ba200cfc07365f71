/* What decoded.c keeps of a stage's fields, and decoded_source.c reads. */
#ifndef HR_OPS_FIELDS_EMITTED_H
#define HR_OPS_FIELDS_EMITTED_H

#include "base/nested.h"
#include "ops/fields/decoded.h"

/* One tensor that the stage emitted. */
struct hr_emitted {
    struct hr_emitted *next;
    struct hr_bytes name;
    size_t key;              /* Its number among the keys that were asked for; else their count. */
    struct hr_tensor tensor; /* It has no data unless the key was asked for. */
    const struct hr_nested *steps; /* NULL unless the tensor is cut into steps. */
    int64_t shape[];
};

struct hr_fields {
    struct hr_decode_stage stage; /* It has no function if a map emits the fields. */
    struct hr_bytes *keys;        /* Sorted, and each once. */
    size_t key_count;
    size_t *key_of_spec;             /* Numbered as ops/fields/chooser.h says. */
    const struct hr_emitted **found; /* By key, and a NULL for the features that read none. */

    struct hr_arena *scratch, *strings;
    struct hr_record record;
    bool is_running;
    struct hr_emitted **link; /* Where the next field goes; NULL until a map begins a record. */
    const struct hr_decoded *last; /* Of a map's records. */
    uint32_t record_count;
    struct hr_error fault; /* The first failure of a call that the stage made and may ignore. */
    struct hr_error said;  /* What the stage itself reports. */
};

#endif
