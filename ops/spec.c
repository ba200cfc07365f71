#include "ops/spec.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/record.h"
#include "ops/field.h"
#include "ops/lexer.h"
#include "ops/squeeze.h"

#define DIMENSION_MAX INT32_MAX
#define ROW_ITEMS_MAX ((uint64_t)1 << 48)

enum modifier {
    FROM,
    DEFAULT,
    PRESENT,
    RAW,
    HASH,
    STACK,
    PAD,
    PAD_SIDE,
    PAD_TO,
    MULTIPLE,
    MASK,
    TRUNCATE,
    LENGTHS,
    EMPTY_IS_MISSING,
    RAGGED,
    LIST,
    SQUEEZE,
    MODIFIER_COUNT,

    LAST_WITH_VALUE = LENGTHS,
    FIRST_FOR_PADDING = PAD,
    LAST_FOR_PADDING = MASK,
    LAST_FOR_VARYING = LENGTHS
};

static const char *const modifier_names[MODIFIER_COUNT] = {
    [FROM] = "from",         [DEFAULT] = "default",   [PRESENT] = "present",
    [RAW] = "raw",           [PAD] = "pad",           [PAD_SIDE] = "pad_side",
    [PAD_TO] = "pad_to",     [MULTIPLE] = "multiple", [MASK] = "mask",
    [TRUNCATE] = "truncate", [LENGTHS] = "lengths",   [EMPTY_IS_MISSING] = "empty_is_missing",
    [RAGGED] = "ragged",     [LIST] = "list",         [SQUEEZE] = "squeeze",
    [HASH] = "hash",         [STACK] = "stack",
};

struct parser {
    struct hr_lexer lexer;
    struct hr_spec *spec;
    uint8_t *items; /* Where the next item of a default or a pad value goes. */
    bool given[MODIFIER_COUNT];
    bool squeeze_ones;
    bool squeezed[HR_SPEC_RANK_MAX];
};

