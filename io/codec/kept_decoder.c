#include "io/codec/kept_decoder.h"

void hr_decoder_drop(struct hr_kept_decoder *decoder, struct hr_memory *memory)
{
    if (decoder->state)
        decoder->codec->decoder_destroy(decoder->state);
    if (decoder->charged_bytes)
        hr_memory_refund(memory, decoder->charged_bytes);
    *decoder = (struct hr_kept_decoder){0};
}

enum hr_status hr_decoder_prepare(struct hr_kept_decoder *decoder, struct hr_memory *memory,
                                  const struct hr_codec *codec, uint64_t size, enum hr_need need)
{
    /* Reuse only the same size. With a larger decoder, whether a frame is refused would depend on
     * the shards that were read before. */
    if (decoder->state && decoder->codec == codec && decoder->charged_bytes == size) {
        codec->decoder_reset(decoder->state);
        return HR_OK;
    }
    hr_decoder_drop(decoder, memory);
    if (!hr_memory_charge(memory, size, need))
        return HR_LIMIT;
    *decoder = (struct hr_kept_decoder){codec, codec->decoder_create(size), size};
    return decoder->state ? HR_OK : HR_NO_MEMORY;
}
