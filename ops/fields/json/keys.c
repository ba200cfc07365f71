#include "ops/fields/json/keys.h"

#include <search.h>
#include <stdlib.h>

#include "base/random.h"
#include "ops/fields/json/lists.h"
#include "ops/fields/json/reader.h"
#include "ops/fields/json/scalar.h"

enum { REMEMBERED_PATHS_MAX = 512 };

/* ---- Paths ---- */

struct path_walk {
    /* root_bytes is the size of the path's first name. Return false to stop. */
    bool (*visit)(void *context, struct hr_bytes path, size_t root_bytes);
    void *context;
    size_t root_bytes;
    uint8_t path[HR_JSON_KEY_BYTES_MAX + 1];
};

/* The path so far has that many bytes, with its last dot. Objects in an array repeat their paths.
 */
static bool walk_paths(struct path_walk *walk, struct hr_json *json, size_t start)
{
    uint8_t first = hr_json_peek(json);
    if (first == '[' && !hr_json_small_integers(json, NULL)) {
        for (size_t i = 0; hr_json_next_item(json, i); i++) {
            if (!walk_paths(walk, json, start))
                return false;
        }
    }
    if (first != '{')
        return first == '[' || hr_json_skip(json);
    struct hr_json_string name;
    for (size_t i = 0; hr_json_next_member(json, i, &name); i++) {
        size_t size = start + name.size;
        if (size > HR_JSON_KEY_BYTES_MAX) {
            hr_json_skip(json);
            continue;
        }
        hr_json_unescape(&name, walk->path + start);
        walk->path[size] = '.';
        walk->root_bytes = start ? walk->root_bytes : size;
        if (!walk->visit(walk->context, (struct hr_bytes){walk->path, size}, walk->root_bytes) ||
            !walk_paths(walk, json, size + 1))
            return false;
    }
    return true;
}

bool hr_json_is_object(struct hr_bytes text)
{
    struct hr_json json = hr_json_start(text, hr_cpu_level());
    return hr_json_peek(&json) == '{' && hr_json_skip(&json) && hr_json_finish(&json);
}

struct key {
    uint8_t text[2 * HR_JSON_KEY_BYTES_MAX];
};

static struct hr_bytes make_key(struct hr_json_prefix prefix, struct hr_bytes path, struct key *key)
{
    struct hr_bytes front = prefix.of(prefix.context, path);
    memcpy(mempcpy(key->text, front.data, front.size), path.data, path.size);
    return (struct hr_bytes){key->text, front.size + path.size};
}

/* ---- Listing keys, which may not allocate ---- */

struct listing {
    struct hr_json_prefix prefix;
    hr_key_visitor *visit;
    void *context;
    size_t seen_count; /* Paths after so many may be visited more than once. */
    uint64_t seen[REMEMBERED_PATHS_MAX];
};

static bool list_path(void *context, struct hr_bytes path, size_t root_bytes)
{
    (void)root_bytes;
    struct listing *listing = context;
    uint64_t hash = hr_derive_bytes(0, path.data, path.size);
    for (size_t i = 0; i < listing->seen_count; i++) {
        if (listing->seen[i] == hash)
            return true;
    }
    if (listing->seen_count < REMEMBERED_PATHS_MAX)
        listing->seen[listing->seen_count++] = hash;
    struct key key;
    return listing->visit(listing->context, make_key(listing->prefix, path, &key), false);
}

bool hr_json_list_keys(struct hr_bytes text, struct hr_json_prefix prefix, hr_key_visitor *visit,
                       void *context)
{
    struct hr_json json = hr_json_start(text, hr_cpu_level());
    struct listing listing = {.prefix = prefix, .visit = visit, .context = context};
    struct path_walk walk = {.visit = list_path, .context = &listing};
    return hr_json_is_object(text) && walk_paths(&walk, &json, 0);
}

/* ---- Collecting the distinct paths ---- */

struct path {
    struct hr_bytes bytes;
    size_t root_bytes;
    uint8_t text[];
};

struct paths {
    void *tree; /* For tsearch(). It owns the paths. */
    struct hr_json_request *requests;
    size_t count, capacity;
    size_t inner_count; /* Those under the latest member of the outermost object. */
    bool lacks_memory;
};

