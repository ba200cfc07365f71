/*
 * The token files of Megatron and fairseq: NAME.bin holds bare tokens, and its sidecar NAME.idx
 * their type and the sequences' lengths.
 *
 * The sidecar is a magic, a 64-bit version, a byte for the type, and 64-bit counts of sequences and
 * of documents. Then come each sequence's 32-bit length, each one's 64-bit offset in the .bin
 * file, and each document's first sequence. Sequences lie one after another.
 *
 * fairseq's has the same magic and version, but neither the count nor the table of documents.
 */
#ifndef HR_IO_FORMAT_TOKENS_MEGATRON_H
#define HR_IO_FORMAT_TOKENS_MEGATRON_H

#include "io/format/format.h"

enum { VERSION_AT = 9, TYPE_AT = 17, COUNT_AT = 18, DOCUMENTS_AT = 26, HEADER_BYTES = 34 };
enum { FAIRSEQ_HEADER_BYTES = DOCUMENTS_AT, LENGTH_BYTES = 4, START_BYTES = 8 };

static inline uint64_t hr_megatron_lengths_offset(const struct hr_framing *framing)
{
    return framing->layout & HR_LAYOUT_FAIRSEQ ? FAIRSEQ_HEADER_BYTES : HEADER_BYTES;
}

#endif
