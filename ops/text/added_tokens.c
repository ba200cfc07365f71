#include "ops/text/added_tokens.h"

#include <stdlib.h>

#include "base/random.h"
#include "ops/text/unicode.h"

/* While the file is read, texts[i] is what added->tokens[i] is found by. */
struct listing {
    struct hr_reading *reading;
    struct hr_added_tokens *added;
    struct hr_bytes *texts;
};

/* As in tokenizers, the ids that the file states are not used, and a repeated token is replaced. */
static void list_tokens(const struct listing *listing, const json_t *array,
                        const struct hr_vocabulary *vocabulary, struct hr_trie *contents)
{
    struct hr_reading *reading = listing->reading;
    struct hr_added_tokens *added = listing->added;
    uint32_t next_id = vocabulary->count;
    for (size_t i = 0; reading->status == HR_OK && i < json_array_size(array); i++) {
        const json_t *json = json_array_get(array, i);
        struct hr_bytes content = hr_read_text(reading, json, "content");
        if (!content.size)
            continue;
        uint32_t *index = hr_trie_add(contents, content);
        if (*index == HR_TRIE_NONE) {
            uint32_t id = hr_vocabulary_find(vocabulary, content);
            *index = added->count++;
            added->tokens[*index].id = id == HR_BPE_NO_ID ? next_id++ : id;
            listing->texts[*index] = hr_reading_keep(reading, content);
        }
        struct hr_added_token *token = &added->tokens[*index];
        bool stays_special = token->is_special && !reading->is_version_2;
        token->is_special = hr_read_flag(reading, json, "special") || stays_special;
        token->is_normalized = hr_read_flag(reading, json, "normalized");
        token->is_single_word = hr_read_flag(reading, json, "single_word");
        token->strips_left = hr_read_flag(reading, json, "lstrip");
        token->strips_right = hr_read_flag(reading, json, "rstrip");
        token->hides_stripped = token->strips_right && reading->is_version_2;
    }
}

static void normalize_tokens(const struct listing *listing, const struct hr_normalizer *normalizer)
{
    enum { WORKSPACE_BYTES = 256 * HR_ADDED_TOKEN_BYTES_MAX };
    struct hr_reading *reading = listing->reading;
    struct hr_matchers matchers = {0};
    uint8_t *block = aligned_alloc(HR_CACHE_LINE, WORKSPACE_BYTES);
    hr_reading_has_memory(reading, block && hr_normalizer_add_matchers(normalizer, &matchers));
    for (uint32_t i = 0; reading->status == HR_OK && i < listing->added->count; i++) {
        struct hr_workspace workspace = {.data = block, .size = WORKSPACE_BYTES};
        struct hr_bytes content = listing->texts[i], text = content;
        enum hr_status status = HR_OK;
        if (listing->added->tokens[i].is_normalized)
            status = hr_normalize(normalizer, &matchers, &text, &workspace, NULL);
        if (status != HR_OK || text.size > HR_ADDED_TOKEN_BYTES_MAX)
            hr_reading_fail(reading, HR_UNSUPPORTED, "\"%.*s\" is longer than %d bytes",
                            HR_SHOWN(content), HR_ADDED_TOKEN_BYTES_MAX);
        else if (!text.size)
            hr_reading_fail(reading, HR_INVALID, "the normalizer leaves nothing of \"%.*s\"",
                            HR_SHOWN(content));
        listing->texts[i] = hr_reading_keep(reading, text);
        free((void *)content.data);
    }
    hr_matchers_destroy(&matchers);
    free(block);
}

static uint64_t digest_of(const struct hr_added_token *token, struct hr_bytes text)
{
    const uint8_t flags[] = {token->is_special, token->is_normalized, token->is_single_word,
                             token->strips_left, token->strips_right + token->hides_stripped};
    return hr_derive_bytes(hr_derive_bytes(token->id, flags, sizeof flags), text.data, text.size);
}

