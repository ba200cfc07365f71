/*
 * Headrace: shuffled, parsed, padded batches from the shards you already have.
 *
 * This header is the whole public API, in order of use. A program sets options by name, opens a
 * pipeline, takes batches, reads their columns, releases them and closes the pipeline. Most need
 * nothing after "Statistics". From "Tensors" on, the calls work without a pipeline.
 *
 * Rules that hold for every call:
 *   - A call that can fail returns a status. Its last argument, error, may be NULL; otherwise it
 *     is filled on failure.
 *   - Pointers that you pass in are borrowed for the call, unless the call says otherwise.
 *   - Calls that free something accept NULL.
 *   - The library never prints, aborts, or changes signal handlers or the allocator.
 *
 * What a later release may add:
 *   - Calls, options and values of enums. Take an unknown status for a failure.
 *   - Members at the end of a struct that starts with its own size.
 *   - Members at the end of hr_report and of the structs named *_info, so never make or copy one.
 * Every other struct is frozen.
 */
#ifndef HEADRACE_H
#define HEADRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
/* A function may share its name with the struct that it returns. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#endif

#define HR_API __attribute__((visibility("default")))
#define HR_MUST_CHECK __attribute__((warn_unused_result))

/* The library's version, as "MAJOR.MINOR.PATCH". */
HR_API const char *hr_version(void);

/* ---- Errors -------------------------------------------------------------------------------- */

enum hr_status {
    HR_OK = 0,
    HR_END = 1,         /* Nothing is left. Not a failure. */
    HR_TIMEOUT = 2,     /* The wait ran out, and nothing changed. */
    HR_CANCELLED = 3,   /* The object was cancelled or closed. */
    HR_INVALID = 4,     /* A bad argument or option. */
    HR_NOT_FOUND = 5,   /* No such file. */
    HR_IO = 6,          /* The system refused a read or a write. */
    HR_DAMAGED = 7,     /* The stored bytes are cut, corrupt or of another format. */
    HR_MISMATCH = 8,    /* The data is sound, but is not what was asked for. */
    HR_LIMIT = 9,       /* A stated limit would be passed. */
    HR_NO_MEMORY = 10,  /* The system refused memory or a thread. */
    HR_UNSUPPORTED = 11 /* This build or this machine cannot do it. */
};

/* What went wrong, and where. The caller owns it; reporting allocates nothing. */
struct hr_error {
    enum hr_status status;
    int64_t record;     /* The record's number in its shard, from 0; or -1. */
    int64_t offset;     /* The record's first byte in the shard, after decompression; or -1. */
    char shard[1024];   /* The shard's path; or empty. */
    char message[2048]; /* For a person: the place, the cause and, if known, the way out. */
};

/* Timeouts are in nanoseconds. Zero polls. */
#define HR_WAIT_FOREVER UINT64_MAX

/* ---- Values -------------------------------------------------------------------------------- */

enum hr_type {
    HR_BOOL = 0,
    HR_INT8 = 1,
    HR_INT16 = 2,
    HR_INT32 = 3,
    HR_INT64 = 4,
    HR_UINT8 = 5,
    HR_UINT16 = 6,
    HR_UINT32 = 7,
    HR_UINT64 = 8,
    HR_FLOAT16 = 9,
    HR_FLOAT32 = 10,
    HR_FLOAT64 = 11,
    HR_BYTES = 12 /* Each item is a struct hr_bytes. */
};

struct hr_bytes {
    const uint8_t *data;
    size_t size;
};

/* A view of contiguous, row-major items. It owns nothing. Rank 0 is a scalar. */
struct hr_tensor {
    enum hr_type type;
    uint32_t rank;
    const int64_t *shape;
    void *data;
};

/* The type's name as a feature spells it, such as "int64"; NULL if it is no type. */
HR_API const char *hr_type_name(enum hr_type type);

/* The bytes that one item takes; 0 if it is no type. */
HR_API size_t hr_type_size(enum hr_type type);

/* ---- Options ------------------------------------------------------------------------------- */

struct hr_options;

/* Make a set of options, each at its default. You own it until hr_options_destroy(). */
HR_API HR_MUST_CHECK enum hr_status hr_options_create(struct hr_options **options,
                                                      struct hr_error *error);

/*
 * Set an option from text, which is copied. A repeatable option, such as "feature", gains one
 * more value. '-' and '_' are the same in a name. On failure nothing has changed, and a
 * mistyped name gets a suggestion.
 */
HR_API HR_MUST_CHECK enum hr_status hr_options_set(struct hr_options *options, const char *name,
                                                   const char *value, struct hr_error *error);

HR_API void hr_options_destroy(struct hr_options *options);

/* One row of the option table, from which help texts and bindings are made. */
struct hr_option_info {
    const char *name;
    const char *value_name;    /* Such as "N", "SIZE" or "fail|skip"; NULL for true or false. */
    const char *default_value; /* As hr_options_set() takes it; NULL if help explains it. */
    const char *group;         /* The heading under which it is listed. */
    const char *help;
    bool repeatable;
    const char *alias; /* RecordInput's name for it, which works too; or NULL. */
    bool per_source;   /* A source may have a value of its own. */
};

/* The table's row at index, which lives for ever; NULL past the last. */
HR_API const struct hr_option_info *hr_option_info(size_t index);

/* ---- Pipelines ----------------------------------------------------------------------------- */

struct hr_pipeline;
struct hr_batch;

/*
 * Check the options, find the shards and start the threads. The options are copied. You own
 * *pipeline until hr_pipeline_close(). It belongs to this process: after fork(), the child's
 * calls fail with HR_INVALID.
 */
HR_API HR_MUST_CHECK enum hr_status hr_pipeline_open(const struct hr_options *options,
                                                     struct hr_pipeline **pipeline,
                                                     struct hr_error *error);

/*
 * Take the next batch, waiting up to timeout_ns for it.
 *
 * On HR_OK you own *batch until hr_batch_release(). Batches that you hold count against
 * memory_limit. Otherwise *batch is NULL:
 *   HR_TIMEOUT     Nothing was consumed. Call again. If a read has taken over a second so far,
 *                  error names its shard and says how long.
 *   HR_END         Every batch has been delivered.
 *   HR_LIMIT       If the message blames the batches that you hold, release some and call again.
 *   anything else  The pipeline has stopped, and later calls fail the same way. The batches
 *                  before the failure were all delivered first.
 *
 * Any number of threads may call this at once; each batch goes to one of them, in order.
 */
