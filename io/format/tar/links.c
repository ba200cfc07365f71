#include "io/format/tar/links.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/tar.h"
#include "base/text.h"

#define ADVICE "pack the files again with tar --dereference --hard-dereference"

/* What following a shard's links may read and copy: so many bytes, and so many times its size. */
#define ALLOWANCE_BYTES (256 * HR_MIB)
#define ALLOWANCE_PASSES 16

enum { BLOCK_BYTES = HR_TAR_BLOCK_BYTES, KNOWN_SLOTS = HR_TAR_KNOWN_SLOTS, SLOTS_PER_KEY = 8 };

static void drop(struct hr_held_bytes *held)
{
    hr_buffer_release(held->buffer);
    *held = (struct hr_held_bytes){0};
}

static void end_search(struct hr_tar_links *links)
{
    hr_input_stop(&links->input);
    drop(&links->search.target);
    links->is_searching = false;
}

void hr_tar_links_clear(struct hr_tar_links *links)
{
    if (links->is_searching)
        end_search(links);
    drop(&links->record);
    links->spent_bytes = 0;
}

/* ---- Names ---- */

/* Go from the path in name along more parts. False if that leaves the archive or is too long. */
static bool walk_parts(char name[PATH_MAX], struct hr_bytes parts)
{
    size_t used = strlen(name);
    for (size_t at = 0, size; at < parts.size; at += size + 1) {
        const uint8_t *part = parts.data + at;
        const uint8_t *slash = memchr(part, '/', parts.size - at);
        size = slash ? (size_t)(slash - part) : parts.size - at;
        if (size == 2 && memcmp(part, "..", 2) == 0) {
            if (!used)
                return false;
            used = (size_t)((char *)memrchr(name, '/', used) - name);
        } else if (size > 1 || (size == 1 && *part != '.')) {
            if (used + size + 1 >= PATH_MAX)
                return false;
            name[used++] = '/';
            memcpy(name + used, part, size);
            used += size;
        }
        name[used] = '\0';
    }
    return true;
}

/* A hard link names a member, and a symbolic link a path from its own folder. */
static bool name_target(const struct hr_tar_member *link, char name[PATH_MAX])
{
    static const struct hr_bytes up = {(const uint8_t *)"..", 2};
    *name = '\0';
    if (link->kind == HR_TAR_SYMBOLIC_LINK &&
        (!link->target.size || *link->target.data == '/' || !walk_parts(name, link->name) ||
         !walk_parts(name, up)))
        return false;
    return walk_parts(name, link->target) && *name;
}

/* False if it has none that a link could lead to. */
static bool name_member(const struct hr_tar_member *member, char name[PATH_MAX])
{
    *name = '\0';
    return walk_parts(name, member->name);
}

/* ---- Known targets ---- */

/* The shard's address is added and not mixed in, so that collisions depend on the names alone. */
static uint64_t key_of(const struct hr_tar_links *links, const char *name)
{
    return hr_derive_bytes(0, name, strlen(name)) + hr_derive(0, (uintptr_t)links->input.shard);
}

/* The slot that has the key; or else an empty one, or the one to give up for it. */
static struct hr_known_target *slot_for(struct hr_tar_links *links, uint64_t key)
{
    struct hr_known_target *spare = &links->known[key % KNOWN_SLOTS];
    for (uint64_t i = 0; i < SLOTS_PER_KEY; i++) {
        struct hr_known_target *slot = &links->known[(key + i) % KNOWN_SLOTS];
        if (slot->key == key)
            return slot;
        spare = spare->key && !slot->key ? slot : spare;
    }
    return spare;
}

static void forget_namesake(struct hr_tar_links *links, uint64_t key, uint64_t offset)
{
    struct hr_known_target *known = slot_for(links, key);
    if (known->key == key && known->offset != offset)
        *known = (struct hr_known_target){0};
}

/* A search that went on past its match has checked all the known names on its way. */
static void learn(struct hr_tar_links *links)
{
    const struct hr_link_search *search = &links->search;
    struct hr_known_target *known = slot_for(links, search->key);
    if (!search->problem && !search->is_repeated && known->key != search->key)
        *known = (struct hr_known_target){search->key, search->match_offset, 0};
    for (size_t i = 0; !search->stops_at_match && i < KNOWN_SLOTS; i++)
        links->known[i].unique_until = hr_max(links->known[i].unique_until, search->end_offset);
}

/* Say which part of the shard the search must go through. */
static void bound_search(struct hr_tar_links *links, const struct hr_input *from)
{
    struct hr_link_search *search = &links->search;
    search->key = key_of(links, search->name);
    const struct hr_known_target *known = slot_for(links, search->key);
    bool is_known = known->key == search->key;
    search->stops_at_match =
        links->is_vouched || (is_known && known->unique_until >= search->limit_offset);
    /* Each search for a known name goes twice as far, so together they cost only a few passes. */
    search->end_offset = hr_multiply_saturating(search->limit_offset, is_known ? 2 : 1);
    if (!is_known || !search->stops_at_match || from->codec)
        return;
    search->start_offset = search->next_offset = known->offset;
    hr_input_seek(&links->input, NULL, 0, (struct hr_frame){known->offset, known->offset});
    links->input.goal_offset = known->offset + HR_PAGE_BYTES;
}

