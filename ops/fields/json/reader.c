#include "ops/fields/json/reader.h"

#include <stdlib.h>

#include "ops/fields/json/lists.h"
#include "ops/fields/json/scalar.h"

#define SCRATCH_BYTES (256 * HR_KIB)

/* A name that some path starts with, and what the open object has under it. */
struct member {
    struct hr_bytes name; /* Its data is NULL in a free slot of the table. */
    bool wants_string, wants_integers;

    uint64_t opening; /* The rest is stale unless this is the reader's. */
    const uint8_t *value;
    struct hr_bytes decoded; /* The string or the int64s. Its data is NULL if not decoded yet. */
};

struct request {
    struct hr_bytes path;
    struct member **members; /* Those that the path may start with, longest first; then NULL. */
};

/* What is left to do for the field that was got last. */
enum copy { COPY_BYTES, COPY_UNESCAPING, COPY_PARSING };

struct hr_json_reader {
    struct request *requests;
    struct member **candidates;
    struct member *table; /* A hash table, at most half full. */
    size_t table_mask;
    enum hr_cpu_level level;

    uint64_t opening; /* Counts the objects. */
    const uint8_t *end;
    uint8_t *scratch; /* NULL if nothing is decoded early. */
    size_t scratch_used;

    enum copy copy;
    struct hr_json_scalar scalar;
    struct hr_json_room room;
};

/* ---- The wanted names ---- */

/* Its slot, or else the free one where it would be. */
static struct member *slot_of(const struct hr_json_reader *reader, struct hr_bytes name)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < name.size; i++)
        hash = hash * 33 + name.data[i];
    for (size_t slot = (hash * (uint64_t)0x9e3779b97f4a7c15) >> 32;; slot++) {
        struct member *member = &reader->table[slot & reader->table_mask];
        if (!member->name.data ||
            (member->name.size == name.size && !memcmp(member->name.data, name.data, name.size)))
            return member;
    }
}

static bool ends_name(struct hr_bytes path, size_t size)
{
    return path.data && (size == path.size || path.data[size] == '.');
}

static bool reads_strings(const struct hr_spec *spec)
{
    return spec && spec->kind == HR_KIND_BYTES && !spec->is_list;
}

static bool reads_integers(const struct hr_spec *spec)
{
    return spec && spec->kind == HR_KIND_INT64 && spec->declared.rank > 0;
}

/* Returns where the next request's candidates go. */
static struct member **add_request(struct hr_json_reader *reader, struct hr_json_request request,
                                   struct member **candidates)
{
    for (size_t size = request.path.size + 1; size-- > 0;) {
        if (!ends_name(request.path, size))
            continue;
        struct hr_bytes name = {request.path.data, size};
        struct member *member = *candidates++ = slot_of(reader, name);
        member->name = name;
        member->wants_string |= size == request.path.size && reads_strings(request.spec);
        member->wants_integers |= size == request.path.size && reads_integers(request.spec);
    }
    return candidates + 1;
}

struct hr_json_reader *hr_json_reader_create(const struct hr_json_request *requests, size_t count)
{
    struct hr_json_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    size_t names = 0, slots = 16;
    bool decodes_early = false;
    for (size_t i = 0; i < count; i++) {
        for (size_t size = 0; size <= requests[i].path.size; size++)
            names += ends_name(requests[i].path, size);
        decodes_early |= reads_strings(requests[i].spec) || reads_integers(requests[i].spec);
    }
    while (slots < 2 * names)
        slots *= 2;
    reader->level = hr_cpu_level();
    reader->table_mask = slots - 1;
    reader->table = calloc(slots, sizeof *reader->table);
    reader->requests = calloc(count + 1, sizeof *reader->requests);
    reader->candidates = calloc(names + count + 1, sizeof *reader->candidates);
    reader->scratch = decodes_early ? malloc(SCRATCH_BYTES) : NULL;
    if (!reader->table || !reader->requests || !reader->candidates ||
        (decodes_early && !reader->scratch)) {
        hr_json_reader_destroy(reader);
        return NULL;
    }
    struct member **candidates = reader->candidates;
    for (size_t i = 0; i < count; i++) {
        reader->requests[i] = (struct request){requests[i].path, candidates};
        candidates = add_request(reader, requests[i], candidates);
    }
    return reader;
}

