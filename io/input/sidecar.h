/* The NAME.idx of Megatron or fairseq, which gives the type and the lengths of NAME.bin. */
#ifndef HR_IO_INPUT_SIDECAR_H
#define HR_IO_INPUT_SIDECAR_H

#include "io/input/input.h"

/*
 * Give each NAME.bin among the shards its NAME.idx, if there is one. A listed NAME.idx stands for
 * its NAME.bin. Free the shards in any case.
 */
HR_MUST_CHECK enum hr_status hr_sidecars_find(struct hr_shards *shards, struct hr_error *error);

enum hr_sidecar_stage {
    HR_SIDECAR_HEADER,
    HR_SIDECAR_FIRST_START,
    HR_SIDECAR_LAST_LENGTH,
    HR_SIDECAR_LAST_START,
    HR_SIDECAR_KNOWN
};

/* A window on one sidecar. Zeroed, it is ready for hr_sidecar_start(). */
struct hr_sidecar {
    const struct hr_shard *file;
    struct hr_buffer *buffer;
    struct hr_read read;
    uint64_t wanted_offset;

    enum hr_sidecar_stage stage;
    bool is_megatron; /* Other tools use the same ending. */
    struct hr_megatron megatron;
};

static inline bool hr_sidecar_busy(const struct hr_sidecar *sidecar)
{
    return sidecar->read.shard && !sidecar->read.done;
}

/* Give back its memory and turn to a file, which may be NULL. It must not be busy. */
void hr_sidecar_start(struct hr_sidecar *sidecar, const struct hr_shard *file);

/* These two return false when they need hr_sidecar_load() first. */
bool hr_sidecar_learn(struct hr_sidecar *sidecar);
bool hr_sidecar_lengths(struct hr_sidecar *sidecar, const struct hr_framing *framing,
                        uint64_t first, struct hr_bytes *lengths);

enum hr_input_result hr_sidecar_load(struct hr_sidecar *sidecar, struct hr_reader *reader,
                                     struct hr_memory *memory, enum hr_need need,
                                     struct hr_error *error);

#endif
