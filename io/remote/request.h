/* One GET after another on one libcurl handle, until some reads of an object are filled. */
#ifndef HR_IO_REMOTE_REQUEST_H
#define HR_IO_REMOTE_REQUEST_H

#include "io/remote/object.h"

#define HR_UNKNOWN_SIZE UINT64_MAX

/* What the last try came to. */
enum hr_verdict {
    HR_VERDICT_DONE,
    HR_VERDICT_AGAIN,     /* Elsewhere, for the rest, or once a rate limit allows it. */
    HR_VERDICT_PASSING,   /* A fault that may pass. */
    HR_VERDICT_UNREACHED, /* Likewise, but likelier a mistake if nothing has worked yet. */
    HR_VERDICT_FINAL,
    HR_VERDICT_HOPELESS /* Final for every other request too. */
};

struct hr_response {
    long status; /* 0 until the headers are complete. */
    uint64_t length;
    uint64_t range_start;
    uint64_t total_bytes;
    struct hr_version version;
    uint64_t retry_after_ns;
    uint64_t limited_for_ns; /* By RateLimit. */
    char region[HR_REGION_BYTES];
    char code[48];    /* A refusal's name, from X-Error-Code or from its body. */
    char reason[200]; /* X-Error-Message */

    bool has_begun;
    bool is_accepted;
    const char *fault; /* Why a success was not accepted. */
    size_t body_size;
    char body[2048]; /* The start of a refusal's. */
    char curl_error[CURL_ERROR_SIZE];
};

/* What an event loop's requests have in common. */
struct hr_traffic {
    struct hr_read *outbox; /* Reads that are over, and not yet delivered. */
    uint64_t weight_bytes;
};

struct hr_request {
    struct hr_object *object; /* NULL while it is free. */
    struct hr_read *first;    /* In rising order, not overlapping, and of one mailbox. */
    struct hr_read *last;
    uint64_t end_offset; /* Of the last read that it was given. */

    bool is_running;
    bool is_paused;    /* The server ignores Range, and has got ahead of the reads. */
    bool has_gained;   /* This try has brought wanted bytes. */
    unsigned failures; /* Since the last progress. */
    unsigned redirects;
    unsigned renewals; /* Of its address, since the last progress. See address.h. */
    bool is_resolver;
    bool omits_range;      /* This try only asks where the object is. */
    bool has_new_location; /* A redirect gave it to this request, and it has not worked yet. */
    char *location;        /* Where the last redirect points, or the object's kept address. */
    char *url;             /* The object's own. */
    char region[HR_REGION_BYTES]; /* The bucket's, when this try began. */
    uint64_t keys_serial;         /* Of the keys that this try was sent with. */
    uint64_t progress_at_ns;
    uint64_t heard_at_ns;
    uint64_t due_at_ns;
    uint64_t weight_bytes; /* What it counts for in the bytes in flight. */

    struct hr_traffic *traffic;
    CURL *handle;
    struct curl_slist *headers;
    uint64_t position; /* In the object, of the body's next byte. */
    struct hr_response response;
};

/* libcurl's buffer for a transfer. */
#define HR_RECEIVE_BUFFER_BYTES (128 * HR_KIB)

/* Set the handle up for a try. It must have its url, and its server's keys must be prepared. */
HR_MUST_CHECK enum hr_status hr_request_prepare(struct hr_request *request, struct hr_error *error);

/* Whether the try goes to the object's own server, and not to one that it was sent on to. */
bool hr_request_is_at_server(const struct hr_request *request);

void hr_request_forget_location(struct hr_request *request);

/* Copy the text after a tag of a refusal's body, or else nothing. */
void hr_copy_element(const char *xml, const char *tag, char *text, size_t capacity);

/* Judge a try that has ended. Any verdict after AGAIN comes with an error that names no shard. */
enum hr_verdict hr_request_judge(struct hr_request *request, CURLcode result,
                                 struct hr_error *error);

/* libcurl's callbacks, with the request as their context. */
size_t hr_response_header(char *line, size_t one, size_t size, void *context);
size_t hr_response_body(char *bytes, size_t one, size_t size, void *context);

/* Take in the headers, if no body has led to that yet. */
void hr_response_begin(struct hr_request *request);

/* Give the first read back. */
void hr_request_return_first(struct hr_request *request, const struct hr_error *cause);

static inline void hr_request_weigh(struct hr_request *request, uint64_t bytes)
{
    request->traffic->weight_bytes += bytes - request->weight_bytes;
    request->weight_bytes = bytes;
}

static inline uint64_t hr_read_end(const struct hr_read *read)
{
    const struct hr_object *object = read->shard->object;
    uint64_t end = read->offset + read->size;
    return object->state == HR_OBJECT_KNOWN ? hr_min(end, object->size_bytes) : end;
}

#endif
