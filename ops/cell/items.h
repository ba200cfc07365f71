/* Reading the stored values of one feature, or of one step of a list, as a column's type. */
#ifndef HR_OPS_CELL_ITEMS_H
#define HR_OPS_CELL_ITEMS_H

#include "ops/fields/example/example.h"
#include "ops/fields/example/varint.h"
#include "ops/spec/spec.h"

enum { HR_ITEMS_CHUNK = 1024 };

/* A read may overwrite this many bytes after the items that it was asked for. */
#define HR_ITEMS_SPILL_BYTES (HR_VARINT_SPILL_VALUES * sizeof(int64_t))

/* One thread's kernels and buffers. They serve one struct hr_items at a time. */
struct hr_item_scratch {
    const struct hr_varint_kernels *varints;
    int64_t decoded[HR_ITEMS_CHUNK + HR_VARINT_SPILL_VALUES];
    int64_t discarded[HR_ITEMS_CHUNK];
    struct hr_bytes string;
};

/*
 * The values that are yet to be read. They are taken from ready. When that is empty it is refilled
 * from run, which is still encoded, and run in turn from later or strings.
 */
struct hr_items {
    uint64_t count; /* Those not yet read. */
    enum hr_type type;
    bool is_default;       /* They are items of the column already. */
    bool repeats;          /* ready is one item, which never runs out. */
    bool has_run;          /* An empty run is still one string. */
    struct hr_bytes ready; /* Items of that type. */
    struct hr_bytes run;
    struct hr_values *later;        /* May be NULL. */
    const struct hr_bytes *strings; /* Likewise. They hold the rest of the count, as raw values. */

    /* NULL, or a flag for each item of the whole field, and the number of the next item there. */
    const uint8_t *is_null;
    uint32_t next;
};

/* Whether stored int64 values are the column's items as they are. */
static inline bool hr_keeps_int64(const struct hr_spec *spec)
{
    return spec->type == HR_INT64 && spec->kind == HR_KIND_INT64 && !spec->modulus;
}

/*
 * Read the next count items as spec->type. With no out they are only checked. False if one is
 * malformed or does not fit; error then has the cause.
 */
HR_MUST_CHECK bool hr_items_read(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                                 struct hr_items *items, uint64_t count, uint8_t *out,
                                 struct hr_error *error);

/* Pass over count items, which must be well formed but need not fit. */
HR_MUST_CHECK bool hr_items_skip(struct hr_item_scratch *scratch, const struct hr_spec *spec,
                                 struct hr_items *items, uint64_t count, struct hr_error *error);

/* Say that the feature's stored form is broken. Returns false. */
bool hr_blame_encoding(struct hr_error *error, const struct hr_spec *spec);

#endif
