/* Cells whose fields are nested lists, or the scalars of a table. */
#include <ctype.h>

#include "base/cpu.h"
#include "ops/cell/cell.h"
#include "ops/schema/spec_check.h"
#include "tests/ops/building.h"

enum { ITEMS_MAX = 32 };

struct lists {
    struct hr_nested nested;
    int16_t numbers[ITEMS_MAX];
    struct hr_bytes strings[ITEMS_MAX];
    uint32_t step_ends[ITEMS_MAX];
    uint8_t is_null[ITEMS_MAX];
    char text[64];
    enum hr_kind kind;
};

/* An item is a number, a word or '_' for a null. Returns its last character. */
static const char *add_item(struct lists *lists, const char *at)
{
    uint32_t item = lists->nested.count++;
    size_t size = strcspn(at, ",]");
    if (*at == '_') {
        lists->is_null[item] = true;
        lists->nested.is_null = lists->is_null;
    } else if (isalpha(*at)) {
        lists->kind = HR_KIND_BYTES;
        lists->strings[item] = (struct hr_bytes){(const uint8_t *)at, size};
    } else {
        lists->kind = HR_KIND_INT64;
        lists->numbers[item] = (int16_t)strtol(at, NULL, 10);
    }
    return at + size - 1;
}

static struct hr_field parse_lists(const char *text, struct lists *lists)
{
    *lists = (struct lists){.nested.depth = (uint32_t)strspn(text, "[")};
    (void)snprintf(lists->text, sizeof lists->text, "%s", text);
    struct hr_nested *nested = &lists->nested;
    uint32_t level = 0, start = 0, innermost_lists = 0;
    for (const char *at = lists->text; *at; at++) {
        if (*at == '[') {
            level++;
            start = nested->count;
        } else if (*at == ']') {
            uint32_t size = nested->count - start;
            if (level == nested->depth)
                nested->inner_size =
                    innermost_lists++ && size != nested->inner_size ? UINT32_MAX : size;
            if (--level == 1)
                lists->step_ends[nested->steps++] = nested->count;
        } else if (*at != ',') {
            at = add_item(lists, at);
        }
    }
    nested->steps = nested->depth > 1 ? nested->steps : nested->count;
    nested->step_ends = nested->depth > 1 ? lists->step_ends : NULL;
    nested->type = lists->kind == HR_KIND_BYTES ? HR_BYTES : HR_INT16;
    nested->items = lists->kind == HR_KIND_BYTES ? (void *)lists->strings : lists->numbers;
    struct hr_field field = hr_nested_field(nested);
    field.kind = lists->kind;
    return field;
}

/* As "2x3: 1 2 3 4", which is the steps, the longest step and the values; or else the error. */
static void assert_cell(const char *feature, struct hr_field field, const char *expected)
{
    static struct hr_item_scratch scratch;
    scratch.varints = hr_varint_kernels(hr_cpu_level());
    struct hr_spec spec;
    assert_ok(hr_spec_parse(feature, &spec, &error));
    struct hr_cell cell = {.field = field};
    struct hr_bytes values[ITEMS_MAX + HR_ITEMS_SPILL_BYTES];
    struct hr_sink sink = {.values = (uint8_t *)values};
    struct hr_error cause;
    if (hr_cell_measure(&scratch, &spec, &cell, &cause) &&
        hr_cell_write(&scratch, &spec, &cell, &(struct hr_sink){0}, &cause)) {
        ck_assert(hr_cell_write(&scratch, &spec, &cell, &sink, NULL));
        struct text shown;
        fprintf(text_open(&shown), "%" PRIu64 "x%" PRIu64 ":", cell.steps, cell.length_max);
        for (uint8_t *item = (uint8_t *)values; item < sink.values; item += hr_type_size(spec.type))
            show_item(shown.file, spec.type, item);
        char *text = text_close(&shown);
        ck_assert_str_eq(text, expected);
        free(text);
    } else {
        ck_assert_msg(strstr(cause.message, expected), "%s: %s", feature, cause.message);
    }
    hr_spec_free(&spec);
}

