/*
 * What the kinds of server do differently: the web, S3, Google Cloud Storage and the Hugging Face
 * Hub. Each service has a row in the table in find.c.
 */
#ifndef HR_IO_REMOTE_SERVICE_H
#define HR_IO_REMOTE_SERVICE_H

#include "io/keys/identity.h"
#include "io/storage/shards.h"

#define HR_REGION_BYTES 64

struct hr_listing;
struct hr_object;
struct hr_remote;
struct hr_remote_config;
struct hr_request;

/* A host of a service, and who the pipeline is to it. All of Amazon's hosts are one server. */
struct hr_server {
    struct hr_server *next;
    const struct hr_service *service;
    struct hr_identity *identity;

    /* Under the remote's lock. See rate_limit.h. */
    uint64_t limited_until_ns;
    unsigned limits_in_a_row;
    const char *limited_name; /* Of the object that was refused last. */

    char origin[]; /* "scheme://host[:port]"; empty for S3. */
};

/* Objects that can be listed by key: a bucket, or a dataset on the Hub at one commit. */
struct hr_bucket {
    struct hr_bucket *next;
    struct hr_server *server;
    bool is_open; /* The service has set it up. */
    void *state;  /* The service's own. */

    /* Under the remote's lock, since an S3 server may correct the region. */
    char *url; /* A key's URL is this, a slash and the key. */
    char region[HR_REGION_BYTES];

    char root[]; /* A key's name is this and the key, as in "s3://bucket/". */
};

/* What a refusal says, beside its status. */
struct hr_refusal {
    enum hr_status status;
    bool may_be_absent; /* A key that does not exist would be refused so. */
    bool may_pass;
    bool has_old_keys;
};

struct hr_service {
    const char *scheme;
    enum hr_provider provider;
    bool has_generations;  /* A read can ask for the version of an object that was listed. */
    bool must_accept_gzip; /* Or it would inflate objects that are labelled so, and ignore Range. */

    /* Add the shards that a URL names. Those that it names exactly need not be checked yet. */
    enum hr_status (*find)(struct hr_remote *remote, const struct hr_remote_config *config,
                           const char *url, struct hr_shards *shards, struct hr_error *error);

    /* Add the server's reason and the next step to the message, and correct *refusal. */
    void (*explain)(const struct hr_request *request, struct hr_refusal *refusal,
                    struct hr_error *error);

    /* The rest may be NULL. */
    enum hr_status (*list)(const struct hr_listing *listing, struct hr_error *error);

    /*
     * Make an unseen object known from a listing that is at hand, and say whether it exists. Any
     * thread may call it. Without it, a request finds that out.
     */
    bool (*recall)(struct hr_object *object);

    /* Whether the URL only gives an object's address, at a cost against a rate limit. */
    bool (*is_resolver)(const char *url);

    /* Give a bucket another region. False without memory. */
    bool (*move)(const struct hr_remote *remote, struct hr_bucket *bucket, const char *region);

    void (*free_state)(void *state);
};

extern const struct hr_service hr_service_web;
extern const struct hr_service hr_service_s3;
extern const struct hr_service hr_service_google;
extern const struct hr_service hr_service_hub;

/* The calls below are for the thread that opened the remote, which owns what they give. */

/* The server at the start of url, which is opened on first use. */
HR_MUST_CHECK enum hr_status hr_server_find(struct hr_remote *remote,
                                            const struct hr_service *service, const char *url,
                                            struct hr_server **server, struct hr_error *error);

/* The bucket whose root is "scheme://", size bytes of name and a slash. A new one is not open. */
HR_MUST_CHECK enum hr_status hr_bucket_find(struct hr_remote *remote, struct hr_server *server,
                                            const char *name, size_t size,
                                            struct hr_bucket **bucket, struct hr_error *error);

/* The endpoint that a variable gives, or else the usual one. *size leaves out last slashes. */
HR_MUST_CHECK enum hr_status hr_endpoint_find(const struct hr_remote *remote, const char *variable,
                                              const char *usual, const char **endpoint, int *size,
                                              struct hr_error *error);

void hr_servers_free(struct hr_remote *remote);

#endif
