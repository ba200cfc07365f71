#include "engine/options/grouping.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/spec/keys.h"
#include "ops/tensor/convert.h"

/* Reads what a comma list holds, with spaces or without. An empty list is one too. */
static enum hr_status read_list(const char *name, const char *text, uint32_t count_max,
                                uint32_t *values, uint32_t *count, struct hr_error *error)
{
    *count = 0;
    for (const char *at = text + strspn(text, " "); *at;) {
        char *end;
        uint64_t value = strtoull(at, &end, 10);
        end += strspn(end, " ");
        if (*at < '0' || *at > '9' || value < 1 || value > INT32_MAX || (*end && *end != ','))
            return hr_fail(error, HR_INVALID,
                           "%s is \"%s\", but must be whole numbers from 1 to %d, between commas",
                           name, text, INT32_MAX);
        if (*count == count_max)
            return hr_fail(error, HR_INVALID, "%s makes more than %d buckets", name,
                           HR_BUCKETS_MAX);
        values[(*count)++] = (uint32_t)value;
        at = end + (*end == ',');
        at += strspn(at, " ");
    }
    return HR_OK;
}

static enum hr_status read_boundaries(const char *text, struct hr_grouping *grouping,
                                      struct hr_error *error)
{
    uint32_t count;
    uint32_t *boundaries = grouping->boundaries;
    if (read_list("bucket_boundaries", text, HR_BUCKETS_MAX - 1, boundaries, &count, error))
        return HR_INVALID;
    for (uint32_t i = 1; i < count; i++) {
        if (boundaries[i] <= boundaries[i - 1])
            return hr_fail(error, HR_INVALID,
                           "bucket_boundaries must rise, but %" PRIu32 " follows %" PRIu32,
                           boundaries[i], boundaries[i - 1]);
    }
    boundaries[count] = count ? boundaries[count - 1] : 0;
    grouping->bucket_count = count + 1;
    return HR_OK;
}

enum hr_status hr_bucket_boundaries_check(const char *text, struct hr_error *error)
{
    return read_boundaries(text, &(struct hr_grouping){0}, error);
}

enum hr_status hr_bucket_batch_sizes_check(const char *text, struct hr_error *error)
{
    uint32_t sizes[HR_BUCKETS_MAX];
    uint32_t count;
    return read_list("bucket_batch_sizes", text, HR_BUCKETS_MAX, sizes, &count, error);
}

enum hr_status hr_column_name_check(const char *text, struct hr_error *error)
{
    if (strcmp(text, "__valid__") == 0)
        return hr_fail(error, HR_INVALID, "the name __valid__ is kept for marking filler rows");
    return *text ? HR_OK : hr_fail(error, HR_INVALID, "a column's name cannot be empty");
}

static enum hr_status make_buckets(const struct hr_options *options, struct hr_grouping *grouping,
                                   struct hr_error *error)
{
    if (read_boundaries(options->bucket_boundaries, grouping, error) != HR_OK)
        return HR_INVALID;
    uint32_t count = grouping->bucket_count;
    for (uint32_t i = 0; i < count; i++)
        grouping->batch_sizes[i] = (uint32_t)options->batch_size;
    if (options->bucket_batch_sizes &&
        read_list("bucket_batch_sizes", options->bucket_batch_sizes, HR_BUCKETS_MAX,
                  grouping->batch_sizes, &count, error) != HR_OK)
        return HR_INVALID;
    if (count != grouping->bucket_count)
        return hr_fail(error, HR_INVALID,
                       "bucket_boundaries makes %" PRIu32
                       " buckets, but bucket_batch_sizes has %" PRIu32 " sizes",
                       grouping->bucket_count, count);
    grouping->pads_to_boundary = options->pad_to_bucket_boundary;
    if (grouping->pads_to_boundary && count == 1)
        return hr_fail(error, HR_INVALID, "pad_to_bucket_boundary needs at least one boundary");
    grouping->length_max =
        grouping->pads_to_boundary ? grouping->boundaries[count - 1] - 1 : HR_LENGTH_MAX;
    grouping->isolates_bad = options->on_error == HR_ON_ERROR_FAIL;
    return HR_OK;
}

