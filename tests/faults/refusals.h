/*
 * The system calls and allocators that the library uses, wrapped by the linker so that a test can
 * refuse one and can count what has not been given back.
 */
#ifndef HR_TESTS_REFUSALS_H
#define HR_TESTS_REFUSALS_H

#include <stdbool.h>
#include <stdint.h>

enum resource { ALLOCATION, MAPPING, OPENING, READING, WRITING, THREAD, RESOURCE_COUNT };
enum refusal { ONCE, FROM_THEN_ON, BY_SIGKILL };

/* Start counting, and refuse the call with that number, from 0. No other thread may be running. */
void start_refusing(enum resource resource, enum refusal refusal, uint64_t number);

/* Returns how many calls were refused. No other thread may be running. */
uint64_t stop_refusing(void);

/* NULL, or the kind of thing that was taken between those two calls and not given back. */
const char *find_leak(void);

/* While it is set, this thread's calls are the test's own: neither refused nor counted. */
extern _Thread_local bool is_exempt;

#endif
