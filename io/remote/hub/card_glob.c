#include "io/remote/hub/card_glob.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/codec/codec.h"
#include "io/list/advice.h"
#include "io/list/names.h"

#define ENDING_BYTES_MAX 16

static enum hr_status visit_files(struct hr_dataset *dataset, const char *prefix,
                                  enum hr_status (*visit)(void *, const struct hr_listed *),
                                  void *context, struct hr_error *error)
{
    struct hr_listing listing = {dataset->remote, dataset->bucket, dataset->bucket->root,
                                 prefix,          .visit = visit,  .context = context};
    return hr_remote_list(&listing, error);
}

/* ---- A glob that the card gives ---- */

struct reach {
    const char *root;
    const char *glob;
    struct hr_shards files; /* Those that our meaning of the glob reaches. */
    struct hr_error *error;
};

static bool card_matches(const char *glob, const char *key)
{
    return hr_glob_match((struct hr_glob){.rest = glob, .in_tree = true}, key) == HR_GLOB_MATCHED;
}

static enum hr_status add_if_reached(void *context, const struct hr_listed *entry)
{
    struct reach *reach = context;
    if (hr_glob_match((struct hr_glob){.rest = reach->glob}, entry->key) <= HR_GLOB_LEFT_OUT)
        return HR_OK;
    char *path = hr_format_text("%s%s", reach->root, entry->key);
    enum hr_status status =
        path ? hr_shards_add(&reach->files, (struct hr_shard){.path = path}, reach->error)
             : hr_fail_no_memory(reach->error);
    free(path);
    return status;
}

static enum hr_status narrow(const struct reach *reach, char **files)
{
    const struct hr_shards *reached = &reach->files;
    bool *is_meant = calloc(reached->count + 1, sizeof *is_meant);
    if (!is_meant)
        return hr_fail_no_memory(reach->error);
    size_t meant = 0;
    for (size_t i = 0; i < reached->count; i++) {
        is_meant[i] = card_matches(reach->glob, reached->items[i].path + strlen(reach->root));
        meant += is_meant[i];
    }
    if (meant)
        *files = meant < reached->count ? hr_pattern_for(reached->items, reached->count, is_meant)
                                        : hr_format_text("%s%s", reach->root, reach->glob);
    free(is_meant);
    return *files || !meant ? HR_OK : hr_fail_no_memory(reach->error);
}

enum hr_status hr_card_glob_translate(struct hr_dataset *dataset, const char *glob, char **files,
                                      struct hr_error *error)
{
    *files = NULL;
    struct reach reach = {dataset->bucket->root, glob, .error = error};
    size_t literal_size = strcspn(glob, HR_WILDCARDS);
    if (!glob[literal_size]) {
        *files = hr_format_text("%s%s", reach.root, glob);
        return *files ? HR_OK : hr_fail_no_memory(error);
    }
    char *prefix = strndup(glob, literal_size);
    enum hr_status status = prefix ? visit_files(dataset, prefix, add_if_reached, &reach, error)
                                   : hr_fail_no_memory(error);
    if (status == HR_OK)
        status = narrow(&reach, files);
    hr_shards_free(&reach.files);
    free(prefix);
    return status;
}

/* ---- Where the card gives none ---- */

struct census {
    bool has_extras;
    bool is_mixed;
    struct hr_card_glob glob; /* For the ending of the files that are no extras. */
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
    char glob[sizeof census->glob.text] = "";
    if (dot && name + size - dot < ENDING_BYTES_MAX)
        (void)snprintf(glob, sizeof glob, "**/*%.*s*", (int)(name + size - dot), dot);
    census->is_mixed |= !*glob || (*census->glob.text && strcmp(glob, census->glob.text) != 0);
    memcpy(census->glob.text, glob, sizeof glob);
    return HR_OK;
}

enum hr_status hr_card_glob_choose(struct hr_dataset *dataset, const char *folder,
                                   struct hr_card_glob *glob, struct hr_error *error)
{
    struct census census = {0};
    enum hr_status status = visit_files(dataset, folder, count_file, &census, error);
    bool is_narrowed = census.has_extras && !census.is_mixed && *census.glob.text;
    *glob = is_narrowed ? census.glob : (struct hr_card_glob){"**"};
    return status;
}
