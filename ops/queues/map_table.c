#include "ops/queues/map_table.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"

enum { SIZE_MIN = 16 };

static struct hr_map_entry **bucket_of(const struct hr_table *table, int64_t key)
{
    return &table->buckets[hr_scramble((uint64_t)key) & (table->size - 1)];
}

/* The pointer that leads to the key's entry, or the NULL at the end of its bucket. */
static struct hr_map_entry **link_to(const struct hr_table *table, int64_t key)
{
    struct hr_map_entry **link = bucket_of(table, key);
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

struct hr_map_entry *hr_table_find(const struct hr_table *table, int64_t key)
{
    return table->size ? *link_to(table, key) : NULL;
}

struct hr_map_entry *hr_table_first(const struct hr_table *table)
{
    return table->complete_count ? table->heap[0] : NULL;
}

static void link_entry(struct hr_table *table, struct hr_map_entry *entry)
{
    struct hr_map_entry **bucket = bucket_of(table, entry->key);
    entry->next = *bucket;
    *bucket = entry;
}

static bool grow(struct hr_table *table)
{
    struct hr_table old = *table;
    size_t size = hr_max(2 * old.size, SIZE_MIN);
    struct hr_map_entry **arrays = calloc(2 * size, sizeof *arrays);
    if (!arrays)
        return false;
    table->buckets = arrays;
    table->heap = arrays + size;
    table->size = size;
    for (size_t i = 0; i < old.complete_count; i++)
        table->heap[i] = old.heap[i];
    for (size_t i = 0; i < old.size; i++) {
        for (struct hr_map_entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(table, entry);
        }
    }
    free(old.buckets);
    return true;
}

bool hr_table_add(struct hr_table *table, struct hr_map_entry *entry)
{
    if (table->count == table->size && !grow(table))
        return false;
    link_entry(table, entry);
    table->count++;
    return true;
}

static void put_in_heap(struct hr_table *table, struct hr_map_entry *entry, size_t index)
{
    table->heap[index] = entry;
    entry->heap_index = index;
}

/* Put the entry in the heap, starting from the hole at index. */
static void sift(struct hr_table *table, struct hr_map_entry *entry, size_t index)
{
    struct hr_map_entry **heap = table->heap;
    for (; index && entry->precedence < heap[(index - 1) / 2]->precedence; index = (index - 1) / 2)
        put_in_heap(table, heap[(index - 1) / 2], index);
    for (size_t child; (child = 2 * index + 1) < table->complete_count; index = child) {
        if (child + 1 < table->complete_count &&
            heap[child + 1]->precedence < heap[child]->precedence)
            child++;
        if (entry->precedence < heap[child]->precedence)
            break;
        put_in_heap(table, heap[child], index);
    }
    put_in_heap(table, entry, index);
}

void hr_table_complete(struct hr_table *table, struct hr_map_entry *entry, int64_t precedence)
{
    entry->complete = true;
    entry->precedence = precedence;
    size_t hole = table->complete_count++;
    sift(table, entry, hole);
}

void hr_table_remove(struct hr_table *table, struct hr_map_entry *entry)
{
    *link_to(table, entry->key) = entry->next;
    table->count--;
    struct hr_map_entry *last = table->heap[--table->complete_count];
    if (last != entry)
        sift(table, last, entry->heap_index);
}

void hr_map_entry_free(struct hr_map_entry *entry, size_t width)
{
    for (size_t i = 0; entry && i < width; i++)
        hr_tensor_free(entry->parts[i].value);
    free(entry);
}

void hr_table_free(struct hr_table *table, size_t width)
{
    for (size_t i = 0; i < table->size; i++) {
        for (struct hr_map_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            hr_map_entry_free(entry, width);
        }
    }
    free(table->buckets);
}