static int compare_paths(const void *first, const void *second)
{
    struct hr_bytes a = ((const struct path *)first)->bytes;
    struct hr_bytes b = ((const struct path *)second)->bytes;
    return a.size == b.size ? memcmp(a.data, b.data, a.size) : a.size < b.size ? -1 : 1;
}

static bool add_path(struct paths *paths, struct hr_bytes bytes, size_t root_bytes)
{
    if (paths->count == paths->capacity) {
        paths->capacity = hr_max(64, 2 * paths->capacity);
        void *more = reallocarray(paths->requests, paths->capacity, sizeof *paths->requests);
        if (!more)
            return false;
        paths->requests = more;
    }
    struct path *path = malloc(sizeof *path + bytes.size + 1);
    if (!path)
        return false;
    *path = (struct path){{path->text, bytes.size}, root_bytes};
    memcpy(path->text, bytes.data, bytes.size);
    if (!tsearch(path, &paths->tree, compare_paths)) {
        free(path);
        return false;
    }
    paths->requests[paths->count++] = (struct hr_json_request){.path = path->bytes};
    return true;
}

/* One path more than either limit is enough for the visitor to see that it is passed. */
static bool collect_path(void *context, struct hr_bytes bytes, size_t root_bytes)
{
    struct paths *paths = context;
    bool is_inner = bytes.size > root_bytes;
    paths->inner_count *= is_inner;
    if (paths->inner_count > HR_INNER_KEYS_MAX ||
        tfind(&(struct path){.bytes = bytes}, &paths->tree, compare_paths))
        return true;
    paths->inner_count += is_inner;
    paths->lacks_memory = !add_path(paths, bytes, root_bytes);
    return !paths->lacks_memory && paths->count <= HR_VISITED_KEYS_MAX;
}

/* ---- The type that suits a value ---- */

enum {
    HOLDS_BOOL = 1,
    HOLDS_INTEGER = 2,
    HOLDS_REAL = 4,
    HOLDS_TEXT = 8, /* A string, or a number that no type holds. */
    HOLDS_OBJECT = 16,
    HOLDS_DEEP_LIST = 32 /* Deeper than HR_NESTED_DEPTH_MAX. */
};

static unsigned scalar_contents(struct hr_json *json)
{
    const uint8_t *start = json->at;
    hr_json_skip(json);
    struct hr_bytes text = {start, (size_t)(json->at - start)};
    if (*start == 't' || *start == 'f')
        return HOLDS_BOOL;
    if (*start == '"' || *start == '{')
        return *start == '"' ? HOLDS_TEXT : HOLDS_OBJECT;
    size_t whole = *start == '-';
    while (whole < text.size && start[whole] >= '0' && start[whole] <= '9')
        whole++;
    struct hr_json_scalar scalar;
    if (whole == text.size)
        return hr_decimal_integer(text, &scalar.integer) ? HOLDS_INTEGER : HOLDS_TEXT;
    return hr_decimal_real(text, &scalar.real) ? HOLDS_REAL : HOLDS_TEXT;
}

static unsigned contents_of(struct hr_json *json, struct hr_bytes path, uint32_t level)
{
    uint8_t first = hr_json_peek(json);
    unsigned contents = 0;
    struct hr_json_value member;
    if (first == '[') {
        contents = level >= HR_NESTED_DEPTH_MAX ? HOLDS_DEEP_LIST : 0;
        if (hr_json_small_integers(json, NULL))
            return contents | (path.data ? 0 : HOLDS_INTEGER);
        for (size_t i = 0; hr_json_next_item(json, i); i++)
            contents |= contents_of(json, path, level + 1);
    } else if (path.data && first == '{') {
        if (hr_json_find_member(json, path, &member))
            contents = contents_of(&member.json, member.path, level);
    } else if (path.data || first == 'n') {
        hr_json_skip(json);
    } else {
        contents = scalar_contents(json);
    }
    return contents;
}

/* ---- Visiting values ---- */

/* Read a value as a feature of that kind would, with a shape or with none. */
static struct hr_field read_as(struct hr_json_reader *reader, size_t request, enum hr_kind kind,
                               bool has_shape, struct hr_spec *spec)
{
    *spec = (struct hr_spec){.kind = kind, .type = hr_kind_type(kind), .declared.rank = has_shape};
    struct hr_field field;
    hr_json_get(reader, request, spec, &field);
    return field;
}

