#include "ops/text/bpe/seams.h"

#include "base/numbers.h"

static void set_bit(uint64_t *bits, uint32_t index)
{
    bits[index / 64] |= (uint64_t)1 << index % 64;
}

static uint32_t get_bit(const uint64_t *bits, uint32_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

/* Of the character that starts with this byte. */
static uint32_t character_bytes(uint8_t lead)
{
    static const uint8_t sizes[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4};
    return sizes[lead >> 4];
}

static uint32_t byte_pair(uint8_t left, uint8_t right)
{
    return (uint32_t)right << 8 | left;
}

/* size is that of both characters. */
static uint32_t character_pair(const uint8_t *text, uint64_t size)
{
    uint64_t bytes = hr_load64(text) & UINT64_MAX >> (64 - 8 * size);
    return (uint32_t)(bytes * 0x9E3779B97F4A7C15 >> (64 - HR_SEAM_HASH_BITS));
}

void hr_seams_add_token(struct hr_seams *seams, const uint8_t *text, uint64_t size)
{
    for (uint64_t left = 0, right = 1; right < size; right++) {
        if (is_continuation(text[right]))
            continue;
        uint64_t end = right + character_bytes(text[right]);
        bool is_left_whole =
            !is_continuation(text[left]) && left + character_bytes(text[left]) == right;
        if (is_left_whole && end <= size)
            set_bit(seams->character_pairs, character_pair(text + left, end - left));
        else
            set_bit(seams->byte_pairs, byte_pair(text[right - 1], text[right]));
        left = right;
    }
}

void hr_seams_add_unknown_byte(struct hr_seams *seams, uint8_t byte)
{
    for (uint32_t other = 0; other <= UINT8_MAX; other++) {
        set_bit(seams->byte_pairs, byte_pair(byte, (uint8_t)other));
        set_bit(seams->byte_pairs, byte_pair((uint8_t)other, byte));
    }
}

/* One loop over all the words, since neither their ends nor the seams can be predicted. */
void hr_seams_cut(const struct hr_seams *seams, const struct hr_pieces *words,
                  struct hr_seam_cursor *cursor, struct hr_pieces *parts)
{
    const uint8_t *text = parts->text = words->text;
    uint64_t left = parts->bounds[0] = cursor->offset, right = left + character_bytes(text[left]);
    uint64_t word = cursor->word, count = 0, size = words->bounds[words->count];
    while (right < size && count < HR_PIECES_MAX) {
        uint64_t end = right + character_bytes(text[right]);
        uint32_t may_join =
            get_bit(seams->character_pairs, character_pair(text + left, end - left)) |
            get_bit(seams->byte_pairs, byte_pair(text[right - 1], text[right]));
        uint32_t ends_word = right == words->bounds[word + 1];
        word += ends_word;
        parts->bounds[count + 1] = (uint32_t)right;
        count += ends_word | !may_join;
        left = right;
        right = end;
    }
    if (count < HR_PIECES_MAX) {
        parts->bounds[++count] = (uint32_t)size;
        word++;
    }
    parts->count = (uint32_t)count;
    *cursor = (struct hr_seam_cursor){(uint32_t)word, parts->bounds[count]};
}
