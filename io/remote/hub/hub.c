/* The service of hf://: names, the commit that a revision is pinned to, and the Hub's refusals. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"
#include "io/remote/hub/card.h"
#include "io/remote/hub/tree.h"
#include "io/remote/request.h"
#include "io/storage/url.h"

#define KIND "datasets/"
#define HEX_DIGITS "0123456789abcdef"

/* The parts of hf://datasets/OWNER/NAME[@REVISION]/KEY. */
struct name {
    const char *id; /* OWNER/NAME */
    int id_size;
    const char *revision;
    size_t revision_size; /* 0 if there is none. */
    const char *end;      /* Of those. */
    const char *key;
};

static size_t measure_revision(const char *revision)
{
    /* Any other with a slash in it is written with %2F. */
    static const char *const folders[] = {"refs/convert/", "refs/pr/"};
    size_t size = 0;
    for (size_t i = 0; i < HR_COUNT_OF(folders); i++) {
        if (strncmp(revision, folders[i], strlen(folders[i])) == 0)
            size = strlen(folders[i]);
    }
    return size + strcspn(revision + size, "/");
}

static bool parse_name(const char *url, struct name *name)
{
    const char *rest = url + hr_url_scheme_size(url);
    if (strncmp(rest, KIND, strlen(KIND)) != 0)
        return false;
    const char *owner = rest + strlen(KIND);
    const char *slash = strchr(owner, '/');
    size_t size = slash ? strcspn(slash + 1, "@/") : 0;
    if (!size || !hr_url_is_plain_name(owner, (size_t)(slash - owner)) ||
        !hr_url_is_plain_name(slash + 1, size) || *owner == '.' || slash[1] == '.')
        return false;
    const char *at = slash + 1 + size;
    *name = (struct name){owner, (int)(at - owner), .end = at};
    if (*at == '@') {
        name->revision = at + 1;
        name->revision_size = measure_revision(name->revision);
        name->end = name->revision + name->revision_size;
    }
    name->key = name->end + (*name->end == '/');
    return *at != '@' || name->revision_size;
}

/* ---- Pinning ---- */

static bool take_commit(struct hr_dataset *dataset, const char *text)
{
    if (!text || strspn(text, HEX_DIGITS) != HR_COMMIT_DIGITS)
        return false;
    memcpy(dataset->commit, text, HR_COMMIT_DIGITS);
    return true;
}

/* A pin is this label and a commit. The label stands for the dataset and its revision. */
struct label {
    char text[sizeof "01234567:"];
};

static struct label label_of(const struct hr_dataset *dataset)
{
    const char *root = dataset->bucket->root;
    const char *usual = strstr(root, "@main/");
    size_t size = usual ? (size_t)(usual - root) : strlen(root) - 1;
    struct label label;
    (void)snprintf(label.text, sizeof label.text, "%08" PRIx32 ":",
                   (uint32_t)hr_derive_bytes(0, root, size));
    return label;
}

static bool take_pin(struct hr_dataset *dataset, const char *pins)
{
    struct label label = label_of(dataset);
    const char *pin =
        pins ? memmem(pins, strcspn(pins, " "), label.text, strlen(label.text)) : NULL;
    return dataset->was_pinned = pin && take_commit(dataset, pin + strlen(label.text));
}

static enum hr_status refuse_revisions(const struct hr_bucket *bucket, struct hr_error *error)
{
    hr_error_set(error, HR_INVALID,
                 "revisions has no commit for this dataset; give what `inspect --json` reports as "
                 "revisions, or name a commit with @");
    hr_error_locate(error, bucket->root, -1, -1);
    return HR_INVALID;
}

static enum hr_status ask_for_commit(struct hr_dataset *dataset, const struct name *name,
                                     struct hr_error *error)
{
    char *revision = name->revision_size ? hr_url_encode(name->revision, name->revision_size, "%")
                                         : strdup("main");
    struct hr_answer answer;
    enum hr_status status = hr_dataset_ask(
        dataset, revision ? hr_format_text("/revision/%s?expand=sha", revision) : NULL, NULL,
        &answer, error);
    if (status == HR_OK &&
        !take_commit(dataset, json_string_value(json_object_get(answer.body, "sha"))))
        status = hr_dataset_refuse_answer(dataset, error);
    hr_answer_free(&answer);
    free(revision);
    return status;
}

static enum hr_status note_pin(const struct hr_dataset *dataset, struct hr_shards *shards,
                               struct hr_error *error)
{
    struct label label = label_of(dataset);
    if (shards->pins && strstr(shards->pins, label.text))
        return HR_OK;
    char *pins = hr_format_text("%s%s%s%s", shards->pins ? shards->pins : "",
                                shards->pins ? "/" : "", label.text, dataset->commit);
    if (!pins)
        return hr_fail_no_memory(error);
    free(shards->pins);
    shards->pins = pins;
    return HR_OK;
}

/* ---- Finding ---- */

static void free_dataset(void *state)
{
    struct hr_dataset *dataset = state;
    hr_trees_free(dataset->trees);
    free(dataset->api);
    free(dataset);
}

