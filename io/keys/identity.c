#include "io/keys/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "io/keys/callback.h"
#include "io/keys/key_process.h"
#include "io/keys/settings.h"
#include "io/keys/sigv4.h"
#include "io/keys/source.h"

/* Keys are renewed this long before they expire, or halfway if they last less. */
#define RENEWAL_LEAD_SECONDS 600
/* Another program may be rewriting the files as the keys in them age. */
#define REREAD_SECONDS 60
/* A command does not say how long its token lasts. */
#define RERUN_SECONDS 300
/* All requests that were waiting for keys are told of one failure, rather than each trying anew. */
#define FAILURE_KEPT_NS (50 * HR_MILLISECOND_NS)
/* A token that comes back so often after being refused is taken to be wrong, and not old. */
#define REPEATS_MAX 2
#define NEVER ((time_t)LONG_MAX)

enum { SECRETS = 3, QUOTED_BYTES = 16 };

struct hr_identity {
    enum hr_provider provider;
    struct hr_keys_config config;
    char *const *environment;
    char *origin;
    bool keeps_secrets;

    /* What the environment says, which counts if the callback declines. */
    struct hr_key_source source;
    struct hr_error source_failure;
    bool asks_callback;

    struct hr_keys keys;
    char project[128];
    uint64_t serial; /* 0 until there are keys. */
    time_t renew_at;
    bool was_refused;
    unsigned repeats;
    /* The starts of the keys before these, which a late refusal may quote. */
    char earlier[SECRETS][QUOTED_BYTES + 1];

    struct hr_key_call *call;
    struct hr_key_process process;
    struct hr_key_source fresh;
    struct hr_error failure;
    uint64_t failure_ends_ns;
};

static bool has_valid_keys(const struct hr_identity *identity)
{
    time_t expiry = identity->keys.expiry;
    return identity->serial && !identity->was_refused && (!expiry || time(NULL) < expiry);
}

/* After a renewal that failed or gave the same keys, this sets another in half the time left. */
static void schedule_renewal(struct hr_identity *identity)
{
    enum hr_key_source_kind kind = identity->source.kind;
    time_t now = time(NULL);
    time_t expiry = identity->keys.expiry;
    if (expiry)
        identity->renew_at =
            expiry -
            (expiry - now < 2L * RENEWAL_LEAD_SECONDS ? (expiry - now) / 2 : RENEWAL_LEAD_SECONDS);
    else if (kind == HR_KEYS_FILES)
        identity->renew_at = now + REREAD_SECONDS;
    else if (kind == HR_KEYS_PROCESS && identity->provider != HR_PROVIDER_AWS)
        identity->renew_at = now + RERUN_SECONDS;
    else
        identity->renew_at = NEVER;
}

static void adopt(struct hr_identity *identity, const struct hr_keys *keys)
{
    const struct hr_keys *old = &identity->keys;
    bool is_same = strcmp(old->id, keys->id) == 0 && strcmp(old->token, keys->token) == 0;
    const char *const secrets[SECRETS] = {old->id, old->secret, old->token};
    for (size_t i = 0; !is_same && i < SECRETS; i++)
        (void)snprintf(identity->earlier[i], sizeof identity->earlier[i], "%.*s", QUOTED_BYTES,
                       secrets[i]);
    identity->repeats = is_same && identity->was_refused ? identity->repeats + 1 : 0;
    identity->keys = *keys;
    identity->serial++;
    identity->was_refused = false;
    schedule_renewal(identity);
}

/* ---- Getting keys ---- */

static enum hr_status find_source(const struct hr_identity *identity, struct hr_key_source *source,
                                  struct hr_error *error)
{
    if (identity->provider == HR_PROVIDER_AWS)
        return hr_find_aws_keys(identity->environment, identity->config.aws_profile, source, error);
    return hr_find_token(identity->environment, identity->provider, identity->origin, source,
                         error);
}

/* A file that is being rewritten leaves the old keys in use. */
static void reread_files(struct hr_identity *identity)
{
    struct hr_key_source *fresh = &identity->fresh;
    *fresh = (struct hr_key_source){0};
    bool is_sound = find_source(identity, fresh, NULL) == HR_OK && fresh->kind == HR_KEYS_FILES &&
                    strcmp(fresh->name, identity->source.name) == 0;
    free(fresh->command);
    if (is_sound)
        identity->source.keys = fresh->keys;
    adopt(identity, &identity->source.keys);
}

