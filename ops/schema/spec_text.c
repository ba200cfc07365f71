#include "ops/schema/spec_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "ops/image/image.h"
#include "ops/tensor/convert.h"
#include "ops/tensor/squeeze.h"

static const struct hr_value_decoder *const value_decoders[] = {&hr_image_decoder};

const struct hr_modifier hr_modifiers[MODIFIER_COUNT] = {
    [FROM] = {"from", HR_NEEDS_VALUE},
    [DEFAULT] = {"default", HR_NEEDS_VALUE},
    [PRESENT] = {"present", HR_NEEDS_VALUE},
    [RAW] = {"raw", HR_NEEDS_VALUE},
    [TOKENIZE] = {"tokenize", HR_MAY_HAVE_VALUE},
    [HASH] = {"hash", HR_NEEDS_VALUE},
    [MODULO] = {"modulo", HR_NEEDS_VALUE},
    [LOG1P] = {"log1p", HR_MAY_HAVE_VALUE},
    [STACK] = {"stack", HR_NEEDS_VALUE},
    [PAD] = {"pad", HR_NEEDS_VALUE},
    [PAD_SIDE] = {"pad_side", HR_NEEDS_VALUE},
    [PAD_TO] = {"pad_to", HR_NEEDS_VALUE},
    [MULTIPLE] = {"multiple", HR_NEEDS_VALUE},
    [MASK] = {"mask", HR_NEEDS_VALUE},
    [TRUNCATE] = {"truncate", HR_NEEDS_VALUE},
    [LENGTHS] = {"lengths", HR_NEEDS_VALUE},
    [LABELS] = {"labels", HR_MAY_HAVE_VALUE},
    [EMPTY_IS_MISSING] = {"empty_is_missing", HR_HAS_NO_VALUE},
    [RAGGED] = {"ragged", HR_HAS_NO_VALUE},
    [LIST] = {"list", HR_HAS_NO_VALUE},
    [SQUEEZE] = {"squeeze", HR_MAY_HAVE_VALUE},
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

/*
 * One key, or alternatives with ';' between them. Their whole text is then a key as well, and so is
 * any bare text that does not divide into keys, such as "a;".
 */
static bool parse_keys(struct parser *parser)
{
    static const char spaces[] = " \t\r\n";
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_spec *spec = parser->spec;
    struct hr_lexer ahead = *lexer;
    ahead.error = NULL;
    size_t count = 0;
    bool divides;
    do {
        divides = hr_lexer_string(&ahead, ",;", &parser->alternatives[count++]);
    } while (divides && hr_lexer_accept(&ahead, ';'));
    if (!divides || count == 1 || (*ahead.at != ',' && *ahead.at != '\0'))
        return hr_lexer_string(lexer, ",", &spec->key);
    lexer->at += strspn(lexer->at, spaces);
    size_t size = (size_t)(ahead.at - lexer->at);
    while (strchr(spaces, lexer->at[size - 1]))
        size--;
    spec->key = (struct hr_bytes){memcpy(ahead.strings, lexer->at, size), size};
    ahead.strings[size] = '\0';
    ahead.strings += size + 1;
    spec->alternatives = parser->alternatives;
    spec->alternative_count = count;
    lexer->at = ahead.at;
    lexer->strings = ahead.strings;
    return true;
}

/* The N of hash=N or modulo=N, which both give ids below N. */
static bool parse_buckets(struct parser *parser, const char *modifier, uint64_t *buckets)
{
    struct hr_spec *spec = parser->spec;
    if (spec->type == HR_BYTES || spec->type == HR_BOOL || hr_type_is_float(spec->type))
        return hr_lexer_refuse(&parser->lexer,
                               "%s gives ids, so the column's type must be an integer, as in "
                               "'city:int64,%s=1000'",
                               modifier, modifier);
    int64_t count;
    if (!hr_lexer_item(&parser->lexer, HR_INT64, false, &count))
        return false;
    if (count < 1)
        return hr_lexer_refuse(&parser->lexer, "%s needs 1 bucket or more", modifier);
    *buckets = (uint64_t)count;
    spec->reciprocal = UINT64_MAX / *buckets;
    struct hr_value_range range = hr_type_range(spec->type);
    return *buckets - 1 <= range.lowest + range.width ||
           hr_lexer_refuse(&parser->lexer, "the ids of %s=%" PRId64 " do not fit %s", modifier,
                           count, hr_type_name(spec->type));
}

static bool parse_log_value(struct parser *parser)
{
    static const char *const words[] = {"clamp"};
    struct hr_lexer *lexer = &parser->lexer;
    struct hr_spec *spec = parser->spec;
    struct hr_lexer ahead = *lexer;
    size_t word;
    spec->log_clamps = hr_lexer_choice(&ahead, "word", words, HR_COUNT_OF(words), &word);
    if (spec->log_clamps) {
        *lexer = ahead;
        return true;
    }
    return (hr_lexer_item(lexer, HR_FLOAT64, false, &spec->log_offset) &&
            isfinite(spec->log_offset)) ||
           hr_lexer_refuse(lexer, "write log1p, log1p=clamp to take negative values as 0, or "
                                  "log1p=N to add the number N first");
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
        if (!hr_lexer_bounded(lexer, "a dimension", HR_VARIES, &spec->shape[spec->rank++])) {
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

static bool parse_shift(struct parser *parser)
{
    static const char *const kinds[] = {"shifted"};
    size_t kind;
    parser->spec->labels = HR_LABELS_SHIFTED;
    return hr_lexer_choice(&parser->lexer, "kind of labels", kinds, HR_COUNT_OF(kinds), &kind);
}

static bool parse_plain(struct parser *parser)
{
    static const char *const ways[] = {"plain"};
    size_t way;
    parser->spec->tokenizing = HR_TOKENIZE_PLAIN;
    return hr_lexer_choice(&parser->lexer, "way to tokenize", ways, HR_COUNT_OF(ways), &way);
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
    const char *name = hr_modifiers[modifier].name;
    switch (modifier) {
    case FROM:
        return parse_keys(parser);
    case DEFAULT:
        return parse_default(parser);
    case PRESENT:
        return parse_name(parser, ",", HR_COLUMN_PRESENT);
    case RAW:
        return hr_lexer_type(&parser->lexer, &spec->stored_type);
    case TOKENIZE:
        return parse_plain(parser);
    case HASH:
        return parse_buckets(parser, name, &spec->buckets);
    case MODULO:
        return parse_buckets(parser, name, &spec->modulus);
    case LOG1P:
        return parse_log_value(parser);
    case STACK:
        return parse_name(parser, ",", HR_COLUMN_VALUES);
    case PAD:
        spec->pad = parser->items;
        return parse_item(parser, false);
    case PAD_SIDE:
        return parse_side(parser);
    case PAD_TO:
        return hr_lexer_count(&parser->lexer, name, &spec->pad_to);
    case MULTIPLE:
        return hr_lexer_count(&parser->lexer, name, &spec->multiple);
    case MASK:
        return parse_name(parser, ",", HR_COLUMN_MASK);
    case TRUNCATE:
        return hr_lexer_count(&parser->lexer, name, &spec->truncate);
    case LENGTHS:
        return parse_name(parser, ",", HR_COLUMN_LENGTHS);
    case LABELS:
        return parse_shift(parser);
    default:
        return parse_squeezed_axis(parser);
    }
}

/* A modifier, and the value decoder that it belongs to, if any. */
struct choice {
    const struct hr_value_decoder *decoder;
    size_t modifier;
};

static bool choose_modifier(struct hr_lexer *lexer, struct choice *choice)
{
    enum { CHOICES_MAX = MODIFIER_COUNT + HR_COUNT_OF(value_decoders) * HR_DECODER_MODIFIERS_MAX };
    struct choice choices[CHOICES_MAX];
    const char *names[CHOICES_MAX];
    size_t count = 0;
    for (; count < MODIFIER_COUNT; count++) {
        choices[count] = (struct choice){NULL, count};
        names[count] = hr_modifiers[count].name;
    }
    for (size_t row = 0; row < HR_COUNT_OF(value_decoders); row++) {
        const struct hr_value_decoder *decoder = value_decoders[row];
        for (size_t i = 0; i < HR_DECODER_MODIFIERS_MAX && decoder->modifiers[i].name; i++) {
            choices[count] = (struct choice){decoder, i};
            names[count++] = decoder->modifiers[i].name;
        }
    }
    size_t chosen;
    if (!hr_lexer_choice(lexer, "modifier", names, count, &chosen))
        return false;
    *choice = choices[chosen];
    return true;
}

/* The first of a value decoder's modifiers gives the spec that decoder, with its defaults. */
static bool adopt_decoder(struct parser *parser, const struct hr_value_decoder *decoder,
                          const char *modifier)
{
    struct hr_spec *spec = parser->spec;
    if (spec->value_decoder)
        return spec->value_decoder == decoder ||
               hr_lexer_refuse(&parser->lexer, "%s does not apply to %s", modifier,
                               spec->value_decoder->noun);
    spec->value_decoder = decoder;
    spec->decoded.settings = malloc(decoder->settings_bytes);
    if (spec->decoded.settings)
        memcpy(spec->decoded.settings, decoder->default_settings, decoder->settings_bytes);
    parser->lexer.no_memory = !spec->decoded.settings;
    return !parser->lexer.no_memory;
}

static bool parse_decoder_value(struct parser *parser, size_t modifier)
{
    const struct hr_value_decoder *decoder = parser->spec->value_decoder;
    for (size_t i = 0; i < HR_SIDE_COLUMNS_MAX && modifier > 0; i++) {
        if (decoder->side_columns[i].modifier == modifier)
            return parse_name(parser, ",", HR_COLUMN_FIRST_SIDE + i);
    }
    return decoder->parse_value(&parser->lexer, modifier, parser->spec->decoded.settings);
}

static bool parse_modifier(struct parser *parser)
{
    struct hr_lexer *lexer = &parser->lexer;
    struct choice choice;
    if (!choose_modifier(lexer, &choice))
        return false;
    const struct hr_value_decoder *decoder = choice.decoder;
    struct hr_modifier modifier = (decoder ? decoder->modifiers : hr_modifiers)[choice.modifier];
    bool *given = &(decoder ? parser->given_to_decoder : parser->given)[choice.modifier];
    bool is_squeeze = !decoder && choice.modifier == SQUEEZE;
    if (decoder && !adopt_decoder(parser, decoder, modifier.name))
        return false;
    if (*given && !is_squeeze)
        return hr_lexer_refuse(lexer, "%s is given twice", modifier.name);
    *given = true;
    if (!hr_lexer_accept(lexer, '=')) {
        parser->squeeze_ones |= is_squeeze;
        return modifier.value != HR_NEEDS_VALUE ||
               hr_lexer_refuse(lexer, "%s needs a value, as in %s=...", modifier.name,
                               modifier.name);
    }
    if (modifier.value == HR_HAS_NO_VALUE)
        return hr_lexer_refuse(lexer, "%s takes no value", modifier.name);
    return decoder ? parse_decoder_value(parser, choice.modifier)
                   : parse_value(parser, choice.modifier);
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
    if (parser->given[LABELS] && !spec->labels)
        spec->labels = HR_LABELS_ALIGNED;
    if (parser->given[TOKENIZE] && !spec->tokenizing)
        spec->tokenizing = HR_TOKENIZE_FRAMED;
    spec->is_list = parser->given[LIST];
    spec->is_raw = parser->given[RAW];
    spec->takes_log = parser->given[LOG1P];
    spec->is_stacked = parser->given[STACK];
    spec->ragged = parser->given[RAGGED];
    spec->empty_is_missing = parser->given[EMPTY_IS_MISSING];
    return hr_lexer_accept(lexer, '\0') || hr_lexer_expected(lexer, "',' and a modifier");
}
