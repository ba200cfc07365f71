/*
 * Copies tar archives member by member, with their headers as they are.
 *
 * Most readers of tar stop at the first zeros, so a resharded archive has them only at its end.
 * Nothing then parts the samples of two inputs but their keys.
 */
#include "base/tar.h"

#include <stdio.h>

#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "io/write/convert/draft.h"

enum { BLOCK_BYTES = HR_TAR_BLOCK_BYTES, TYPE_AT = 156, GLOBAL_HEADER = 'g' };

static const uint8_t end_of_archive[2 * BLOCK_BYTES];

/* Some members mean something only together with the rest of their archive. */
static enum hr_status check_movable(const struct hr_draft *draft, struct hr_bytes members,
                                    struct hr_error *error)
{
    struct hr_tar_member member;
    for (struct hr_bytes data; hr_tar_next_member(&members, &member, &data);) {
        if (data.data[TYPE_AT - BLOCK_BYTES] == GLOBAL_HEADER)
            return hr_draft_refuse_resharding(
                draft, "it has a global PAX header, which holds for all the members after it",
                error);
        if (member.kind != HR_TAR_HARD_LINK)
            continue;
        char name[256];
        char reason[512];
        hr_escape(name, sizeof name, member.name.data, member.name.size);
        (void)snprintf(reason, sizeof reason,
                       "\"%s\" is a hard link that belongs to no sample, and must stay in one "
                       "archive with its target",
                       name);
        return hr_draft_refuse_resharding(draft, reason, error);
    }
    return HR_OK;
}

static enum hr_status refuse_key(struct hr_draft *draft, struct hr_bytes key,
                                 const char *consequence, struct hr_error *error)
{
    char name[256];
    hr_escape(name, sizeof name, key.data, key.size);
    draft->has_bad_join = true;
    if (draft->tries_joins)
        return HR_OK;
    hr_error_set(error, HR_MISMATCH,
                 "the sample \"%s\" has the key of an earlier one, and in one shard the two would "
                 "%s; give them different keys%s",
                 name, consequence, draft->reshards ? ", or leave --shards out" : "");
    hr_error_locate(error, draft->input->path, -1, -1);
    return HR_MISMATCH;
}

/* Check that a reader of the new shard will find this sample as it is. */
static enum hr_status check_key(struct hr_draft *draft, struct hr_bytes sample,
                                struct hr_error *error)
{
    struct hr_draft_tar *tar = &draft->shard.tar;
    struct hr_tar_member first;
    (void)hr_tar_next(&(struct hr_bytes){sample.data, sample.size}, &first, &(struct hr_bytes){0});
    uint64_t key = hr_derive_bytes(0, first.key.data, first.key.size) | 1;
    if (key == tar->last_key)
        return refuse_key(draft, first.key, "merge", error);
    tar->last_key = key;
    if (!draft->reshards)
        return HR_OK;
    /* With no place or offset to go by, the table takes all the samples for one archive's. */
    enum hr_status status =
        hr_tar_keys_note(&tar->keys, sample, 0, 0, draft->memory, HR_NEED_NOW, error);
    if (status == HR_MISMATCH)
        return refuse_key(draft, first.key, "pass for halves of one sample", error);
    if (status == HR_LIMIT)
        return hr_fail(error, HR_LIMIT, "the samples' keys do not fit in memory_limit; raise it");
    return status == HR_OK ? HR_OK : hr_fail_no_memory(error);
}

static enum hr_status put_members(struct hr_draft *draft, struct hr_bytes members,
                                  struct hr_error *error)
{
    draft->shard.tar.has_end = false;
    enum hr_status status = draft->reshards ? check_movable(draft, members, error) : HR_OK;
    return status == HR_OK ? hr_draft_write(draft, members.data, members.size, error) : status;
}

/* A gap holds zeros, and members that belong to no sample. */
static enum hr_status put_gap(struct hr_draft *draft, struct hr_bytes gap, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    while (status == HR_OK && gap.size) {
        const uint8_t *start = gap.data;
        size_t size = hr_min(gap.size, BLOCK_BYTES);
        struct hr_tar_member member;
        if (memcmp(start, end_of_archive, size) != 0 &&
            hr_tar_next_member(&gap, &member, &(struct hr_bytes){0})) {
            status = put_members(draft, (struct hr_bytes){start, member.extent_bytes}, error);
            continue;
        }
        gap = (struct hr_bytes){start + size, gap.size - size};
        if (!draft->reshards) {
            draft->shard.tar.has_end = true;
            draft->shard.tar.last_key = 0;
            status = hr_draft_write(draft, start, size, error);
        }
    }
    return status;
}

static enum hr_status put(struct hr_draft *draft, const struct hr_input_piece *piece,
                          struct hr_error *error)
{
    if (!piece->record)
        return put_gap(draft, piece->bytes, error);
    struct hr_bytes sample = {piece->record->data, piece->record->size};
    struct hr_bytes gap = {sample.data + sample.size, piece->bytes.size - sample.size};
    enum hr_status status = check_key(draft, sample, error);
    if (status == HR_OK)
        status = put_members(draft, sample, error);
    return status == HR_OK ? put_gap(draft, gap, error) : status;
}

static enum hr_status finish(struct hr_draft *draft, struct hr_error *error)
{
    if (draft->shard.tar.has_end)
        return HR_OK;
    return hr_draft_write(draft, end_of_archive, sizeof end_of_archive, error);
}

const struct hr_rewriter hr_rewriter_tar = {.put = put, .finish = finish};
