#include "io/remote/listing.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "io/remote/page.h"
#include "io/storage/url.h"

#ifdef HAVE_EXPAT
#include <expat.h>

#define TEXT_BYTES_MAX 8192

/* Keys are decoded once the page is complete, since a server may say how only after them. */
struct page {
    XML_Parser parser;
    unsigned depth;
    bool has_generations;
    bool is_listing;
    bool is_encoded;
    bool is_truncated;
    bool lacks_memory;
    char *token;
    struct hr_listed entry;
    struct hr_listed *entries;
    size_t count;
    size_t capacity;
    size_t text_size;
    char text[TEXT_BYTES_MAX];
};

static void start_element(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct page *page = context;
    if (page->depth++ == 0)
        page->is_listing = strcmp(name, "ListBucketResult") == 0;
    page->text_size = 0;
}

static void add_text(void *context, const char *text, int size)
{
    struct page *page = context;
    if ((size_t)size >= sizeof page->text - page->text_size) {
        XML_StopParser(page->parser, XML_FALSE);
        return;
    }
    memcpy(page->text + page->text_size, text, (size_t)size);
    page->text_size += (size_t)size;
}

static void keep_text(struct page *page, char **kept)
{
    free(*kept);
    *kept = strdup(page->text);
    page->lacks_memory |= !*kept;
}

static void add_entry(struct page *page, bool is_folder)
{
    if (page->count == page->capacity) {
        size_t capacity = hr_max(64, 2 * page->capacity);
        struct hr_listed *entries = reallocarray(page->entries, capacity, sizeof *entries);
        page->lacks_memory |= !entries;
        if (!entries)
            return;
        page->entries = entries;
        page->capacity = capacity;
    }
    page->is_listing &= page->entry.key && (is_folder || page->entry.size_bytes != UINT64_MAX);
    page->entry.is_folder = is_folder;
    page->entries[page->count++] = page->entry;
    page->entry = (struct hr_listed){.size_bytes = UINT64_MAX};
}

static void end_element(void *context, const char *name)
{
    struct page *page = context;
    page->text[page->text_size] = '\0';
    if (page->depth == 3) {
        if (strcmp(name, "Key") == 0 || strcmp(name, "Prefix") == 0)
            keep_text(page, &page->entry.key);
        else if (strcmp(name, "Size") == 0)
            page->entry.size_bytes = strtoull(page->text, NULL, 10);
        else if (strcmp(name, "ETag") == 0)
            page->entry.version.etag = hr_version_digest(page->text, page->text_size);
        else if (strcmp(name, "Generation") == 0 && page->has_generations)
            page->entry.version.pin = strtoull(page->text, NULL, 10);
    } else if (page->depth == 2) {
        if (strcmp(name, "Contents") == 0 || strcmp(name, "CommonPrefixes") == 0)
            add_entry(page, strcmp(name, "Contents") != 0);
        else if (strcmp(name, "NextContinuationToken") == 0)
            keep_text(page, &page->token);
        else if (strcmp(name, "IsTruncated") == 0)
            page->is_truncated = strcmp(page->text, "true") == 0;
        else if (strcmp(name, "EncodingType") == 0)
            page->is_encoded = strcmp(page->text, "url") == 0;
    }
    page->depth--;
    page->text_size = 0;
}

static enum hr_status refuse_page(const struct hr_listing *listing, const char *fault,
                                  struct hr_error *error)
{
    hr_error_set(error, HR_IO, "the server's listing %s; is the endpoint an S3 server?", fault);
    hr_error_locate(error, listing->name, -1, -1);
    return HR_IO;
}

static enum hr_status parse(const struct hr_listing *listing, struct hr_bytes body,
                            struct page *page, struct hr_error *error)
{
    page->parser = XML_ParserCreate(NULL);
    if (!page->parser)
        return hr_fail_no_memory(error);
    XML_SetUserData(page->parser, page);
    XML_SetElementHandler(page->parser, start_element, end_element);
    XML_SetCharacterDataHandler(page->parser, add_text);
    bool is_xml =
        XML_Parse(page->parser, (const char *)body.data, (int)body.size, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(page->parser);
    if (page->lacks_memory)
        return hr_fail_no_memory(error);
    return is_xml && page->is_listing ? HR_OK : refuse_page(listing, "cannot be read", error);
}

/* token is NULL for the first page. */
static struct hr_object *make_object(const struct hr_listing *listing, const char *token)
{
    struct hr_bucket *bucket = listing->bucket;
    char *prefix = hr_url_encode(listing->prefix, strlen(listing->prefix), "");
    char *start = hr_url_encode(token ? token : "", token ? strlen(token) : 0, "");
    /* A signature wants the query sorted and fully encoded. */
    char *target = prefix && start
                       ? hr_format_text("/?%s%s%s%sencoding-type=url&list-type=2&prefix=%s",
                                        token ? "continuation-token=" : "", start, token ? "&" : "",
                                        listing->stops_at_folders ? "delimiter=%2F&" : "", prefix)
                       : NULL;
    struct hr_object *object = target ? hr_object_create(listing->remote, bucket->server, bucket,
                                                         listing->name, target, "")
                                      : NULL;
    free(prefix);
    free(start);
    free(target);
    return object;
}

static enum hr_status fetch_page(const struct hr_listing *listing, const char *token,
                                 struct page *page, struct hr_error *error)
{
    struct hr_bytes body;
    enum hr_status status = hr_page_fetch(make_object(listing, token), &body, error);
    if (status == HR_OK)
        status = parse(listing, body, page, error);
    free((void *)body.data);
    /* Without a new token, the listing would either end early or loop for ever. */
    if (status == HR_OK && page->is_truncated &&
        (!page->token || !*page->token || (token && strcmp(page->token, token) == 0)))
        return refuse_page(listing, "is cut short, and gives no way to the rest", error);
    return status;
}

enum hr_status hr_list_xml(const struct hr_listing *listing, struct hr_error *error)
{
    char *token = NULL;
    enum hr_status status = HR_OK;
    for (bool has_more = true; status == HR_OK && has_more;) {
        struct page page = {.has_generations = listing->bucket->server->service->has_generations,
                            .entry.size_bytes = UINT64_MAX};
        status = fetch_page(listing, token, &page, error);
        for (size_t i = 0; status == HR_OK && i < page.count; i++) {
            if (page.is_encoded)
                hr_url_decode(page.entries[i].key, true);
            status = listing->visit(listing->context, &page.entries[i]);
        }
        free(token);
        token = page.token;
        for (size_t i = 0; i < page.count; i++)
            free(page.entries[i].key);
        free(page.entries);
        free(page.entry.key);
        has_more = page.is_truncated;
    }
    free(token);
    return status;
}

#else

enum hr_status hr_list_xml(const struct hr_listing *listing, struct hr_error *error)
{
    hr_error_set(error, HR_UNSUPPORTED,
                 "this build lacks expat, so it cannot list a bucket; name the shards with braces, "
                 "as in train-{000..127}, or build again with libexpat1-dev");
    hr_error_locate(error, listing->name, -1, -1);
    return HR_UNSUPPORTED;
}

#endif