/* ---- Finding the target ---- */

/* As on unpacking, a hard link takes the last member of that name before it. */
static void note_match(struct hr_link_search *search, const struct hr_tar_member *member,
                       const uint8_t *data, struct hr_buffer *buffer)
{
    if (search->is_symbolic && search->has_match)
        search->problem = "which several members are named";
    else if (member->kind != HR_TAR_FILE || member->is_sparse)
        search->problem = "which is not a plain file";
    else
        search->problem = NULL;
    search->is_repeated = search->has_match;
    search->has_match = true;
    search->match_offset = search->next_offset;
    drop(&search->target);
    if (buffer)
        hr_buffer_retain(buffer);
    search->target = (struct hr_held_bytes){buffer, {data, member->data_bytes}};
}

static void start_search(struct hr_tar_links *links, const struct hr_input *from,
                         struct hr_bytes sample, size_t link_at, const struct hr_tar_member *link)
{
    struct hr_link_search *search = &links->search;
    bool is_symbolic = link->kind == HR_TAR_SYMBOLIC_LINK;
    *search = (struct hr_link_search){.limit_offset = is_symbolic ? UINT64_MAX : from->offset,
                                      .problem = is_symbolic ? "which is not in the archive"
                                                             : "which does not come before it",
                                      .is_symbolic = is_symbolic};
    links->is_searching = true;
    links->input.config = from->config;
    links->input.config.on_frame = NULL;
    hr_input_start(&links->input, from->shard);
    /* A size attribute would override the size in the header, once the link has become a file. */
    if (link->has_size_attribute)
        search->problem = "but states a size of its own";
    search->is_over = link->has_size_attribute || !name_target(link, search->name);
    if (search->is_over)
        return;
    /* A target in the link's own sample needs no reading. */
    struct hr_tar_member member;
    struct hr_bytes left = {sample.data, is_symbolic ? sample.size : link_at};
    for (struct hr_bytes data; hr_tar_next_member(&left, &member, &data);) {
        char name[PATH_MAX];
        if (name_member(&member, name) && strcmp(name, search->name) == 0)
            note_match(search, &member, data.data, NULL);
    }
    search->is_over = search->has_match;
    if (!search->is_over)
        bound_search(links, from);
}

static bool is_zero_block(const uint8_t *block)
{
    return !*block && memcmp(block, block + 1, BLOCK_BYTES - 1) == 0;
}

/* Damage past limit_offset spoils nothing: the search only goes there for the sake of later links.
 */
static void cut_short(struct hr_link_search *search, const char *problem)
{
    if (search->next_offset < search->limit_offset)
        search->problem = problem;
    search->end_offset = search->next_offset;
}

/* Go through the headers that have arrived. Returns how large a view it takes to go on, or 0. */
static uint64_t search_view(struct hr_tar_links *links, uint64_t size_limit)
{
    struct hr_link_search *search = &links->search;
    struct hr_input *input = &links->input;
    struct hr_view view = hr_input_view(input);
    view.ends &= !input->damaged;
    while (search->next_offset < search->end_offset &&
           !(search->stops_at_match && search->has_match)) {
        hr_view_advance(&view, hr_min(search->next_offset - view.offset, view.size));
        input->offset = view.offset;
        if (view.size < BLOCK_BYTES && view.ends && view.offset == search->next_offset) {
            search->end_offset = UINT64_MAX;
            return 0;
        }
        if (view.size < BLOCK_BYTES)
            return BLOCK_BYTES;
        if (is_zero_block(view.data)) {
            search->next_offset += BLOCK_BYTES;
            continue;
        }
        struct hr_tar_member member;
        enum hr_tar_found found = hr_tar_read((struct hr_bytes){view.data, view.size}, &member);
        if (found == HR_TAR_BROKEN) {
            cut_short(search, "which cannot be looked for past a broken header");
            return 0;
        }
        char name[PATH_MAX];
        bool is_named = found == HR_TAR_MEMBER && name_member(&member, name);
        bool matches = is_named && strcmp(name, search->name) == 0;
        /* A second member of that name past limit_offset is no target, but the name is unique no
         * further. */
        if (matches && search->next_offset >= search->limit_offset) {
            search->end_offset = search->next_offset;
            return 0;
        }
        if (is_named && !search->stops_at_match)
            forget_namesake(links, key_of(links, name), search->next_offset);
        /* The size alone will refuse a target above the limit, so it need not be held. */
        bool is_wanted = found == HR_TAR_SHORT || (matches && member.data_bytes <= size_limit);
        if (is_wanted && member.extent_bytes > view.size)
            return member.extent_bytes;
        if (matches)
            note_match(search, &member, view.data + member.data_offset, input->chunk.buffer);
        search->next_offset += member.extent_bytes;
    }
    return 0;
}

