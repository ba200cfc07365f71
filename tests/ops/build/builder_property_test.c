/* Random batches against a reference that works item by item, and damaged records. */
#include "tests/ops/building.h"

enum { STEPS_MAX = 4, ABSENT = -1, PAD = -7 };

struct row {
    int steps;
    int lengths[STEPS_MAX];
};

/* A random feature, and the rows of one batch of it. */
struct model {
    uint64_t key;
    bool is_list, left, ragged, narrow;
    int outer, inner, truncate, multiple;
    int row_count;
    struct row rows[ROWS_MAX];
};

static int below(struct hr_random *random, int bound)
{
    return (int)hr_random_below(random, (uint64_t)bound);
}

/* Of every width that the type allows, and of both signs. */
static int64_t stored_value(const struct model *model, int row, int step, int index)
{
    uint64_t bits = hr_derive(hr_derive(model->key, (uint64_t)row * STEPS_MAX + step), index);
    return (int64_t)bits >> (model->narrow ? 32 + bits % 32 : bits % 64);
}

static void draw_rows(struct model *model, struct hr_random *random)
{
    model->key = hr_random_bits(random);
    model->row_count = 1 + below(random, 5);
    int longest = one_in(random, 10) ? 400 : 6;
    for (int i = 0; i < model->row_count; i++) {
        struct row *row = &model->rows[i];
        *row = (struct row){.steps = model->is_list ? below(random, STEPS_MAX + 1) : 1};
        for (int step = 0; step < row->steps; step++)
            row->lengths[step] = below(random, longest);
    }
}

static char *feature_text(const struct model *model)
{
    struct text text;
    fprintf(text_open(&text), "x:%s[%s%d,-1,%d],lengths=n%s", model->narrow ? "int32" : "int64",
            model->is_list ? "-1," : "", model->outer, model->inner, model->is_list ? ",list" : "");
    if (model->truncate)
        fprintf(text.file, ",truncate=%d", model->truncate);
    if (model->ragged)
        fputs(",ragged", text.file);
    else
        fprintf(text.file, ",pad=%d,pad_side=%s,multiple=%d,mask=m", PAD,
                model->left ? "left" : "right", model->multiple);
    return text_close(&text);
}

static struct hr_record row_record(const struct model *model, int row, struct hr_random *odd)
{
    struct text text;
    fputs(model->is_list ? "other=f1 x[=" : "x=bsuperseded other=f1 x=", text_open(&text));
    for (int step = 0; step < model->rows[row].steps; step++) {
        fputs(step ? "|i" : "i", text.file);
        for (int i = 0; i < model->outer * model->rows[row].lengths[step] * model->inner; i++)
            fprintf(text.file, "%s%" PRId64, i ? "," : "", stored_value(model, row, step, i));
    }
    struct hr_record record = make_record(text_close(&text), odd);
    free(text.data);
    return record;
}

static int cut(const struct model *model, int size, bool applies)
{
    return applies && model->truncate && size > model->truncate ? model->truncate : size;
}

static int kept_steps(const struct model *model, int row)
{
    return cut(model, model->rows[row].steps, model->is_list);
}

static int kept_length(const struct model *model, int row, int step)
{
    return cut(model, model->rows[row].lengths[step], !model->is_list);
}

/* The stored index that an index along a padded axis shows, or ABSENT. */
static int unpad(const struct model *model, int padded_at, int size, int padded_size)
{
    padded_at -= model->left ? padded_size - size : 0;
    return padded_at >= 0 && padded_at < size ? padded_at : ABSENT;
}

static int64_t item_at(const struct hr_tensor *tensor, int64_t index)
{
    return tensor->type == HR_INT32 ? ((int32_t *)tensor->data)[index]
                                    : ((int64_t *)tensor->data)[index];
}

