#include "io/write/convert/megatron_index.h"

#include <stdio.h>

#include "base/numbers.h"
#include "io/format/hooks.h"
#include "io/format/tokens/megatron.h"

enum { DOCUMENT_BYTES = 8 };

/* Reads the inputs' indexes, and may write a new one. Once a step has failed, the rest do nothing.
 */
struct indexer {
    struct hr_copier *copier;
    struct hr_sidecar window;
    struct hr_output *output;
    enum hr_status status;
    struct hr_error *error;
};

/* ---- Reading and writing ---- */

/* At least size bytes from that offset on, which the index must have; or none, after a failure. */
static struct hr_bytes look(struct indexer *indexer, const struct hr_shard *input, uint64_t offset,
                            size_t size)
{
    struct hr_sidecar *window = &indexer->window;
    struct hr_reader *reader = indexer->copier->reader;
    struct hr_bytes bytes = {0};
    if (window->file != input->sidecar)
        hr_sidecar_start(window, input->sidecar);
    while (indexer->status == HR_OK && !hr_sidecar_look(window, offset, size, &bytes)) {
        enum hr_poll step = hr_sidecar_load(window, reader, indexer->copier->draft.memory,
                                            HR_NEED_NOW, indexer->error);
        if (step == HR_POLL_NO_ROOM)
            hr_error_set(indexer->error, HR_LIMIT, "memory_limit is too small; raise that option");
        if (step == HR_POLL_NO_ROOM || step == HR_POLL_FAILED)
            indexer->status = indexer->error->status;
        while (hr_sidecar_busy(window))
            hr_reader_wait(reader);
    }
    return bytes;
}

static uint64_t read_number(struct indexer *indexer, const struct hr_shard *input, uint64_t offset,
                            size_t size)
{
    uint64_t number = 0;
    struct hr_bytes bytes = look(indexer, input, offset, size);
    if (bytes.size)
        memcpy(&number, bytes.data, size);
    return number;
}

static void write_bytes(struct indexer *indexer, struct hr_bytes bytes)
{
    if (indexer->status == HR_OK)
        indexer->status = hr_output_append(indexer->output, &bytes, 1, indexer->error);
}

static void write_number(struct indexer *indexer, uint64_t number)
{
    write_bytes(indexer, (struct hr_bytes){(const uint8_t *)&number, sizeof number});
}

static void copy_bytes(struct indexer *indexer, const struct hr_shard *input, uint64_t offset,
                       uint64_t size)
{
    for (uint64_t done = 0; indexer->status == HR_OK && done < size;) {
        struct hr_bytes bytes = look(indexer, input, offset + done, 1);
        bytes.size = hr_min(bytes.size, size - done);
        write_bytes(indexer, bytes);
        done += bytes.size;
    }
}

enum hr_status hr_megatron_index_path(const char *shard_path, char path[PATH_MAX],
                                      struct hr_error *error)
{
    const struct hr_sidecar_format *sidecar = hr_format_megatron.sidecar;
    if (!hr_path_ends_with(shard_path, sidecar->shard_ending) || strlen(shard_path) >= PATH_MAX)
        return hr_fail(error, HR_INVALID, "%s: a Megatron shard must be named like NAME.bin",
                       shard_path);
    size_t stem_size = hr_path_decoded_length(shard_path) - strlen(sidecar->shard_ending);
    (void)snprintf(path, PATH_MAX, "%.*s%s", (int)stem_size, shard_path, sidecar->ending);
    return HR_OK;
}

static void open_output(struct indexer *indexer, const char *shard_path)
{
    char path[PATH_MAX];
    indexer->status = hr_megatron_index_path(shard_path, path, indexer->error);
    if (indexer->status == HR_OK)
        indexer->status = hr_output_open(path, "none", &indexer->output, indexer->error);
}

static enum hr_status finish(struct indexer *indexer)
{
    if (indexer->status == HR_OK && indexer->output)
        indexer->status = hr_output_commit(indexer->output, indexer->error);
    hr_output_close(indexer->output);
    hr_sidecar_start(&indexer->window, NULL);
    return indexer->status;
}

enum hr_status hr_megatron_index_copy(struct hr_copier *copier, const char *shard_path,
                                      struct hr_error *error)
{
    struct indexer indexer = {.copier = copier, .error = error};
    const struct hr_shard *input = copier->draft.input;
    open_output(&indexer, shard_path);
    copy_bytes(&indexer, input, 0, input->sidecar->size_bytes);
    return finish(&indexer);
}

/* ---- Documents ---- */

static bool lists_documents(const struct hr_megatron_input *input)
{
    return !(input->framing.layout & HR_LAYOUT_FAIRSEQ);
}

static uint64_t document_offset(const struct hr_megatron_input *input, uint64_t document)
{
    return HEADER_BYTES + input->framing.listed_count * (LENGTH_BYTES + START_BYTES) +
           document * DOCUMENT_BYTES;
}

/* The table has one more entry than there are documents, for the end of the last. */
static uint64_t first_sequence(struct indexer *indexer, const struct hr_megatron_input *input,
                               uint64_t unit)
{
    if (!lists_documents(input) || !unit)
        return unit;
    return read_number(indexer, input->shard, document_offset(input, unit), DOCUMENT_BYTES);
}

