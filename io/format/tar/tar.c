/*
 * WebDataset. A record is a sample's members as they lie, with any that belong to no sample, up to
 * the next sample's first header. Only that header or the end of the archive shows that a sample
 * is whole, so a broken header takes the samples on both sides of it.
 *
 * What one sample's bytes cannot show is left to the hooks in hooks.c.
 */
#include <inttypes.h>

#include "base/numbers.h"
#include "base/random.h"
#include "base/tar.h"
#include "base/text.h"
#include "io/format/format.h"

enum { BLOCK_BYTES = HR_TAR_BLOCK_BYTES, MEMBERS_MAX = 4096, FEW_MEMBERS = 4 };

/* Writers pad an archive to 10 KiB or so. Far more zeros are a hole that a download left. */
#define PADDING_BYTES_MAX HR_MIB

extern const struct hr_scan_hooks hr_tar_hooks;

enum verdict { WHOLE, SHORT, BROKEN, HOLLOW, SPARSE, REPEATED, CROWDED, OVERSIZED };

struct sample {
    uint64_t bytes;        /* Of the members so far. */
    uint64_t wanted_bytes; /* After SHORT. */
    uint64_t gap_bytes;    /* After WHOLE: the zeros that follow. */
    uint32_t count;
    bool has_links;
    struct hr_tar_member first;
    struct hr_tar_member later;
    uint32_t extensions[MEMBERS_MAX]; /* Their hashes. */
};

static struct hr_bytes bytes_from(const struct hr_view *view, uint64_t at)
{
    at = hr_min(at, view->size);
    return (struct hr_bytes){view->data + at, view->size - at};
}

static bool detect(const uint8_t *head, size_t size)
{
    struct hr_tar_member member;
    return size >= BLOCK_BYTES &&
           hr_tar_read((struct hr_bytes){head, size}, &member) != HR_TAR_BROKEN;
}

static size_t count_zeros(struct hr_bytes bytes, size_t most)
{
    size_t count = 0;
    most = hr_min(most, bytes.size);
    while (most - count >= sizeof(uint64_t) && !hr_load64(bytes.data + count))
        count += sizeof(uint64_t);
    while (count < most && !bytes.data[count])
        count++;
    return count;
}

static bool is_zero_block(struct hr_bytes bytes)
{
    return count_zeros(bytes, BLOCK_BYTES) == BLOCK_BYTES;
}

/* Zeros end an archive if the shard ends with them, or another archive was appended. */
static enum verdict measure_end(const struct hr_view *view, uint64_t at, uint64_t *gap_bytes)
{
    struct hr_bytes rest = bytes_from(view, at);
    *gap_bytes = count_zeros(rest, PADDING_BYTES_MAX + 1);
    if (*gap_bytes > PADDING_BYTES_MAX)
        return HOLLOW;
    if (*gap_bytes == rest.size)
        return view->ends || view->is_bounded ? WHOLE : SHORT;
    *gap_bytes -= *gap_bytes % BLOCK_BYTES;
    if (*gap_bytes == BLOCK_BYTES)
        return BROKEN;
    struct hr_tar_member next;
    enum hr_tar_found found = hr_tar_read(bytes_from(view, at + *gap_bytes), &next);
    return found == HR_TAR_MEMBER ? WHOLE : found == HR_TAR_SHORT ? SHORT : BROKEN;
}

static bool has_extension(struct hr_bytes members, struct hr_bytes extension)
{
    struct hr_tar_member member;
    for (struct hr_bytes data; hr_tar_next_member(&members, &member, &data);) {
        if (member.key.size && hr_tar_same_extension(member.extension, extension))
            return true;
    }
    return false;
}

static enum verdict add_member(const struct hr_view *view, struct sample *sample,
                               const struct hr_tar_member *member)
{
    if (sample->count == MEMBERS_MAX)
        return CROWDED;
    uint32_t hash = hr_tar_hash_extension(member->extension);
    bool seen = false;
    for (uint32_t i = 0; i < sample->count; i++)
        seen |= sample->extensions[i] == hash;
    sample->extensions[sample->count++] = hash;
    if (seen && has_extension((struct hr_bytes){view->data, sample->bytes}, member->extension))
        return REPEATED;
    sample->has_links |= member->kind != HR_TAR_FILE;
    return member->is_sparse ? SPARSE : WHOLE;
}

static bool starts_another(const struct sample *sample, struct hr_bytes key)
{
    struct hr_bytes own = sample->first.key;
    return sample->count && (key.size != own.size || memcmp(key.data, own.data, key.size) != 0);
}

