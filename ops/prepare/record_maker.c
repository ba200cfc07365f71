#include "ops/prepare/record_maker.h"

#include <stdlib.h>

#include "base/cpu.h"
#include "base/error.h"
#include "ops/cell/cell.h"
#include "ops/fields/missing.h"
#include "ops/fields/prepared.h"
#include "ops/spec/keys.h"
#include "ops/tensor/tensor.h"

/* A larger field, such as an image beside its caption, stays where it was read. */
#define COPIED_BYTES_MAX HR_KIB

#define WATCHED_TEXTS 4

#define WORKSPACE_BYTES_MIN (64 * HR_KIB)

struct hr_record_maker {
    const struct hr_preparation *preparation;
    const struct hr_spec *features;
    struct hr_encoder *encoder; /* May be NULL. */
    enum hr_type id_type;       /* The narrowest that holds the tokenizer's ids. */
    bool requires_keys;         /* Even a sequence is missing without its key, and not empty. */
    unsigned texts_to_watch;
    struct hr_finder finder;
    struct hr_item_scratch item_scratch;
    size_t count;
    struct hr_spec specs[]; /* Copies, which own nothing. */
};

/* One call of hr_record_make(). */
struct task {
    struct hr_record_maker *maker;
    struct hr_making *making;
    struct hr_prepared_record *made;
    bool is_mapped;
    uint64_t bytes; /* Of the fields so far. */
    struct hr_error *error;
};

/* ---- Memory ---- */

struct hr_making hr_making_start(struct hr_arena *arena)
{
    struct hr_arena empty = {.memory = arena->memory, .pool = HR_POOL_WORK, .need = arena->need};
    return (struct hr_making){
        .arena = arena, .scratch = empty, .workspace.arena = empty, .text.arena = empty};
}

void hr_making_finish(struct hr_making *making)
{
    making->arena->no_room |=
        making->scratch.no_room || making->workspace.arena.no_room || making->text.arena.no_room;
    hr_arena_release(&making->scratch);
    hr_arena_release(&making->workspace.arena);
    hr_arena_release(&making->text.arena);
}

/* Sizes are powers of two, so that few kinds of buffer are pooled, and few are outgrown. */
static enum hr_status grow(struct task *task, struct hr_room *room, uint64_t wanted_bytes)
{
    struct hr_arena *arena = &room->arena;
    hr_arena_rewind(arena, &(struct hr_arena){
                               .memory = arena->memory, .pool = arena->pool, .need = arena->need});
    room->space = (struct hr_workspace){0};
    /* One cache line is left for the arena's link, and another for aligning the piece. */
    uint64_t lost_bytes = 2 * (uint64_t)HR_CACHE_LINE;
    uint64_t size = WORKSPACE_BYTES_MIN;
    while (size - lost_bytes < wanted_bytes && size < UINT64_MAX / 2)
        size *= 2;
    void *piece;
    enum hr_status status = hr_arena_take(arena, size - HR_CACHE_LINE, &piece, task->error);
    if (status != HR_OK)
        return status;
    uint64_t lead = -(uintptr_t)piece % HR_CACHE_LINE;
    room->space = (struct hr_workspace){(uint8_t *)piece + lead, size - lost_bytes, 0};
    return HR_OK;
}

/* Room in the record's arena for items that kernels may read past. */
static enum hr_status take(struct task *task, uint64_t size, void **piece)
{
    return hr_arena_take(task->making->arena, hr_add_saturating(size, HR_RECORD_SLACK_BYTES), piece,
                         task->error);
}

/* ---- Fields that stay as they are ---- */

static enum hr_status copy_tensor(struct task *task, struct hr_field *field)
{
    const struct hr_tensor *from = field->tensor;
    uint64_t string_count = from->type == HR_BYTES ? hr_tensor_items(from) : 0;
    uint64_t items_at = sizeof *from + from->rank * sizeof *from->shape;
    uint64_t strings_at = items_at + hr_tensor_bytes_from(from, 0);
    uint64_t size = strings_at;
    for (uint64_t i = 0; i < string_count; i++)
        size += ((const struct hr_bytes *)from->data)[i].size;
    void *piece;
    enum hr_status status = take(task, size, &piece);
    if (status != HR_OK)
        return status;
    struct hr_tensor *tensor = piece;
    *tensor = (struct hr_tensor){
        from->type, from->rank, memcpy(tensor + 1, from->shape, items_at - sizeof *from),
        memcpy((uint8_t *)piece + items_at, from->data, strings_at - items_at)};
    uint8_t *next = (uint8_t *)piece + strings_at;
    for (struct hr_bytes *string = tensor->data; string_count-- > 0; next += string++->size)
        string->data = memcpy(next, string->data, string->size);
    field->tensor = tensor;
    task->bytes += size;
    return HR_OK;
}

