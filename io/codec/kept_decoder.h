/* A decoder that is kept from shard to shard, with its charge on the memory limit. */
#ifndef HR_IO_CODEC_KEPT_DECODER_H
#define HR_IO_CODEC_KEPT_DECODER_H

#include "base/memory.h"
#include "io/codec/codec.h"

/* It starts zeroed. */
struct hr_kept_decoder {
    const struct hr_codec *codec;
    void *state;
    uint64_t charged_bytes;
};

/* Make it ready for a frame that needs size bytes. Statuses are those of hr_memory_take(). */
HR_MUST_CHECK enum hr_status hr_decoder_prepare(struct hr_kept_decoder *decoder,
                                                struct hr_memory *memory,
                                                const struct hr_codec *codec, uint64_t size,
                                                enum hr_need need);
void hr_decoder_drop(struct hr_kept_decoder *decoder, struct hr_memory *memory);

#endif
