/* What the formats of token files share: cutting an array of numbers into records. */
#ifndef HR_IO_FORMAT_TOKENS_TOKENS_H
#define HR_IO_FORMAT_TOKENS_TOKENS_H

#include "io/format/format.h"

/* The header of llm.c, and where it has its 32-bit count of tokens. */
enum { HR_LLMC_HEADER_BYTES = 1024, HR_LLMC_COUNT_AT = 8 };

/* "an llm.c" or "a lit-llama" if the bytes start with that project's header; else NULL. */
const char *hr_token_header_maker(struct hr_bytes head);

/* The type of a code in the headers of Megatron and lit-llama; HR_BOOL if it is no integer's. */
enum hr_type hr_token_type_of_code(uint8_t code);

/* Finish a framing that has its token type. The options override the file's own cut, if any. */
HR_MUST_CHECK enum hr_status hr_tokens_apply_options(const struct hr_format_options *options,
                                                     struct hr_framing *framing,
                                                     struct hr_error *error);

uint32_t hr_tokens_take(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                        struct hr_record *records, uint32_t capacity);
struct hr_place hr_tokens_examine(const struct hr_view *view, uint64_t size_limit);
bool hr_tokens_search(struct hr_view *view, struct hr_search *state);

#define HR_TOKEN_FORMAT_MEMBERS                                                                    \
    .has_gaps = true, .holds_tokens = true, .take = hr_tokens_take, .examine = hr_tokens_examine,  \
    .search = hr_tokens_search

#endif
