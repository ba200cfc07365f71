/*
 * JSON. An input is a part with options, and a part for each record. The scanner must give one
 * verdict whatever its kernel and whatever follows the text. The rest is as for any records.
 */
#include "base/error.h"
#include "base/record.h"
#include "base/utf8.h"
#include "ops/fields/json/scanner.h"
#include "tests/fuzz/fuzz.h"

static struct hr_json scan(struct hr_bytes text, enum hr_cpu_level level, uint8_t following)
{
    memset((uint8_t *)text.data + text.size, following, HR_RECORD_SLACK_BYTES);
    struct hr_json json = hr_json_start(text, level);
    bool is_valid = hr_json_skip(&json) && hr_json_finish(&json);
    require(is_valid == !json.fault && json.at >= text.data && json.at <= json.end);
    return json;
}

/* Unescaping while scanning gives what unescaping afterwards does. */
static void check_string(struct hr_bytes text, const uint8_t *quote, enum hr_cpu_level level)
{
    struct hr_json json = {.at = quote, .end = text.data + text.size, .level = level};
    uint8_t *early = malloc((size_t)(json.end - quote) + HR_JSON_SPILL_BYTES);
    struct hr_json_string string;
    if (hr_json_string(&json, early, &string)) {
        uint8_t *late = malloc(string.size + !string.size);
        hr_json_unescape(&string, late);
        require(memcmp(early, late, string.size) == 0);
        require(!hr_utf8_find_invalid((struct hr_bytes){late, string.size}, HR_CPU_PORTABLE));
        free(late);
    }
    free(early);
}

static void check_document(struct hr_bytes part, enum hr_cpu_level level)
{
    uint8_t *copy = copy_bytes(part, HR_RECORD_SLACK_BYTES);
    struct hr_bytes text = {copy, part.size};
    struct hr_json first = scan(text, HR_CPU_PORTABLE, 0);
    for (const char *following = "\"1]}\\ \x80"; *following; following++) {
        struct hr_json other = scan(text, level, (uint8_t)*following);
        require(other.at == first.at && !other.fault == !first.fault);
    }
    require(hr_utf8_find_invalid(text, level) == hr_utf8_find_invalid(text, HR_CPU_PORTABLE));
    hr_error_set(&cause, HR_MISMATCH, "%s", "");
    hr_json_explain(text, &cause);
    require(!*cause.message == !first.fault);
    for (size_t at = 0, strings = 0; at < text.size && strings < 8; at++) {
        if (copy[at] == '"')
            check_string(text, copy + at, strings++ % 4 ? level : HR_CPU_PORTABLE);
    }
    free(copy);
}

void fuzz_json(struct hr_bytes input)
{
    require(unsetenv("HEADRACE_CPU") == 0);
    struct hr_bytes parts = input;
    for (take_part(&parts); parts.size;)
        check_document(take_part(&parts), hr_cpu_level());
    uint8_t *lines = malloc(input.size + 1);
    require(lines);
    lines[0] = HR_RECORD_LINE;
    if (input.size)
        memcpy(lines + 1, input.data, input.size);
    fuzz_records((struct hr_bytes){lines, input.size + 1});
    free(lines);
}
