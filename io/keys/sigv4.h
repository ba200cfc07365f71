/* Amazon's Signature Version 4, for a GET from S3. */
#ifndef HR_IO_KEYS_SIGV4_H
#define HR_IO_KEYS_SIGV4_H

#include "io/keys/keys.h"

struct hr_sigv4_request {
    const char *url; /* Encoded as it is sent, with no login. */
    const char *region;
    time_t time;
    bool requester_pays;
};

/* Give every header that is signed, and then the signature. */
HR_MUST_CHECK enum hr_status
hr_sigv4_sign(const struct hr_sigv4_request *request, const struct hr_keys *keys,
              void (*add_header)(void *context, const char *name, const char *value), void *context,
              struct hr_error *error);

#endif
