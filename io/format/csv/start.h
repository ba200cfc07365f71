/* What the first rows of a CSV shard show: its dialect, and whether the first is a header. */
#ifndef HR_IO_FORMAT_CSV_START_H
#define HR_IO_FORMAT_CSV_START_H

#include "io/format/csv/row.h"

#define HR_CSV_COLUMNS_MAX 99000

enum { HR_CSV_SAMPLE_ROWS = 32 };

/* A shard's first rows that are neither blank nor badly quoted. They lie in the head's bytes. */
struct hr_csv_sample {
    struct hr_csv_dialect dialect; /* With as many columns as the first row has cells. */
    uint32_t count;
    struct hr_bytes rows[HR_CSV_SAMPLE_ROWS];
    uint64_t cell_counts[HR_CSV_SAMPLE_ROWS];
    size_t first_extent;
};

/* Choose a dialect, and take the sample. Statuses are those of a format's open(). */
HR_MUST_CHECK enum hr_status hr_csv_sample_take(const struct hr_head *head,
                                                struct hr_csv_sample *sample,
                                                struct hr_error *error);

/* The number of cells that the most rows have. */
uint64_t hr_csv_sample_usual_cells(const struct hr_csv_sample *sample);

/* What speaks for the first row being a header, by the sample alone. */
enum hr_csv_evidence {
    HR_CSV_UNCLEAR,
    HR_CSV_SHOWS_VALUES,
    HR_CSV_SHOWS_NAMES,   /* Above numbers. */
    HR_CSV_SUGGESTS_NAMES /* Above text that is unlike them. */
};

enum hr_csv_evidence hr_csv_sample_judge_header(const struct hr_csv_sample *sample);

/* Whether semicolons part the cells, and some number has a comma that cannot group thousands. */
bool hr_csv_sample_has_decimal_commas(const struct hr_csv_sample *sample);

/* Ask for the option header, since the sample leaves it open. */
enum hr_status hr_csv_refuse_unclear_header(const struct hr_csv_sample *sample,
                                            struct hr_error *error);

#endif
