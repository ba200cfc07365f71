#include "io/read/file_table.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A slot's state. The number of pins is added to OPEN. */
enum { FREE, CLAIMED, OPEN };

typedef _Atomic(struct hr_file *) chain_link;

struct hr_file_table {
    size_t capacity;
    size_t chain_count;
    chain_link *chains;

    pthread_mutex_t lock;
    size_t hand; /* Of the clock that chooses what to evict. */
    size_t used; /* The slots from here on have never been claimed. */

    struct hr_file files[];
};

struct hr_file_table *hr_file_table_create(size_t capacity)
{
    size_t chain_count = 2 * capacity + 1;
    struct hr_file_table *table = calloc(1, sizeof *table + capacity * sizeof *table->files +
                                                chain_count * sizeof *table->chains);
    if (!table)
        return NULL;
    table->capacity = capacity;
    table->chain_count = chain_count;
    table->chains = (chain_link *)(table->files + capacity);
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

void hr_file_table_destroy(struct hr_file_table *table)
{
    if (!table)
        return;
    while (hr_file_table_evict(table))
        continue;
    pthread_mutex_destroy(&table->lock);
    free(table);
}

/* ---- Finding ---- */

static struct hr_file *follow(chain_link *link)
{
    return atomic_load_explicit(link, memory_order_relaxed);
}

static uint64_t key_of(const struct hr_file *file)
{
    return atomic_load_explicit(&file->key, memory_order_relaxed);
}

/* Keys are hashes, so scaling their upper half spreads them as well as a division would. */
static chain_link *chain_of(const struct hr_file_table *table, uint64_t key)
{
    return &table->chains[(key >> 32) * table->chain_count >> 32];
}

/* The link that leads to the key's file; NULL if none. The steps are bounded for a stray search. */
static chain_link *search(struct hr_file_table *table, uint64_t key)
{
    chain_link *link = chain_of(table, key);
    struct hr_file *file;
    for (size_t steps = 0; steps < table->capacity && (file = follow(link)); steps++) {
        if (key_of(file) == key)
            return link;
        link = &file->next;
    }
    return NULL;
}

static bool pin_if_open(struct hr_file *file)
{
    uint32_t state = atomic_load_explicit(&file->state, memory_order_relaxed);
    while (state >= OPEN) {
        if (atomic_compare_exchange_weak_explicit(&file->state, &state, state + 1,
                                                  memory_order_acquire, memory_order_relaxed))
            return true;
    }
    return false;
}

static struct hr_file *try_to_find(struct hr_file_table *table, uint64_t key)
{
    chain_link *link = search(table, key);
    struct hr_file *file = link ? follow(link) : NULL;
    if (!file || !pin_if_open(file))
        return NULL;
    if (key_of(file) != key) {
        hr_file_unpin(file);
        return NULL;
    }
    atomic_store_explicit(&file->was_used, true, memory_order_relaxed);
    return file;
}

struct hr_file *hr_file_table_find(struct hr_file_table *table, uint64_t key)
{
    struct hr_file *file = try_to_find(table, key);
    if (file)
        return file;
    pthread_mutex_lock(&table->lock);
    file = try_to_find(table, key);
    pthread_mutex_unlock(&table->lock);
    return file;
}

/* Relaxed: the caller's own pin keeps the slot as it is. */
void hr_file_pin(struct hr_file *file)
{
    atomic_fetch_add_explicit(&file->state, 1, memory_order_relaxed);
}

void hr_file_unpin(struct hr_file *file)
{
    atomic_fetch_sub_explicit(&file->state, 1, memory_order_release);
}

bool hr_file_table_rests(const struct hr_file_table *table, uint64_t *closes)
{
    uint64_t before = *closes;
    bool is_empty = true;
    *closes = 0;
    for (const struct hr_file *file = table->files; file < table->files + table->capacity; file++) {
        is_empty &= atomic_load_explicit(&file->state, memory_order_acquire) == FREE;
        *closes += atomic_load_explicit(&file->closes, memory_order_relaxed);
    }
    return is_empty && *closes == before;
}

/* ---- Changing ---- */

/* Under the lock. A file that loses its key stays open for its users, until it is evicted. */
static void remove_key(struct hr_file_table *table, uint64_t key)
{
    chain_link *link = key ? search(table, key) : NULL;
    struct hr_file *file = link ? follow(link) : NULL;
    if (!file)
        return;
    atomic_store_explicit(link, follow(&file->next), memory_order_relaxed);
    atomic_store_explicit(&file->key, 0, memory_order_relaxed);
}

void hr_file_close(struct hr_file *file)
{
    close(file->descriptor);
    atomic_fetch_add_explicit(&file->closes, 1, memory_order_relaxed);
}

static bool claim_if(struct hr_file *file, uint32_t state)
{
    return atomic_compare_exchange_strong_explicit(&file->state, &state, CLAIMED,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* The hand goes round twice. The first time, it spares files that were used since it last came. */
static struct hr_file *claim_by_clock(struct hr_file_table *table, bool must_close)
{
    struct hr_file *claimed = NULL;
    bool was_open = false;
    pthread_mutex_lock(&table->lock);
    if (!must_close && table->used < table->capacity)
        table->hand = table->used++;
    for (size_t step = 0; !claimed && step < 2 * table->used; step++) {
        struct hr_file *file = &table->files[table->hand++ % table->used];
        if (atomic_exchange_explicit(&file->was_used, false, memory_order_relaxed) &&
            step < table->used)
            continue;
        was_open = claim_if(file, OPEN);
        if (was_open || (!must_close && claim_if(file, FREE)))
            claimed = file;
    }
    if (claimed)
        remove_key(table, key_of(claimed));
    pthread_mutex_unlock(&table->lock);
    if (was_open)
        hr_file_close(claimed);
    return claimed;
}

struct hr_file *hr_file_table_claim(struct hr_file_table *table)
{
    return claim_by_clock(table, false);
}

bool hr_file_table_evict(struct hr_file_table *table)
{
    struct hr_file *file = claim_by_clock(table, true);
    if (file)
        hr_file_abandon(file);
    return file;
}

/* It releases as hr_file_unpin() does, since the next claim writes the descriptor. */
void hr_file_abandon(struct hr_file *file)
{
    atomic_store_explicit(&file->state, FREE, memory_order_release);
}

void hr_file_table_publish(struct hr_file_table *table, struct hr_file *file, uint64_t key)
{
    chain_link *chain = chain_of(table, key);
    pthread_mutex_lock(&table->lock);
    remove_key(table, key);
    atomic_store_explicit(&file->key, key, memory_order_relaxed);
    atomic_store_explicit(&file->was_used, true, memory_order_relaxed);
    atomic_store_explicit(&file->next, follow(chain), memory_order_relaxed);
    atomic_store_explicit(&file->state, OPEN + 1, memory_order_release);
    atomic_store_explicit(chain, file, memory_order_relaxed);
    pthread_mutex_unlock(&table->lock);
}
