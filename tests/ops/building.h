/*
 * Records from short texts, and batches as short texts, for the builder's suites.
 *
 * A record is entries with spaces between them: "a=i1,2 b=f0.5 c=bcat,dog d= s[=i1|i2,3". The
 * letter is the kind, '[' marks a feature list and '|' ends a step. "!0a00" is bytes in hex.
 */
#ifndef HR_TESTS_BUILDING_H
#define HR_TESTS_BUILDING_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "base/tar.h"
#include "ops/build/builder.h"
#include "ops/tensor/convert.h"
#include "tests/support/suite.h"

/* Check's assertions cost a system call each, even when they hold. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s", #condition);                                                        \
    } while (0)

enum { ROWS_MAX = 16, FEATURES_MAX = 16 };

/* Bytes or text that grow as they are printed to. */
struct text {
    FILE *file;
    char *data;
    size_t size;
};

static inline FILE *text_open(struct text *text)
{
    text->file = open_memstream(&text->data, &text->size);
    require(text->file);
    return text->file;
}

static inline char *text_close(struct text *text)
{
    require(fclose(text->file) == 0);
    return text->data;
}

static inline bool one_in(struct hr_random *random, uint64_t chances)
{
    return random && hr_random_below(random, chances) == 0;
}

/* In all that follows, a random source asks for unusual but valid spellings. */
static inline void put_varint(FILE *out, uint64_t value, struct hr_random *odd)
{
    bool padded = value < 128 && one_in(odd, 8);
    for (; value >= 128; value >>= 7)
        fputc((int)(value & 127) | 128, out);
    fputc((int)value | (padded ? 128 : 0), out);
    if (padded)
        fputc(0, out);
}

static inline void put_unknown(FILE *out, struct hr_random *odd)
{
    if (one_in(odd, 8))
        fputs(one_in(odd, 2) ? "\x78\x05" : "\x7b\x0a\x01z\x7c", out);
}

/* Close the body and write it as a field. */
static inline void put_field(FILE *out, int number, struct text *body, struct hr_random *odd)
{
    text_close(body);
    fputc(number << 3 | 2, out);
    put_varint(out, body->size, odd);
    fwrite(body->data, 1, body->size, out);
    free(body->data);
}

static inline void put_string(FILE *out, const char *string, struct hr_random *odd)
{
    struct text body;
    text_open(&body);
    for (; *string; string++) {
        if (*string == '%') {
            fputc((int)strtoul((const char[]){string[1], string[2], '\0'}, NULL, 16), body.file);
            string += 2;
        } else {
            fputc(*string, body.file);
        }
    }
    put_field(out, 1, &body, odd);
}

static inline void put_number(FILE *out, char kind, const char *number, struct hr_random *odd)
{
    if (kind == 'i')
        put_varint(out, (uint64_t)strtoll(number, NULL, 10), odd);
    else
        fwrite(&(float){strtof(number, NULL)}, sizeof(float), 1, out);
}

static inline void put_values(FILE *out, char kind, char *values, struct hr_random *odd)
{
    while (values) {
        put_unknown(out, odd);
        if (kind == 'b') {
            put_string(out, strsep(&values, ","), odd);
        } else if (one_in(odd, 3)) {
            fputc(kind == 'i' ? 0x08 : 0x0d, out);
            put_number(out, kind, strsep(&values, ","), odd);
        } else {
            struct text run;
            text_open(&run);
            do
                put_number(run.file, kind, strsep(&values, ","), odd);
            while (values && !one_in(odd, 4));
            put_field(out, 1, &run, odd);
        }
    }
}

