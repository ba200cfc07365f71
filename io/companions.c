#include "io/companions.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "io/names.h"

/* Beside text, a larger file may well be records, whatever its name. */
#define METADATA_BYTES_MAX HR_MIB

#define MATCHES(globs, name) matches_any(globs, HR_COUNT_OF(globs), name)

/* Every glob here ends with a plain character or a star. */
static const char *const anywhere[] = {
    ".*", "*.crc", "*.idx", "*.index", "*.tfindex", "*.hridx",
    /* The rest of an index_dir */
    "????????????????.manifest", "????????????????.disagreed", "????????????????.fingerprint",
    /* Hadoop and Spark */
    "_SUCCESS", "_SUCCESS.*", "_temporary", "_metadata", "_common_metadata", "_started_*",
    "_committed_*", "*$folder$",
    /* TensorFlow Datasets */
    "dataset_info.json", "features.json", "metadata.json", "*.labels.txt",
    "*-of-[0-9]*[0-9]_index.json",
    /* Hugging Face Datasets */
    "dataset_infos.json", "dataset_dict.json",
    /* Megatron's index maps, and the caches that later versions keep them in */
    "*_indexmap_*.npy", "index-cache", "*Dataset_indices", "*Dataset-*_index.npy",
    "*Dataset-*description.txt",
    /* People and their systems */
    "README", "README.*", "LICENSE", "LICENSE.*", "lost+found", "__MACOSX", "__pycache__"};

static const char *const beside_any_file[] = {"stats.json", "statistics.json", "MD5SUMS",
                                              "SHA256SUMS"};

static const char *const beside_shards[] = {
    /* Statistics and descriptions */
    "*[._-]stats.json", "*[._-]statistics.json", "*[._-]metadata.json", "meta.json", "info.json",
    "_info.json", "index.json", "sizes.json", "state.json", "config.json", "__len__", "meta.pkl",
    /* Vocabularies, and what TensorFlow Datasets keeps for a feature */
    "tokenizer.json", "tokenizer.model", "tokenizer_config.json", "special_tokens_map.json",
    "*.subwords", "*.image.json",
    /* What made the data */
    "*.yaml", "*.yml", "*.md", "*.py", "*.sh", "*.log"};

static const char *const beside_binary_shards[] = {
    "manifest.json", "manifest.jsonl", "tarred_audio_manifest.json", "vocab.json", "merges.txt"};

/* A file with the first ending accompanies its namesake with the second. */
static const struct {
    const char *ending;
    const char *shard_ending;
} namesakes[] = {
    /* img2dataset */
    {".parquet", ".tar"},
    {".parquet", ".tfrecord"},
    /* Dolma */
    {".csv.gz", ".npy"},
    /* datatrove */
    {".ds.metadata", ".ds"},
    {".ds.loss", ".ds"},
    /* NeMo's index of lines */
    {".idx.npy", ""},
    {".idx.info", ""},
    /* Checksums */
    {".md5", ""},
    {".sha256", ""},
};

static const char *const binary_shards[] = {"*.tar", "*.tar.*", "*.tgz",   "*.tfrec*",  "*.npy",
                                            "*.bin", "*.bin.*", "*.arrow", "*.parquet", "*.ds"};
static const char *const text_shards[] = {"*.jsonl", "*.jsonl.*", "*.json.*", "*[0-9]-of-[0-9]*"};

/* The clearest kind of shard that a folder holds. */
enum company { ALONE, ANY_FILE, TEXT_SHARDS, BINARY_SHARDS };

static bool matches_any(const char *const *globs, size_t count, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; size && i < count; i++) {
        /* The last character rules out most globs, which matters with a million files. */
        char last = globs[i][strlen(globs[i]) - 1];
        if ((last == name[size - 1] || last == '*') && fnmatch(globs[i], name, 0) == 0)
            return true;
    }
    return false;
}

bool hr_is_companion(const char *name)
{
    return MATCHES(anywhere, name);
}

static int compare_with_path(const void *path, const void *file)
{
    return strcmp(path, ((const struct hr_shard *)file)->path);
}

static bool has_namesake(const char *path, const struct hr_shard *files, size_t count)
{
    for (size_t i = 0; i < HR_COUNT_OF(namesakes); i++) {
        int stem_size = (int)strlen(path) - (int)strlen(namesakes[i].ending);
        if (stem_size <= 0 || strcmp(path + stem_size, namesakes[i].ending) != 0)
            continue;
        char other[PATH_MAX];
        (void)snprintf(other, sizeof other, "%.*s%s", stem_size, path, namesakes[i].shard_ending);
        if (bsearch(other, files, count, sizeof *files, compare_with_path))
            return true;
    }
    return false;
}

/* The company that makes a file a companion; ALONE if none does. */
static enum company company_needed(const struct hr_shard *file)
{
    const char *name = hr_base_name(file->path);
    enum company needed = MATCHES(beside_any_file, name)        ? ANY_FILE
                          : MATCHES(beside_shards, name)        ? TEXT_SHARDS
                          : MATCHES(beside_binary_shards, name) ? BINARY_SHARDS
                                                                : ALONE;
    return needed != ALONE && file->size_bytes > METADATA_BYTES_MAX ? BINARY_SHARDS : needed;
}

static enum company company_given(const char *name)
{
    return MATCHES(binary_shards, name) ? BINARY_SHARDS
           : MATCHES(text_shards, name) ? TEXT_SHARDS
                                        : ANY_FILE;
}

void hr_companions_mark(const struct hr_shard *files, size_t count, bool *is_companion)
{
    enum company company = ALONE;
    bool has_saved_dataset = false;
    for (size_t i = 0; i < count; i++) {
        const char *name = hr_base_name(files[i].path);
        is_companion[i] = has_namesake(files[i].path, files, count);
        has_saved_dataset |= fnmatch("data-*-of-*.arrow", name, 0) == 0;
        if (company < BINARY_SHARDS && !is_companion[i] && company_needed(&files[i]) == ALONE)
            company = (enum company)hr_max(company, company_given(name));
    }
    for (size_t i = 0; i < count; i++) {
        enum company needed = company_needed(&files[i]);
        is_companion[i] |= needed != ALONE && needed <= company;
        /* Hugging Face's map() keeps its results beside the dataset that it was called on. */
        is_companion[i] |=
            has_saved_dataset && fnmatch("cache-*.arrow", hr_base_name(files[i].path), 0) == 0;
    }
}
