#include "engine/resume/roster.h"

#include <inttypes.h>

#include "engine/source/shard_sets.h"

/* One slot of a roster. The last four are digests of 32 bits. */
struct entry {
    uint64_t number; /* Of its source, or HR_NO_SOURCE. */
    uint64_t shards;
    uint64_t digest;
    uint64_t sample;
    uint64_t heads;
    uint64_t tails;
    uint64_t shuffle;
};

static struct entry take_entry(const char **list)
{
    uint64_t words[sizeof(struct entry) / sizeof(uint64_t)];
    for (size_t i = 0; i < HR_COUNT_OF(words); i++)
        words[i] = hr_list_take(list);
    return (struct entry){words[0], words[1], words[2], words[3], words[4], words[5], words[6]};
}

void hr_roster_write(FILE *words, const struct hr_sources *sources)
{
    for (uint32_t slot = 0; slot < sources->slot_count; slot++) {
        (void)fprintf(words, "%s%" PRIu32, slot ? "/" : " roster=", sources->slots[slot]);
        if (sources->slots[slot] == HR_NO_SOURCE) {
            (void)fputs(":0:0:0:0:0:0", words);
            continue;
        }
        const struct hr_source *source = &sources->items[sources->slots[slot]];
        (void)fprintf(words, ":%zu:%" PRIu64 ":%" PRIu32 ":%" PRIu32 ":%" PRIu32 ":%" PRIu32,
                      source->shards.count, hr_source_whole_set(source)->digest,
                      (uint32_t)source->sample_digest, (uint32_t)source->fingerprint.heads,
                      (uint32_t)source->fingerprint.tails, hr_digest_shuffle(source));
    }
    const char *before = " grown=";
    for (const struct hr_source *source = sources->items; source < sources->items + sources->count;
         source++) {
        for (size_t i = source->set_count - 1; i-- > 0; before = "/") {
            const struct hr_shard_set *set = &source->sets[i];
            (void)fprintf(words, "%s%" PRIu32 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64, before,
                          source->slot, set->count, set->digest, set->until_epoch);
        }
    }
}

/* ---- Refusals ---- */

/* A run that keeps a listing also goes from one pass to the next by a position. */
static void say_other_data(const struct hr_sources *sources, struct hr_error *error)
{
    hr_error_set(error, HR_MISMATCH, "%s is for other data: ",
                 sources->items->settings->shards.listing.size
                     ? "the position to go on from, whether it was loaded or the last pass left it,"
                     : "resume: the position");
}

static enum hr_status refuse_contents(const struct hr_sources *sources, struct hr_error *error)
{
    say_other_data(sources, error);
    hr_error_append(error,
                    "the shards have the same names and sizes, but other bytes, so records would "
                    "be lost or repeated. Bring back the old shards; or, if each record has kept "
                    "its place, set fingerprint=false");
    return HR_MISMATCH;
}

static enum hr_status refuse_data(const struct hr_saved *saved, const struct hr_sources *sources,
                                  struct hr_error *error)
{
    struct hr_position_line head = saved->head;
    uint64_t source_count = hr_position_number(head, "sources");
    uint64_t shards = hr_position_number(head, "shards");
    uint64_t bytes = hr_position_number(head, "shard_bytes");
    say_other_data(sources, error);
    if (source_count != sources->count)
        hr_error_append(error, "it has sources=%" PRIu64 ", and this run has %zu", source_count,
                        sources->count);
    else if (shards != sources->shard_count || bytes != sources->shard_bytes)
        hr_error_append(error,
                        "it was saved with %" PRIu64 " shards of %" PRIu64
                        " bytes in all, and these files are %" PRIu64 " shards of %" PRIu64,
                        shards, bytes, sources->shard_count, sources->shard_bytes);
    else
        hr_error_append(error,
                        "the shards' names, sizes or first records differ, or the options that cut "
                        "them into records%s",
                        hr_sources_mix(sources) ? ", or the sources' order" : "");
    if (hr_position_number(head, "version") > 1 || source_count != sources->count)
        return HR_MISMATCH;
    hr_error_append(error,
                    ". Version 0.1 saved it, and may have read these files differently. If they "
                    "are unchanged, %s",
                    shards > sources->shard_count
                        ? "name beside their folder the side files that are now left out, which "
                          "`headrace inspect` lists, or "
                        : "");
    hr_position_advise_restart(saved, error);
    return HR_MISMATCH;
}

