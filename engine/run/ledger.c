/*
 * A batch of a large mix has hundreds of counts to add, and an atomic addition for each would slow
 * its consumer. So one consumer at a time holds the ledger and adds with plain stores. Any other
 * that comes meanwhile adds atomically to a second set of counts, and never waits.
 */
#include "engine/run/ledger.h"

#include <stdlib.h>

#include "base/counter.h"

/* Relaxed: statistics. */
struct counts {
    hr_counter records;
    hr_counter tokens;
    hr_counter tokens_truncated;
};

/* Each pair is for records that were taken, and for those that were dropped. */
struct hr_ledger_entry {
    struct counts own[2];
    struct counts shared[2];
};

bool hr_ledger_open(struct hr_ledger *ledger, size_t source_count)
{
    ledger->entries = calloc(source_count, sizeof *ledger->entries);
    return ledger->entries != NULL;
}

void hr_ledger_close(struct hr_ledger *ledger)
{
    free(ledger->entries);
}

static void add_alone(struct counts *counts, const struct hr_tally *tally)
{
    hr_counter_add(&counts->records, tally->records);
    hr_counter_add(&counts->tokens, tally->tokens);
    hr_counter_add(&counts->tokens_truncated, tally->tokens_truncated);
}

static void add_among_others(struct counts *counts, const struct hr_tally *tally)
{
    atomic_fetch_add_explicit(&counts->records, tally->records, memory_order_relaxed);
    atomic_fetch_add_explicit(&counts->tokens, tally->tokens, memory_order_relaxed);
    atomic_fetch_add_explicit(&counts->tokens_truncated, tally->tokens_truncated,
                              memory_order_relaxed);
}

void hr_ledger_add(struct hr_ledger *ledger, const struct hr_batch *batch)
{
    const struct hr_tallies *tallies = &batch->tallies;
    bool holds = !atomic_exchange_explicit(&ledger->is_held, true, memory_order_acquire);
    for (size_t i = 0; i < tallies->count; i++) {
        struct hr_ledger_entry *entry = &ledger->entries[hr_tallies_source(tallies, i)];
        if (holds)
            add_alone(&entry->own[batch->is_dropped], &tallies->items[i]);
        else
            add_among_others(&entry->shared[batch->is_dropped], &tallies->items[i]);
    }
    if (holds)
        atomic_store_explicit(&ledger->is_held, false, memory_order_release);
}

static struct hr_tally sum(const struct hr_ledger_entry *entry, bool is_dropped)
{
    const struct counts *own = &entry->own[is_dropped];
    const struct counts *shared = &entry->shared[is_dropped];
    return (struct hr_tally){hr_counter_read(&own->records) + hr_counter_read(&shared->records),
                             hr_counter_read(&own->tokens) + hr_counter_read(&shared->tokens),
                             hr_counter_read(&own->tokens_truncated) +
                                 hr_counter_read(&shared->tokens_truncated)};
}

struct hr_account hr_ledger_read(const struct hr_ledger *ledger, size_t source)
{
    const struct hr_ledger_entry *entry = &ledger->entries[source];
    return (struct hr_account){.taken = sum(entry, false), .dropped = sum(entry, true)};
}
