#include "ops/text/trie.h"

#include <stdlib.h>

#include "base/random.h"

bool hr_trie_create(struct hr_trie *trie, uint64_t total_bytes)
{
    uint64_t slot_count = total_bytes + total_bytes / 2 + 1;
    trie->nodes = slot_count < HR_TRIE_ROOT ? calloc(slot_count, sizeof *trie->nodes) : NULL;
    trie->slot_count = (uint32_t)slot_count;
    return trie->nodes;
}

void hr_trie_destroy(struct hr_trie *trie)
{
    free(trie->nodes);
}

/* The child, or the free slot where it belongs. */
static struct hr_trie_node *slot_of(const struct hr_trie *trie, uint32_t parent, uint8_t byte)
{
    uint64_t slot =
        hr_scale(((uint64_t)parent << 8 | byte) * 0x9e3779b97f4a7c15U, trie->slot_count);
    for (;; slot = slot + 1 < trie->slot_count ? slot + 1 : 0) {
        struct hr_trie_node *node = &trie->nodes[slot];
        if (!node->parent || (node->parent == parent && node->byte == byte))
            return node;
    }
}

static uint32_t number_of(const struct hr_trie *trie, const struct hr_trie_node *node)
{
    return node->parent ? (uint32_t)(node - trie->nodes) + 1 : 0;
}

uint32_t *hr_trie_add(struct hr_trie *trie, struct hr_bytes string)
{
    uint32_t parent = HR_TRIE_ROOT;
    for (size_t i = 0; i < string.size; i++) {
        struct hr_trie_node *node = slot_of(trie, parent, string.data[i]);
        if (!node->parent)
            *node = (struct hr_trie_node){parent, HR_TRIE_NONE, string.data[i]};
        parent = number_of(trie, node);
    }
    return &trie->nodes[parent - 1].value;
}

uint32_t hr_trie_walk(const struct hr_trie *trie, struct hr_bytes string)
{
    uint32_t node = HR_TRIE_ROOT;
    for (size_t i = 0; node && i < string.size; i++)
        node = number_of(trie, slot_of(trie, node, string.data[i]));
    return node;
}

uint32_t hr_trie_longest(const struct hr_trie *trie, uint32_t node, const uint8_t **at,
                         const uint8_t *end)
{
    uint32_t value = HR_TRIE_NONE;
    for (const uint8_t *next = *at; node && next < end;) {
        const struct hr_trie_node *child = slot_of(trie, node, *next++);
        node = number_of(trie, child);
        if (node && child->value != HR_TRIE_NONE) {
            value = child->value;
            *at = next;
        }
    }
    return value;
}
