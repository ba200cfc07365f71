#include "io/keys/callback.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sync/thread.h"

#define CALL_SECONDS_MAX 60

struct hr_key_callback {
    /* Edge GONE, seq_cst: each owner's last use comes before the last owner frees it. */
    atomic_size_t owners;
    hr_credentials_function *function;
    hr_release_function *release;
    void *context;
};

struct hr_key_call {
    atomic_size_t owners; /* The caller and the thread; as edge GONE. */
    struct hr_key_callback *callback;
    struct hr_credentials_info info;
    uint64_t deadline_ns;

    /* Edge ANSWERED, seq_cst: the thread fills what follows and sets this, which polling reads. */
    atomic_bool has_returned;
    enum hr_status status;
    struct hr_error error;
    struct hr_credentials_reply reply;
};

struct hr_key_callback *hr_key_callback_create(hr_credentials_function *function,
                                               hr_release_function *release, void *context)
{
    struct hr_key_callback *callback = malloc(sizeof *callback);
    if (callback)
        *callback = (struct hr_key_callback){1, function, release, context};
    return callback;
}

void hr_key_callback_retain(struct hr_key_callback *callback)
{
    if (callback)
        atomic_fetch_add(&callback->owners, 1);
}

void hr_key_callback_release(struct hr_key_callback *callback)
{
    if (!callback || atomic_fetch_sub(&callback->owners, 1) > 1)
        return;
    if (callback->release)
        callback->release(callback->context);
    free(callback);
}

enum hr_status hr_credentials_put(struct hr_credentials_reply *reply,
                                  const struct hr_credentials *given, struct hr_error *error)
{
    if (!reply || !given || given->size < sizeof *given)
        return hr_fail(error, HR_INVALID,
                       "hr_credentials_put() needs a reply, and credentials whose size is set");
    reply->is_given = false;
    if (reply->wants_token && !hr_keys_set_token(&reply->keys, given->token ? given->token : ""))
        return hr_fail(error, HR_INVALID, "a token must be one word of ASCII, under 16 KiB");
    if (!reply->wants_token &&
        !hr_keys_set(&reply->keys, given->key_id, given->secret, given->token))
        return hr_fail(error, HR_INVALID,
                       "S3 needs both an access key ID and a secret access key, each on one line");
    if (!hr_key_copy(reply->project, sizeof reply->project, given->project))
        return hr_fail(error, HR_INVALID, "a project's name must be one short line");
    time_t now = time(NULL);
    if (given->expiry && given->expiry <= now)
        return hr_fail(error, HR_IO, "the credentials expired %.0f s ago",
                       (double)now - (double)given->expiry);
    reply->keys.expiry = (time_t)given->expiry;
    (void)snprintf(reply->source, sizeof reply->source, "%s",
                   given->source ? given->source : "the program's function");
    reply->is_given = true;
    return HR_OK;
}

void hr_key_call_drop(struct hr_key_call *call)
{
    if (!call || atomic_fetch_sub(&call->owners, 1) > 1)
        return;
    free((char *)call->info.origin);
    free((char *)call->info.needs_sdk);
    explicit_bzero(&call->reply, sizeof call->reply);
    free(call);
}

static void *run(void *argument)
{
    struct hr_key_call *call = argument;
    struct hr_key_callback *callback = call->callback;
    call->status = callback->function(callback->context, &call->info, &call->reply, &call->error);
    call->error.message[sizeof call->error.message - 1] = '\0';
    /* First, so that a program whose calls have all been answered is released when it closes. */
    hr_key_callback_release(callback);
    atomic_store(&call->has_returned, true);
    hr_key_call_drop(call);
    return NULL;
}

enum hr_status hr_key_call_start(struct hr_key_callback *callback,
                                 const struct hr_credentials_info *info, struct hr_key_call **call,
                                 struct hr_error *error)
{
    struct hr_key_call *made = calloc(1, sizeof *made);
    if (!made)
        return hr_fail_no_memory(error);
    made->owners = 2;
    made->callback = callback;
    made->info = *info;
    made->info.origin = strdup(info->origin);
    made->info.needs_sdk = info->needs_sdk ? strdup(info->needs_sdk) : NULL;
    made->deadline_ns = hr_deadline_ns(CALL_SECONDS_MAX * HR_SECOND_NS);
    made->reply.wants_token = strcmp(info->scheme, "s3") != 0;
    hr_key_callback_retain(callback);
    pthread_t thread;
    if (made->info.origin && !made->info.needs_sdk == !info->needs_sdk &&
        hr_thread_start(&thread, run, made, 0, 1, NULL) == HR_OK) {
        pthread_detach(thread);
        *call = made;
        return HR_OK;
    }
    hr_key_callback_release(callback);
    made->owners = 1;
    hr_key_call_drop(made);
    return hr_fail(error, HR_NO_MEMORY, "cannot start a thread to ask for credentials");
}

enum hr_status hr_key_call_poll(struct hr_key_call *call, const struct hr_credentials_reply **reply,
                                struct hr_error *error)
{
    if (!atomic_load(&call->has_returned))
        return hr_now_ns() < call->deadline_ns
                   ? HR_TIMEOUT
                   : hr_fail(error, HR_IO, "the credentials did not come in %d s",
                             CALL_SECONDS_MAX);
    *reply = &call->reply;
    if (call->status == HR_OK && !call->reply.is_given)
        return hr_fail(error, HR_INVALID,
                       "the credentials function returned HR_OK without hr_credentials_put()");
    if (call->status == HR_OK || call->status == HR_END)
        return call->status;
    /* Other statuses would be taken for facts about the shard, such as that it is absent. */
    bool may_pass = call->status == HR_IO || call->status == HR_TIMEOUT;
    return hr_fail(error, may_pass ? HR_IO : HR_INVALID, "cannot get credentials: %s",
                   *call->error.message ? call->error.message : "the program's function failed");
}
