/* A window on a shard's sidecar: the second file that some formats keep their lengths in. */
#ifndef HR_IO_INPUT_SIDECAR_H
#define HR_IO_INPUT_SIDECAR_H

#include "io/input/input.h"

/* Zeroed, it is ready for hr_sidecar_start(). */
struct hr_sidecar {
    const struct hr_shard *file;
    struct hr_buffer *buffer;
    struct hr_read read;
    uint64_t wanted_offset;
};

static inline bool hr_sidecar_busy(const struct hr_sidecar *sidecar)
{
    return sidecar->read.shard && !sidecar->read.done;
}

/* Give back its memory and turn to a file, which may be NULL. It must not be busy. */
void hr_sidecar_start(struct hr_sidecar *sidecar, const struct hr_shard *file);

/* The bytes at hand from an offset on. False if they are fewer than size: then load, and retry. */
bool hr_sidecar_look(struct hr_sidecar *sidecar, uint64_t offset, size_t size,
                     struct hr_bytes *bytes);

/* Move the window to where the last look failed. Results are those of hr_input_extend(). */
enum hr_poll hr_sidecar_load(struct hr_sidecar *sidecar, struct hr_reader *reader,
                             struct hr_memory *memory, enum hr_need need, struct hr_error *error);

#endif
