#include "perf/harness/keep.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Chained, so that a leak checker can reach them. */
static struct block {
    struct block *earlier;
    max_align_t bytes[];
} * latest;

void *allocate_or_exit(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        exit(fail_out_of_memory());
    return memory;
}

void *keep(size_t size)
{
    struct block *block = allocate_or_exit(sizeof *block + size);
    block->earlier = latest;
    latest = block;
    return block->bytes;
}

void keep_nothing(void)
{
    for (struct block *earlier; latest; latest = earlier) {
        earlier = latest->earlier;
        free(latest);
    }
}

char *keep_text(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, values) + 1;
    va_end(values);
    char *text = keep(size);
    va_start(values, format);
    (void)vsnprintf(text, size, format, values);
    va_end(values);
    return text;
}

void *keep_growing(void *items, size_t count, size_t item_size)
{
    if (count == 0)
        return keep(item_size);
    /* The array is full whenever the count is a power of two. */
    if (count & (count - 1))
        return items;
    return memcpy(keep(2 * count * item_size), items, count * item_size);
}
