/*
 * A file that is one JSON array. A record is an element, without the white space around it. Only
 * strings and brackets are followed; whoever reads an element's fields checks the rest.
 *
 * A scan keeps no state, so the byte that it stops at must say what is due. It therefore takes an
 * element only once the comma or bracket after it is in view, and passes a comma only once it sees
 * what follows. It passes the closing bracket only at the shard's end, so no cut can look clean.
 */
#include "base/numbers.h"
#include "io/format/format.h"

/* ---- Following a value ---- */

struct nesting {
    uint64_t depth;
    bool in_string;
    bool is_escaped; /* The next byte follows a backslash. */
};

enum stop { VALUE_ENDED, BYTES_ENDED, STRING_BROKEN };

enum mark { OPENS = 1, CLOSES, QUOTE };

static const uint8_t marks[256] = {
    ['['] = OPENS, ['{'] = OPENS, [']'] = CLOSES, ['}'] = CLOSES, ['"'] = QUOTE};

/* The lowest bit that is set lies in the first byte of the word that equals the character. */
static uint64_t flag_first(uint64_t word, uint8_t character)
{
    const uint64_t ones = UINT64_MAX / 255;
    word ^= ones * character;
    return (word - ones) & ~word & ones << 7;
}

/* The first quote, backslash or newline, or else the end. It loads a little past the end. */
static const uint8_t *find_in_string(const uint8_t *at, const uint8_t *end)
{
    for (; at < end; at += sizeof(uint64_t)) {
        uint64_t word = hr_load64(at);
        uint64_t flags = flag_first(word, '"') | flag_first(word, '\\') | flag_first(word, '\n');
        if (flags)
            return at + hr_min((size_t)__builtin_ctzll(flags) / 8, (size_t)(end - at));
    }
    return end;
}

/* A newline ends a string, so that a lost quote spoils only one line of an indented file. */
static enum stop pass_string(const uint8_t **at, const uint8_t *end, struct nesting *nesting)
{
    for (;;) {
        if (nesting->is_escaped && *at < end) {
            nesting->is_escaped = false;
            ++*at;
        }
        *at = find_in_string(*at, end);
        if (*at == end)
            return BYTES_ENDED;
        uint8_t found = *(*at)++;
        nesting->is_escaped = nesting->in_string = found == '\\';
        if (!nesting->in_string)
            return found == '"' ? VALUE_ENDED : STRING_BROKEN;
    }
}

/* Pass over a string, an array or an object, from its start or from inside it. */
static enum stop pass_nested(const uint8_t **start, const uint8_t *end, struct nesting *state)
{
    const uint8_t *at = *start;
    struct nesting nesting = *state;
    enum stop stop = VALUE_ENDED;
    do {
        if (nesting.in_string) {
            stop = pass_string(&at, end, &nesting);
            continue;
        }
        while (at < end && !marks[*at])
            at++;
        if (at == end) {
            stop = BYTES_ENDED;
            continue;
        }
        enum mark mark = marks[*at++];
        nesting.in_string = mark == QUOTE;
        nesting.depth += (uint64_t)((mark == OPENS) - (mark == CLOSES));
    } while (stop == VALUE_ENDED && (nesting.depth || nesting.in_string));
    *start = at;
    *state = nesting;
    return stop;
}

static bool starts_nested(uint8_t character)
{
    return marks[character] == OPENS || marks[character] == QUOTE;
}

static bool ends_element(uint8_t character)
{
    return character == ',' || character == ']';
}

struct element {
    size_t size;   /* So far. */
    size_t extent; /* Up to the comma or bracket after it; 0 unless that is in view. */
    const char *fault;
};

/* The view starts with neither white space nor a comma. */
static struct element measure(const struct hr_view *view)
{
    const uint8_t *at = view->data;
    const uint8_t *end = at + view->size;
    enum stop stop = VALUE_ENDED;
    if (starts_nested(*at)) {
        stop = pass_nested(&at, end, &(struct nesting){0});
    } else {
        while (at < end && !marks[*at] && *at != ',' && !hr_is_space(*at))
            at++;
    }
    struct element element = {.size = (size_t)(at - view->data)};
    at += hr_count_spaces(at, (size_t)(end - at));
    if (stop == STRING_BROKEN)
        element.fault = "it is not JSON: a line ends inside a string, so a quote is missing or a "
                        "newline was not written as \\n";
    else if (at < end && ends_element(*at))
        element.extent = (size_t)(at - view->data);
    else if (at < end && (*view->data == '/' || *at == '/'))
        element.fault = "it is not JSON, which has no comments";
    else if (at < end)
        element.fault = "it is not JSON: a comma or the array's closing ] must follow the value";
    return element;
}