HR_API HR_MUST_CHECK enum hr_status hr_pipeline_next(struct hr_pipeline *pipeline,
                                                     uint64_t timeout_ns, struct hr_batch **batch,
                                                     struct hr_error *error);

/*
 * Under on_error=skip or replace, take the oldest report of a bad record into *skipped. Returns
 * false if none is waiting. A record's report is here before its batch is delivered. Up to
 * skip_limit reports wait; later ones are only counted.
 */
HR_API bool hr_pipeline_take_skipped(struct hr_pipeline *pipeline, struct hr_error *skipped);

/*
 * Take the oldest warning of a likely mistake, such as a key that no record seems to have. Returns
 * false if none is waiting, which is cheap: call it after each hr_pipeline_next().
 */
HR_API bool hr_pipeline_take_warning(struct hr_pipeline *pipeline, struct hr_error *warning);

/*
 * Make every waiting and later hr_pipeline_next() return HR_CANCELLED. It does not wait, and is
 * safe from any thread and from a signal handler.
 */
HR_API void hr_pipeline_cancel(struct hr_pipeline *pipeline);

/*
 * Cancel, wait for the calls that are blocked in it to return, and free the pipeline. No call
 * on it may start after this one has. Batches that you hold stay valid.
 *
 * It does not wait for a read that has stalled for two seconds: the pipeline's memory is then freed
 * when that read ends. None of your stages is called again.
 */
HR_API void hr_pipeline_close(struct hr_pipeline *pipeline);

/* ---- Batches ------------------------------------------------------------------------------- */

/*
 * One named column. In a dense column, values has the rows as its first dimension. Only the two
 * that the option cu_seqlens adds have not: the bounds are one list, and max_seqlen has rank 0.
 *
 * A ragged column has ragged_rank levels of int64 offsets, outermost first. Part i of a level
 * is parts offsets[i] to offsets[i + 1] of the next level, or of the first dimension of values
 * after the last. The parts of the first level are the rows. In a ragged column of HR_BYTES,
 * values is one HR_UINT8 buffer and the last level cuts it into strings.
 *
 * Ragged features with the same stack=COLUMN make one column of ragged_rank 1, which has a part for
 * each feature and row: part feature * rows + row, with the features counted in their order.
 */
struct hr_column {
    const char *name;
    enum hr_type type;
    uint32_t ragged_rank;
    struct hr_tensor values;
    const struct hr_tensor *offsets;
};

/* Where a batch stands in the run. */
struct hr_batch_info {
    uint64_t rows;       /* Filler rows included. */
    uint64_t valid_rows; /* Rows that are no fillers. */
    uint64_t epoch;      /* Of its first row, from 0. */
    uint64_t step;       /* Counted from 0 at the start of training. */
    size_t column_count;
    const struct hr_column *columns;
    uint64_t seed; /* For augmenting it: fixed by the seed option, the step and its place there. */
};

/* Borrowed until the batch is released. You may write to the items of numeric columns. */
HR_API const struct hr_batch_info *hr_batch_info(const struct hr_batch *batch);

/* The column of that name, borrowed until the batch is released; NULL if there is none. */
HR_API const struct hr_column *hr_batch_column(const struct hr_batch *batch, const char *name);

/* Give the batch's memory back. Safe from any thread, even after its pipeline is closed. */
HR_API void hr_batch_release(struct hr_batch *batch);

/*
 * The columns that every batch will have, known before the first one and borrowed until the
 * pipeline is closed. Their data is NULL, and a dimension that can vary is -1; that includes the
 * batch dimension, unless every batch is full.
 */
HR_API const struct hr_column *hr_pipeline_columns(const struct hr_pipeline *pipeline,
                                                   size_t *count);

/* ---- Positions and the index --------------------------------------------------------------- */

/* Room for a position and its closing zero, unless it has cursors or many sources. */
#define HR_POSITION_BYTES 1024

/*
 * Write the position after the latest batch that was taken, as one line of text. Setting the
 * option "resume" to it goes on from there, on any number of ranks; it is the same on every rank.
 * Returns its length, and cuts it to fit capacity, as snprintf() does. Safe from any thread.
 *
 * With packing, buckets or a token budget, a cursor follows for each split that this rank reads,
 * on a line of its own. Any one rank's position is enough, but given all of them, one after
 * another, no rank has to find its cursor again.
 */
HR_API size_t hr_pipeline_position(struct hr_pipeline *pipeline, char *text, size_t capacity);

/* The same, just after this batch: for consumers that take batches before they use them. */
HR_API size_t hr_batch_position(const struct hr_batch *batch, char *text, size_t capacity);

struct hr_progress_info {
    uint64_t done_bytes;
    uint64_t total_bytes; /* 0 unless the call is making a pass over the data. */

    /* Mostly NULL. It names a read that hangs: after 5 s, and each time that the wait doubles. */
    const struct hr_error *stall;

    /*
     * What the bytes count, for people: "indexing" or "measuring lengths", for example. The text is
     * static. A call may make several passes, and done_bytes starts again with each.
     */
    const char *activity;
};

/* progress is borrowed. False fails the call with HR_CANCELLED, once no read hangs. */
typedef bool hr_progress_function(void *context, const struct hr_progress_info *progress);

/*
 * Have progress called, about ten times a second and on the calling thread, while a call with these
 * options builds the index, or waits for a server or for a read that hangs. NULL ends that.
 */
HR_API void hr_options_set_progress(struct hr_options *options, hr_progress_function *progress,
                                    void *context);

/*
 * Build the index ahead of need. With several ranks, each indexes its share of the shards. Damage
 * that it finds fails the call unless on_error is skip; the index is kept either way.
 */
HR_API HR_MUST_CHECK enum hr_status hr_index_build(const struct hr_options *options,
                                                   struct hr_error *error);

/*
 * The length of one epoch, which builds the index if need be: its records over all ranks, and
 * the batches that this rank gets from it. Either may be NULL. span_epochs is left aside.
 * It is the epoch that the options start in. The records are the stored ones, before any filter or
 * map. With those, packing, buckets or a token budget, the batches are counted in a pass over the
 * records or their stored lengths; asking for them is HR_INVALID if they span epochs.
 */
HR_API HR_MUST_CHECK enum hr_status hr_epoch_length(const struct hr_options *options,
                                                    uint64_t *records, uint64_t *batches,
                                                    struct hr_error *error);

/* ---- Clusters ------------------------------------------------------------------------------ */

struct hr_launch {
    uint64_t rank;
    uint64_t world_size;
    uint64_t node_ranks; /* Those that share this node's cores and memory. */
};

