#include "io/list/companions.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/codec/codec.h"
#include "io/list/names.h"
#include "io/list/peek.h"

/*
 * Text may be the data, and not what goes with it, if it is so many times the size of the binary
 * shards or has so many more files. The text that tokens were made from is about twice their size.
 */
enum { TEXT_RATIO_MAX = 3, EXTRA_TEXTS_MAX = 8 };

#define JSON_ENDINGS ".json .jsonl .ndjson"
#define ARROW_ENDINGS ".arrow .arrows .feather .ipc"
#define BINARY_ENDINGS ".tar .tgz .tfr .record .records .npy .bin .ds .parquet .pq " ARROW_ENDINGS

#define MATCHES(globs, name, flags) matches_any(globs, HR_COUNT_OF(globs), name, flags)

/* Every glob here ends with a plain character or a star. */
static const char *const litter[] = {
    "Thumbs.db", "ehthumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information",
    "__MACOSX",  "lost+found",  "@eaDir",      "__pycache__",  "_SUCCESS"};

static const char *const anywhere[] = {
    "*.crc", "*.idx", "*.index", "*.tfindex", "*.hridx",
    /* The rest of an index_dir */
    "????????????????.manifest", "????????????????.disagreed", "????????????????.fingerprint",
    /* Hadoop and Spark */
    "_SUCCESS.*", "_temporary", "_metadata", "_common_metadata", "_started_*", "_committed_*",
    "*$folder$",
    /* The logs of tables, which table_folders.c looks for */
    "_delta_log", "_spark_metadata",
    /* TensorFlow Datasets */
    "dataset_info.json", "*.labels.txt", "*-of-[0-9]*[0-9]_index.json",
    /* Hugging Face Datasets */
    "dataset_infos.json", "dataset_dict.json",
    /* Megatron's index maps, and the caches that later versions keep them in */
    "*_indexmap_*.npy", "index-cache", "*Dataset_indices", "*Dataset-*_index.npy",
    "*Dataset-*description.txt",
    /* People */
    "README", "README.*", "LICENSE", "LICENSE.*"};

static const char *const beside_any_file[] = {"readme",          "readme.md",         "readme.txt",
                                              "readme.rst",      "license.md",        "license.txt",
                                              "md5sums",         "md5sum.txt",        "md5sums.txt",
                                              "sha[0-9]*sums",   "sha[0-9]*sums.txt", "checksums",
                                              "checksums.txt",   "__len__",           "meta.pkl",
                                              "tokenizer.model", "*.subwords"};

/* A JSON file whose name ends with one of these words describes the data, if it is one value. */
static const char *const describing_words[] = {
    "stats", "statistics", "summary", "meta",   "metadata",  "info",  "features",  "manifest",
    "index", "sizes",      "state",   "config", "tokenizer", "vocab", "tokens_map"};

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

/* What a name says of a file. */
enum kind {
    OTHER,
    BINARY,
    JSON,
    TEXT,
    DESCRIPTION, /* JSON, with a describing word. */
    NOTES,       /* These two are mostly about the data, but some corpora are made of them. */
    SCRIPT,
    DOUBTFUL, /* It may hold the rows of another file again. */
    COMPANION,
    KIND_COUNT
};

struct company {
    const struct hr_shard *files;
    size_t count;
    enum kind *kinds;
    enum hr_content *contents;
    size_t counts[KIND_COUNT];
    uint64_t bytes[KIND_COUNT];
};

static bool matches_any(const char *const *globs, size_t count, const char *name, int flags)
{
    size_t size = strlen(name);
    for (size_t i = 0; size && i < count; i++) {
        /* The last character rules out most globs, which matters with a million files. */
        char last = globs[i][strlen(globs[i]) - 1];
        if (((last | 0x20) == (name[size - 1] | 0x20) || last == '*') &&
            fnmatch(globs[i], name, flags) == 0)
            return true;
    }
    return false;
}

bool hr_is_litter(const char *name)
{
    /* The glob ".*" would cost a call of fnmatch() for every file of a tree. */
    return *name == '.' || MATCHES(litter, name, FNM_CASEFOLD);
}

