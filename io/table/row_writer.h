/* Turns vectors, one for each column that is read, into the records of base/table_row.h. */
#ifndef HR_IO_TABLE_ROW_WRITER_H
#define HR_IO_TABLE_ROW_WRITER_H

#include "io/scan/scanner.h"
#include "io/table/vector.h"

/* Zeroed and given a config, it is ready. */
struct hr_row_writer {
    const struct hr_scan_config *config;
    struct hr_buffer *chunk;
    size_t used_bytes;
    struct hr_buffer *scratch; /* For a row on its way to JSON. */
};

struct hr_row_task {
    const struct hr_table_layout *layout;
    const struct hr_vector *vectors; /* In the order of layout->read. */
    uint64_t first;                  /* A row that every vector has, */
    uint32_t count;                  /* as it has so many from there on, and at least one. */
    enum hr_need need;
    struct hr_record *records;
};

/*
 * Write some of the task's rows, and set the run's chunk and count. With HR_TABLE_JSON the records
 * are lines. HR_POLL_DONE means at least one; HR_POLL_DAMAGE that the first is over
 * record_size_limit; otherwise memory was refused. error gets no location.
 */
enum hr_poll hr_row_writer_write(struct hr_row_writer *writer, const struct hr_row_task *task,
                                 struct hr_run *run, struct hr_error *error);

/* Give back its chunk. It may be used again. */
void hr_row_writer_stop(struct hr_row_writer *writer);

#endif
