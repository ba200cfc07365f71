/*
 * The shard reader for a tree of files. Each file becomes a row with the columns bytes, label and
 * path. The files of as many records as are asked for are opened and read at once.
 */
#include <errno.h>
#include <sys/stat.h>

#include "base/error.h"
#include "io/read/descriptors.h"
#include "io/shard_reader_kind.h"
#include "io/table/catalog.h"
#include "io/table/row_writer.h"

enum { SLOTS = 32 };
enum { COLUMN_BYTES, COLUMN_PATH, COLUMN_LABEL, COLUMN_COUNT };

#define NAME(text)                                                                                 \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static const struct hr_table_column columns[COLUMN_COUNT] = {
    {NAME("bytes"), .type = HR_BYTES, .declared = HR_BYTES},
    {NAME("path"), .type = HR_BYTES, .declared = HR_BYTES, .is_text = true},
    {NAME("label"), .type = HR_INT64, .declared = HR_INT64},
};

/* One file on its way. */
struct slot {
    size_t shard;
    uint64_t place;
    struct hr_shard file;
    struct hr_read read;
};

struct folder_reader {
    struct hr_shard_reader base;
    struct hr_shard_reader_config config;
    struct hr_row_writer writer;
    bool wants_bytes;
    bool is_short_of_memory; /* Then it reads nothing ahead, until it has given a record. */

    const struct hr_shard *shard; /* That of the layout; NULL before the first record. */
    const struct hr_table_layout *layout;

    struct slot slots[SLOTS]; /* A ring, in the order in which the records are expected. */
    unsigned first;
    unsigned count;
    char paths[]; /* One for each slot. */
};

static bool reads(const struct hr_format *format)
{
    return format == &hr_format_folder;
}

/* ---- The index ---- */

static enum hr_status count_files(const struct hr_index *index, size_t shard,
                                  struct hr_index_tools *tools, struct hr_index_summary *summary,
                                  struct hr_error *error)
{
    (void)tools;
    const struct hr_shard *root = &index->shards->items[shard];
    *summary = (struct hr_index_summary){.places = root->tree->file_count,
                                         .first_damage = HR_NO_DAMAGE,
                                         .decoded_bytes = root->size_bytes,
                                         .seekable = true};
    hr_index_summary_set_kind(summary, &(struct hr_shard_kind){.format = &hr_format_folder});
    struct hr_atomic_file *file;
    enum hr_status status = hr_index_create_file(index, shard, &file, error);
    if (status == HR_OK)
        status = hr_index_file_seal(file, hr_index_stamp(index, shard), summary, 1, error);
    hr_atomic_file_close(file);
    return status;
}

static uint64_t entry_cost_bytes(const struct hr_index *index, size_t shard)
{
    (void)index, (void)shard;
    return 0;
}

/* ---- Slots ---- */

static struct slot *slot_at(struct folder_reader *self, unsigned index)
{
    return &self->slots[(self->first + index) % SLOTS];
}

static bool busy(const struct hr_shard_reader *reader)
{
    const struct folder_reader *self = (const struct folder_reader *)reader;
    for (unsigned i = 0; i < self->count; i++) {
        if (!self->slots[(self->first + i) % SLOTS].read.done)
            return true;
    }
    return false;
}

/* Keep only so many. The reads of the others must be done. */
static void drop_slots(struct folder_reader *self, unsigned kept)
{
    while (self->count > kept)
        hr_buffer_release(slot_at(self, --self->count)->read.buffer);
}

static void start_read(const struct folder_reader *self, struct slot *slot,
                       struct hr_reader *storage)
{
    slot->read.size = self->config.scan->record_size_limit;
    hr_reader_submit_whole(storage, &slot->read, self->config.scan->memory);
}

static void add_slot(struct folder_reader *self, size_t shard, uint64_t place,
                     struct hr_reader *storage)
{
    struct slot *slot = slot_at(self, self->count++);
    const struct hr_shard *root = &self->config.shards->items[shard];
    slot->shard = shard;
    slot->place = place;
    slot->file.parent = root;
    hr_tree_path(root->tree, root->path, place, slot->file.path);
    slot->read = (struct hr_read){.shard = &slot->file};
    start_read(self, slot, storage);
}

/* Start on the files of the next records, from the rest of this range on into later ones. */
static void fill_slots(struct folder_reader *self, const struct hr_ranges *ranges,
                       const struct hr_shard_read *read)
{
    uint64_t wanted = self->is_short_of_memory ? 1 : hr_min(read->capacity, SLOTS);
    /* Files are started in bunches, each of which takes one system call. */
    if (self->count > wanted / 2)
        return;
    struct hr_range range = ranges->rest;
    uint64_t passed = 0;
    for (unsigned skipped = 0; self->count < wanted; skipped++) {
        uint64_t files = self->config.shards->items[range.shard].tree->file_count;
        uint64_t count = hr_min(range.count, files - hr_min(files, range.first));
        while (self->count < hr_min(wanted, passed + count))
            add_slot(self, range.shard, range.first + self->count - passed, read->storage);
        passed += count;
        if (self->count == wanted || !ranges->peek(ranges, skipped, &range))
            return;
    }
}

