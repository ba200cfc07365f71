#include "ops/filter/trial.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/tar.h"
#include "base/text.h"
#include "ops/filter/tester.h"

enum {
    KEY_LIST_BYTES = 200,
    TELLING_BAD_RECORDS_MIN = 8, /* Fewer may be stray values. */
    COMPARED_RECORDS_MAX = 4096, /* These two bound the time that goes into comparing spellings. */
    COMPARED_LITERALS_MAX = 8
};

/* A key or a stored text. It is empty while there is none. */
struct word {
    char text[HR_COMPARED_BYTES_MAX + 1];
};

/* What the records have shown of one condition. */
struct evidence {
    bool is_said_to_be_rare; /* Its key has a second condition, and one is a test for null. */
    bool has_key;
    bool has_compared; /* A value that is not null. */
    bool has_match;    /* One that equals a literal, if it is == or != or has a list. */
    bool has_number;
    bool is_bad; /* The last record. */
    uint64_t bad_records;
    struct hr_error first_bad;
    struct hr_suggestion near_key, misspelled_key;
    struct word near_key_text, misspelled_key_text;
    struct word first_text, near_text;
};

struct hr_filter_trial {
    const struct hr_filter *filter;
    struct hr_condition_tester *tester;
    const struct hr_field_source *source; /* Of the last record. */
    uint64_t records, compared_records;
    uint64_t keys_digest, first_keys_digest;
    bool keys_vary;
    char key_list[KEY_LIST_BYTES]; /* The first record's, as far as they fit. */
    bool is_key_list_cut;
    struct evidence evidence[];
};

