/* What the program and its options say about keys. */
#ifndef HR_IO_KEYS_CONFIG_H
#define HR_IO_KEYS_CONFIG_H

#include <headrace.h>

struct hr_key_callback;

/* All zeros leaves everything to the environment. */
struct hr_keys_config {
    struct hr_key_callback *callback;
    const char *aws_profile;
    const char *aws_region;
    bool requester_pays;
};

#endif
