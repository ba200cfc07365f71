/* What the user says of a source's CSV, and how one shard turns out to be written. */
#ifndef HR_IO_FORMAT_CSV_DIALECT_H
#define HR_IO_FORMAT_CSV_DIALECT_H

#include <stdbool.h>
#include <stdint.h>

/* The first three of each are numbered as their option's values are. */
enum hr_csv_header { HR_CSV_HEADER_AUTO, HR_CSV_HEADER_TRUE, HR_CSV_HEADER_FALSE };
enum hr_csv_decimal { HR_CSV_DECIMAL_AUTO, HR_CSV_DECIMAL_POINT, HR_CSV_DECIMAL_COMMA };
enum hr_csv_quoting {
    HR_CSV_QUOTING_AUTO, /* In a dialect: quotes are text in a row that only then fits. */
    HR_CSV_QUOTING_DOUBLE,
    HR_CSV_QUOTING_NONE
};

/* Zeros are the defaults. */
struct hr_csv_options {
    enum hr_csv_header header;
    enum hr_csv_quoting quoting;
    enum hr_csv_decimal decimal;
    uint8_t delimiter;
    uint64_t skip_lines;
    const char *encoding; /* Borrowed. NULL is UTF-8. */

    /* hr_probe() learns these from one shard, and settles decimal by it too. */
    enum hr_csv_header usual_header;
    bool has_wanted_column;
};

enum hr_csv_flag {
    HR_CSV_HAS_HEADER = 1,
    HR_CSV_HAS_BOM = 2,     /* So it is UTF-8, whatever the options say. */
    HR_CSV_SKIPS_SPACES = 4 /* Those at the start of a cell are no part of it. */
};

/* It is part of a framing, which the index stores as it is. */
struct hr_csv_dialect {
    uint32_t column_count;
    uint8_t delimiter;
    uint8_t line_end; /* LF, which may follow a CR; or CR. */
    uint8_t quoting;
    uint8_t flags;
};

#endif
