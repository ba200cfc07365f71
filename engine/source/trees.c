#include "engine/source/trees.h"

#include "base/error.h"
#include "engine/source/find_shards.h"
#include "engine/source/warnings.h"
#include "io/folder/find.h"
#include "io/table/catalog.h"

static struct hr_bytes key_of(const char *name)
{
    return (struct hr_bytes){(const uint8_t *)name, strlen(name)};
}

/* Whether the lengths that a run stores in the index folder may depend on what the files hold. */
static bool measures_contents(const struct hr_source *source)
{
    const struct hr_preparation *preparation = source->preparation;
    if (!preparation || !hr_catalog_wants(source->scan.catalog, key_of("bytes")))
        return false;
    size_t count = 0;
    const struct hr_spec *tested = source->filter ? hr_filter_specs(source->filter, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (hr_table_name_is_under(tested[i].key, key_of("bytes")))
            return true;
    }
    return hr_preparation_replaces(preparation) || hr_groups_by_length(preparation->grouping);
}

static void warn(const struct hr_source *source, const struct hr_shard *root, const char *note)
{
    struct hr_error warning;
    if (!note || !source->warnings)
        return;
    hr_error_set(&warning, HR_MISMATCH, "%s", note);
    hr_warn(source->warnings, root, &warning);
}

enum hr_status hr_source_open_trees(struct hr_source *source, struct hr_error *error)
{
    if (!hr_source_is_folder(source))
        return HR_OK;
    struct hr_patience patience = {hr_ask_reporter, &source->settings->reporter, 0};
    enum hr_status status = HR_OK;
    for (size_t i = 0; status == HR_OK && i < source->shards.count; i++) {
        struct hr_shard *root = &source->shards.items[i];
        uint64_t bytes = root->tree->held_bytes;
        if (!hr_memory_charge(source->scan.memory, bytes, HR_NEED_NOW))
            return hr_fail(
                error, HR_LIMIT,
                "%s: the list of its files takes %s, but memory_limit is %s; raise that option",
                root->path, hr_format_size(bytes).text,
                hr_format_size(hr_memory_usage(source->scan.memory).limit_bytes).text);
        source->tree_bytes += bytes;
        warn(source, root, root->tree->stray_note);
        if (hr_catalog_wants(source->scan.catalog, key_of("label")))
            warn(source, root, root->tree->label_note);
        if (measures_contents(source))
            status = hr_tree_look_at_files(root, &patience, error);
    }
    return status;
}

void hr_source_close_trees(struct hr_source *source)
{
    if (source->tree_bytes)
        hr_memory_refund(source->scan.memory, source->tree_bytes);
}

static const struct hr_file_tree *labelled_tree(const struct hr_source *source)
{
    const struct hr_file_tree *tree =
        hr_source_is_folder(source) ? source->shards.items->tree : NULL;
    return tree && tree->class_count && hr_catalog_wants(source->scan.catalog, key_of("label"))
               ? tree
               : NULL;
}

enum hr_status hr_check_mixed_classes(const struct hr_source *sources, size_t count,
                                      struct hr_error *error)
{
    const struct hr_source *first = sources;
    while (first < sources + count && !labelled_tree(first))
        first++;
    for (const struct hr_source *other = first; other < sources + count; other++) {
        const struct hr_file_tree *a = first->shards.items->tree;
        const struct hr_file_tree *b = labelled_tree(other);
        for (uint32_t label = 0; b && label < hr_min(a->class_count, b->class_count); label++) {
            if (strcmp(a->classes[label], b->classes[label]) == 0)
                continue;
            hr_error_set(error, HR_MISMATCH,
                         "its label %u is \"%s\", but in %s it is \"%s\"; to make them agree, give "
                         "both the same class folders, which may be empty",
                         label, b->classes[label], first->shards.items->path, a->classes[label]);
            hr_error_locate(error, other->shards.items->path, -1, -1);
            return HR_MISMATCH;
        }
    }
    return HR_OK;
}
