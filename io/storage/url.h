/* The spelling of URLs. Nothing here touches the network. The caller frees what is returned, and
 * NULL means that memory was refused. */
#ifndef HR_IO_STORAGE_URL_H
#define HR_IO_STORAGE_URL_H

#include <stdbool.h>
#include <stddef.h>

/* The length of "scheme://" at the start of name; 0 if it is no URL. */
size_t hr_url_scheme_size(const char *name);

/* s3://, gs:// or hf://, whose names can be listed and have no query. */
bool hr_url_is_bucket(const char *name);
bool hr_url_is_web(const char *name);

/* Whether it ends with the NAME[@REVISION] of hf://datasets/OWNER/. */
bool hr_url_is_hub_root(const char *name);

/* The length of "scheme://host:port" in a URL without a login. */
size_t hr_url_origin_size(const char *url);

/* The length of "user:password@" after the scheme. */
size_t hr_url_login_size(const char *url);

/* Copy text, which may hold several URLs, without their logins and up to the first query. */
void hr_url_redact(char *out, size_t capacity, const char *text);

/* Percent-encode every byte but letters, digits, "-._~" and those in kept. */
char *hr_url_encode(const char *text, size_t size, const char *kept);

/* In place. A % that starts no escape stays, and so does %00. */
void hr_url_decode(char *text, bool plus_is_space);

/* Whether two URLs without logins are spelled with the same scheme, host and port. */
bool hr_url_same_origin(const char *a, const char *b);

/* Whether it can stand in a host name or a path as it is. */
bool hr_url_is_plain_name(const char *text, size_t size);

#endif
