/*
 * What comes from users and servers when shards are remote. An input's first byte picks what the
 * rest is. There is no event loop and no libcurl, so nothing is contacted and nothing is run.
 */
#include <stdarg.h>

#include "io/keys/key_process.h"
#include "io/remote/memo.h"
#include "io/remote/request.h"
#include "io/storage/url.h"
#include "tests/fuzz/fuzz.h"

enum { READS = 2, SHOWN_BYTES = 48 };

static struct hr_bytes pages;
static long answered_status;
static char *location;

/* The linker sends a listing's requests here, and each gets the next part of the input. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(hr_remote_await) __wrap_hr_remote_await;

void __wrap_hr_remote_await(struct hr_read *reads, size_t count)
{
    struct hr_bytes page = take_part(&pages);
    require(count == 1 && page.size <= reads->size);
    memcpy(reads->data, page.data, page.size);
    reads->received = page.size;
}

/* What one input leaves in the memo would answer the next one's requests. */
__typeof__(hr_memo_put) __wrap_hr_memo_put;

void __wrap_hr_memo_put(uint64_t asker, const char *url, const char *answer)
{
    (void)asker;
    (void)url;
    (void)answer;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void check_spelling(const char *url)
{
    char *shown = malloc(SHOWN_BYTES);
    char *encoded = hr_url_encode(url, strlen(url), "/");
    require(shown && encoded && !strpbrk(encoded, " ?#\r"));
    hr_url_redact(shown, SHOWN_BYTES, url);
    hr_url_decode(encoded, true);
    require(strcmp(encoded, url) == 0 && hr_url_same_origin(url, encoded));
    free(encoded);
    free(shown);
}

/* A line with a URL, and then parts: the config file, the credentials file and a listing's pages.
 */
static void find(struct hr_bytes input)
{
    char *environment[] = {"AWS_CONFIG_FILE=config", "AWS_SHARED_CREDENTIALS_FILE=credentials",
                           take_byte(&input) % 2 ? "AWS_PROFILE=p" : NULL, NULL};
    struct hr_remote remote = {.storage.find_beside = hr_remote_find_beside,
                               .environment = environment};
    struct hr_shards shards = {0};
    char *url = take_line(&input);
    store_file("config", take_part(&input));
    store_file("credentials", take_part(&input));
    pages = input;
    check_spelling(url);
    if ((hr_url_is_bucket(url) || hr_url_is_web(url)) &&
        accepted(hr_remote_find(&remote, &remote.config, url, &shards, &cause)))
        require(shards.count > 0);
    hr_shards_free(&shards);
    hr_objects_free(&remote);
    hr_servers_free(&remote);
    free(url);
}

static CURLcode tell(CURL *handle, CURLINFO what, ...)
{
    (void)handle;
    va_list arguments;
    va_start(arguments, what);
    if (what == CURLINFO_RESPONSE_CODE)
        *va_arg(arguments, long *) = answered_status;
    else
        *va_arg(arguments, char **) = *location ? location : NULL;
    va_end(arguments);
    return CURLE_OK;
}

static const char *describe(CURLcode result)
{
    return result ? "it failed" : "it worked";
}

static void send_headers(struct hr_request *request, struct hr_bytes lines)
{
    hr_response_header("HTTP/1.1\r\n", 1, strlen("HTTP/1.1\r\n"), request);
    while (lines.size) {
        char *line = take_line(&lines);
        if (*line)
            require(hr_response_header(line, 1, strlen(line), request) == strlen(line));
        free(line);
    }
    hr_response_header("\r\n", 1, 2, request);
}

static void send_body(struct hr_request *request, struct hr_bytes body, size_t step_bytes)
{
    for (size_t at = 0, size; at < body.size; at += size) {
        size = hr_min(step_bytes, body.size - at);
        char *piece = (char *)copy_bytes((struct hr_bytes){body.data + at, size}, 0);
        size_t taken = hr_response_body(piece, 1, size, request);
        free(piece);
        if (taken != size)
            break;
    }
}

/* 6 bytes of settings, a line with a redirect's target, and then parts: headers and a body. */
static void answer(struct hr_bytes input)
{
    static const long statuses[] = {200, 206, 416, 301, 400, 403, 404, 503, 401, 429};
    static const struct hr_curl curl = {.easy_getinfo = tell, .easy_strerror = describe};
    char *environment[] = {"AWS_ACCESS_KEY_ID=ID", "AWS_SECRET_ACCESS_KEY=secret", NULL};
    static const struct hr_service *const services[] = {&hr_service_s3, &hr_service_google,
                                                        &hr_service_hub, &hr_service_web};
    struct hr_remote remote = {.curl = &curl, .environment = environment};
    uint8_t choice = take_byte(&input);
    const struct hr_service *service = services[choice / 3 % HR_COUNT_OF(services)];
    struct hr_server *server;
    struct hr_account account = {0};
    if (!service->explain ||
        hr_server_find(&remote, service, "https://server", &server, NULL) != HR_OK)
        return;
    require(hr_identity_prepare(server->identity, &(uint64_t){0}, NULL) == HR_OK);
    remote.account = &account;
    struct hr_bucket *bucket;
    require(hr_bucket_find(&remote, server, "b", 1, &bucket, NULL) == HR_OK);
    bucket->url = strdup("https://server");
    struct hr_object object = {&remote,          .server = server,
                               .bucket = bucket, .name = "hf://datasets/a/b/c",
                               .login = "",      .state = choice % 3};
    struct hr_shard shard = {.object = &object};
    struct hr_mailbox mailbox = {0};
    answered_status = statuses[take_byte(&input) % HR_COUNT_OF(statuses)];
    bool is_known = object.state == HR_OBJECT_KNOWN;
    uint64_t offset = take_byte(&input) * (uint64_t)is_known;
    size_t size = 1 + take_byte(&input) * (size_t)(object.state != HR_OBJECT_UNSEEN);
    size_t step_bytes = 1 + take_byte(&input);
    object.size_bytes = offset + size + 1 + take_byte(&input);

    struct hr_read reads[READS];
    for (size_t i = 0; i < READS; i++)
        reads[i] = (struct hr_read){.shard = &shard,
                                    .data = malloc(size),
                                    .offset = offset + i * size,
                                    .size = size,
                                    .file = &mailbox};
    reads[0].next = is_known ? &reads[1] : NULL;
    struct hr_traffic traffic = {0};
    struct hr_request request = {&object,
                                 reads,
                                 &reads[is_known],
                                 hr_read_end(&reads[is_known]),
                                 .url = "https://server/key",
                                 .traffic = &traffic};
    location = take_line(&input);
    send_headers(&request, take_part(&input));
    send_body(&request, input, step_bytes);
    if (hr_request_judge(&request, CURLE_OK, &cause) > HR_VERDICT_AGAIN)
        require(*cause.message && (service != &hr_service_s3 || !strstr(cause.message, "secret")));

    uint64_t start = answered_status == 206 ? request.response.range_start : 0;
    for (const struct hr_read *read = reads; read < reads + READS; read++) {
        if (read->received)
            require(answered_status / 100 == 2 &&
                    read->offset - start + read->received <= input.size &&
                    memcmp(read->data, input.data + (read->offset - start), read->received) == 0);
        free(read->data);
    }
    remote.account = NULL;
    hr_servers_free(&remote);
    free(object.address);
    free(object.next_query);
    free(request.location);
    free(location);
}

/* What a credential_process would print. */
static void read_keys(struct hr_bytes input)
{
    static struct hr_keys keys;
    char *json = strndup((const char *)input.data, input.size);
    if (accepted(hr_keys_parse(json, &keys, &cause)))
        require(*keys.id && *keys.secret && !strpbrk(keys.token, "\r\n"));
    free(json);
}

void fuzz_remote(struct hr_bytes input)
{
    static void (*const kinds[])(struct hr_bytes) = {find, answer, read_keys};
    void (*run)(struct hr_bytes) = kinds[take_byte(&input) % HR_COUNT_OF(kinds)];
    run(input);
}
