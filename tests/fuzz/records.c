/*
 * What is inside records: Examples, samples, arrays, images and tokens. An input is a byte for
 * their kind, a part with options, and a part for each record. Every kernel must build the same
 * batch, and the survey and the length meter must agree with the builder.
 */
#include "engine/options/options.h"
#include "io/format/format.h"
#include "ops/build/builder.h"
#include "ops/fields/example/encode.h"
#include "ops/fields/json/keys.h"
#include "ops/prepare/prepare.h"
#include "ops/survey/survey.h"
#include "tests/fuzz/fuzz.h"

enum { RECORDS_MAX = 8, PIECES_MAX = 64, SUGGESTIONS_MAX = 4, PACK_LENGTH_MAX = 4096 };

struct records {
    struct hr_record items[RECORDS_MAX];
    size_t count;
};

struct outcome {
    enum hr_status status;
    uint64_t bad_rows; /* A bit for each. */
    uint64_t digest;
};

/* Only what the format has checked ever passes for a sample. */
static void add_samples(struct records *records, const uint8_t *data, size_t size)
{
    struct hr_view view = {data, size, .ends = true, .is_bounded = true};
    struct hr_record sample;
    while (records->count < RECORDS_MAX &&
           hr_format_tar.take(&view, HR_CPU_PORTABLE, size, &sample, 1)) {
        sample.data =
            copy_bytes((struct hr_bytes){sample.data, sample.size}, HR_RECORD_SLACK_BYTES);
        records->items[records->count++] = sample;
    }
}

static void add_record(struct records *records, struct hr_bytes part, uint8_t kind)
{
    uint8_t *data = copy_bytes(part, HR_RECORD_SLACK_BYTES);
    mend_checksums(data, part.size);
    if (kind == HR_RECORD_SAMPLE) {
        add_samples(records, data, part.size);
        free(data);
        return;
    }
    if (kind > HR_RECORD_SAMPLE) {
        enum hr_type type = HR_INT8 + (kind - HR_RECORD_SAMPLE - 1) % HR_UINT64;
        kind = HR_RECORD_TOKENS + type;
        part.size -= part.size % hr_type_size(type);
    }
    records->items[records->count++] = (struct hr_record){data, part.size, kind};
}

static bool note_bad_row(void *context, size_t row, struct hr_error *error)
{
    require(*error->message && row < PIECES_MAX);
    ((struct outcome *)context)->bad_rows |= (uint64_t)1 << row;
    cause = *error;
    return true;
}

static struct outcome build(const struct hr_schema *schema, const struct hr_record *records,
                            size_t count, const struct hr_packed_rows *packed,
                            enum hr_cpu_level level)
{
    struct outcome outcome = {0};
    struct hr_build_hooks hooks = {.context = &outcome, .bad_row = note_bad_row, .packed = packed};
    struct hr_memory *memory;
    struct hr_builder *builder;
    struct hr_built built;
    fresh_memory_byte = (uint8_t)(0x55 * level);
    require(setenv("HEADRACE_CPU", hr_cpu_level_name(level), 1) == 0);
    require_ok(hr_memory_create(HR_MIB, false, &memory, &cause));
    require_ok(hr_builder_create(schema, memory, &builder, &cause));
    outcome.status = hr_builder_build(builder, records, count, HR_NEED_NOW, &hooks, &built, &cause);
    if (outcome.status == HR_OK) {
        outcome.digest = digest_columns(0, built.columns, built.column_count);
        for (size_t i = 0; i < HR_BUILT_BUFFERS_MAX; i++)
            hr_buffer_release(built.buffers[i]);
        hr_arena_release(&built.strings);
    }
    require(hr_memory_usage(memory).used_bytes == 0);
    hr_builder_destroy(builder);
    hr_memory_close(memory);
    return outcome;
}

static struct outcome build_every_way(const struct hr_schema *schema,
                                      const struct hr_record *records, size_t count,
                                      const struct hr_packed_rows *packed)
{
    struct outcome first = build(schema, records, count, packed, HR_CPU_PORTABLE);
    for (enum hr_cpu_level level = HR_CPU_AVX2; level <= HR_CPU_AVX512; level++) {
        struct outcome other = build(schema, records, count, packed, level);
        if (first.status == HR_LIMIT || other.status == HR_LIMIT)
            break;
        require(other.status == first.status && other.bad_rows == first.bad_rows);
        require(other.digest == first.digest);
    }
    return first;
}

static void pack(const struct hr_schema *schema, const struct hr_grouping *grouping,
                 const struct records *records, const uint32_t *lengths)
{
    struct hr_grouping_room room = hr_grouping_room(grouping, lengths, (uint32_t)records->count);
    if (room.pieces > PIECES_MAX || grouping->capacity > PACK_LENGTH_MAX)
        return;
    struct hr_piece pieces[PIECES_MAX];
    struct hr_group rows[PIECES_MAX];
    uint32_t order[PIECES_MAX];
    struct hr_groups groups = {.pieces = pieces, .groups = rows, .order = order};
    uint32_t *scratch = calloc(room.scratch_words + 1, sizeof *scratch);
    hr_group(grouping, lengths, (uint32_t)records->count, (struct hr_layers){0}, 0, scratch,
             &groups);
    free(scratch);

    struct hr_record listed[PIECES_MAX];
    struct hr_extract extracts[PIECES_MAX];
    size_t count = 0;
    for (uint64_t row = 0; row < groups.kept; row++) {
        struct hr_group group = rows[order[row]];
        uint64_t at = row * grouping->capacity;
        for (uint32_t i = 0; i < group.piece_count; i++, count++) {
            struct hr_piece piece = pieces[group.first_piece + i];
            bool fits = lengths[piece.record] <= grouping->length_max;
            listed[count] = fits ? records->items[piece.record] : (struct hr_record){0};
            extracts[count] =
                (struct hr_extract){.at = at, .first = piece.first, .count = piece.count};
            at += piece.count;
        }
        require(at <= (row + 1) * grouping->capacity);
    }
    struct hr_packed_rows packed = {extracts, groups.kept + 1, groups.kept};
    build_every_way(schema, listed, count, &packed);
}