static enum hr_status open_dataset(struct hr_remote *remote, const struct hr_remote_config *config,
                                   const struct name *name, struct hr_bucket **found,
                                   struct hr_error *error)
{
    const char *endpoint;
    int endpoint_size;
    struct hr_server *server;
    const char *start = name->id - strlen(KIND);
    enum hr_status status = hr_endpoint_find(remote, "HF_ENDPOINT", "https://huggingface.co",
                                             &endpoint, &endpoint_size, error);
    if (status == HR_OK)
        status = hr_server_find(remote, &hr_service_hub, endpoint, &server, error);
    if (status == HR_OK)
        status = hr_bucket_find(remote, server, start, (size_t)(name->end - start), found, error);
    if (status != HR_OK || (*found)->is_open)
        return status;

    struct hr_bucket *bucket = *found;
    struct hr_dataset *dataset = bucket->state = calloc(1, sizeof *dataset);
    if (!dataset)
        return hr_fail_no_memory(error);
    *dataset = (struct hr_dataset){remote, bucket,
                                   .api = hr_format_text("%.*s/api/" KIND "%.*s", endpoint_size,
                                                         endpoint, name->id_size, name->id)};
    if (!dataset->api)
        return hr_fail_no_memory(error);
    bool has_commit =
        (name->revision_size == HR_COMMIT_DIGITS && take_commit(dataset, name->revision)) ||
        take_pin(dataset, config->saved_pins) || take_pin(dataset, config->listed_pins) ||
        take_pin(dataset, config->given_pins);
    if (!has_commit && config->given_pins)
        return refuse_revisions(bucket, error);
    status = has_commit ? HR_OK : ask_for_commit(dataset, name, error);
    if (status != HR_OK)
        return status;
    bucket->url = hr_format_text("%.*s/" KIND "%.*s/resolve/%s", endpoint_size, endpoint,
                                 name->id_size, name->id, dataset->commit);
    bucket->is_open = true;
    return bucket->url ? HR_OK : hr_fail_no_memory(error);
}

static enum hr_status find(struct hr_remote *remote, const struct hr_remote_config *config,
                           const char *url, struct hr_shards *shards, struct hr_error *error)
{
    struct name name;
    if (!parse_name(url, &name)) {
        char shown[PATH_MAX];
        hr_url_redact(shown, sizeof shown, url);
        hr_error_set(error, HR_INVALID,
                     "a dataset on the Hub is named as hf://datasets/OWNER/NAME[@REVISION]/PATH, "
                     "with wildcards only in PATH");
        hr_error_locate(error, shown, -1, -1);
        return HR_INVALID;
    }
    struct hr_bucket *bucket;
    enum hr_status status = open_dataset(remote, config, &name, &bucket, error);
    if (status == HR_OK)
        status = note_pin(bucket->state, shards, error);
    if (status != HR_OK)
        return status;
    return *name.key ? hr_dataset_match(bucket->state, name.key, shards, error)
                     : hr_card_match(bucket->state, shards, error);
}

/* ---- Refusals ---- */

/* The Hub gives one answer for a dataset that is missing and one that the asker may not see. */
static void explain_unseen(const struct hr_identity *identity, struct hr_error *error)
{
    if (hr_identity_is_anonymous(identity))
        hr_error_append(error, "; the dataset does not exist, or is private, which the Hub tells "
                               "only those with a token: check the name");
    else
        hr_error_append(error, "; the dataset does not exist, or is private to accounts other than "
                               "the token's: check the name, and what the token may read");
}

static void explain(const struct hr_request *request, struct hr_refusal *refusal,
                    struct hr_error *error)
{
    const struct hr_server *server = request->object->server;
    const struct hr_response *response = &request->response;
    const char *code = response->code;
    if (!hr_request_is_at_server(request)) {
        hr_error_append(error, "; that was the storage that the Hub sends its readers to, so see "
                               "whether a proxy or firewall blocks it");
        refusal->may_be_absent = false;
        return;
    }
    refusal->may_be_absent = strcmp(code, "EntryNotFound") == 0;
    bool is_about_token = response->status == 401 || response->status == 403;
    struct name name;
    if (strcmp(code, "GatedRepo") == 0 && parse_name(request->object->name, &name)) {
        hr_error_append(error,
                        "; the dataset is gated: accept its terms at %s/" KIND
                        "%.*s, and use a token of that account which may read gated datasets",
                        server->origin, name.id_size, name.id);
    } else if (strcmp(code, "RevisionNotFound") == 0) {
        hr_error_append(error, "; the dataset has no such branch, tag or commit");
    } else if (strncmp(response->reason, "Invalid credentials", strlen("Invalid credentials")) ==
               0) {
        hr_error_append(error, "; the token is not valid, or has expired: make a new one");
        refusal->has_old_keys = true;
    } else if (strcmp(code, "RepoNotFound") == 0 || response->status == 401) {
        explain_unseen(server->identity, error);
        refusal->status = HR_NOT_FOUND;
        is_about_token = true;
    } else if (*response->reason && !hr_identity_is_quoted(server->identity, response->reason)) {
        hr_error_append(error, ": %s", response->reason);
    }
    if (is_about_token)
        hr_identity_explain(server->identity, error);
}

/* A small file is redirected to /api/resolve-cache/, and a dataset that was renamed to here. */
static bool is_resolver(const char *url)
{
    const char *found = strstr(url, "/resolve/");
    const char *cache = strstr(url, "/api/resolve-cache/");
    return found && !(cache && cache < found);
}

const struct hr_service hr_service_hub = {.scheme = "hf://",
                                          .provider = HR_PROVIDER_HUB,
                                          .find = find,
                                          .explain = explain,
                                          .list = hr_tree_list,
                                          .recall = hr_tree_recall_object,
                                          .is_resolver = is_resolver,
                                          .free_state = free_dataset};