/*
 * What torchrun, Slurm or an MPI launcher says of this process, which is what rank=auto takes.
 * With no launcher it is rank 0 of 1. After a failure, *launch has what was found before it.
 */
HR_API HR_MUST_CHECK enum hr_status hr_find_launch(struct hr_launch *launch,
                                                   struct hr_error *error);

/*
 * Find the shards that the options name, as they are now. For each, *listing has the text
 * "SOURCE SIZE PATH" and a zero byte; SOURCE counts from 0. On a server SIZE is followed by
 * @VERSION. A source on the Hub starts with
 * "SOURCE - COMMITS", which pins its revisions. You own the listing until hr_listing_free().
 */
HR_API HR_MUST_CHECK enum hr_status hr_listing_create(const struct hr_options *options,
                                                      struct hr_bytes *listing,
                                                      struct hr_error *error);

HR_API void hr_listing_free(struct hr_bytes listing);

/*
 * Make calls with these options read the shards of a listing, whatever else their patterns have
 * come to match. One that is gone, or has another size or version, fails the call. The listing is
 * borrowed for as long as the options are used; an empty one ends that.
 */
HR_API void hr_options_set_listing(struct hr_options *options, struct hr_bytes listing);

/*
 * Load the tokenizer that the options name, once, for any number of pipelines and threads. A large
 * one takes most of a second. A kind that is not implemented gives HR_UNSUPPORTED.
 */
struct hr_tokenizer;
HR_API HR_MUST_CHECK enum hr_status hr_tokenizer_create(const struct hr_options *options,
                                                        struct hr_tokenizer **tokenizer,
                                                        struct hr_error *error);

/* Open pipelines keep it for as long as they need it. Accepts NULL. */
HR_API void hr_tokenizer_release(struct hr_tokenizer *tokenizer);

/*
 * Use it in place of any that the options name. It is borrowed for as long as the options are
 * used; NULL ends that.
 */
HR_API void hr_options_set_tokenizer(struct hr_options *options, struct hr_tokenizer *tokenizer);

/* ---- Statistics ---------------------------------------------------------------------------- */

/* Strings are borrowed until the pipeline is closed. Times are summed over threads. */
struct hr_stats {
    size_t size; /* Set it to sizeof(struct hr_stats) before the call. */

    uint64_t batches;         /* Taken by consumers. */
    uint64_t records;         /* In those batches; filler rows are not records. */
    uint64_t records_skipped; /* Left out by on_error=skip or replace. */
    uint64_t records_dropped; /* Left out by remainder=drop. */
    uint64_t epoch;           /* Of the batch taken last. */

    uint64_t shards;
    uint64_t shard_bytes; /* The size of all shards, as stored. */
    uint64_t reads;       /* Requests to storage. */
    uint64_t read_bytes;  /* What they returned. */
    uint64_t decompressed_bytes;
    uint64_t memory_bytes_peak;
    uint64_t memory_limit_bytes;

    uint64_t threads;
    uint64_t elapsed_ns;      /* From opening until now, or until the end was delivered. */
    uint64_t first_batch_ns;  /* From opening until the first batch was taken; 0 before. */
    uint64_t read_ns;         /* Making reads, copies from the page cache included. */
    uint64_t storage_wait_ns; /* Idle because reads had not finished. */
    uint64_t decompress_ns;
    uint64_t check_ns;         /* Finding and checking records, and making a table's rows. */
    uint64_t serial_ns;        /* Assigning rows and delivering batches: one thread at a time. */
    uint64_t build_ns;         /* Shuffling, parsing, padding and filling batches. */
    uint64_t backpressure_ns;  /* Idle because consumers had not taken what was ready. */
    uint64_t consumer_wait_ns; /* Spent by consumers in hr_pipeline_next(). */

    /* "storage", "decompression", "preparing records", "parsing", "decoding images" or "consumer".
     */
    const char *bottleneck;
    const char *io_engine;        /* "io_uring" or "pread". */
    const char *io_engine_reason; /* Why that one. */
    const char *instruction_set;  /* "avx512", "avx2" or "portable". */

    uint64_t rank; /* These four are as they came out, after "auto", defaults and resuming. */
    uint64_t world_size;
    uint64_t splits;
    uint64_t global_batch_size;

    const char *shuffle;     /* The mode that runs, so never "auto". */
    uint64_t window_records; /* Records that are shuffled together, on average; 0 if none are. */
    uint64_t window_places;  /* The separate places in the data that they come from. */
    const char *shuffle_warning; /* NULL unless those places are too few. */

    uint64_t image_ns; /* The part of build_ns that went into decoding and resizing images. */

    uint64_t direct_bytes;        /* The part of read_bytes that was read with O_DIRECT. */
    uint64_t read_latency_ns_p50; /* These three are from hr_pipeline_read_latency()'s reads. */
    uint64_t read_latency_ns_p99;
    uint64_t read_latency_ns_max;

    uint64_t tokens; /* These three are the sums of every source's hr_source_stats. */
    uint64_t tokens_truncated;
    uint64_t tokens_left_out;

    uint64_t records_filtered; /* Left out by where, subset or the map. */

    uint64_t fetched_bytes; /* What servers sent for the reads. */
    uint64_t cached_bytes;  /* The part of read_bytes that came from cache_dir. */

    uint64_t prepare_ns; /* Filtering, mapping and tokenizing records, and measuring lengths. */
};

/* Fill *stats as far as stats->size. Safe from any thread while the pipeline runs. */
HR_API void hr_pipeline_stats(const struct hr_pipeline *pipeline, struct hr_stats *stats);

/*
 * What this pipeline's consumers have taken of one source. A record's tokens are the length of the
 * feature that it is packed, bucketed or budgeted by; or else of the first feature with a -1; or
 * else, in a token file, its values. Padding, fillers and skipped records have none.
 */
struct hr_source_stats {
    size_t size; /* Set it to sizeof(struct hr_source_stats) before the call. */

    const char *first_shard; /* Borrowed until the pipeline is closed. NULL for pushed records. */
    uint64_t records;        /* One that is cut between rows counts with its first part. */
    uint64_t tokens;
    uint64_t tokens_truncated; /* Cut off those records by the modifier truncate. */
    uint64_t
        tokens_left_out; /* They fill no row of sequence_length, or remainder=drop took them. */
    double epochs; /* records over all that the source has; NaN while that number is not known. */
};

/*
 * Fill *stats as far as stats->size. Sources count from 0, in the order in which they were given,
 * and plain files are one source. False past the last. Safe from any thread while the pipeline
 * runs.
 */
