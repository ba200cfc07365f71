#include "ops/text/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

#define CONVERT                                                                                    \
    "; give the model's tokenizer.json, which Transformers writes with "                           \
    "AutoTokenizer.from_pretrained(MODEL).save_pretrained(FOLDER)"

static bool starts_with(struct hr_bytes text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

/* Its first piece: a message in field 1, which starts with a string in field 1 and then a float. */
static bool is_sentencepiece(struct hr_bytes text)
{
    const uint8_t *bytes = text.data;
    return text.size > 4 && bytes[0] == 0x0a && bytes[2] == 0x0a && text.size > 4U + bytes[3] &&
           bytes[4 + bytes[3]] == 0x15;
}

/* Its first line is a token in base64, a space and a rank. */
static bool is_tiktoken(struct hr_bytes text)
{
    char line[64] = {0};
    memcpy(line, text.data, hr_min(text.size, sizeof line - 1));
    size_t size = strspn(line, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=");
    return size && size % 4 == 0 && line[size] == ' ' && strspn(line + size + 1, "0123456789");
}

/* What a file is that is not JSON, or NULL. */
static const char *other_text(struct hr_bytes text)
{
    if (!text.size)
        return "it is empty";
    if (starts_with(text, "version https://git-lfs"))
        return "it is a Git LFS pointer, not the file itself; fetch that with git lfs pull";
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
        return "it is in UTF-16; save it as UTF-8";
    if (starts_with(text, "<!") || starts_with(text, "<html"))
        return "it is a web page; download the raw file";
    if (starts_with(text, "#version"))
        return "it is a merges.txt" CONVERT;
    if (starts_with(text, "[PAD]"))
        return "it is a vocab.txt" CONVERT;
    if (is_sentencepiece(text))
        return "it is a SentencePiece model" CONVERT;
    return is_tiktoken(text) ? "it is a tiktoken file" CONVERT : NULL;
}

static bool holds_only_integers(json_t *object)
{
    void *member = json_object_iter(object);
    while (member && json_is_integer(json_object_iter_value(member)))
        member = json_object_iter_next(object, member);
    return !member && json_object_size(object);
}

/* What a JSON file is that has no model. */
static const char *other_json(json_t *root)
{
    if (holds_only_integers(root) && !json_object_get(root, "model_max_length"))
        return "it is a vocab.json" CONVERT;
    if (json_object_get(root, "tokenizer_class") || json_object_get(root, "model_max_length") ||
        json_object_get(root, "added_tokens_decoder"))
        return "it is a tokenizer_config.json; give the tokenizer.json that lies beside it";
    if (json_object_get(root, "model_type"))
        return "it is a model's config.json; give the tokenizer.json that lies beside it";
    if (json_object_get(json_object_get(root, "config"), "pattern"))
        return "it is a tekken.json" CONVERT;
    return "it has no \"model\", as a tokenizer.json has";
}

static bool is_low_escape(const uint8_t *at, const uint8_t *end)
{
    return end - at >= 6 && memcmp(at, "\\u000", 5) == 0 && (at[5] == '0' || at[5] == '1');
}

/* Just past the string that starts at at, or the end if it is not closed. */
static const uint8_t *string_end(const uint8_t *at, const uint8_t *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < end;
    return at < end ? at + 1 : end;
}

static bool colon_follows(const uint8_t *at, const uint8_t *end)
{
    while (at < end && hr_is_space(*at))
        at++;
    return at < end && *at == ':';
}

/* In keys, \u0000 becomes \u00010 and \u0001 becomes \u00011. Returns the new size. */
static size_t respell_keys(struct hr_bytes text, uint8_t *copy)
{
    uint8_t *out = copy;
    for (const uint8_t *at = text.data, *end = at + text.size; at < end;) {
        const uint8_t *stop = *at == '"' ? string_end(at, end) : at + 1;
        bool is_key = *at == '"' && colon_follows(stop, end);
        while (at < stop) {
            if (is_key && is_low_escape(at, stop)) {
                out = mempcpy(out, "\\u0001", 6);
                at += 5;
            } else if (*at == '\\' && at + 1 < stop) {
                *out++ = *at++;
            }
            *out++ = *at++;
        }
    }
    return (size_t)(out - copy);
}

size_t hr_document_copy_key(uint8_t *out, const char *key)
{
    size_t size = 0;
    for (; *key; key++)
        out[size++] = (uint8_t)(*key == 1 ? *++key - '0' : *key);
    return size;
}

static enum hr_status parse(struct hr_bytes text, json_t **root, struct hr_error *error)
{
    uint8_t *copy = NULL;
    if (memmem(text.data, text.size, "\\u000", 5)) {
        copy = malloc(text.size + text.size / 6);
        if (!copy)
            return hr_fail_no_memory(error);
        text = (struct hr_bytes){copy, respell_keys(text, copy)};
    }
    json_error_t fault;
    *root = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, &fault);
    free(copy);
    if (*root)
        return HR_OK;
    /* Jansson leaves most failures to allocate without a text. */
    if (!fault.text[0] || json_error_code(&fault) == json_error_out_of_memory)
        return hr_fail_no_memory(error);
    bool is_cut = json_error_code(&fault) == json_error_premature_end_of_input;
    return hr_fail(error, HR_INVALID, "it is %s: line %d, column %d: %s",
                   is_cut ? "cut short" : "not JSON", fault.line, fault.column, fault.text);
}

enum hr_status hr_document_parse(struct hr_bytes text, json_t **root, struct hr_error *error)
{
    *root = NULL;
    const char *other = other_text(text);
    if (other)
        return hr_fail(error, HR_INVALID, "%s", other);
    size_t mark = hr_bom_bytes(text.data, text.size);
    enum hr_status status =
        parse((struct hr_bytes){text.data + mark, text.size - mark}, root, error);
    if (status != HR_OK || json_is_object(json_object_get(*root, "model")))
        return status;
    status = hr_fail(error, HR_INVALID, "%s", other_json(*root));
    json_decref(*root);
    *root = NULL;
    return status;
}