static const struct {
    const char *feature, *stored, *expected;
} cells[] = {
    {"a:int32[-1]", "[1,-2,3]", "1x3: 1 -2 3"},
    {"a:int32[-1,2]", "[1,2,3,4]", "1x2: 1 2 3 4"},
    {"a:int32[-1],truncate=3", "[[1],[2,3],[4]]", "1x3: 1 2 3"},
    {"a:int32[-1],list", "[1,2,3]", "3x1: 1 2 3"},
    {"a:int32[-1,-1],list", "[[1],[],[2,3]]", "3x2: 1 2 3"},
    {"a:int32[2,-1],list,truncate=1", "[[1,2],[3,4]]", "2x1: 1 3"},
    {"a:int32[-1,-1],list,truncate=1", "[[1,2],[3,4]]", "1x2: 1 2"},
    {"a:uint8[-1]", "[1,300]", "holds 300, which does not fit uint8"},
    {"a:bytes[-1]", "[1]", "holds int16 values"},

    {"a:int32[-1,2]", "[[1,2],[3,4]]", "1x2: 1 2 3 4"},
    {"a:int32[-1,4]", "[[1,2,3],[4,5,6,7,8]]", "use the shape [-1,-1] and add 'list'"},
    {"a:int32[-1,1],squeeze", "[[1,2],[3]]", "holds 2 values in its list 0"},
    {"a:int32[1,-1,2],squeeze", "[[[1,2],[3,4]]]", "1x2: 1 2 3 4"},
    {"a:int32[2,3]", "[[1,2],[3,4],[5,6]]", "holds 3 lists, but"},
    {"a:int32[2,2]", "[[1],[2,3,4]]", "holds 1 value in its list 0"},
    {"a:int32[2,-1]", "[[1],[2,3,4]]", "holds 3 values in its list 1"},
    {"a:int32[2,-1]", "[[1,2],[3,4]]", "1x2: 1 2 3 4"},
    {"a:int32[-1,2,2]", "[[1,2,3,4]]", "1x1: 1 2 3 4"},
    {"a:int32[-1,2,3]", "[[[1,2],[3,4],[5,6]]]", "innermost lists of 2 values"},
    {"a:int32[-1,-1,2],list", "[[[1],[2,3,4]]]", "innermost lists of different lengths"},
    {"a:int32[-1,-1,2],list", "[[[1,2]],[[3,4],[5,6]]]", "2x2: 1 2 3 4 5 6"},
    {"a:int32[1,2,-1]", "[[[1,2],[3,4],[5,6]]]", "innermost lists of 2 values"},
    {"a:int32[-1,2,-1],list", "[[[1],[2,3,4]]]", "innermost lists of different lengths"},
    {"a:int32[-1,2,-1],list", "[[[1,2],[3,4]]]", "1x2: 1 2 3 4"},
    {"a:int32[-1,-1],list", "[[[1],[2,3,4]]]", "1x4: 1 2 3 4"},

    {"a:bytes[-1]", "[]", "1x0:"},
    {"a:float32[-1,-1],list", "[]", "0x0:"},
    {"a:int32[-1],raw=uint8", "[]", "1x0:"},
    {"a:int32[2],empty_is_missing,default=7", "[]", "1x1: 7 7"},
    {"a:int32[-1,2],empty_is_missing,default=7", "[[]]", "1x1: 7 7"},
    {"a:int32[-1,-1],list,empty_is_missing,default=7", "[[]]", "1x0:"},

    {"a:int32[-1],default=-1", "[_,1,_,_,2]", "1x5: -1 1 -1 -1 2"},
    {"a:int32[-1,-1],list,default=-1", "[[1],[_,2]]", "2x2: 1 -1 2"},
    {"a:int32[2,-1],list,truncate=1,default=9", "[[1,_],[_,2]]", "2x1: 1 9"},
    {"a:bytes[-1],default=none", "[_,_]", "1x2: 'none' 'none'"},
    {"a:int32[-1],truncate=1", "[1,_]", "1x1: 1"},
    {"a:int32[-1,-1],list", "[[1],[2,_]]", "a null as its item 2; add default=V"},
    {"a:int32[-1],default=[]", "[_]", "in place of the list"},

    {"a:int32[-1],hash=1000,default=-1", "[Hello,_,TensorFlow]", "1x3: 151 -1 254"},
    {"a:bytes[-1,-1],list", "[[a,bc],[d]]", "2x2: 'a' 'bc' 'd'"},
    {"a:int32[-1],raw=uint8", "[ab,c]", "1x3: 97 98 99"},
    {"a:int32[-1,-1],list,raw=uint8", "[ab,c]", "2x2: 97 98 99"},
    {"a:int32[-1],raw=uint8,default=0", "[ab,_]", "needs a string of values"},
    {"a:uint8[4,4,3],image", "[ab]", "1x1: 'ab'"},
    {"a:uint8[4,4,3],image", "[_]", "has no value"},
    {"a:uint8[4,4,3],image", "[ab,c]", "holds 2 values"},
};

START_TEST(nested_lists_and_their_copies_give_the_same_cell)
{
    struct lists lists;
    struct hr_field field = parse_lists(cells[_i].stored, &lists);
    assert_cell(cells[_i].feature, field, cells[_i].expected);
    void *copy = malloc(hr_field_copy_bytes(&field));
    hr_field_copy_nested(&field, copy);
    memset(&lists, 0x5a, sizeof lists);
    assert_cell(cells[_i].feature, field, cells[_i].expected);
    free(copy);
}
END_TEST

START_TEST(a_scalar_of_any_type_is_read)
{
    const struct hr_bytes two = {(const uint8_t *)"\x00\xc0", 2}, one = {two.data + 1, 1};
    assert_cell("a:float32", hr_array_field(HR_FLOAT16, two, 1), "1x1: -2");
    assert_cell("a:int64", hr_array_field(HR_UINT16, two, 1), "1x1: 49152");
    assert_cell("a:int64[-1]", hr_array_field(HR_INT8, one, 1), "1x1: -64");
    assert_cell("a:int8", hr_array_field(HR_UINT8, one, 1), "holds 192");
    assert_cell("a:int8", hr_array_field(HR_BOOL, (struct hr_bytes){&(uint8_t){1}, 1}, 1),
                "1x1: 1");

    struct hr_field string = {
        .form = HR_FIELD_RUN, .kind = HR_KIND_BYTES, .bytes = {(const uint8_t *)"Hello", 5}};
    assert_cell("a:int64,hash=1000", string, "1x1: 151");
    assert_cell("a:int64[-1],raw=uint8,truncate=2", string, "1x2: 72 101");
    assert_cell("a:uint8[4,4,3],image", string, "1x1: 'Hello'");
    assert_cell("a:bytes[-1],list", string, "1x1: 'Hello'");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, nested_lists_and_their_copies_give_the_same_cell, 0,
                        HR_COUNT_OF(cells));
    tcase_add_test(tests, a_scalar_of_any_type_is_read);
}