HR_API bool hr_pipeline_source_stats(const struct hr_pipeline *pipeline, size_t source,
                                     struct hr_source_stats *stats);

/*
 * A read's latency runs from its submission, to the kernel or to a server, until its end is seen.
 * A thread that is busy sees the end of a file's read late. So any percentile of the storage's own
 * latency lies between that of reads_at_best and that of reads.
 */
struct hr_latency_bucket {
    uint64_t ns;            /* Within 1.6% of the latencies that it counts. */
    uint64_t reads;         /* That were seen to end after this long. */
    uint64_t reads_at_best; /* That took this long, if each ended just after the look before. */
};

/*
 * Fill up to capacity buckets, shortest first, with the reads so far. Returns how many buckets
 * there are, which is the same at every call. Safe from any thread while the pipeline runs.
 */
HR_API size_t hr_pipeline_read_latency(const struct hr_pipeline *pipeline,
                                       struct hr_latency_bucket *buckets, size_t capacity);

/* ---- Other ways to open a pipeline --------------------------------------------------------- */

/* The attributes of TensorFlow's RecordInput. Start from HR_RECORD_INPUT_DEFAULTS. */
struct hr_record_input {
    size_t size; /* Of this struct. */
    const char *file_pattern;
    int64_t file_random_seed;
    double file_shuffle_shift_ratio;
    int64_t file_buffer_size;
    int64_t file_parallelism;
    int64_t batch_size;
    const char *compression_type; /* Such as "GZIP"; "" decides by content. */
};

#define HR_RECORD_INPUT_DEFAULTS                                                                   \
    {                                                                                              \
        sizeof(struct hr_record_input), NULL, 301, 0, 10000, 16, 32, ""                            \
    }

/*
 * Open a pipeline that gives full batches of shuffled records for ever, in the column "record".
 * One epoch is used up before the next begins, so a batch may hold the end of one and the start
 * of the next.
 */
HR_API HR_MUST_CHECK enum hr_status hr_record_input_open(const struct hr_record_input *input,
                                                         struct hr_pipeline **pipeline,
                                                         struct hr_error *error);

/*
 * Open a pipeline whose records come from hr_pipeline_push(), in place of files. They pass once:
 * epochs, ranks, resuming and shuffles other than stream are refused.
 */
HR_API HR_MUST_CHECK enum hr_status hr_pipeline_open_pushed(const struct hr_options *options,
                                                            struct hr_pipeline **pipeline,
                                                            struct hr_error *error);

/*
 * Copy one record in, waiting up to timeout_ns for consumers to make room. On any status but
 * HR_OK the record was not taken; a pipeline that has stopped gives its reason, or HR_END. Any
 * number of threads may push at once.
 */
HR_API HR_MUST_CHECK enum hr_status hr_pipeline_push(struct hr_pipeline *pipeline,
                                                     const void *record, size_t size,
                                                     uint64_t timeout_ns, struct hr_error *error);

/* Say that nothing more will be pushed. Consumers get what is left, and then HR_END. */
HR_API void hr_pipeline_finish(struct hr_pipeline *pipeline);

/* ---- Your own stages ----------------------------------------------------------------------- */

/*
 * A stage runs on the pipeline's threads, several calls at once, and its context must live until
 * the pipeline is closed. It may be called again for the same data when memory is tight, so its
 * result should follow from its arguments alone. They are borrowed for the call.
 *
 * To fail, write error->message and return a status: the pipeline stops with them, after every
 * earlier batch. If a call below fails, return its status; for want of room, the stage is retried.
 */
struct hr_random; /* A stream that is fixed by the seed option and the position in the run. */
struct hr_fields;

/* From 0 to bound - 1. A bound of 0 gives 64 random bits. */
HR_API uint64_t hr_random_integer(struct hr_random *random, uint64_t bound);

/* At least 0, and below 1. */
HR_API double hr_random_fraction(struct hr_random *random);

/* Under on_error=skip, HR_MISMATCH and HR_DAMAGED only make the record a filler row. */
typedef enum hr_status hr_decode_function(void *context, struct hr_bytes record,
                                          struct hr_random *random, struct hr_fields *fields,
                                          struct hr_error *error);

/*
 * Read records of your own format. The "feature" options then apply to the fields that decode
 * emits, as they do to an Example's. NULL brings back Examples.
 */
HR_API HR_MUST_CHECK enum hr_status hr_options_set_decoder(struct hr_options *options,
                                                           hr_decode_function *decode,
                                                           void *context, struct hr_error *error);

/* Emit a field. It is copied, except for strings that lie in the record. */
HR_API HR_MUST_CHECK enum hr_status hr_fields_put(struct hr_fields *fields, const char *name,
                                                  const struct hr_tensor *value,
                                                  struct hr_error *error);

/* Emit a numeric field of value's type and shape. This sets value->data, which you then fill. */
HR_API HR_MUST_CHECK enum hr_status hr_fields_reserve(struct hr_fields *fields, const char *name,
                                                      struct hr_tensor *value,
                                                      struct hr_error *error);

enum hr_value_kind {
    HR_VALUE_NULL = 0,
    HR_VALUE_BOOL = 1,    /* integer */
    HR_VALUE_INTEGER = 2, /* integer */
    HR_VALUE_DIGITS = 3,  /* bytes: in decimal, an integer that int64_t cannot hold. */
    HR_VALUE_REAL = 4,    /* real */
    HR_VALUE_TEXT = 5,    /* bytes: valid UTF-8. */
    HR_VALUE_BYTES = 6,   /* bytes */
    HR_VALUE_ARRAY = 7,   /* array: tokens, or an Example's numbers. */
    HR_VALUE_LIST = 8,    /* items */
    HR_VALUE_OBJECT = 9   /* items, each with a name. */
};

/* A stored value, as a map is shown it. Its kind says which member of the union is set. */
struct hr_value {
    enum hr_value_kind kind;
    uint32_t count; /* Of items. */
    struct hr_bytes name;

    /* NULL, or for a table's time, decimal or map, Arrow's format string, such as "tsu:UTC". */
    const char *format;

    __extension__ union {
        int64_t integer;
        double real;
        struct hr_bytes bytes;
        const struct hr_tensor *array;
        const struct hr_value *items;
    };
};

/* An object's last item of that name. NULL if it has none, or is no object, or is NULL. */
HR_API const struct hr_value *hr_value_find(const struct hr_value *object, const char *name);

