#include "ops/text/split/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "ops/text/split/translate.h"

/* Only repeated groups need much. It is address space, which gets pages as it is used. */
#define STACK_BYTES_MAX (128 * HR_MIB)

/* What one search may spend, in PCRE2's steps. Going over a long run a few times stays below it. */
#define STEPS_MIN 10000000
#define STEPS_PER_BYTE 64

struct hr_regex {
    pcre2_code *code;
    bool has_jit; /* Some systems forbid it. The interpreter finds the same matches. */
};

struct hr_regex_state {
    const struct hr_regex *regex;
    pcre2_match_data *found;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
};

static enum hr_status compile(const char *translated, pcre2_code **code, struct hr_error *error)
{
    int number;
    PCRE2_SIZE offset;
    *code = pcre2_compile((PCRE2_SPTR)translated, PCRE2_ZERO_TERMINATED,
                          PCRE2_UTF | PCRE2_NEVER_UCP, &number, &offset, NULL);
    if (*code)
        return HR_OK;
    if (number == PCRE2_ERROR_HEAP_FAILED)
        return hr_fail_no_memory(error);
    PCRE2_UCHAR cause[128] = "";
    pcre2_get_error_message(number, cause, sizeof cause);
    return hr_fail(error, HR_UNSUPPORTED, "PCRE2 does not support the pattern: %s", cause);
}

enum hr_status hr_regex_compile(struct hr_bytes pattern, struct hr_regex **regex,
                                struct hr_error *error)
{
    *regex = NULL;
    char *translated;
    pcre2_code *code = NULL;
    enum hr_status status = hr_pattern_translate(pattern, &translated, error);
    if (status == HR_OK)
        status = compile(translated, &code, error);
    free(translated);
    if (status != HR_OK)
        return status;
    *regex = malloc(sizeof **regex);
    if (!*regex) {
        pcre2_code_free(code);
        return hr_fail_no_memory(error);
    }
    **regex = (struct hr_regex){code, pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0};
    return HR_OK;
}

void hr_regex_destroy(struct hr_regex *regex)
{
    if (regex)
        pcre2_code_free(regex->code);
    free(regex);
}

struct hr_regex_state *hr_regex_state_create(const struct hr_regex *regex)
{
    struct hr_regex_state *state = malloc(sizeof *state);
    if (!state)
        return NULL;
    *state = (struct hr_regex_state){
        .regex = regex,
        .found = pcre2_match_data_create(1, NULL),
        .context = pcre2_match_context_create(NULL),
        .stack = regex->has_jit ? pcre2_jit_stack_create(32 * HR_KIB, STACK_BYTES_MAX, NULL) : NULL,
    };
    if (!state->found || !state->context || (regex->has_jit && !state->stack)) {
        hr_regex_state_destroy(state);
        return NULL;
    }
    pcre2_jit_stack_assign(state->context, NULL, state->stack);
    pcre2_set_heap_limit(state->context, STACK_BYTES_MAX / HR_KIB);
    return state;
}

void hr_regex_state_destroy(struct hr_regex_state *state)
{
    if (!state)
        return;
    pcre2_match_data_free(state->found);
    pcre2_match_context_free(state->context);
    pcre2_jit_stack_free(state->stack);
    free(state);
}

enum hr_status hr_regex_find(struct hr_regex_state *state, struct hr_bytes text, uint64_t from,
                             struct hr_match *match, struct hr_error *error)
{
    uint64_t steps = STEPS_MIN + STEPS_PER_BYTE * (text.size - from);
    pcre2_set_match_limit(state->context, (uint32_t)hr_min(steps, UINT32_MAX));
    int result = (state->regex->has_jit ? pcre2_jit_match : pcre2_match)(
        state->regex->code, text.size ? text.data : (PCRE2_SPTR) "", text.size, from,
        PCRE2_NO_UTF_CHECK, state->found, state->context);
    if (result == PCRE2_ERROR_NOMATCH)
        return HR_END;
    if (result == PCRE2_ERROR_NOMEMORY)
        return hr_fail_no_memory(error);
    if (result < 0)
        return hr_fail(error, HR_MISMATCH,
                       "has text on which the tokenizer's pattern backtracks too much");
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(state->found);
    *match = (struct hr_match){offsets[0], offsets[1]};
    return HR_OK;
}
