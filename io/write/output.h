/*
 * A shard of any format on its way to a file, through a codec. With a codec that has frames, each
 * frame holds whole records and about 64 KiB of them, so that an index can start decoding near any
 * record.
 */
#ifndef HR_IO_WRITE_OUTPUT_H
#define HR_IO_WRITE_OUTPUT_H

#include <headrace.h>

struct hr_output;

/* The arguments are as for hr_writer_open(). */
HR_MUST_CHECK enum hr_status hr_output_open(const char *path, const char *compression,
                                            struct hr_output **output, struct hr_error *error);

/* Append one record, given in parts. A frame may end after the last part, and nowhere before. */
HR_MUST_CHECK enum hr_status hr_output_append(struct hr_output *output,
                                              const struct hr_bytes *parts, size_t count,
                                              struct hr_error *error);

/* Flush the file to storage and give it its name. */
HR_MUST_CHECK enum hr_status hr_output_commit(struct hr_output *output, struct hr_error *error);

/* Discards a file that was not committed. Accepts NULL. */
void hr_output_close(struct hr_output *output);

#endif