/* What was read ahead gives way first. */
static enum hr_scan_result lack_room(struct folder_reader *self, bool *may_retry)
{
    self->is_short_of_memory = true;
    if (busy(&self->base))
        return HR_SCAN_WAITING;
    *may_retry = self->count > 1;
    drop_slots(self, 1);
    return HR_SCAN_NO_ROOM;
}

/* A file that cannot be a record is damage. One that has gone, or a failing disk, ends the run. */
static enum hr_scan_result explain(const struct folder_reader *self, const struct hr_read *failed,
                                   struct hr_run *run, struct hr_error *error)
{
    const char *path = failed->shard->path;
    struct stat link;
    errno = failed->failure;
    if (failed->failure == HR_FILE_TOO_LARGE) {
        run->oversized = true;
        hr_error_set(error, HR_LIMIT,
                     "the file has %s, but record_size_limit is %s; raise that option",
                     hr_format_size(failed->size).text,
                     hr_format_size(self->config.scan->record_size_limit).text);
    } else if (failed->failure == HR_FILE_IRREGULAR) {
        hr_error_set(error, HR_DAMAGED, "this is no regular file");
    } else if (failed->failure == EACCES || failed->failure == ELOOP) {
        hr_error_set(error, HR_DAMAGED, "cannot open: %m");
    } else if (failed->failure == ENOENT && lstat(path, &link) == 0) {
        hr_error_set(error, HR_DAMAGED, "this link leads nowhere");
    } else if (failed->failure == ENOENT) {
        hr_error_set(error, HR_NOT_FOUND,
                     "the file has gone since it was listed; a tree must stay as it is during a "
                     "run");
        hr_error_locate(error, path, -1, -1);
        return HR_SCAN_FAILED;
    } else {
        (void)hr_read_explain(failed, error);
        return HR_SCAN_FAILED;
    }
    hr_error_locate(error, path, -1, -1);
    return HR_SCAN_DAMAGE;
}

/* HR_SCAN_RECORDS means that the first slot has the next record's file. */
static enum hr_scan_result fetch(struct folder_reader *self, const struct hr_ranges *ranges,
                                 struct hr_shard_read *read, struct hr_error *error)
{
    struct slot *slot = slot_at(self, 0);
    if (self->count && (slot->shard != ranges->rest.shard || slot->place != ranges->rest.first)) {
        if (busy(&self->base))
            return HR_SCAN_WAITING;
        drop_slots(self, 0);
    }
    fill_slots(self, ranges, read);
    if (!slot->read.done)
        return HR_SCAN_WAITING;
    if (slot->read.failure != HR_FILE_NO_ROOM)
        return slot->read.failure ? explain(self, &slot->read, &read->run, error) : HR_SCAN_RECORDS;
    /* A reader takes memory only as for work ahead of need. */
    enum hr_status status = hr_memory_take(self->config.scan->memory, HR_POOL_READ, slot->read.size,
                                           read->need, &slot->read.buffer);
    if (status == HR_LIMIT)
        return HR_SCAN_NO_ROOM;
    if (status != HR_OK) {
        hr_memory_explain_refusal(self->config.scan->memory, HR_POOL_READ, slot->read.size, error);
        return HR_SCAN_FAILED;
    }
    start_read(self, slot, read->storage);
    return HR_SCAN_WAITING;
}

/* ---- Rows ---- */

static enum hr_scan_result write_row(struct folder_reader *self, uint64_t place,
                                     struct hr_shard_read *read, struct hr_error *error)
{
    const struct hr_file_tree *tree = self->shard->tree;
    const struct hr_read *file = &slot_at(self, 0)->read;
    char path[PATH_MAX];
    const char *below = hr_tree_path(tree, self->shard->path, place, path);
    struct hr_bytes name = {(const uint8_t *)below, strlen(below)};
    struct hr_bytes bytes = {file->size ? file->data : name.data, file->size};
    int64_t label = hr_tree_folder_of(tree, place)->label;
    const void *items[COLUMN_COUNT] = {&bytes, &name, &label};
    struct hr_vector vectors[COLUMN_COUNT];
    for (uint32_t i = 0; i < self->layout->read_count; i++)
        vectors[i] = (struct hr_vector){.count = 1, .items = items[self->layout->read[i]]};
    struct hr_row_task task = {self->layout, vectors, 0, 1, read->need, read->records};
    enum hr_poll step = hr_row_writer_write(&self->writer, &task, &read->run, error);
    if (step == HR_POLL_DONE || step == HR_POLL_NO_ROOM)
        return step == HR_POLL_DONE ? HR_SCAN_RECORDS : HR_SCAN_NO_ROOM;
    hr_error_locate(error, path, -1, -1);
    read->run.oversized = step == HR_POLL_DAMAGE;
    return step == HR_POLL_DAMAGE ? HR_SCAN_DAMAGE : HR_SCAN_FAILED;
}

