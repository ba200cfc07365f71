#include "io/codec/inflater.h"

#ifdef HAVE_ISAL

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#include "base/numbers.h"

struct hr_inflater {
    struct inflate_state state;
    bool failed;
};

_Static_assert(sizeof(struct hr_inflater) <= HR_INFLATER_BYTES, "the budget covers the state");

struct hr_inflater *hr_inflater_create(void)
{
    struct hr_inflater *inflater = calloc(1, sizeof *inflater);
    if (inflater)
        hr_inflater_reset(inflater);
    return inflater;
}

void hr_inflater_reset(struct hr_inflater *inflater)
{
    isal_inflate_init(&inflater->state);
    inflater->failed = false;
}

void hr_inflater_destroy(struct hr_inflater *inflater)
{
    free(inflater);
}

/* ISA-L inflates ahead into a buffer of its own, and abandons that when it meets a fault. */
static enum hr_status drain_after_fault(struct inflate_state *state, struct hr_codec_io *io)
{
    size_t held = (size_t)(state->tmp_out_valid - state->tmp_out_processed);
    size_t size = hr_min(held, io->output_size);
    if (size)
        memcpy(io->output, state->tmp_out_buffer + state->tmp_out_processed, size);
    state->tmp_out_processed += (int32_t)size;
    hr_codec_advance(io, 0, size);
    return size == held ? HR_DAMAGED : HR_OK;
}

enum hr_status hr_inflater_run(struct hr_inflater *inflater, struct hr_codec_io *io)
{
    struct inflate_state *state = &inflater->state;
    if (inflater->failed)
        return drain_after_fault(state, io);

    /* ISA-L copies from and to these pointers even when there are no bytes. */
    uint8_t nothing = 0;
    uint32_t input_size = (uint32_t)hr_min(io->input_size, 1024 * HR_MIB);
    uint32_t output_size = (uint32_t)hr_min(io->output_size, 1024 * HR_MIB);
    state->next_in = input_size ? (uint8_t *)io->input : &nothing;
    state->avail_in = input_size;
    state->next_out = output_size ? io->output : &nothing;
    state->avail_out = output_size;
    inflater->failed = isal_inflate(state) != ISAL_DECOMP_OK;
    state->next_in = state->next_out = NULL;
    hr_codec_advance(io, input_size - hr_min(state->avail_in, input_size),
                     output_size - hr_min(state->avail_out, output_size));
    if (inflater->failed)
        return drain_after_fault(state, io);
    return state->block_state == ISAL_BLOCK_FINISH ? HR_END : HR_OK;
}

size_t hr_inflater_overread(const struct hr_inflater *inflater,
                            uint8_t bytes[HR_OVERREAD_BYTES_MAX])
{
    uint64_t whole_bytes = inflater->state.read_in >> (inflater->state.read_in_length % 8);
    memcpy(bytes, &whole_bytes, sizeof whole_bytes);
    return (size_t)inflater->state.read_in_length / 8;
}

uint32_t hr_inflater_crc32(uint32_t sum, const uint8_t *bytes, size_t size)
{
    return crc32_gzip_refl(sum, bytes, size);
}

uint32_t hr_inflater_adler32(uint32_t sum, const uint8_t *bytes, size_t size)
{
    return isal_adler32(sum, bytes, size);
}

#endif
