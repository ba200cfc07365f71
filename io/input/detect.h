/* Deciding from its first bytes how a shard is decoded: its codec, and then its text encoding. */
#ifndef HR_IO_INPUT_DETECT_H
#define HR_IO_INPUT_DETECT_H

#include "io/input/input.h"

/* The codec that was stated, or that the stored head shows. NULL is no compression. */
const struct hr_codec *hr_input_choose_codec(const struct hr_input *input, struct hr_bytes head);

/* Whether the head only resembles the codec's. The input's decoder must be ready, and stays so. */
bool hr_input_is_false_start(struct hr_input *input, const struct hr_codec *codec,
                             struct hr_bytes head);

/*
 * The encoding to convert from, given the head after any decompression; NULL if none. HR_DAMAGED
 * means that the shard may as well be tokens as text.
 */
HR_MUST_CHECK enum hr_status hr_input_choose_encoding(const struct hr_input *input,
                                                      struct hr_bytes head,
                                                      const struct hr_text_encoding **encoding,
                                                      struct hr_error *error);

#endif
