#include "io/format/tar/keys.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/tar.h"
#include "base/text.h"

/* Keys past so many are still checked, but not kept, so that the table has 4 MiB at most. */
#define KEYS_MAX (128 * HR_KIB)

struct slot {
    uint64_t key;        /* Its hash. */
    uint64_t extensions; /* A bit for each, so it is 0 only in an empty slot. */
};

static struct slot *find_slot(struct hr_buffer *table, size_t slots, uint64_t key)
{
    struct slot *items = (struct slot *)table->data;
    size_t at = key & (slots - 1);
    while (items[at].extensions && items[at].key != key)
        at = (at + 1) & (slots - 1);
    return &items[at];
}

static enum hr_status grow(struct hr_tar_keys *keys, struct hr_memory *memory, enum hr_need need)
{
    size_t slots = hr_max(2 * keys->slots, HR_PAGE_BYTES / sizeof(struct slot));
    struct hr_buffer *table;
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, slots * sizeof(struct slot), need, &table);
    if (status != HR_OK)
        return status;
    memset(table->data, 0, slots * sizeof(struct slot));
    for (size_t i = 0; i < keys->slots; i++) {
        struct slot slot = ((const struct slot *)keys->table->data)[i];
        if (slot.extensions)
            *find_slot(table, slots, slot.key) = slot;
    }
    hr_buffer_release(keys->table);
    keys->table = table;
    keys->slots = slots;
    return HR_OK;
}

/* Extensions past the 63rd share the last bit, which can hide a fault but never invent one. */
static uint64_t extension_bit(struct hr_tar_keys *keys, struct hr_bytes extension)
{
    uint32_t hash = hr_tar_hash_extension(extension);
    uint32_t bit = 0;
    while (bit < keys->extension_count && keys->extensions[bit] != hash)
        bit++;
    if (bit == keys->extension_count && bit < HR_TAR_EXTENSION_BITS - 1)
        keys->extensions[keys->extension_count++] = hash;
    return (uint64_t)1 << bit;
}

static enum hr_status refuse(struct hr_bytes sample, struct hr_error *error)
{
    struct hr_tar_member member;
    struct hr_bytes data;
    char name[256] = "";
    while (!*name && hr_tar_next_member(&sample, &member, &data))
        hr_escape(name, sizeof name, member.name.data, member.key.size ? member.name.size : 0);
    return hr_fail(error, HR_MISMATCH,
                   "the archive is not sorted: \"%s\" lies apart from the other members of its "
                   "sample; unpack it, and pack it again with tar --sort=name",
                   name);
}

enum hr_status hr_tar_keys_note(struct hr_tar_keys *keys, struct hr_bytes sample, uint64_t place,
                                uint64_t offset, struct hr_memory *memory, enum hr_need need,
                                struct hr_error *error)
{
    if (keys->count < KEYS_MAX && 2 * keys->count == keys->slots) {
        enum hr_status status = grow(keys, memory, need);
        if (status != HR_OK)
            return status;
    }
    /* The only gap that can lie between two samples is the end of an archive. */
    uint64_t archive = keys->archive + (place == keys->next_place && offset != keys->next_offset);
    struct slot found = {0};
    struct hr_tar_member member;
    for (struct hr_bytes left = sample, data; hr_tar_next_member(&left, &member, &data);) {
        if (!member.key.size)
            continue;
        if (!found.extensions)
            found.key = hr_derive_bytes(archive, member.key.data, member.key.size);
        found.extensions |= extension_bit(keys, member.extension);
    }
    struct slot *slot = find_slot(keys->table, keys->slots, found.key);
    if (slot->extensions && !(slot->extensions & found.extensions))
        return refuse(sample, error);
    if (slot->extensions || keys->count < KEYS_MAX) {
        keys->count += !slot->extensions;
        *slot = found;
    }
    keys->archive = archive;
    keys->next_place = place + 1;
    keys->next_offset = offset + sample.size;
    return HR_OK;
}

void hr_tar_keys_clear(struct hr_tar_keys *keys)
{
    hr_buffer_release(keys->table);
    *keys = (struct hr_tar_keys){0};
}
