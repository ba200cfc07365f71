#include "ops/schema/spec_check.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/record.h"
#include "ops/schema/spec_text.h"
#include "ops/tensor/convert.h"

#define ROW_ITEMS_MAX ((uint64_t)1 << 48)

/* A narrower type has its item in the first bytes, since we are little-endian. */
static const int64_t ignored_label = -100; /* PyTorch's losses pass over it. */
static const int64_t no_origin = -1;

static bool is_integer(enum hr_type type)
{
    return hr_kind_for(type) == HR_KIND_INT64 && type != HR_BOOL;
}

static bool is_signed(enum hr_type type)
{
    return type == HR_INT8 || type == HR_INT16 || type == HR_INT32 || type == HR_INT64;
}

static bool settle_types(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    bool floats = hr_type_is_float(spec->type);
    spec->item_size = (uint32_t)hr_type_size(spec->type);
    if (hr_kind_for(spec->type) == HR_KIND_INT64)
        spec->range = hr_type_range(spec->type);
    if (spec->takes_log && !floats)
        return hr_lexer_refuse(&parser->lexer, "log1p needs a float column, as in "
                                               "'clicks:float32,log1p'; it reads integers too");
    if (spec->buckets && spec->modulus)
        return hr_lexer_refuse(&parser->lexer, "hash=N already gives ids below N; drop modulo");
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
    spec->declared.rank = spec->rank;
    spec->declared.first = spec->shape[0];
    spec->declared.last = spec->shape[spec->rank ? spec->rank - 1 : 0];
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
    if (spec->value_decoder) /* hr_settle_value_decoder() has seen to it. */
        return true;
    for (size_t i = FIRST_FOR_PADDING; i <= LAST_FOR_VARYING; i++) {
        if (parser->given[i] && !hr_spec_varies(spec))
            return hr_lexer_refuse(lexer, "%s needs a dimension of -1, as in [-1]",
                                   hr_modifiers[i].name);
        if (parser->given[i] && spec->ragged && i <= LAST_FOR_PADDING)
            return hr_lexer_refuse(lexer, "a ragged column is not padded; drop ragged or %s",
                                   hr_modifiers[i].name);
    }
    if (spec->ragged && !hr_spec_varies(spec) && spec->type != HR_BYTES)
        return hr_lexer_refuse(lexer, "ragged needs a dimension of -1, as in [-1]");
    if (spec->pad_to && spec->multiple)
        return hr_lexer_refuse(lexer, "pad_to and multiple both set the padded length; drop one");
    if (spec->pad_to && spec->truncate > spec->pad_to)
        return hr_lexer_refuse(lexer, "truncate must not be above pad_to");
    return true;
}

static bool settle_stacking(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    if (!spec->is_stacked)
        return true;
    bool is_sequence = spec->rank == 1 && spec->length_axis == 0 && !spec->is_list;
    if (spec->rank && !(is_sequence && spec->ragged))
        return hr_lexer_refuse(&parser->lexer,
                               "stack gathers scalars, or ragged features of shape [-1] without "
                               "'list', as in 'ids:int64[-1],ragged,stack=sparse'");
    if (spec->labels)
        return hr_lexer_refuse(&parser->lexer, "labels cannot be stacked; drop labels or stack");
    spec->is_key_major = spec->ragged;
    spec->ragged = is_sequence; /* A scalar's rows have one size, whatever its stack's have. */
    return true;
}

static bool settle_labels(struct parser *parser)
{
    struct hr_spec *spec = parser->spec;
    if (!spec->labels)
        return true;
    if (!is_integer(spec->type) || spec->rank != 1 || spec->length_axis != 0 || spec->is_list)
        return hr_lexer_refuse(&parser->lexer, "labels are integers of shape [-1], as in "
                                               "'labels:int64[-1],from=input_ids,labels'");
    if (spec->pad)
        return true;
    spec->pad = &ignored_label;
    return is_signed(spec->type) ||
           hr_lexer_refuse(&parser->lexer,
                           "labels has -100 where there is no target, which does not fit %s; use "
                           "a signed type, or give another value as pad=V",
                           hr_type_name(spec->type));
}