static inline void put_feature(FILE *out, int number, char *text, struct hr_random *odd)
{
    struct text feature, list;
    put_unknown(text_open(&feature), odd);
    if (*text) {
        if (one_in(odd, 8))
            fputs(*text == 'b' ? "\x1a\x02\x08\x09" : "\x0a\x03\x0a\x01z", feature.file);
        put_values(text_open(&list), *text, text[1] ? text + 1 : NULL, odd);
        put_field(feature.file, *text == 'b' ? 1 : *text == 'f' ? 2 : 3, &list, odd);
    }
    put_field(out, number, &feature, odd);
}

static inline void put_entry(FILE *out, const char *key, char *value, bool is_list,
                             struct hr_random *odd)
{
    struct text entry, steps;
    put_unknown(text_open(&entry), odd);
    bool key_last = one_in(odd, 6);
    if (!key_last)
        put_string(entry.file, key, odd);
    if (is_list) {
        text_open(&steps);
        for (value = *value ? value : NULL; value;)
            put_feature(steps.file, 1, strsep(&value, "|"), odd);
        put_field(entry.file, 2, &steps, odd);
    } else {
        put_feature(entry.file, 2, value, odd);
    }
    if (key_last)
        put_string(entry.file, key, odd);
    put_field(out, 1, &entry, odd);
}

static inline void put_example(FILE *out, char *text, struct hr_random *odd)
{
    struct text maps[2];
    text_open(&maps[0]);
    text_open(&maps[1]);
    bool has_lists = false;
    for (char *value; (value = strsep(&text, " ")) && *value;) {
        char *key = strsep(&value, "=");
        char *bracket = strchr(key, '[');
        if (bracket)
            *bracket = '\0';
        has_lists |= bracket != NULL;
        put_entry(maps[bracket != NULL].file, key, value, bracket != NULL, odd);
    }
    put_field(out, 1, &maps[0], odd);
    if (has_lists)
        put_field(out, 2, &maps[1], odd);
    else
        free(text_close(&maps[1]));
}

/* A copy with exactly the slack that a record is promised, so that a sanitizer sees the rest. */
static inline struct hr_record copy_record(const void *bytes, size_t size, int slack_byte)
{
    uint8_t *data = malloc(size + HR_RECORD_SLACK_BYTES);
    require(data && bytes);
    memset(mempcpy(data, bytes, size), slack_byte, HR_RECORD_SLACK_BYTES);
    return (struct hr_record){.data = data, .size = size};
}

/* NULL makes a record that stands for none. */
static inline struct hr_record make_record(const char *description, struct hr_random *odd)
{
    if (!description)
        return (struct hr_record){0};
    struct text bytes;
    char *copy = strdup(description);
    require(copy);
    text_open(&bytes);
    if (*copy != '!')
        put_example(bytes.file, copy, odd);
    for (const char *at = description + 1; *description == '!' && *at; at += 2)
        fputc((int)strtoul((const char[]){at[0], at[1], '\0'}, NULL, 16), bytes.file);
    text_close(&bytes);
    struct hr_record record = copy_record(bytes.data, bytes.size, 1);
    free(bytes.data);
    free(copy);
    return record;
}

static inline struct hr_record record_of(unsigned kind, const void *bytes, size_t size)
{
    struct hr_record record = copy_record(bytes, size, 1);
    record.kind = kind;
    return record;
}

/* One member, whose checksum the builder does not look at. */
static inline struct hr_record sample_of(const char *name, const void *data, size_t size)
{
    char blocks[2 * HR_TAR_BLOCK_BYTES] = {0};
    (void)sprintf(blocks, "%s", name);
    (void)sprintf(blocks + 124, "%011zo", size);
    memcpy(blocks + HR_TAR_BLOCK_BYTES, data, size);
    return record_of(HR_RECORD_SAMPLE, blocks, sizeof blocks);
}

static inline void free_records(struct hr_record *records, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free((void *)records[i].data);
}

