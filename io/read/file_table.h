/*
 * A bounded table of open files that threads share. Finding a file takes no lock.
 *
 * A slot is free, claimed by the one thread that is opening a file for it, or open. Users pin an
 * open slot, and only a slot with no pins can be claimed, so a pinned descriptor is never closed.
 *
 * Open slots hang in hash chains, which change only under the lock. A search walks them without it.
 * Slots are never freed, so a concurrent change can at worst lead the search astray: it checks the
 * key again once the slot is pinned, and repeats a miss under the lock. No system call on a file is
 * made under the lock, so a file server that hangs stops only the threads that need it.
 */
#ifndef HR_IO_READ_FILE_TABLE_H
#define HR_IO_READ_FILE_TABLE_H

#include <headrace.h>
#include <stdatomic.h>

struct hr_file {
    int descriptor; /* Fixed while it is pinned. */

    /* Relaxed, for the readers: a stale value only costs a read that is retried, or a check. */
    _Atomic bool direct;
    _Atomic uint64_t checked_at_ns;

    /*
     * The rest is the table's own. Edge OPENED: hr_file_table_publish() releases the descriptor and
     * the key through state, and pinning acquires them. Edge UNPINNED: hr_file_unpin() releases a
     * user's reads, and claiming acquires them before the descriptor is closed.
     */
    _Atomic uint32_t state;

    /* Relaxed. Edge FREED: hr_file_abandon() releases it through state to hr_file_table_rests(). */
    _Atomic uint32_t closes;

    /* Relaxed: these only guide searches and eviction, which state then confirms. */
    _Atomic bool was_used;
    _Atomic uint64_t key; /* 0 unless it is in a chain. */
    _Atomic(struct hr_file *) next;
};

struct hr_file_table;

/* NULL without memory. */
struct hr_file_table *hr_file_table_create(size_t capacity);

/* Close its files, none of which may be pinned. Accepts NULL. */
void hr_file_table_destroy(struct hr_file_table *table);

/* Pin the file that has the key, which is a hash and never 0. NULL if it is not open. */
struct hr_file *hr_file_table_find(struct hr_file_table *table, uint64_t key);

/* Claim a slot, closing a file that was not used lately if need be. NULL if all are pinned. */
struct hr_file *hr_file_table_claim(struct hr_file_table *table);

/* Give a claimed slot, whose descriptor is set, the key from any file that had it. It is pinned. */
void hr_file_table_publish(struct hr_file_table *table, struct hr_file *file, uint64_t key);

/* Close a claimed slot's descriptor. */
void hr_file_close(struct hr_file *file);

/* Free a claimed slot that has no open file. */
void hr_file_abandon(struct hr_file *file);

/* Add a pin to a file that the caller has pinned, and take one away. */
void hr_file_pin(struct hr_file *file);
void hr_file_unpin(struct hr_file *file);

/* Close one file that is not pinned. False if there is none. */
bool hr_file_table_evict(struct hr_file_table *table);

/*
 * Whether every slot is free, and no file has been closed since the call that left *closes. If so,
 * the table held no descriptor at any time between the two calls. Start *closes at UINT64_MAX.
 */
bool hr_file_table_rests(const struct hr_file_table *table, uint64_t *closes);

#endif
