/*
 * Notices an unsorted tar archive, in which the members of a sample lie apart.
 *
 * The sign is a key that comes back with none of the extensions that it last had. A key that comes
 * back with any of them is another sample of the same name, and so is one in another of several
 * archives that were joined.
 */
#ifndef HR_IO_FORMAT_TAR_KEYS_H
#define HR_IO_FORMAT_TAR_KEYS_H

#include "base/memory.h"
#include "base/record.h"

enum { HR_TAR_EXTENSION_BITS = 64 };

/* The keys of one shard so far. Zeroed, it is ready for the first sample. */
struct hr_tar_keys {
    struct hr_buffer *table;
    size_t slots;
    size_t count;

    uint64_t archive; /* How many archives have ended. */
    uint64_t next_place;
    uint64_t next_offset; /* Where that place starts if the archive goes on. */

    uint32_t extensions[HR_TAR_EXTENSION_BITS]; /* Their hashes, in order of appearance. */
    uint32_t extension_count;
};

/*
 * Note the sample at that place and offset. HR_MISMATCH, with the cause in error, says that the
 * archive is unsorted; other failures are hr_memory_take()'s. A failed call can be repeated.
 */
HR_MUST_CHECK enum hr_status hr_tar_keys_note(struct hr_tar_keys *keys, struct hr_bytes sample,
                                              uint64_t place, uint64_t offset,
                                              struct hr_memory *memory, enum hr_need need,
                                              struct hr_error *error);

/* Forget them, and give the memory back. */
void hr_tar_keys_clear(struct hr_tar_keys *keys);

#endif
