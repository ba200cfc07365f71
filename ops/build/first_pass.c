/* The first pass over records that the program decodes. */
#include "ops/build/build.h"

/* A call may take long however small its record, so it counts as this much work besides. */
#define CALL_BYTES (4 * HR_KIB)

static bool scan_fields(struct build *build, size_t row)
{
    struct hr_builder *builder = build->builder;
    hr_fields_select(builder->fields, &build->decoded[row]);
    for (size_t i = 0; i < builder->feature_count; i++) {
        struct hr_field field;
        hr_fields_find(builder->fields, i, &field);
        if (!hr_scan_field(build, i, row, &field))
            return false;
    }
    return true;
}

static enum hr_status decode_row(struct build *build, size_t row)
{
    uint64_t seed = row_seed(build, row);
    struct hr_arena before = build->scratch;
    enum hr_status status = hr_fields_decode(build->builder->fields, build->records[row], seed,
                                             &build->decoded[row], build->error);
    if (status != HR_OK)
        return status;
    if (build->decoded[row].status != HR_OK || !scan_fields(build, row))
        mark_bad(build, row);
    else if (!build->builder->late_count) /* The row is written, so the next can reuse its room. */
        hr_arena_rewind(&build->scratch, &before);
    return count_work(build, build->records[row].size + CALL_BYTES) ? HR_OK : cancelled(build);
}

enum hr_status hr_scan_decoded_rows(struct build *build)
{
    struct hr_builder *builder = build->builder;
    struct hr_arena *strings = &build->built->strings;
    build->scratch = *strings;
    hr_fields_aim(builder->fields, &build->scratch,
                  builder->borrows_records ? strings : &build->scratch);
    void *decoded = NULL;
    enum hr_status status = hr_arena_take(&build->scratch, build->rows * sizeof *build->decoded,
                                          &decoded, build->error);
    build->decoded = decoded;

    /* After a failure that cannot be skipped, all that matters is to report it. */
    bool doomed = false;
    for (size_t row = 0; status == HR_OK && row < build->rows; row++) {
        if (doomed || !build->records[row].data) {
            mark_filler(build, row);
            continue;
        }
        status = decode_row(build, row);
        doomed =
            build->decoded[row].status != HR_OK && !hr_blames_record(build->decoded[row].status);
    }
    build->built->no_room |= build->scratch.no_room || strings->no_room;
    return status;
}