static void check_position(const struct model *model, const struct hr_tensor *values,
                           int64_t padded_at, int row, int step, int part, int position)
{
    for (int i = 0; i < model->inner; i++) {
        int64_t expected = PAD;
        if (position != ABSENT) {
            int index = (part * model->rows[row].lengths[step] + position) * model->inner + i;
            expected = stored_value(model, row, step, index);
        }
        require(item_at(values, padded_at * model->inner + i) == expected);
    }
}

static void check_padded(const struct model *model, const struct hr_column *columns)
{
    int steps = 0;
    int length = 0;
    for (int row = 0; row < model->row_count; row++) {
        steps = (int)hr_max(steps, kept_steps(model, row));
        for (int step = 0; step < kept_steps(model, row); step++)
            length = (int)hr_max(length, kept_length(model, row, step));
    }
    int *rounded = model->is_list ? &steps : &length;
    *rounded = (int)hr_round_up(*rounded, model->multiple);
    const struct hr_tensor *values = &columns[0].values;
    require(values->shape[values->rank - 2] == length);
    require(!model->is_list || values->shape[1] == steps);
    for (int padded_at = 0; padded_at < model->row_count * steps * model->outer * length;
         padded_at++) {
        int row = padded_at / length / model->outer / steps;
        int step =
            unpad(model, padded_at / length / model->outer % steps, kept_steps(model, row), steps);
        int position = step == ABSENT ? ABSENT
                                      : unpad(model, padded_at % length,
                                              kept_length(model, row, step), length);
        check_position(model, values, padded_at, row, step, padded_at / length % model->outer,
                       position);
        require(((uint8_t *)columns[2].values.data)[padded_at] == (position != ABSENT));
    }
}

static void check_ragged(const struct model *model, const struct hr_column *column)
{
    require(column->ragged_rank == 2U + model->is_list);
    const struct hr_tensor *parts = &column->offsets[model->is_list];
    int64_t padded_at = 0;
    int64_t steps = 0;
    for (int row = 0; row < model->row_count; row++) {
        for (int step = 0; step < kept_steps(model, row); step++, steps++) {
            for (int part = 0; part < model->outer; part++) {
                require(item_at(parts + 1, item_at(parts, steps) + part) == padded_at);
                for (int position = 0; position < kept_length(model, row, step); position++)
                    check_position(model, &column->values, padded_at++, row, step, part, position);
            }
        }
        require(!model->is_list || item_at(column->offsets, row + 1) == steps);
    }
    require(parts->shape[0] == steps + 1 && parts[1].shape[0] == steps * model->outer + 1);
    require(item_at(parts + 1, steps * model->outer) == padded_at &&
            column->values.shape[0] == padded_at);
}

static void check_batch(const struct rig *rig, const struct model *model, struct hr_random *random)
{
    struct hr_record records[ROWS_MAX];
    for (int row = 0; row < model->row_count; row++)
        records[row] = row_record(model, row, one_in(random, 2) ? random : NULL);
    struct hr_built built;
    assert_ok(hr_builder_build(rig->builder, records, model->row_count, HR_NEED_NOW, NULL, &built,
                               &error));
    if (model->ragged)
        check_ragged(model, built.columns);
    else
        check_padded(model, built.columns);
    for (int row = 0; row < model->row_count; row++)
        require(item_at(&built.columns[1].values, row) ==
                (model->is_list ? kept_steps(model, row) : kept_length(model, row, 0)));
    release_built(&built);
    free_records(records, model->row_count);
}

START_TEST(variable_columns_match_the_reference)
{
    struct hr_random random = {_i};
    for (int trial = 0; trial < 20; trial++) {
        struct model model = {
            .is_list = _i & 1, .left = _i & 2, .ragged = _i & 4, .narrow = _i & 8};
        model.outer = 1 + below(&random, 2);
        model.inner = 1 + below(&random, 2);
        model.truncate = one_in(&random, 2) ? 1 + below(&random, 4) : 0;
        model.multiple = 1 + below(&random, 3);
        char *text = feature_text(&model);
        struct rig rig = rig_open(text, false, 64 * HR_MIB);
        for (int batch = 0; batch < 5; batch++) {
            draw_rows(&model, &random);
            check_batch(&rig, &model, &random);
        }
        rig_close(&rig);
        free(text);
    }
}
END_TEST