/* Go through the sample that starts the view. A whole one of no members is a gap. */
static enum verdict measure(const struct hr_view *view, uint64_t size_limit, struct sample *sample)
{
    sample->bytes = sample->gap_bytes = sample->count = 0;
    sample->has_links = false;
    while (sample->bytes <= size_limit) {
        struct hr_bytes rest = bytes_from(view, sample->bytes);
        if (view->is_bounded && sample->count && sample->bytes == view->size)
            return WHOLE;
        sample->wanted_bytes = view->size + 1;
        if (is_zero_block(rest))
            return measure_end(view, sample->bytes, &sample->gap_bytes);
        struct hr_tar_member *member = sample->count ? &sample->later : &sample->first;
        enum hr_tar_found found = hr_tar_read(rest, member);
        sample->wanted_bytes = sample->bytes + member->extent_bytes;
        if (found != HR_TAR_MEMBER)
            return found == HR_TAR_SHORT ? SHORT : BROKEN;
        if (member->key.size && starts_another(sample, member->key))
            return WHOLE;
        enum verdict verdict = member->key.size ? add_member(view, sample, member) : WHOLE;
        if (verdict != WHOLE)
            return verdict;
        sample->bytes += member->extent_bytes;
    }
    return OVERSIZED;
}

static uint32_t take(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                     struct hr_record *records, uint32_t capacity)
{
    (void)level;
    struct sample sample;
    uint32_t count = 0;
    while (view->size && measure(view, size_limit, &sample) == WHOLE) {
        if (sample.has_links || (sample.count && count == capacity))
            break;
        if (sample.count)
            records[count++] = (struct hr_record){view->data, sample.bytes, HR_RECORD_SAMPLE};
        hr_view_advance(view, sample.bytes + sample.gap_bytes);
    }
    return count;
}

static void note_name(struct hr_place *place, const char *before, struct hr_bytes name,
                      const char *after)
{
    char text[160];
    hr_escape(text, sizeof text, name.data, name.size);
    hr_place_note(place, "%s\"%s\"%s", before, text, after);
}

static struct hr_place examine(const struct hr_view *view, uint64_t size_limit)
{
    static const char *const faults[OVERSIZED + 1] = {
        [BROKEN] = "a tar header is broken",
        [HOLLOW] = "over 1 MiB of zeros stand where a tar header should be",
        [SPARSE] = "a member is stored as a sparse file; make the archive without --sparse",
        [REPEATED] = "an extension is repeated:",
        [CROWDED] = "over 4096 members share one key, which is a name up to its first dot"};
    struct sample sample;
    enum verdict verdict = measure(view, size_limit, &sample);
    if (verdict == WHOLE && sample.has_links)
        return (struct hr_place){.extent_bytes = sample.bytes, .needs_assembly = true};
    struct hr_place place = {.fault = faults[verdict], .lost = true, .is_owed = !view->offset};
    if (verdict == SHORT) {
        place.extent_bytes = sample.wanted_bytes;
        place.is_open_ended = sample.count > FEW_MEMBERS;
        hr_place_note(&place, ", before the end of the archive");
    }
    if (verdict == SHORT || verdict == OVERSIZED)
        place.record_bytes = sample.bytes;
    if (verdict == BROKEN || verdict == HOLLOW)
        hr_place_note(&place, " at offset %" PRIu64, view->offset + sample.bytes);
    if (verdict == REPEATED)
        note_name(&place, " ", sample.later.extension, "");
    if (sample.count)
        note_name(&place, " (sample ", sample.first.key, ")");
    return place;
}

/* The first sample after damage may lack members, so pass over it. memo is the hash of its key. */
static bool search(struct hr_view *view, struct hr_search *state)
{
    for (;;) {
        struct hr_bytes rest = bytes_from(view, 0);
        struct hr_tar_member member;
        enum hr_tar_found found = hr_tar_read(rest, &member);
        if (found == HR_TAR_SHORT)
            return false;
        if (found == HR_TAR_BROKEN) {
            uint64_t gap_bytes;
            enum verdict end =
                state->memo && is_zero_block(rest) ? measure_end(view, 0, &gap_bytes) : BROKEN;
            if (end == WHOLE || end == SHORT)
                return end == WHOLE;
            state->memo = 0;
            hr_view_advance(view, BLOCK_BYTES);
            continue;
        }
        if (member.key.size) {
            uint64_t key = hr_derive_bytes(0, member.key.data, member.key.size) | 1;
            if (state->memo && state->memo != key)
                return true;
            state->memo = key;
        }
        if (member.extent_bytes > view->size) {
            state->skip_bytes = member.extent_bytes;
            return false;
        }
        hr_view_advance(view, member.extent_bytes);
    }
}

const struct hr_format hr_format_tar = {
    .name = "tar",
    .title = "tar",
    .has_gaps = true,
    .holds_samples = true,
    .detect = detect,
    .take = take,
    .examine = examine,
    .search = search,
    .hooks = &hr_tar_hooks,
};
