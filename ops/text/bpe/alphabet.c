#include "ops/text/bpe/alphabet.h"

#include <stdio.h>

#include "ops/text/split/unicode.h"

enum { CHARACTER_BYTES_MAX = 4, FALLBACK_TOKEN_BYTES = sizeof "<0x00>" - 1 };

/* A unit as the vocabulary spells it, with room for what the lexicon loads after it. */
struct spelling {
    uint8_t text[2 * HR_AFFIX_BYTES_MAX + CHARACTER_BYTES_MAX + 8];
    uint32_t size;
};

/* ByteLevel keeps the visible characters of Latin-1, and moves the other bytes to U+0100 and on. */
static uint32_t character_of_byte(uint32_t byte)
{
    if (byte <= ' ')
        return 0x100 + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return 0x121 + byte - 0x7F;
    return byte == 0xAD ? 0x143 : byte;
}

/* Above 255 if it stands for no byte. */
static uint32_t byte_of_character(uint32_t character)
{
    if (character < 0x100)
        return character_of_byte(character) == character ? character : UINT32_MAX;
    if (character <= 0x120)
        return character - 0x100;
    if (character <= 0x142)
        return character - 0x121 + 0x7F;
    return character == 0x143 ? 0xAD : UINT32_MAX;
}

uint64_t hr_alphabet_read_token(const struct hr_alphabet *alphabet, struct hr_bytes token,
                                uint8_t *text)
{
    const uint8_t *spelled = token.data;
    if (!alphabet->is_byte_level && token.size) {
        memcpy(text, spelled, token.size);
        return token.size;
    }
    uint64_t count = 0;
    uint32_t size;
    for (uint64_t at = 0; at < token.size; at += size) {
        uint32_t byte = byte_of_character(hr_unicode_decode(spelled + at, &size));
        if (byte > UINT8_MAX)
            return 0;
        text[count++] = (uint8_t)byte;
    }
    return count;
}

static void append(struct spelling *spelling, const uint8_t *text, uint32_t size)
{
    memcpy(spelling->text + spelling->size, text, size);
    spelling->size += size;
}

static void append_unit(const struct hr_alphabet *alphabet, struct spelling *spelling,
                        const uint8_t *unit, uint32_t size)
{
    uint32_t character = alphabet->is_byte_level ? character_of_byte(*unit) : 0;
    if (character < 0x80)
        append(spelling, unit, size);
    else
        append(spelling, (uint8_t[]){0xC0 | character >> 6, 0x80 | (character & 0x3F)}, 2);
}

static uint32_t find(const struct hr_alphabet *alphabet, const struct spelling *spelling)
{
    return hr_lexicon_find(&alphabet->tokens, spelling->text, spelling->size);
}

static bool list_short_tokens(struct hr_alphabet *alphabet, const struct hr_bpe_settings *settings)
{
    uint64_t size_max = (alphabet->is_byte_level ? 2 : CHARACTER_BYTES_MAX) +
                        alphabet->prefix.size + alphabet->suffix.size;
    if (settings->byte_fallback)
        size_max = hr_max(size_max, FALLBACK_TOKEN_BYTES);
    uint64_t count = 0;
    for (uint64_t i = 0; i < settings->token_count; i++)
        count += settings->tokens[i].text.size <= size_max;
    if (!hr_lexicon_init(&alphabet->tokens, count, count * size_max))
        return false;
    for (uint64_t i = 0; i < settings->token_count; i++) {
        if (settings->tokens[i].text.size <= size_max)
            hr_lexicon_add(&alphabet->tokens, settings->tokens[i].text, settings->tokens[i].id);
    }
    return true;
}

static struct hr_affix affix_of(struct hr_bytes text)
{
    struct hr_affix affix = {.size = (uint32_t)text.size};
    if (text.size)
        memcpy(affix.text, text.data, text.size);
    return affix;
}

static bool is_in_utf8(uint32_t byte)
{
    return byte < 0xC0 || (byte >= 0xC2 && byte <= 0xF4);
}

