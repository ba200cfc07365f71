#include "io/remote/hub/card.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/codec/codec.h"
#include "io/list/advice.h"
#include "io/list/names.h"

/* A message names no more splits than these. */
#define OFFERED_MAX 6
#define ENDING_BYTES_MAX 16

struct reading {
    struct hr_dataset *dataset;
    struct hr_shards *shards;
    struct hr_error *error;

    /* Of the configuration that is being read. */
    const char *config;
    const char *folder;
    bool is_chosen;
};

static const char *text_in(const json_t *object, const char *name, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : otherwise;
}

static enum hr_status refuse_card(const struct reading *reading)
{
    hr_error_set(reading->error, HR_INVALID,
                 "the data_files in the dataset's card cannot be read; name the files with a glob");
    hr_error_locate(reading->error, reading->dataset->bucket->root, -1, -1);
    return HR_INVALID;
}

static const char *without_dot(const char *path)
{
    return path + (strncmp(path, "./", 2) == 0 ? 2 : strcmp(path, ".") == 0);
}

/* The path in the dataset of what the configuration names. NULL without memory. */
static char *make_key(const struct reading *reading, const char *path)
{
    const char *folder = without_dot(reading->folder);
    bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
    return hr_format_text("%s%s%s", folder, needs_slash ? "/" : "", without_dot(path));
}

/* ---- Where the card names no files ---- */

struct census {
    bool has_extras;
    bool is_mixed;
    char glob[32]; /* For the ending of the files that are no extras. */
};

static enum hr_status count_file(void *context, const struct hr_listed *entry)
{
    /* What a repository has for people: scripts, papers, and the pictures in its card. */
    static const char extras[] = "*.@(py|ipynb|sh|md|pdf|yaml|yml|png|jpg|jpeg|gif|svg|webp)";
    struct census *census = context;
    const char *name = hr_base_name(entry->key);
    if (hr_glob_match((struct hr_glob){.rest = "**"}, entry->key) != HR_GLOB_MATCHED)
        return HR_OK;
    if (fnmatch(extras, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0) {
        census->has_extras = true;
        return HR_OK;
    }
    size_t size = hr_path_decoded_length(name);
    const char *dot = memrchr(name, '.', size);
    char glob[sizeof census->glob] = "";
    if (dot && name + size - dot < ENDING_BYTES_MAX)
        (void)snprintf(glob, sizeof glob, "**/*%.*s*", (int)(name + size - dot), dot);
    census->is_mixed |= !*glob || (*census->glob && strcmp(glob, census->glob) != 0);
    memcpy(census->glob, glob, sizeof glob);
    return HR_OK;
}

/* Every file; but if the data has one ending and there are extras beside it, just the data. */
static enum hr_status choose_glob(const struct reading *reading, struct census *census)
{
    struct hr_dataset *dataset = reading->dataset;
    char *folder = make_key(reading, "");
    struct hr_listing listing = {dataset->remote, dataset->bucket,     dataset->bucket->root,
                                 folder,          .visit = count_file, .context = census};
    enum hr_status status = !folder              ? hr_fail_no_memory(reading->error)
                            : reading->is_chosen ? hr_remote_list(&listing, reading->error)
                                                 : HR_OK;
    free(folder);
    if (!census->has_extras || census->is_mixed || !*census->glob)
        memcpy(census->glob, "**", sizeof "**");
    return status;
}

/* ---- Splits and configurations ---- */

static enum hr_status add_glob(const struct reading *reading, const char *glob, FILE *files)
{
    if (!glob || !*glob)
        return refuse_card(reading);
    char *key = make_key(reading, glob);
    if (!key)
        return hr_fail_no_memory(reading->error);
    (void)fprintf(files, "%s%s%s", ftell(files) ? "," : "", reading->dataset->bucket->root, key);
    enum hr_status status = reading->is_chosen ? hr_dataset_match(reading->dataset, key,
                                                                  reading->shards, reading->error)
                                               : HR_OK;
    free(key);
    return status;
}

/* globs is one, a list of them, or NULL for every file. */
static enum hr_status add_split(const struct reading *reading, const char *name,
                                const json_t *globs)
{
    struct hr_listing_notes *notes = &reading->shards->notes;
    size_t noted_before = notes->split_count;
    char *text;
    size_t size;
    FILE *files = open_memstream(&text, &size);
    if (!files)
        return hr_fail_no_memory(reading->error);
    struct census census = {0};
    enum hr_status status = globs ? HR_OK : choose_glob(reading, &census);
    if (status == HR_OK && !json_array_size(globs))
        status = add_glob(reading, globs ? json_string_value(globs) : census.glob, files);
    for (size_t i = 0; status == HR_OK && i < json_array_size(globs); i++)
        status = add_glob(reading, json_string_value(json_array_get(globs, i)), files);
    text = hr_close_text(files, &text);
    /* The files' names may have shown that they are several splits, which are then noted. */
    if (status == HR_OK && notes->split_count == noted_before)
        status = hr_notes_add_split(notes, reading->config, name, text, reading->error);
    free(text);
    return status;
}

static enum hr_status add_config(struct reading *reading, const json_t *config)
{
    reading->config = text_in(config, "config_name", NULL);
    reading->folder = text_in(config, "data_dir", "");
    const json_t *splits = json_object_get(config, "data_files");
    if (!json_is_object(json_array_get(splits, 0)))
        return add_split(reading, "train", splits);
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < json_array_size(splits); i++) {
        const char *name = text_in(json_array_get(splits, i), "split", NULL);
        const json_t *globs = json_object_get(json_array_get(splits, i), "path");
        status = name && globs ? add_split(reading, name, globs) : refuse_card(reading);
    }
    return status;
}

