#include "ops/text/bpe/lexicon.h"

#include <stdlib.h>

#include "ops/text/bpe/hash.h"

struct hr_lexicon_slot {
    uint32_t check; /* The high half of the hash. */
    uint32_t id;
    uint32_t start;
    uint32_t size; /* 0 in a free slot. */
};

bool hr_lexicon_init(struct hr_lexicon *lexicon, uint64_t count, uint64_t text_bytes)
{
    uint64_t slot_count = 2;
    while (slot_count < count + count / 2 + 1)
        slot_count *= 2;
    *lexicon = (struct hr_lexicon){
        .slots = calloc(slot_count, sizeof *lexicon->slots),
        .slot_mask = slot_count - 1,
        .texts = calloc(text_bytes + sizeof(uint64_t), 1),
    };
    return lexicon->slots && lexicon->texts;
}

void hr_lexicon_free(struct hr_lexicon *lexicon)
{
    free(lexicon->slots);
    free(lexicon->texts);
}

/* The text's slot, or the free one where it belongs. */
static struct hr_lexicon_slot *find_slot(const struct hr_lexicon *lexicon, const uint8_t *text,
                                         uint64_t size, uint64_t hash)
{
    for (uint64_t index = hash;; index++) {
        struct hr_lexicon_slot *slot = &lexicon->slots[index & lexicon->slot_mask];
        if (!slot->size || (slot->check == hash >> 32 && slot->size == size &&
                            memcmp(lexicon->texts + slot->start, text, size) == 0))
            return slot;
    }
}

void hr_lexicon_add(struct hr_lexicon *lexicon, struct hr_bytes text, uint32_t id)
{
    if (!text.size)
        return;
    const uint8_t *copy = memcpy(lexicon->texts + lexicon->text_bytes, text.data, text.size);
    uint64_t hash = hr_hash_text(copy, text.size);
    *find_slot(lexicon, copy, text.size, hash) = (struct hr_lexicon_slot){
        (uint32_t)(hash >> 32), id, (uint32_t)lexicon->text_bytes, (uint32_t)text.size};
    lexicon->text_bytes += text.size;
}

uint32_t hr_lexicon_find(const struct hr_lexicon *lexicon, const uint8_t *text, uint64_t size)
{
    const struct hr_lexicon_slot *slot = find_slot(lexicon, text, size, hr_hash_text(text, size));
    return slot->size ? slot->id : HR_BPE_NO_ID;
}
