#include "ops/filter/tester.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

enum { SHOWN_BYTES_MAX = 40, ROOM_BYTES_MIN = 256 };

struct hr_condition_tester {
    const struct hr_filter *filter;
    struct hr_finder finder;
    size_t room_bytes; /* More than any literal has, so text that is cut to it compares the same. */
    uint8_t room[];
};

struct hr_condition_tester *hr_condition_tester_create(const struct hr_filter *filter)
{
    size_t room_bytes = ROOM_BYTES_MIN, spec_count;
    for (size_t i = 0; i < filter->condition_count; i++)
        room_bytes = hr_max(room_bytes, strlen(filter->conditions[i].text));
    struct hr_condition_tester *tester = calloc(1, sizeof *tester + room_bytes);
    if (!tester)
        return NULL;
    tester->filter = filter;
    tester->room_bytes = room_bytes;
    const struct hr_spec *specs = hr_filter_specs(filter, &spec_count);
    if (spec_count == 0 || hr_finder_init(&tester->finder, specs, spec_count))
        return tester;
    hr_condition_tester_destroy(tester);
    return NULL;
}

void hr_condition_tester_destroy(struct hr_condition_tester *tester)
{
    if (tester)
        hr_finder_free(&tester->finder);
    free(tester);
}

/* ---- Comparing ---- */

#define ORDER_OF(a, b) ((a) < (b) ? HR_BELOW : (a) > (b) ? HR_ABOVE : HR_EQUAL)

static enum hr_order order_of_texts(struct hr_bytes a, struct hr_bytes b)
{
    size_t common = hr_min(a.size, b.size);
    int sign = common ? memcmp(a.data, b.data, common) : 0;
    return sign ? ORDER_OF(sign, 0) : ORDER_OF(a.size, b.size);
}

static __int128 widen(struct hr_integer integer)
{
    return integer.is_negative ? (__int128)(int64_t)integer.bits : (__int128)integer.bits;
}

static enum hr_order order_of_numbers(const struct hr_stored_value *value,
                                      const struct hr_literal *literal)
{
    if (value->kind == HR_STORED_REAL) {
        double real = value->real_type == HR_FLOAT32   ? literal->as_float32
                      : value->real_type == HR_FLOAT16 ? literal->as_float16
                                                       : literal->real;
        return ORDER_OF(value->real, real);
    }
    __int128 integer = widen(value->integer);
    if (literal->is_integer)
        return ORDER_OF(integer, widen(literal->integer));
    return integer <= literal->floor ? HR_BELOW : HR_ABOVE;
}

static bool is_number(const struct hr_stored_value *value)
{
    return value->kind == HR_STORED_INTEGER || value->kind == HR_STORED_REAL;
}

static enum hr_verdict verdict_of(const struct hr_condition *condition, enum hr_order order)
{
    return condition->accepted & order ? HR_VERDICT_HOLDS : HR_VERDICT_FAILS;
}

static enum hr_verdict test_order(const struct hr_condition *condition,
                                  const struct hr_stored_value *value)
{
    const struct hr_literal *literal = condition->literals;
    if (literal->is_number && is_number(value))
        return verdict_of(condition, order_of_numbers(value, literal));
    if (!literal->is_number && value->kind == HR_STORED_TEXT)
        return verdict_of(condition, order_of_texts(value->text, literal->text));
    return HR_VERDICT_BAD;
}

static bool has_spelling(const struct hr_condition *condition, struct hr_bytes text)
{
    for (size_t i = 0; i < condition->literal_count; i++) {
        struct hr_bytes spelling = condition->literals[i].text;
        if (spelling.size == text.size && order_of_texts(text, spelling) == HR_EQUAL)
            return true;
    }
    return false;
}

static enum hr_verdict test_equality(const struct hr_condition *condition,
                                     const struct hr_stored_value *value, bool was_text)
{
    bool is_comparable =
        was_text ? value->kind != HR_STORED_LIST : is_number(value) && condition->has_number;
    if (value->kind == HR_STORED_UNREADABLE || (!is_comparable && condition->literal_count))
        return HR_VERDICT_BAD;
    for (size_t i = 0; is_number(value) && i < condition->literal_count; i++) {
        const struct hr_literal *literal = &condition->literals[i];
        if (literal->is_number && !(was_text && literal->is_code) &&
            order_of_numbers(value, literal) == HR_EQUAL)
            return verdict_of(condition, HR_EQUAL);
    }
    return verdict_of(condition, HR_ABOVE);
}