/* A list that cannot be read as numbers may be read as strings, and any other as one text. */
static struct hr_field read_best(struct hr_json_reader *reader, size_t request, unsigned contents,
                                 struct hr_spec *spec)
{
    struct hr_field field = {.form = HR_FIELD_UNREADABLE};
    if (contents < HOLDS_TEXT)
        field = read_as(reader, request, contents & HOLDS_REAL ? HR_KIND_FLOAT : HR_KIND_INT64,
                        true, spec);
    if (field.form == HR_FIELD_UNREADABLE && !(contents & HOLDS_OBJECT))
        field = read_as(reader, request, HR_KIND_BYTES, true, spec);
    if (field.form == HR_FIELD_UNREADABLE)
        field = read_as(reader, request, HR_KIND_BYTES, false, spec);
    return field;
}

static enum hr_status visit_value(struct hr_json_reader *reader, size_t request,
                                  struct hr_bytes key, struct hr_json_traits traits,
                                  const struct hr_value_visitor *visitor)
{
    struct hr_json_value value;
    if (!hr_json_locate(reader, request, &value))
        return visitor->json(visitor->context, key, &(struct hr_field){0}, &traits);
    bool is_list = *value.json.at == '[';
    struct hr_json elements = value.json;
    unsigned contents = contents_of(&value.json, value.path, 0);
    traits.is_list = is_list;
    traits.is_empty_list = is_list && !hr_json_next_item(&elements, 0);
    traits.is_too_deep = contents & HOLDS_DEEP_LIST;
    traits.is_gathered = value.path.data != NULL;
    traits.is_bool = contents == HOLDS_BOOL;
    traits.is_object = contents == HOLDS_OBJECT;
    struct hr_spec spec;
    struct hr_field field = read_best(reader, request, contents, &spec);
    traits.is_whole_text = is_list && field.form == HR_FIELD_RUN;
    uint8_t *copy = NULL;
    struct hr_nested list;
    if (field.needs_copy && field.form != HR_FIELD_NESTED) {
        if (!(copy = malloc(field.bytes.size)))
            return HR_NO_MEMORY;
        hr_json_copy(reader, &spec, &field, copy);
        field.bytes.data = copy;
    }
    if (is_list && field.form == HR_FIELD_ARRAY) {
        uint32_t count = (uint32_t)(field.bytes.size / sizeof(uint64_t));
        list = (struct hr_nested){
            .type = field.array.type, .depth = 1, .count = count, .steps = count, .items = copy};
        field = hr_nested_field(&list);
    }
    enum hr_status status = visitor->json(visitor->context, key, &field, &traits);
    free(copy);
    return status;
}

static enum hr_status visit_paths(const struct paths *paths, struct hr_bytes text,
                                  struct hr_json_prefix prefix,
                                  const struct hr_value_visitor *visitor)
{
    struct hr_json_reader *reader = hr_json_reader_create(paths->requests, paths->count);
    enum hr_status status = !reader                      ? HR_NO_MEMORY
                            : hr_json_open(reader, text) ? HR_OK
                                                         : HR_DAMAGED;
    for (size_t i = 0; status == HR_OK && i < paths->count; i++) {
        const struct path *path =
            (const struct path *)(paths->requests[i].path.data - offsetof(struct path, text));
        struct key room;
        struct hr_bytes key = make_key(prefix, path->bytes, &room);
        struct hr_json_traits traits = {.inner_bytes = path->bytes.size - path->root_bytes};
        status = visit_value(reader, i, key, traits, visitor);
    }
    hr_json_reader_destroy(reader);
    return status;
}

/* The values come from a reader, so that they are just what features would get. */
enum hr_status hr_json_visit_values(struct hr_bytes text, struct hr_json_prefix prefix,
                                    const struct hr_value_visitor *visitor)
{
    struct hr_json json = hr_json_start(text, hr_cpu_level());
    if (!hr_json_is_object(text))
        return HR_DAMAGED;
    struct paths paths = {0};
    walk_paths(&(struct path_walk){.visit = collect_path, .context = &paths}, &json, 0);
    enum hr_status status =
        paths.lacks_memory ? HR_NO_MEMORY : visit_paths(&paths, text, prefix, visitor);
    tdestroy(paths.tree, free);
    free(paths.requests);
    return status;
}
