#include "ops/fields/json/scanner.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "ops/tensor/convert.h"

#define QUOTE(value) #value
#define SPELL(macro) QUOTE(macro)
#define EACH_BYTE(value) ((value) * (uint64_t)0x0101010101010101)

enum { SHOWN_BYTES_MAX = 16 };

struct hr_json hr_json_start(struct hr_bytes text, enum hr_cpu_level level)
{
    return (struct hr_json){.at = text.data + hr_bom_bytes(text.data, text.size),
                            .end = text.data + text.size,
                            .level = level};
}

static bool fail_here(struct hr_json *json, const char *fault)
{
    return hr_json_fail(json, json->at, fault);
}

bool hr_json_finish(struct hr_json *json)
{
    hr_json_peek(json);
    return json->at == json->end || fail_here(json, "more follows the end of the value");
}

/* ---- Numbers and words ---- */

static bool is_digit(uint8_t character)
{
    return character >= '0' && character <= '9';
}

/* How many of eight bytes are digits, up to the first that is none. */
static unsigned count_digits(uint64_t bytes)
{
    uint64_t values = bytes ^ EACH_BYTE('0');
    uint64_t others = ((values + EACH_BYTE(0x80 - 10)) | values) & EACH_BYTE(0x80);
    return others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
}

static bool take(struct hr_json *json, uint8_t character)
{
    bool is_there = json->at < json->end && *json->at == character;
    json->at += is_there;
    return is_there;
}

static bool skip_digits(struct hr_json *json)
{
    const uint8_t *start = json->at, *at = start;
    for (unsigned count = 8; count == 8 && at < json->end; at += count)
        count = count_digits(hr_load64(at));
    json->at = at < json->end ? at : json->end;
    return json->at > start || fail_here(json, "expected a digit");
}

static bool skip_word(struct hr_json *json, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(json->end - json->at) < size || memcmp(json->at, word, size) != 0)
        return fail_here(json, "expected a value");
    json->at += size;
    return true;
}

static bool skip_number(struct hr_json *json)
{
    const uint8_t *start = json->at;
    if (take(json, '-') && json->at < json->end && *json->at == 'I')
        return skip_word(json, "Infinity");
    const uint8_t *first = json->at;
    if (!skip_digits(json))
        return false;
    if (*first == '0' && json->at - first > 1)
        return hr_json_fail(json, start, "a number has a leading zero");
    if (take(json, '.') && !skip_digits(json))
        return false;
    if (!take(json, 'e') && !take(json, 'E'))
        return true;
    (void)(take(json, '+') || take(json, '-'));
    return skip_digits(json);
}

/* The value of the first count of eight bytes. Pairs of digits are joined, then fours, then all. */
static uint64_t join_digits(uint64_t bytes, unsigned count)
{
    uint64_t value = (bytes & EACH_BYTE(0xf)) << (64 - 8 * count);
    value = (value * 10 + (value >> 8)) & 0x00ff00ff00ff00ff;
    value = (value * 100 + (value >> 16)) & 0x0000ffff0000ffff;
    return (value * 10000 + (value >> 32)) & 0xffffffff;
}

static HR_ALWAYS_INLINE size_t read_small_integers(struct hr_json *json, int64_t *out)
{
    size_t count = 0;
    for (const uint8_t *at = json->at + 1, *end = json->end; at < end;) {
        uint64_t bytes = hr_load64(at);
        bool is_negative = (uint8_t)bytes == '-';
        if (__builtin_expect(is_negative, 0))
            bytes = hr_load64(++at);
        unsigned digits = count_digits(bytes);
        at += digits;
        /* -0 is left to the long way, where it stays negative as a float. */
        if (!digits || at >= end || (((uint8_t)bytes == '0') & (digits + is_negative > 1)))
            return 0;
        uint8_t separator = *at++;
        if (separator != ',' && separator != ']')
            return 0;
        if (out)
            out[count] = (int64_t)join_digits(bytes, digits) * (is_negative ? -1 : 1);
        count++;
        if (separator == ']') {
            json->at = at;
            return count;
        }
        /* A branch, which is always taken or never, so that the next load need not wait. */
        if (__builtin_expect_with_probability(*at == ' ', 1, 0.999))
            at++;
    }
    return 0;
}