static enum hr_status refuse_roster(struct hr_error *error)
{
    return hr_fail(error, HR_DAMAGED,
                   "resume: the position's roster does not agree with its sources");
}

/* ---- Matching ---- */

/* Either side may lack a part: version 1 had neither. */
static bool agrees(uint64_t saved, uint64_t own)
{
    return !saved || !own || saved == own;
}

/* The sources are those that were saved, in the same order. */
static enum hr_status keep_slots(struct hr_saved *saved, struct hr_sources *sources,
                                 struct hr_error *error)
{
    struct hr_fingerprint own = hr_fingerprint_data(sources);
    if (!agrees(hr_position_number(saved->head, "heads"), own.heads) ||
        !agrees(hr_position_number(saved->head, "tails"), own.tails))
        return refuse_contents(sources, error);
    const char *list = hr_position_word(saved->head, "roster");
    bool has_roster = *list != '\0';
    size_t seated = 0;
    for (uint32_t slot = 0; slot < saved->slot_count; slot++) {
        uint64_t number = has_roster ? take_entry(&list).number : slot;
        bool is_new = number < sources->count && saved->numbers[number] == HR_NO_SOURCE;
        sources->slots[slot] = is_new ? (saved->numbers[number] = (uint32_t)number) : HR_NO_SOURCE;
        seated += is_new;
    }
    sources->slot_count = saved->slot_count;
    return seated == sources->count ? HR_OK : refuse_roster(error);
}

/*
 * How a source can answer to an entry, the surest first. Token files are often cut to one size and
 * named alike in every source, so the first records must tell them apart where they can.
 */
enum likeness { SAME, GROWN_AT_THE_END, GROWN, LIKENESS_COUNT };

/* The first such source with no slot. If it has grown, *gap gets where its new shards start. */
static struct hr_source *find_source(const struct hr_saved *saved, struct hr_sources *sources,
                                     struct entry entry, enum likeness likeness, uint64_t *gap)
{
    for (struct hr_source *source = sources->items; source < sources->items + sources->count;
         source++) {
        if (saved->numbers[source->number] != HR_NO_SOURCE ||
            (likeness != GROWN && entry.sample != (uint32_t)source->sample_digest))
            continue;
        if (likeness == SAME ? source->sets->digest == entry.digest
                             : hr_source_finds_former_set(source, entry.shards, entry.digest, gap))
            return source;
    }
    return NULL;
}

static enum hr_status seat_known_sources(struct hr_saved *saved, struct hr_sources *sources,
                                         enum likeness likeness, struct hr_error *error)
{
    bool has_grown = likeness != SAME;
    const char *list = hr_position_word(saved->head, "roster");
    for (uint32_t slot = 0; slot < saved->slot_count; slot++) {
        struct entry entry = take_entry(&list);
        uint64_t gap = 0;
        bool is_vacant = entry.number < HR_NO_SOURCE && sources->slots[slot] == HR_NO_SOURCE;
        struct hr_source *source =
            is_vacant ? find_source(saved, sources, entry, likeness, &gap) : NULL;
        if (!source) {
            saved->changes |= (unsigned)(likeness == GROWN && is_vacant) << HR_CHANGE_SOURCES;
            continue;
        }
        if (!has_grown && (!agrees(entry.heads, (uint32_t)source->fingerprint.heads) ||
                           !agrees(entry.tails, (uint32_t)source->fingerprint.tails)))
            return refuse_contents(sources, error);
        if (has_grown && !hr_source_add_former_set(source, entry.shards, gap, UINT64_MAX))
            return hr_fail_no_memory(error);
        saved->changes |= (unsigned)has_grown << HR_CHANGE_SHARDS;
        saved->numbers[source->number] = (uint32_t)entry.number;
        sources->slots[slot] = source->number;
    }
    return HR_OK;
}