/* What keeps the input's documents from being shared out; NULL if nothing does. */
static const char *count_documents(struct indexer *indexer, const struct hr_megatron_input *input,
                                   uint64_t *documents)
{
    uint64_t entries = read_number(indexer, input->shard, DOCUMENTS_AT, sizeof entries);
    *documents = entries ? entries - 1 : 0;
    if (input->shard->sidecar->size_bytes > document_offset(input, entries))
        return "its .idx file has more than its three tables, as a multimodal dataset's does";
    uint64_t end = 0;
    bool is_sorted = true;
    for (uint64_t i = 0; indexer->status == HR_OK && is_sorted && i < entries; i++) {
        uint64_t next =
            read_number(indexer, input->shard, document_offset(input, i), DOCUMENT_BYTES);
        is_sorted = i ? next >= end : next == 0;
        end = next;
    }
    if (!is_sorted || end != input->framing.listed_count)
        return "the documents in its .idx file do not cover its sequences in order";
    return NULL;
}

enum hr_status hr_megatron_index_count(struct hr_copier *copier, uint64_t *units,
                                       struct hr_error *error)
{
    struct hr_megatron_input input = {copier->draft.input, copier->draft.kind.framing};
    struct indexer indexer = {.copier = copier, .error = error};
    *units = input.framing.listed_count;
    const char *problem = lists_documents(&input) ? count_documents(&indexer, &input, units) : NULL;
    enum hr_status status = finish(&indexer);
    return status == HR_OK && problem ? hr_draft_refuse_resharding(&copier->draft, problem, error)
                                      : status;
}

static struct hr_share sequences_of(struct indexer *indexer, const struct hr_megatron_input *inputs,
                                    struct hr_share share)
{
    uint64_t first = first_sequence(indexer, &inputs[share.input], share.first);
    uint64_t end = first_sequence(indexer, &inputs[share.input], share.first + share.count);
    return (struct hr_share){share.input, share.shard, first, end - first};
}

enum hr_status hr_megatron_index_sequences(struct hr_copier *copier,
                                           const struct hr_megatron_input *inputs,
                                           const struct hr_share *share, struct hr_share *sequences,
                                           struct hr_error *error)
{
    struct indexer indexer = {.copier = copier, .error = error};
    *sequences = sequences_of(&indexer, inputs, *share);
    return finish(&indexer);
}

/* ---- A new index ---- */

/* The shares of one new shard. */
struct contents {
    const struct hr_megatron_input *inputs;
    const struct hr_share *shares;
    size_t count;
};

static uint64_t length_offset(const struct hr_megatron_input *input, uint64_t sequence)
{
    return hr_megatron_lengths_offset(&input->framing) + sequence * LENGTH_BYTES;
}

/* Returns the input that it is modelled on: one with sequences, since all of those are alike. */
static const struct hr_megatron_input *write_header(struct indexer *indexer,
                                                    struct contents contents)
{
    const struct hr_megatron_input *model = &contents.inputs[contents.shares->input];
    uint64_t sequences = 0;
    uint64_t units = 0;
    for (const struct hr_share *share = contents.shares; share < contents.shares + contents.count;
         share++) {
        uint64_t count = sequences_of(indexer, contents.inputs, *share).count;
        model = count ? &contents.inputs[share->input] : model;
        sequences += count;
        units += share->count;
    }
    copy_bytes(indexer, model->shard, 0, COUNT_AT);
    write_number(indexer, sequences);
    if (lists_documents(model))
        write_number(indexer, units + 1);
    return model;
}

static void write_lengths(struct indexer *indexer, struct contents contents)
{
    for (size_t i = 0; i < contents.count; i++) {
        struct hr_share sequences = sequences_of(indexer, contents.inputs, contents.shares[i]);
        const struct hr_megatron_input *input = &contents.inputs[sequences.input];
        copy_bytes(indexer, input->shard, length_offset(input, sequences.first),
                   sequences.count * LENGTH_BYTES);
    }
}

static void write_starts(struct indexer *indexer, struct contents contents)
{
    uint64_t start = 0;
    for (size_t i = 0; i < contents.count; i++) {
        struct hr_share sequences = sequences_of(indexer, contents.inputs, contents.shares[i]);
        const struct hr_megatron_input *input = &contents.inputs[sequences.input];
        for (uint64_t k = 0; indexer->status == HR_OK && k < sequences.count; k++) {
            write_number(indexer, start);
            uint64_t offset = length_offset(input, sequences.first + k);
            start += read_number(indexer, input->shard, offset, LENGTH_BYTES) *
                     hr_type_size(input->framing.token_type);
        }
    }
}

static void write_documents(struct indexer *indexer, struct contents contents)
{
    uint64_t earlier_sequences = 0;
    write_number(indexer, 0);
    for (size_t i = 0; i < contents.count; i++) {
        struct hr_share share = contents.shares[i];
        struct hr_share sequences = sequences_of(indexer, contents.inputs, share);
        for (uint64_t k = 1; indexer->status == HR_OK && k <= share.count; k++) {
            uint64_t end = first_sequence(indexer, &contents.inputs[share.input], share.first + k);
            write_number(indexer, earlier_sequences + end - sequences.first);
        }
        earlier_sequences += sequences.count;
    }
}

enum hr_status hr_megatron_index_write(struct hr_copier *copier,
                                       const struct hr_megatron_input *inputs,
                                       const struct hr_share *shares, size_t count,
                                       const char *shard_path, struct hr_error *error)
{
    struct indexer indexer = {.copier = copier, .error = error};
    struct contents contents = {inputs, shares, count};
    open_output(&indexer, shard_path);
    const struct hr_megatron_input *model = write_header(&indexer, contents);
    write_lengths(&indexer, contents);
    write_starts(&indexer, contents);
    if (lists_documents(model))
        write_documents(&indexer, contents);
    return finish(&indexer);
}
