/* Where the environment and the providers' files say that keys come from. */
#ifndef HR_IO_KEYS_SOURCE_H
#define HR_IO_KEYS_SOURCE_H

#include <limits.h>

#include "io/keys/identity.h"
#include "io/keys/keys.h"

struct hr_key_source {
    enum hr_key_source_kind {
        HR_KEYS_NONE,
        HR_KEYS_VARIABLES,
        HR_KEYS_FILES, /* Finding the source again may give newer keys. */
        HR_KEYS_PROCESS,
        HR_KEYS_CALLBACK
    } kind;
    char name[256];      /* As a message says it. */
    char needs_sdk[256]; /* What is named that only the provider's SDK can follow, if anything. */
    char *command;       /* Of a process. The caller frees it. */
    struct hr_keys keys; /* Of variables and files. */
};

/*
 * Both fill a zeroed source. They fail rather than pass over what they cannot follow, and
 * needs_sdk is set even then.
 */
HR_MUST_CHECK enum hr_status hr_find_aws_keys(char *const *environment, const char *profile_name,
                                              struct hr_key_source *source, struct hr_error *error);
HR_MUST_CHECK enum hr_status hr_find_token(char *const *environment, enum hr_provider provider,
                                           const char *origin, struct hr_key_source *source,
                                           struct hr_error *error);

/* Whether a token sent there is encrypted, or else stays on this machine. */
bool hr_origin_keeps_secrets(char *const *environment, const char *origin);

#endif
