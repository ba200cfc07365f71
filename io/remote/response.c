/* What is received. No byte reaches a read until the headers show that it is of the same object. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "io/remote/address.h"
#include "io/remote/rate_limit.h"
#include "io/storage/url.h"

#define CHANGED                                                                                    \
    "the object has changed since it was listed; shards must stay as they are during a run"

#define UNSIZED "the server does not say how long it is, in Content-Length or Content-Range"

/* The estimate drops at once and rises slowly, or our own queue would pass for latency. */
#define LATENCY_RISE_DIVISOR 256

#define HEADER_BYTES_MAX 8192

static uint64_t read_number(const char *text)
{
    return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : HR_UNKNOWN_SIZE;
}

/* Only the query is kept: a mirror's links may name another host. False without memory. */
static bool read_links(struct hr_object *page, const char *links)
{
    for (const char *end; (links = strchr(links, '<')) && (end = strchr(links, '>')); links = end) {
        size_t size = strcspn(end, "<");
        if (!memmem(end, size, "rel=\"next\"", strlen("rel=\"next\"")) &&
            !memmem(end, size, "rel=next", strlen("rel=next")))
            continue;
        const char *query = links + strcspn(links, "?>");
        query += query < end;
        free(page->next_query);
        return (page->next_query = strndup(query, (size_t)(end - query)));
    }
    return true;
}

static void read_header(struct hr_request *request, const char *name, const char *value)
{
    struct hr_response *response = &request->response;
    struct hr_object *object = request->object;
    size_t size = strlen(value);
    if (strcasecmp(name, "Content-Length") == 0) {
        response->length = read_number(value);
    } else if (strcasecmp(name, "Content-Range") == 0) {
        const char *slash = strchr(value, '/');
        response->range_start = read_number(value + strcspn(value, "0123456789*"));
        response->total_bytes = read_number(slash ? slash + 1 : "");
    } else if (strcasecmp(name, "ETag") == 0) {
        response->version.etag = hr_version_digest(value, size);
    } else if (strcasecmp(name, "Last-Modified") == 0) {
        response->version.date = hr_version_digest(value, size);
    } else if (strcasecmp(name, "Retry-After") == 0 && read_number(value) != HR_UNKNOWN_SIZE) {
        response->retry_after_ns = hr_multiply_saturating(read_number(value), HR_SECOND_NS);
    } else if (strcasecmp(name, "RateLimit") == 0) {
        response->limited_for_ns = hr_max(response->limited_for_ns, hr_rate_limit_parse(value));
    } else if (strcasecmp(name, "X-Error-Code") == 0) {
        (void)snprintf(response->code, sizeof response->code, "%s", value);
    } else if (strcasecmp(name, "X-Error-Message") == 0) {
        (void)snprintf(response->reason, sizeof response->reason, "%s", value);
    } else if (strcasecmp(name, "Link") == 0 && object->state == HR_OBJECT_PAGE) {
        if (!read_links(object, value))
            response->fault = "out of memory";
    } else if (strcasecmp(name, "x-goog-generation") == 0 &&
               object->server->service->has_generations) {
        response->version.pin = strtoull(value, NULL, 10);
    } else if (strcasecmp(name, "x-amz-bucket-region") == 0 && size < sizeof response->region &&
               hr_url_is_plain_name(value, size)) {
        memcpy(response->region, value, size + 1);
    }
}

static void note_latency(struct hr_remote *remote, uint64_t sample_ns)
{
    uint64_t known_ns = atomic_load_explicit(&remote->latency_ns, memory_order_relaxed);
    if (known_ns && sample_ns > known_ns)
        sample_ns = known_ns + hr_min(sample_ns - known_ns, known_ns) / LATENCY_RISE_DIVISOR;
    atomic_store_explicit(&remote->latency_ns, sample_ns, memory_order_relaxed);
}

size_t hr_response_header(char *line, size_t one, size_t size, void *context)
{
    (void)one;
    struct hr_request *request = context;
    struct hr_response *response = &request->response;
    char text[HEADER_BYTES_MAX];
    size_t kept = hr_min(size, sizeof text - 1);
    /* A link that is cut short would end the listing early. */
    if (kept < size && request->object->state == HR_OBJECT_PAGE &&
        strncasecmp(line, "Link:", 5) == 0)
        response->fault = "the link to the listing's next page is too long";
    while (kept && strchr(" \t\r\n", line[kept - 1]))
        kept--;
    memcpy(text, line, kept);
    text[kept] = '\0';
    char *colon = strchr(text, ':');
    if (strncmp(text, "HTTP/", 5) == 0) {
        response->length = response->range_start = response->total_bytes = HR_UNKNOWN_SIZE;
        response->version = (struct hr_version){0};
    } else if (colon) {
        *colon = '\0';
        read_header(request, text, colon + 1 + strspn(colon + 1, " \t"));
    } else if (!kept) {
        request->object->remote->curl->easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE,
                                                    &response->status);
        if (response->status == 200 || response->status == 206)
            hr_address_share(request);
    }
    return size;
}

