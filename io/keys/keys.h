/* An access key, or a bearer token alone. */
#ifndef HR_IO_KEYS_KEYS_H
#define HR_IO_KEYS_KEYS_H

#include <headrace.h>
#include <time.h>

struct hr_keys {
    char id[256]; /* Empty with a bearer token. */
    char secret[256];
    char token[16384];
    time_t expiry; /* 0 is never. */
};

/* Copy what will stand in a header; NULL is empty. False if it is too long, or not one line. */
bool hr_key_copy(char *out, size_t capacity, const char *value);

/* False, with keys spoiled, unless id and secret are there and all three are fit for a header. */
bool hr_keys_set(struct hr_keys *keys, const char *id, const char *secret, const char *token);

/* Take a bearer token without the white space around it. False unless it is one word of ASCII. */
bool hr_keys_set_token(struct hr_keys *keys, const char *text);

#endif
