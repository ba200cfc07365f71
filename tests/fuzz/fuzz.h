/*
 * A target gives one input to some parsers and checks what must hold for any input. It runs in a
 * scratch folder, and keeps to that. scripts/fuzz drives it with libFuzzer, and fuzz_test.c with
 * seeded changes to the files under inputs/.
 */
#ifndef HR_TESTS_FUZZ_H
#define HR_TESTS_FUZZ_H

#include <headrace.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/random.h"
#include "io/storage/shards.h"
#include "ops/group/grouping.h"
#include "ops/schema/schema.h"

struct fuzz_target {
    const char *name;
    void (*run)(struct hr_bytes input);
    unsigned quick_runs; /* What the suite can afford. */
};

/* It ends with a row of zeros. */
extern const struct fuzz_target fuzz_targets[];

void fuzz_arrow(struct hr_bytes input);
void fuzz_csv(struct hr_bytes input);
void fuzz_filter(struct hr_bytes input);
void fuzz_jobs(struct hr_bytes input);
void fuzz_json(struct hr_bytes input);
void fuzz_json_array(struct hr_bytes input);
void fuzz_keys(struct hr_bytes input);
void fuzz_map(struct hr_bytes input);
void fuzz_options(struct hr_bytes input);
void fuzz_parquet(struct hr_bytes input);
void fuzz_pattern(struct hr_bytes input);
void fuzz_records(struct hr_bytes input);
void fuzz_remote(struct hr_bytes input);
void fuzz_saved(struct hr_bytes input);
void fuzz_shards(struct hr_bytes input);
void fuzz_tokenizer(struct hr_bytes input);

/* For the calls under test to fill. */
extern struct hr_error cause;

_Noreturn void give_up(const char *file, int line, const char *condition);

#define require(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define require_ok(call) require((call) == HR_OK)

/* Whether the call succeeded. A failure must be explained in cause. */
bool accepted(enum hr_status status);

/* These take from the front of an input. Past its end they give 0 and empty parts. */
uint8_t take_byte(struct hr_bytes *input);

/* Up to the next line of "--". */
struct hr_bytes take_part(struct hr_bytes *input);

/* The caller frees it. It has no room to spare, so that a sanitizer sees any read past it. */
char *take_line(struct hr_bytes *input);

/*
 * Set an option from each line of NAME=VALUE, passing over those that are refused. Only so many
 * names that are not in the table are tried, since finding a suggestion for one is slow.
 */
struct hr_options *parse_options(struct hr_bytes lines, unsigned other_names);

/* NULL if the options do not go together. */
struct hr_schema *make_schema(const struct hr_options *options, struct hr_grouping *grouping);

/* A copy with that much after it, which is not zero. The caller frees it. */
uint8_t *copy_bytes(struct hr_bytes bytes, size_t slack_bytes);

/*
 * Put checksums where the bytes ask for them, so that changes get past them: "SEAL" after a
 * TFRecord's length and after its payload, "SUM" in a tar header and "CRC!" after a PNG chunk.
 */
void mend_checksums(uint8_t *data, size_t size);

/* The shard borrows the name. */
struct hr_shard store_file(const char *name, struct hr_bytes bytes);

/* Fold in every shape and item. */
uint64_t digest_columns(uint64_t digest, const struct hr_column *columns, size_t count);

/* What new pool memory is filled with. A result that changes with it was partly never written. */
extern uint8_t fresh_memory_byte;

#endif
