#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"

#define HUGE_PAGE_BYTES (2 * HR_MIB)
#define RUN_BYTES (32 * HR_MIB)

static size_t whole_system_pages(size_t size)
{
    return hr_round_up(size, (uint64_t)sysconf(_SC_PAGESIZE));
}

static uint8_t *map_run(const struct hr_pages *pages, size_t size)
{
    uint8_t *mapped = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    size_t lead = hr_round_up((uintptr_t)mapped, HUGE_PAGE_BYTES) - (uintptr_t)mapped;
    uint8_t *run = mapped + lead;
    hr_pages_unmap(mapped, lead);
    hr_pages_unmap(run + size, HUGE_PAGE_BYTES - lead);
    /* Only advice: without huge pages everything still works. */
    (void)madvise(run, size, MADV_HUGEPAGE);
    if (pages->hidden_from_children && madvise(run, size, MADV_DONTFORK) != 0) {
        hr_pages_unmap(run, size);
        return NULL;
    }
    return run;
}

uint8_t *hr_pages_map(struct hr_pages *pages, size_t size)
{
    size = whole_system_pages(size);
    if (size > RUN_BYTES / 4)
        return map_run(pages, size);
    if (size > pages->spare_bytes) {
        uint8_t *run = map_run(pages, RUN_BYTES);
        if (!run)
            return NULL;
        hr_pages_close(pages);
        pages->spare = run;
        pages->spare_bytes = RUN_BYTES;
    }
    uint8_t *data = pages->spare;
    pages->spare += size;
    pages->spare_bytes -= size;
    return data;
}

void hr_pages_unmap(uint8_t *data, size_t size)
{
    /* At the limit on mappings munmap() cannot split one, but the memory can still go back. */
    if (size && munmap(data, whole_system_pages(size)) != 0)
        (void)madvise(data, whole_system_pages(size), MADV_DONTNEED);
}

void hr_pages_close(struct hr_pages *pages)
{
    hr_pages_unmap(pages->spare, pages->spare_bytes);
    pages->spare_bytes = 0;
}
