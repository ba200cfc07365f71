#include "ops/survey/fill.h"

#include <string.h>
#include <strings.h>

#include "base/npy.h"
#include "base/numbers.h"
#include "ops/tensor/convert.h"
#include "ops/tensor/tensor.h"

#define IGNORED_LABEL (-100)
#define IGNORED_LABEL_TEXT "-100"

enum { CHUNK_ITEMS = 256 };

void hr_signs_add_number(struct hr_value_signs *signs, double number)
{
    signs->has_zero |= number == 0;
    signs->has_ignored |= number == IGNORED_LABEL;
    signs->has_negative |= number < 0 && number != IGNORED_LABEL;
}

static void add_numbers(struct hr_value_signs *signs, enum hr_type type, const uint8_t *items,
                        size_t count)
{
    bool is_float = hr_type_is_float(type);
    for (size_t done = 0; done < count;) {
        union {
            double reals[CHUNK_ITEMS];
            int64_t integers[CHUNK_ITEMS];
        } wide;
        size_t chunk = hr_min(count - done, CHUNK_ITEMS);
        size_t fitted = hr_convert(type, items + done * hr_type_size(type), chunk,
                                   is_float ? HR_FLOAT64 : HR_INT64, &wide);
        /* What does not fit is large and positive, and tells nothing. */
        if (fitted < chunk)
            return;
        for (size_t i = 0; i < chunk; i++)
            hr_signs_add_number(signs, is_float ? wide.reals[i] : (double)wide.integers[i]);
        done += chunk;
    }
}

void hr_signs_add_items(struct hr_value_signs *signs, enum hr_type type, const void *items,
                        size_t count)
{
    if (type != HR_BYTES)
        add_numbers(signs, type, items, count);
    for (size_t i = 0; type == HR_BYTES && i < count; i++)
        signs->has_zero |= !((const struct hr_bytes *)items)[i].size;
}

static void add_values(struct hr_value_signs *signs, struct hr_values values)
{
    for (struct hr_bytes run; hr_values_next_run(&values, &run);) {
        if (values.kind == HR_KIND_BYTES)
            signs->has_zero |= !run.size;
        else if (values.kind == HR_KIND_FLOAT)
            add_numbers(signs, HR_FLOAT32, run.data, run.size / sizeof(float));
        for (uint64_t bits; values.kind == HR_KIND_INT64 && hr_take_varint(&run, &bits);)
            hr_signs_add_number(signs, (double)(int64_t)bits);
    }
}

void hr_signs_add_entry(struct hr_value_signs *signs, const struct hr_entry *entry)
{
    struct hr_values values;
    if (!entry->is_list) {
        if (hr_entry_values(entry->body, &values))
            add_values(signs, values);
        return;
    }
    for (struct hr_steps steps = hr_steps_start(entry->body); hr_steps_next(&steps, &values);)
        add_values(signs, values);
}

void hr_signs_add_tensor(struct hr_value_signs *signs, const struct hr_tensor *tensor,
                         bool is_big_endian)
{
    if (tensor->type == HR_BYTES)
        return;
    size_t size = hr_type_size(tensor->type);
    for (size_t done = 0, count = hr_tensor_items(tensor); done < count; done += CHUNK_ITEMS) {
        size_t chunk = hr_min(count - done, CHUNK_ITEMS);
        uint8_t native[CHUNK_ITEMS * sizeof(uint64_t)];
        struct hr_npy stored = {
            .type = tensor->type, .is_big_endian = is_big_endian, .data_bytes = chunk * size};
        hr_npy_copy_native(&stored, (const uint8_t *)tensor->data + done * size, native);
        add_numbers(signs, tensor->type, native, chunk);
    }
}

/* Whether the key's last words are these, as "image/class/label" and "lm_labels.npy" end. */
static bool ends_in(const char *key, const char *words)
{
    size_t end = strlen(key);
    size_t size = strlen(words);
    if (end > strlen(".npy") && strcmp(key + end - strlen(".npy"), ".npy") == 0)
        end -= strlen(".npy");
    return end >= size && strncasecmp(key + end - size, words, size) == 0 &&
           (end == size || strchr("_-./ ", key[end - size - 1]));
}

static bool names_labels(const char *key)
{
    static const char *const names[] = {"label", "labels",  "label_id", "label_ids",
                                        "class", "classes", "cls"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        if (ends_in(key, names[i]))
            return true;
    }
    return false;
}

struct hr_fill hr_choose_fill(const char *key, enum hr_type type, struct hr_value_signs signs)
{
    if (type == HR_BYTES)
        return (struct hr_fill){NULL, signs.has_zero, "\"\""};
    bool is_signed_integer = !hr_type_is_float(type) && hr_type_range(type).lowest;
    /* Among other negative values, as in audio, -100 is just a value. */
    if ((signs.has_ignored && !signs.has_negative) || (is_signed_integer && names_labels(key)))
        return (struct hr_fill){IGNORED_LABEL_TEXT, false, IGNORED_LABEL_TEXT};
    /* In a mask, 0 already means padding. Only Hugging Face's special_tokens_mask uses 1. */
    if (ends_in(key, "special_tokens_mask"))
        return (struct hr_fill){"1", false, "1"};
    if (ends_in(key, "mask"))
        return (struct hr_fill){NULL, false, "0"};
    /* The key may be a class under any name, and no class is -1. */
    bool avoids_zero = is_signed_integer && !signs.has_negative;
    return (struct hr_fill){NULL, signs.has_zero, avoids_zero ? "-1" : "0"};
}