static bool are_equal(struct hr_bytes a, struct hr_bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

struct hr_filter_trial *hr_filter_trial_create(const struct hr_filter *filter)
{
    size_t count = filter->condition_count;
    struct hr_filter_trial *trial = calloc(1, sizeof *trial + count * sizeof *trial->evidence);
    if (!trial || !(trial->tester = hr_condition_tester_create(filter))) {
        free(trial);
        return NULL;
    }
    trial->filter = filter;
    for (size_t i = 0; i < count; i++) {
        struct evidence *evidence = &trial->evidence[i];
        struct hr_bytes key = filter->conditions[i].key;
        evidence->near_key.typed = evidence->misspelled_key.typed = (const char *)key.data;
        for (size_t k = 0; k < count; k++)
            evidence->is_said_to_be_rare |=
                k != i && are_equal(filter->conditions[k].key, key) &&
                (filter->conditions[k].has_null || filter->conditions[i].has_null);
    }
    return trial;
}

void hr_filter_trial_destroy(struct hr_filter_trial *trial)
{
    if (trial)
        hr_condition_tester_destroy(trial->tester);
    free(trial);
}

/* ---- Keys ---- */

static void set_word(struct word *word, struct hr_bytes text)
{
    size_t size = hr_min(text.size, HR_COMPARED_BYTES_MAX);
    memcpy(word->text, text.data, size);
    word->text[size] = '\0';
}

/* A suggestion borrows its best candidate, which here lasts for one visit only. */
static void keep_best(struct hr_suggestion *suggestion, struct word *word)
{
    if (!suggestion->best || suggestion->best == word->text)
        return;
    set_word(word, (struct hr_bytes){(const uint8_t *)suggestion->best, suggestion->best_size});
    suggestion->best = word->text;
}

static void list_key(struct hr_filter_trial *trial, struct hr_bytes key)
{
    size_t used = strlen(trial->key_list);
    trial->is_key_list_cut |= used + key.size + sizeof ", " > sizeof trial->key_list;
    if (!trial->is_key_list_cut)
        *(char *)mempcpy(stpcpy(trial->key_list + used, used ? ", " : ""), key.data, key.size) = 0;
}

static bool visit_key(void *context, struct hr_bytes key, bool is_list)
{
    (void)is_list;
    struct hr_filter_trial *trial = context;
    trial->keys_digest += hr_derive_bytes(0, key.data, key.size);
    if (trial->records == 0)
        list_key(trial, key);
    for (size_t i = 0; i < trial->filter->condition_count; i++) {
        struct evidence *evidence = &trial->evidence[i];
        evidence->has_key |=
            hr_reads_key(trial->source, &trial->filter->specs[i * HR_FEATURES_PER_KEY], key);
    }
    return true;
}

static bool suggest_key(void *context, struct hr_bytes key, bool is_list)
{
    (void)is_list;
    struct hr_filter_trial *trial = context;
    for (size_t i = 0; i < trial->filter->condition_count; i++) {
        struct evidence *evidence = &trial->evidence[i];
        if (evidence->has_key)
            continue;
        hr_suggestion_consider(&evidence->near_key, (const char *)key.data, key.size);
        hr_misspelling_consider(&evidence->misspelled_key, (const char *)key.data, key.size);
        keep_best(&evidence->near_key, &evidence->near_key_text);
        keep_best(&evidence->misspelled_key, &evidence->misspelled_key_text);
    }
    return true;
}

/* Spellings are slow to compare, so that is done only for a record whose keys are other ones. */
static void note_keys(struct hr_filter_trial *trial, struct hr_record record)
{
    trial->source = hr_field_source_of(record.kind);
    trial->keys_digest = 0;
    (void)trial->source->list_keys(record, visit_key, trial);
    if (trial->records == 0)
        trial->first_keys_digest = trial->keys_digest;
    bool differs = trial->keys_digest != trial->first_keys_digest;
    trial->keys_vary |= differs;
    if (trial->records == 0 || (differs && trial->compared_records++ < COMPARED_RECORDS_MAX))
        (void)trial->source->list_keys(record, suggest_key, trial);
}

/* ---- Values ---- */

/* As "en" is to "eng" and "EN", or "english" to "englsih". */
static bool is_near(struct hr_bytes typed, struct hr_bytes stored)
{
    size_t common = hr_min(typed.size, stored.size);
    if (common < 2 || stored.size > HR_COMPARED_BYTES_MAX)
        return false;
    struct hr_suggestion suggestion = {.typed = (const char *)typed.data};
    hr_misspelling_consider(&suggestion, (const char *)stored.data, stored.size);
    return suggestion.best || hr_tar_same_extension((struct hr_bytes){typed.data, common},
                                                    (struct hr_bytes){stored.data, common});
}

static void note_text(struct evidence *evidence, const struct hr_condition *condition,
                      struct hr_bytes text)
{
    if (!*evidence->first_text.text)
        set_word(&evidence->first_text, text);
    size_t count = hr_min(condition->literal_count, COMPARED_LITERALS_MAX);
    for (size_t i = 0; i < count && !*evidence->near_text.text; i++) {
        if (!condition->literals[i].is_number && is_near(condition->literals[i].text, text))
            set_word(&evidence->near_text, text);
    }
}

static enum hr_verdict try_condition(struct hr_filter_trial *trial, size_t number)
{
    const struct hr_condition *condition = &trial->filter->conditions[number];
    struct evidence *evidence = &trial->evidence[number];
    struct hr_stored_value value;
    enum hr_verdict verdict = hr_condition_test(trial->tester, number, &value);
    evidence->is_bad = verdict == HR_VERDICT_BAD;
    evidence->has_key |= value.kind != HR_STORED_NULL && value.kind != HR_STORED_UNREADABLE;
    if (evidence->is_bad || value.kind == HR_STORED_NULL)
        return verdict;
    evidence->has_compared = true;
    evidence->has_number |= value.kind != HR_STORED_TEXT;
    evidence->has_match |= hr_condition_orders(condition) || condition->literal_count == 0 ||
                           (verdict == HR_VERDICT_HOLDS) == (condition->accepted == HR_EQUAL);
    if (!evidence->has_match && value.kind == HR_STORED_TEXT &&
        trial->records < COMPARED_RECORDS_MAX)
        note_text(evidence, condition, value.text);
    return verdict;
}

static void note_bad_record(struct hr_filter_trial *trial, size_t number, const char *shard,
                            uint64_t place)
{
    struct evidence *evidence = &trial->evidence[number];
    if (evidence->bad_records++ > 0)
        return;
    struct hr_stored_value value;
    (void)hr_condition_test(trial->tester, number, &value);
    (void)hr_condition_explain(trial->tester, number, &value, &evidence->first_bad);
    hr_error_locate(&evidence->first_bad, shard, (int64_t)place, -1);
}

void hr_filter_trial_start_pass(struct hr_filter_trial *trial)
{
    trial->records = 0;
    trial->key_list[0] = '\0';
    trial->is_key_list_cut = false;
}

void hr_filter_trial_add(struct hr_filter_trial *trial, struct hr_record record, const char *shard,
                         uint64_t place)
{
    struct hr_error ignored;
    if (hr_condition_tester_open(trial->tester, record, &ignored) != HR_OK)
        return;
    size_t count = trial->filter->condition_count;
    bool is_dropped = false, has_all_keys = true;
    for (size_t i = 0; i < count; i++) {
        is_dropped |= try_condition(trial, i) == HR_VERDICT_FAILS;
        has_all_keys &= trial->evidence[i].has_key;
    }
    /* One condition may be there to keep records of another sort away from a second. */
    for (size_t i = 0; i < count && !is_dropped; i++) {
        if (trial->evidence[i].is_bad)
            note_bad_record(trial, i, shard, place);
    }
    if (!has_all_keys)
        note_keys(trial, hr_tested_record(record));
    trial->records++;
}

bool hr_filter_trial_has_doubts(const struct hr_filter_trial *trial)
{
    for (size_t i = 0; i < trial->filter->condition_count; i++) {
        if (!trial->evidence[i].has_match)
            return true;
    }
    return false;
}

bool hr_filter_trial_lacks_key(const struct hr_filter_trial *trial)
{
    for (size_t i = 0; i < trial->filter->condition_count; i++) {
        const struct evidence *evidence = &trial->evidence[i];
        if (!evidence->has_key && !evidence->bad_records && !evidence->is_said_to_be_rare)
            return true;
    }
    return false;
}

/* ---- Judging ---- */

static bool is_key_wrong(const struct hr_filter_trial *trial, size_t number,
                         struct hr_trial_facts facts)
{
    const struct hr_condition *condition = &trial->filter->conditions[number];
    bool is_misspelled = trial->evidence[number].misspelled_key.best != NULL;
    /* Clean data has no record with the key that such a condition is there to drop. */
    if (condition->has_null && condition->accepted == HR_EQUAL && !facts.has_schema)
        return is_misspelled;
    /* Where the records differ in their keys, one more rare key is no surprise. */
    return facts.is_complete || is_misspelled || !trial->keys_vary;
}

static enum hr_judgement judge_key(const struct hr_filter_trial *trial, size_t number,
                                   struct hr_trial_facts facts, struct hr_error *message)
{
    const struct hr_condition *condition = &trial->filter->conditions[number];
    const struct evidence *evidence = &trial->evidence[number];
    const char *key = (const char *)condition->key.data;
    const char *meant =
        evidence->misspelled_key.best ? evidence->misspelled_key.best : evidence->near_key.best;
    if (evidence->is_said_to_be_rare && !facts.is_complete)
        return HR_JUDGED_SOUND;
    hr_blame_condition(message, HR_MISMATCH, condition->text);
    if (facts.has_schema)
        hr_error_append(message, "there is no column \"%.80s\"%s; ", key,
                        facts.is_complete ? "" : " in the shards that were tried");
    else
        hr_error_append(message, "none of %s%" PRIu64 " records%s has \"%.80s\"; ",
                        facts.is_complete ? "the " : "", trial->records,
                        facts.is_complete ? "" : " from all over the data", key);
    if (meant)
        hr_error_append(message, "did you mean \"%s\"?", meant);
    else
        hr_error_append(message, "the first record has %s%s.",
                        *trial->key_list ? trial->key_list : "no keys",
                        trial->is_key_list_cut ? " and more" : "");
    if (!facts.is_complete && !condition->has_null)
        hr_error_append(message, " If the key is just rare, add the condition '%.80s != null'",
                        key);
    else if (!facts.is_complete)
        hr_error_append(message, " If the key is just rare, give this condition twice");
    return is_key_wrong(trial, number, facts) ? HR_JUDGED_WRONG : HR_JUDGED_DOUBTFUL;
}

static enum hr_judgement judge_value(const struct hr_filter_trial *trial, size_t number,
                                     struct hr_error *message)
{
    const struct hr_condition *condition = &trial->filter->conditions[number];
    const struct evidence *evidence = &trial->evidence[number];
    bool lacks_numbers = condition->has_number && !evidence->has_number;
    if (evidence->has_match || !evidence->has_compared ||
        !(lacks_numbers || *evidence->near_text.text))
        return HR_JUDGED_SOUND;
    hr_blame_condition(message, HR_MISMATCH, condition->text);
    hr_error_append(message, "none of %" PRIu64 " records that were tried has such a value; ",
                    trial->records);
    if (*evidence->near_text.text)
        hr_error_append(message, "did you mean \"%s\"?", evidence->near_text.text);
    else
        hr_error_append(message, "they hold text, such as \"%s\"", evidence->first_text.text);
    return HR_JUDGED_DOUBTFUL;
}

enum hr_judgement hr_filter_trial_judge(const struct hr_filter_trial *trial, size_t number,
                                        struct hr_trial_facts facts, struct hr_error *message)
{
    const struct evidence *evidence = &trial->evidence[number];
    uint64_t telling = facts.skips_bad_records ? TELLING_BAD_RECORDS_MIN : 1;
    if (trial->records == 0)
        return HR_JUDGED_SOUND;
    if (!evidence->has_compared && evidence->bad_records >= hr_min(telling, trial->records)) {
        *message = evidence->first_bad;
        return HR_JUDGED_WRONG;
    }
    return evidence->has_key ? judge_value(trial, number, message)
                             : judge_key(trial, number, facts, message);
}
