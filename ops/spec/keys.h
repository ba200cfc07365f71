/* Comparing the keys of two features, either of which may have alternatives. */
#ifndef HR_OPS_SPEC_KEYS_H
#define HR_OPS_SPEC_KEYS_H

#include "ops/spec/spec.h"

static inline bool hr_is_same_key(struct hr_bytes a, struct hr_bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* The first key that the user listed, or the only one. */
static inline struct hr_bytes hr_spec_first_key(const struct hr_spec *spec)
{
    return spec->alternative_count ? spec->alternatives[0] : spec->key;
}

/* Whether two features try the same keys in the same order, and so read the same value. */
static inline bool hr_specs_read_alike(const struct hr_spec *a, const struct hr_spec *b)
{
    bool is_alike = a->alternative_count == b->alternative_count &&
                    hr_is_same_key(hr_spec_first_key(a), hr_spec_first_key(b));
    for (size_t i = 1; is_alike && i < a->alternative_count; i++)
        is_alike = hr_is_same_key(a->alternatives[i], b->alternatives[i]);
    return is_alike;
}

/* Whether they are meant for one value: they prefer the same key, or list the same in any order. */
static inline bool hr_specs_share_value(const struct hr_spec *a, const struct hr_spec *b)
{
    if (hr_is_same_key(hr_spec_first_key(a), hr_spec_first_key(b)))
        return true;
    bool shares = a->alternative_count && a->alternative_count == b->alternative_count;
    for (size_t i = 0; shares && i < a->alternative_count; i++)
        shares = hr_spec_may_read(b, a->alternatives[i]);
    return shares;
}

#endif
