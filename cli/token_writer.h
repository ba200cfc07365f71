/*
 * One new file of tokens: a Megatron NAME.bin with its NAME.idx, or a .npy array of one dimension.
 * Its memory does not grow with the data. Functions that return int return an exit status.
 */
#ifndef HR_CLI_TOKEN_WRITER_H
#define HR_CLI_TOKEN_WRITER_H

#include <headrace.h>
#include <limits.h>
#include <stdio.h>

struct token_writer {
    /* Set these, and leave the rest zero, before token_writer_open(). */
    const char *path;
    bool is_megatron;
    enum hr_type type; /* HR_UINT16; or else HR_INT32 for Megatron, and HR_UINT32 for .npy. */

    uint64_t documents;
    uint64_t tokens;
    FILE *data;
    FILE *index;
    char index_path[PATH_MAX];
};

/* The files get their names at once, so write in a folder that nobody reads. */
int token_writer_open(struct token_writer *writer);

/* A document is the ids, which have the writer's type, and then *end unless that is NULL. */
int token_writer_write(struct token_writer *writer, struct hr_bytes ids, const uint32_t *end);

/* Complete the headers and the index, and flush the files to storage. */
int token_writer_commit(struct token_writer *writer);

/* Call it in every case. */
void token_writer_close(struct token_writer *writer);

#endif