static enum hr_status change_slots(struct hr_saved *saved, unsigned allowed,
                                   struct hr_sources *sources, struct hr_error *error)
{
    for (uint32_t slot = 0; slot < saved->slot_count; slot++)
        sources->slots[slot] = HR_NO_SOURCE;
    sources->slot_count = saved->slot_count;
    enum hr_status status = HR_OK;
    for (enum likeness likeness = SAME; status == HR_OK && likeness < LIKENESS_COUNT; likeness++)
        status = seat_known_sources(saved, sources, likeness, error);
    size_t known = 0;
    for (uint32_t i = 0; status == HR_OK && i < sources->count; i++) {
        if (saved->numbers[i] != HR_NO_SOURCE)
            known++;
        else if (sources->slot_count == HR_SOURCES_MAX)
            return hr_fail(error, HR_LIMIT, "resume: a run can have had at most %d sources in all",
                           HR_SOURCES_MAX);
        else
            sources->slots[sources->slot_count++] = i;
    }
    if (status != HR_OK)
        return status;
    /* The same sources in another order have other numbers, which is a change too. */
    if (known < sources->count || !hr_saved_has_change(saved, HR_CHANGE_SHARDS))
        saved->changes |= 1U << HR_CHANGE_SOURCES;
    /* A source whose shards were replaced or lost would otherwise pass for a new one, and start
     * over. */
    bool may_be_replaced =
        known < sources->count && known < hr_position_number(saved->head, "sources");
    unsigned unasked = saved->changes & ~allowed;
    if (!unasked && !may_be_replaced)
        return HR_OK;
    (void)refuse_data(saved, sources, error);
    if (may_be_replaced)
        hr_error_append(
            error,
            ". Shards can be added to a source if their names sort together. To put one "
            "source in another's place, add it at one resume and remove the other at the next");
    else if (unasked >> HR_CHANGE_SOURCES & 1)
        hr_changes_advise(allowed | (unasked & 1U << HR_CHANGE_SHARDS), HR_CHANGE_SOURCES, error);
    else
        hr_changes_advise(allowed, HR_CHANGE_SHARDS, error);
    return HR_MISMATCH;
}

static enum hr_status find_former_sets(const struct hr_saved *saved, struct hr_sources *sources,
                                       struct hr_error *error)
{
    const char *list = hr_position_word(saved->head, "grown");
    for (size_t left = hr_list_count(list, '/'); left > 0; left--) {
        uint64_t slot = hr_list_take(&list);
        uint64_t count = hr_list_take(&list);
        uint64_t digest = hr_list_take(&list);
        uint64_t until_epoch = hr_list_take(&list);
        uint64_t gap;
        if (slot >= saved->slot_count || sources->slots[slot] == HR_NO_SOURCE)
            continue;
        struct hr_source *source = &sources->items[sources->slots[slot]];
        if (until_epoch > hr_min(source->sets->until_epoch, INT64_MAX) ||
            !hr_source_finds_former_set(source, count, digest, &gap))
            return refuse_roster(error);
        if (!hr_source_add_former_set(source, count, gap, until_epoch))
            return hr_fail_no_memory(error);
    }
    return HR_OK;
}

enum hr_status hr_roster_match(struct hr_saved *saved, const struct hr_start_settings *settings,
                               struct hr_sources *sources, struct hr_error *error)
{
    size_t slots = hr_list_count(hr_position_word(saved->head, "roster"), '/');
    bool is_same = hr_position_number(saved->head, "data") == hr_digest_listing(sources);
    if (!is_same && slots == 0) {
        (void)refuse_data(saved, sources, error);
        if (settings->allowed_changes)
            hr_error_append(error,
                            ". To change its data, first resume it unchanged and save it again");
        return HR_MISMATCH;
    }
    if (slots > HR_SOURCES_MAX)
        return refuse_roster(error);
    saved->slot_count = (uint32_t)(slots ? slots : sources->count);
    for (size_t i = 0; i < sources->count; i++)
        saved->numbers[i] = HR_NO_SOURCE;
    enum hr_status status = is_same
                                ? keep_slots(saved, sources, error)
                                : change_slots(saved, settings->allowed_changes, sources, error);
    return status == HR_OK ? find_former_sets(saved, sources, error) : status;
}

enum hr_status hr_roster_check_shuffles(const struct hr_saved *saved,
                                        const struct hr_sources *sources, struct hr_error *error)
{
    if (!hr_saved_has_change(saved, HR_CHANGE_SOURCES) &&
        !hr_saved_has_change(saved, HR_CHANGE_SHARDS))
        return HR_OK;
    const char *list = hr_position_word(saved->head, "roster");
    for (uint32_t slot = 0; slot < saved->slot_count; slot++) {
        uint64_t shuffle = take_entry(&list).shuffle;
        uint32_t number = sources->slots[slot];
        if (number != HR_NO_SOURCE && shuffle != hr_digest_shuffle(&sources->items[number]))
            return hr_fail(
                error, HR_MISMATCH,
                "resume: the position belongs to another order; the source with \"%s\" had "
                "another shuffle, shuffle_buffer, file_parallelism, file_shift_ratio, where or "
                "subset",
                sources->items[number].shards.items->path);
    }
    return HR_OK;
}