size_t hr_json_small_integers(struct hr_json *json, int64_t *out)
{
    if (json->depth == HR_JSON_DEPTH_MAX)
        return 0;
    return out ? read_small_integers(json, out) : read_small_integers(json, NULL);
}

/* ---- Arrays and objects ---- */

static HR_ALWAYS_INLINE bool next_element(struct hr_json *json, size_t index, uint8_t closer)
{
    if (index == 0) {
        if (json->depth++ == HR_JSON_DEPTH_MAX)
            return fail_here(json, "values are nested more than " SPELL(HR_JSON_DEPTH_MAX) " deep");
        json->at++;
    }
    uint8_t next = hr_json_peek(json);
    if (next == closer) {
        json->at++;
        json->depth--;
        return false;
    }
    if (index == 0)
        return true;
    if (next != ',')
        return fail_here(json, closer == ']' ? "expected ',' or ']'" : "expected ',' or '}'");
    const uint8_t *comma = json->at++;
    return hr_json_peek(json) != closer ||
           hr_json_fail(json, comma, "a comma comes before a closing bracket");
}

bool hr_json_next_item(struct hr_json *json, size_t index)
{
    return next_element(json, index, ']');
}

bool hr_json_next_member(struct hr_json *json, size_t index, struct hr_json_string *name)
{
    if (!next_element(json, index, '}'))
        return false;
    if (hr_json_peek(json) != '"')
        return fail_here(json, "expected a name in double quotes");
    if (!hr_json_string(json, NULL, name))
        return false;
    if (hr_json_peek(json) != ':')
        return fail_here(json, "expected ':'");
    json->at++;
    hr_json_peek(json);
    return true;
}

static bool skip_array(struct hr_json *json)
{
    if (hr_json_small_integers(json, NULL))
        return true;
    for (size_t i = 0; hr_json_next_item(json, i) && hr_json_skip(json);)
        i++;
    return !json->fault;
}

static bool skip_object(struct hr_json *json)
{
    struct hr_json_string name;
    for (size_t i = 0; hr_json_next_member(json, i, &name) && hr_json_skip(json);)
        i++;
    return !json->fault;
}

bool hr_json_skip(struct hr_json *json)
{
    struct hr_json_string string;
    uint8_t first = hr_json_peek(json);
    if (is_digit(first) || first == '-')
        return skip_number(json);
    switch (first) {
    case '"':
        return hr_json_string(json, NULL, &string);
    case '[':
        return skip_array(json);
    case '{':
        return skip_object(json);
    case 't':
        return skip_word(json, "true");
    case 'f':
        return skip_word(json, "false");
    case 'N':
        return skip_word(json, "NaN");
    case 'I':
        return skip_word(json, "Infinity");
    default:
        return skip_word(json, "null");
    }
}

bool hr_json_starts_like_object(struct hr_bytes text)
{
    struct hr_json json = hr_json_start(text, HR_CPU_PORTABLE);
    if (hr_json_peek(&json) != '{')
        return false;
    json.at++;
    return hr_json_peek(&json) == '"' || hr_json_peek(&json) == '}';
}

/* ---- Messages ---- */

/* What stands at the fault, as far as it is ASCII: the rest may not be fit to print. */
static void append_found(const struct hr_json *json, struct hr_error *error)
{
    size_t left = (size_t)(json->end - json->at), size = 0;
    while (size < hr_min(left, SHOWN_BYTES_MAX) && json->at[size] < 0x80)
        size++;
    char text[4 * SHOWN_BYTES_MAX + 1];
    hr_escape(text, sizeof text, json->at, size);
    if (size)
        hr_error_append(error, " (found: %s%s)", text, size < left ? "..." : "");
    else if (left)
        hr_error_append(error, " (found the byte 0x%02x)", *json->at);
    else
        hr_error_append(error, ", but the text ends there");
}

void hr_json_explain(struct hr_bytes text, struct hr_error *error)
{
    struct hr_json json = hr_json_start(text, HR_CPU_PORTABLE);
    const uint8_t *start = json.at;
    if (hr_json_skip(&json) && hr_json_finish(&json))
        return;
    /* Columns count characters, as editors do. */
    size_t line = 1, column = 1;
    for (const uint8_t *at = start; at < json.at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    hr_error_append(error, "not valid JSON: at ");
    if (line > 1)
        hr_error_append(error, "its line %zu, ", line);
    hr_error_append(error, "column %zu, %s", column, json.fault);
    append_found(&json, error);
}
