#include "io/remote/hub/dataset.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/list/sidecars.h"
#include "io/remote/hub/tree.h"
#include "io/remote/match.h"
#include "io/remote/memo.h"
#include "io/remote/page.h"

enum hr_status hr_dataset_refuse_answer(const struct hr_dataset *dataset, struct hr_error *error)
{
    hr_error_set(error, HR_IO, "the answer of %s cannot be read; does HF_ENDPOINT name a Hub?",
                 dataset->bucket->server->origin);
    hr_error_locate(error, dataset->bucket->root, -1, -1);
    return HR_IO;
}

/* *text becomes the next page's query, a line break and the body. */
static enum hr_status fetch(const struct hr_dataset *dataset, const char *url,
                            const char *if_absent, char **text, struct hr_error *error)
{
    struct hr_bucket *bucket = dataset->bucket;
    struct hr_object *page =
        hr_object_create(dataset->remote, bucket->server, NULL, bucket->root, url, "");
    struct hr_bytes body;
    enum hr_status status = hr_page_fetch(page, &body, error);
    if (status == HR_OK)
        *text = hr_format_text("%s\n%.*s", page->next_query ? page->next_query : "", (int)body.size,
                               (const char *)body.data);
    free((void *)body.data);
    if (status == HR_NOT_FOUND && page->may_be_absent && if_absent) {
        *text = hr_format_text("\n%s", if_absent);
        status = HR_OK;
    }
    if (status == HR_NOT_FOUND && dataset->was_pinned)
        hr_error_append(error,
                        "; this run began at commit %s, and to go on at another you must name "
                        "that one with @",
                        dataset->commit);
    return status != HR_OK || *text ? status : hr_fail_no_memory(error);
}

static enum hr_status parse(const struct hr_dataset *dataset, const char *text,
                            struct hr_answer *answer, struct hr_error *error)
{
    size_t query_size = strcspn(text, "\n");
    if (query_size && !(answer->next_query = strndup(text, query_size)))
        return hr_fail_no_memory(error);
    answer->body = json_loads(text + query_size, 0, NULL);
    return answer->body ? HR_OK : hr_dataset_refuse_answer(dataset, error);
}

/* What a private dataset holds is remembered only for the token that it was told to. */
static bool find_asker(const struct hr_dataset *dataset, const char *url, uint64_t *asker)
{
    const struct hr_server *server = dataset->bucket->server;
    if (!hr_remote_await_keys(dataset->remote, server))
        return false;
    pthread_mutex_lock(&dataset->remote->lock);
    *asker = hr_memo_asker(server->identity, url);
    pthread_mutex_unlock(&dataset->remote->lock);
    return true;
}

enum hr_status hr_dataset_ask(const struct hr_dataset *dataset, char *tail, const char *if_absent,
                              struct hr_answer *answer, struct hr_error *error)
{
    *answer = (struct hr_answer){0};
    char *url = tail ? hr_format_text("%s%s", dataset->api, tail) : NULL;
    free(tail);
    if (!url)
        return hr_fail_no_memory(error);
    /* What is said of a commit stays true. */
    uint64_t asker = 0;
    bool is_lasting = *dataset->commit && find_asker(dataset, url, &asker);
    char *text = is_lasting ? hr_memo_get(asker, url) : NULL;
    bool is_new = !text;
    enum hr_status status = is_new ? fetch(dataset, url, if_absent, &text, error) : HR_OK;
    if (status == HR_OK)
        status = parse(dataset, text, answer, error);
    if (status == HR_OK && is_new && is_lasting && find_asker(dataset, url, &asker))
        hr_memo_put(asker, url, text);
    free(text);
    free(url);
    return status;
}

void hr_answer_free(struct hr_answer *answer)
{
    json_decref(answer->body);
    free(answer->next_query);
}

/* The key names no file. */
static enum hr_status try_other_meanings(struct hr_dataset *dataset, struct hr_object *absent,
                                         const char *key, struct hr_shards *shards,
                                         struct hr_error *error)
{
    char *folder = hr_format_text("%s/", key);
    if (!folder)
        return hr_fail_no_memory(error);
    size_t count_before = shards->count;
    struct hr_shard stem = hr_shard_of_object(absent);
    enum hr_status status =
        hr_tree_recall(dataset, folder)
            ? hr_bucket_match(dataset->remote, dataset->bucket, folder, shards, error)
            : hr_shards_add_by_stem(shards, &stem, error);
    free(folder);
    if (status != HR_OK || shards->count > count_before)
        return status;
    hr_error_set(error, HR_NOT_FOUND,
                 "the dataset has no such file or folder; `headrace inspect %s` shows what it has",
                 dataset->bucket->root);
    hr_error_locate(error, absent->name, -1, -1);
    return HR_NOT_FOUND;
}

/* Exact names are found in their folder's listing too, since one request serves a thousand. */
enum hr_status hr_dataset_match(struct hr_dataset *dataset, const char *key,
                                struct hr_shards *shards, struct hr_error *error)
{
    if (hr_key_is_pattern(key))
        return hr_bucket_match(dataset->remote, dataset->bucket, key, shards, error);
    enum hr_status status = hr_tree_list_folder_of(dataset, key, error);
    if (status != HR_OK)
        return status;
    struct hr_object *object = hr_bucket_object(dataset->remote, dataset->bucket, key);
    if (!object || hr_tree_recall_object(object))
        return hr_shards_add_object(shards, object, error);
    return try_other_meanings(dataset, object, key, shards, error);
}
