#include "engine/option_table.h"

#include "base/numbers.h"
#include "engine/options.h"
#include "ops/schema.h"

#define FIELD(name) offsetof(struct hr_options, name)

/* clang-format off */
static const struct hr_option table[] = {
    {{"files", "PATTERN", NULL, "Data",
      "Shards to read: a path, folder, glob, comma list, name-{000..127} or name@128.", true},
     HR_OPTION_LIST, FIELD(files), 0, 0, NULL},
    {{"feature", "NAME:TYPE[SHAPE],MODIFIER,...", NULL, "Data",
      "One column, such as label:int64 or ids:int32[-1],pad=-100. With none, a batch has one "
      "bytes column, record.", true},
     HR_OPTION_LIST, FIELD(features), 0, 0, hr_feature_check},
    {{"format", "auto|tfrecord", "auto", "Data",
      "How records are framed. auto decides for each shard, by its content.", false},
     HR_OPTION_WORD, FIELD(format), 0, 0, NULL},
    {{"compression", "auto|none|gzip|zlib|zstd", "auto", "Data",
      "How shards are compressed. auto decides for each shard, by its content.", false},
     HR_OPTION_WORD, FIELD(compression), 0, 0, NULL},

    {{"batch_size", "N", "32", "Batches", "Rows in a batch.", false},
     HR_OPTION_COUNT, FIELD(batch_size), 1, INT32_MAX, NULL},
    {{"remainder", "short|drop|pad", NULL, "Batches",
      "What becomes of the records that do not fill a last batch: a short batch (the default), "
      "dropped, or padded with filler rows that the column __valid__ marks.", false},
     HR_OPTION_CHOICE, FIELD(remainder), 0, 0, NULL},
    {{"drop_remainder", NULL, "false", "Batches", "The same as remainder=drop.", false},
     HR_OPTION_FLAG, FIELD(drop_remainder), 0, 0, NULL},

    {{"shuffle", "none|stream", "none", "Order",
      "none reads shards in name order. stream shuffles the shards, interleaves "
      "file_parallelism of them and shuffles the records in windows.", false},
     HR_OPTION_CHOICE, FIELD(shuffle), 0, 0, NULL},
    {{"shuffle_buffer", "N|SIZE", "10000", "Order",
      "The window that is shuffled together: records, or bytes with a unit, such as 256MiB.",
      false},
     HR_OPTION_AMOUNT, FIELD(shuffle_buffer), 1, HR_WINDOW_RECORDS_MAX, NULL},
    {{"seed", "N", "0", "Order", "Fixes the order. Each epoch has a new one.", false},
     HR_OPTION_SEED, FIELD(seed), 0, 0, NULL},
    {{"file_parallelism", "N", "16", "Order", "Shards that stream interleaves.", false},
     HR_OPTION_COUNT, FIELD(file_parallelism), 1, HR_LANES_MAX, NULL},
    {{"file_shift_ratio", "RATIO", "0", "Order",
      "stream rotates the shuffled shards left by this share of their number; from 0 to below 1.",
      false},
     HR_OPTION_RATIO, FIELD(file_shift_ratio), 0, 0, NULL},

    {{"epochs", "N", "1", "Length", "Passes over the data; 0 runs for ever.", false},
     HR_OPTION_COUNT, FIELD(epochs), 0, INT64_MAX, NULL},
    {{"steps", "N", "0", "Length",
      "Stop on reaching this step, counted from the start of training; 0 sets no such limit.",
      false},
     HR_OPTION_COUNT, FIELD(steps), 0, INT64_MAX, NULL},
    {{"span_epochs", NULL, "false", "Length",
      "Fill an epoch's last batch from the next epoch.", false},
     HR_OPTION_FLAG, FIELD(span_epochs), 0, 0, NULL},

    {{"on_error", "fail|skip", "fail", "Bad data",
      "skip turns a damaged or unfit record into a filler row, which the column __valid__ marks, "
      "and reports it.", false},
     HR_OPTION_CHOICE, FIELD(on_error), 0, 0, NULL},
    {{"skip_limit", "N", "1000", "Bad data",
      "Under on_error=skip, stop when more records than this are skipped in one epoch.", false},
     HR_OPTION_COUNT, FIELD(skip_limit), 0, UINT64_MAX, NULL},
    {{"record_size_limit", "SIZE", "1GiB", "Bad data",
      "Refuse a record that declares more bytes than this.", false},
     HR_OPTION_SIZE, FIELD(record_size_limit), 1, (uint64_t)1 << 40, NULL},

    {{"threads", "N", NULL, "Machine",
      "Threads that read and build. By default, the CPUs that affinity and the cgroup allow.",
      false},
     HR_OPTION_COUNT, FIELD(threads), 1, 1024, NULL},
    {{"io_engine", "auto|io_uring|pread", "auto", "Machine",
      "How files are read. auto takes io_uring where the system allows it.", false},
     HR_OPTION_WORD, FIELD(io_engine), 0, 0, NULL},
    {{"direct", NULL, "false", "Machine",
      "Read past the page cache (O_DIRECT), where the file system allows it.", false},
     HR_OPTION_FLAG, FIELD(direct), 0, 0, NULL},
    {{"memory_limit", "SIZE", NULL, "Machine",
      "The most memory for records and batches, those that you hold included. By default, half "
      "of what the machine or the cgroup has.", false},
     HR_OPTION_SIZE, FIELD(memory_limit), 1, INT64_MAX, NULL},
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