static inline void show_item(FILE *out, enum hr_type type, const void *item)
{
    int64_t integer;
    double real;
    if (type == HR_BYTES) {
        const struct hr_bytes *string = item;
        fputs(" '", out);
        for (size_t i = 0; i < string->size; i++)
            fprintf(out, string->data[i] < ' ' ? "%%%02x" : "%c", string->data[i]);
        fputs("'", out);
    } else if (hr_type_is_float(type)) {
        require(hr_convert(type, item, 1, HR_FLOAT64, &real) == 1);
        fprintf(out, " %.9g", real);
    } else {
        require(hr_convert(type, item, 1, HR_INT64, &integer) == 1);
        fprintf(out, " %" PRId64, integer);
    }
}

static inline void show_tensor(FILE *out, const struct hr_tensor *tensor)
{
    int64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        fprintf(out, "%c%" PRId64, axis ? ',' : '[', tensor->shape[axis]);
        count *= tensor->shape[axis];
    }
    fputs("]", out);
    require((uintptr_t)tensor->data % 256 == 0);
    for (int64_t i = 0; tensor->data && i < count; i++)
        show_item(out, tensor->type, (uint8_t *)tensor->data + i * hr_type_size(tensor->type));
}

/* As "a[2] 1 2; b[3] 0 1 1 / [1] 7", where offsets come before a ragged column's values. */
static inline void show_columns(FILE *out, const struct hr_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%s", i ? "; " : "", columns[i].name);
        for (uint32_t level = 0; level < columns[i].ragged_rank; level++) {
            show_tensor(out, &columns[i].offsets[level]);
            fputs(" / ", out);
        }
        show_tensor(out, &columns[i].values);
    }
}

struct rig {
    struct hr_schema *schema;
    struct hr_memory *memory;
    struct hr_builder *builder;
};

/* features has spaces between them. */
static inline struct rig rig_open(const char *features, bool valid_column, uint64_t limit_bytes)
{
    const char *texts[FEATURES_MAX];
    struct hr_schema_config config = {.features = texts, .rows = -1, .valid_column = valid_column};
    char *copy = strdup(features);
    require(copy);
    for (char *rest = copy; rest && *rest;)
        texts[config.feature_count++] = strsep(&rest, " ");
    struct rig rig;
    assert_ok(hr_schema_create(&config, &rig.schema, &error));
    assert_ok(hr_memory_create(limit_bytes, false, &rig.memory, &error));
    assert_ok(hr_builder_create(rig.schema, rig.memory, &rig.builder, &error));
    free(copy);
    return rig;
}

static inline void rig_close(struct rig *rig)
{
    ck_assert_uint_eq(hr_memory_usage(rig->memory).used_bytes, 0);
    hr_builder_destroy(rig->builder);
    hr_memory_close(rig->memory);
    hr_schema_release(rig->schema);
}

/* Spoil the buffers first, so that a later batch shows any byte that it fails to write. */
static inline void release_built(const struct hr_built *built)
{
    for (size_t i = 0; i < HR_BUILT_BUFFERS_MAX; i++) {
        if (built->buffers[i])
            memset(built->buffers[i]->data, 0x5a, built->buffers[i]->size);
        hr_buffer_release(built->buffers[i]);
    }
    struct hr_arena strings = built->strings;
    hr_arena_release(&strings);
}

static inline bool show_bad_row(void *out, size_t row, struct hr_error *cause)
{
    require(cause->status == HR_MISMATCH);
    fprintf(out, "row %zu: %s\n", row, cause->message);
    return true;
}

/* A line for each bad row, which is skipped, and then the columns. The caller frees it. */
static inline char *show_batch(const struct rig *rig, const struct hr_record *records, size_t count)
{
    struct text shown;
    struct hr_build_hooks hooks = {.context = text_open(&shown), .bad_row = show_bad_row};
    struct hr_built built;
    assert_ok(hr_builder_build(rig->builder, records, count, HR_NEED_NOW, &hooks, &built, &error));
    show_columns(shown.file, built.columns, built.column_count);
    release_built(&built);
    return text_close(&shown);
}

#endif