static const char *clash(const struct hr_options *options)
{
    int kinds = (options->pack != HR_GROUPING_NONE) + (options->bucket_boundaries != NULL) +
                (options->token_budget > 0);
    if (kinds > 1)
        return "set only one of pack, bucket_boundaries and token_budget";
    if (options->pack && !options->pack_length)
        return "pack needs pack_length, the tokens in a row";
    if (!options->pack && (options->pack_length || options->segment_ids || options->position_ids ||
                           options->cu_seqlens || options->end_of_document != HR_COORDINATE_UNSET))
        return "pack_length, end_of_document, segment_ids, position_ids and cu_seqlens need "
               "pack=split or pack=best_fit";
    if (options->cu_seqlens && options->batch_size * options->pack_length > INT32_MAX)
        return "cu_seqlens is int32, so batch_size x pack_length must be below 2^31";
    if (!options->bucket_boundaries &&
        (options->bucket_batch_sizes || options->pad_to_bucket_boundary))
        return "bucket_batch_sizes and pad_to_bucket_boundary need bucket_boundaries";
    if (kinds == 0 && options->length_feature)
        return "length_feature needs pack, bucket_boundaries or token_budget";
    if (kinds == 0 && options->weight_unit == HR_WEIGHT_TOKENS)
        return "weight_unit=tokens needs pack, bucket_boundaries or token_budget, which measure "
               "the "
               "records";
    if (kinds > 0 && options->on_error == HR_ON_ERROR_REPLACE)
        return "on_error=replace cannot go with packing, buckets or token_budget, since another "
               "record has another length; use on_error=skip";
    if (kinds > 0 && options->decoder.function)
        return "packing, buckets and token_budget measure records before any is decoded, so they "
               "cannot have a decoder";
    return NULL;
}

enum hr_status hr_grouping_make(const struct hr_options *options, struct hr_grouping *grouping,
                                struct hr_error *error)
{
    const char *problem = clash(options);
    if (problem)
        return hr_fail(error, HR_INVALID, "%s", problem);
    *grouping = (struct hr_grouping){
        .kind = options->bucket_boundaries ? HR_GROUPING_BUCKETS
                : options->token_budget    ? HR_GROUPING_BUDGET
                                           : options->pack,
        .capacity = (uint32_t)(options->pack ? options->pack_length : options->token_budget),
    };
    grouping->length_max =
        grouping->kind == HR_GROUPING_SPLIT ? HR_LENGTH_MAX - 1 : grouping->capacity;
    return options->bucket_boundaries ? make_buckets(options, grouping, error) : HR_OK;
}

static enum hr_status refuse_padding(const struct hr_spec *measured, struct hr_error *error)
{
    bool is_bytes = measured->type == HR_BYTES;
    hr_error_set(error, HR_INVALID,
                 "pad_to_bucket_boundary pads to a number of values, but the buckets go by the %s "
                 "of '%s'; drop it",
                 is_bytes ? "size in bytes" : "value", measured->text);
    if (is_bytes && hr_spec_varies(measured) && !measured->ragged)
        hr_error_append(error, ", or count the strings: give the feature lengths=COLUMN, and set "
                               "length_feature=COLUMN");
    return HR_INVALID;
}

enum hr_status hr_grouping_set_unit(struct hr_grouping *grouping, const struct hr_schema *schema,
                                    struct hr_error *error)
{
    const struct hr_spec *measured = hr_schema_measured(schema);
    grouping->unit = hr_schema_length_unit(schema);
    bool is_number = grouping->unit == HR_LENGTH_NUMBER;
    bool has_fraction = is_number && hr_type_is_float(measured->type);
    if (grouping->pads_to_boundary && (has_fraction || grouping->unit == HR_LENGTH_BYTES))
        return refuse_padding(measured, error);
    /* The bits that the budget leaves free, so that short durations are not all rounded to 1. */
    if (has_fraction && grouping->kind == HR_GROUPING_BUDGET) {
        grouping->fraction_bits = (unsigned)__builtin_clz(grouping->capacity) - 1;
        grouping->length_max = grouping->capacity << grouping->fraction_bits;
    }
    if (is_number)
        grouping->length_max = (uint32_t)hr_min(grouping->length_max, HR_LENGTH_MAX - 1);
    return HR_OK;
}

static enum hr_status check_budget(const struct hr_grouping *grouping, const struct hr_spec *spec,
                                   struct hr_error *error)
{
    uint64_t longest =
        hr_padded_size(spec, hr_spec_first_varying_axis(spec), hr_max(spec->truncate, 1));
    if (longest <= grouping->capacity)
        return HR_OK;
    return hr_fail(error, HR_INVALID,
                   "'%s' makes rows of length %" PRIu64 ", but token_budget is %" PRIu32
                   "; raise the budget, or lower %s",
                   spec->text, longest, grouping->capacity,
                   spec->pad_to                          ? "pad_to"
                   : spec->multiple > grouping->capacity ? "multiple"
                                                         : "truncate");
}

/* Whether a feature is the measured one but for its truncate, and is padded to the same boundary.
 */
static bool is_twin(const struct hr_spec *spec, const struct hr_spec *measured)
{
    return hr_specs_read_alike(spec, measured) && hr_spec_varies(spec) && !spec->pad_to &&
           !spec->ragged && spec->is_list == measured->is_list &&
           spec->steps_axis == measured->steps_axis && spec->stored_type == measured->stored_type &&
           spec->outer * spec->inner == measured->outer * measured->inner;
}

