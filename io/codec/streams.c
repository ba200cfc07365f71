#include "io/codec/streams.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/pages.h"

enum { INPUT_BYTES = 32 << 10, OUTPUT_BYTES = 64 << 10 };

struct progress {
    bool in_stream;
    bool has_stream; /* A stream has been read to its end. */
    bool may_hold_output;
    uint64_t padding_bytes;  /* Since the last stream. */
    size_t gathered_size;    /* Of the next piece of input. */
    struct hr_bytes piece;   /* Input that the library has yet to take. */
    struct hr_bytes decoded; /* What the caller has yet to take. */
    struct hr_error failure; /* Reported once the decoded bytes are out. */
};

struct decoder {
    const struct hr_stream_library *library;
    void *state;
    uint64_t memory_bytes; /* For the library. */
    struct progress progress;
    uint8_t input[INPUT_BYTES];
    uint8_t output[OUTPUT_BYTES];
};

_Static_assert(sizeof(struct decoder) <= HR_STREAMS_BYTES, "the budget must cover it");

/* malloc() would keep a large state for its thread once it is freed, outside memory_limit. */
static bool maps_state(const struct hr_stream_library *library)
{
    return library->state_bytes >= HR_MIB;
}

static size_t mapped_bytes(const struct hr_stream_library *library)
{
    return hr_round_up(library->state_bytes, HR_PAGE_BYTES);
}

static void *create_state(const struct hr_stream_library *library)
{
    if (!maps_state(library))
        return calloc(1, library->state_bytes);
    struct hr_pages pages = {0};
    void *state = hr_pages_map(&pages, mapped_bytes(library));
    hr_pages_close(&pages);
    return state;
}

void *hr_streams_create(const struct hr_stream_library *library, uint64_t memory_bytes)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->library = library;
    decoder->memory_bytes = memory_bytes - hr_min(memory_bytes, HR_STREAMS_BYTES);
    decoder->state = create_state(library);
    if (decoder->state)
        return decoder;
    free(decoder);
    return NULL;
}

void hr_streams_reset(void *state)
{
    struct decoder *decoder = state;
    decoder->progress = (struct progress){0};
}

void hr_streams_destroy(void *state)
{
    struct decoder *decoder = state;
    if (!decoder)
        return;
    if (decoder->library->release)
        decoder->library->release(decoder->state);
    if (maps_state(decoder->library))
        hr_pages_unmap(decoder->state, mapped_bytes(decoder->library));
    else
        free(decoder->state);
    free(decoder);
}

/* Whether a whole piece of input has come together. The last may be short. */
static bool gather_piece(struct decoder *decoder, struct hr_codec_io *io)
{
    struct progress *progress = &decoder->progress;
    size_t size = hr_min(io->input_size, INPUT_BYTES - progress->gathered_size);
    if (size)
        memcpy(decoder->input + progress->gathered_size, io->input, size);
    hr_codec_advance(io, size, 0);
    progress->gathered_size += size;
    if (progress->gathered_size < INPUT_BYTES && !(io->input_ends && progress->gathered_size))
        return false;
    progress->piece = (struct hr_bytes){decoder->input, progress->gathered_size};
    progress->gathered_size = 0;
    return true;
}

static void blame_foreign_bytes(struct decoder *decoder)
{
    struct hr_error *failure = &decoder->progress.failure;
    const char *name = decoder->library->name;
    if (decoder->progress.has_stream)
        hr_error_set(failure, HR_DAMAGED, "the %s data is followed by bytes of another kind", name);
    else
        hr_error_set(failure, HR_DAMAGED, "this is not %s data; try compression=auto", name);
}

/* Pass over padding, and begin a stream if one follows within the piece. */
static void seek_stream(struct decoder *decoder)
{
    struct progress *progress = &decoder->progress;
    struct hr_bytes *piece = &progress->piece;
    for (; progress->has_stream && piece->size && !*piece->data; piece->data++, piece->size--)
        progress->padding_bytes++;
    if (!piece->size)
        return;
    unsigned unit = decoder->library->padding_unit;
    if (unit ? progress->padding_bytes % unit : progress->padding_bytes)
        blame_foreign_bytes(decoder);
    else if (decoder->library->begin(decoder->state, decoder->memory_bytes))
        progress->in_stream = true;
    else
        (void)hr_fail_no_memory(&progress->failure);
    progress->padding_bytes = 0;
}

static void step(struct decoder *decoder)
{
    struct progress *progress = &decoder->progress;
    struct hr_codec_io io = {.input = progress->piece.data,
                             .input_size = progress->piece.size,
                             .output = decoder->output,
                             .output_size = OUTPUT_BYTES};
    enum hr_status status = decoder->library->step(decoder->state, &io, &progress->failure);
    progress->piece = (struct hr_bytes){io.input, io.input_size};
    progress->decoded = (struct hr_bytes){decoder->output, OUTPUT_BYTES - io.output_size};
    progress->may_hold_output = status == HR_OK && !io.output_size;
    progress->in_stream = status != HR_END;
    progress->has_stream |= status == HR_END;
    if (status == HR_MISMATCH)
        blame_foreign_bytes(decoder);
}

enum hr_status hr_streams_decode(void *state, struct hr_codec_io *io, bool *frame_ended,
                                 struct hr_error *error)
{
    struct decoder *decoder = state;
    struct progress *progress = &decoder->progress;
    *frame_ended = false;
    while (hr_codec_deliver(io, &progress->decoded)) {
        if (progress->failure.status != HR_OK)
            return hr_error_copy(error, &progress->failure);
        if (progress->piece.size || progress->may_hold_output || gather_piece(decoder, io))
            (progress->in_stream ? step : seek_stream)(decoder);
        else if (io->input_ends && progress->in_stream)
            return hr_fail(error, HR_DAMAGED, "the %s file is cut short inside a stream",
                           decoder->library->name);
        else
            return io->input_ends ? HR_END : HR_OK;
    }
    return HR_OK;
}
