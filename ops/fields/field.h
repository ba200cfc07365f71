/* A field is what one record stores for one feature, before it is checked or converted. */
#ifndef HR_OPS_FIELDS_FIELD_H
#define HR_OPS_FIELDS_FIELD_H

#include "base/nested.h"
#include "ops/spec/spec.h"

struct hr_landmarks;

enum hr_field_form {
    HR_FIELD_ABSENT,
    HR_FIELD_RUN,       /* bytes is one string, or numbers packed as protobuf packs that kind. */
    HR_FIELD_ENTRY,     /* bytes is the body of an Example's entry, not yet checked. */
    HR_FIELD_TENSOR,    /* In a list, the tensor's first dimension is the steps. */
    HR_FIELD_ARRAY,     /* bytes is numbers of array.type, which make array.steps equal steps. */
    HR_FIELD_NUMBER,    /* One number: integer or real, as the kind says. */
    HR_FIELD_NESTED,    /* Lists, with or without the modifier list. bytes is their items. */
    HR_FIELD_MISPLACED, /* The key is a feature list where none was asked for, or the reverse. */
    HR_FIELD_UNREADABLE /* The record cannot give what was asked for, and explain says why. */
};

struct hr_field {
    /* Neighbours, so that one store sets both: a load that spans two stores must wait for them. */
    enum hr_field_form form : 8;
    enum hr_kind kind : 8;

    /*
     * The field can be measured, but its bytes are in another order than the machine's, or will not
     * outlast the next record. A copy mends both: the source's own, or
     * for HR_FIELD_NESTED a deep one that needs no help from the source.
     */
    bool needs_copy;

    uint32_t truncated; /* Only in a prepared record: the ids that were cut off these. */

    struct hr_bytes bytes;
    union {
        const struct hr_landmarks *landmarks; /* Of a run of integers; mostly NULL. */
        const struct hr_tensor *tensor;
        const struct hr_nested *nested;
        struct {
            enum hr_type type;
            uint32_t steps;
        } array;
        int64_t integer;
        double real;

        /* It is given the field's bytes, and continues an error that begins: feature "KEY" */
        void (*explain)(struct hr_bytes bytes, const struct hr_spec *spec, struct hr_error *error);
    };
};

static inline struct hr_field hr_array_field(enum hr_type type, struct hr_bytes items,
                                             uint32_t steps)
{
    return (struct hr_field){
        .form = HR_FIELD_ARRAY, .kind = hr_kind_for(type), .bytes = items, .array = {type, steps}};
}

/* The type of an HR_FIELD_NUMBER. */
static inline enum hr_type hr_number_type(const struct hr_field *field)
{
    return field->kind == HR_KIND_FLOAT ? HR_FLOAT64 : HR_INT64;
}

/* nested is borrowed. Lists with no item of a known type may have the kind HR_KIND_NONE instead. */
static inline struct hr_field hr_nested_field(const struct hr_nested *nested)
{
    return (struct hr_field){.form = HR_FIELD_NESTED,
                             .kind = hr_kind_for(nested->type),
                             .bytes = {nested->items, nested->count * hr_type_size(nested->type)},
                             .nested = nested};
}

/* The size of the copy that needs_copy asks for. */
static inline uint64_t hr_field_copy_bytes(const struct hr_field *field)
{
    return field->form == HR_FIELD_NESTED ? hr_nested_copy_bytes(field->nested) : field->bytes.size;
}

/* Make the copy of an HR_FIELD_NESTED at out, which is aligned to 8 bytes, and point to it. */
static inline void hr_field_copy_nested(struct hr_field *field, void *out)
{
    field->nested = hr_nested_copy(field->nested, out);
    field->bytes.data = field->nested->items;
    field->needs_copy = false;
}

#endif
