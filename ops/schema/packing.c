#include "ops/schema/packing.h"

#include <inttypes.h>

#include "base/error.h"
#include "ops/spec/keys.h"
#include "ops/tensor/convert.h"

static const char *unpackable_part(const struct hr_spec *spec)
{
    bool is_sequence = spec->rank == 1 && spec->length_axis == 0;
    bool is_scalar = !hr_spec_varies(spec) && spec->inner == 1;
    if ((spec->type == HR_BYTES && !spec->origin) || spec->is_list || !(is_sequence || is_scalar))
        return "it is neither numbers of shape [-1] nor one number";
    if (spec->is_stacked)
        return "stack needs one record in a row";
    if (spec->ragged || spec->pad_to || spec->multiple || spec->pad_left)
        return "pack_length fixes the padding; drop ragged, pad_to, multiple and pad_side";
    return NULL;
}

bool hr_packing_marks_end(const struct hr_packing *packing, const struct hr_spec *spec,
                          const struct hr_spec *measured)
{
    return packing->ends_documents && (spec->labels || hr_specs_read_alike(spec, measured));
}

enum hr_status hr_packing_check(const struct hr_packing *packing, const struct hr_spec *spec,
                                const struct hr_spec *measured, struct hr_error *error)
{
    const char *problem = unpackable_part(spec);
    if (problem)
        return hr_fail(error, HR_INVALID, "'%s' cannot be packed: %s", spec->text, problem);
    if (hr_spec_varies(spec) && spec->truncate != measured->truncate)
        return hr_fail(error, HR_INVALID,
                       "'%s' is packed beside '%s', so they must stay equally long; give both the "
                       "same truncate",
                       spec->text, measured->text);
    int64_t item;
    if (hr_packing_marks_end(packing, spec, measured) &&
        !hr_convert(HR_INT64, &packing->end_of_document, 1, spec->type, &item))
        return hr_fail(error, HR_INVALID, "end_of_document is %" PRId64 ", which does not fit '%s'",
                       packing->end_of_document, spec->text);
    return HR_OK;
}

/* Whatever a feature is in a record, it is a fixed sequence in a row. */
static size_t describe(const struct hr_packing *packing, struct hr_spec spec, int64_t rows,
                       struct hr_shape_space *space, struct hr_column *columns)
{
    spec.rank = 1;
    spec.shape[0] = packing->length;
    struct hr_spec present = {.names = {spec.names[HR_COLUMN_PRESENT]},
                              .type = HR_BOOL,
                              .rank = 1,
                              .shape = {packing->length}};
    spec.names[HR_COLUMN_PRESENT] = NULL;
    size_t made = hr_describe_feature(&spec, rows, NULL, space, columns);
    return made + hr_describe_feature(&present, rows, NULL, space, columns + made);
}

size_t hr_describe_packed(const struct hr_packing *packing, const struct hr_spec *specs,
                          size_t count, int64_t rows, int64_t bound_count,
                          struct hr_shape_space *space, struct hr_column *columns)
{
    size_t made = 0;
    for (size_t i = 0; i < count; i++)
        made += describe(packing, specs[i], rows, space, columns + made);
    const char *const *names = packing->names;
    for (size_t i = HR_SEGMENT_IDS; i <= HR_POSITION_IDS; i++)
        made += describe(packing, (struct hr_spec){.names = {names[i]}, .type = HR_INT32}, rows,
                         space, columns + made);
    if (!names[HR_CU_SEQLENS])
        return made;
    columns[made++] = hr_describe_scalars(names[HR_CU_SEQLENS], HR_INT32, bound_count, space);
    columns[made] = hr_describe_scalars(names[HR_MAX_SEQLEN], HR_INT32, 1, space);
    columns[made++].values.rank = 0;
    return made;
}
