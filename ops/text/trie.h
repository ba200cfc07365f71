/* A set of strings with a value each, for finding the longest that a text starts with. */
#ifndef HR_OPS_TEXT_TRIE_H
#define HR_OPS_TEXT_TRIE_H

#include <headrace.h>
#include <stdbool.h>

#define HR_TRIE_NONE UINT32_MAX

struct hr_trie_node {
    uint32_t parent; /* 0 in a free slot. */
    uint32_t value;  /* HR_TRIE_NONE if no string ends here. */
    uint8_t byte;
};

/* The nodes are a hash table, keyed by parent and byte. A node's number is its slot plus 1. */
struct hr_trie {
    struct hr_trie_node *nodes;
    uint32_t slot_count;
};

enum { HR_TRIE_ROOT = INT32_MAX };

/* For strings of at most total_bytes in all. False if there is no memory. */
bool hr_trie_create(struct hr_trie *trie, uint64_t total_bytes);
void hr_trie_destroy(struct hr_trie *trie);

/* Adds a string that is not empty, and returns where its value is. A new one has HR_TRIE_NONE. */
uint32_t *hr_trie_add(struct hr_trie *trie, struct hr_bytes string);

/* The node that a string leads to from the root, or 0. */
uint32_t hr_trie_walk(const struct hr_trie *trie, struct hr_bytes string);

/* The value of the longest string from node on, which *at is moved past; or HR_TRIE_NONE. */
uint32_t hr_trie_longest(const struct hr_trie *trie, uint32_t node, const uint8_t **at,
                         const uint8_t *end);

#endif
