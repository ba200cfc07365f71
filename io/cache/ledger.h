/* The ledger: a small file that says how much of the disk the cache may be taking, at most. */
#ifndef HR_IO_CACHE_LEDGER_H
#define HR_IO_CACHE_LEDGER_H

#include "io/cache/state.h"

/* The ledger, while one thread of one process has it locked. */
struct hr_cache_ledger {
    struct hr_cache *cache;
    int descriptor;
    uint64_t used_bytes;
};

/* For a new cache: open its locks, settle its limit and shrink to that. 0 or an errno value. */
HR_MUST_CHECK int hr_cache_ledger_start(struct hr_cache *cache);

/* NO also for a while after room was lacking. Unlock it only after YES. */
enum hr_cache_answer hr_cache_ledger_lock(struct hr_cache *cache, struct hr_cache_ledger *ledger);
void hr_cache_ledger_unlock(const struct hr_cache_ledger *ledger);

/* Count a file's growth before it happens, removing unused files if need be. False without room. */
HR_MUST_CHECK bool hr_cache_ledger_charge(struct hr_cache_ledger *ledger, uint64_t old_bytes,
                                          uint64_t new_bytes);

/* The disk has refused room that the limit allows. Remove unused files; false if there are none. */
HR_MUST_CHECK bool hr_cache_ledger_relieve_disk(struct hr_cache_ledger *ledger);

/* Admit nothing for a while. */
void hr_cache_pause(struct hr_cache *cache);

#endif
