/* hr_sample_decode(). The features lie in one allocation with their tensors, names and numbers. */
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/fields/blob.h"
#include "ops/fields/decode_check.h"
#include "ops/fields/sample/members.h"

struct member {
    struct hr_tensor tensor;
    struct hr_npy array;
    struct hr_bytes string;
    int64_t number;
};

/* Whether WebDataset reads a member with this extension as a whole number. */
static bool names_a_number(struct hr_bytes extension)
{
    static const char *const names[] = {"cls", "cls2", "class", "count", "index", "inx", "id"};
    const uint8_t *dot = memrchr(extension.data, '.', extension.size);
    size_t start = dot ? (size_t)(dot + 1 - extension.data) : 0;
    struct hr_bytes last_part = {extension.data + start, extension.size - start};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        struct hr_bytes name = {(const uint8_t *)names[i], strlen(names[i])};
        if (hr_tar_same_extension(last_part, name))
            return true;
    }
    return false;
}

static size_t aligned_size(size_t size)
{
    return hr_round_up(size, sizeof(int64_t));
}

static uint8_t *keep(uint8_t **free_space, struct hr_bytes bytes)
{
    uint8_t *copy = memcpy(*free_space, bytes.data, bytes.size);
    *free_space += aligned_size(bytes.size);
    return copy;
}

static struct hr_feature decode_member(struct hr_bytes name, struct hr_bytes value, bool is_key,
                                       struct member *member, uint8_t **free_space)
{
    struct hr_npy *array = &member->array;
    if (!hr_blob_array(value, array)) {
        /* The copy is aligned. */
        member->tensor = (struct hr_tensor){array->type, array->rank, array->shape, *free_space};
        hr_npy_copy_native(array, value.data + array->data_offset, *free_space);
        *free_space += aligned_size(array->data_bytes);
    } else if (names_a_number(name) && hr_blob_integer(value, &member->number)) {
        member->tensor = (struct hr_tensor){HR_INT64, 0, array->shape, &member->number};
    } else {
        member->string = is_key ? (struct hr_bytes){keep(free_space, value), value.size} : value;
        member->tensor = (struct hr_tensor){HR_BYTES, 0, array->shape, &member->string};
    }
    uint8_t *lower = keep(free_space, name);
    for (size_t i = 0; i < name.size; i++)
        lower[i] = hr_tar_lower(lower[i]);
    return (struct hr_feature){{lower, name.size}, false, 1, &member->tensor};
}

enum hr_status hr_sample_decode(const void *record, size_t size, struct hr_feature **features,
                                size_t *count, struct hr_error *error)
{
    if (hr_decode_check(record, size, features, count, error) != HR_OK)
        return HR_INVALID;
    struct hr_members stored;
    struct hr_bytes name, value;
    size_t found = 0;
    size_t copied_bytes = 0;
    bool is_tar = hr_tar_read((struct hr_bytes){record, size}, &stored.member) == HR_TAR_MEMBER;
    for (hr_members_start(&stored, record, size); is_tar && hr_members_next(&stored, &name, &value);
         found++)
        copied_bytes += aligned_size(name.size) +
                        (!found || hr_npy_has_magic(value) ? aligned_size(value.size) : 0);
    if (!found || stored.left.size)
        return hr_fail(error, HR_MISMATCH, "the record is not a sample of a tar file");
    *features = malloc(found * (sizeof **features + sizeof(struct member)) + copied_bytes);
    if (!*features)
        return hr_fail_no_memory(error);
    struct member *members = (struct member *)(*features + found);
    uint8_t *free_space = (uint8_t *)(members + found);
    for (hr_members_start(&stored, record, size); hr_members_next(&stored, &name, &value); ++*count)
        (*features)[*count] = decode_member(name, value, !*count, &members[*count], &free_space);
    return HR_OK;
}
