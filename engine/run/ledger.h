/* What the consumers have taken of each source. Any thread may add or read. */
#ifndef HR_ENGINE_RUN_LEDGER_H
#define HR_ENGINE_RUN_LEDGER_H

#include "engine/batch/batch.h"

struct hr_ledger_entry;

struct hr_ledger {
    struct hr_ledger_entry *entries;

    /*
     * Edge LEDGER: clearing it releases the entries' own counts to the consumer that sets it next.
     * While it is set, other consumers add to the shared counts.
     */
    _Atomic bool is_held;
};

/* The sums of one source. */
struct hr_account {
    struct hr_tally taken;
    struct hr_tally dropped;
};

/* False if memory is refused. A zeroed ledger may be closed too. */
HR_MUST_CHECK bool hr_ledger_open(struct hr_ledger *ledger, size_t source_count);
void hr_ledger_close(struct hr_ledger *ledger);

void hr_ledger_add(struct hr_ledger *ledger, const struct hr_batch *batch);
struct hr_account hr_ledger_read(const struct hr_ledger *ledger, size_t source);

#endif
