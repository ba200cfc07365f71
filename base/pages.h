/*
 * Pages from the system. Small requests are cut from a shared run of huge pages: a shuffle jumps
 * between many buffers, and with ordinary pages most jumps would miss the TLB.
 */
#ifndef HR_BASE_PAGES_H
#define HR_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is ready for use, by one thread at a time. */
struct hr_pages {
    uint8_t *spare;
    size_t spare_bytes;
    bool hidden_from_children;
};

/* NULL if the system refuses. */
uint8_t *hr_pages_map(struct hr_pages *pages, size_t size);

/* Any thread may unmap, at any time. */
void hr_pages_unmap(uint8_t *data, size_t size);

/* Frees what was never handed out. */
void hr_pages_close(struct hr_pages *pages);

#endif
