/* What the header of a token file says, and the framing that follows from it and the options. */
#ifndef HR_IO_FORMAT_TOKENS_TOKENS_H
#define HR_IO_FORMAT_TOKENS_TOKENS_H

#include "io/format/format.h"

/* "an llm.c" or "a lit-llama" if the bytes start with that project's header; else NULL. */
const char *hr_token_header_maker(struct hr_bytes head);

/* The type of a code in the headers of Megatron and lit-llama; HR_BOOL if it is no integer's. */
enum hr_type hr_token_type_of_code(uint8_t code);

/* Each is the open() of its struct hr_format. */
enum hr_status hr_open_npy(const struct hr_head *head, struct hr_framing *framing,
                           struct hr_error *error);
enum hr_status hr_open_megatron(const struct hr_head *head, struct hr_framing *framing,
                                struct hr_error *error);
enum hr_status hr_open_flat(const struct hr_head *head, struct hr_framing *framing,
                            struct hr_error *error);

#endif
