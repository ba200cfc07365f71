/*
 * A draft is a new shard that is being copied together from pieces of the inputs, in their format.
 *
 * Mostly the pieces are just laid end to end, so that a recompressed shard decodes to the bytes of
 * its input. A format's rewriter sees to the rest: what a shard must start and end with, and
 * whether two inputs can be joined without changing a record.
 */
#ifndef HR_IO_WRITE_CONVERT_DRAFT_H
#define HR_IO_WRITE_CONVERT_DRAFT_H

#include "io/format/tar/keys.h"
#include "io/format/tokens/tokens.h"
#include "io/scan/scanner.h"
#include "io/write/output.h"

/* A record with its framing and any gap after it; or a gap alone. */
struct hr_input_piece {
    struct hr_bytes bytes;
    const struct hr_record *record; /* NULL for a gap. */
    uint64_t offset;                /* In the input, after decompression. */
    bool starts_input;
};

struct hr_draft_tar {
    struct hr_tar_keys keys;
    uint64_t last_key; /* Its hash; 0 at the start of an archive. */
    bool has_end;      /* The zeros that end an archive came last. */
};

/* llm.c's header is the longest that is written. */
struct hr_token_header {
    size_t size;
    uint8_t bytes[HR_LLMC_HEADER_BYTES];
};

struct hr_draft_tokens {
    bool has_started;
    struct hr_framing framing;           /* Of the input that started the shard. */
    struct hr_token_header blank_header; /* That input's, with a count of 0. */
    uint64_t bytes;                      /* Of the tokens so far. */
    uint64_t last_token;                 /* As it is stored. */
    uint64_t overhang;                   /* The token that the last row shares with the next. */
};

struct hr_draft {
    struct hr_memory *memory;
    bool reshards;
    bool tries_joins; /* A join that would change records is no failure, but sets has_bad_join. */
    bool has_bad_join;

    /* The current input. */
    const struct hr_shard *input;
    struct hr_shard_kind kind;
    bool input_has_ended;
    uint8_t input_header[HR_LLMC_HEADER_BYTES]; /* The start of a token file's header. */
    struct hr_buffer *csv_start; /* Owned. The bytes before the first row; NULL at first. */
    size_t csv_start_bytes;

    /* The new shard. Starting one zeroes all of this. */
    struct hr_draft_shard {
        struct hr_output *output;     /* NULL in a dry run. */
        uint64_t planned_token_bytes; /* For a header to state. A dry run finds it. */
        bool has_bytes;
        bool is_inside_line;
        struct hr_framing framing; /* Of the CSV input that started the shard. */
        struct hr_draft_tar tar;
        struct hr_draft_tokens tokens;
    } shard;
};

struct hr_rewriter {
    enum hr_status (*put)(struct hr_draft *draft, const struct hr_input_piece *piece,
                          struct hr_error *error);
    enum hr_status (*finish)(struct hr_draft *draft, struct hr_error *error); /* May be NULL. */
};

extern const struct hr_rewriter hr_rewriter_lines, hr_rewriter_json, hr_rewriter_csv,
    hr_rewriter_tar, hr_rewriter_tokens;

const struct hr_rewriter *hr_rewriter_of(const struct hr_format *format);

/* A frame of the codec may end after these bytes, but not inside them. */
HR_MUST_CHECK enum hr_status hr_draft_write(struct hr_draft *draft, const void *bytes, size_t size,
                                            struct hr_error *error);

/* The current input cannot be resharded. The reason follows the input's name. */
HR_MUST_CHECK enum hr_status hr_draft_refuse_resharding(const struct hr_draft *draft,
                                                        const char *reason, struct hr_error *error);

/* The next piece cannot follow what the shard has. HR_OK if the draft only tries joins. */
HR_MUST_CHECK enum hr_status hr_draft_refuse_join(struct hr_draft *draft, const char *reason,
                                                  struct hr_error *error);

/* Discard the new shard, unless it has been committed. */
void hr_draft_clear(struct hr_draft *draft);

#endif
