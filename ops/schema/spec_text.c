/* Reading the text of a feature. */
#include <inttypes.h>

#include "base/numbers.h"
#include "ops/schema/spec_text.h"
#include "ops/tensor/convert.h"
#include "ops/tensor/squeeze.h"

#define DIMENSION_MAX INT32_MAX

const char *const hr_modifier_names[MODIFIER_COUNT] = {
    [FROM] = "from",
    [DEFAULT] = "default",
    [PRESENT] = "present",
    [RAW] = "raw",
    [PAD] = "pad",
    [PAD_SIDE] = "pad_side",
    [PAD_TO] = "pad_to",
    [MULTIPLE] = "multiple",
    [MASK] = "mask",
    [TRUNCATE] = "truncate",
    [LENGTHS] = "lengths",
    [EMPTY_IS_MISSING] = "empty_is_missing",
    [RAGGED] = "ragged",
    [LIST] = "list",
    [SQUEEZE] = "squeeze",
    [HASH] = "hash",
    [STACK] = "stack",
    [IMAGE] = "image",
    [RANDOM_CROP] = "random_crop",
    [CENTER_CROP] = "center_crop",
    [FLIP] = "flip",
    [FULL_SCALE] = "full_scale",
    [ASPECT] = "aspect",
    [MEAN] = "mean",
    [STD] = "std",
    [PIXEL_LIMIT] = "pixel_limit",
};

static bool parse_name(struct parser *parser, const char *stops, enum hr_column_kind kind)
{
    struct hr_bytes name;
    if (!hr_lexer_string(&parser->lexer, stops, &name))
        return false;
    if (!name.size || memchr(name.data, '\0', name.size))
        return hr_lexer_refuse(&parser->lexer, "a column's name cannot be empty or hold a zero "
                                               "byte; give such a key as from=KEY");
    parser->spec->names[kind] = (const char *)name.data;
    return true;
}

static bool parse_bounded(struct parser *parser, const char *what, int64_t lowest, int64_t *value)
{
    if (!hr_lexer_item(&parser->lexer, HR_INT64, true, value))
        return false;
    if (*value >= lowest && *value <= DIMENSION_MAX)
        return true;
    return hr_lexer_refuse(&parser->lexer, "%s must be from %" PRId64 " to %d, not %" PRId64, what,
                           lowest, DIMENSION_MAX, *value);
}

static bool parse_count(struct parser *parser, enum modifier modifier, uint64_t *count)
{
    int64_t value = 0;
    bool parsed = parse_bounded(parser, hr_modifier_names[modifier], 1, &value);
    *count = (uint64_t)value;
    return parsed;
}

static bool parse_buckets(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    if (spec->type == HR_BYTES || spec->type == HR_BOOL || hr_type_is_float(spec->type))
        return hr_lexer_refuse(&parser->lexer, "hash turns bytes into ids, so the column's type "
                                               "must be an integer, as in 'city:int64,hash=1000'");
    int64_t buckets;
    if (!hr_lexer_item(&parser->lexer, HR_INT64, false, &buckets))
        return false;
    if (buckets < 1)
        return hr_lexer_refuse(&parser->lexer, "hash needs 1 bucket or more");
    spec->buckets = (uint64_t)buckets;
    struct hr_value_range range = hr_type_range(spec->type);
    return spec->buckets - 1 <= range.lowest + range.span ||
           hr_lexer_refuse(&parser->lexer, "the ids of hash=%" PRId64 " do not fit %s", buckets,
                           hr_type_name(spec->type));
}

static bool parse_shape(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_spec *spec = parser->spec;
    if (!hr_lexer_accept(lexer, '[') || hr_lexer_accept(lexer, ']'))
        return true;
    do {
        if (spec->rank == HR_SPEC_RANK_MAX)
            return hr_lexer_refuse(lexer, "a shape has at most %d dimensions", HR_SPEC_RANK_MAX);
        if (!parse_bounded(parser, "a dimension", HR_VARIES, &spec->shape[spec->rank++])) {
            hr_error_append(lexer->error, "; a dimension that varies is -1");
            return false;
        }
    } while (hr_lexer_accept(lexer, ','));
    return hr_lexer_accept(lexer, ']') || hr_lexer_expected(lexer, "',' or ']'");
}

static bool parse_item(struct parser *parser, bool in_list)
{
    uint8_t *item = parser->items;
    parser->items += hr_type_size(parser->spec->type);
    return hr_lexer_item(&parser->lexer, parser->spec->type, in_list, item);
}

static bool parse_default(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_default *fallback = &parser->spec->fallback;
    fallback->items = parser->items;
    fallback->repeats = !hr_lexer_accept(lexer, '[');
    if (fallback->repeats)
        return parse_item(parser, false);
    if (hr_lexer_accept(lexer, ']'))
        return true;
    do {
        fallback->count++;
        if (!parse_item(parser, true))
            return false;
    } while (hr_lexer_accept(lexer, ','));
    return hr_lexer_accept(lexer, ']') || hr_lexer_expected(lexer, "',' or ']'");
}

static bool parse_side(struct parser *parser)
{
    static const char *const sides[] = {"right", "left"};
    size_t side;
    bool parsed = hr_lexer_choice(&parser->lexer, "side", sides, HR_COUNT_OF(sides), &side);
    parser->spec->pad_left = side == 1;
    return parsed;
}