struct hr_record_info {
    struct hr_value value; /* An object: all that is stored, or what "map_input" names. */
    struct hr_bytes bytes; /* As stored. Empty for a row of a table or of CSV. */
    uint32_t source;       /* These three count from 0, as the origin features do. */
    uint64_t shard;
    uint64_t record;
};

/*
 * Emit the fields of the records that replace this one, or nothing to drop it. Under
 * on_error=skip, HR_MISMATCH and HR_DAMAGED only skip the record.
 */
typedef enum hr_status hr_map_function(void *context, const struct hr_record_info *record,
                                       struct hr_random *random, struct hr_fields *fields,
                                       struct hr_error *error);

/*
 * Run map on each record before it is shuffled, tokenized and packed. The "feature" options then
 * apply to the fields that it emits. It also runs in hr_pipeline_open() and hr_epoch_length(),
 * on the calling thread too. NULL takes it away.
 */
HR_API HR_MUST_CHECK enum hr_status hr_options_set_map(struct hr_options *options,
                                                       hr_map_function *map, void *context,
                                                       struct hr_error *error);

typedef void hr_map_hook_function(void *context);

/*
 * Have a thread call enter before it maps a run of records, and leave after it, with the map's
 * context. A lock, such as an interpreter's, is then taken once for the run. Either may be NULL.
 */
HR_API void hr_options_set_map_hooks(struct hr_options *options, hr_map_hook_function *enter,
                                     hr_map_hook_function *leave);

/* From a map: begin a record, for the fields that follow. The first field begins one by itself. */
HR_API HR_MUST_CHECK enum hr_status hr_fields_begin(struct hr_fields *fields,
                                                    struct hr_error *error);

/* Emit lists of unequal lengths: values, cut along its first axis into count steps. */
HR_API HR_MUST_CHECK enum hr_status hr_fields_put_steps(struct hr_fields *fields, const char *name,
                                                        const struct hr_tensor *values,
                                                        const uint32_t *lengths, size_t count,
                                                        struct hr_error *error);

/* The names that the features read, by index; NULL past the last. Other fields are ignored. */
HR_API const char *hr_fields_wanted(const struct hr_fields *fields, size_t index);

/* It may write to numeric items and add columns, but not keep or release the batch. */
typedef enum hr_status hr_transform_function(void *context, struct hr_batch *batch,
                                             struct hr_random *random, struct hr_error *error);

/* Run transform on each finished batch, after those added before. There may be 64. */
HR_API HR_MUST_CHECK enum hr_status hr_options_add_transform(struct hr_options *options,
                                                             hr_transform_function *transform,
                                                             void *context, struct hr_error *error);

/*
 * From a transform: add a numeric column of values' type and shape, with the rows first. This sets
 * values->data, to zeros. hr_pipeline_columns() does not list such columns.
 */
HR_API HR_MUST_CHECK enum hr_status hr_batch_add_column(struct hr_batch *batch, const char *name,
                                                        struct hr_tensor *values,
                                                        struct hr_error *error);

/* ---- Your own memory ----------------------------------------------------------------------- */

/* Return size bytes that the CPU can read and write, aligned to 64 or more; or NULL to refuse. */
typedef void *hr_allocate_function(void *context, size_t size);
typedef void hr_free_function(void *context, void *block, size_t size);

/*
 * Keep the items of batch columns in your blocks, such as pinned or shared memory. Blocks are
 * pooled, so a steady state calls neither function, and they count against memory_limit. A refusal
 * stops the pipeline with HR_NO_MEMORY. Two NULL functions bring back the default.
 *
 * Either may run on any thread, several at once, and must not call into the pipeline. Batches
 * outlive their pipeline, so context must live until hr_pipeline_close() has returned and every
 * block has been freed, which happens as the last batch or export that uses it is released.
 */
HR_API HR_MUST_CHECK enum hr_status hr_options_set_allocator(struct hr_options *options,
                                                             hr_allocate_function *allocate,
                                                             hr_free_function *free_block,
                                                             void *context, struct hr_error *error);

/* ---- Your own credentials ------------------------------------------------------------------ */

struct hr_credentials_info {
    const char *scheme; /* "s3", "gs", "hf", or "https" for any web server. */
    const char *origin; /* The server, as "https://HOST[:PORT]" or with http. Empty for S3. */

    /*
     * NULL, unless the environment names a source of credentials that takes the provider's SDK,
     * such as a role. Then it says which, for people.
     */
    const char *needs_sdk;

    bool was_refused; /* A server has refused the last ones as out of date. */
};

struct hr_credentials {
    size_t size;        /* sizeof(struct hr_credentials) */
    const char *key_id; /* For S3 only, as is the secret. */
    const char *secret;
    const char *token;   /* For S3, a session token or NULL. Otherwise a bearer token. */
    int64_t expiry;      /* In seconds since 1970, or 0 for never. */
    const char *project; /* The Google project that pays under requester_pays. May be NULL. */
    const char *source;  /* Where they came from, for the message of a refusal. May be NULL. */
};

struct hr_credentials_reply;

/*
 * Give credentials with hr_credentials_put(), and return its status. Or return HR_END at the first
 * call for a server, to leave that server to the environment. After HR_IO the function is called
 * again, as a request is retried; any other failure is final. Say why in error->message.
 *
 * It is called before a server's first request, ahead of each expiry, and after a refusal. It runs
 * on threads of its own, perhaps several at once, and may block for up to 60 s. Reading goes on
 * meanwhile, for as long as the last credentials are valid.
 */
typedef enum hr_status hr_credentials_function(void *context,
                                               const struct hr_credentials_info *info,
                                               struct hr_credentials_reply *reply,
                                               struct hr_error *error);

typedef void hr_release_function(void *context);

/*
 * Have function asked for credentials before the environment is; NULL ends that. Closing a pipeline
 * does not wait for a call of it. So context must last until release is called, on any thread, when
 * the options, their pipelines and all calls are done with it. release may be NULL, and is not
 * called if this fails or function is NULL.
 */
HR_API HR_MUST_CHECK enum hr_status
hr_options_set_credentials(struct hr_options *options, hr_credentials_function *function,
                           hr_release_function *release, void *context, struct hr_error *error);

/* The strings are copied. */
HR_API HR_MUST_CHECK enum hr_status hr_credentials_put(struct hr_credentials_reply *reply,
                                                       const struct hr_credentials *credentials,
                                                       struct hr_error *error);

/* ---- Looking at data ----------------------------------------------------------------------- */

struct hr_shard_info {
    const char *path;
    const char *format;      /* Such as "tfrecord"; NULL if the shard was not opened. */
    const char *compression; /* Such as "none" or "gzip"; "utf-16" for such text. NULL likewise. */
    uint64_t size_bytes;
    uint64_t records; /* Those that were read. */
    bool complete;    /* The shard was read to its end, so that is all of them. */
};

