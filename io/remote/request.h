/* One GET after another on one libcurl handle, until some reads of an object are filled. */
#ifndef HR_IO_REMOTE_REQUEST_H
#define HR_IO_REMOTE_REQUEST_H

#include "io/remote/object.h"

#define HR_UNKNOWN_SIZE UINT64_MAX

/* What the last try came to. */
enum hr_verdict {
    HR_VERDICT_DONE,
    HR_VERDICT_AGAIN,     /* At once, and elsewhere or for the rest. */
    HR_VERDICT_PASSING,   /* A fault that may pass. */
    HR_VERDICT_UNREACHED, /* Likewise, but likelier a mistake if nothing has worked yet. */
    HR_VERDICT_FINAL
};

struct hr_response {
    long status; /* 0 until the headers are complete. */
    uint64_t length;
    uint64_t range_start;
    uint64_t total_bytes;
    struct hr_version version;
    uint64_t retry_after_ns;
    char region[HR_REGION_BYTES];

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
    char *location;               /* Where the last redirect points. */
    char *url;                    /* The object's own. */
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

/* Set the handle up for a try. In a bucket, the identity must be prepared. */
HR_MUST_CHECK enum hr_status hr_request_prepare(struct hr_request *request, struct hr_error *error);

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