static bool parse_squeezed_axis(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    int64_t axis;
    if (!hr_lexer_item(&parser->lexer, HR_INT64, false, &axis))
        return false;
    int64_t shape[HR_SPEC_RANK_MAX];
    uint32_t rank;
    struct hr_error cause;
    if (hr_squeeze_shape(spec->shape, spec->rank, &axis, 1, shape, &rank, &cause) != HR_OK)
        return hr_lexer_refuse(&parser->lexer, "%s (axes do not count the batch dimension)",
                               cause.message);
    axis += axis < 0 ? spec->rank : 0;
    spec->shape[axis] = 1; /* If it was -1, every row must now bear this out. */
    parser->squeezed[axis] = true;
    return true;
}

/* One number, or a list. All are counted, and the first few kept. */
static bool parse_reals(struct parser *parser, double *reals, size_t most, size_t *count)
{
    struct hr_lexer *lexer = &parser->lexer;
    bool listed = hr_lexer_accept(lexer, '[');
    do {
        double real;
        if (!hr_lexer_item(lexer, HR_FLOAT64, listed, &real))
            return false;
        if (*count < most)
            reals[*count] = real;
        ++*count;
    } while (listed && hr_lexer_accept(lexer, ','));
    return !listed || hr_lexer_accept(lexer, ']') || hr_lexer_expected(lexer, "',' or ']'");
}

static bool parse_range(struct parser *parser, enum modifier modifier, double range[2])
{
    size_t count = 0;
    if (!parse_reals(parser, range, 2, &count))
        return false;
    return (count == 2 && range[0] > 0 && range[0] <= range[1] && range[1] <= DIMENSION_MAX) ||
           hr_lexer_refuse(&parser->lexer, "%s takes a range above 0, as in %s=[0.5,1]",
                           hr_modifier_names[modifier], hr_modifier_names[modifier]);
}

static bool parse_value(struct parser *parser, enum modifier modifier)
{
    struct hr_spec *spec = parser->spec;
    switch (modifier) {
    case FROM:
        return hr_lexer_string(&parser->lexer, ",", &spec->key);
    case DEFAULT:
        return parse_default(parser);
    case PRESENT:
        return parse_name(parser, ",", HR_COLUMN_PRESENT);
    case RAW:
        return hr_lexer_type(&parser->lexer, &spec->stored_type);
    case HASH:
        return parse_buckets(parser);
    case STACK:
        return parse_name(parser, ",", HR_COLUMN_VALUES);
    case PAD:
        spec->pad = parser->items;
        return parse_item(parser, false);
    case PAD_SIDE:
        return parse_side(parser);
    case PAD_TO:
        return parse_count(parser, modifier, &spec->pad_to);
    case MULTIPLE:
        return parse_count(parser, modifier, &spec->multiple);
    case MASK:
        return parse_name(parser, ",", HR_COLUMN_MASK);
    case TRUNCATE:
        return parse_count(parser, modifier, &spec->truncate);
    case LENGTHS:
        return parse_name(parser, ",", HR_COLUMN_LENGTHS);
    case SQUEEZE:
        return parse_squeezed_axis(parser);
    case RANDOM_CROP:
        return parse_range(parser, modifier, parser->image.area);
    case ASPECT:
        return parse_range(parser, modifier, parser->image.aspect);
    case CENTER_CROP:
        return parse_count(parser, modifier, &parser->image.resized_side);
    case MEAN:
        return parse_reals(parser, parser->image.mean, HR_CHANNELS_MAX, &parser->mean_count);
    case STD:
        return parse_reals(parser, parser->image.std, HR_CHANNELS_MAX, &parser->std_count);
    case PIXEL_LIMIT:
        return parse_count(parser, modifier, &parser->image.pixel_limit);
    default:
        return hr_lexer_refuse(&parser->lexer, "%s takes no value", hr_modifier_names[modifier]);
    }
}

static bool parse_modifier(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    size_t modifier;
    if (!hr_lexer_choice(lexer, "modifier", hr_modifier_names, MODIFIER_COUNT, &modifier))
        return false;
    const char *name = hr_modifier_names[modifier];
    if (parser->given[modifier] && modifier != SQUEEZE)
        return hr_lexer_refuse(lexer, "%s is given twice", name);
    parser->given[modifier] = true;
    if (hr_lexer_accept(lexer, '='))
        return parse_value(parser, modifier);
    parser->squeeze_ones |= modifier == SQUEEZE;
    return (modifier > LAST_WITH_VALUE && modifier < FIRST_FOR_IMAGES_WITH_VALUE) ||
           hr_lexer_refuse(lexer, "%s needs a value, as in %s=...", name, name);
}

bool hr_parse_spec_text(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_spec *spec = parser->spec;
    if (!parse_name(parser, ":,", HR_COLUMN_VALUES))
        return false;
    const char *name = spec->names[HR_COLUMN_VALUES];
    spec->key = (struct hr_bytes){(const uint8_t *)name, strlen(name)};
    if (!hr_lexer_accept(lexer, ':'))
        return hr_lexer_refuse(lexer, "write NAME:TYPE[SHAPE], as in 'ids:int64[-1]', and quote a "
                                      "name that has ':' or ',' in it");
    const char *colon = lexer->at + strcspn(lexer->at, ":,[");
    if (*colon == ':')
        return hr_lexer_refuse(lexer, "quote a name that has ':' in it, as in '\"a:b\":int64'");
    if (!hr_lexer_type(lexer, &spec->type) || !parse_shape(parser))
        return false;
    while (hr_lexer_accept(lexer, ',')) {
        if (!parse_modifier(parser))
            return false;
    }
    spec->is_list = parser->given[LIST];
    spec->is_raw = parser->given[RAW];
    spec->is_stacked = parser->given[STACK];
    spec->ragged = parser->given[RAGGED];
    spec->empty_is_missing = parser->given[EMPTY_IS_MISSING];
    return hr_lexer_accept(lexer, '\0') || hr_lexer_expected(lexer, "',' and a modifier");
}