static bool enter_tree(struct folder_reader *self, const struct hr_shard *shard)
{
    if (self->shard != shard)
        self->layout = hr_catalog_layout(self->config.scan->catalog, columns,
                                         shard->tree->class_count ? COLUMN_COUNT : COLUMN_LABEL);
    self->shard = self->layout ? shard : NULL;
    return self->layout;
}

static enum hr_scan_result make_record(struct folder_reader *self, const struct hr_ranges *ranges,
                                       struct hr_shard_read *read, struct hr_error *error)
{
    enum hr_scan_result result;
    bool may_retry;
    do {
        may_retry = false;
        result = self->wants_bytes ? fetch(self, ranges, read, error) : HR_SCAN_RECORDS;
        if (result == HR_SCAN_RECORDS)
            result = write_row(self, ranges->rest.first, read, error);
        if (result == HR_SCAN_NO_ROOM)
            result = lack_room(self, &may_retry);
    } while (may_retry);
    return result;
}

static enum hr_scan_result read_files(struct hr_shard_reader *reader, struct hr_ranges *ranges,
                                      struct hr_shard_read *read, struct hr_error *error)
{
    struct folder_reader *self = (struct folder_reader *)reader;
    struct hr_range *rest = &ranges->rest;
    if (!rest->count && !ranges->take(ranges))
        return HR_SCAN_END;
    if (!enter_tree(self, &self->config.shards->items[rest->shard])) {
        (void)hr_fail_no_memory(error);
        return HR_SCAN_FAILED;
    }
    read->shard = rest->shard;
    read->run.first_place = rest->first;
    if (rest->first >= self->shard->tree->file_count)
        rest->count = 0;
    if (!read->capacity || !rest->count)
        return HR_SCAN_RECORDS;
    enum hr_scan_result result = make_record(self, ranges, read, error);
    if (result == HR_SCAN_DAMAGE && self->config.damage_is_fatal)
        return HR_SCAN_FAILED;
    if (result != HR_SCAN_RECORDS && result != HR_SCAN_DAMAGE)
        return result;
    read->run.count = 1;
    rest->first++;
    rest->count--;
    self->is_short_of_memory = false;
    if (self->wants_bytes) {
        hr_buffer_release(slot_at(self, 0)->read.buffer);
        self->first++;
        self->count--;
    }
    return result;
}

/* ---- The reader ---- */

static size_t path_bytes(const struct hr_shards *shards)
{
    size_t most = 0;
    for (const struct hr_shard *root = shards->items; root < shards->items + shards->count; root++)
        most = hr_max(most, strlen(root->path) + 1 + root->tree->path_bytes_max);
    return most;
}

static size_t state_bytes(const struct hr_shard_reader_config *config)
{
    return sizeof(struct folder_reader) + SLOTS * path_bytes(config->shards);
}

static void open_reader(struct hr_shard_reader *reader, const struct hr_shard_reader_config *config)
{
    struct folder_reader *self = (struct folder_reader *)reader;
    self->config = *config;
    self->writer.config = config->scan;
    self->wants_bytes = hr_catalog_wants(config->scan->catalog, columns[COLUMN_BYTES].name);
    size_t size = path_bytes(config->shards);
    for (size_t i = 0; i < SLOTS; i++)
        self->slots[i].file =
            (struct hr_shard){.path = self->paths + i * size, .storage = &hr_local_files};
}

static bool is_checking(const struct hr_shard_reader *reader)
{
    (void)reader;
    return false;
}

static struct hr_shard_facts facts(const struct hr_shard_reader *reader)
{
    const struct hr_shard *shard = ((const struct folder_reader *)reader)->shard;
    struct hr_shard_facts known = {.kind.format = &hr_format_folder, .compression = "none"};
    if (shard) {
        known.decoded_bytes = shard->size_bytes;
        known.row_bytes = hr_max(shard->size_bytes / shard->tree->file_count, 1);
    }
    return known;
}

static void forget(struct hr_shard_reader *reader)
{
    struct folder_reader *self = (struct folder_reader *)reader;
    drop_slots(self, 0);
    hr_row_writer_stop(&self->writer);
}

/* It has no cut_blocks(), since a tree is shuffled file by file. */
const struct hr_shard_reader_kind hr_shard_reader_folder = {
    .reads = reads,
    .count = count_files,
    .entry_cost_bytes = entry_cost_bytes,
    .state_bytes = state_bytes,
    .open = open_reader,
    .read = read_files,
    .is_checking = is_checking,
    .facts = facts,
    .busy = busy,
    .forget = forget,
    .close = forget,
};
