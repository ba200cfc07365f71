#include "ops/spec/store.h"

#include "base/error.h"

size_t hr_store_items(const struct hr_spec *spec, enum hr_type type, const void *items,
                      size_t count, void *out)
{
    /* hr_convert() takes only the integers that a float holds exactly, which is the rule for raw.
     */
    bool rounds_integers = spec->kind == HR_KIND_FLOAT && !hr_type_is_float(type);
    bool is_quicker_alone = count == 1 && !spec->is_raw;
    if (!hr_spec_transforms(spec) && !rounds_integers && !is_quicker_alone)
        return hr_convert(type, items, count, spec->type, out);
    size_t size = hr_type_size(type);
    size_t done = 0;
    while (done < count && hr_store_item(spec, type, (const uint8_t *)items + done * size,
                                         (uint8_t *)out + done * spec->item_size))
        done++;
    return done;
}

void hr_blame_item(struct hr_error *error, const struct hr_spec *spec, enum hr_type type,
                   const void *item)
{
    hr_blame_feature(error, spec);
    hr_error_append(error, "holds ");
    hr_error_append_number(error, type, item);
    if (spec->takes_log)
        hr_error_append(error,
                        ", but '%s' has a logarithm only for values above %.9g; log1p=clamp takes "
                        "negative values as 0, and log1p=N adds N to every value first",
                        spec->text, -1 - spec->log_offset);
    else
        hr_error_append(error, ", which does not fit %s; ask for a type that holds it in '%s'",
                        hr_type_name(spec->type), spec->text);
}