START_TEST(scalars_of_every_width_are_found_under_keys_of_every_size)
{
    if (_i)
        setenv("HEADRACE_CPU", "portable", 1);
    for (int key_size = 1; key_size < 130; key_size++) {
        char text[512];
        (void)snprintf(text, sizeof text, "%0*d:int64", key_size, 0);
        struct rig rig = rig_open(text, false, HR_MIB);
        for (int bits = 0; bits <= 64; bits++) {
            int64_t value = bits ? (int64_t)((hr_scramble(bits) | 1ULL << 63) >> (64 - bits)) : 0;
            /* The later key differs in one byte, which moves with the value. */
            int size = snprintf(text, sizeof text, "%0*d=i%" PRId64 " ", key_size, 0, value);
            (void)snprintf(text + size, sizeof text - size, "%0*d=i5", key_size, 0);
            text[size + bits % key_size] = '1';
            struct hr_record record = make_record(text, NULL);
            struct hr_built built;
            require(hr_builder_build(rig.builder, &record, 1, HR_NEED_NOW, NULL, &built, NULL) ==
                    0);
            require(item_at(&built.columns->values, 0) == value);
            release_built(&built);
            free_records(&record, 1);
        }
        rig_close(&rig);
    }
}
END_TEST

static const char mixed_features[] =
    "a:int64 long_key_name:int16,default=3,present=p f:float32 t:bytes,default=none "
    "v:int64[-1],lengths=n w:int32[-1],truncate=2 r:uint16[-1],raw=uint16,ragged "
    "s:bytes[-1,-1],list,ragged";

static const char *const mixed_records[] = {
    "a=i300 long_key_name=i-2 u=i1 uu=f2 uuu=bx f=f1.5 t=bhello v=i1,200,-3 w=i4,5,600 r=babcd",
    "u=i1 uu=i2 t=bx w=i1 f=f2 a=i-1 a=i70000 v=i1,2,3,4,5,6,7,8,9,10,11,12,13,14,-1",
    "a=i1 f=f3 s[=bx,yz|b|bw v=i7"};

static struct hr_record damaged_record(struct hr_random *random)
{
    const char *text = mixed_records[below(random, HR_COUNT_OF(mixed_records))];
    struct hr_record sound = make_record(text, one_in(random, 4) ? random : NULL);
    uint8_t *bytes = (uint8_t *)sound.data;
    require(bytes);
    for (int flips = below(random, 3); flips > 0; flips--)
        bytes[hr_random_below(random, sound.size)] ^=
            one_in(random, 2) ? 1 << below(random, 8) : below(random, 256);
    size_t size = one_in(random, 8) ? hr_random_below(random, sound.size) : sound.size;
    if (size < sound.size && size >= 2 && size < 130)
        bytes[1] = (uint8_t)(size - 2);
    struct hr_record record = copy_record(bytes, size, below(random, 256));
    free(bytes);
    return record;
}

/* An unknown field in front changes no meaning, but keeps a record off every shortcut. */
static struct hr_record behind_unknown_field(struct hr_record record)
{
    uint8_t bytes[1024] = {0x78, 0x00};
    require(record.size + 2 <= sizeof bytes);
    memcpy(bytes + 2, record.data, record.size);
    return copy_record(bytes, record.size + 2, 0);
}

