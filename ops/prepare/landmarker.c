/* The prepare stage that notes landmarks in the documents that packing will cut into rows. */
#include <stdlib.h>

#include "base/cpu.h"
#include "ops/cell/cell.h"
#include "ops/fields/finder.h"
#include "ops/prepare/stage.h"

struct landmarker {
    uint32_t row_length;
    const struct hr_varint_kernels *varints;
    struct hr_finder finder;
};

static bool is_needed(const struct hr_preparation *preparation)
{
    return hr_schema_packing(preparation->schema)->length > 0;
}

static void destroy(void *state)
{
    struct landmarker *landmarker = state;
    hr_finder_free(&landmarker->finder);
    free(landmarker);
}

static void *create(const struct hr_preparation *preparation, uint64_t word_cache_bytes)
{
    (void)word_cache_bytes;
    struct landmarker *landmarker = calloc(1, sizeof *landmarker);
    if (!landmarker)
        return NULL;
    landmarker->row_length = preparation->grouping->capacity;
    landmarker->varints = hr_varint_kernels(hr_cpu_level());
    size_t count;
    const struct hr_spec *specs = hr_schema_specs(preparation->schema, &count);
    if (hr_finder_init(&landmarker->finder, specs, count))
        return landmarker;
    destroy(landmarker);
    return NULL;
}

static void mark_record(struct landmarker *landmarker, struct hr_record record,
                        struct hr_landmark_list *list)
{
    struct hr_finder *finder = &landmarker->finder;
    if (!hr_finder_open(finder, record))
        return;
    for (size_t i = 0; i < finder->lookup.spec_count; i++) {
        struct hr_field field;
        hr_finder_get(finder, i, &field);
        if (hr_is_integer_run(&finder->lookup.specs[i], &field) &&
            field.bytes.size >= HR_LANDMARKED_BYTES_MIN &&
            !hr_landmarks_find(list->first, field.bytes))
            hr_landmarks_add(list, landmarker->varints, field.bytes);
    }
}

static enum hr_status run(void *state, struct hr_prepared *prepared, struct hr_error *error)
{
    (void)error;
    struct landmarker *landmarker = state;
    for (size_t i = 0; prepared->landmarks && i < prepared->count; i++) {
        if (prepared->records[i].size >= HR_LANDMARKED_BYTES_MIN &&
            prepared->lengths[i] > landmarker->row_length)
            mark_record(landmarker, prepared->records[i], prepared->landmarks);
    }
    return HR_OK;
}

const struct hr_prepare_stage hr_landmarker = {
    .is_needed = is_needed, .create = create, .destroy = destroy, .run = run};
