/* The members of a tar archive (ustar, GNU, PAX or V7), named as WebDataset names them. */
#ifndef HR_BASE_TAR_H
#define HR_BASE_TAR_H

#include <headrace.h>

enum { HR_TAR_BLOCK_BYTES = 512, HR_TAR_JOINED_BYTES = 256 };

enum hr_tar_kind { HR_TAR_FILE, HR_TAR_HARD_LINK, HR_TAR_SYMBOLIC_LINK, HR_TAR_OTHER };

/* It may point into itself, so it cannot be copied. Offsets count from its first header. */
struct hr_tar_member {
    struct hr_bytes name;
    struct hr_bytes key; /* Empty if it belongs to no sample, as a folder or a hidden file. */
    struct hr_bytes extension;
    struct hr_bytes target; /* Of a link. */
    enum hr_tar_kind kind;
    uint64_t data_offset;
    uint64_t data_bytes;
    uint64_t extent_bytes; /* With padding. After HR_TAR_SHORT, the least that says more. */
    bool is_sparse;
    bool has_size_attribute;             /* It overrules the header's size. */
    uint8_t joined[HR_TAR_JOINED_BYTES]; /* For a name that ustar stores in two parts. */
};

enum hr_tar_found { HR_TAR_MEMBER, HR_TAR_SHORT, HR_TAR_BROKEN };

/* Read the headers at the start of bytes, which need not hold the member's data. */
enum hr_tar_found hr_tar_read(struct hr_bytes bytes, struct hr_tar_member *member);

/*
 * Take the next member from a sample, and give its data. False at the end. Checksums are not
 * looked at again.
 */
bool hr_tar_next_member(struct hr_bytes *sample, struct hr_tar_member *member,
                        struct hr_bytes *data);

/* The same, passing over all but the files that have a key. */
bool hr_tar_next(struct hr_bytes *sample, struct hr_tar_member *member, struct hr_bytes *data);

/* Turn a link's last header into that of a file of that size. */
void hr_tar_make_file(uint8_t *block, uint64_t data_bytes);

/* Extensions count as lower case. */
static inline uint8_t hr_tar_lower(uint8_t letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter;
}

static inline uint32_t hr_tar_hash_extension(struct hr_bytes extension)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < extension.size; i++)
        hash = (hash ^ hr_tar_lower(extension.data[i])) * 0x01000193U;
    return hash;
}

static inline bool hr_tar_same_extension(struct hr_bytes a, struct hr_bytes b)
{
    size_t same = 0;
    while (a.size == b.size && same < a.size &&
           hr_tar_lower(a.data[same]) == hr_tar_lower(b.data[same]))
        same++;
    return same == a.size && same == b.size;
}

/* A bit for each extension that a sample has, by its hash. */
uint64_t hr_tar_extension_bits(struct hr_bytes sample);

#endif
