#include "ops/map/mapper.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "ops/fields/decoded.h"
#include "ops/map/view.h"

struct hr_mapper {
    const struct hr_map_stage *stage;
    const char *const *inputs;
    size_t input_count;
    struct hr_fields *fields;
    struct hr_error fault; /* Why a record cannot be shown. */
};

struct hr_mapper *hr_mapper_create(const struct hr_map_stage *stage, const struct hr_spec *specs,
                                   size_t spec_count, const char *const *inputs, size_t input_count)
{
    struct hr_mapper *mapper = malloc(sizeof *mapper);
    struct hr_fields *fields = hr_fields_create(specs, spec_count, (struct hr_decode_stage){0});
    if (mapper && fields) {
        *mapper = (struct hr_mapper){stage, inputs, input_count, .fields = fields};
        return mapper;
    }
    free(mapper);
    hr_fields_destroy(fields);
    return NULL;
}

void hr_mapper_destroy(struct hr_mapper *mapper)
{
    if (mapper)
        hr_fields_destroy(mapper->fields);
    free(mapper);
}

/* A record that cannot be shown gets a status. This fails only as hr_mapper_run() does. */
static enum hr_status show(struct hr_mapper *mapper, struct hr_mapping *mapping,
                           struct hr_arena *views, struct hr_arena *scratch,
                           struct hr_record_info *info, struct hr_error *error)
{
    struct hr_record stored = mapping->stored;
    *mapping = (struct hr_mapping){stored, mapping->seed, mapping->source, mapping->shard,
                                   .place = mapping->place};
    *info = (struct hr_record_info){
        .bytes = {stored.data, stored.kind == HR_RECORD_ROW ? 0 : stored.size},
        .source = mapping->source,
        .shard = mapping->shard,
        .record = mapping->place};
    struct hr_viewer viewer = {mapper->inputs, mapper->input_count, views, &mapper->fault};
    if (hr_view_record(&viewer, stored, &info->value))
        return HR_OK;
    if (views->no_room)
        return hr_error_copy(error, &mapper->fault);
    void *message;
    size_t size = strlen(mapper->fault.message) + 1;
    enum hr_status status = hr_arena_take(scratch, size, &message, error);
    if (status == HR_OK) {
        mapping->status = mapper->fault.status;
        mapping->message = memcpy(message, mapper->fault.message, size);
    }
    return status;
}

static enum hr_status map_one(struct hr_mapper *mapper, struct hr_mapping *mapping,
                              const struct hr_record_info *info, struct hr_error *error)
{
    struct hr_random random = {mapping->seed};
    struct hr_mapped mapped;
    enum hr_status status = hr_fields_map(mapper->fields, mapper->stage, mapping->stored, info,
                                          &random, &mapped, error);
    mapping->records = mapped.records;
    mapping->count = mapped.count;
    mapping->drew = random.state != mapping->seed;
    mapping->status = mapped.status;
    mapping->message = mapped.message;
    return status;
}

static enum hr_status map_all(struct hr_mapper *mapper, struct hr_mapping *mappings,
                              const struct hr_record_info *infos, size_t count,
                              struct hr_error *error)
{
    const struct hr_map_stage *stage = mapper->stage;
    if (stage->enter)
        stage->enter(stage->context);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        if (mappings[i].status == HR_OK)
            status = map_one(mapper, &mappings[i], &infos[i], error);
    }
    if (stage->leave)
        stage->leave(stage->context);
    return status;
}

/* Records are parsed a run at a time, so that the program's lock is not held meanwhile. */
enum hr_status hr_mapper_run(struct hr_mapper *mapper, struct hr_mapping *mappings, size_t count,
                             struct hr_arena *scratch, struct hr_error *error)
{
    enum { RUN_RECORDS = 64, RUN_BYTES = 1 << 20 };
    hr_fields_aim(mapper->fields, scratch, scratch);
    enum hr_status status = HR_OK;
    for (size_t first = 0, shown; status == HR_OK && first < count; first += shown) {
        struct hr_arena views = {scratch->memory, scratch->pool, .need = scratch->need};
        struct hr_record_info infos[RUN_RECORDS];
        for (shown = 0; status == HR_OK && first + shown < count && shown < RUN_RECORDS &&
                        views.taken_bytes < RUN_BYTES;
             shown++)
            status = show(mapper, &mappings[first + shown], &views, scratch, &infos[shown], error);
        if (status == HR_OK)
            status = map_all(mapper, mappings + first, infos, shown, error);
        scratch->no_room |= views.no_room;
        hr_arena_release(&views);
    }
    return status;
}
