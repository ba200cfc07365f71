/* The prepare stage that runs the program's map and the tokenizer, and keeps what they give. */
#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "ops/map/mapper.h"
#include "ops/prepare/record_maker.h"
#include "ops/prepare/stage.h"

struct rewriter {
    struct hr_record_maker *maker;
    struct hr_mapper *mapper; /* May be NULL. */
};

static void destroy(void *state)
{
    struct rewriter *rewriter = state;
    hr_mapper_destroy(rewriter->mapper);
    hr_record_maker_destroy(rewriter->maker);
    free(rewriter);
}

static void *create(const struct hr_preparation *preparation, uint64_t word_cache_bytes)
{
    struct rewriter *rewriter = calloc(1, sizeof *rewriter);
    if (!rewriter)
        return NULL;
    rewriter->maker = hr_record_maker_create(preparation, word_cache_bytes);
    if (rewriter->maker && preparation->map.function) {
        size_t count;
        const struct hr_spec *specs = hr_record_maker_specs(rewriter->maker, &count);
        rewriter->mapper = hr_mapper_create(&preparation->map, specs, count,
                                            preparation->map_inputs, preparation->map_input_count);
    }
    if (preparation->map.function ? rewriter->mapper != NULL : rewriter->maker != NULL)
        return rewriter;
    destroy(rewriter);
    return NULL;
}

/* The features are found in content, which is the stored record or one that the map made of it. */
static enum hr_status make(struct rewriter *rewriter, struct hr_making *making,
                           struct hr_record stored, struct hr_record content, struct hr_record *out,
                           struct hr_error *error)
{
    if (hr_record_make(rewriter->maker, making, stored, content, out, error) == HR_OK)
        return HR_OK;
    return hr_note_fault(making->arena, stored, out, error);
}

static enum hr_status make_parts(struct rewriter *rewriter, struct hr_making *making,
                                 const struct hr_mapping *mapping, struct hr_record *out,
                                 struct hr_error *error)
{
    size_t lengths_at = sizeof(struct hr_parts) + mapping->count * sizeof(struct hr_record);
    void *piece;
    enum hr_status status =
        hr_arena_take(making->arena, lengths_at + mapping->count * sizeof(uint32_t), &piece, error);
    if (status != HR_OK)
        return status;
    struct hr_parts *parts = piece;
    *parts = (struct hr_parts){mapping->stored, mapping->count,
                               (uint32_t *)((uint8_t *)piece + lengths_at)};
    for (uint32_t i = 0; status == HR_OK && i < parts->count; i++)
        status =
            make(rewriter, making, mapping->stored, mapping->records[i], &parts->records[i], error);
    if (status == HR_OK)
        *out = (struct hr_record){piece, lengths_at, HR_RECORD_PARTS};
    return status;
}

static enum hr_status keep_mapping(struct rewriter *rewriter, struct hr_making *making,
                                   const struct hr_mapping *mapping, struct hr_record *out,
                                   struct hr_error *error)
{
    if (mapping->status != HR_OK) {
        hr_error_set(error, mapping->status, "%s", mapping->message);
        return hr_note_fault(making->arena, mapping->stored, out, error);
    }
    if (mapping->count == 0) {
        out->kind = HR_RECORD_FILTERED;
        return HR_OK;
    }
    return mapping->count == 1
               ? make(rewriter, making, mapping->stored, mapping->records[0], out, error)
               : make_parts(rewriter, making, mapping, out, error);
}

/* The map has all its records at once, so that Python takes its lock once and not for each. */
static enum hr_status map_records(struct rewriter *rewriter, struct hr_making *making,
                                  struct hr_prepared *prepared, struct hr_error *error)
{
    struct hr_mapping mappings[HR_MAPPED_RECORDS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < prepared->count; i++) {
        uint64_t place = prepared->first_place + i;
        if (hr_record_is_untouched(prepared->records[i]))
            mappings[count++] = (struct hr_mapping){.stored = prepared->records[i],
                                                    .seed = hr_derive(prepared->random_key, place),
                                                    .source = prepared->source,
                                                    .shard = prepared->shard,
                                                    .place = place};
    }
    enum hr_status status =
        count ? hr_mapper_run(rewriter->mapper, mappings, count, &making->scratch, error) : HR_OK;
    for (size_t i = 0; status == HR_OK && i < count; i++) {
        prepared->failed = mappings[i].place - prepared->first_place;
        prepared->drew |= mappings[i].drew;
        status = keep_mapping(rewriter, making, &mappings[i], &prepared->records[prepared->failed],
                              error);
    }
    return status;
}

static enum hr_status tokenize_records(struct rewriter *rewriter, struct hr_making *making,
                                       struct hr_prepared *prepared, struct hr_error *error)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < prepared->count; i++) {
        struct hr_record *record = &prepared->records[i];
        prepared->failed = i;
        if (hr_record_is_untouched(*record))
            status = make(rewriter, making, *record, *record, record, error);
    }
    return status;
}

static enum hr_status run(void *state, struct hr_prepared *prepared, struct hr_error *error)
{
    struct rewriter *rewriter = state;
    struct hr_making making = hr_making_start(prepared->arena);
    enum hr_status status =
        (rewriter->mapper ? map_records : tokenize_records)(rewriter, &making, prepared, error);
    hr_making_finish(&making);
    prepared->seems_formatted = making.seems_formatted;
    return status;
}

const struct hr_prepare_stage hr_rewriter = {
    .is_needed = hr_preparation_replaces, .create = create, .destroy = destroy, .run = run};
