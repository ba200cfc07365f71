/*
 * The file is a magic, a 64-bit version, a byte for the type, and 64-bit counts of sequences and
 * of documents. Then come each sequence's 32-bit length, each one's 64-bit offset in the .bin
 * file, and each document's first sequence. Sequences lie one after another.
 *
 * fairseq's has the same magic and version, but neither the count nor the table of documents.
 */
#include "io/input/sidecar.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "io/format/choice.h"
#include "io/format/tokens/tokens.h"

#define MAGIC "MMIDIDX\0"
#define CUT_SHORT "is cut short; fetch it again"
#define WINDOW_BYTES (64 * HR_KIB)

enum { VERSION_AT = 9, TYPE_AT = 17, COUNT_AT = 18, DOCUMENTS_AT = 26, HEADER_BYTES = 34 };
enum { FAIRSEQ_HEADER_BYTES = DOCUMENTS_AT, FAIRSEQ_UINT32 = 9, FAIRSEQ_UINT64 = 10 };
enum { LENGTH_BYTES = 4, START_BYTES = 8, ENDING_BYTES = 4 };

/* ---- Finding ---- */

/* Look for the file with the other ending. found is left empty if there is none. */
static enum hr_status find_partner(const struct hr_shard *shard, const char *ending,
                                   struct hr_shards *found, struct hr_error *error)
{
    const char *path = shard->path;
    const char *own_ending = path + hr_path_decoded_length(path) - ENDING_BYTES;
    return shard->storage->find_beside(shard, own_ending, ending, found, error);
}

static enum hr_status pair(struct hr_shard *shard, struct hr_error *error)
{
    bool is_sidecar = hr_path_ends_with(shard->path, ".idx");
    if (!is_sidecar && !hr_path_ends_with(shard->path, ".bin"))
        return HR_OK;
    struct hr_shards found = {0};
    enum hr_status status = find_partner(shard, is_sidecar ? ".bin" : ".idx", &found, error);
    struct hr_shard *sidecar = found.items;
    if (sidecar && is_sidecar) {
        struct hr_shard data = *sidecar;
        *sidecar = *shard;
        *shard = data;
    }
    shard->sidecar = sidecar;
    return status;
}

enum hr_status hr_sidecars_find(struct hr_shards *shards, struct hr_error *error)
{
    bool has_any = false;
    for (size_t i = 0; i < shards->count; i++) {
        enum hr_status status = pair(&shards->items[i], error);
        if (status != HR_OK)
            return status;
        has_any |= shards->items[i].sidecar != NULL;
    }
    if (!has_any)
        return HR_OK;
    qsort(shards->items, shards->count, sizeof *shards->items, hr_shard_compare);
    size_t kept = 1;
    for (size_t i = 1; i < shards->count; i++) {
        if (hr_shard_compare(&shards->items[kept - 1], &shards->items[i]) == 0)
            hr_shard_free(&shards->items[i]);
        else
            shards->items[kept++] = shards->items[i];
    }
    shards->count = kept;
    return HR_OK;
}

/* ---- Reading ---- */

void hr_sidecar_start(struct hr_sidecar *sidecar, const struct hr_shard *file)
{
    hr_buffer_release(sidecar->buffer);
    *sidecar = (struct hr_sidecar){.file = file};
}

/* The bytes that have arrived from an offset on, if they are at least size. */
static bool look(struct hr_sidecar *sidecar, uint64_t offset, size_t size, struct hr_bytes *bytes)
{
    const struct hr_read *read = &sidecar->read;
    uint64_t end = hr_min(read->offset + read->size, sidecar->file->size_bytes);
    sidecar->wanted_offset = offset;
    if (!read->done || read->failure || offset < read->offset || offset + size > end)
        return false;
    *bytes = (struct hr_bytes){read->data + (offset - read->offset), end - offset};
    return true;
}

static uint64_t lengths_offset(bool is_fairseq)
{
    return is_fairseq ? FAIRSEQ_HEADER_BYTES : HEADER_BYTES;
}

static const char *read_header(struct hr_bytes header, uint64_t file_bytes,
                               struct hr_megatron *megatron)
{
    if (header.size < FAIRSEQ_HEADER_BYTES)
        return CUT_SHORT;
    if (hr_load64(header.data + VERSION_AT) != 1)
        return "is of an unknown version; save the tokens as a .npy file";
    megatron->count = hr_load64(header.data + COUNT_AT);
    uint64_t sequences_bytes = hr_multiply_saturating(megatron->count, LENGTH_BYTES + START_BYTES);
    /* Only the size tells the two apart. */
    megatron->is_fairseq = sequences_bytes == file_bytes - FAIRSEQ_HEADER_BYTES;
    uint8_t code = header.data[TYPE_AT];
    megatron->type = hr_token_type_of_code(code);
    if (megatron->is_fairseq && (code == FAIRSEQ_UINT32 || code == FAIRSEQ_UINT64))
        megatron->type = code == FAIRSEQ_UINT32 ? HR_UINT32 : HR_UINT64;
    if (!megatron->is_fairseq &&
        (header.size < HEADER_BYTES ||
         hr_add_saturating(sequences_bytes,
                           hr_multiply_saturating(hr_load64(header.data + DOCUMENTS_AT),
                                                  START_BYTES)) > file_bytes - HEADER_BYTES))
        return CUT_SHORT;
    return megatron->type == HR_BOOL
               ? "gives the tokens a type that is no known integer; save them "
                 "as a .npy file"
               : NULL;
}

