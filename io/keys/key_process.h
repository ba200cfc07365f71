/* Running a profile's credential_process without waiting for it, and reading what it prints. */
#ifndef HR_IO_KEYS_KEY_PROCESS_H
#define HR_IO_KEYS_KEY_PROCESS_H

#include <headrace.h>
#include <sys/types.h>
#include <time.h>

struct hr_keys {
    char id[256]; /* Empty if there are none. */
    char secret[256];
    char token[16384];
    time_t expiry; /* 0 is never. */
};

struct hr_key_process {
    pid_t id; /* 0 unless it is running. */
    int pipe;
    uint64_t deadline_ns;
    size_t size;
    char output[32768];
};

HR_MUST_CHECK enum hr_status hr_key_process_start(struct hr_key_process *process,
                                                  const char *command, char *const *environment,
                                                  struct hr_error *error);

/* HR_TIMEOUT while it runs. After a failure, keys is spoiled; its output is never quoted. */
HR_MUST_CHECK enum hr_status hr_key_process_poll(struct hr_key_process *process,
                                                 struct hr_keys *keys, struct hr_error *error);

/* Read what such a process prints. */
HR_MUST_CHECK enum hr_status hr_keys_parse(const char *json, struct hr_keys *keys,
                                           struct hr_error *error);

/* End it if it is running. */
void hr_key_process_stop(struct hr_key_process *process);

#endif
