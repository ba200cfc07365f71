/*
 * Reads pages of an index without making the thread wait for the disk.
 *
 * A page takes two reads: its entry in the directory, and then its bytes. Each is tried at once,
 * which succeeds if the kernel has it cached. If not, it goes through the thread's reader.
 *
 * Records of like sizes give pages of one size, as the size of all pages together suggests. Then
 * the entry is not read but guessed, and the page's checksum shows whether the guess was right.
 */
#ifndef HR_IO_INDEX_PAGE_READER_H
#define HR_IO_INDEX_PAGE_READER_H

#include "io/index/index.h"

/* How many pages may be prefetched while another is waited for. */
#define HR_PAGES_AHEAD_MAX 15

/* Zeroed and given an index, it is ready for use. It must stay on one thread while it is busy. */
struct hr_page_reader {
    const struct hr_index *index;
    struct hr_buffer *slots; /* For pages that did not come at once. NULL while there are none. */
    size_t next_slot;
    bool has_failed; /* A page has, perhaps by a wrong guess, so it guesses no more. */

    /* If the file system cannot try a read without waiting, the time of a plain read decides. */
    bool cannot_try;
    unsigned since_slow; /* Counts down from the last read that was slow. */
    unsigned slow_reads; /* How many more go through the reader before one is timed again. */
};

/*
 * Fill marks[0] to marks[places]. Returns 0, an errno value, or HR_FILE_MUST_WAIT, which leaves the
 * marks as they were. With may_block, it waits only when it can get no descriptor. After a failure,
 * the next call opens the file anew.
 */
HR_MUST_CHECK int hr_page_reader_get(struct hr_page_reader *pages, struct hr_reader *reader,
                                     uint64_t shard, uint64_t page, bool may_block, uint32_t places,
                                     struct hr_mark *marks);

/* Move a page that will soon be wanted one read closer. */
void hr_page_reader_prefetch(struct hr_page_reader *pages, struct hr_reader *reader, uint64_t shard,
                             uint64_t page);

bool hr_page_reader_busy(const struct hr_page_reader *pages);

/* Give back its memory, unless it is busy. */
void hr_page_reader_trim(struct hr_page_reader *pages);

#endif
