/*
 * A feature becomes a spec in two steps: spec_text.c reads its text, and spec_check.c checks that
 * the parts agree. This is what the two share. Calls fail as the lexer's do.
 */
#ifndef HR_OPS_SCHEMA_SPEC_TEXT_H
#define HR_OPS_SCHEMA_SPEC_TEXT_H

#include "ops/spec/value_decoder.h"

enum modifier {
    FROM,
    DEFAULT,
    PRESENT,
    RAW,
    TOKENIZE,
    HASH,
    MODULO,
    LOG1P,
    STACK,
    PAD,
    PAD_SIDE,
    PAD_TO,
    MULTIPLE,
    MASK,
    TRUNCATE,
    LENGTHS,
    LABELS,
    EMPTY_IS_MISSING,
    RAGGED,
    LIST,
    SQUEEZE,
    MODIFIER_COUNT,

    FIRST_FOR_PADDING = PAD,
    LAST_FOR_PADDING = MASK,
    LAST_FOR_VARYING = LENGTHS
};

extern const struct hr_modifier hr_modifiers[MODIFIER_COUNT];

struct parser {
    struct hr_lexer lexer;
    struct hr_spec *spec;
    uint8_t *items;                /* Where the next item of a default or a pad value goes. */
    struct hr_bytes *alternatives; /* Room for one more than the text has semicolons. */
    bool given[MODIFIER_COUNT];
    bool given_to_decoder[HR_DECODER_MODIFIERS_MAX];
    bool squeeze_ones;
    bool squeezed[HR_SPEC_RANK_MAX];
};

/* Read the whole text into the spec, without asking whether its parts agree. */
bool hr_parse_spec_text(struct parser *parser);

/*
 * If the feature has a value decoder, check it, and move all that describes its rows to
 * spec->decoded. What is left describes the stored byte string.
 */
bool hr_settle_value_decoder(struct parser *parser);

#endif
