#include "io/keys/sigv4.h"

#include "base/error.h"

#ifdef HAVE_NETTLE

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "io/storage/url.h"

#if NETTLE_VERSION_MAJOR >= 4
#define DIGEST(function, state, digest) function(state, digest)
#else
#define DIGEST(function, state, digest) function(state, SHA256_DIGEST_SIZE, digest)
#endif

#define ALGORITHM "AWS4-HMAC-SHA256"
#define EMPTY_BODY_DIGEST "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum { HEX_BYTES = 2 * SHA256_DIGEST_SIZE + 1, PARAMETERS_MAX = 32, HOST_BYTES = 512 };

struct header {
    const char *name;
    const char *value; /* Empty if it is not sent. */
};

struct parameter {
    struct hr_bytes name;
    struct hr_bytes value;
};

static struct hr_bytes span(const char *text, size_t size)
{
    return (struct hr_bytes){(const uint8_t *)text, size};
}

static void hash(struct sha256_ctx *state, const char *text)
{
    sha256_update(state, strlen(text), (const uint8_t *)text);
}

static void spell(const uint8_t digest[SHA256_DIGEST_SIZE], char hex[HEX_BYTES])
{
    base16_encode_update(hex, SHA256_DIGEST_SIZE, digest);
    hex[HEX_BYTES - 1] = '\0';
}

