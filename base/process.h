/* Telling a forked child from its parent, without a system call. */
#ifndef HR_BASE_PROCESS_H
#define HR_BASE_PROCESS_H

#include <sys/types.h>

/* As getpid(). */
pid_t hr_process_id(void);

#endif
