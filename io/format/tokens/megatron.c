#include "io/format/tokens/megatron.h"

#include "base/numbers.h"
#include "io/format/hooks.h"
#include "io/format/tokens/tokens.h"

#define MAGIC "MMIDIDX\0"
#define CUT_SHORT "is cut short; fetch it again"

enum { FAIRSEQ_UINT32 = 9, FAIRSEQ_UINT64 = 10 };

/* The part of the sidecar that summarize() looks at next. */
enum stage { HEADER, FIRST_START, LAST_LENGTH, LAST_START, KNOWN };

/* Returns what is wrong with it, or NULL. */
static const char *read_header(struct hr_bytes header, uint64_t file_bytes,
                               struct hr_framing *framing)
{
    if (header.size < FAIRSEQ_HEADER_BYTES)
        return CUT_SHORT;
    if (hr_load64(header.data + VERSION_AT) != 1)
        return "is of an unknown version; save the tokens as a .npy file";
    uint64_t count = hr_load64(header.data + COUNT_AT);
    uint64_t sequences_bytes = hr_multiply_saturating(count, LENGTH_BYTES + START_BYTES);
    /* Only the size tells the two apart. */
    bool is_fairseq = sequences_bytes == file_bytes - FAIRSEQ_HEADER_BYTES;
    uint8_t code = header.data[TYPE_AT];
    enum hr_type type = hr_token_type_of_code(code);
    if (is_fairseq && (code == FAIRSEQ_UINT32 || code == FAIRSEQ_UINT64))
        type = code == FAIRSEQ_UINT32 ? HR_UINT32 : HR_UINT64;
    if (!is_fairseq &&
        (header.size < HEADER_BYTES ||
         hr_add_saturating(sequences_bytes,
                           hr_multiply_saturating(hr_load64(header.data + DOCUMENTS_AT),
                                                  START_BYTES)) > file_bytes - HEADER_BYTES))
        return CUT_SHORT;
    if (type == HR_BOOL)
        return "gives the tokens a type that is no known integer; save them as a .npy file";
    *framing = (struct hr_framing){.listed_count = count,
                                   .cut = HR_CUT_LISTED,
                                   .token_type = type,
                                   .layout = is_fairseq ? HR_LAYOUT_FAIRSEQ : 0};
    return NULL;
}

/* Returns the next stage. */
static enum stage summarize_header(struct hr_bytes header, uint64_t file_bytes,
                                   struct hr_sidecar_summary *summary)
{
    /* The tokens under these two are shifted by one or compressed, so they are not bare tokens. */
    bool is_unreadable = memcmp(header.data, "TNTIDX\0", sizeof "TNTIDX\0") == 0 ||
                         memcmp(header.data, "HUFFIDX", sizeof "HUFFIDX") == 0;
    if (!is_unreadable && memcmp(header.data, MAGIC, sizeof MAGIC) != 0)
        return KNOWN;
    summary->format = &hr_format_megatron;
    summary->problem = is_unreadable
                           ? "is in fairseq's lazy, cached or Huffman layout; write the dataset "
                             "again with --dataset-impl mmap"
                           : read_header(header, file_bytes, &summary->framing);
    if (summary->problem || !summary->framing.listed_count)
        return KNOWN;
    return summary->framing.layout & HR_LAYOUT_FAIRSEQ ? FIRST_START : LAST_LENGTH;
}

static bool summarize(struct hr_sidecar *sidecar, struct hr_sidecar_summary *summary)
{
    struct hr_framing *framing = &summary->framing;
    struct hr_bytes bytes;
    if (sidecar->file->size_bytes < sizeof MAGIC)
        return true;
    if (summary->stage == HEADER) {
        if (!hr_sidecar_look(sidecar, 0, sizeof MAGIC, &bytes))
            return false;
        summary->stage = summarize_header(bytes, sidecar->file->size_bytes, summary);
    }
    uint64_t starts_at = hr_megatron_lengths_offset(framing) + framing->listed_count * LENGTH_BYTES;
    /* A Megatron index that is cut to the size of fairseq's has lengths where this 0 belongs. */
    if (summary->stage == FIRST_START) {
        if (!hr_sidecar_look(sidecar, starts_at, START_BYTES, &bytes))
            return false;
        summary->problem = hr_load64(bytes.data) ? CUT_SHORT : NULL;
        summary->stage = summary->problem ? KNOWN : LAST_LENGTH;
    }
    /* Where the last sequence ends is the size that the .bin file must have. */
    if (summary->stage == LAST_LENGTH) {
        if (!hr_sidecar_look(sidecar, starts_at - LENGTH_BYTES, LENGTH_BYTES, &bytes))
            return false;
        framing->end_offset = hr_load32(bytes.data) * hr_type_size(framing->token_type);
        summary->stage = LAST_START;
    }
    if (summary->stage == LAST_START) {
        uint64_t last_at = starts_at + (framing->listed_count - 1) * START_BYTES;
        if (!hr_sidecar_look(sidecar, last_at, START_BYTES, &bytes))
            return false;
        uint64_t start = hr_load64(bytes.data);
        if (start >> 55 || start % hr_type_size(framing->token_type))
            summary->problem = "gives its last sequence an impossible offset";
        framing->end_offset += start;
        summary->stage = KNOWN;
    }
    return true;
}

static bool read_lengths(struct hr_sidecar *sidecar, uint64_t place, struct hr_view *view)
{
    const struct hr_framing *framing = view->framing;
    struct hr_bytes *lengths = &view->lengths;
    if (framing->cut != HR_CUT_LISTED || place >= framing->listed_count)
        return true;
    uint64_t offset = hr_megatron_lengths_offset(framing) + place * LENGTH_BYTES;
    if (!hr_sidecar_look(sidecar, offset, LENGTH_BYTES, lengths))
        return false;
    lengths->size =
        hr_min(lengths->size / LENGTH_BYTES, framing->listed_count - place) * LENGTH_BYTES;
    return true;
}

static enum hr_status open_megatron(const struct hr_head *head, struct hr_framing *framing,
                                    struct hr_error *error)
{
    const struct hr_sidecar_summary *index = head->sidecar;
    if (!index)
        return hr_fail(error, HR_DAMAGED,
                       "it has no Megatron index beside it; put that there, named as this file is "
                       "with .idx for .bin");
    if (index->problem)
        return hr_fail(error, HR_DAMAGED, "its .idx file %s", index->problem);
    *framing = index->framing;
    return hr_tokens_apply_options(head->options, framing, error);
}

static const struct hr_sidecar_format index_file = {
    .ending = ".idx",
    .shard_ending = ".bin",
    .summarize = summarize,
    .read_lengths = read_lengths,
};

const struct hr_format hr_format_megatron = {
    .name = "megatron",
    .title = "Megatron",
    HR_TOKEN_FORMAT_MEMBERS,
    .open = open_megatron,
    .sidecar = &index_file,
};
