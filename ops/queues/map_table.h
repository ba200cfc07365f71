/* A staging map's entries: all of them by key, and the complete ones in a heap. No locking. */
#ifndef HR_OPS_QUEUES_MAP_TABLE_H
#define HR_OPS_QUEUES_MAP_TABLE_H

#include <headrace.h>

struct hr_map_entry {
    struct hr_map_entry *next; /* In its bucket. */
    int64_t key;
    bool complete;
    int64_t precedence; /* Among complete entries, the lowest comes first. */
    size_t heap_index;
    size_t part_count; /* The parts that have a value. */
    uint64_t cost_bytes;
    struct hr_map_part {
        struct hr_tensor *value;
        uint64_t cost_bytes;
    } parts[]; /* One for each component. */
};

/* Zeroed, it is empty. */
struct hr_table {
    struct hr_map_entry **buckets;
    struct hr_map_entry **heap;
    size_t size; /* Of both arrays: 0 or a power of two, and never below count. */
    size_t count;
    size_t complete_count;
};

struct hr_map_entry *hr_table_find(const struct hr_table *table, int64_t key);

/* The first complete entry, or NULL. */
struct hr_map_entry *hr_table_first(const struct hr_table *table);

/* Add an incomplete entry with a new key. False if there is no memory. */
HR_MUST_CHECK bool hr_table_add(struct hr_table *table, struct hr_map_entry *entry);

void hr_table_complete(struct hr_table *table, struct hr_map_entry *entry, int64_t precedence);

/* Take a complete entry out, without freeing it. */
void hr_table_remove(struct hr_table *table, struct hr_map_entry *entry);

/* These free the values too. width is the number of components. An entry may be NULL. */
void hr_map_entry_free(struct hr_map_entry *entry, size_t width);
void hr_table_free(struct hr_table *table, size_t width);

#endif