/* As the library `datasets` chooses it. NULL if there are several and none is marked. */
static const json_t *find_default(const json_t *configs)
{
    for (size_t i = 0; i < json_array_size(configs); i++) {
        const json_t *config = json_array_get(configs, i);
        if (json_array_size(configs) == 1 || json_is_true(json_object_get(config, "default")) ||
            strcmp(text_in(config, "config_name", ""), "default") == 0)
            return config;
    }
    return NULL;
}

/* Note that a run cannot take the root, and offer the splits from first on in its place. */
static enum hr_status offer_splits(const struct reading *reading, size_t first, size_t end,
                                   bool has_default)
{
    struct hr_listing_notes *notes = &reading->shards->notes;
    struct hr_error text;
    hr_error_set(&text, HR_INVALID, "%s has several %s", reading->dataset->bucket->root,
                 has_default ? "splits; to read them together set include_held_out, or else give"
                             : "configurations, and none is the default; give");
    const struct hr_split_info *training = notes->splits[first];
    for (size_t i = first; i < end; i++) {
        const struct hr_split_info *split = notes->splits[i];
        if (strcmp(training->name, "train") != 0 && strcmp(split->name, "train") == 0)
            training = split;
        if (i - first >= OFFERED_MAX)
            continue;
        hr_error_append(&text, "%s", i == first ? "" : ",");
        hr_error_append_pattern(&text, split->files);
        hr_error_append(&text, " for %s", split->name);
    }
    if (end - first > OFFERED_MAX)
        hr_error_append(&text, ", or another that `headrace inspect` shows");
    free(notes->held_out);
    free(notes->training_pattern);
    notes->held_out = strdup(text.message);
    notes->training_pattern = strdup(training->files);
    notes->is_ambiguous |= !has_default;
    return notes->held_out && notes->training_pattern ? HR_OK : hr_fail_no_memory(reading->error);
}

static enum hr_status add_configs(struct reading *reading, const json_t *configs)
{
    const struct hr_listing_notes *notes = &reading->shards->notes;
    const json_t *usual = find_default(configs);
    const json_t *chosen = usual ? usual : json_array_get(configs, 0);
    size_t first = notes->split_count;
    reading->is_chosen = true;
    enum hr_status status = add_config(reading, chosen);
    size_t chosen_end = notes->split_count;
    reading->is_chosen = false;
    for (size_t i = 0; status == HR_OK && i < json_array_size(configs); i++) {
        if (json_array_get(configs, i) != chosen)
            status = add_config(reading, json_array_get(configs, i));
    }
    bool has_default = usual || !chosen;
    size_t end = has_default ? chosen_end : notes->split_count;
    return status == HR_OK && end - first > 1 ? offer_splits(reading, first, end, has_default)
                                              : status;
}

enum hr_status hr_card_match(struct hr_dataset *dataset, struct hr_shards *shards,
                             struct hr_error *error)
{
    struct hr_answer answer;
    enum hr_status status =
        hr_dataset_ask(dataset, hr_format_text("/revision/%s?expand=cardData", dataset->commit),
                       NULL, &answer, error);
    if (status == HR_OK)
        status = add_configs(&(struct reading){dataset, shards, .error = error},
                             json_object_get(json_object_get(answer.body, "cardData"), "configs"));
    hr_answer_free(&answer);
    return status;
}
