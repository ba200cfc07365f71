/*
 * A value decoder turns one stored byte string, such as a JPEG, into a row. It brings its own
 * modifiers, and a feature asks for it by naming the first of them.
 *
 * A row's shape is fixed, or has a -1 for each of two neighbouring dimensions, its sides. The
 * builder then has every value measured before it decodes any, and does the padding itself.
 *
 * To add one, write a struct hr_value_decoder and list it in ops/schema/spec_text.c.
 */
#ifndef HR_OPS_SPEC_VALUE_DECODER_H
#define HR_OPS_SPEC_VALUE_DECODER_H

#include "ops/spec/keys.h"
#include "ops/spec/lexer.h"
#include "ops/spec/spec.h"
#include "ops/spec/workspace.h"

enum { HR_DECODER_MODIFIERS_MAX = 32 };

/* A further column that says something of each value. Its modifier names it: MODIFIER=COLUMN. */
struct hr_side_column {
    size_t modifier; /* Its number, which is never 0. parse_value() is not called for it. */
    enum hr_type type;
    int64_t items; /* In a row. 0 makes a scalar. */
};

/* One value to decode. The result must depend on the spec, the bytes, the seed and the guidance
 * alone. */
struct hr_value_task {
    const struct hr_spec *spec;
    struct hr_bytes encoded;
    uint64_t seed;
    uint64_t guidance; /* From other values of the record; or 0. */
    struct hr_workspace *workspace;
    uint8_t *out;           /* The row, with no padding. With NULL, the value is only checked. */
    struct hr_error *cause; /* May be NULL. */

    /* The row of each side column, zeroed, for decode() to fill in. NULL if it is not wanted. */
    void *side_rows[HR_SIDE_COLUMNS_MAX];
};

struct hr_value_decoder {
    const char *noun;       /* For messages, as in "an image". */
    const char *size_limit; /* The modifier that refuses values which are too large to decode. */

    /* ---- Reading a feature's text. These fail as the lexer's calls do. ---- */

    struct hr_modifier modifiers[HR_DECODER_MODIFIERS_MAX];  /* Unused ones have no name. */
    struct hr_side_column side_columns[HR_SIDE_COLUMNS_MAX]; /* Unused ones are zeroed. */
    const void *default_settings;
    size_t settings_bytes;

    /* Read what follows "NAME=" for the modifier of that number. */
    bool (*parse_value)(struct hr_lexer *lexer, size_t modifier, void *settings);

    /* Check spec->decoded, and complete its settings. given has a flag for each modifier. */
    bool (*settle)(struct hr_lexer *lexer, const bool *given, const struct hr_spec *spec);

    /* Whether decode() itself puts spec->decoded.pad into a fixed shape. May be NULL, for never. */
    bool (*pads)(const void *settings);

    /* Why a feature cannot share a batch with another of this decoder's, or NULL. May be NULL. */
    const char *(*conflict)(const void *settings, const void *other_settings);

    /* ---- Building batches ---- */

    /* Whether the seed makes a difference. */
    bool (*is_random)(const void *settings);

    /*
     * A value may depend on those under other keys, as a mask takes its photo's orientation. A
     * feature is refused if misalignment() has a cause for every feature that it follows. guide()
     * is shown each of their values in turn, and updates the task's guidance. All may be NULL.
     */
    bool (*follows)(const void *settings, const void *leader_settings);
    const char *(*misalignment)(const struct hr_spec *spec, const struct hr_spec *leader);
    void (*guide)(struct hr_value_task *task, const struct hr_spec *leader,
                  struct hr_bytes leader_encoded);

    /* One thread's state, for all features. NULL if there is no memory. */
    void *(*create)(void);
    void (*destroy)(void *state);

    /*
     * On failure the row is unspecified. Then either the workspace ran out, and the call is made
     * again with a larger one, or the cause says what is wrong with the value.
     */
    bool (*decode)(void *state, const struct hr_value_task *task);

    /*
     * Where the shape varies: the two sides of the row that decode() would write, from the value's
     * header. The batch is allocated by them, so size_limit must be checked here. The task has no
     * out, and a failure is as decode()'s. May be NULL if settle() refuses every -1.
     */
    bool (*measure)(void *state, const struct hr_value_task *task, uint32_t sides[2]);
};

/* The name of the modifier that asks for the decoder. */
static inline const char *hr_value_decoder_name(const struct hr_value_decoder *decoder)
{
    return decoder->modifiers[0].name;
}

/* Whether a feature that has a decoder takes guidance from another feature. */
static inline bool hr_spec_follows(const struct hr_spec *spec, const struct hr_spec *leader)
{
    const struct hr_value_decoder *decoder = spec->value_decoder;
    return decoder->follows && leader->value_decoder == decoder &&
           !hr_specs_share_value(leader, spec) &&
           decoder->follows(spec->decoded.settings, leader->decoded.settings);
}

#endif