bool hr_alphabet_init(struct hr_alphabet *alphabet, const struct hr_bpe_settings *settings)
{
    *alphabet = (struct hr_alphabet){
        .is_byte_level = settings->is_byte_level,
        .fuse_unk = settings->fuse_unk,
        .unk_id = settings->unk_id,
        .prefix = affix_of(settings->continuing_subword_prefix),
        .suffix = affix_of(settings->end_of_word_suffix),
    };
    if (!list_short_tokens(alphabet, settings))
        return false;
    alphabet->is_one_id_a_byte =
        alphabet->is_byte_level && !alphabet->prefix.size && !alphabet->suffix.size;
    bool drops_unknown = !settings->byte_fallback && settings->unk_id == HR_BPE_NO_ID;
    for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
        struct spelling unit = {0}, fallback = {.size = FALLBACK_TOKEN_BYTES};
        append_unit(alphabet, &unit, &(uint8_t){(uint8_t)byte}, 1);
        snprintf((char *)fallback.text, sizeof fallback.text, "<0x%02X>", byte);
        alphabet->byte_ids[byte] = find(alphabet, &unit);
        alphabet->fallback_ids[byte] =
            settings->byte_fallback ? find(alphabet, &fallback) : HR_BPE_NO_ID;
        if (alphabet->byte_ids[byte] == HR_BPE_NO_ID && is_in_utf8(byte) && !drops_unknown)
            alphabet->is_one_id_a_byte = false;
    }
    return true;
}

void hr_alphabet_free(struct hr_alphabet *alphabet)
{
    hr_lexicon_free(&alphabet->tokens);
}

uint64_t hr_alphabet_symbols_per_byte(const struct hr_alphabet *alphabet)
{
    for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
        if (alphabet->fallback_ids[byte] != HR_BPE_NO_ID)
            return (alphabet->is_byte_level ? 2 : 1) + alphabet->prefix.size +
                   alphabet->suffix.size;
    }
    return 1;
}

/* Writes a token for each byte, affixes included, or nothing if one of them has none. */
static uint32_t fall_back(const struct hr_alphabet *alphabet, const struct spelling *spelling,
                          uint32_t *symbols)
{
    for (uint32_t i = 0; i < spelling->size; i++) {
        if (alphabet->fallback_ids[spelling->text[i]] == HR_BPE_NO_ID)
            return 0;
    }
    for (uint32_t i = 0; i < spelling->size; i++)
        symbols[i] = alphabet->fallback_ids[spelling->text[i]];
    return spelling->size;
}

static uint64_t spell_units(const struct hr_alphabet *alphabet, const uint8_t *word, uint64_t size,
                            uint32_t *symbols)
{
    /* As in tokenizers, an unk waits for the next token or unk, and fallback bytes overtake it. */
    bool is_unk_waiting = false;
    uint64_t count = 0;
    uint32_t unit_size = 1;
    struct spelling spelling = {0};
    for (uint64_t at = 0; at < size; at += unit_size) {
        if (!alphabet->is_byte_level)
            hr_unicode_decode(word + at, &unit_size);
        spelling.size = 0;
        if (at > 0 && alphabet->prefix.size)
            append(&spelling, alphabet->prefix.text, alphabet->prefix.size);
        append_unit(alphabet, &spelling, word + at, unit_size);
        if (at + unit_size == size && alphabet->suffix.size)
            append(&spelling, alphabet->suffix.text, alphabet->suffix.size);

        uint32_t id = spelling.size == 1 ? alphabet->byte_ids[word[at]] : find(alphabet, &spelling);
        uint32_t fallen = id == HR_BPE_NO_ID ? fall_back(alphabet, &spelling, symbols + count) : 0;
        count += fallen;
        if (fallen)
            continue;
        if (is_unk_waiting && (id != HR_BPE_NO_ID || !alphabet->fuse_unk))
            symbols[count++] = alphabet->unk_id;
        if (id != HR_BPE_NO_ID)
            symbols[count++] = id;
        is_unk_waiting = id == HR_BPE_NO_ID && alphabet->unk_id != HR_BPE_NO_ID;
    }
    if (is_unk_waiting)
        symbols[count++] = alphabet->unk_id;
    return count;
}

uint64_t hr_alphabet_spell(const struct hr_alphabet *alphabet, const uint8_t *word, uint64_t size,
                           uint32_t *symbols)
{
    if (!alphabet->is_one_id_a_byte)
        return spell_units(alphabet, word, size, symbols);
    uint64_t count = 0;
    for (uint64_t at = 0; at < size; at++) {
        symbols[count] = alphabet->byte_ids[word[at]];
        count += symbols[count] != HR_BPE_NO_ID;
    }
    return count;
}
