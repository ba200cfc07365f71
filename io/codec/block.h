/* Decompressing one block whose size is known, such as a Parquet page or an Arrow buffer. */
#ifndef HR_IO_CODEC_BLOCK_H
#define HR_IO_CODEC_BLOCK_H

#include "base/memory.h"

enum hr_block_codec {
    HR_BLOCK_SNAPPY,
    HR_BLOCK_GZIP,
    HR_BLOCK_BROTLI,
    HR_BLOCK_ZSTD,
    HR_BLOCK_LZ4,        /* One bare block. */
    HR_BLOCK_LZ4_HADOOP, /* Bare blocks, each after its sizes; or what old writers meant by it. */
    HR_BLOCK_LZ4_FRAME
};

/* What is kept from block to block. Zeroed and given its memory, it is ready. */
struct hr_block_decoder {
    struct hr_memory *memory;
    void *state;
    enum hr_block_codec codec; /* That of the state. */
    uint64_t charged_bytes;
};

struct hr_block {
    enum hr_block_codec codec;
    struct hr_bytes stored;
    uint8_t *out;
    size_t size; /* It must come to exactly so many bytes. */
};

/*
 * HR_LIMIT means that there is no room at present, and sets no error. HR_UNSUPPORTED means that the
 * build lacks the codec's library.
 */
HR_MUST_CHECK enum hr_status hr_block_decode(struct hr_block_decoder *decoder, enum hr_need need,
                                             struct hr_block block, struct hr_error *error);

/* Give back its memory. It may be used again. */
void hr_block_decoder_stop(struct hr_block_decoder *decoder);

#endif