static enum hr_status ask_process(struct hr_identity *identity, struct hr_error *error)
{
    struct hr_key_process *process = &identity->process;
    struct hr_keys *keys = &identity->fresh.keys;
    bool is_aws = identity->provider == HR_PROVIDER_AWS;
    const char *name = is_aws ? "credential_process" : identity->source.name;
    enum hr_status status = HR_OK;
    if (!process->id)
        status = hr_key_process_start(process, name, identity->source.command,
                                      identity->environment, error);
    if (status == HR_OK)
        status = hr_key_process_poll(process, error);
    if (status == HR_OK && is_aws)
        status = hr_keys_parse(process->output, keys, error);
    else if (status == HR_OK && !hr_keys_set_token(keys, process->output))
        status = hr_fail(error, HR_IO, "%s must print a token and nothing else", name);
    if (status == HR_OK)
        adopt(identity, keys);
    return status;
}

static enum hr_status ask_callback(struct hr_identity *identity, struct hr_error *error)
{
    static const char *const schemes[] = {[HR_PROVIDER_AWS] = "s3",
                                          [HR_PROVIDER_GOOGLE] = "gs",
                                          [HR_PROVIDER_HUB] = "hf",
                                          [HR_PROVIDER_WEB] = "https"};
    struct hr_key_source *source = &identity->source;
    struct hr_credentials_info info = {.scheme = schemes[identity->provider],
                                       .origin = identity->origin,
                                       .needs_sdk = *source->needs_sdk ? source->needs_sdk : NULL,
                                       .was_refused = identity->was_refused};
    enum hr_status status = HR_OK;
    if (!identity->call)
        status = hr_key_call_start(identity->config.callback, &info, &identity->call, error);
    const struct hr_credentials_reply *reply = NULL;
    if (status == HR_OK)
        status = hr_key_call_poll(identity->call, &reply, error);
    if (status == HR_TIMEOUT)
        return status;
    if (status == HR_OK) {
        source->kind = HR_KEYS_CALLBACK;
        (void)snprintf(source->name, sizeof source->name, "%s", reply->source);
        if (*reply->project)
            memcpy(identity->project, reply->project, sizeof identity->project);
        adopt(identity, &reply->keys);
    }
    hr_key_call_drop(identity->call);
    identity->call = NULL;
    if (status == HR_END && identity->serial)
        return hr_fail(error, HR_INVALID, "%s has no more credentials", source->name);
    return status;
}

/* Begin or go on with a renewal. HR_TIMEOUT while that takes. */
static enum hr_status fetch(struct hr_identity *identity, struct hr_error *error)
{
    if (identity->asks_callback) {
        enum hr_status status = ask_callback(identity, error);
        if (status != HR_END)
            return status;
        identity->asks_callback = false;
    }
    if (identity->source_failure.status != HR_OK)
        return hr_error_copy(error, &identity->source_failure);
    if (identity->source.kind == HR_KEYS_PROCESS)
        return ask_process(identity, error);
    if (identity->source.kind == HR_KEYS_FILES && identity->serial)
        reread_files(identity);
    else
        adopt(identity, &identity->source.keys);
    return HR_OK;
}

enum hr_status hr_identity_prepare(struct hr_identity *identity, uint64_t *serial,
                                   struct hr_error *error)
{
    enum hr_status status = HR_OK;
    if (!has_valid_keys(identity) && hr_now_ns() < identity->failure_ends_ns)
        status = identity->failure.status;
    else if (!has_valid_keys(identity) || time(NULL) >= identity->renew_at)
        status = fetch(identity, &identity->failure);
    bool has_failed = status != HR_OK && status != HR_TIMEOUT;
    if (has_failed && hr_now_ns() >= identity->failure_ends_ns)
        identity->failure_ends_ns = hr_deadline_ns(FAILURE_KEPT_NS);
    if (has_failed)
        schedule_renewal(identity);
    *serial = identity->serial;
    if (has_valid_keys(identity))
        return HR_OK;
    /* An answer may have expired before it was collected, if no request was made for long. */
    return has_failed ? hr_error_copy(error, &identity->failure) : HR_TIMEOUT;
}

bool hr_identity_renew(struct hr_identity *identity, uint64_t serial)
{
    enum hr_key_source_kind kind = identity->source.kind;
    if (kind == HR_KEYS_NONE || kind == HR_KEYS_VARIABLES)
        return false;
    if (serial != identity->serial)
        return true;
    /* S3 says that keys have expired, but other servers say the same of a token that is wrong. */
    if (identity->provider != HR_PROVIDER_AWS && identity->repeats >= REPEATS_MAX)
        return false;
    identity->was_refused = true;
    return true;
}

/* ---- Opening and closing ---- */

