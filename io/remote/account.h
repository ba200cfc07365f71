/* Where buckets are, and the keys that sign requests to them. */
#ifndef HR_IO_REMOTE_ACCOUNT_H
#define HR_IO_REMOTE_ACCOUNT_H

#include "io/remote/key_process.h"
#include "io/remote/settings.h"

struct hr_account {
    /* Fixed once it is open. */
    char *const *environment;
    struct hr_profile profile;
    const char *endpoint; /* NULL is Amazon's. */
    const char *region;
    const char *ca_bundle;
    bool virtual_host;
    enum { HR_KEYS_NONE, HR_KEYS_VARIABLES, HR_KEYS_FILES, HR_KEYS_PROCESS } source;
    char origin[160]; /* Of the keys, as a message says it. */

    /* Under the remote's lock. */
    struct hr_keys keys;
    struct hr_keys fresh_keys;
    time_t renew_at;
    struct hr_key_process process;
};

/* The account must be zeroed, and environment is borrowed. Close it in any case. */
HR_MUST_CHECK enum hr_status hr_account_open(struct hr_account *account, char *const *environment,
                                             struct hr_error *error);
void hr_account_close(struct hr_account *account);

/* See that keys is fit for a request, renewing it early. HR_TIMEOUT means: ask again shortly. */
HR_MUST_CHECK enum hr_status hr_account_prepare(struct hr_account *account, struct hr_error *error);

/* A server has said that the keys are out of date. False if no others can be had. */
bool hr_account_renew(struct hr_account *account);

#endif
