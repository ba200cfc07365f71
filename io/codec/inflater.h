/* Bare deflate data and its two checksums, by ISA-L if the build has it and else by zlib. */
#ifndef HR_IO_CODEC_INFLATER_H
#define HR_IO_CODEC_INFLATER_H

#include "io/codec/codec.h"

/* Covers either library's state and window. */
#define HR_INFLATER_BYTES ((uint64_t)96 << 10)

#define HR_OVERREAD_BYTES_MAX 8

struct hr_inflater;

/* NULL if memory is refused. */
struct hr_inflater *hr_inflater_create(void);
void hr_inflater_reset(struct hr_inflater *inflater);
void hr_inflater_destroy(struct hr_inflater *inflater);

/*
 * Inflate some of the input. HR_END means that the last block is all out. HR_DAMAGED comes only
 * once everything before the fault is out. It sets no message.
 *
 * If the fault is a match's distance, ISA-L 2.30 may count that match's length as output too:
 * up to 258 bytes of no meaning, which the records' own checksums then refuse.
 */
enum hr_status hr_inflater_run(struct hr_inflater *inflater, struct hr_codec_io *io);

/* After HR_END: the bytes that it consumed from beyond the last block. Returns their number. */
size_t hr_inflater_overread(const struct hr_inflater *inflater,
                            uint8_t bytes[HR_OVERREAD_BYTES_MAX]);

uint32_t hr_inflater_crc32(uint32_t sum, const uint8_t *bytes, size_t size);
uint32_t hr_inflater_adler32(uint32_t sum, const uint8_t *bytes, size_t size);

#endif