/* ---- The format ---- */

/* The array's opening bracket acts as a comma does. */
static bool is_at_comma(const struct hr_view *view)
{
    return *view->data == ',' || view->offset == view->framing->start_offset;
}

/* The size of the view's first byte and the white space after it. */
static size_t measure_punctuation(const struct hr_view *view)
{
    return 1 + hr_count_spaces(view->data + 1, view->size - 1);
}

static enum hr_status open_array(const struct hr_head *head, struct hr_framing *framing,
                                 struct hr_error *error)
{
    struct hr_bytes text = hr_first_content(head->start);
    if (!text.size && !head->is_whole)
        return HR_END;
    if (!text.size)
        return hr_fail(error, HR_DAMAGED,
                       "it is empty, where a JSON array is expected; leave it out, or fetch it "
                       "again");
    if (*text.data != '[')
        return hr_fail(error, HR_DAMAGED,
                       "it does not start with [, where a JSON array is expected; leave it out%s",
                       *text.data == '{' ? ", or set format=jsonl if each line is a record" : "");
    framing->start_offset = (uint64_t)(text.data - head->start.data);
    return HR_OK;
}

static uint32_t take(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                     struct hr_record *records, uint32_t capacity)
{
    (void)level;
    if (view->offset < view->framing->start_offset)
        hr_view_advance(view, hr_min(view->framing->start_offset - view->offset, view->size));
    uint32_t count = 0;
    while (view->size) {
        size_t extent;
        if (is_at_comma(view)) {
            extent = measure_punctuation(view);
            if (extent < view->size ? view->data[extent] == ',' : !view->is_bounded)
                break;
        } else if (*view->data == ']') {
            extent = measure_punctuation(view);
            if (extent < view->size || !view->ends)
                break;
        } else {
            struct element element = count < capacity ? measure(view) : (struct element){0};
            extent = element.extent;
            if (!extent || element.size > size_limit)
                break;
            records[count++] = (struct hr_record){view->data, element.size, HR_RECORD_LINE};
        }
        hr_view_advance(view, extent);
    }
    return count;
}

static struct hr_place examine(const struct hr_view *view, uint64_t size_limit)
{
    struct hr_place place = {.lost = true, .is_open_ended = true};
    if (!view->size)
        return place;
    if (is_at_comma(view) || *view->data == ']') {
        size_t extent = measure_punctuation(view);
        if (extent < view->size && is_at_comma(view))
            return (struct hr_place){.extent_bytes = extent,
                                     .fault = "it is not JSON: a comma has no value before it"};
        if (extent < view->size)
            place.fault = "more follows the array's closing ]; set format=lines if each line is a "
                          "record, or give each array a file of its own";
    } else {
        struct element element = measure(view);
        place.fault = element.fault;
        place.record_bytes = element.size > size_limit ? UINT64_MAX : 0;
    }
    if (!place.fault && !place.record_bytes)
        hr_place_note(&place, ", and the JSON array lacks its closing ]");
    return place;
}

/* A search's memo holds these bits, and the depth above them. */
enum { HAS_BEGUN = 1, IS_PAST_ARRAY = 2, IN_STRING = 4, IS_ESCAPED = 8, DEPTH_SHIFT = 4 };

/* It starts where the bad element does, and finds the comma or bracket after that. */
static bool search(struct hr_view *view, struct hr_search *state)
{
    const uint8_t *at = view->data;
    const uint8_t *end = at + view->size;
    if (!state->memo && at < end)
        state->memo = *at == ']' ? IS_PAST_ARRAY : HAS_BEGUN;
    if (!(state->memo & HAS_BEGUN)) {
        hr_view_advance(view, view->size);
        return false;
    }
    struct nesting nesting = {state->memo >> DEPTH_SHIFT, state->memo & IN_STRING,
                              state->memo & IS_ESCAPED};
    while (at < end) {
        if (nesting.depth || nesting.in_string || starts_nested(*at))
            pass_nested(&at, end, &nesting);
        else if (ends_element(*at))
            break;
        else
            at++;
    }
    state->memo = nesting.depth << DEPTH_SHIFT | HAS_BEGUN | (nesting.in_string ? IN_STRING : 0) |
                  (nesting.is_escaped ? IS_ESCAPED : 0);
    hr_view_advance(view, (size_t)(at - view->data));
    return at < end;
}

const struct hr_format hr_format_json = {
    .name = "json",
    .title = "JSON array",
    .has_gaps = true,
    .is_text = true,
    .open = open_array,
    .take = take,
    .examine = examine,
    .search = search,
};
