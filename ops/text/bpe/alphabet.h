/* The symbols that a word starts as, before any merge. */
#ifndef HR_OPS_TEXT_BPE_ALPHABET_H
#define HR_OPS_TEXT_BPE_ALPHABET_H

#include "ops/text/bpe/lexicon.h"

#define HR_AFFIX_BYTES_MAX 32

struct hr_affix {
    uint8_t text[HR_AFFIX_BYTES_MAX];
    uint32_t size;
};

/* A unit is what one symbol stands for: a byte in a byte-level model, and otherwise a character. */
struct hr_alphabet {
    bool is_byte_level;
    bool is_one_id_a_byte; /* byte_ids tells all. */
    bool fuse_unk;
    uint32_t unk_id;
    struct hr_affix prefix;
    struct hr_affix suffix;
    uint32_t byte_ids[256];     /* Of the units of one byte, without affixes. */
    uint32_t fallback_ids[256]; /* Of <0x00> and so on, with byte_fallback. */
    struct hr_lexicon tokens;   /* Those that are short enough to be a unit with its affixes. */
};

/* The affixes must fit. False if there is no memory. */
HR_MUST_CHECK bool hr_alphabet_init(struct hr_alphabet *alphabet,
                                    const struct hr_bpe_settings *settings);

/* Accepts a zeroed one. */
void hr_alphabet_free(struct hr_alphabet *alphabet);

/* The most symbols that a byte of text can give. */
uint64_t hr_alphabet_symbols_per_byte(const struct hr_alphabet *alphabet);

/* Returns how many symbols it wrote. */
uint64_t hr_alphabet_spell(const struct hr_alphabet *alphabet, const uint8_t *word, uint64_t size,
                           uint32_t *symbols);

/*
 * Write the text that a token stands for, which is no longer than the token, and return its size.
 * That is 0 for a token of a byte-level model that is not spelled in ByteLevel's characters.
 */
uint64_t hr_alphabet_read_token(const struct hr_alphabet *alphabet, struct hr_bytes token,
                                uint8_t *text);

#endif
