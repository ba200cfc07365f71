#include "io/keys/keys.h"

#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"

bool hr_key_copy(char *out, size_t capacity, const char *value)
{
    return (size_t)snprintf(out, capacity, "%s", value ? value : "") < capacity &&
           !strpbrk(out, "\r\n");
}

bool hr_keys_set(struct hr_keys *keys, const char *id, const char *secret, const char *token)
{
    keys->expiry = 0;
    return hr_key_copy(keys->id, sizeof keys->id, id) &&
           hr_key_copy(keys->secret, sizeof keys->secret, secret) &&
           hr_key_copy(keys->token, sizeof keys->token, token) && *keys->id && *keys->secret;
}

bool hr_keys_set_token(struct hr_keys *keys, const char *text)
{
    text += strspn(text, BLANKS);
    size_t size = 0;
    while (text[size] > ' ' && text[size] <= '~')
        size++;
    if (!size || size >= sizeof keys->token || text[size + strspn(text + size, BLANKS)])
        return false;
    *keys->id = *keys->secret = '\0';
    memcpy(keys->token, text, size);
    keys->token[size] = '\0';
    keys->expiry = 0;
    return true;
}