enum hr_status hr_identity_open(enum hr_provider provider, const char *origin,
                                const struct hr_keys_config *config, char *const *environment,
                                struct hr_identity **identity, struct hr_error *error)
{
    *identity = NULL;
    struct hr_identity *made = calloc(1, sizeof *made);
    if (made)
        made->origin = strdup(origin && provider != HR_PROVIDER_AWS ? origin : "");
    if (!made || !made->origin) {
        free(made);
        return hr_fail_no_memory(error);
    }
    made->provider = provider;
    made->config = *config;
    made->environment = environment;
    made->keeps_secrets = hr_origin_keeps_secrets(environment, made->origin);
    made->asks_callback = config->callback != NULL;
    hr_key_callback_retain(config->callback);
    const char *project =
        hr_environment_get(environment, "GOOGLE_CLOUD_QUOTA_PROJECT GOOGLE_CLOUD_PROJECT");
    if (!hr_key_copy(made->project, sizeof made->project, project))
        *made->project = '\0';
    if (find_source(made, &made->source, &made->source_failure) == HR_OK || made->asks_callback) {
        *identity = made;
        return HR_OK;
    }
    enum hr_status status = hr_error_copy(error, &made->source_failure);
    hr_identity_close(made);
    return status;
}

void hr_identity_close(struct hr_identity *identity)
{
    if (!identity)
        return;
    hr_key_process_stop(&identity->process);
    hr_key_call_drop(identity->call);
    hr_key_callback_release(identity->config.callback);
    free(identity->source.command);
    free(identity->origin);
    explicit_bzero(identity, sizeof *identity);
    free(identity);
}

/* ---- Requests and refusals ---- */

enum hr_status
hr_identity_authorize(struct hr_identity *identity, const char *url, const char *region,
                      void (*add_header)(void *context, const char *name, const char *value),
                      void *context, struct hr_error *error)
{
    bool pays = identity->config.requester_pays;
    if (hr_identity_is_anonymous(identity))
        return HR_OK;
    if (identity->provider == HR_PROVIDER_AWS) {
        struct hr_sigv4_request request = {url, region, time(NULL), pays};
        return hr_sigv4_sign(&request, &identity->keys, add_header, context, error);
    }
    if (!identity->keeps_secrets)
        return hr_fail(error, HR_INVALID,
                       "the token from %s would cross the network unencrypted; use https://%s",
                       identity->source.name,
                       identity->provider == HR_PROVIDER_HUB
                           ? ", or send none with HF_HUB_DISABLE_IMPLICIT_TOKEN=1"
                           : "");
    char value[sizeof "Bearer " + sizeof identity->keys.token];
    stpcpy(stpcpy(value, "Bearer "), identity->keys.token);
    add_header(context, "Authorization", value);
    if (identity->provider == HR_PROVIDER_GOOGLE && pays && *identity->project)
        add_header(context, "x-goog-user-project", identity->project);
    return HR_OK;
}

bool hr_identity_is_anonymous(const struct hr_identity *identity)
{
    return identity->source.kind == HR_KEYS_NONE;
}

void hr_identity_explain(const struct hr_identity *identity, struct hr_error *error)
{
    static const char *const advice[] = {
        [HR_PROVIDER_AWS] =
            "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. An instance's "
            "metadata service is asked only if you say so: in Python with "
            "credentials=boto3.Session(), and elsewhere with aws_profile and a profile that has "
            "\"credential_process = aws configure export-credentials\"",
        [HR_PROVIDER_GOOGLE] =
            "set HEADRACE_TOKEN_COMMANDS='gs://=gcloud auth print-access-token', or in Python "
            "GOOGLE_APPLICATION_CREDENTIALS. An instance's metadata service is asked only if you "
            "say so: by that command, or with credentials=google.auth.default()",
        [HR_PROVIDER_HUB] = "set HF_TOKEN, or run \"hf auth login\"",
        [HR_PROVIDER_WEB] = "to send a token, set HEADRACE_TOKEN_COMMANDS=",
    };
    enum hr_provider provider = identity->provider;
    if (hr_identity_is_anonymous(identity)) {
        hr_error_append(error, "; the request was anonymous: %s", advice[provider]);
        if (provider == HR_PROVIDER_WEB)
            hr_error_append(error, "'%s=COMMAND'", identity->origin);
        return;
    }
    hr_error_append(error, "; the credentials came from %s", identity->source.name);
    bool pays = identity->config.requester_pays;
    if (!pays && (provider == HR_PROVIDER_AWS || provider == HR_PROVIDER_GOOGLE))
        hr_error_append(error, "; if the bucket bills its readers, set requester_pays");
    else if (provider == HR_PROVIDER_GOOGLE && !*identity->project)
        hr_error_append(error, "; name the project that pays in GOOGLE_CLOUD_QUOTA_PROJECT");
}

bool hr_identity_is_quoted(const struct hr_identity *identity, const char *text)
{
    const struct hr_keys *keys = &identity->keys;
    const char *const secrets[] = {keys->id,
                                   keys->secret,
                                   keys->token,
                                   identity->earlier[0],
                                   identity->earlier[1],
                                   identity->earlier[2]};
    for (size_t i = 0; i < HR_COUNT_OF(secrets); i++) {
        if (*secrets[i] &&
            memmem(text, strlen(text), secrets[i], strnlen(secrets[i], QUOTED_BYTES)))
            return true;
    }
    return false;
}
