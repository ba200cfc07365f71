#include "engine/options/table.h"

#include "base/numbers.h"
#include "engine/options/changes.h"
#include "engine/options/delimiter.h"
#include "engine/options/grouping.h"
#include "engine/options/source.h"
#include "io/format/csv/text.h"
#include "ops/filter/filter.h"
#include "ops/schema/schema.h"

#define FIELD(name) .offset = offsetof(struct hr_options, name)
#define RANKS_MAX (1 << 24)

/* clang-format off */
static const struct hr_option table[] = {
    {{"files", "PATTERN", NULL, "Data",
      .help = "Shards to read: a path, folder, glob, Megatron prefix, name-{000..127}, name@128, "
              "or a list joined by commas or by ::. It may be an s3://, gs://, hf://, https:// or http:// URL.",
      .repeatable = true, .alias = "file_pattern"},
     HR_OPTION_LIST, FIELD(files)},
    {{"source", "PATTERN,NAME=VALUE,...", NULL, "Data",
      .help = "In place of files, one of several sets of shards to mix, such as "
              "books/*,weight=3,shuffle=blocks. It may have its own format and shuffle options.",
      .repeatable = true},
     HR_OPTION_LIST, FIELD(sources), .check = hr_source_text_check},
    {{"feature", "NAME:TYPE[SHAPE],MODIFIER,...", NULL, "Data",
      .help = "One column, such as label:int64 or ids:int32[-1],pad=-100. With none, a batch has "
              "one bytes column, record.",
      .repeatable = true},
     HR_OPTION_LIST, FIELD(features), .check = hr_feature_check},
    {{"include_held_out", NULL, "false", "Data",
      .help = "Read a folder or glob whole although it holds test or validation files beside "
              "other shards.",
      .per_source = true},
     HR_OPTION_FLAG, FIELD(include_held_out)},
    {{"revisions", "PINS", NULL, "Data",
      .help = "Read datasets on the Hub at the commits that inspect gave as revisions. A position "
              "has its own."},
     HR_OPTION_TEXT, FIELD(revisions)},
    {{"format", "auto|tfrecord|tar|parquet|arrow|jsonl|json|csv|lines|npy|megatron|flat|folder", "auto",
      "Data",
      .help = "How records are stored: TFRecord, WebDataset, Parquet, Arrow, JSON Lines, one JSON "
              "array, CSV or TSV, any text, or tokens as .npy, as .bin with .idx, or flat: bare, "
              "or as llm.c and lit-llama write them; or as a folder with a file for "
              "each. auto decides by content, and for CSV and a folder of images by name.",
      .per_source = true},
     HR_OPTION_WORD, FIELD(format)},
    {{"compression", "auto|none|gzip|zlib|zstd|xz|bzip2|lz4", "auto", "Data",
      .help = "How shards are compressed. auto decides for each shard, by its content.",
      .alias = "compression_type",
      .per_source = true},
     HR_OPTION_WORD, FIELD(compression)},
    {{"keep_blank_lines", NULL, "false", "Data",
      .help = "Make records of lines that are empty or only white space, and of rows of CSV "
              "that have no value.",
      .per_source = true},
     HR_OPTION_FLAG, FIELD(keep_blank_lines)},
    {{"token_type", "auto|int8|int16|int32|int64|uint8|uint16|uint32|uint64", "auto", "Data",
      .help = "How a token file stores its tokens. One with no header or .idx file needs it.",
      .per_source = true},
     HR_OPTION_CHOICE, FIELD(token_type)},
    {{"sequence_length", "N", NULL, "Data",
      .help = "Read token files as rows of this many tokens. Those at a shard's end that fill no "
              "row are left out.",
      .per_source = true},
     HR_OPTION_COUNT, FIELD(sequence_length), .min = 1, .max = INT32_MAX},
    {{"overlap", NULL, "false", "Data",
      .help = "Give each row of sequence_length one token more, the first of the next row, as "
              "next-token training needs.",
      .per_source = true},
     HR_OPTION_FLAG, FIELD(overlap)},
    {{"split_at_token", "N", NULL, "Data",
      .help = "Read token files as documents that each end with this token, which is kept.",
      .per_source = true},
     HR_OPTION_COUNT, FIELD(split_at_token), .max = INT64_MAX},
    {{"token_feature", "KEY", "tokens", "Data",
      .help = "The name of a token file's one feature. To mix token files with other formats, give "
              "the key that those have."},
     HR_OPTION_TEXT, FIELD(token_feature)},

    {{"header", "auto|true|false", "auto", "CSV",
      .help = "Whether the first row names the columns. If not, they are column_1, column_2 and so "
              "on. auto goes by the first rows and the features, and stops if they leave it open.",
      .per_source = true},
     HR_OPTION_CHOICE, FIELD(header)},
    {{"delimiter", "CHARACTER", NULL, "CSV",
      .help = "What parts the cells: comma, tab, semicolon, or any one character. By default the "
              "first rows show it.",
      .per_source = true},
     HR_OPTION_TEXT, FIELD(delimiter), .check = hr_delimiter_check},
    {{"quoting", "auto|double|none", "auto", "CSV",
      .help = "double is RFC 4180, and with none a quote is text. auto is double, except that "
              "between tabs quotes are text in a row that only then fits.",
      .per_source = true},
     HR_OPTION_CHOICE, FIELD(quoting)},
    {{"skip_lines", "N", "0", "CSV",
      .help = "Lines to pass over at the top of each shard, such as a title above the header.",
      .per_source = true},
     HR_OPTION_COUNT, FIELD(skip_lines), .max = INT32_MAX},
    {{"encoding", "NAME", "utf-8", "CSV",
      .help = "That of shards with no byte order mark, such as windows-1252. Cells become UTF-8. "
              "With bytes they are neither checked nor converted.",
      .per_source = true},
     HR_OPTION_TEXT, FIELD(encoding), .check = hr_csv_encoding_check},
    {{"decimal", "auto|point|comma", "auto", "CSV",
      .help = "The decimal mark. auto is a comma if the first rows have such numbers between "
              "semicolons.",
      .per_source = true},
     HR_OPTION_CHOICE, FIELD(decimal)},

    {{"where", "KEY OP VALUE", NULL, "Filtering, mapping and tokenizing",
      .help = "Keep only the records for which this holds, as in score >= 3 or language == en. "
              "With several, all must hold.",
      .repeatable = true,
      .per_source = true},
     HR_OPTION_LIST, FIELD(conditions), .check = hr_where_check},
    {{"subset", "FROM:TO", NULL, "Filtering, mapping and tokenizing",
      .help = "Keep a share of the records, such as 0:0.99 to train on and 0.99:1 to validate. "
              "They are the same whatever the seed, the shuffle and the ranks.",
      .per_source = true},
     HR_OPTION_TEXT, FIELD(subset), .check = hr_subset_check},
    {{"tokenizer", "PATH", NULL, "Filtering, mapping and tokenizing",
      .help = "A tokenizer.json, or its folder, for the features that have the modifier tokenize."},
     HR_OPTION_TEXT, FIELD(tokenizer)},
    {{"tokenizer_json", "TEXT", NULL, "Filtering, mapping and tokenizing",
      .help = "In place of tokenizer, the text of that file."},
     HR_OPTION_TEXT, FIELD(tokenizer_json)},
    {{"special_tokens", "text|match", NULL, "Filtering, mapping and tokenizing",
      .help = "What becomes of a special token that a document spells out, such as "
              "<|endoftext|>: it is tokenized as any text (the default), or it is matched and "
              "gets its id."},
     HR_OPTION_CHOICE, FIELD(special_tokens)},
    {{"map_input", "KEY", NULL, "Filtering, mapping and tokenizing",
      .help = "A stored key that a program's map is shown. By default it is shown all.",
      .repeatable = true},
     HR_OPTION_LIST, FIELD(map_inputs)},
    {{"map_version", "TEXT", NULL, "Filtering, mapping and tokenizing",
      .help = "A name for what a program's map does, to be changed with it. The lengths that it "
              "gives are then measured once and kept, and a position refuses another version."},
     HR_OPTION_TEXT, FIELD(map_version)},

    {{"batch_size", "N", "32", "Batches", .help = "Rows in a batch, on this rank."},
     HR_OPTION_COUNT, FIELD(batch_size), .min = 1, .max = INT32_MAX},
    {{"remainder", "short|drop|pad", NULL, "Batches",
      .help = "What becomes of the records that do not fill a last step: a short batch (the "
              "default on one rank), dropped, or padded with filler rows that the column "
              "__valid__ marks. Several ranks must choose."},
     HR_OPTION_CHOICE, FIELD(remainder)},
    {{"drop_remainder", NULL, "false", "Batches", .help = "The same as remainder=drop."},
     HR_OPTION_FLAG, FIELD(drop_remainder)},

    {{"pack", "none|split|best_fit", "none", "Packing and buckets",
      .help = "Put several records in each row. split joins them end to end and cuts where a row "
              "is full; best_fit keeps each whole, unless it is longer than a row."},
     HR_OPTION_CHOICE, FIELD(pack)},
    {{"pack_length", "N", NULL, "Packing and buckets", .help = "Tokens in a packed row."},
     HR_OPTION_COUNT, FIELD(pack_length), .min = 1, .max = HR_PACK_LENGTH_MAX},
    {{"end_of_document", "N", NULL, "Packing and buckets",
      .help = "A token to put after each packed record."},
     HR_OPTION_COUNT, FIELD(end_of_document), .max = INT64_MAX},
    {{"segment_ids", "COLUMN", NULL, "Packing and buckets",
      .help = "Add a column that numbers the records in a packed row from 1, and is 0 in padding."},
     HR_OPTION_TEXT, FIELD(segment_ids), .check = hr_column_name_check},
    {{"position_ids", "COLUMN", NULL, "Packing and buckets",
      .help = "Add a column that counts the tokens of each segment from 0. Padding is one segment."},
     HR_OPTION_TEXT, FIELD(position_ids), .check = hr_column_name_check},
    {{"cu_seqlens", "COLUMN", NULL, "Packing and buckets",
      .help = "Add a column of the segments' bounds over the whole batch, as FlashAttention takes "
              "them, and max_seqlen, the length of the longest."},
     HR_OPTION_TEXT, FIELD(cu_seqlens), .check = hr_column_name_check},
    {{"bucket_boundaries", "N,...", NULL, "Packing and buckets",
      .help = "Batch records of similar length together. A length equal to a boundary goes to the "
              "bucket above it."},
     HR_OPTION_TEXT, FIELD(bucket_boundaries), .check = hr_bucket_boundaries_check},
    {{"bucket_batch_sizes", "N,...", NULL, "Packing and buckets",
      .help = "Rows in a batch, for each bucket: one more than there are boundaries. By default "
              "batch_size."},
     HR_OPTION_TEXT, FIELD(bucket_batch_sizes), .check = hr_bucket_batch_sizes_check},
    {{"pad_to_bucket_boundary", NULL, "false", "Packing and buckets",
      .help = "Pad to just below the bucket's boundary, so that there are few shapes."},
     HR_OPTION_FLAG, FIELD(pad_to_bucket_boundary)},
    {{"token_budget", "N", NULL, "Packing and buckets",
      .help = "In place of batch_size, batch records of similar length so that the rows times the "
              "padded length are at most this."},
     HR_OPTION_COUNT, FIELD(token_budget), .min = 1, .max = INT32_MAX},
    {{"length_feature", "COLUMN", NULL, "Packing and buckets",
      .help = "The feature whose length counts: its number of values, its size if it is bytes, or "
              "its value if it is one number. By default, the first with a -1 in its shape."},
     HR_OPTION_TEXT, FIELD(length_feature)},
    {{"weight_unit", "auto|records|tokens", "auto", "Packing and buckets",
      .help = "What the weights of mixed sources count. auto is tokens when packing, and else "
              "records."},
     HR_OPTION_CHOICE, FIELD(weight_unit)},

    {{"shuffle", "none|stream|blocks|full|auto", "none", "Order",
      .help = "none reads shards in name order. stream interleaves shuffled shards, and blocks "
              "draws small ranges from all over the data; both then shuffle in windows. full "
              "permutes all records. blocks and full need shards that can seek; auto is blocks "
              "where all can, else stream.",
      .per_source = true},
     HR_OPTION_CHOICE, FIELD(shuffle)},
    {{"shuffle_buffer", "N|SIZE", NULL, "Order",
      .help = "The window that is shuffled together, in each split: records, or bytes with a "
              "unit, such as 256MiB. By default auto and blocks size it from the data, at about "
              "90MiB and at most 256MiB; elsewhere it is 10000 records.",
      .alias = "file_buffer_size",
      .per_source = true},
     HR_OPTION_AMOUNT, FIELD(shuffle_buffer), .min = 1, .max = HR_WINDOW_RECORDS_MAX},
    {{"seed", "N", "0", "Order", .help = "Fixes the order. Each epoch has a new one.",
      .alias = "file_random_seed"},
     HR_OPTION_SEED, FIELD(seed)},
    {{"file_parallelism", "N", "16", "Order", .help = "Shards that stream interleaves.",
      .per_source = true},
     HR_OPTION_COUNT, FIELD(file_parallelism), .min = 1, .max = HR_STRANDS_MAX},
    {{"file_shift_ratio", "RATIO", "0", "Order",
      .help = "stream rotates the shuffled shards left by this share of their number; from 0 to "
              "below 1.",
      .alias = "file_shuffle_shift_ratio",
      .per_source = true},
     HR_OPTION_RATIO, FIELD(file_shift_ratio)},

    {{"epochs", "N", "1", "Start and end",
      .help = "Passes over the data, counted from the start of training; 0 runs for ever."},
     HR_OPTION_COUNT, FIELD(epochs), .max = INT64_MAX},
    {{"steps", "N", "0", "Start and end",
      .help = "Stop on reaching this step, counted from the start of training; 0 sets no such "
              "limit."},
     HR_OPTION_COUNT, FIELD(steps), .max = INT64_MAX},
    {{"span_epochs", NULL, "false", "Start and end",
      .help = "Fill an epoch's last batch from the next epoch."},
     HR_OPTION_FLAG, FIELD(span_epochs)},
    {{"resume", "STATE", NULL, "Start and end",
      .help = "Go on from a saved position: its text or, for the command, its file."},
     HR_OPTION_TEXT, FIELD(resume)},
    {{"allow_changes", "NAME,...", NULL, "Start and end",
      .help = "What may differ from the run that is resumed, with no record lost or repeated: "
              "global_batch_size, pack_length, sources (added or removed) and shards (added)."},
     HR_OPTION_TEXT, FIELD(allow_changes), .check = hr_changes_check},
    {{"fingerprint", NULL, "true", "Start and end",
      .help = "Sample every shard, so that a position is refused for data that was made again "
              "under the same names and sizes."},
     HR_OPTION_FLAG, FIELD(fingerprint)},
    {{"start_step", "N", "0", "Start and end",
      .help = "Jump to this step, counted from the start of training."},
     HR_OPTION_COUNT, FIELD(start_step), .max = (uint64_t)1 << 48},
    {{"start_epoch", "N", NULL, "Start and end",
      .help = "Jump to the beginning of this epoch, counted from 0."},
     HR_OPTION_COUNT, FIELD(start_epoch), .max = UINT32_MAX},

    {{"rank", "N|auto", NULL, "Ranks",
      .help = "This process's place among the data-parallel ranks, from 0. auto asks the launcher "
              "(torchrun, mpirun or srun), for world_size too."},
     HR_OPTION_COUNT_OR_AUTO, FIELD(rank), .max = RANKS_MAX},
    {{"world_size", "N|auto", NULL, "Ranks", .help = "The data-parallel ranks; 1 by default."},
     HR_OPTION_COUNT_OR_AUTO, FIELD(world_size), .min = 1, .max = RANKS_MAX},
    {{"global_batch_size", "N", NULL, "Ranks",
      .help = "Rows in a step. By default batch_size x world_size; with gradient accumulation, a "
              "multiple of that."},
     HR_OPTION_COUNT, FIELD(global_batch_size), .min = 1, .max = INT32_MAX},
    {{"splits", "N", NULL, "Ranks",
      .help = "The parts of an epoch that are shuffled apart and share each step equally. By "
              "default, the world size at the first start."},
     HR_OPTION_COUNT, FIELD(splits), .min = 1, .max = RANKS_MAX},

    {{"on_error", "fail|skip|replace", "fail", "Bad data",
      .help = "skip turns a damaged or unfit record into a filler row, which the column __valid__ "
              "marks, and reports it. replace reports it too, but fills its row with a good record "
              "of a nearby step."},
     HR_OPTION_CHOICE, FIELD(on_error)},
    {{"skip_limit", "N", "1000", "Bad data",
      .help = "Under on_error=skip or replace, stop when this rank skips more records than this in "
              "one epoch."},
     HR_OPTION_COUNT, FIELD(skip_limit), .max = UINT64_MAX},
    {{"check_images", "KEY", NULL, "Bad data",
      .help = "A record is bad unless this key's images can be decoded whole, whether or not a feature "
              "reads them. * is every value that starts like an image or has an image's ending.",
      .repeatable = true},
     HR_OPTION_LIST, FIELD(checked_images)},
    {{"record_size_limit", "SIZE", "1GiB", "Bad data",
      .help = "Refuse a record that declares more bytes than this."},
     HR_OPTION_SIZE, FIELD(record_size_limit), .min = 1, .max = (uint64_t)1 << 40},

    {{"threads", "N", NULL, "Machine",
      .help = "Threads that read and build. By default, the CPUs that affinity and the cgroup "
              "allow, shared among the node's ranks."},
     HR_OPTION_COUNT, FIELD(threads), .min = 1, .max = 1024},
    {{"io_engine", "auto|io_uring|pread", "auto", "Machine",
      .help = "How files are read. auto takes io_uring where the system allows it."},
     HR_OPTION_WORD, FIELD(io_engine)},
    {{"io_depth", "N", "64", "Machine",
      .help = "The most reads that a thread has in flight with io_uring; at most 16 of them are in "
              "one shard."},
     HR_OPTION_COUNT, FIELD(io_depth), .min = 1, .max = 4096},
    {{"read_size", "SIZE", NULL, "Machine",
      .help = "The most bytes in one read, rounded up to a multiple of 4KiB. By default about "
              "256KiB, which stays in the CPU's cache."},
     HR_OPTION_SIZE, FIELD(read_size), .min = 1, .max = 64 << 20},
    {{"direct", NULL, "false", "Machine",
      .help = "Read past the page cache (O_DIRECT), where the file system allows it."},
     HR_OPTION_FLAG, FIELD(direct)},
    {{"memory_limit", "SIZE", NULL, "Machine",
      .help = "The most memory for records and batches, those that you hold included. By default, "
              "half of what the machine or the cgroup has, shared among the node's ranks."},
     HR_OPTION_SIZE, FIELD(memory_limit), .min = 1, .max = INT64_MAX},
    {{"cache_dir", "FOLDER", NULL, "Machine",
      .help = "Keep what is read from URLs in this folder on a local disk, for later epochs and "
              "runs. The node's ranks share it."},
     HR_OPTION_TEXT, FIELD(cache_dir)},
    {{"cache_limit", "SIZE", NULL, "Machine",
      .help = "The most disk space that cache_dir takes. By default, half of what the disk would "
              "have free without it."},
     HR_OPTION_SIZE, FIELD(cache_limit), .min = 1 << 20, .max = INT64_MAX},
    {{"index_dir", "FOLDER", NULL, "Machine",
      .help = "Where indexes are kept. By default $HEADRACE_INDEX_DIR, else headrace in the "
              "user's cache folder."},
     HR_OPTION_TEXT, FIELD(index_dir)},
    {{"index_limit", "SIZE", NULL, "Machine",
      .help = "The most that the index folder keeps; what was used longest ago is removed. By "
              "default 10GiB, beyond which the last week's files stay, and no limit for a folder "
              "that you chose."},
     HR_OPTION_SIZE, FIELD(index_limit), .min = 1, .max = INT64_MAX},
    {{"index_output", "FOLDER", NULL, "Machine",
      .help = "Only for indexing ahead of need: also write each shard's index here, as NAME.hridx. "
              "Beside its shard, on a disk or a server, it spares every job the scan."},
     HR_OPTION_TEXT, FIELD(index_output)},
    {{"aws_profile", "NAME", NULL, "Machine",
      .help = "The profile of the AWS files for s3://. Unlike AWS_PROFILE, it comes before keys "
              "and roles in the environment."},
     HR_OPTION_TEXT, FIELD(aws_profile)},
    {{"aws_region", "NAME", NULL, "Machine",
      .help = "The region in which s3:// is tried first, in place of AWS_REGION or the profile's."},
     HR_OPTION_TEXT, FIELD(aws_region)},
    {{"requester_pays", NULL, "false", "Machine",
      .help = "Agree to be billed for reading s3:// and gs:// buckets that ask for it."},
     HR_OPTION_FLAG, FIELD(requester_pays)},
    {{"remote_timeout", "SECONDS", "120", "Machine",
      .help = "Give up on a URL whose requests have brought nothing for this long. Silence for an "
              "eighth of it ends one try."},
     HR_OPTION_COUNT, FIELD(remote_timeout), .min = 1, .max = 1000000},
};
/* clang-format on */

const struct hr_option *hr_option_at(size_t index)
{
    return index < HR_COUNT_OF(table) ? &table[index] : NULL;
}

const struct hr_option_info *hr_option_info(size_t index)
{
    return index < HR_COUNT_OF(table) ? &table[index].info : NULL;
}
