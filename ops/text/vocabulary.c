#include "ops/text/vocabulary.h"

#include <stdlib.h>

#include "base/random.h"
#include "ops/text/document.h"

static uint64_t hash_of(struct hr_bytes text)
{
    return hr_derive_bytes(0, text.data, text.size);
}

/* The token's slot, or the free one where it belongs. */
static uint32_t *slot_of(const struct hr_vocabulary *vocabulary, struct hr_bytes text,
                         uint64_t hash)
{
    for (uint64_t slot = hr_scale(hash, vocabulary->slot_count);;
         slot = slot + 1 < vocabulary->slot_count ? slot + 1 : 0) {
        uint32_t *entry = &vocabulary->slots[slot];
        if (!*entry)
            return entry;
        struct hr_bytes other = vocabulary->tokens[*entry - 1].text;
        if (other.size == text.size && memcmp(other.data, text.data, text.size) == 0)
            return entry;
    }
}

void hr_vocabulary_read(struct hr_reading *reading, json_t *object,
                        struct hr_vocabulary *vocabulary)
{
    size_t count = json_object_size(object), key_bytes = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        key_bytes += strlen(json_object_iter_key(at));
    vocabulary->slot_count = 3 * count + 1;
    vocabulary->slots = calloc(vocabulary->slot_count, sizeof *vocabulary->slots);
    vocabulary->tokens = calloc(count + 1, sizeof *vocabulary->tokens);
    vocabulary->texts = malloc(key_bytes + 1);
    if (!vocabulary->slots || !vocabulary->tokens || !vocabulary->texts) {
        hr_reading_has_memory(reading, false);
        return;
    }

    uint64_t sum = 0; /* It is the same in any order of the members. */
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        uint8_t *copy = vocabulary->texts + vocabulary->text_bytes;
        struct hr_bytes text = {copy, hr_document_copy_key(copy, json_object_iter_key(at))};
        uint32_t id = hr_read_id(reading, json_object_iter_value(at));
        uint64_t hash = hash_of(text);
        uint32_t *slot = slot_of(vocabulary, text, hash);
        vocabulary->tokens[vocabulary->count++] = (struct hr_bpe_token){text, id};
        *slot = vocabulary->count;
        vocabulary->text_bytes += text.size;
        vocabulary->id_max = (uint32_t)hr_max(vocabulary->id_max, id);
        sum += hr_derive(hash, id);
    }
    hr_reading_note(reading, sum);
}

void hr_vocabulary_destroy(struct hr_vocabulary *vocabulary)
{
    free(vocabulary->slots);
    free(vocabulary->tokens);
    free(vocabulary->texts);
}

uint32_t hr_vocabulary_find(const struct hr_vocabulary *vocabulary, struct hr_bytes text)
{
    uint32_t entry = *slot_of(vocabulary, text, hash_of(text));
    return entry ? vocabulary->tokens[entry - 1].id : HR_BPE_NO_ID;
}

bool hr_vocabulary_has_distinct_ids(struct hr_reading *reading,
                                    const struct hr_vocabulary *vocabulary)
{
    if (vocabulary->id_max > HR_BPE_ID_MAX)
        return false;
    bool *is_used = calloc((size_t)vocabulary->id_max + 1, sizeof *is_used);
    if (!is_used)
        return hr_reading_has_memory(reading, false);
    uint32_t count = 0;
    while (count < vocabulary->count && !is_used[vocabulary->tokens[count].id])
        is_used[vocabulary->tokens[count++].id] = true;
    free(is_used);
    return count == vocabulary->count;
}