static enum hr_status keep_field(struct task *task, size_t index, struct hr_field *field)
{
    if (field->form == HR_FIELD_TENSOR)
        return copy_tensor(task, field);
    if (field->form == HR_FIELD_ABSENT || field->form == HR_FIELD_NUMBER ||
        field->form == HR_FIELD_MISPLACED)
        return HR_OK;
    uint64_t size = hr_field_copy_bytes(field);
    task->bytes += size;
    /* Even a small image keeps its record, whose name is wanted if the image turns out bad. */
    bool is_left = size > COPIED_BYTES_MAX || task->maker->specs[index].value_decoder;
    if (!field->needs_copy && !task->is_mapped && is_left) {
        task->made->keeps_stored = true;
        return HR_OK;
    }
    void *copy;
    enum hr_status status = take(task, size, &copy);
    if (status != HR_OK)
        return status;
    if (field->form == HR_FIELD_NESTED)
        hr_field_copy_nested(field, copy);
    else if (field->needs_copy)
        hr_finder_copy(&task->maker->finder, index, field, copy);
    else if (size > 0)
        field->bytes.data = memcpy(copy, field->bytes.data, size);
    return HR_OK;
}

/* ---- Text ---- */

static enum hr_status read_text(struct task *task, size_t index, const struct hr_field *field,
                                struct hr_bytes *text)
{
    struct hr_record_maker *maker = task->maker;
    const struct hr_spec *spec = &maker->specs[index];
    struct hr_cell cell = {.field = *field};
    if (field->needs_copy && field->form != HR_FIELD_NESTED) {
        struct hr_room *room = &task->making->text;
        uint64_t size = field->bytes.size + HR_RECORD_SLACK_BYTES;
        if (room->space.size < size && grow(task, room, size) != HR_OK)
            return task->error->status;
        hr_finder_copy(&maker->finder, index, &cell.field, room->space.data);
    }
    struct hr_bytes found[1 + HR_ITEMS_SPILL_BYTES / sizeof *text];
    if (!hr_cell_measure(&maker->item_scratch, spec, &cell, task->error) ||
        !hr_cell_write(&maker->item_scratch, spec, &cell,
                       &(struct hr_sink){.values = (uint8_t *)found}, task->error))
        return task->error->status;
    *text = found[0];
    return HR_OK;
}

static enum hr_status encode(struct task *task, const struct hr_spec *feature,
                             struct hr_encoding *encoding)
{
    struct hr_room *room = &task->making->workspace;
    struct hr_workspace *workspace = &room->space;
    enum hr_status status = workspace->data ? HR_OK : grow(task, room, 0);
    while (status == HR_OK) {
        workspace->wanted_bytes = 0;
        status = hr_encode(task->maker->encoder, encoding, workspace, task->error);
        if (!hr_workspace_ran_out(workspace))
            break;
        status = grow(task, room, workspace->wanted_bytes);
    }
    if (status == HR_MISMATCH) {
        struct hr_error cause = *task->error;
        hr_blame_feature(task->error, feature);
        hr_error_append(task->error, "%s", cause.message);
    }
    return status;
}

/* A page that spells a special token is rare. If the first texts all do, they were meant as such.
 */
static void watch_text(struct task *task, struct hr_bytes text)
{
    struct hr_record_maker *maker = task->maker;
    if (hr_spells_special_token(maker->encoder, text))
        task->making->seems_formatted |= --maker->texts_to_watch == 0;
    else
        maker->texts_to_watch = 0;
}

static enum hr_status tokenize(struct task *task, size_t index, struct hr_field *field)
{
    const struct hr_record_maker *maker = task->maker;
    const struct hr_spec *feature = &maker->features[index];
    struct hr_encoding encoding = {.is_framed = feature->tokenizing == HR_TOKENIZE_FRAMED,
                                   .matches_special = maker->preparation->matches_special_tokens,
                                   .count_max = feature->truncate};
    enum hr_status status = read_text(task, index, field, &encoding.text);
    if (status == HR_OK)
        status = encode(task, feature, &encoding);
    if (status == HR_OK && maker->texts_to_watch > 0)
        watch_text(task, encoding.text);
    uint64_t size = encoding.count * hr_type_size(maker->id_type);
    void *ids = NULL;
    if (status == HR_OK)
        status = take(task, size, &ids);
    if (status != HR_OK)
        return status;
    (void)hr_convert(HR_UINT32, encoding.ids, encoding.count, maker->id_type, ids);
    *field = hr_array_field(maker->id_type, (struct hr_bytes){ids, size}, 1);
    field->truncated = (uint32_t)hr_min(encoding.truncated, UINT32_MAX);
    task->bytes += size;
    return HR_OK;
}

/* An earlier feature with the same ids, as input_ids is to its labels; NULL if there is none. */
static const struct hr_spec *find_twin(const struct hr_spec *features,
                                       const struct hr_spec *feature)
{
    for (const struct hr_spec *other = features; other < feature; other++) {
        if (other->tokenizing == feature->tokenizing && other->truncate == feature->truncate &&
            hr_specs_read_alike(other, feature))
            return other;
    }
    return NULL;
}

/* ---- Records ---- */

