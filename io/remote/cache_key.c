#include "io/remote/cache_key.h"

#include <strings.h>

#include "base/random.h"
#include "io/remote/object.h"

/* The parameters of each way to sign a URL. A query is signed that way if it has the first two. */
static const char *const *const schemes[] = {
    (const char *const[]){"X-Amz-Signature", "X-Amz-Credential", "X-Amz-Algorithm", "X-Amz-Date",
                          "X-Amz-Expires", "X-Amz-SignedHeaders", "X-Amz-Security-Token", NULL},
    (const char *const[]){"X-Goog-Signature", "X-Goog-Credential", "X-Goog-Algorithm",
                          "X-Goog-Date", "X-Goog-Expires", "X-Goog-SignedHeaders", NULL},
    /* CloudFront */
    (const char *const[]){"Signature", "Key-Pair-Id", "Expires", "Policy", NULL},
    /* The older signatures of Amazon and Google, and Google's CDN */
    (const char *const[]){"Signature", "Expires", "AWSAccessKeyId", "X-Amz-Security-Token",
                          "GoogleAccessId", "KeyName", NULL},
    /* Azure */
    (const char *const[]){"sig", "sv", "st", "se", "sp", "sr", "spr", "sip", "skoid", "sktid",
                          "skt", "ske", "sks", "skv", NULL},
};

/* Here a parameter starts at the ? or & before its name. */
static const char *next_parameter(const char *parameter)
{
    return strchrnul(parameter + 1, '&');
}

static bool is_named(const char *parameter, const char *name)
{
    size_t size = strlen(name);
    return strncasecmp(parameter + 1, name, size) == 0 && parameter[1 + size] == '=';
}

static bool has_parameter(const char *query, const char *name)
{
    while (*query && !is_named(query, name))
        query = next_parameter(query);
    return *query;
}

static const char *const *find_scheme(const char *query)
{
    for (size_t i = 0; i < HR_COUNT_OF(schemes); i++) {
        if (has_parameter(query, schemes[i][0]) && has_parameter(query, schemes[i][1]))
            return schemes[i];
    }
    return NULL;
}

static bool is_among(const char *parameter, const char *const *names)
{
    while (*names && !is_named(parameter, *names))
        names++;
    return *names;
}

uint64_t hr_remote_cache_key(const struct hr_shard *shard)
{
    const struct hr_object *object = shard->object;
    uint64_t key = hr_object_digest(object);
    if (object->bucket)
        return key;
    key = hr_derive_bytes(key, object->login, strcspn(object->login, ":"));
    const char *query = strchrnul(object->target, '?');
    const char *const *signing = object->version.etag ? find_scheme(query) : NULL;
    for (const char *next; *query; query = next) {
        next = next_parameter(query);
        if (!signing || !is_among(query, signing))
            key = hr_derive_bytes(key, query + 1, (size_t)(next - query - 1));
    }
    return key;
}
