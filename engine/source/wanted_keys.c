#include "engine/source/wanted_keys.h"

#include "engine/source/warnings.h"

static bool want_specs(struct hr_catalog *catalog, const struct hr_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; !specs[i].origin && k <= specs[i].alternative_count; k++) {
            if (!hr_catalog_want(catalog, hr_spec_key_at(&specs[i], k)))
                return false;
        }
    }
    return true;
}

static bool show_inputs(struct hr_catalog *catalog, const struct hr_preparation *preparation)
{
    for (size_t i = 0; i < preparation->map_input_count; i++) {
        const char *key = preparation->map_inputs[i];
        if (!hr_catalog_show(catalog, (struct hr_bytes){(const uint8_t *)key, strlen(key)}))
            return false;
    }
    return preparation->map_input_count > 0 || hr_catalog_show(catalog, (struct hr_bytes){0});
}

/* Naming any key, even *, also keeps a row's values beside its line of JSON. */
static bool want_images(struct hr_catalog *catalog, const struct hr_preparation *preparation)
{
    for (size_t i = 0; preparation && i < preparation->checked_image_count; i++) {
        const char *key = preparation->checked_images[i];
        if (!hr_catalog_want(catalog, (struct hr_bytes){(const uint8_t *)key, strlen(key)}))
            return false;
    }
    return true;
}

/* With no feature to name a column, or with a decoder, a table's records are whole rows. */
struct hr_catalog *hr_source_make_catalog(const struct hr_source *source)
{
    const struct hr_warnings *warnings = source->warnings;
    bool maps = source->preparation && source->preparation->map.function;
    size_t count = 0;
    const struct hr_spec *specs =
        warnings && warnings->schema ? hr_schema_specs(warnings->schema, &count) : NULL;
    bool gives_rows = warnings && count == 0 && !maps;
    struct hr_catalog *catalog = hr_catalog_create(gives_rows ? HR_TABLE_JSON : HR_TABLE_KEYS);
    size_t tested_count = 0;
    const struct hr_spec *tested =
        source->filter ? hr_filter_specs(source->filter, &tested_count) : NULL;
    if (catalog &&
        (maps ? show_inputs(catalog, source->preparation) : want_specs(catalog, specs, count)) &&
        want_specs(catalog, tested, tested_count) && want_images(catalog, source->preparation))
        return catalog;
    hr_catalog_destroy(catalog);
    return NULL;
}
