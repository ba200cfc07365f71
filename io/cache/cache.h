/*
 * A disk cache of remote objects, which the processes of one user share. It has no threads: a
 * reader's own thread copies and checks hits, and the storage's threads write what they fetch.
 *
 * Each version of an object has one file (entry.h), in which every 4 KiB page has a checksum. A
 * read is served page by page. What is not there at once becomes a piece, which either goes to the
 * storage or is tried again later, and the read ends with its last piece.
 *
 * Right bytes. A page counts only if its checksum matches, and that also covers the object, its
 * version and the page's number. So nothing rests on a lock or on the order in which writes reach
 * the disk. Whatever a kill, a crash or damage leaves is a miss, and is fetched and written again.
 *
 * One fetch. Before pages are fetched they are claimed, by a lock that ends with its process, and
 * then looked for once more. The claim is given up after they are written, so whoever gets it next
 * finds them. Claims wait for the network only, never for a reader or for each other. They merely
 * save work, since all writers of a page write the same bytes: if one outlasts the waiter's
 * patience, as that of a stopped process does, claims are not waited for during some time.
 *
 * The limit. Files grow only under the ledger's lock (ledger.h), after the most that they can then
 * take of the disk has been added to the ledger. A kill can therefore only leave the ledger too
 * high, and it is counted afresh before anything is refused or removed.
 *
 * What stays. Only files that no live process has used are removed. When there are none, nothing
 * more is admitted, so of data that is larger than the cache the part that came first stays.
 *
 * After opening nothing here fails. Whatever the cache cannot do is left to the storage.
 */
#ifndef HR_IO_CACHE_CACHE_H
#define HR_IO_CACHE_CACHE_H

#include "io/read/mailbox.h"
#include "io/read/reader.h"

struct hr_cache;

struct hr_cache_config {
    uint64_t limit_bytes; /* 0 for half of what the file system has free, the cache included. */
    uint64_t patience_ns; /* How long to wait for what another has locked. */
    uint64_t descriptors_max;
    struct hr_memory *memory; /* Borrowed. If it is NULL, nothing is counted. */

    /* Which object a shard is. Its size and modified_ns are the version; 0 there is no version. */
    uint64_t (*identify)(const struct hr_shard *shard);
};

HR_MUST_CHECK enum hr_status hr_cache_open(const char *folder, const struct hr_cache_config *config,
                                           struct hr_cache **cache, struct hr_error *error);

/* No read may be out. Accepts NULL. */
void hr_cache_close(struct hr_cache *cache);

/* Say that the run uses these shards, so that their files stay even before it has read them. */
HR_MUST_CHECK enum hr_status hr_cache_keep(struct hr_cache *cache, const struct hr_shards *shards,
                                           struct hr_error *error);

/*
 * On the mailbox's thread: start the new reads, take in the mail, and return the reads that are
 * over. *unsent gets what the storage is to fetch and return to the mailbox. New and unsent reads
 * are linked with the latest first. With is_cancelled, all that is left goes to the storage.
 */
struct hr_read *hr_cache_exchange(struct hr_cache *cache, struct hr_mailbox *mailbox,
                                  struct hr_read *reads, bool is_cancelled,
                                  struct hr_read **unsent);

/* The mailbox's thread has nothing else to do. Returns when it must exchange again, mail or not. */
uint64_t hr_cache_prepare_sleep(struct hr_mailbox *mailbox);

/* On any thread, before a read that the storage has ended is put in its mailbox. */
void hr_cache_store(struct hr_read *read);

#endif
