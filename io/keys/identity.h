/*
 * Who a pipeline is to one provider: where its keys or its token come from, their renewal, and the
 * headers that prove them.
 */
#ifndef HR_IO_KEYS_IDENTITY_H
#define HR_IO_KEYS_IDENTITY_H

#include "io/keys/config.h"

enum hr_provider { HR_PROVIDER_AWS, HR_PROVIDER_GOOGLE, HR_PROVIDER_HUB, HR_PROVIDER_WEB };

/* No header's name and value are together longer than this. */
#define HR_AUTHORIZATION_BYTES_MAX 17000

struct hr_identity;

/*
 * origin is "scheme://host[:port]" of the server, and may be NULL for AWS. It is copied. The
 * environment, and what config points to, are borrowed. On failure, *identity is NULL.
 */
HR_MUST_CHECK enum hr_status
hr_identity_open(enum hr_provider provider, const char *origin, const struct hr_keys_config *config,
                 char *const *environment, struct hr_identity **identity, struct hr_error *error);

/* Accepts NULL. */
void hr_identity_close(struct hr_identity *identity);

/* The calls below never block. One thread at a time may make them. */

/*
 * See that the keys are fit for a request, renewing them early. *serial names these keys.
 * HR_TIMEOUT means: ask again shortly. HR_IO may pass; any other failure is final.
 */
HR_MUST_CHECK enum hr_status hr_identity_prepare(struct hr_identity *identity, uint64_t *serial,
                                                 struct hr_error *error);

/*
 * A server has refused those keys as out of date. False if no others can be had. Many refusals of
 * one serial cause one renewal.
 */
bool hr_identity_renew(struct hr_identity *identity, uint64_t serial);

/* Give the headers of a GET of url, which is at the identity's origin. region is for AWS. */
HR_MUST_CHECK enum hr_status
hr_identity_authorize(struct hr_identity *identity, const char *url, const char *region,
                      void (*add_header)(void *context, const char *name, const char *value),
                      void *context, struct hr_error *error);

bool hr_identity_is_anonymous(const struct hr_identity *identity);

/* Add to a refusal's message where the keys came from, or how to give some. */
void hr_identity_explain(const struct hr_identity *identity, struct hr_error *error);

/* Whether text, which a server sent, holds a secret and so must not be shown. */
bool hr_identity_is_quoted(const struct hr_identity *identity, const char *text);

#endif
