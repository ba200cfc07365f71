#include "io/storage/url.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HEX_DIGITS "0123456789ABCDEFabcdef"

static bool starts_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

size_t hr_url_scheme_size(const char *name)
{
    size_t size = strspn(name, ALPHANUMERIC "+.-");
    return size && starts_with(name + size, "://") ? size + 3 : 0;
}

bool hr_url_is_bucket(const char *name)
{
    return starts_with(name, "s3://") || starts_with(name, "gs://") || starts_with(name, "hf://");
}

bool hr_url_is_web(const char *name)
{
    return starts_with(name, "http://") || starts_with(name, "https://");
}

bool hr_url_is_hub_root(const char *name)
{
    size_t slashes = 0;
    for (const char *at = name; (at = strchr(at, '/')); at++)
        slashes++;
    return starts_with(name, "hf://") && slashes == 4;
}

size_t hr_url_login_size(const char *url)
{
    const char *start = url + hr_url_scheme_size(url);
    const char *at = memrchr(start, '@', strcspn(start, "/?#"));
    return at ? (size_t)(at + 1 - start) : 0;
}

void hr_url_redact(char *out, size_t capacity, const char *text)
{
    size_t size = 0;
    bool in_url = false;
    bool has_query = false;
    while (*text && size + 1 < capacity && !(has_query && strchr("?#", *text))) {
        size_t scheme_size = hr_url_scheme_size(text);
        if (scheme_size && size + scheme_size < capacity) {
            memcpy(out + size, text, scheme_size);
            size += scheme_size;
            in_url = true;
            has_query = !hr_url_is_bucket(text);
            text += scheme_size + hr_url_login_size(text);
            continue;
        }
        /* A password with a bare slash in it passes for a port and a path. */
        if (in_url && *text == ':' && !strchr("/,", text[1 + strspn(text + 1, "0123456789")]) &&
            strchr(text, '@'))
            text = strchr(text, '@');
        in_url = in_url && !strchr("/[", *text);
        out[size++] = *text++;
    }
    out[size] = '\0';
}

char *hr_url_encode(const char *text, size_t size, const char *kept)
{
    char *encoded = malloc(3 * size + 1);
    if (!encoded)
        return NULL;
    char *end = encoded;
    for (const char *byte = text; byte < text + size; byte++) {
        if (strchr(ALPHANUMERIC "-._~", *byte) || strchr(kept, *byte)) {
            *end++ = *byte;
        } else {
            *end++ = '%';
            *end++ = HEX_DIGITS[(unsigned char)*byte >> 4];
            *end++ = HEX_DIGITS[*byte & 15];
        }
    }
    *end = '\0';
    return encoded;
}

/* The byte that an escape stands for, or 0. */
static char read_escape(const char *text)
{
    if (text[0] != '%' || !text[1])
        return 0;
    char digits[] = {text[1], text[2], '\0'};
    return (char)(strspn(digits, HEX_DIGITS) == 2 ? strtol(digits, NULL, 16) : 0);
}

void hr_url_decode(char *text, bool plus_is_space)
{
    char *end = text;
    for (; *text; text++) {
        char escaped = read_escape(text);
        *end++ = (char)(escaped ? escaped : plus_is_space && *text == '+' ? ' ' : *text);
        text += escaped ? 2 : 0;
    }
    *end = '\0';
}

size_t hr_url_origin_size(const char *url)
{
    size_t size = hr_url_scheme_size(url);
    return size + strcspn(url + size, "/?#");
}

bool hr_url_same_origin(const char *a, const char *b)
{
    size_t size = hr_url_origin_size(a);
    return size == hr_url_origin_size(b) && strncasecmp(a, b, size) == 0;
}

bool hr_url_is_plain_name(const char *text, size_t size)
{
    return size && strspn(text, ALPHANUMERIC "-._") >= size;
}
