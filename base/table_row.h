/*
 * A row of a table, as a record of kind HR_RECORD_ROW. It holds only the columns that were asked
 * for, side by side, so that a shuffled batch fetches a few cache lines for it and not one for each
 * column:
 *
 *   the address of its layout | a bit for each null | a slot for each column | strings and lists
 *
 * A row is aligned to 8 bytes. It holds addresses of its own parts, so it must never be moved.
 */
#ifndef HR_BASE_TABLE_ROW_H
#define HR_BASE_TABLE_ROW_H

#include "base/nested.h"
#include "base/numbers.h"

enum hr_table_node_kind {
    HR_NODE_LEAF,
    HR_NODE_STRUCT,
    HR_NODE_LIST,
    HR_NODE_MAP,       /* A list of structs of a key and a value. */
    HR_NODE_DICTIONARY /* Of structs, whose nulls cannot be told from those of their fields. */
};

/* One step on the way from a row down to a leaf. */
struct hr_table_node {
    uint32_t number;     /* Columns that share the node have the same. */
    uint16_t name_bytes; /* Its part of the column's name. The element of a list has none. */
    uint8_t kind;
    uint8_t defined_level; /* From which it is not null. From the next, a list has an element. */
};

/*
 * Parquet's levels, which place one entry of a column: a value, or else a null or an empty list on
 * the way to it. They are all that tells a null struct from a struct of nulls.
 */
struct hr_table_levels {
    uint8_t repetition; /* The list in which the entry goes on, from 1; or 0 to start a row. */
    uint8_t definition;
};

/* A leaf of a table's schema. */
struct hr_table_column {
    struct hr_bytes name;   /* The names on the way to it, joined by dots. */
    const char *unreadable; /* NULL, or what it holds that cannot be given, as in "a union". */
    enum hr_type type;      /* Of its items in a row. */
    enum hr_type declared;  /* By the schema, which may be narrower. */
    uint8_t depth;          /* The lists around an item. */
    bool is_field;          /* Of a struct. A column at the top with the same name hides it. */
    bool is_text;           /* Its strings are meant to be UTF-8. */
    bool is_untyped;        /* It is text that a feature may also read as a number. */
    bool has_decimal_comma; /* In such a number. */
    const char *format;     /* As in struct hr_value. */

    /* From the top to the leaf. Columns of CSV and of partitions have none. */
    const struct hr_table_node *nodes;
    uint32_t node_count;

    /* A layout fills these in. */
    bool is_hidden; /* By another column of the same name. */
    uint32_t slot;  /* Its offset in a row; 0 if the column is not read. */
    uint32_t null_bit;
    uint32_t levels_slot; /* Of a span of its levels; 0 unless a map is to see its nesting. */
};

/* What the rows of one schema have in common. It outlasts them, and never changes. */
struct hr_table_layout {
    const struct hr_table_column *columns; /* All that are stored, in stored order. */
    uint32_t column_count;
    const uint32_t *read; /* The numbers of those that rows hold, in the order of their bits. */
    uint32_t read_count;
    uint32_t fixed_bytes; /* Of a row, up to its strings and lists. */
};

/* The slot of a string, or of a struct hr_nested. Any other slot is the number itself. */
struct hr_table_span {
    uint32_t offset; /* In the row. */
    uint32_t size;
};

enum { HR_TABLE_NULLS_OFFSET = sizeof(struct hr_table_layout *) };

static inline bool hr_table_column_has_span(const struct hr_table_column *column)
{
    return column->depth > 0 || column->type == HR_BYTES;
}

/* Whether a name is that key, or that of something within it. */
static inline bool hr_table_name_is_under(struct hr_bytes name, struct hr_bytes key)
{
    return (name.size == key.size || (name.size > key.size && name.data[key.size] == '.')) &&
           (!key.size || memcmp(name.data, key.data, key.size) == 0);
}

static inline const struct hr_table_layout *hr_table_row_layout(const uint8_t *row)
{
    return *(const struct hr_table_layout *const *)row;
}

/* JSON has no float32 or decimal comma, so a line that where will test keeps its row before it. */
static inline const uint8_t *hr_table_row_of_line(const uint8_t *line)
{
    return ((const uint8_t *const *)line)[-1];
}

static inline bool hr_table_row_is_null(const uint8_t *row, uint32_t null_bit)
{
    return row[HR_TABLE_NULLS_OFFSET + null_bit / 8] >> null_bit % 8 & 1;
}

static inline struct hr_bytes hr_table_row_span(const uint8_t *row, uint32_t slot)
{
    const struct hr_table_span *span = (const struct hr_table_span *)(row + slot);
    return (struct hr_bytes){row + span->offset, span->size};
}

static inline const struct hr_nested *hr_table_row_nested(const uint8_t *row, uint32_t slot)
{
    return (const struct hr_nested *)hr_table_row_span(row, slot).data;
}

#endif