struct hr_feature_info {
    const char *name;
    const char *type;       /* As it is stored, such as "int64"; NULL if no record gives one. */
    const char *suggestion; /* A "feature" option that reads every valid record; or NULL. */
    bool is_list;           /* It is a SequenceExample's feature list, or a list of lists. */
    uint64_t present;       /* The records that have the key. */
    uint64_t without_kind;  /* Those of them that give it no kind. */
    uint64_t length_min;    /* Values in a record, or in a step of a list. */
    uint64_t length_max;
    uint64_t steps_min;
    uint64_t steps_max;
    uint64_t images; /* The records whose one value starts like a JPEG, a PNG or a WebP. */

    /*
     * A "feature" option that decodes the values, and what they seem to be: "images", "masks",
     * "16-bit images" or "tokens", which need a tokenizer. Or both are NULL. Keys that stand in for
     * each other, as jpg and png may, have the same hint.
     */
    const char *hint;
    const char *hint_kind;
};

/* A part of a dataset that its publisher set apart, such as "train" or "test". */
struct hr_split_info {
    const char *config; /* The configuration that a dataset's card puts it in, or NULL. */
    const char *name;
    const char *files; /* A value of "files" for it. */
};

struct hr_report {
    /* "example", "sequence_example", "samples", "lines", "tokens" or else "bytes". */
    const char *content;
    uint64_t records;       /* Those that were read. */
    uint64_t payload_bytes; /* In those records. */
    uint64_t record_bytes_max;
    size_t shard_count;
    const struct hr_shard_info *const *shards;
    size_t feature_count;
    const struct hr_feature_info *const *features; /* In name order. */
    const char *format; /* The one that all shards must have; NULL if none shows any. */

    /* Not 0 if nothing cuts the tokens into records, so that this value was assumed. */
    uint64_t sequence_length;

    /* What folders and globs passed over as holding no records, in name order. */
    size_t left_out_count;
    const char *const *left_out;

    /*
     * NULL unless a folder or glob gave test or validation files beside other shards, which a
     * pipeline refuses. Then it is a value of "files" for the training files of the first such.
     */
    const char *training_files;

    /*
     * Those of that folder or glob, or of a dataset's root on the Hub. There the rest of the
     * report is of the default configuration, or else of the first.
     */
    size_t split_count;
    const struct hr_split_info *const *splits;

    /* NULL unless some shard is on the Hub. As the option "revisions", it reads the same commits.
     */
    const char *revisions;

    /* Of format=folder: the names of the class folders, in the order of their labels. */
    size_t class_count;
    const char *const *classes;
};

/*
 * Describe the shards that the options name, from at most records_max records drawn across
 * them: 0 only lists the shards and finds their format, UINT64_MAX reads everything. You own
 * *report until hr_report_destroy(). The shards of sources can only be listed, with no format.
 */
HR_API HR_MUST_CHECK enum hr_status hr_inspect(const struct hr_options *options,
                                               uint64_t records_max, struct hr_report **report,
                                               struct hr_error *error);

HR_API void hr_report_destroy(struct hr_report *report);

/*
 * A stored feature: int64, float32 or bytes values of rank 1. A SequenceExample's feature list
 * has one tensor a step; any other feature has one tensor, or none if it has no kind.
 */
struct hr_feature {
    struct hr_bytes name;
    bool is_list;
    size_t count;
    const struct hr_tensor *values;
};

/*
 * Decode a whole Example or SequenceExample, in name order. For looking at records: a pipeline
 * is far faster. Names and byte strings point into the record. You own *features until
 * hr_features_free(). A record that is neither message gives HR_MISMATCH.
 */
HR_API HR_MUST_CHECK enum hr_status hr_example_decode(const void *record, size_t size,
                                                      struct hr_feature **features, size_t *count,
                                                      struct hr_error *error);

/*
 * The same for a record of a tar shard: "__key__", and then each member under its extension. Each
 * has one tensor. A .npy member keeps its type and shape, a label such as "cls" is an int64 scalar,
 * and all else is one byte string.
 */
HR_API HR_MUST_CHECK enum hr_status hr_sample_decode(const void *record, size_t size,
                                                     struct hr_feature **features, size_t *count,
                                                     struct hr_error *error);

HR_API void hr_features_free(struct hr_feature *features);

/* ---- Writing shards ------------------------------------------------------------------------ */

/* Writes one TFRecord shard. One thread at a time may use it. */
struct hr_writer;

/*
 * Start a shard. compression is "none", "gzip", "zlib", "zstd", "xz", "bzip2" or "lz4", with an
 * optional level as in "zstd:9". With NULL the ending of path decides, such as ".zst"; a
 * compression that contradicts the ending is HR_INVALID.
 * Nothing appears under path until hr_writer_commit().
 */
HR_API HR_MUST_CHECK enum hr_status hr_writer_open(const char *path, const char *compression,
                                                   struct hr_writer **writer,
                                                   struct hr_error *error);

/* Append one record. After HR_IO the shard can no longer be committed. */
HR_API HR_MUST_CHECK enum hr_status hr_writer_write(struct hr_writer *writer, const void *record,
                                                    size_t size, struct hr_error *error);

/*
 * Append an Example, or a SequenceExample if a feature is a list. Tensors of any rank are
 * flattened; integers and bools are stored as int64, and floats as float32.
 */
HR_API HR_MUST_CHECK enum hr_status hr_writer_write_example(struct hr_writer *writer,
                                                            const struct hr_feature *features,
                                                            size_t count, struct hr_error *error);

/* The shard's bytes so far, before compression: for starting the next one at some size. */
HR_API uint64_t hr_writer_size(const struct hr_writer *writer);

/* Flush the shard to storage and give it its name, replacing any file that has it. */
HR_API HR_MUST_CHECK enum hr_status hr_writer_commit(struct hr_writer *writer,
                                                     struct hr_error *error);

/* Free the writer. A shard that was not committed is discarded. */
HR_API void hr_writer_destroy(struct hr_writer *writer);

/* What hr_convert_shards() is to write, and what it then did. Start it zeroed. */
struct hr_conversion {
    size_t size; /* sizeof(struct hr_conversion) */

    /* The new shards, none of which may exist. Megatron's NAME.bin also gets a NAME.idx. */
    const char *const *paths;
    size_t path_count;
    const char *compression; /* As for hr_writer_open(). */
    bool reshards; /* Share the records among the paths. Otherwise each input has one, in order. */

