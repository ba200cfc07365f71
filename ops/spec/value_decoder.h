/*
 * A value decoder turns one stored byte string, such as a JPEG, into a row of a fixed shape. It
 * brings its own modifiers, and a feature asks for it by naming the first of them.
 *
 * To add one, write a struct hr_value_decoder and list it in ops/schema/spec_text.c.
 */
#ifndef HR_OPS_SPEC_VALUE_DECODER_H
#define HR_OPS_SPEC_VALUE_DECODER_H

#include "ops/spec/lexer.h"
#include "ops/spec/spec.h"
#include "ops/spec/workspace.h"

enum { HR_DECODER_MODIFIERS_MAX = 16 };

/* One value to decode. The result must depend on the spec, the bytes and the seed alone. */
struct hr_value_task {
    const struct hr_spec *spec;
    struct hr_bytes encoded;
    uint64_t seed;
    struct hr_workspace *workspace;
    uint8_t *out;           /* The row. With NULL, the value is only checked. */
    struct hr_error *cause; /* May be NULL. */
};

struct hr_value_decoder {
    const char *noun;       /* For messages, as in "an image". */
    const char *size_limit; /* The modifier that refuses values which are too large to decode. */

    /* ---- Reading a feature's text. These fail as the lexer's calls do. ---- */

    struct hr_modifier modifiers[HR_DECODER_MODIFIERS_MAX]; /* Unused ones have no name. */
    const void *default_settings;
    size_t settings_bytes;

    /* Read what follows "NAME=" for the modifier of that number. */
    bool (*parse_value)(struct hr_lexer *lexer, size_t modifier, void *settings);

    /* Check spec->decoded, and complete its settings. given has a flag for each modifier. */
    bool (*settle)(struct hr_lexer *lexer, const bool *given, const struct hr_spec *spec);

    /* ---- Building batches ---- */

    /* Whether the seed makes a difference. */
    bool (*is_random)(const void *settings);

    /* One thread's state, for all features. NULL if there is no memory. */
    void *(*create)(void);
    void (*destroy)(void *state);

    /*
     * On failure the row is unspecified. Then either the workspace ran out, and the call is made
     * again with a larger one, or the cause says what is wrong with the value.
     */
    bool (*decode)(void *state, const struct hr_value_task *task);
};

/* The name of the modifier that asks for the decoder. */
static inline const char *hr_value_decoder_name(const struct hr_value_decoder *decoder)
{
    return decoder->modifiers[0].name;
}

#endif
