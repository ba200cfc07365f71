/*
 * A field source knows one kind of record: given such a record and a key, it gives the stored
 * values. Nothing else in ops/ looks inside a record, or asks which kind it is.
 *
 * To add one, write a struct hr_field_source, give it an enum hr_record_kind, and list it in
 * finder.c. Only get and list_keys are required; every other member may be left zero.
 */
#ifndef HR_OPS_FIELDS_FIELD_SOURCE_H
#define HR_OPS_FIELDS_FIELD_SOURCE_H

#include "base/record.h"
#include "ops/fields/field.h"

struct hr_example_key;

/* The record in which one thread is looking for features. They are numbered as in specs. */
struct hr_lookup {
    void *state; /* From the source's create. */
    struct hr_record record;
    const struct hr_spec *specs;
    size_t spec_count;
};

/* Some features, by number and in order. */
struct hr_feature_list {
    const uint32_t *numbers;
    size_t count;
};

/* The key lasts for the call only. Return false to stop. */
typedef bool hr_key_visitor(void *context, struct hr_bytes key, bool is_list);

enum {
    HR_VISITED_KEYS_MAX = 65536, /* More cannot be described. */
    HR_INNER_KEYS_MAX = 256      /* A JSON object with more inside it is a map, and no struct. */
};

/* What a table's schema says of a column, and so even of a null. */
struct hr_declared {
    enum hr_type type;
    uint32_t depth;         /* How many lists lie around the values. */
    bool is_text;           /* The bytes are a string. */
    bool is_untyped;        /* The values are strings, as in CSV, that may spell another type. */
    const char *unreadable; /* The name of a type that cannot be given; or NULL. */
};

/* What the field for a value of JSON does not show. */
struct hr_json_traits {
    bool is_bool;       /* Its integers are all true or false. */
    bool is_object;     /* It is the text of an object, or of lists of them. */
    bool is_whole_text; /* It is the text of a list that no shape suits. */
    bool is_gathered;   /* The key leads through a list, so the value has no one text. */
    bool is_list, is_empty_list;
    bool is_too_deep;   /* It has more lists inside each other than a field can. */
    size_t inner_bytes; /* How much of the key follows the outermost object's member. */
};

/* Is shown the values of each key, in one of four forms. Any status but HR_OK ends the visit. */
struct hr_value_visitor {
    void *context;

    /* Values that have a kind but no shape. */
    enum hr_status (*entry)(void *context, const struct hr_example_key *key);

    /* Values that have a type and a shape. They need not be aligned. */
    enum hr_status (*tensor)(void *context, struct hr_bytes key, const struct hr_tensor *tensor,
                             bool is_big_endian);

    /*
     * A value of a table: a scalar (HR_FIELD_ARRAY of one item, HR_FIELD_NUMBER, or
     * HR_FIELD_RUN of a string), HR_FIELD_NESTED, or HR_FIELD_ABSENT for a null. Nothing need
     * outlast the call.
     */
    enum hr_status (*field)(void *context, struct hr_bytes key, const struct hr_field *field,
                            const struct hr_declared *declared);

    /* The same for JSON. The field is HR_FIELD_UNREADABLE if no feature reads the value. */
    enum hr_status (*json)(void *context, struct hr_bytes key, const struct hr_field *field,
                           const struct hr_json_traits *traits);
};

struct hr_field_source {
    /* ---- Finding the features that were asked for. The steady state may not allocate. ---- */

    /* One thread's state. specs is borrowed for its life. NULL if there is no memory. */
    void *(*create)(const struct hr_spec *specs, size_t count);
    void (*destroy)(void *state);

    /* Look through a new record once, for all features. False if it is malformed as a whole. */
    bool (*open)(const struct hr_lookup *lookup);

    /* A field that needs a copy may last only until the next call. */
    void (*get)(const struct hr_lookup *lookup, size_t feature, struct hr_field *field);

    /* For a source that sets needs_copy: write the field's bytes to out, in the machine's order. */
    void (*copy)(const struct hr_lookup *lookup, size_t feature, const struct hr_field *field,
                 uint8_t *out);

    /*
     * A shortcut, for a source that can store some scalars straight into their columns. Before a
     * batch, aim is told where each fixed feature's first item is. open_and_store is then called
     * instead of open, and returns the features that it did not store, or NULL where open would
     * fail.
     */
    void (*aim)(void *state, size_t feature, void *items);
    const struct hr_feature_list *(*open_and_store)(const struct hr_lookup *lookup, size_t row);

    /* Small fields tend to follow a large one, so a record's end is worth prefetching too. */
    bool prefetches_end;

    /* ---- Keys and messages ---- */

    /* Visit the keys in stored order. False if the visitor stops, or the record is malformed. */
    bool (*list_keys)(struct hr_record record, hr_key_visitor *visit, void *context);

    /* Whether a feature reads a key that list_keys gave. By default their bytes must be equal. */
    bool (*reads_key)(const struct hr_spec *spec, struct hr_bytes key);

    /* If all records have the same single key: what to tell a user who asks for another. */
    const char *only_key_advice;

    /* The same, for a source in which only some records are like that. NULL for the others. */
    const char *(*advise_on_key)(struct hr_record record);

    /* For a source whose open can fail: set the error to say why it did. */
    void (*explain_failure)(struct hr_record record, struct hr_error *error);

    /* If people know a record by a name of its own, add that to the end of an error. */
    void (*append_name)(struct hr_record record, struct hr_error *error);

    /* ---- For hr_inspect() ---- */

    /*
     * Show every key's values to the visitor, and return its failure. The source's own failures
     * come with no message: HR_MISMATCH for a malformed record, HR_DAMAGED for one that is of use
     * though it has no JSON object where one might be, or HR_NO_MEMORY.
     */
    enum hr_status (*visit_values)(struct hr_record record, const struct hr_value_visitor *visitor);

    /* The content in struct hr_report, and the same if some key is a list. */
    const char *content, *content_with_lists;

    /* The records are that content even if they show no key. */
    bool is_content_certain;

    /* The values are token ids, and the option token_feature renames their key. */
    bool holds_tokens;
};

extern const struct hr_field_source hr_example_source, hr_line_source, hr_sample_source,
    hr_row_source, hr_decoded_source, hr_prepared_source, hr_fieldless_source, hr_token_source;

#define HR_KEY(literal) ((struct hr_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

#endif