    /* May be NULL. It is told, on the calling thread, of what on_error=skip leaves out. */
    void (*on_skipped)(void *context, const struct hr_error *skipped);
    void *context;

    /* The call sets the rest. */
    uint64_t records;
    bool has_uncut_tokens;   /* Nothing cuts some tokens into records, so those were not counted. */
    bool kept_apart;         /* The inputs cannot be joined, so each got shards of its own. */
    bool made_utf8;          /* Text was UTF-16 or UTF-32. */
    bool made_c_order;       /* An array was in Fortran order. */
    bool replaced_links;     /* A tar sample had links, and now has the files that they led to. */
    bool needs_format_lines; /* The first lines of resharded text hide its format: state that. */
};

/*
 * Recompress or reshard the shards that the options name, in their own format and order. It calls
 * the options' progress function as it goes. Each new shard appears whole or not at all, but those
 * that were finished before a failure stay. What cannot be resharded without a change to its
 * records is HR_MISMATCH.
 */
HR_API HR_MUST_CHECK enum hr_status hr_convert_shards(const struct hr_options *options,
                                                      struct hr_conversion *conversion,
                                                      struct hr_error *error);

/* ---- Tensors ------------------------------------------------------------------------------- */

/*
 * A tensor that the library hands over is yours until hr_tensor_free(). It has its own copy of
 * every string. You may write to its items, which are aligned to 64 bytes. After a failure, the
 * pointer that was to receive it is NULL.
 */
HR_API HR_MUST_CHECK enum hr_status hr_tensor_copy(const struct hr_tensor *tensor,
                                                   struct hr_tensor **copy, struct hr_error *error);

HR_API void hr_tensor_free(struct hr_tensor *tensor);

/*
 * Drop the listed axes, which must have size 1, or with none listed every dimension of size 1.
 * Negative axes count from the end. Nothing is copied: *view borrows tensor's data, and shape,
 * which has room for tensor's rank. view may be tensor itself. On failure nothing is written.
 */
HR_API HR_MUST_CHECK enum hr_status hr_tensor_squeeze(const struct hr_tensor *tensor,
                                                      const int64_t *axes, size_t axis_count,
                                                      int64_t *shape, struct hr_tensor *view,
                                                      struct hr_error *error);

/* Stack one or more elements along a new first dimension. Unequal shapes give HR_INVALID. */
HR_API HR_MUST_CHECK enum hr_status hr_tensor_batch(const struct hr_tensor *elements, size_t count,
                                                    struct hr_tensor **batch,
                                                    struct hr_error *error);

/* What the elements are, and what they are padded to. */
struct hr_padding {
    enum hr_type type;
    uint32_t rank;
    const int64_t *shape;          /* -1 is the batch's largest. NULL is -1 in every dimension. */
    const struct hr_tensor *value; /* A scalar of the type. NULL is 0, false or the empty string. */
};

/*
 * Pad the end of each dimension of each element, and stack them. With no elements, each -1
 * becomes 0. Nothing is cut: an element that is larger than a fixed dimension gives HR_MISMATCH.
 */
HR_API HR_MUST_CHECK enum hr_status hr_tensor_padded_batch(const struct hr_tensor *elements,
                                                           size_t count,
                                                           const struct hr_padding *padding,
                                                           struct hr_tensor **batch,
                                                           struct hr_error *error);

/* ---- Padding queues ------------------------------------------------------------------------ */

/*
 * A first-in, first-out queue of elements, each a tuple with one tensor for each component. Any
 * thread may make any call. Waiting producers are served in order, and so are waiting consumers.
 */
struct hr_queue;

struct hr_shape {
    uint32_t rank;
    const int64_t *dimensions; /* -1 may differ from element to element. */
};

struct hr_queue_attributes {
    size_t size; /* Set it to sizeof(struct hr_queue_attributes). */
    const enum hr_type *types;
    size_t type_count;
    const struct hr_shape *shapes;
    size_t shape_count;      /* As type_count; or 0, for any shapes and single dequeues only. */
    int64_t capacity;        /* In elements. Negative is unbounded, and 0 is refused. */
    const char *container;   /* NULL is the same as "". */
    const char *shared_name; /* NULL or "" makes a private queue. */
};

/*
 * Make a queue, or find the one that has this container and shared_name; if its attributes differ,
 * that is HR_INVALID. The attributes are copied. You own one reference until hr_queue_release().
 */
HR_API HR_MUST_CHECK enum hr_status hr_queue_acquire(const struct hr_queue_attributes *attributes,
                                                     struct hr_queue **queue,
                                                     struct hr_error *error);

/* Add a copy of one element, waiting while the queue is full. HR_CANCELLED if it is closed. */
HR_API HR_MUST_CHECK enum hr_status hr_queue_enqueue(struct hr_queue *queue,
                                                     const struct hr_tensor *values,
                                                     size_t value_count, uint64_t timeout_ns,
                                                     struct hr_error *error);

/*
 * Cut the values along their first dimension, and add the elements with no others between them.
 * They go in as room appears, so they may outnumber the capacity. *enqueued counts those that went
 * in: all on HR_OK, the first few on HR_TIMEOUT or HR_CANCELLED, and otherwise none.
 */
HR_API HR_MUST_CHECK enum hr_status
hr_queue_enqueue_many(struct hr_queue *queue, const struct hr_tensor *values, size_t value_count,
                      uint64_t timeout_ns, int64_t *enqueued, struct hr_error *error);

/*
 * Take the oldest element, in its own shape. You own each of values until hr_tensor_free(). With
 * any status but HR_OK they are NULL and nothing was taken. HR_END: the queue is closed and empty.
 */
HR_API HR_MUST_CHECK enum hr_status hr_queue_dequeue(struct hr_queue *queue, uint64_t timeout_ns,
                                                     struct hr_tensor **values, size_t value_count,
                                                     struct hr_error *error);

/*
 * The same for exactly count elements, as a batch padded with 0, false or the empty string. count
 * may pass the capacity. HR_END: the queue is closed with fewer than count, which stay in it.
 */
HR_API HR_MUST_CHECK enum hr_status
hr_queue_dequeue_many(struct hr_queue *queue, int64_t count, uint64_t timeout_ns,
                      struct hr_tensor **values, size_t value_count, struct hr_error *error);

/* Like hr_queue_dequeue_many(), except that a closed queue gives its last, short batch too. */
HR_API HR_MUST_CHECK enum hr_status
hr_queue_dequeue_up_to(struct hr_queue *queue, int64_t count, uint64_t timeout_ns,
                       struct hr_tensor **values, size_t value_count, struct hr_error *error);