/* A bit for each line that is no JSON object. */
static uint64_t lines_without_fields(const struct records *records)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < records->count; i++) {
        struct hr_record record = records->items[i];
        if (record.kind == HR_RECORD_LINE &&
            !hr_json_is_object((struct hr_bytes){record.data, record.size}))
            rows |= (uint64_t)1 << i;
    }
    return rows;
}

static void read_as_asked(const struct hr_options *options, const struct records *records)
{
    struct hr_grouping grouping;
    struct hr_schema *schema = make_schema(options, &grouping);
    if (!schema)
        return;
    uint32_t lengths[RECORDS_MAX] = {0};
    if (grouping.kind != HR_GROUPING_NONE) {
        struct hr_preparation preparation = {.schema = schema, .grouping = &grouping};
        struct hr_preparer *preparer = hr_preparer_create(&preparation, 0);
        struct records own = *records;
        struct hr_prepared prepared = {.records = own.items,
                                       .count = own.count,
                                       .arena = &(struct hr_arena){0},
                                       .lengths = lengths};
        require_ok(hr_prepare(preparer, &prepared, NULL));
        hr_preparer_destroy(preparer);
    }
    if (hr_groups_rows(&grouping)) {
        pack(schema, &grouping, records, lengths);
    } else {
        struct outcome outcome = build_every_way(schema, records->items, records->count, NULL);
        /* Plain text has no field to measure, though beside "line" it may take a default. */
        uint64_t unmeasured = outcome.bad_rows | lines_without_fields(records);
        for (size_t i = 0; outcome.status == HR_OK && i < records->count; i++)
            require(lengths[i] != HR_NO_LENGTH || unmeasured >> i & 1);
    }
    hr_schema_release(schema);
}

static void read_as_suggested(const struct records *records)
{
    struct hr_survey *survey = hr_survey_create(NULL);
    struct hr_report report = {0};
    for (size_t i = 0; i < records->count; i++)
        require_ok(hr_survey_add(survey, records->items[i], &cause));
    require_ok(hr_survey_finish(survey, &report, &cause));
    for (size_t i = 0; i < hr_min(report.feature_count, SUGGESTIONS_MAX); i++) {
        struct hr_schema_config config = {&report.features[i]->suggestion, 1, .rows = -1};
        struct hr_schema *schema;
        if (!*config.features)
            continue;
        require_ok(hr_schema_create(&config, &schema, &cause));
        struct outcome outcome = build(schema, records->items, records->count, NULL, HR_CPU_AVX2);
        require(outcome.status == HR_LIMIT ||
                (outcome.status == HR_OK && outcome.bad_rows == lines_without_fields(records)));
        hr_schema_release(schema);
    }
    hr_survey_destroy(survey);
}

static uint64_t digest_features(const struct hr_feature *features, size_t count)
{
    uint64_t sum = 0;
    for (const struct hr_feature *feature = features; count--; feature++) {
        uint64_t digest = hr_derive_bytes(feature->is_list, feature->name.data, feature->name.size);
        for (size_t i = 0; i < feature->count; i++)
            digest = digest_columns(digest, &(struct hr_column){.values = feature->values[i]}, 1);
        sum += digest;
    }
    return sum;
}

/* The public decoders take any bytes, and promise no slack. */
static void decode_whole(struct hr_bytes part)
{
    uint8_t *data = copy_bytes(part, 0);
    struct hr_feature *features, *again;
    size_t count, count_again;
    if (accepted(hr_sample_decode(data, part.size, &features, &count, &cause))) {
        (void)digest_features(features, count);
        hr_features_free(features);
    }
    if (accepted(hr_example_decode(data, part.size, &features, &count, &cause))) {
        struct hr_encoded encoded;
        if (accepted(hr_example_encode(features, count, &encoded, &cause))) {
            require_ok(hr_example_decode(encoded.record.data, encoded.record.size, &again,
                                         &count_again, &cause));
            require(digest_features(again, count_again) == digest_features(features, count));
            hr_features_free(again);
            free(encoded.allocation);
        }
        hr_features_free(features);
    }
    free(data);
}

void fuzz_records(struct hr_bytes input)
{
    uint8_t kind = take_byte(&input);
    struct hr_options *options = parse_options(take_part(&input), 0);
    struct records records = {0};
    while (input.size && records.count < RECORDS_MAX) {
        struct hr_bytes part = take_part(&input);
        decode_whole(part);
        add_record(&records, part, kind);
    }
    if (records.count) {
        read_as_asked(options, &records);
        read_as_suggested(&records);
    }
    for (size_t i = 0; i < records.count; i++)
        free((void *)records.items[i].data);
    hr_options_destroy(options);
}