bool hr_is_companion(const char *name)
{
    return hr_is_litter(name) || MATCHES(anywhere, name, 0);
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

static bool is_compressed(const char *path)
{
    return path[hr_path_decoded_length(path)];
}

static bool has_describing_word(const char *name)
{
    size_t stem_size = (size_t)(strrchr(name, '.') - name);
    for (size_t i = 0; i < HR_COUNT_OF(describing_words); i++) {
        size_t size = strlen(describing_words[i]);
        if (hr_has_ending(name, stem_size, describing_words[i]) &&
            (size == stem_size || strchr("._-", name[stem_size - size - 1])))
            return true;
    }
    return false;
}

static enum kind kind_of_name(const char *name)
{
    if (MATCHES(beside_any_file, name, FNM_CASEFOLD))
        return COMPANION;
    if (hr_path_ends_with(name, BINARY_ENDINGS))
        return BINARY;
    if (hr_path_ends_with(name, JSON_ENDINGS))
        return !is_compressed(name) && has_describing_word(name) ? DESCRIPTION : JSON;
    if (hr_path_ends_with(name, ".meta .metadata .stats"))
        return DESCRIPTION;
    if (hr_path_ends_with(name, ".txt .csv .tsv"))
        return TEXT;
    if (hr_path_ends_with(name, ".md .log"))
        return NOTES;
    if (hr_path_ends_with(name, ".py .sh .yaml .yml .toml .pbtxt"))
        return SCRIPT;
    /* Shard numbers often follow these, as in train.tfrecord-00001-of-00008. */
    return strstr(name, ".tfrec") || strstr(name, ".record-") ? BINARY : OTHER;
}

static bool is_named_as_cache(const char *name)
{
    return fnmatch("cache-*.arrow", name, 0) == 0;
}

/*
 * Hugging Face's map() and shuffle() keep their results beside the dataset that they were called
 * on, under a fingerprint of 16 digits unless the caller chose one, and leave tmp files if
 * interrupted.
 */
static enum kind kind_beside_arrow(const char *path, bool has_saved_dataset)
{
    const char *name = hr_base_name(path);
    if (is_named_as_cache(name))
        return has_saved_dataset || strspn(name + strlen("cache-"), "0123456789abcdef") >= 16
                   ? COMPANION
                   : DOUBTFUL;
    bool is_temporary = fnmatch("tmp????????", name, 0) == 0 && !strchr(name, '.');
    return is_temporary || hr_path_ends_with(name, ".lock") || strstr(path, ".incomplete/")
               ? COMPANION
               : kind_of_name(name);
}

static void sort_by_name(struct company *company)
{
    const struct hr_shard *files = company->files;
    bool has_arrow = false;
    bool has_saved_dataset = false;
    for (size_t i = 0; i < company->count; i++) {
        const char *name = hr_base_name(files[i].path);
        has_arrow |= hr_path_ends_with(name, ".arrow") && !is_named_as_cache(name) &&
                     !strstr(files[i].path, ".incomplete/");
        has_saved_dataset |= fnmatch("data-*-of-*.arrow", name, 0) == 0;
    }
    for (size_t i = 0; i < company->count; i++) {
        const char *path = files[i].path;
        enum kind kind = has_namesake(path, files, company->count) ? COMPANION
                         : has_arrow ? kind_beside_arrow(path, has_saved_dataset)
                                     : kind_of_name(hr_base_name(path));
        company->kinds[i] = kind;
        company->counts[kind]++;
        company->bytes[kind] += files[i].size_bytes;
    }
}

/* Shards often have no ending, as in train-00000-of-01024. The largest is taken as typical. */
static enum hr_status look_for_binary(struct company *company, struct hr_error *error)
{
    const struct hr_shard *largest = NULL;
    for (size_t i = 0; i < company->count; i++) {
        const struct hr_shard *file = &company->files[i];
        if (company->kinds[i] == OTHER && (!largest || file->size_bytes > largest->size_bytes))
            largest = file;
    }
    size_t *counts = company->counts;
    if (!largest || counts[OTHER] + counts[BINARY] + counts[COMPANION] == company->count)
        return HR_OK;
    enum hr_content content = HR_CONTENT_WANTED;
    enum hr_status status = hr_peek(largest, 1, &content, error);
    if (content == HR_CONTENT_BINARY_SHARD)
        company->bytes[BINARY] += company->bytes[OTHER];
    return status;
}

static bool outweighs_binary(const struct company *company, enum kind kind)
{
    return company->bytes[kind] / TEXT_RATIO_MAX > company->bytes[BINARY];
}

/* Whether a shard lies in the file's folder or below it. In name order, those lie together. */
static bool has_binary_near(const struct company *company, size_t file)
{
    const char *path = company->files[file].path;
    size_t size = (size_t)(hr_base_name(path) - path);
    for (int step = -1; step <= 1; step += 2) {
        for (size_t i = file;
             i < company->count && strncmp(company->files[i].path, path, size) == 0;
             i += (size_t)step) {
            if (company->kinds[i] == BINARY || company->kinds[i] == OTHER)
                return true;
        }
    }
    return false;
}

/* Text cannot be a record of a binary format, so the doubt is only which of the two is meant. */
static enum hr_role role_beside_binary(const struct company *company, size_t file)
{
    const size_t *counts = company->counts;
    enum kind kind = company->kinds[file];
    enum hr_content content = company->contents[file];
    if (kind == BINARY || kind == OTHER)
        return HR_ROLE_SHARD;
    bool may_be_data = kind == DOUBTFUL || content == HR_CONTENT_JSON_ROWS;
    if (kind == JSON)
        may_be_data |= content == HR_CONTENT_UNKNOWN;
    if (kind == TEXT || kind == NOTES || kind == SCRIPT)
        may_be_data = outweighs_binary(company, kind);
    if (kind == TEXT && !may_be_data)
        may_be_data = counts[TEXT] > counts[BINARY] + counts[OTHER] + EXTRA_TEXTS_MAX ||
                      !has_binary_near(company, file);
    return may_be_data ? HR_ROLE_UNCLEAR : HR_ROLE_COMPANION;
}

static enum hr_role role_beside_text(const struct company *company, size_t file)
{
    const size_t *counts = company->counts;
    enum hr_content content = company->contents[file];
    bool has_shards = counts[OTHER] || counts[JSON] || counts[TEXT];
    switch (company->kinds[file]) {
    case JSON:
        return content == HR_CONTENT_JSON_OBJECT ? HR_ROLE_UNCLEAR : HR_ROLE_SHARD;
    case DESCRIPTION:
        if (content == HR_CONTENT_JSON_ROWS || content == HR_CONTENT_BINARY_SHARD)
            return HR_ROLE_SHARD;
        return content == HR_CONTENT_UNKNOWN ? HR_ROLE_UNCLEAR : HR_ROLE_COMPANION;
    case SCRIPT:
        if (company->bytes[JSON] > company->bytes[TEXT] + company->bytes[OTHER])
            return HR_ROLE_COMPANION;
        return has_shards ? HR_ROLE_UNCLEAR : HR_ROLE_SHARD;
    case NOTES:
        return has_shards ? HR_ROLE_UNCLEAR : HR_ROLE_SHARD;
    case DOUBTFUL:
        return HR_ROLE_UNCLEAR;
    case COMPANION:
        return HR_ROLE_COMPANION;
    default:
        return HR_ROLE_SHARD;
    }
}

/* Mark the files whose content must be read to tell their roles. */
static void choose_looks(struct company *company)
{
    size_t json_count = 0;
    for (size_t i = 0; i < company->count; i++)
        json_count +=
            company->kinds[i] == JSON && hr_path_ends_with(company->files[i].path, ".json");
    /* Where most shards end with .json, such a file of one row is just a short shard. */
    const size_t *counts = company->counts;
    bool is_json_odd = 2 * json_count <= counts[OTHER] + counts[TEXT] + counts[JSON];
    bool is_binary = company->bytes[BINARY];
    for (size_t i = 0; i < company->count; i++) {
        bool is_wanted = company->kinds[i] == DESCRIPTION &&
                         (!is_binary || outweighs_binary(company, DESCRIPTION));
        if (company->kinds[i] == JSON)
            is_wanted =
                is_binary || (is_json_odd && hr_path_ends_with(company->files[i].path, ".json"));
        company->contents[i] = is_wanted ? HR_CONTENT_WANTED : HR_CONTENT_UNSEEN;
    }
}

/* gunzip -k and the like leave both forms. In name order, all that start alike lie together. */
static void mark_copies(const struct hr_shard *files, size_t count, enum hr_role *roles)
{
    for (size_t i = 0; i < count; i++) {
        const char *path = files[i].path;
        size_t size = hr_path_decoded_length(path);
        for (size_t j = i; path[size] && roles[i] == HR_ROLE_SHARD && j-- > 0;) {
            if (strncmp(files[j].path, path, size) != 0)
                break;
            if (roles[j] == HR_ROLE_SHARD && hr_path_decoded_length(files[j].path) == size)
                roles[i] = HR_ROLE_COPY;
        }
    }
}

static void give_roles(const struct company *company, enum hr_role *roles)
{
    bool has_shard = false;
    for (size_t i = 0; i < company->count; i++) {
        roles[i] = (company->bytes[BINARY] ? role_beside_binary : role_beside_text)(company, i);
        has_shard |= roles[i] == HR_ROLE_SHARD;
    }
    /* If no file is a shard, the unclear ones are the data; failing those, the companions are. */
    bool has_unclear = false;
    for (size_t i = 0; !has_shard && i < company->count; i++)
        has_unclear |= roles[i] == HR_ROLE_UNCLEAR;
    for (size_t i = 0; !has_shard && i < company->count; i++)
        roles[i] = !has_unclear || roles[i] == HR_ROLE_UNCLEAR ? HR_ROLE_SHARD : roles[i];
    mark_copies(company->files, company->count, roles);
}

enum hr_status hr_companions_judge(const struct hr_shard *files, size_t count, enum hr_role *roles,
                                   struct hr_error *error)
{
    struct company company = {.files = files,
                              .count = count,
                              .kinds = calloc(count, sizeof *company.kinds),
                              .contents = calloc(count, sizeof *company.contents)};
    enum hr_status status = HR_OK;
    if (company.kinds && company.contents) {
        sort_by_name(&company);
        status = look_for_binary(&company, error);
        choose_looks(&company);
        if (status == HR_OK)
            status = hr_peek(files, count, company.contents, error);
        if (status == HR_OK)
            give_roles(&company, roles);
    } else {
        status = hr_fail_no_memory(error);
    }
    free(company.kinds);
    free(company.contents);
    return status;
}
