/* One new shard, of TFRecords or of lines. Functions that return int return an exit status. */
#ifndef HR_CLI_SHARD_WRITER_H
#define HR_CLI_SHARD_WRITER_H

#include <headrace.h>
#include <stdio.h>

struct shard_writer {
    /* Set these, and leave the rest zero, before shard_writer_open(). */
    const char *path;
    const char *compression;
    bool holds_lines;

    struct hr_writer *records;

    /* Lines go to a plain file, which is renamed or compressed when it is whole. */
    FILE *lines;
    char *draft_path;
};

/* Call shard_writer_close() in every case. */
int shard_writer_open(struct shard_writer *writer);

/* Line breaks in a line become spaces, which leaves JSON as it was. */
int shard_writer_write(struct shard_writer *writer, struct hr_bytes record);

int shard_writer_commit(struct shard_writer *writer);

/* A shard that was not committed is discarded. */
void shard_writer_close(struct shard_writer *writer);

#endif