static bool parse_name(struct parser *parser, const char *stops, enum hr_role role)
{
    struct hr_bytes name;
    if (!hr_lexer_string(&parser->lexer, stops, &name))
        return false;
    if (!name.size || memchr(name.data, '\0', name.size))
        return hr_lexer_refuse(&parser->lexer, "a column's name cannot be empty or hold a zero "
                                               "byte; give such a key as from=KEY");
    parser->spec->names[role] = (const char *)name.data;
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
    bool parsed = parse_bounded(parser, modifier_names[modifier], 1, &value);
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
    struct hr_range range = hr_type_range(spec->type);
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
        if (!parse_bounded(parser, "a dimension", HR_VARIES, &spec->shape[spec->rank++]))
            return false;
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

static bool parse_value(struct parser *parser, enum modifier modifier)
{
    struct hr_spec *spec = parser->spec;
    switch (modifier) {
    case FROM:
        return hr_lexer_string(&parser->lexer, ",", &spec->key);
    case DEFAULT:
        return parse_default(parser);
    case PRESENT:
        return parse_name(parser, ",", HR_ROLE_PRESENT);
    case RAW:
        return hr_lexer_type(&parser->lexer, &spec->stored_type);
    case HASH:
        return parse_buckets(parser);
    case STACK:
        return parse_name(parser, ",", HR_ROLE_VALUES);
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
        return parse_name(parser, ",", HR_ROLE_MASK);
    case TRUNCATE:
        return parse_count(parser, modifier, &spec->truncate);
    case LENGTHS:
        return parse_name(parser, ",", HR_ROLE_LENGTHS);
    case SQUEEZE:
        return parse_squeezed_axis(parser);
    default:
        return hr_lexer_refuse(&parser->lexer, "%s takes no value", modifier_names[modifier]);
    }
}

static bool parse_modifier(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    size_t modifier;
    if (!hr_lexer_choice(lexer, "modifier", modifier_names, MODIFIER_COUNT, &modifier))
        return false;
    const char *name = modifier_names[modifier];
    if (parser->given[modifier] && modifier != SQUEEZE)
        return hr_lexer_refuse(lexer, "%s is given twice", name);
    parser->given[modifier] = true;
    if (hr_lexer_accept(lexer, '='))
        return parse_value(parser, modifier);
    parser->squeeze_ones |= modifier == SQUEEZE;
    return modifier > LAST_WITH_VALUE ||
           hr_lexer_refuse(lexer, "%s needs a value, as in %s=...", name, name);
}

static bool parse_text(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_spec *spec = parser->spec;
    if (!parse_name(parser, ":,", HR_ROLE_VALUES))
        return false;
    const char *name = spec->names[HR_ROLE_VALUES];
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

static bool settle_types(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    bool floats = hr_type_is_float(spec->type);
    if (spec->is_raw && spec->buckets)
        return hr_lexer_refuse(&parser->lexer, "raw and hash both read the bytes; drop one");
    if (!spec->is_raw) {
        spec->kind = spec->buckets ? HR_KIND_BYTES : hr_kind_for(spec->type);
        spec->stored_type = hr_kind_type(spec->kind);
        return true;
    }
    spec->kind = HR_KIND_BYTES;
    if (spec->type == HR_BYTES || spec->stored_type == HR_BYTES)
        return hr_lexer_refuse(&parser->lexer, "raw turns bytes into numbers, so both types must "
                                               "be numeric, as in 'ids:int32[-1],raw=uint16'");
    return floats || !hr_type_is_float(spec->stored_type) ||
           hr_lexer_refuse(&parser->lexer, "raw=%s needs a float column",
                           hr_type_name(spec->stored_type));
}

/* Squeeze the shape, and reduce it to steps, outer, length and inner. */
static bool settle_shape(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    if (spec->is_list && !spec->rank)
        return hr_lexer_refuse(&parser->lexer, "the first dimension of a list is its steps, so it "
                                               "needs a shape, such as [-1]");
    uint32_t kept = 0;
    uint64_t items = 1;
    spec->wholly_varies = true;
    for (uint32_t axis = 0; axis < spec->rank; axis++) {
        int64_t size = spec->shape[axis];
        bool is_steps = spec->is_list && axis == 0;
        spec->wholly_varies &= size == HR_VARIES;
        items = hr_multiply_saturating(items, size > 0 ? (uint64_t)size : 1);
        if (size != HR_VARIES && is_steps) {
            spec->steps = (uint64_t)size;
        } else if (size != HR_VARIES) {
            spec->inner *= (uint64_t)size;
        } else if (is_steps) {
            spec->steps_axis = 0;
        } else if (spec->length_axis == HR_NO_AXIS) {
            spec->length_axis = (int)kept;
            spec->outer = spec->inner;
            spec->inner = 1;
        } else {
            return hr_lexer_refuse(&parser->lexer,
                                   "a stored feature is flat, so only one dimension can be -1%s",
                                   spec->is_list ? " besides the steps" : " without 'list'");
        }
        if (!parser->squeezed[axis] && !(parser->squeeze_ones && size == 1))
            spec->shape[kept++] = size;
        else
            spec->steps_squeezed |= is_steps;
    }
    spec->rank = kept;
    if (items > ROW_ITEMS_MAX)
        return hr_lexer_refuse(&parser->lexer, "the shape is too large");
    return spec->length_axis == HR_NO_AXIS || (spec->outer && spec->inner) ||
           hr_lexer_refuse(&parser->lexer, "a -1 cannot be worked out beside a dimension of 0");
}

static bool check_padding(struct parser *parser)
{
    const struct hr_lexer *lexer = &parser->lexer;
    const struct hr_spec *spec = parser->spec;
    for (size_t i = FIRST_FOR_PADDING; i <= LAST_FOR_VARYING; i++) {
        if (parser->given[i] && !hr_spec_varies(spec))
            return hr_lexer_refuse(lexer, "%s needs a dimension of -1, as in [-1]",
                                   modifier_names[i]);
        if (parser->given[i] && spec->ragged && i <= LAST_FOR_PADDING)
            return hr_lexer_refuse(lexer, "a ragged column is not padded; drop ragged or %s",
                                   modifier_names[i]);
    }
    if (spec->ragged && !hr_spec_varies(spec) && spec->type != HR_BYTES)
        return hr_lexer_refuse(lexer, "ragged needs a dimension of -1, as in [-1]");
    if (spec->pad_to && spec->multiple)
        return hr_lexer_refuse(lexer, "pad_to and multiple both set the padded length; drop one");
    if (spec->pad_to && spec->truncate > spec->pad_to)
        return hr_lexer_refuse(lexer, "truncate must not be above pad_to");
    return true;
}

static bool check_stacking(struct parser *parser)
{
    const struct hr_spec *spec = parser->spec;
    return !spec->is_stacked || (!spec->rank && !spec->ragged) ||
           hr_lexer_refuse(&parser->lexer, "stack gathers scalars, so the feature can have no "
                                           "shape, unless it is squeezed away, and is not ragged");
}

/* Give the default a shape. A single value takes each -1 to be 1. */
static bool settle_default(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    struct hr_default *fallback = &spec->fallback;
    if (!fallback->items) {
        return !spec->empty_is_missing || hr_spec_varies(spec) ||
               hr_lexer_refuse(&parser->lexer, "empty_is_missing needs a default=VALUE");
    }
    fallback->steps = spec->steps;
    fallback->length = 1;
    if (fallback->repeats)
        return true;
    uint64_t unit = spec->steps * spec->outer * spec->inner;
    uint64_t units = unit && hr_spec_varies(spec) ? fallback->count / unit : !hr_spec_varies(spec);
    if (units * unit != fallback->count)
        return hr_lexer_refuse(&parser->lexer,
                               "the default has %zu values, but the shape takes %s%" PRIu64,
                               fallback->count, hr_spec_varies(spec) ? "a multiple of " : "", unit);
    *(spec->steps_axis != HR_NO_AXIS ? &fallback->steps : &fallback->length) = units;
    return !spec->pad_to || spec->truncate || units <= spec->pad_to ||
           hr_lexer_refuse(&parser->lexer, "the default is longer than pad_to");
}

static bool check_names(struct parser *parser)
{
    const char *const *names = parser->spec->names;
    for (size_t i = 0; i < HR_ROLE_COUNT; i++) {
        if (names[i] && strcmp(names[i], "__valid__") == 0)
            return hr_lexer_refuse(&parser->lexer, "the name __valid__ is kept for marking filler "
                                                   "rows; choose another, with from=__valid__");
        for (size_t j = 0; names[i] && j < i; j++) {
            if (names[j] && strcmp(names[i], names[j]) == 0)
                return hr_lexer_refuse(&parser->lexer, "two columns are named \"%s\"", names[i]);
        }
    }
    return true;
}

enum hr_status hr_spec_parse(const char *text, struct hr_spec *spec, struct hr_error *error)
{
    /* Every item takes two characters at least, and no string is longer than its spelling. */
    size_t text_bytes = hr_round_up(strlen(text) + 1, sizeof(struct hr_bytes));
    size_t item_bytes = text_bytes / 2 * sizeof(struct hr_bytes);
    char *storage = calloc(1, 2 * text_bytes + item_bytes + HR_RECORD_SLACK_BYTES);
    if (!storage)
        return hr_fail_no_memory(error);
    memcpy(storage, text, strlen(text) + 1);
    *spec = (struct hr_spec){.text = storage,
                             .steps_axis = HR_NO_AXIS,
                             .length_axis = HR_NO_AXIS,
                             .steps = 1,
                             .outer = 1,
                             .inner = 1};
    uint8_t *items = (uint8_t *)storage + text_bytes;
    struct parser parser = {
        .lexer = {.text = text, .at = text, .strings = items + item_bytes, .error = error},
        .spec = spec,
        .items = items};
    if (parse_text(&parser) && settle_types(&parser) && settle_shape(&parser) &&
        check_stacking(&parser) && check_padding(&parser) && settle_default(&parser) &&
        check_names(&parser))
        return HR_OK;
    hr_spec_free(spec);
    return parser.lexer.no_memory ? hr_fail_no_memory(error) : HR_INVALID;
}

void hr_spec_free(struct hr_spec *spec)
{
    free(spec->text);
    *spec = (struct hr_spec){0};
}