void hr_json_reader_destroy(struct hr_json_reader *reader)
{
    if (!reader)
        return;
    free(reader->table);
    free(reader->requests);
    free(reader->candidates);
    free(reader->scratch);
    free(reader->room.data);
    free(reader);
}

/* ---- Opening an object ---- */

/* Scratch of that size, or NULL. */
static uint8_t *spare_scratch(const struct hr_json_reader *reader, uint64_t size)
{
    return size <= SCRATCH_BYTES - reader->scratch_used ? reader->scratch + reader->scratch_used
                                                        : NULL;
}

static struct hr_bytes keep_scratch(struct hr_json_reader *reader, size_t size)
{
    struct hr_bytes kept = {reader->scratch + reader->scratch_used, size};
    reader->scratch_used += hr_round_up(size, sizeof(int64_t));
    return kept;
}

static bool pass_wanted_value(struct hr_json_reader *reader, struct hr_json *json,
                              struct member *member)
{
    member->opening = reader->opening;
    member->value = json->at;
    member->decoded.data = NULL;
    uint8_t first = hr_json_peek(json);
    size_t left = (size_t)(json->end - json->at);
    if (first == '"' && member->wants_string) {
        uint8_t *out = spare_scratch(reader, left + HR_JSON_SPILL_BYTES);
        struct hr_json_string string;
        if (!hr_json_string(json, out, &string))
            return false;
        if (!hr_json_has_escapes(&string))
            member->decoded = string.written;
        else if (out)
            member->decoded = keep_scratch(reader, string.size);
        return true;
    }
    if (first == '[' && member->wants_integers) {
        /* An integer and its comma take at least two bytes. */
        uint8_t *out = spare_scratch(reader, left / 2 * sizeof(int64_t));
        size_t count = out ? hr_json_small_integers(json, (int64_t *)out) : 0;
        if (count) {
            member->decoded = keep_scratch(reader, count * sizeof(int64_t));
            return true;
        }
    }
    return hr_json_skip(json);
}

uint8_t hr_json_first_byte(struct hr_bytes text)
{
    struct hr_json json = hr_json_start(text, HR_CPU_PORTABLE);
    return hr_json_peek(&json);
}

bool hr_json_open(struct hr_json_reader *reader, struct hr_bytes text)
{
    struct hr_json json = hr_json_start(text, reader->level);
    reader->opening++;
    reader->end = json.end;
    reader->scratch_used = 0;
    if (hr_json_peek(&json) != '{')
        return false;
    struct hr_json_string written;
    for (size_t i = 0; hr_json_next_member(&json, i, &written); i++) {
        uint8_t room[HR_JSON_KEY_BYTES_MAX];
        struct hr_bytes name = hr_json_name(&written, room);
        struct member *member = name.data ? slot_of(reader, name) : NULL;
        if (member && member->name.data ? !pass_wanted_value(reader, &json, member)
                                        : !hr_json_skip(&json))
            return false;
    }
    return !json.fault && hr_json_finish(&json);
}

/* ---- Fields ---- */

static const struct member *member_of(const struct hr_json_reader *reader, size_t request)
{
    struct member **candidate = reader->requests[request].members;
    while (*candidate && (*candidate)->opening != reader->opening)
        candidate++;
    return *candidate;
}

static struct hr_json cursor_at(const struct hr_json_reader *reader, const uint8_t *at)
{
    return (struct hr_json){.at = at, .end = reader->end, .level = reader->level};
}

bool hr_json_locate(const struct hr_json_reader *reader, size_t request,
                    struct hr_json_value *value)
{
    const struct member *member = member_of(reader, request);
    if (!member)
        return false;
    value->json = cursor_at(reader, member->value);
    value->path = hr_json_path_after(reader->requests[request].path, member->name.size);
    return hr_json_follow(value);
}

