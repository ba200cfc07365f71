/* What reading a feature's text and making sense of it share. Calls fail as the lexer's do. */
#ifndef HR_OPS_SCHEMA_SPEC_TEXT_H
#define HR_OPS_SCHEMA_SPEC_TEXT_H

#include "ops/image/image_spec.h"
#include "ops/spec/lexer.h"
#include "ops/spec/spec.h"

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
    IMAGE,
    RANDOM_CROP,
    CENTER_CROP,
    FLIP,
    FULL_SCALE,
    ASPECT,
    MEAN,
    STD,
    PIXEL_LIMIT,
    MODIFIER_COUNT,

    LAST_WITH_VALUE = LENGTHS,
    FIRST_FOR_IMAGES_WITH_VALUE = ASPECT,
    FIRST_FOR_PADDING = PAD,
    LAST_FOR_PADDING = MASK,
    LAST_FOR_VARYING = LENGTHS
};

extern const char *const hr_modifier_names[MODIFIER_COUNT];

struct parser {
    struct hr_lexer lexer;
    struct hr_spec *spec;
    uint8_t *items; /* Where the next item of a default or a pad value goes. */
    bool given[MODIFIER_COUNT];
    bool squeeze_ones;
    bool squeezed[HR_SPEC_RANK_MAX];
    struct hr_image_spec image;
    size_t mean_count, std_count;
};

/* Read the whole text into the spec, without asking whether its parts agree. */
bool hr_parse_spec_text(struct parser *parser);

/* If the feature is an image, move its type and shape to spec->image, and check the rest. */
bool hr_settle_image(struct parser *parser);

#endif
