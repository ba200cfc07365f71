/*
 * The program's function that gives keys. Each call has a thread of its own, since it may block.
 * Nobody waits for that thread: a call that is no longer wanted is left to finish by itself.
 */
#ifndef HR_IO_KEYS_CALLBACK_H
#define HR_IO_KEYS_CALLBACK_H

#include "io/keys/keys.h"

struct hr_key_callback;
struct hr_key_call;

/* What the function has put. */
struct hr_credentials_reply {
    bool wants_token; /* And not an access key. */
    bool is_given;
    struct hr_keys keys;
    char project[128];
    char source[160];
};

/* NULL without memory. The last to let go of it calls release, unless that is NULL. */
struct hr_key_callback *hr_key_callback_create(hr_credentials_function *function,
                                               hr_release_function *release, void *context);

/* Both accept NULL. */
void hr_key_callback_retain(struct hr_key_callback *callback);
void hr_key_callback_release(struct hr_key_callback *callback);

/* info and its strings are copied. */
HR_MUST_CHECK enum hr_status hr_key_call_start(struct hr_key_callback *callback,
                                               const struct hr_credentials_info *info,
                                               struct hr_key_call **call, struct hr_error *error);

/*
 * HR_TIMEOUT while it runs, and HR_END if the function has no keys for that server. On HR_OK,
 * *reply lasts until the call is dropped.
 */
HR_MUST_CHECK enum hr_status hr_key_call_poll(struct hr_key_call *call,
                                              const struct hr_credentials_reply **reply,
                                              struct hr_error *error);

/* At any time. Accepts NULL. */
void hr_key_call_drop(struct hr_key_call *call);

#endif