static enum hr_poll search_on(struct hr_tar_links *links, uint64_t size_limit,
                              struct hr_reader *reader, enum hr_need need, struct hr_error *error)
{
    struct hr_link_search *search = &links->search;
    struct hr_input *input = &links->input;
    uint64_t wanted_bytes = search_view(links, size_limit);
    if (wanted_bytes && hr_input_view(input).ends) {
        cut_short(search, "which cannot be looked for in a shard that is cut short or damaged");
        wanted_bytes = 0;
    }
    if (!wanted_bytes) {
        search->is_over = true;
        links->spent_bytes += search->next_offset - search->start_offset;
        learn(links);
        return HR_POLL_MOVED;
    }
    enum hr_poll step = hr_input_extend(input, reader, need, wanted_bytes);
    if (step == HR_POLL_FAILED)
        hr_error_copy(error, &input->error);
    return step;
}

/* ---- Making the record ---- */

/* False if the sample has no link. */
static bool find_link(struct hr_bytes sample, struct hr_tar_member *link, size_t *at)
{
    struct hr_bytes left = sample;
    for (struct hr_bytes data; hr_tar_next_member(&left, link, &data);) {
        *at = sample.size - left.size - link->extent_bytes;
        if (link->key.size && link->kind != HR_TAR_FILE)
            return true;
    }
    return false;
}

static void say_link(const struct hr_tar_member *link, enum hr_status status, const char *problem,
                     struct hr_error *error)
{
    char name[256];
    char target[256];
    hr_escape(name, sizeof name, link->name.data, link->name.size);
    hr_escape(target, sizeof target, link->target.data, link->target.size);
    hr_error_set(error, status, "\"%s\" is a link to \"%s\", %s", name, target, problem);
}

/* Replace the link, whose headers end at that offset in the sample, with a file. */
static enum hr_status replace(struct hr_tar_links *links, struct hr_bytes sample, size_t at,
                              enum hr_need need)
{
    struct hr_bytes target = links->search.target.bytes;
    size_t padded_bytes = hr_round_up(target.size, BLOCK_BYTES);
    size_t size = sample.size + padded_bytes;
    struct hr_buffer *buffer;
    enum hr_status status = hr_memory_take(links->input.config.memory, HR_POOL_READ,
                                           size + HR_RECORD_SLACK_BYTES, need, &buffer);
    if (status != HR_OK)
        return status;
    uint8_t *data = mempcpy(buffer->data, sample.data, at);
    hr_tar_make_file(data - BLOCK_BYTES, target.size);
    memset(mempcpy(data, target.data, target.size), 0, padded_bytes - target.size);
    memset(mempcpy(data + padded_bytes, sample.data + at, sample.size - at), 0,
           HR_RECORD_SLACK_BYTES);
    drop(&links->record);
    links->record = (struct hr_held_bytes){buffer, {buffer->data, size}};
    links->spent_bytes += size;
    return HR_OK;
}

enum hr_poll hr_tar_links_follow(struct hr_tar_links *links, struct hr_scan *scan,
                                 struct hr_bytes sample, struct hr_error *error)
{
    const struct hr_input *from = &scan->input;
    uint64_t size_limit = scan->record_size_limit;
    links->is_vouched = scan->has_sought && !scan->framing.has_tangled_links;
    if (links->sample_offset != from->offset)
        drop(&links->record);
    links->sample_offset = from->offset;
    if (links->record.buffer)
        sample = links->record.bytes;
    struct hr_tar_member link;
    size_t link_at;
    if (!find_link(sample, &link, &link_at))
        return HR_POLL_DONE;
    struct hr_link_search *search = &links->search;
    if (!links->is_searching) {
        if (links->spent_bytes > ALLOWANCE_BYTES + ALLOWANCE_PASSES * from->shard->size_bytes) {
            hr_error_set(error, HR_LIMIT,
                         "it has too many links to follow, since each can cost a pass "
                         "over the archive; " ADVICE);
            return hr_input_fail(from, error);
        }
        /* Whether a shard exceeds its allowance must not depend on what was read before it. */
        if (!links->is_vouched && !links->spent_bytes)
            memset(links->known, 0, sizeof links->known);
        start_search(links, from, sample, link_at, &link);
    }
    if (!search->is_over)
        return search_on(links, size_limit, scan->reader, scan->need, error);
    if (hr_input_busy(&links->input))
        return HR_POLL_WAITING;

    enum hr_poll result = HR_POLL_MOVED;
    scan->framing.has_tangled_links |= search->problem || search->is_repeated;
    if (search->problem) {
        say_link(&link, HR_DAMAGED, search->problem, error);
        hr_error_append(error, "; " ADVICE);
        result = HR_POLL_DAMAGE;
    } else if (sample.size + hr_round_up(search->target.bytes.size, BLOCK_BYTES) > size_limit) {
        say_link(&link, HR_LIMIT,
                 "which makes the sample longer than record_size_limit; raise that option", error);
        result = HR_POLL_DAMAGE;
    } else {
        enum hr_status status = replace(links, sample, link_at + link.extent_bytes, scan->need);
        if (status != HR_OK)
            return hr_input_lack_memory(from, status, error);
    }
    end_search(links);
    return result;
}
