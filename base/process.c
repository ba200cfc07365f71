#include "base/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* In a page that the kernel zeroes in a forked child; NULL if it will not. */
static _Atomic pid_t *remembered;

static void map_page(void)
{
    size_t size = sizeof *remembered;
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED && madvise(page, size, MADV_WIPEONFORK) == 0)
        remembered = page;
}

pid_t hr_process_id(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_page);
    /* Relaxed, both: every thread of a process stores the same value. */
    pid_t id = remembered ? atomic_load_explicit(remembered, memory_order_relaxed) : 0;
    if (id != 0)
        return id;
    id = getpid();
    if (remembered)
        atomic_store_explicit(remembered, id, memory_order_relaxed);
    return id;
}
