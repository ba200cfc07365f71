/* Finding where a row of CSV ends, and the cells in it. */
#ifndef HR_IO_FORMAT_CSV_ROW_H
#define HR_IO_FORMAT_CSV_ROW_H

#include "base/numbers.h"
#include "io/format/format.h"

/* A row of several lines must end within so much, which bounds the look past a stray quote. */
#define HR_CSV_LINES_BYTES_MAX (16 * HR_MIB)

enum hr_csv_verdict {
    HR_CSV_UNDECIDED, /* More bytes will tell. They never change any other verdict. */
    HR_CSV_WHOLE,     /* It may still have a wrong number of cells. */
    HR_CSV_AMBIGUOUS, /* It is one row with line breaks in quotes, or several with stray quotes. */

    /* The row is then only its first line. */
    HR_CSV_UNCLOSED,
    HR_CSV_TEXT_AFTER_QUOTE
};

struct hr_csv_row {
    enum hr_csv_verdict verdict;
    size_t size;
    size_t extent; /* With its line end. */
    uint64_t cell_count;
    bool has_quotes; /* Some may enclose a cell. */
    bool has_lines;  /* More than one. */
};

/* The row that starts the view, which is not empty. The view's framing plays no part. */
struct hr_csv_row hr_csv_row_measure(const struct hr_view *view, struct hr_csv_dialect dialect);

/* Whether it is nothing but white space and delimiters, as a spreadsheet writes an empty row. */
bool hr_csv_row_is_blank(struct hr_bytes row, struct hr_csv_dialect dialect);

/* Never 0. Its low 16 bits are those of the size, so most rows need no hashing to differ. */
uint64_t hr_csv_row_digest(struct hr_bytes row);

struct hr_csv_cell {
    struct hr_bytes text; /* Without any quotes around it. */
    bool has_escapes;     /* Each quote in it is doubled. */
};

/* What is left of a row, without its line end. */
struct hr_csv_cells {
    const uint8_t *at; /* NULL after the last cell. */
    const uint8_t *end;
    struct hr_csv_dialect dialect;
};

struct hr_csv_cells hr_csv_cells_of(struct hr_bytes row, struct hr_csv_dialect dialect);

/* After the last cell, it gives empty ones. */
struct hr_csv_cell hr_csv_cells_next(struct hr_csv_cells *cells);

/*
 * Cut a row that has no quoted cell. starts[i] is where cell i starts, and one past the delimiter
 * or the row's end that stops cell i - 1. It stops once starts[count] is set, and needs room for
 * HR_CSV_STARTS_SLACK more. Cells that the row lacks are empty.
 */
enum { HR_CSV_STARTS_SLACK = 64 };
void hr_csv_row_cut(struct hr_bytes row, uint8_t delimiter, uint32_t count, size_t *starts);

#endif