static bool check_tokenizing(struct parser *parser)
{
    static const enum modifier rivals[] = {RAW, HASH, MODULO};
    const struct hr_spec *spec = parser->spec;
    if (!spec->tokenizing)
        return true;
    if (!is_integer(spec->type) || spec->declared.rank != 1 || spec->length_axis != 0 ||
        spec->is_list)
        return hr_lexer_refuse(&parser->lexer,
                               "tokenize gives integers of shape [-1], as in "
                               "'ids:int32[-1],from=text,tokenize'; for rows of one length, add "
                               "truncate=N,pad_to=N");
    for (size_t i = 0; i < HR_COUNT_OF(rivals); i++) {
        if (parser->given[rivals[i]])
            return hr_lexer_refuse(&parser->lexer, "%s does not apply to a tokenizer's ids",
                                   hr_modifiers[rivals[i]].name);
    }
    return true;
}

static bool settle_origin(struct parser *parser)
{
    static const char *const keys[] = {[HR_ORIGIN_SOURCE] = "__source__",
                                       [HR_ORIGIN_SHARD] = "__shard__",
                                       [HR_ORIGIN_RECORD] = "__record__"};
    struct hr_spec *spec = parser->spec;
    for (enum hr_origin_key i = HR_ORIGIN_SOURCE; i < HR_COUNT_OF(keys); i++) {
        if (hr_spec_may_read(spec, (struct hr_bytes){(const uint8_t *)keys[i], strlen(keys[i])}))
            spec->origin = i;
    }
    if (!spec->origin)
        return true;
    const char *key = keys[spec->origin];
    if (spec->alternative_count)
        return hr_lexer_refuse(&parser->lexer,
                               "%s is not stored, so it cannot be one of several "
                               "keys; give it a feature of its own",
                               key);
    bool is_shard = spec->origin == HR_ORIGIN_SHARD;
    /* A narrower number could overflow at any point of a run. */
    bool suits = spec->kind == HR_KIND_BYTES
                     ? is_shard && !spec->is_raw && !spec->value_decoder
                     : is_integer(spec->type) && hr_type_size(spec->type) >= sizeof(int32_t);
    if (!suits || spec->is_list || hr_spec_varies(spec) || spec->inner != 1)
        return hr_lexer_refuse(&parser->lexer,
                               "%s is one integer of 32 or 64 bits, as in '%s:int64'%s", key, key,
                               is_shard ? ", or the path, as in '__shard__:bytes'" : "");
    /* In the padding of a packed row, a 0 would name a real record. */
    spec->pad = is_signed(spec->type) ? &no_origin : NULL;
    return !hr_spec_expects_absence(spec) ||
           hr_lexer_refuse(&parser->lexer, "every record has %s; drop default and present", key);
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
    for (size_t i = 0; i < HR_COLUMN_KIND_COUNT; i++) {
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
    /*
     * Every item and every alternative key takes two characters at least. No string is longer than
     * its spelling, but alternatives are kept twice: apart, and as one key.
     */
    size_t text_bytes = hr_round_up(strlen(text) + 1, sizeof(struct hr_bytes));
    size_t item_bytes = text_bytes / 2 * sizeof(struct hr_bytes);
    size_t key_bytes =
        strchr(text, ';') ? item_bytes + sizeof(struct hr_bytes) : sizeof(struct hr_bytes);
    char *storage = calloc(1, 3 * text_bytes + key_bytes + item_bytes + HR_RECORD_SLACK_BYTES);
    if (!storage)
        return hr_fail_no_memory(error);
    memcpy(storage, text, strlen(text) + 1);
    *spec = (struct hr_spec){.text = storage,
                             .steps_axis = HR_NO_AXIS,
                             .length_axis = HR_NO_AXIS,
                             .steps = 1,
                             .outer = 1,
                             .inner = 1};
    uint8_t *items = (uint8_t *)storage + text_bytes + key_bytes;
    struct parser parser = {
        .lexer = {.text = text, .at = text, .strings = items + item_bytes, .error = error},
        .spec = spec,
        .items = items,
        .alternatives = (struct hr_bytes *)(storage + text_bytes)};
    if (hr_parse_spec_text(&parser) && hr_settle_value_decoder(&parser) && settle_types(&parser) &&
        settle_shape(&parser) && settle_stacking(&parser) && check_padding(&parser) &&
        settle_labels(&parser) && check_tokenizing(&parser) && settle_origin(&parser) &&
        settle_default(&parser) && check_names(&parser))
        return HR_OK;
    hr_spec_free(spec);
    return parser.lexer.no_memory ? hr_fail_no_memory(error) : HR_INVALID;
}

void hr_spec_free(struct hr_spec *spec)
{
    free(spec->text);
    free(spec->decoded.settings);
    *spec = (struct hr_spec){0};
}