static bool differ(struct hr_version a, struct hr_version b)
{
    if (a.pin && b.pin)
        return a.pin != b.pin;
    return a.etag && b.etag ? a.etag != b.etag : a.date && b.date && a.date != b.date;
}

static void note_ignored_range(struct hr_object *object)
{
    atomic_store_explicit(&object->ignores_range, true, memory_order_relaxed);
}

static const char *learn_object(struct hr_request *request, uint64_t size)
{
    struct hr_object *object = request->object;
    if (size == HR_UNKNOWN_SIZE)
        return UNSIZED;
    object->size_bytes = size;
    object->version = request->response.version;
    if (request->response.status == 200 && size > 1)
        note_ignored_range(object);
    object->state = HR_OBJECT_KNOWN;
    request->has_gained = true;
    request->end_offset = HR_UNKNOWN_SIZE;
    hr_request_return_first(request, NULL);
    return NULL;
}

static const char *check_object(struct hr_request *request, uint64_t size)
{
    struct hr_object *object = request->object;
    const struct hr_response *response = &request->response;
    /* A store that decompresses as it sends does this, and the listed size would cut it short. */
    if (size == HR_UNKNOWN_SIZE && response->status == 200)
        return UNSIZED;
    if ((size != HR_UNKNOWN_SIZE && size != object->size_bytes) ||
        differ(response->version, object->version))
        return CHANGED;
    if (request->position > request->first->offset + request->first->received)
        return "the server sent another range than was asked for";
    if (response->status == 200 &&
        request->end_offset - request->first->offset < object->size_bytes)
        note_ignored_range(object);
    return NULL;
}

void hr_response_begin(struct hr_request *request)
{
    struct hr_response *response = &request->response;
    enum hr_object_state state = request->object->state;
    bool is_whole = response->status == 200;
    bool is_part = response->status == 206 && state != HR_OBJECT_PAGE;
    /* Not even the first byte of an empty object is a range that can be had. */
    bool is_beyond = response->status == 416 && state != HR_OBJECT_PAGE;
    if (response->has_begun || request->omits_range || !(is_whole || is_part || is_beyond))
        return;
    response->has_begun = true;
    note_latency(request->object->remote, hr_now_ns() - request->heard_at_ns);
    request->position = is_part ? response->range_start : 0;
    uint64_t size = is_whole ? response->length : is_part ? response->total_bytes : 0;
    if (state != HR_OBJECT_PAGE)
        response->fault =
            state == HR_OBJECT_KNOWN ? check_object(request, size) : learn_object(request, size);
    response->is_accepted = !response->fault;
}

/* After a pause libcurl gives the same bytes again. Those that a read has already are skipped. */
static void fill_reads(struct hr_request *request, const char *bytes, uint64_t end)
{
    while (request->first) {
        struct hr_read *read = request->first;
        uint64_t from = read->offset + read->received;
        if (from >= end)
            return;
        size_t size = hr_min(end, hr_read_end(read)) - from;
        memcpy(read->data + read->received, bytes + (from - request->position), size);
        read->received += size;
        request->has_gained = request->object->state == HR_OBJECT_KNOWN;
        if (from + size < hr_read_end(read))
            return;
        hr_request_return_first(request, NULL);
    }
}

/* Returning 0 ends the transfer, and closes its connection. */
size_t hr_response_body(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct hr_request *request = context;
    struct hr_response *response = &request->response;
    hr_response_begin(request);
    request->heard_at_ns = hr_now_ns();
    if (!response->is_accepted) {
        size_t kept = hr_min(size, sizeof response->body - 1 - response->body_size);
        memcpy(response->body + response->body_size, bytes, kept);
        response->body_size += kept;
        return kept == size && !response->fault ? size : 0;
    }
    uint64_t end = request->position + size;
    fill_reads(request, bytes, end);
    /* A lookup asks for one byte. If more come, the server is sending the whole object: stop it. */
    if (request->end_offset == HR_UNKNOWN_SIZE && end > 1)
        return 0;
    if (end > request->end_offset && !request->first) {
        /* A paused request may never be resumed, so it must not count as bytes in flight. */
        hr_request_weigh(request, 0);
        request->is_paused = hr_object_ignores_range(request->object);
        return request->is_paused ? CURL_WRITEFUNC_PAUSE : 0;
    }
    request->position = end;
    return size;
}
