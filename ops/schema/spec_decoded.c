/* Checking a feature that has a value decoder. */
#include "base/numbers.h"
#include "ops/schema/spec_text.h"

static bool check_modifiers(const struct parser *parser)
{
    static const bool applies[MODIFIER_COUNT] = {
        [FROM] = true,   [DEFAULT] = true,  [PRESENT] = true, [EMPTY_IS_MISSING] = true,
        [PAD] = true,    [MULTIPLE] = true, [MASK] = true,    [LENGTHS] = true,
        [RAGGED] = true,
    };
    const struct hr_lexer *lexer = &parser->lexer;
    const struct hr_value_decoder *decoder = parser->spec->value_decoder;
    size_t first_given = 0;
    while (!parser->given_to_decoder[first_given])
        first_given++;
    if (first_given > 0)
        return hr_lexer_refuse(lexer, "%s is for %ss; add the modifier '%s'",
                               decoder->modifiers[first_given].name, hr_value_decoder_name(decoder),
                               hr_value_decoder_name(decoder));
    for (size_t i = 0; i < MODIFIER_COUNT; i++) {
        if (parser->given[i] && !applies[i])
            return hr_lexer_refuse(lexer, "%s does not apply to %s", hr_modifiers[i].name,
                                   decoder->noun);
    }
    return !parser->given[DEFAULT] || parser->spec->fallback.repeats ||
           hr_lexer_refuse(lexer, "%s's default is one value, which fills the shape",
                           decoder->noun);
}

static void move_row_description(struct hr_spec *spec)
{
    spec->decoded.type = spec->type;
    spec->decoded.rank = spec->rank;
    memcpy(spec->decoded.shape, spec->shape, sizeof spec->shape);
    spec->decoded.pad = spec->pad;
    spec->decoded.ragged = spec->ragged;
    spec->decoded.multiple = spec->multiple;
    spec->type = HR_BYTES;
    spec->rank = 0;
    spec->pad = NULL;
    spec->ragged = false;
    spec->multiple = 0;
}

/* Reduce a shape to outer, two sides and inner. False if it varies in any other way. */
static bool find_sides(struct hr_spec *spec)
{
    const int64_t *shape = spec->decoded.shape;
    uint32_t varying = 0;
    spec->decoded.outer = spec->decoded.inner = 1;
    for (uint32_t axis = 0; axis < spec->decoded.rank; axis++) {
        if (shape[axis] != HR_VARIES)
            *(varying ? &spec->decoded.inner : &spec->decoded.outer) *= (uint64_t)shape[axis];
        else if (varying++ == 0)
            spec->decoded.height_axis = axis;
    }
    spec->decoded.varies = varying > 0;
    return !varying || (varying == 2 && shape[spec->decoded.height_axis + 1] == HR_VARIES);
}

static bool check_padding(const struct parser *parser)
{
    static const enum modifier for_varying[] = {PAD, MULTIPLE, MASK, LENGTHS, RAGGED};
    const struct hr_spec *spec = parser->spec;
    const struct hr_value_decoder *decoder = spec->value_decoder;
    bool decoder_pads = decoder->pads && decoder->pads(spec->decoded.settings);
    for (size_t i = 0; i < HR_COUNT_OF(for_varying); i++) {
        enum modifier modifier = for_varying[i];
        const char *name = hr_modifiers[modifier].name;
        if (!parser->given[modifier])
            continue;
        if (!spec->decoded.varies && !(modifier == PAD && decoder_pads))
            return hr_lexer_refuse(&parser->lexer, "%s needs %s at its own size, as in [-1,-1,3]%s",
                                   name, decoder->noun,
                                   modifier == PAD && decoder->pads ? ", or letterbox" : "");
        if (spec->decoded.ragged && modifier <= LAST_FOR_PADDING)
            return hr_lexer_refuse(&parser->lexer,
                                   "a ragged column is not padded; drop ragged or %s", name);
    }
    return true;
}

bool hr_settle_value_decoder(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    if (!spec->value_decoder)
        return true;
    if (!check_modifiers(parser))
        return false;
    move_row_description(spec);
    bool is_shaped_well = find_sides(spec);
    if (!spec->value_decoder->settle(&parser->lexer, parser->given_to_decoder, spec))
        return false;
    if (!is_shaped_well)
        return hr_lexer_refuse(&parser->lexer,
                               "%s at its own size has -1 for both sides, as in [-1,-1,3]",
                               spec->value_decoder->noun);
    return check_padding(parser);
}
