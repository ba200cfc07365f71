/* What help and the manual say of `headrace bench`. Flags with a group are job keys too. */
#include "perf/harness/bench.h"

/* clang-format off */
static const struct hr_option_info flags[] = {
    {"section", "NAME", .help = "Run only this job.", .repeatable = true},
    {"parse_only", .help = "Check the job files, print each run with its keys, and run nothing."},
    {"json", .help = "Print the report as one JSON object."},
    {"save", "FILE", .help = "Also write the JSON report to a file."},
    {"html", "FILE", .help = "Also write a self-contained page with plots."},
    {"compare", "FILE",
     .help = "Compare with an earlier JSON report, and fail if a run has become slower."},
    {"tolerance", "PERCENT", "5", .help = "How much slower is still no regression."},
    {"merge", .help = "Run nothing: the operands are JSON reports, one from each rank, to be "
                      "reported as one."},
    {"meet", "FOLDER|none", ".",
     .help = "Under a launcher, a folder that all ranks can write to. They start together through "
             "it, and rank 0 reports for all. With none, each runs and reports its share alone."},
    {"meet_timeout", "TIME", "2m", .help = "How long to wait for all ranks to appear."},

    {"runtime", "TIME", NULL, "Job keys",
     .help = "Stop after this long, ramp_time aside: seconds, or with a unit (us, ms, s, m, h)."},
    {"time_based", NULL, NULL, "Job keys", .help = "Loop until runtime is over."},
    {"ramp_time", "TIME", NULL, "Job keys", .help = "Run this long before measuring."},
    {"loops", "N", "1", "Job keys", .help = "Open and run the pipeline this many times."},
    {"numjobs", "N", "1", "Job keys",
     .help = "Run this many ranks, each a process that reads its share."},
    {"stonewall", NULL, NULL, "Job keys",
     .help = "Wait for the jobs above to end. Otherwise jobs run at the same time."},
    {"invalidate", NULL, "true", "Job keys",
     .help = "Drop the shards from the page cache before each loop. When this is false, nothing "
             "is dropped."},
    {"pre_read", NULL, NULL, "Job keys",
     .help = "Instead, read the shards into the page cache before the run."},
    {"sweep", "KEY=A,B,...", NULL, "Job keys",
     .help = "Run the job once for each value of a key. Several sweeps run every combination. Put "
             "a value that holds a comma in double quotes.", .repeatable = true},
    {"description", "TEXT", NULL, "Job keys", .help = "Shown with the job's results."},

    {"generate", "raw|tokens|clicks|blobs", NULL, "Generated data",
     .help = "Instead of files, read data as 'headrace generate' writes it. It is written once."},
    {"directory", "FOLDER", ".", "Generated data",
     .help = "Where generated data gets a folder of its own."},
    {"records", "N", NULL, "Generated data",
     .help = "The records in all. By default, about 50 MB of them."},
    {"shards", "N", "4", "Generated data", .help = "The shards that they are shared among.",
     .alias = "nrfiles"},
    {"record_size", "SIZE", NULL, "Generated data",
     .help = "The random bytes in each record of raw, or in each image of blobs."},
    {"compress", "none|gzip|zlib|zstd", "none", "Generated data",
     .help = "How the shards are compressed."},

    {"compute_time", "TIME", NULL, "Simulated accelerators",
     .help = "Each rank holds each batch this long, as an accelerator's step would."},
    {"accelerators", "N|auto", NULL, "Simulated accelerators",
     .help = "Run this many, each a rank. auto searches for the most that reach utilization."},
    {"accelerators_limit", "N", "256", "Simulated accelerators",
     .help = "The most that auto tries."},
    {"utilization", "PERCENT", "90", "Simulated accelerators",
     .help = "The share of the time that accelerators should be computing."},

    {"filename", "PATTERN", NULL, "fio's names", .help = "files.", .repeatable = true},
    {"ioengine", "NAME", NULL, "fio's names",
     .help = "io_engine; psync and sync stand for pread."},
    {"iodepth", "N", NULL, "fio's names", .help = "io_depth."},
    {"bs", "SIZE", NULL, "fio's names", .help = "read_size; as in fio, 4kb is 4096 bytes.",
     .alias = "blocksize"},
    {"randseed", "N", NULL, "fio's names", .help = "seed."},
    {0},
};
/* clang-format on */

const struct command bench_command = {
    .name = "bench",
    .operands = "JOB.ini...",
    .summary = "Run fio-like job files, and report rates, waits and costs",
    .description = "Run the jobs of fio-like job files, and report their rates, waits and costs. "
                   "Every flag from the job keys on, and every pipeline option, is also a key in a "
                   "job file; as a flag it overrides that key in every job. A regression under "
                   "--compare gives exit status 1.",
    .example = "headrace bench job.ini --runtime 10 --sweep threads=1,2,4 --html report.html",
    .flags = flags,
    .takes_every_option = true,
    .explain_foreign = bench_explain_foreign,
    .main = bench_main,
};
