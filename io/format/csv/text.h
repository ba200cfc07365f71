/* Turning a cell into UTF-8 text, and a header into the names of columns. */
#ifndef HR_IO_FORMAT_CSV_TEXT_H
#define HR_IO_FORMAT_CSV_TEXT_H

#include <iconv.h>

#include "base/table_row.h"
#include "io/format/csv/row.h"

/* No byte of any encoding becomes more UTF-8 than this. */
enum { HR_CSV_GROWTH_MAX = 4 };

#define HR_CSV_ENCODING_ADVICE                                                                     \
    "set encoding to the file's own, such as windows-1252 for Excel's CSV in Western languages, "  \
    "or to bytes to take cells as they are"

/* Zeroed, it is for UTF-8. */
struct hr_csv_decoder {
    bool takes_any_bytes;
    bool converts;
    iconv_t converter;
};

/* Whether the option's value is an encoding that is known, and that extends ASCII. */
HR_MUST_CHECK enum hr_status hr_csv_encoding_check(const char *encoding, struct hr_error *error);

/* The encoding has been checked, or is NULL. False if there is no memory. Close it in any case. */
HR_MUST_CHECK bool hr_csv_decoder_open(struct hr_csv_decoder *decoder, const char *encoding);
void hr_csv_decoder_close(struct hr_csv_decoder *decoder);

/* It loads a little past the end. */
bool hr_csv_is_ascii(struct hr_bytes text);

/*
 * Make the cell's text UTF-8 with single quotes. If that changes it, the new text is put at *room,
 * which moves on. False if it is not in the encoding.
 */
HR_MUST_CHECK bool hr_csv_decode(const struct hr_csv_decoder *decoder,
                                 struct hr_csv_dialect dialect, struct hr_csv_cell *cell,
                                 uint8_t **room);

/* Whether the name is the one that a column gets from its index alone. */
bool hr_csv_is_numbered_name(struct hr_bytes name, uint32_t index);

/*
 * A shard's columns, with room for so many more, in one block that the caller frees. A column is
 * named column_N, counting from 1, if the header gives it no name of its own. With no header,
 * header.data is NULL. HR_DAMAGED means that a name is not in the encoding.
 */
HR_MUST_CHECK enum hr_status hr_csv_columns_make(const struct hr_csv_decoder *decoder,
                                                 struct hr_csv_dialect dialect,
                                                 struct hr_bytes header, uint32_t more_count,
                                                 struct hr_table_column **columns,
                                                 struct hr_error *error);

#endif