enum hr_verdict hr_condition_test(struct hr_condition_tester *tester, size_t number,
                                  struct hr_stored_value *value)
{
    const struct hr_condition *condition = &tester->filter->conditions[number];
    size_t feature = number * HR_FEATURES_PER_KEY;
    hr_stored_value_get(&tester->finder, feature,
                        (struct hr_text_room){tester->room, tester->room_bytes}, value);
    bool orders = hr_condition_orders(condition), was_text = value->kind == HR_STORED_TEXT;
    if (was_text && !orders && has_spelling(condition, value->text))
        return verdict_of(condition, HR_EQUAL);
    if (was_text && condition->has_number)
        hr_stored_text_to_number(&tester->finder, feature, value);
    if (value->kind == HR_STORED_NULL)
        return condition->has_null ? verdict_of(condition, HR_EQUAL) : HR_VERDICT_FAILS;
    return orders ? test_order(condition, value) : test_equality(condition, value, was_text);
}

/* ---- Bad records ---- */

static void append_text(struct hr_error *error, struct hr_bytes text)
{
    size_t size = hr_min(text.size, SHOWN_BYTES_MAX);
    while (size && size < text.size &&
           (text.data[size] & 0xc0) == 0x80) /* Keep characters whole. */
        size--;
    char shown[4 * SHOWN_BYTES_MAX + 1];
    hr_escape(shown, sizeof shown, text.data, size);
    hr_error_append(error, "\"%s%s\"", shown, size < text.size ? "..." : "");
}

static void explain_number(const struct hr_condition *condition,
                           const struct hr_stored_value *value, struct hr_error *error)
{
    hr_error_append(error, "holds the number ");
    if (value->kind == HR_STORED_REAL)
        hr_error_append_number(error, HR_FLOAT64, &value->real);
    else
        hr_error_append_number(error, value->integer.is_negative ? HR_INT64 : HR_UINT64,
                               &value->integer.bits);
    hr_error_append(error, ", but ");
    append_text(error, condition->literals->text);
    double real = 0;
    bool spells_number = hr_decimal_real(condition->literals->text, &real);
    hr_error_append(error, " is text; %s",
                    isnan(real)     ? "NaN counts as missing, so compare with null"
                    : spells_number ? "drop its quotes"
                                    : "compare with a number, as it is stored");
}

enum hr_status hr_condition_explain(const struct hr_condition_tester *tester, size_t number,
                                    const struct hr_stored_value *value, struct hr_error *error)
{
    const struct hr_condition *condition = &tester->filter->conditions[number];
    struct hr_record record = tester->finder.lookup.record;
    hr_blame_condition(error, HR_MISMATCH, condition->text);
    append_text(error, condition->key);
    hr_error_append(error, " ");
    if (is_number(value)) {
        explain_number(condition, value, error);
    } else if (value->kind == HR_STORED_TEXT) {
        hr_error_append(error, "holds the text ");
        append_text(error, value->text);
        hr_error_append(error, ", which is no number; quote the value to compare texts");
    } else if (value->kind == HR_STORED_LIST) {
        hr_error_append(error, "holds a list, but a condition needs one value; a map can look "
                               "inside lists");
    } else if (value->kind == HR_STORED_OBJECT) {
        hr_error_append(error, "holds an object; name one of its fields, as in %.80s.NAME",
                        (const char *)condition->key.data);
    } else if (tester->finder.source->holds_tokens) {
        hr_error_append(error, "is missing: a token file has nothing but its tokens");
    } else if (value->field.form == HR_FIELD_UNREADABLE) {
        value->field.explain(value->field.bytes,
                             &tester->filter->specs[number * HR_FEATURES_PER_KEY], error);
    } else {
        hr_error_append(error, "is not a valid Feature");
    }
    if (tester->finder.source->append_name)
        tester->finder.source->append_name(record, error);
    return HR_MISMATCH;
}

/* ---- Records ---- */

enum hr_status hr_condition_tester_open(struct hr_condition_tester *tester, struct hr_record record,
                                        struct hr_error *error)
{
    if (hr_finder_open(&tester->finder, hr_tested_record(record)))
        return HR_OK;
    tester->finder.source->explain_failure(record, error);
    return HR_MISMATCH;
}

/* A record that one condition drops is not bad for another, so their order makes no difference. */
enum hr_status hr_conditions_test(struct hr_condition_tester *tester, struct hr_record record,
                                  bool *hold, struct hr_error *error)
{
    size_t count = tester->filter->condition_count, bad = count;
    *hold = false;
    enum hr_status status = count ? hr_condition_tester_open(tester, record, error) : HR_OK;
    if (status != HR_OK)
        return status;
    struct hr_stored_value value;
    for (size_t i = 0; i < count; i++) {
        enum hr_verdict verdict = hr_condition_test(tester, i, &value);
        if (verdict == HR_VERDICT_FAILS)
            return HR_OK;
        if (verdict == HR_VERDICT_BAD)
            bad = hr_min(bad, i);
    }
    *hold = bad == count;
    if (*hold)
        return HR_OK;
    (void)hr_condition_test(tester, bad, &value);
    return hr_condition_explain(tester, bad, &value, error);
}