static void fill_set(const struct listing *listing, bool is_normalized, struct hr_token_set *set)
{
    struct hr_reading *reading = listing->reading;
    const struct hr_added_tokens *added = listing->added;
    uint64_t total_bytes = 0, sum = 0;
    for (uint32_t i = 0; i < added->count; i++)
        total_bytes += added->tokens[i].is_normalized == is_normalized ? listing->texts[i].size : 0;
    hr_reading_has_memory(reading, hr_trie_create(&set->trie, total_bytes));
    for (uint32_t i = 0; reading->status == HR_OK && i < added->count; i++) {
        if (added->tokens[i].is_normalized != is_normalized)
            continue;
        uint32_t *index = hr_trie_add(&set->trie, listing->texts[i]);
        if (*index != HR_TRIE_NONE)
            hr_reading_fail(reading, HR_INVALID,
                            "two of them are normalized to \"%.*s\", so its id is ambiguous",
                            HR_SHOWN(listing->texts[i]));
        *index = i;
        hr_start_filter_add(&set->filter, listing->texts[i]);
        set->count++;
        set->special_count += added->tokens[i].is_special;
        sum += digest_of(&added->tokens[i], listing->texts[i]);
    }
    hr_reading_note(reading, sum);
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* Gaps in a vocabulary's ids can give two tokens one id, and tokenizers then forgets one of them.
 */
static void check_ids(struct hr_reading *reading, const struct hr_added_tokens *added)
{
    uint32_t *ids = calloc((size_t)added->count + 1, sizeof *ids);
    if (!ids) {
        hr_reading_has_memory(reading, false);
        return;
    }
    for (uint32_t i = 0; i < added->count; i++)
        ids[i] = added->tokens[i].id;
    qsort(ids, added->count, sizeof *ids, compare_ids);
    for (uint32_t i = 1; i < added->count; i++)
        if (ids[i] == ids[i - 1])
            hr_reading_fail(reading, HR_INVALID, "two of them get the id %u", ids[i]);
    free(ids);
}

void hr_added_tokens_read(struct hr_reading *reading, const json_t *array,
                          const struct hr_vocabulary *vocabulary,
                          const struct hr_normalizer *normalizer, struct hr_added_tokens *added)
{
    size_t count = json_array_size(array), total_bytes = 0;
    for (size_t i = 0; i < count; i++)
        total_bytes += hr_read_text(reading, json_array_get(array, i), "content").size;
    struct listing listing = {reading, added, calloc(count + 1, sizeof *listing.texts)};
    added->tokens = calloc(count + 1, sizeof *added->tokens);
    struct hr_trie contents = {0};
    if (listing.texts && added->tokens && hr_trie_create(&contents, total_bytes)) {
        list_tokens(&listing, array, vocabulary, &contents);
        check_ids(reading, added);
        normalize_tokens(&listing, normalizer);
        fill_set(&listing, false, &added->raw);
        fill_set(&listing, true, &added->normalized);
        for (uint32_t i = 0; i < added->count; i++)
            free((void *)listing.texts[i].data);
    } else {
        hr_reading_has_memory(reading, false);
    }
    hr_trie_destroy(&contents);
    free(listing.texts);
}

void hr_added_tokens_destroy(struct hr_added_tokens *added)
{
    hr_trie_destroy(&added->raw.trie);
    hr_trie_destroy(&added->normalized.trie);
    free(added->tokens);
}

/* The longest of the tokens that start first, or NULL. It ends at scan->searched. */
static const struct hr_added_token *next_match(struct hr_token_scan *scan, const uint8_t **start)
{
    const uint8_t *at = scan->text.data + scan->searched, *end = scan->text.data + scan->text.size;
    for (; (at = hr_start_filter_find(&scan->set->filter, at, end, scan->level)) < end; at++) {
        *start = at;
        uint32_t index = hr_trie_longest(&scan->set->trie, HR_TRIE_ROOT, &at, end);
        if (index != HR_TRIE_NONE) {
            scan->searched = (size_t)(at - scan->text.data);
            return &scan->tokens[index];
        }
    }
    return NULL;
}

bool hr_token_set_finds_special(const struct hr_added_token *tokens, const struct hr_token_set *set,
                                struct hr_bytes text, enum hr_cpu_level level)
{
    struct hr_token_scan scan = {.tokens = tokens, .set = set, .text = text, .level = level};
    const uint8_t *start;
    for (const struct hr_added_token *token;
         set->special_count && (token = next_match(&scan, &start));) {
        if (token->is_special)
            return true;
    }
    return false;
}

static bool touches_word(struct hr_bytes text, const uint8_t *start, const uint8_t *stop)
{
    unsigned before = start > text.data ? hr_traits(hr_code_at(hr_previous_character(start))) : 0;
    unsigned after = stop < text.data + text.size ? hr_traits(hr_code_at(stop)) : 0;
    return (before | after) & HR_TRAIT_WORD;
}

bool hr_token_scan_next(struct hr_token_scan *scan, struct hr_bytes *before, uint32_t *id)
{
    const uint8_t *text = scan->text.data, *end = text + scan->text.size, *start = text;
    bool may_match = scan->set->count > (scan->matches_special ? 0 : scan->set->special_count);
    for (const struct hr_added_token *token; may_match && (token = next_match(scan, &start));) {
        const uint8_t *given = text + scan->given, *stop = text + scan->searched;
        if ((token->is_special && !scan->matches_special) ||
            (token->is_single_word && touches_word(scan->text, start, stop)))
            continue;
        if (token->strips_left)
            start = start > given ? hr_skip_spaces_back(given, start) : given;
        if (token->strips_right) {
            /* A token may itself be white space, and a long run must not be read for each. */
            stop = hr_skip_spaces(text + hr_max(scan->searched, scan->spaces_end), end);
            scan->spaces_end = (size_t)(stop - text);
            if (token->hides_stripped)
                scan->searched = scan->spaces_end;
        }
        if (start >= stop) /* The token before has stripped all of this one. */
            continue;
        *before = (struct hr_bytes){given, start > given ? (size_t)(start - given) : 0};
        *id = token->id;
        scan->given = (size_t)(stop - text);
        return true;
    }
    *before = (struct hr_bytes){text + scan->given, scan->text.size - scan->given};
    return false;
}