static enum hr_status check_boundaries(const struct hr_grouping *grouping,
                                       const struct hr_schema *schema, struct hr_error *error)
{
    const struct hr_spec *measured = hr_schema_measured(schema);
    if (measured->truncate > grouping->length_max)
        return hr_fail(error, HR_INVALID,
                       "'%s' makes rows of length %" PRIu64
                       ", but pad_to_bucket_boundary pads the last bucket to %" PRIu32
                       "; add the boundary %" PRIu64 ", or lower truncate",
                       measured->text, measured->truncate, grouping->length_max,
                       measured->truncate + 1);
    size_t count;
    const struct hr_spec *specs = hr_schema_specs(schema, &count);
    for (const struct hr_spec *spec = specs; measured->truncate && spec < specs + count; spec++) {
        if (is_twin(spec, measured) && (!spec->truncate || spec->truncate > grouping->length_max))
            return hr_fail(error, HR_INVALID,
                           "pad_to_bucket_boundary pads '%s' to the bucket of '%s'; give both the "
                           "same truncate",
                           spec->text, measured->text);
    }
    return HR_OK;
}

enum hr_status hr_grouping_check_room(const struct hr_grouping *grouping,
                                      const struct hr_schema *schema, struct hr_error *error)
{
    if (grouping->unit != HR_LENGTH_COUNT)
        return HR_OK;
    if (grouping->kind == HR_GROUPING_BUDGET)
        return check_budget(grouping, hr_schema_measured(schema), error);
    return grouping->pads_to_boundary ? check_boundaries(grouping, schema, error) : HR_OK;
}

struct hr_packing hr_packing_make(const struct hr_options *options)
{
    return (struct hr_packing){
        .length = (uint32_t)options->pack_length,
        .is_best_fit = options->pack == HR_GROUPING_BEST_FIT,
        .ends_documents = options->end_of_document != HR_COORDINATE_UNSET,
        .end_of_document = (int64_t)options->end_of_document,
        .names = {[HR_SEGMENT_IDS] = options->segment_ids,
                  [HR_POSITION_IDS] = options->position_ids,
                  [HR_CU_SEQLENS] = options->cu_seqlens,
                  [HR_MAX_SEQLEN] = options->cu_seqlens ? "max_seqlen" : NULL},
    };
}

void hr_grouping_blame_length(const struct hr_grouping *grouping, const struct hr_spec *measured,
                              const struct hr_packing *packing, uint32_t length,
                              struct hr_error *error)
{
    static const char *const limits[][2] = {
        [HR_GROUPING_SPLIT] = {"a record can have", "cut the record up"},
        [HR_GROUPING_BEST_FIT] = {"pack_length is", "use pack=split"},
        [HR_GROUPING_BUCKETS] = {"pad_to_bucket_boundary pads the last bucket to",
                                 "add a boundary"},
        [HR_GROUPING_BUDGET] = {"token_budget is", "raise the budget"},
    };
    const char *const *limit = limits[grouping->kind];
    uint32_t most = grouping->length_max >> grouping->fraction_bits;
    hr_blame_feature(error, measured);
    if (grouping->unit == HR_LENGTH_NUMBER && length == HR_LENGTH_MAX) {
        hr_error_append(error, "is the length_feature, but holds no number from 0 to %" PRIu32 "; ",
                        most);
        hr_error_append(error, "on_error=skip leaves such records out");
        return;
    }
    hr_error_append(error, "has length %.10g%s%s, but %s %" PRIu32 "; %s",
                    length / (double)((uint64_t)1 << grouping->fraction_bits),
                    grouping->unit == HR_LENGTH_BYTES ? " in bytes" : "",
                    packing->ends_documents ? " with end_of_document" : "", limit[0], most,
                    limit[1]);
    if (grouping->unit != HR_LENGTH_COUNT) {
        hr_error_append(error, ", or leave such records out with on_error=skip");
        return;
    }
    /* A budget counts the padding, so a row must be cut to a length that is still within it. */
    uint64_t kept = most - packing->ends_documents;
    if (grouping->kind == HR_GROUPING_BUDGET && measured->multiple)
        kept -= kept % measured->multiple;
    if (grouping->kind == HR_GROUPING_BUDGET && (measured->pad_to || !kept))
        hr_error_append(error, ", or lower %s in '%s'", measured->pad_to ? "pad_to" : "multiple",
                        measured->text);
    else if (kept)
        hr_error_append(error, ", or %s truncate=%" PRIu64 " %s '%s'%s",
                        measured->truncate ? "set" : "add", kept, measured->truncate ? "in" : "to",
                        measured->text,
                        hr_groups_rows(grouping) ? " and to each sequence packed beside it" : "");
}