static void learn_header(struct hr_sidecar *sidecar, struct hr_bytes header)
{
    struct hr_megatron *megatron = &sidecar->megatron;
    /* The tokens under these two are shifted by one or compressed, so they are not bare tokens. */
    bool is_unreadable = memcmp(header.data, "TNTIDX\0", sizeof "TNTIDX\0") == 0 ||
                         memcmp(header.data, "HUFFIDX", sizeof "HUFFIDX") == 0;
    sidecar->is_megatron = is_unreadable || memcmp(header.data, MAGIC, sizeof MAGIC) == 0;
    megatron->problem = is_unreadable
                            ? "is in fairseq's lazy, cached or Huffman layout; write the dataset "
                              "again with --dataset-impl mmap"
                            : read_header(header, sidecar->file->size_bytes, megatron);
    if (!sidecar->is_megatron || megatron->problem || !megatron->count)
        sidecar->stage = HR_SIDECAR_KNOWN;
    else
        sidecar->stage = megatron->is_fairseq ? HR_SIDECAR_FIRST_START : HR_SIDECAR_LAST_LENGTH;
}

bool hr_sidecar_learn(struct hr_sidecar *sidecar)
{
    struct hr_megatron *megatron = &sidecar->megatron;
    struct hr_bytes bytes;
    if (!sidecar->file || sidecar->file->size_bytes < sizeof MAGIC)
        return true;
    if (sidecar->stage == HR_SIDECAR_HEADER) {
        if (!look(sidecar, 0, sizeof MAGIC, &bytes))
            return false;
        learn_header(sidecar, bytes);
    }
    uint64_t starts_at = lengths_offset(megatron->is_fairseq) + megatron->count * LENGTH_BYTES;
    /* A Megatron index that is cut to the size of fairseq's has lengths where this 0 belongs. */
    if (sidecar->stage == HR_SIDECAR_FIRST_START) {
        if (!look(sidecar, starts_at, START_BYTES, &bytes))
            return false;
        megatron->problem = hr_load64(bytes.data) ? CUT_SHORT : NULL;
        sidecar->stage = megatron->problem ? HR_SIDECAR_KNOWN : HR_SIDECAR_LAST_LENGTH;
    }
    /* Where the last sequence ends is the size that the .bin file must have. */
    if (sidecar->stage == HR_SIDECAR_LAST_LENGTH) {
        if (!look(sidecar, starts_at - LENGTH_BYTES, LENGTH_BYTES, &bytes))
            return false;
        megatron->data_bytes = hr_load32(bytes.data) * hr_type_size(megatron->type);
        sidecar->stage = HR_SIDECAR_LAST_START;
    }
    if (sidecar->stage == HR_SIDECAR_LAST_START) {
        if (!look(sidecar, starts_at + (megatron->count - 1) * START_BYTES, START_BYTES, &bytes))
            return false;
        uint64_t start = hr_load64(bytes.data);
        if (start >> 55 || start % hr_type_size(megatron->type))
            megatron->problem = "gives its last sequence an impossible offset";
        megatron->data_bytes += start;
        sidecar->stage = HR_SIDECAR_KNOWN;
    }
    return true;
}

bool hr_sidecar_lengths(struct hr_sidecar *sidecar, const struct hr_framing *framing,
                        uint64_t first, struct hr_bytes *lengths)
{
    uint64_t end = framing->listed_count;
    uint64_t offset = lengths_offset(framing->layout & HR_LAYOUT_FAIRSEQ) + first * LENGTH_BYTES;
    *lengths = (struct hr_bytes){0};
    if (first >= end)
        return true;
    if (!look(sidecar, offset, LENGTH_BYTES, lengths))
        return false;
    lengths->size = hr_min(lengths->size / LENGTH_BYTES, end - first) * LENGTH_BYTES;
    return true;
}

enum hr_input_result hr_sidecar_load(struct hr_sidecar *sidecar, struct hr_reader *reader,
                                     struct hr_memory *memory, enum hr_need need,
                                     struct hr_error *error)
{
    if (hr_sidecar_busy(sidecar))
        return HR_INPUT_WAITING;
    if (sidecar->read.failure) {
        (void)hr_read_explain(&sidecar->read, error);
        return HR_INPUT_FAILED;
    }
    enum hr_status status = sidecar->buffer ? HR_OK
                                            : hr_memory_take(memory, HR_POOL_READ, WINDOW_BYTES,
                                                             need, &sidecar->buffer);
    if (status == HR_LIMIT)
        return HR_INPUT_NO_ROOM;
    if (status != HR_OK) {
        (void)hr_fail_no_memory(error);
        return HR_INPUT_FAILED;
    }
    sidecar->read = (struct hr_read){.shard = sidecar->file,
                                     .buffer = sidecar->buffer,
                                     .data = sidecar->buffer->data,
                                     .offset = sidecar->wanted_offset -
                                               sidecar->wanted_offset % HR_READ_ALIGNMENT,
                                     .size = WINDOW_BYTES};
    hr_reader_submit(reader, &sidecar->read);
    hr_reader_advance(reader);
    return hr_sidecar_busy(sidecar) ? HR_INPUT_WAITING : HR_INPUT_MOVED;
}
