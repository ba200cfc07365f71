/* A table's row as a line of JSON, which is its record when no feature names a column. */
#ifndef HR_IO_TABLE_JSON_ROW_H
#define HR_IO_TABLE_JSON_ROW_H

#include "base/table_row.h"

/* The most that hr_json_row_write() may write. */
uint64_t hr_json_row_bytes_max(const uint8_t *row);

/* Returns the line's size. It has no newline. */
size_t hr_json_row_write(const uint8_t *row, uint8_t *out);

#endif