START_TEST(shortcuts_and_processors_agree_on_damaged_records)
{
    struct rig quick = rig_open(mixed_features, true, 16 * HR_MIB);
    setenv("HEADRACE_CPU", "portable", 1);
    struct rig general = rig_open(mixed_features, true, 16 * HR_MIB);
    struct hr_random random = {_i};
    size_t with_bad_rows = 0;
    for (int batch = 0; batch < 1500; batch++) {
        struct hr_record records[4], disguised[4];
        for (size_t row = 0; row < HR_COUNT_OF(records); row++) {
            records[row] = damaged_record(&random);
            disguised[row] = behind_unknown_field(records[row]);
        }
        char *shown = show_batch(&quick, records, HR_COUNT_OF(records));
        char *expected = show_batch(&general, disguised, HR_COUNT_OF(records));
        ck_assert_str_eq(shown, expected);
        with_bad_rows += strncmp(shown, "row ", 4) == 0;
        free(shown);
        free(expected);
        free_records(records, HR_COUNT_OF(records));
        free_records(disguised, HR_COUNT_OF(records));
    }
    ck_assert(with_bad_rows > 0 && with_bad_rows < 1500);
    rig_close(&quick);
    rig_close(&general);
}
END_TEST

/* A record of every kind of feature. Some are missing, too long, or hold what does not fit. */
static struct hr_record draw_mixed_record(struct hr_random *random)
{
    static const struct {
        const char *start;
        int least, most;
    } entries[] = {{"n=i", 1, 1}, {"v=i", 3, 3}, {"f=f", 2, 2}, {"a=i", 0, 90}, {"b=f", 0, 9}};
    if (one_in(random, 10))
        return (struct hr_record){0};
    struct text text;
    text_open(&text);
    for (size_t i = 0; i < HR_COUNT_OF(entries); i++) {
        if (one_in(random, 25))
            continue;
        int spread = below(random, entries[i].most - entries[i].least + 1);
        int count = entries[i].least + below(random, spread + 1) + one_in(random, 25);
        fputs(entries[i].start, text.file);
        for (int k = 0; k < count; k++)
            fprintf(text.file, k ? ",%d" : "%d", one_in(random, 300) ? 300 : below(random, 100));
        fputc(' ', text.file);
    }
    struct hr_record record = make_record(text_close(&text), one_in(random, 4) ? random : NULL);
    free(text.data);
    return record;
}

/* With one ragged feature more, every row is scanned in order before any is padded. */
START_TEST(scanning_short_rows_late_changes_nothing)
{
    static const char *const features[] = {
        "n:int64 v:int64[3] f:float32[2],default=1,present=p a:int8[-1],mask=m",
        "a:int64[-1],multiple=8,lengths=l v:int64[3],default=7 n:int8",
        "v:int64[3] a:int64[-1],pad_to=40,pad=-1,pad_side=left n:int64,default=5",
        "v:int64[3] a:int8[-1],truncate=6 b:float32[-1],default=[1,2,3,4,5,6,7,8,9,10,11,12]"};
    char in_order[200];
    (void)snprintf(in_order, sizeof in_order, "%s z:int64[-1],ragged", features[_i]);
    struct rig rig = rig_open(features[_i], false, 16 * HR_MIB);
    struct rig reference = rig_open(in_order, false, 16 * HR_MIB);
    struct hr_random random = {_i};
    for (int trial = 0; trial < 200; trial++) {
        struct hr_record records[ROWS_MAX];
        size_t count = 1 + (size_t)below(&random, ROWS_MAX);
        for (size_t row = 0; row < count; row++)
            records[row] = draw_mixed_record(&random);
        char *shown = show_batch(&rig, records, count);
        char *expected = show_batch(&reference, records, count);
        char *ragged = strstr(expected, "; z[");
        require(ragged);
        *ragged = '\0';
        if (strcmp(shown, expected) != 0)
            ck_abort_msg("trial %d: %.1500s\nin order: %.1500s", trial, shown, expected);
        free(shown);
        free(expected);
        free_records(records, count);
    }
    rig_close(&rig);
    rig_close(&reference);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, scanning_short_rows_late_changes_nothing, 0, 4);
    tcase_add_loop_test(tests, variable_columns_match_the_reference, 0, 16);
    tcase_add_loop_test(tests, scalars_of_every_width_are_found_under_keys_of_every_size, 0, 2);
    tcase_add_loop_test(tests, shortcuts_and_processors_agree_on_damaged_records, 0, 4);
}