static enum hr_status check_absence(struct task *task, const struct hr_spec *feature)
{
    const struct hr_record_maker *maker = task->maker;
    if (maker->requires_keys ? hr_spec_expects_absence(feature) : hr_spec_may_be_absent(feature))
        return HR_OK;
    hr_blame_feature(task->error, feature);
    hr_error_append(task->error, "is missing%s, and '%s' has no default",
                    task->is_mapped ? " from what the map gave" : "", feature->text);
    hr_append_stored_keys(&maker->finder, feature, task->error);
    return HR_MISMATCH;
}

static enum hr_status make_field(struct task *task, size_t index, struct hr_field *field)
{
    const struct hr_record_maker *maker = task->maker;
    const struct hr_spec *feature = &maker->features[index];
    *field = (struct hr_field){.form = HR_FIELD_ABSENT};
    if (feature->origin)
        return HR_OK;
    hr_finder_get(&maker->finder, index, field);
    if (field->form == HR_FIELD_ABSENT)
        return check_absence(task, feature);
    if (field->form == HR_FIELD_UNREADABLE) {
        hr_blame_feature(task->error, feature);
        field->explain(field->bytes, &maker->specs[index], task->error);
        return HR_MISMATCH;
    }
    field->truncated = 0;
    if (!feature->tokenizing)
        return keep_field(task, index, field);
    const struct hr_spec *twin = find_twin(maker->features, feature);
    if (!twin)
        return tokenize(task, index, field);
    *field = task->made->fields[twin->number];
    return HR_OK;
}

enum hr_status hr_record_make(struct hr_record_maker *maker, struct hr_making *making,
                              struct hr_record stored, struct hr_record content,
                              struct hr_record *out, struct hr_error *error)
{
    if (!hr_finder_open(&maker->finder, content)) {
        maker->finder.source->explain_failure(content, error);
        return error->status;
    }
    size_t size = sizeof(struct hr_prepared_record) + maker->count * sizeof(struct hr_field);
    void *piece;
    enum hr_status status = hr_arena_take(making->arena, size, &piece, error);
    if (status != HR_OK)
        return status;
    struct task task = {maker, making, piece, content.data != stored.data, size, error};
    *task.made = (struct hr_prepared_record){.stored = stored};
    for (size_t i = 0; status == HR_OK && i < maker->count; i++)
        status = make_field(&task, i, &task.made->fields[i]);
    /* The builder takes a record's size as a bound on its values, wherever they lie. */
    if (status == HR_OK)
        *out = (struct hr_record){piece, task.bytes, HR_RECORD_PREPARED};
    return status;
}

/* ---- The maker ---- */

/* One string under the feature's key. Messages still quote the feature as it was typed. */
static struct hr_spec text_of(const struct hr_spec *feature)
{
    return (struct hr_spec){.text = feature->text,
                            .number = feature->number,
                            .names = {[HR_COLUMN_PRESENT] = feature->names[HR_COLUMN_PRESENT]},
                            .key = feature->key,
                            .alternatives = feature->alternatives,
                            .alternative_count = feature->alternative_count,
                            .tokenizing = feature->tokenizing,
                            .type = HR_BYTES,
                            .item_size = sizeof(struct hr_bytes),
                            .kind = HR_KIND_BYTES,
                            .stored_type = HR_BYTES,
                            .steps_axis = HR_NO_AXIS,
                            .length_axis = HR_NO_AXIS,
                            .steps = 1,
                            .outer = 1,
                            .inner = 1};
}

struct hr_record_maker *hr_record_maker_create(const struct hr_preparation *preparation,
                                               uint64_t word_cache_bytes)
{
    size_t count;
    const struct hr_spec *features = hr_schema_specs(preparation->schema, &count);
    struct hr_record_maker *maker = calloc(1, sizeof *maker + count * sizeof *features);
    if (!maker)
        return NULL;
    maker->preparation = preparation;
    maker->features = features;
    maker->count = count;
    /* The first records show a mistyped stored key when the run opens, but none of a map's. */
    maker->requires_keys =
        preparation->map.function || hr_schema_packing(preparation->schema)->length > 0;
    maker->item_scratch.varints = hr_varint_kernels(hr_cpu_level());
    for (size_t i = 0; i < count; i++)
        maker->specs[i] = features[i].tokenizing ? text_of(&features[i]) : features[i];
    const struct hr_tokenizer *tokenizer = preparation->tokenizer;
    if (tokenizer) {
        maker->encoder = hr_encoder_create(tokenizer, word_cache_bytes);
        maker->texts_to_watch = preparation->watches_special_tokens ? WATCHED_TEXTS : 0;
        maker->id_type = hr_tokenizer_id_max(tokenizer) <= UINT16_MAX ? HR_UINT16 : HR_UINT32;
    }
    if ((maker->encoder || !tokenizer) && hr_finder_init(&maker->finder, maker->specs, count))
        return maker;
    hr_record_maker_destroy(maker);
    return NULL;
}

void hr_record_maker_destroy(struct hr_record_maker *maker)
{
    if (!maker)
        return;
    hr_finder_free(&maker->finder);
    hr_encoder_destroy(maker->encoder);
    free(maker);
}

const struct hr_spec *hr_record_maker_specs(const struct hr_record_maker *maker, size_t *count)
{
    *count = maker->count;
    return maker->specs;
}
