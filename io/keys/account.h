/* Where S3 buckets are. */
#ifndef HR_IO_KEYS_ACCOUNT_H
#define HR_IO_KEYS_ACCOUNT_H

#include "io/keys/config.h"
#include "io/keys/profile.h"
#include "io/keys/settings.h"

/* Fixed once it is open. */
struct hr_account {
    struct hr_profile profile;
    const char *endpoint; /* NULL is Amazon's. */
    const char *region;
    const char *ca_bundle;
    bool virtual_host;
};

/* The environment, and what config points to, are borrowed. Close the account in any case. */
HR_MUST_CHECK enum hr_status hr_account_open(struct hr_account *account,
                                             const struct hr_keys_config *config,
                                             char *const *environment, struct hr_error *error);
void hr_account_close(struct hr_account *account);

/*
 * Where a bucket's keys are, without a last slash. A NULL endpoint is Amazon's. The caller frees
 * the result, which is NULL without memory.
 */
char *hr_url_of_bucket(const char *endpoint, bool virtual_host, const char *region,
                       const char *bucket);

#endif
