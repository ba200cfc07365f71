#include "io/remote/hub/card.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/list/advice.h"
#include "io/list/pattern.h"
#include "io/remote/hub/card_glob.h"
#include "io/remote/hub/tree.h"

/* A message names no more splits than these. */
#define OFFERED_MAX 6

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

static enum hr_status add_name(void *context, const char *name, size_t literal_size,
                               struct hr_error *error)
{
    (void)literal_size;
    const struct reading *reading = context;
    const char *root = reading->dataset->bucket->root;
    /* A card is a stranger's text, and must not lead to any other place. */
    if (strncmp(name, root, strlen(root)) != 0)
        return refuse_card(reading);
    return hr_dataset_match(reading->dataset, name + strlen(root), reading->shards, error);
}

static enum hr_status add_glob(const struct reading *reading, const char *glob, FILE *files)
{
    /* What follows these would be another item of a list. */
    if (!glob || !*glob || strstr(glob, "://") || strchr(glob, ',') || strstr(glob, "::") ||
        strpbrk(reading->folder, ",:"))
        return refuse_card(reading);
    char *key = make_key(reading, glob);
    char *own = NULL;
    enum hr_status status =
        key ? hr_card_glob_translate(reading->dataset, key, &own, reading->error)
            : hr_fail_no_memory(reading->error);
    if (own)
        (void)fprintf(files, "%s%s", ftell(files) ? "," : "", own);
    free(own);
    free(key);
    return status;
}

/* globs is one, a list of them, or NULL for every file. */
static enum hr_status add_globs(const struct reading *reading, const json_t *globs, FILE *files)
{
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < json_array_size(globs); i++)
        status = add_glob(reading, json_string_value(json_array_get(globs, i)), files);
    if (globs)
        return json_is_array(globs) ? status : add_glob(reading, json_string_value(globs), files);
    struct hr_card_glob usual;
    char *folder = make_key(reading, "");
    status = folder ? hr_card_glob_choose(reading->dataset, folder, &usual, reading->error)
                    : hr_fail_no_memory(reading->error);
    free(folder);
    return status == HR_OK ? add_glob(reading, usual.text, files) : status;
}

static enum hr_status match_split(struct reading *reading, const char *name, const char *files)
{
    if (*files)
        return hr_pattern_expand(files, add_name, reading, reading->error);
    hr_error_set(reading->error, HR_NOT_FOUND, "the split \"%s\" has no files", name);
    hr_error_locate(reading->error, reading->dataset->bucket->root, -1, -1);
    return HR_NOT_FOUND;
}

static enum hr_status add_split(struct reading *reading, const char *name, const json_t *globs)
{
    struct hr_listing_notes *notes = &reading->shards->notes;
    size_t noted_before = notes->split_count;
    char *text;
    size_t size;
    FILE *files = open_memstream(&text, &size);
    if (!files)
        return hr_fail_no_memory(reading->error);
    enum hr_status status = add_globs(reading, globs, files);
    if (!hr_close_text(files, &text))
        return hr_fail_no_memory(reading->error);
    if (status == HR_OK && reading->is_chosen)
        status = match_split(reading, name, text);
    /* The files' names may have shown that they are several splits, which are then noted. */
    if (status == HR_OK && *text && notes->split_count == noted_before)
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
    /* One listing of all files takes fewer requests than one for each split. */
    if (status == HR_OK)
        status = hr_tree_list_all(dataset, error);
    if (status == HR_OK)
        status = add_configs(&(struct reading){dataset, shards, .error = error},
                             json_object_get(json_object_get(answer.body, "cardData"), "configs"));
    hr_answer_free(&answer);
    return status;
}