/* The elements in the queue, less those that a waiting consumer has a claim on. */
HR_API uint64_t hr_queue_size(struct hr_queue *queue);

/*
 * Refuse later enqueues, once those that are waiting have finished. What is in the queue can still
 * be taken. On HR_TIMEOUT the queue stays open. Closing a closed queue succeeds.
 */
HR_API HR_MUST_CHECK enum hr_status hr_queue_close(struct hr_queue *queue, uint64_t timeout_ns,
                                                   struct hr_error *error);

/* Close at once. Waiting enqueues, and a waiting hr_queue_close(), return HR_CANCELLED. */
HR_API void hr_queue_cancel(struct hr_queue *queue);

HR_API bool hr_queue_is_closed(struct hr_queue *queue);

/* Give up a reference, once no call relies on it. The last frees the queue. */
HR_API void hr_queue_release(struct hr_queue *queue);

/* ---- Staging maps -------------------------------------------------------------------------- */

/*
 * Tuples of tensors of any shape, by key. An entry is complete once all its components have been
 * staged, and only then can it be read. Any thread may make any call. A call that fails or times
 * out changes nothing.
 *
 * values[i] is component indices[i]. Indices must rise; NULL stands for 0 to count - 1.
 */
struct hr_map;

struct hr_map_attributes {
    size_t size; /* Set it to sizeof(struct hr_map_attributes). */
    const enum hr_type *types;
    size_t type_count;
    int64_t capacity;     /* In complete entries. 0 is unbounded. */
    int64_t memory_limit; /* In bytes of values, a string being 24 and its size. 0 is unbounded. */
    bool ordered; /* hr_map_unstage_no_key() takes the smallest key, not the oldest entry. */
    const char *container;
    const char *shared_name;
};

/* As hr_queue_acquire(). A queue, a map and an ordered map of one name are three objects. */
HR_API HR_MUST_CHECK enum hr_status hr_map_acquire(const struct hr_map_attributes *attributes,
                                                   struct hr_map **map, struct hr_error *error);

/*
 * Add copies of some or all of an entry's components, waiting until there is room.
 *   HR_INVALID    The key is complete already, or has one of these components.
 *   HR_LIMIT      The entry alone would pass memory_limit.
 *   HR_CANCELLED  The map is closed.
 */
HR_API HR_MUST_CHECK enum hr_status hr_map_stage(struct hr_map *map, int64_t key,
                                                 const int64_t *indices,
                                                 const struct hr_tensor *values, size_t count,
                                                 uint64_t timeout_ns, struct hr_error *error);

/*
 * Wait until the key is complete, and take these components; the entry goes with its last one. You
 * own each of values until hr_tensor_free(). With any status but HR_OK they are NULL.
 *   HR_INVALID  One of the components has been taken.
 *   HR_END      The map is closed, and has no such complete entry.
 */
HR_API HR_MUST_CHECK enum hr_status hr_map_unstage(struct hr_map *map, int64_t key,
                                                   const int64_t *indices,
                                                   struct hr_tensor **values, size_t count,
                                                   uint64_t timeout_ns, struct hr_error *error);

/* The same for the first complete entry, whose key goes to *key. */
HR_API HR_MUST_CHECK enum hr_status hr_map_unstage_no_key(struct hr_map *map, int64_t *key,
                                                          const int64_t *indices,
                                                          struct hr_tensor **values, size_t count,
                                                          uint64_t timeout_ns,
                                                          struct hr_error *error);

/* Like hr_map_unstage(), except that you get copies and the entry stays as it is. */
HR_API HR_MUST_CHECK enum hr_status hr_map_peek(struct hr_map *map, int64_t key,
                                                const int64_t *indices, struct hr_tensor **values,
                                                size_t count, uint64_t timeout_ns,
                                                struct hr_error *error);

/* The complete entries, partly taken ones included. */
HR_API uint64_t hr_map_size(struct hr_map *map);

HR_API uint64_t hr_map_incomplete_size(struct hr_map *map);

/* Drop every entry. Waiting stages go ahead, and waiting readers go on waiting. */
HR_API void hr_map_clear(struct hr_map *map);

/* End every wait, and refuse later stages. Complete entries can still be read. */
HR_API void hr_map_close(struct hr_map *map);

/* As hr_queue_release(). */
HR_API void hr_map_release(struct hr_map *map);

/* ---- Containers ---------------------------------------------------------------------------- */

/*
 * A container holds one reference to each queue and map that has a shared_name in it, so they last
 * between users. This cancels or closes them all, gives up those references and frees the names.
 * References that you hold stay valid.
 */
HR_API HR_MUST_CHECK enum hr_status hr_container_reset(const char *container,
                                                       struct hr_error *error);

/* ---- DLPack -------------------------------------------------------------------------------- */

/*
 * Exports share their items with the source, and may be written to. Whoever ends up with one calls
 * its deleter once, from any thread and at any time. Include dlpack.h to look inside. DLPack has
 * no strings, so HR_BYTES gives HR_UNSUPPORTED. After a failure *exported is NULL.
 */
struct DLManagedTensorVersioned;
struct DLManagedTensor; /* The legacy form, for consumers older than DLPack 1.0. */

/* On HR_OK the export owns the tensor, which must be one that the library handed over. */
HR_API HR_MUST_CHECK enum hr_status hr_tensor_to_dlpack(struct hr_tensor *tensor,
                                                        struct DLManagedTensorVersioned **exported,
                                                        struct hr_error *error);
HR_API HR_MUST_CHECK enum hr_status hr_tensor_to_dlpack_legacy(struct hr_tensor *tensor,
                                                               struct DLManagedTensor **exported,
                                                               struct hr_error *error);

/*
 * Export part, which is &column->values or &column->offsets[level] of one of the batch's columns.
 * You still release the batch; its memory goes back once every export has been deleted too.
 */
HR_API HR_MUST_CHECK enum hr_status hr_batch_to_dlpack(struct hr_batch *batch,
                                                       const struct hr_tensor *part,
                                                       struct DLManagedTensorVersioned **exported,
                                                       struct hr_error *error);
HR_API HR_MUST_CHECK enum hr_status hr_batch_to_dlpack_legacy(struct hr_batch *batch,
                                                              const struct hr_tensor *part,
                                                              struct DLManagedTensor **exported,
                                                              struct hr_error *error);

#ifdef __cplusplus
#pragma GCC diagnostic pop
}
#endif

#endif