static bool get_decoded(const struct hr_json_reader *reader, size_t request,
                        const struct hr_spec *spec, struct hr_field *field)
{
    const struct member *member = member_of(reader, request);
    if (!member || !member->decoded.data ||
        member->name.size != reader->requests[request].path.size)
        return false;
    struct hr_bytes decoded = member->decoded;
    if (*member->value == '"' && reads_strings(spec))
        *field = (struct hr_field){.form = HR_FIELD_RUN, .kind = HR_KIND_BYTES, .bytes = decoded};
    else if (*member->value == '[' && reads_integers(spec))
        *field = hr_array_field(HR_INT64, decoded,
                                spec->is_list ? (uint32_t)(decoded.size / sizeof(int64_t)) : 1);
    else
        return false;
    field->needs_copy = decoded.data != member->value + 1;
    return true;
}

static void get_scalar(struct hr_json_reader *reader, struct hr_json json,
                       const struct hr_spec *spec, struct hr_field *field)
{
    struct hr_json_scalar *scalar = &reader->scalar;
    if (!hr_json_read_scalar(&json, spec, scalar)) {
        *field = hr_json_misfit_field(scalar);
    } else if (spec->kind == HR_KIND_BYTES) {
        *field = (struct hr_field){.form = HR_FIELD_RUN,
                                   .kind = HR_KIND_BYTES,
                                   .needs_copy = hr_json_has_escapes(&scalar->string),
                                   .bytes = {scalar->string.written.data, scalar->string.size}};
        reader->copy = COPY_UNESCAPING;
    } else if (spec->kind == HR_KIND_FLOAT) {
        *field =
            (struct hr_field){.form = HR_FIELD_NUMBER, .kind = HR_KIND_FLOAT, .real = scalar->real};
    } else if (hr_integer_passes_int64(scalar->integer)) {
        struct hr_bytes item = {(const uint8_t *)&scalar->integer.bits, sizeof(uint64_t)};
        *field = hr_array_field(HR_UINT64, item, 1);
        field->needs_copy = true;
    } else {
        *field = (struct hr_field){.form = HR_FIELD_NUMBER,
                                   .kind = HR_KIND_INT64,
                                   .integer = (int64_t)scalar->integer.bits};
    }
}

/* One string that is taken as it is can be any value's text. */
static bool takes_any_text(const struct hr_spec *spec)
{
    return spec->type == HR_BYTES && !spec->declared.rank && !spec->value_decoder;
}

/* Whether a list is gone through. A condition's feature, which is raw bytes, has no use for that.
 */
static bool reads_items(const struct hr_spec *spec, struct hr_bytes path_left)
{
    return !takes_any_text(spec) || (path_left.data && !spec->is_raw);
}

void hr_json_get(struct hr_json_reader *reader, size_t request, const struct hr_spec *spec,
                 struct hr_field *field)
{
    struct hr_json_value value;
    reader->copy = COPY_BYTES;
    if (get_decoded(reader, request, spec, field))
        return;
    if (!hr_json_locate(reader, request, &value)) {
        *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    } else if (*value.json.at == '[' && reads_items(spec, value.path)) {
        hr_json_list_field(value, spec, &reader->room, field);
        reader->copy = COPY_PARSING;
    } else {
        get_scalar(reader, value.json, spec, field);
    }
}

void hr_json_copy(const struct hr_json_reader *reader, const struct hr_spec *spec,
                  const struct hr_field *field, uint8_t *out)
{
    if (reader->copy == COPY_UNESCAPING && field->bytes.size < reader->scalar.string.size)
        hr_json_unescape_start(&reader->scalar.string, out, field->bytes.size);
    else if (reader->copy == COPY_UNESCAPING)
        hr_json_unescape(&reader->scalar.string, out);
    else if (reader->copy == COPY_PARSING)
        hr_json_copy_numbers(cursor_at(reader, field->bytes.data), spec, out);
    else
        memcpy(out, field->bytes.data, field->bytes.size);
}
