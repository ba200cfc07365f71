/* Running a command that prints keys or a token, without waiting for it. */
#ifndef HR_IO_KEYS_KEY_PROCESS_H
#define HR_IO_KEYS_KEY_PROCESS_H

#include <sys/types.h>

#include "io/keys/keys.h"

struct hr_key_process {
    pid_t id;         /* 0 unless it is running. */
    const char *name; /* As a message says it. */
    int pipe;
    uint64_t deadline_ns;
    size_t size;
    char output[32768];
};

HR_MUST_CHECK enum hr_status hr_key_process_start(struct hr_key_process *process, const char *name,
                                                  const char *command, char *const *environment,
                                                  struct hr_error *error);

/* HR_TIMEOUT while it runs. On HR_OK, output has what it printed, which is never to be quoted. */
HR_MUST_CHECK enum hr_status hr_key_process_poll(struct hr_key_process *process,
                                                 struct hr_error *error);

/* Read what a credential_process prints. After a failure, keys is spoiled. */
HR_MUST_CHECK enum hr_status hr_keys_parse(const char *json, struct hr_keys *keys,
                                           struct hr_error *error);

/* End it if it is running. */
void hr_key_process_stop(struct hr_key_process *process);

#endif