static int compare_bytes(struct hr_bytes a, struct hr_bytes b)
{
    int order = memcmp(a.data, b.data, hr_min(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare_parameters(const void *first, const void *second)
{
    const struct parameter *a = first;
    const struct parameter *b = second;
    int order = compare_bytes(a->name, b->name);
    return order ? order : compare_bytes(a->value, b->value);
}

/* query starts at its "?", if there is one. False if it has too many parameters. */
static bool hash_query(struct sha256_ctx *state, const char *query)
{
    struct parameter parameters[PARAMETERS_MAX];
    size_t count = 0;
    for (size_t size; *query == '?' || *query == '&'; query += size) {
        size = strcspn(++query, "&#");
        size_t name_size = strcspn(query, "=&#");
        size_t value_start = hr_min(name_size + 1, size);
        if (count == PARAMETERS_MAX)
            return false;
        if (size)
            parameters[count++] = (struct parameter){span(query, name_size),
                                                     span(query + value_start, size - value_start)};
    }
    qsort(parameters, count, sizeof *parameters, compare_parameters);
    for (size_t i = 0; i < count; i++) {
        hash(state, i ? "&" : "");
        sha256_update(state, parameters[i].name.size, parameters[i].name.data);
        hash(state, "=");
        sha256_update(state, parameters[i].value.size, parameters[i].value.data);
    }
    return true;
}

/* The digest of the canonical request. S3 takes the path as it is sent, dots and all. */
static bool digest_request(const char *path, const struct header *headers, size_t count,
                           const char *names, char hex[HEX_BYTES])
{
    struct sha256_ctx state;
    size_t path_size = strcspn(path, "?#");
    sha256_init(&state);
    hash(&state, path_size ? "GET\n" : "GET\n/");
    sha256_update(&state, path_size, (const uint8_t *)path);
    hash(&state, "\n");
    if (!hash_query(&state, path + path_size))
        return false;
    hash(&state, "\n");
    for (size_t i = 0; i < count; i++) {
        const char *const line[] = {headers[i].name, ":", headers[i].value, "\n"};
        for (size_t part = 0; *headers[i].value && part < HR_COUNT_OF(line); part++)
            hash(&state, line[part]);
    }
    hash(&state, "\n");
    hash(&state, names);
    hash(&state, "\n" EMPTY_BODY_DIGEST);
    uint8_t digest[SHA256_DIGEST_SIZE];
    DIGEST(sha256_digest, &state, digest);
    spell(digest, hex);
    return true;
}

/* Each text is signed with the signature of the one before, and the first with the secret. */
static void sign_in_turn(const struct hr_keys *keys, const char *const *texts, size_t count,
                         char hex[HEX_BYTES])
{
    uint8_t key[sizeof "AWS4" + sizeof keys->secret];
    size_t size = (size_t)snprintf((char *)key, sizeof key, "AWS4%s", keys->secret);
    struct hmac_sha256_ctx state;
    for (size_t i = 0; i < count; i++, size = SHA256_DIGEST_SIZE) {
        hmac_sha256_set_key(&state, size, key);
        hmac_sha256_update(&state, strlen(texts[i]), (const uint8_t *)texts[i]);
        DIGEST(hmac_sha256_digest, &state, key);
    }
    spell(key, hex);
}

/* Returns the rest of the URL. A scheme's own port is left out, as every client does. */
static const char *copy_host(const char *url, char host[HOST_BYTES])
{
    size_t scheme_size = hr_url_scheme_size(url);
    size_t size = strcspn(url + scheme_size, "/?#");
    (void)snprintf(host, HOST_BYTES, "%.*s", (int)size, url + scheme_size);
    char *port = strrchr(host, ':');
    if (port && strcmp(port, scheme_size == strlen("https://") ? ":443" : ":80") == 0)
        *port = '\0';
    return url + scheme_size + size;
}

enum hr_status hr_sigv4_sign(const struct hr_sigv4_request *request, const struct hr_keys *keys,
                             void (*add_header)(void *context, const char *name, const char *value),
                             void *context, struct hr_error *error)
{
    struct tm parts;
    char moment[32];
    char day[16];
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&request->time, &parts));
    (void)strftime(day, sizeof day, "%Y%m%d", &parts);
    char host[HOST_BYTES];
    const char *path = copy_host(request->url, host);

    /* In the order of their names. */
    const struct header headers[] = {
        {"host", host},
        {"x-amz-content-sha256", EMPTY_BODY_DIGEST},
        {"x-amz-date", moment},
        {"x-amz-request-payer", request->requester_pays ? "requester" : ""},
        {"x-amz-security-token", keys->token},
    };
    char names[128] = "";
    char *end = names;
    for (size_t i = 0; i < HR_COUNT_OF(headers); i++) {
        if (*headers[i].value)
            end = stpcpy(stpcpy(end, *names ? ";" : ""), headers[i].name);
    }
    char hex[HEX_BYTES];
    if (!digest_request(path, headers, HR_COUNT_OF(headers), names, hex))
        return hr_fail(error, HR_UNSUPPORTED, "cannot sign a URL with over %d parameters",
                       PARAMETERS_MAX);

    char scope[128];
    char text[sizeof keys->id + 512];
    (void)snprintf(scope, sizeof scope, "%s/%s/s3/aws4_request", day, request->region);
    (void)snprintf(text, sizeof text, ALGORITHM "\n%s\n%s\n%s", moment, scope, hex);
    const char *const texts[] = {day, request->region, "s3", "aws4_request", text};
    sign_in_turn(keys, texts, HR_COUNT_OF(texts), hex);
    (void)snprintf(text, sizeof text, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                   keys->id, scope, names, hex);
    for (size_t i = 0; i < HR_COUNT_OF(headers); i++) {
        if (*headers[i].value)
            add_header(context, headers[i].name, headers[i].value);
    }
    add_header(context, "Authorization", text);
    return HR_OK;
}

#else

enum hr_status hr_sigv4_sign(const struct hr_sigv4_request *request, const struct hr_keys *keys,
                             void (*add_header)(void *context, const char *name, const char *value),
                             void *context, struct hr_error *error)
{
    (void)request;
    (void)keys;
    (void)add_header;
    (void)context;
    return hr_fail(error, HR_UNSUPPORTED,
                   "this build cannot sign requests; build it with nettle (Debian: nettle-dev), or "
                   "for a public bucket set AWS_NO_SIGN_REQUEST=yes");
}

#endif
