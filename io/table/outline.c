/*
 * An outline's bytes are its head, its schema, an entry for each group, and the groups' details.
 * Each part that is read by itself has a digest of its own.
 */
#include "io/table/outline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/random.h"
#include "io/index/writer.h"
#include "io/table/catalog.h"
#include "io/table/table_format.h"

/* Raise it when these structs, or any format's details, change. */
#define OUTLINE_REVISION 2

enum { ALIGNMENT = 8 };

/* Its detail, name, reason for being unreadable, format and nodes follow it, each padded. */
struct stored_column {
    uint32_t detail_bytes, name_bytes, reason_bytes;
    uint8_t type, declared, depth, is_field;
    uint32_t format_bytes;
    uint16_t node_count, is_text;
};

struct entry {
    uint64_t first_row, rows;
    uint64_t stored_bytes, decoded_bytes;
    uint64_t detail_offset, detail_bytes;
    uint64_t digest; /* Of the members above, and of the detail. */
};

struct hr_outline_draft {
    const struct hr_table_call *call;
    struct hr_outline_head head;
    struct hr_byte_list schema, entries, details;
};

static uint64_t digest_head(const struct hr_outline_head *head, uint64_t stamp)
{
    return hr_derive_bytes(hr_derive(stamp, OUTLINE_REVISION), head,
                           offsetof(struct hr_outline_head, digest));
}

static uint64_t digest_entry(const struct entry *entry, const uint8_t *detail)
{
    return hr_derive_bytes(hr_derive_bytes(0, entry, offsetof(struct entry, digest)), detail,
                           entry->detail_bytes);
}

/* ---- Making one ---- */

static enum hr_poll append(const struct hr_outline_draft *draft, struct hr_byte_list *list,
                           const void *bytes, size_t size)
{
    size_t padded = hr_round_up(size, ALIGNMENT);
    enum hr_poll step =
        hr_table_reserve(draft->call, &list->buffer, list->size + padded, list->size);
    if (step == HR_POLL_DONE && size) {
        memset(mempcpy(list->buffer->data + list->size, bytes, size), 0, padded - size);
        list->size += padded;
    }
    return step;
}

enum hr_poll hr_outline_add_column(struct hr_outline_draft *draft,
                                   const struct hr_table_column *column, struct hr_bytes detail)
{
    if (draft->head.column_count++ == HR_TABLE_COLUMNS_MAX)
        return hr_table_damage(draft->call, "it has more than the %d columns that a table may have",
                               HR_TABLE_COLUMNS_MAX);
    size_t reason_bytes = column->unreadable ? strlen(column->unreadable) + 1 : 0;
    size_t format_bytes = column->format ? strlen(column->format) + 1 : 0;
    struct stored_column stored = {(uint32_t)detail.size,
                                   (uint32_t)column->name.size,
                                   (uint32_t)reason_bytes,
                                   column->type,
                                   column->declared,
                                   column->depth,
                                   column->is_field,
                                   (uint32_t)format_bytes,
                                   (uint16_t)column->node_count,
                                   column->is_text};
    const struct hr_bytes parts[] = {
        {(const uint8_t *)&stored, sizeof stored},
        detail,
        column->name,
        {(const uint8_t *)column->unreadable, reason_bytes},
        {(const uint8_t *)column->format, format_bytes},
        {(const uint8_t *)column->nodes, column->node_count * sizeof *column->nodes}};
    enum hr_poll step = HR_POLL_DONE;
    for (size_t i = 0; step == HR_POLL_DONE && i < HR_COUNT_OF(parts); i++)
        step = append(draft, &draft->schema, parts[i].data, parts[i].size);
    return step;
}

enum hr_poll hr_outline_add_group(struct hr_outline_draft *draft, const struct hr_row_group *group)
{
    struct hr_outline_head *head = &draft->head;
    if (group->rows == 0)
        return HR_POLL_DONE;
    if (group->rows > HR_TABLE_ROWS_MAX - head->rows)
        return hr_table_damage(draft->call,
                               "it declares more than the %" PRIu64 " rows that a shard may have",
                               HR_TABLE_ROWS_MAX);
    size_t detail_offset = draft->details.size;
    enum hr_poll step = append(draft, &draft->details, group->detail.data, group->detail.size);
    if (step != HR_POLL_DONE)
        return step;
    struct entry entry = {head->rows,           group->rows,   group->stored_bytes,
                          group->decoded_bytes, detail_offset, .detail_bytes = group->detail.size};
    entry.digest = digest_entry(&entry, draft->details.buffer->data + detail_offset);
    step = append(draft, &draft->entries, &entry, sizeof entry);
    if (step == HR_POLL_DONE) {
        head->group_count++;
        head->rows += group->rows;
        head->decoded_bytes = hr_add_saturating(head->decoded_bytes, group->decoded_bytes);
        head->group_bytes_max = hr_max(head->group_bytes_max, group->decoded_bytes);
    }
    return step;
}

static enum hr_poll join_parts(struct hr_outline *outline, struct hr_outline_draft *draft)
{
    const struct hr_byte_list *parts[] = {&draft->schema, &draft->entries, &draft->details};
    struct hr_outline_head *head = &draft->head;
    head->schema_bytes = draft->schema.size;
    head->total_bytes =
        sizeof *head + draft->schema.size + draft->entries.size + draft->details.size;
    enum hr_poll step = hr_table_reserve(draft->call, &outline->image, head->total_bytes, 0);
    if (step != HR_POLL_DONE)
        return step;
    uint8_t *out = outline->image->data + sizeof *head;
    for (size_t i = 0; i < HR_COUNT_OF(parts); i++)
        out = parts[i]->size ? mempcpy(out, parts[i]->buffer->data, parts[i]->size) : out;
    head->schema_digest =
        hr_derive_bytes(0, outline->image->data + sizeof *head, head->schema_bytes);
    outline->head = *head;
    outline->is_open = true;
    return HR_POLL_DONE;
}

enum hr_poll hr_outline_make(struct hr_outline *outline, const struct hr_format *format,
                             const struct hr_table_call *call)
{
    struct hr_outline_draft draft = {.call = call};
    /* An empty file has no records, in any format. */
    enum hr_poll step =
        call->shard->size_bytes ? format->table->outline(call, &draft) : HR_POLL_DONE;
    draft.head.is_damaged = step == HR_POLL_DAMAGE;
    if (draft.head.group_count == 0)
        draft.schema.size = draft.head.column_count = 0;
    if (step == HR_POLL_DONE || step == HR_POLL_DAMAGE)
        step = join_parts(outline, &draft);
    hr_buffer_release(draft.schema.buffer);
    hr_buffer_release(draft.entries.buffer);
    hr_buffer_release(draft.details.buffer);
    return step;
}

/* ---- The index file ---- */

static enum hr_status write_file(const struct hr_outline *outline, const struct hr_index *index,
                                 size_t shard, struct hr_index_summary *summary,
                                 struct hr_error *error)
{
    struct hr_outline_head head = outline->head;
    head.digest = digest_head(&head, hr_index_stamp(index, shard));
    memcpy(outline->image->data, &head, sizeof head);
    *summary = (struct hr_index_summary){.places = head.rows + head.is_damaged,
                                         .first_damage = head.is_damaged ? head.rows : HR_NO_DAMAGE,
                                         .decoded_bytes = head.decoded_bytes,
                                         .frame_bytes_max = head.group_bytes_max,
                                         .seekable = true};
    hr_index_summary_set_kind(summary, &(struct hr_shard_kind){.format = index->scan.usual});
    struct hr_atomic_file *file;
    enum hr_status status = hr_index_create_file(index, shard, &file, error);
    if (status == HR_OK)
        status = hr_atomic_file_write(file, outline->image->data, head.total_bytes, error);
    if (status == HR_OK)
        status = hr_index_file_seal(file, hr_index_stamp(index, shard), summary, 1, error);
    hr_atomic_file_close(file);
    if (status != HR_OK && status != HR_NO_MEMORY)
        hr_error_append(error, "; set index_dir to a folder that you can write to");
    return status;
}

enum hr_status hr_outline_store(const struct hr_index *index, size_t shard,
                                struct hr_reader *storage, struct hr_index_summary *summary,
                                struct hr_error *error)
{
    struct hr_error cause;
    struct hr_block_decoder decoder = {.memory = index->scan.memory};
    struct hr_table_call call = {&index->shards->items[shard],
                                 storage,
                                 index->scan.memory,
                                 HR_NEED_NOW,
                                 .decoder = &decoder,
                                 .error = &cause,
                                 .catalog = index->scan.catalog};
    struct hr_outline outline = {0};
    enum hr_poll step = hr_outline_make(&outline, index->scan.usual, &call);
    hr_block_decoder_stop(&decoder);
    if (step != HR_POLL_DONE) {
        (void)hr_table_explain(step, &call);
        return hr_error_copy(error, &cause);
    }
    enum hr_status status = write_file(&outline, index, shard, summary, error);
    hr_outline_close(&outline);
    return status;
}

bool hr_outline_open(struct hr_outline *outline, const struct hr_index *index, size_t shard)
{
    char path[PATH_MAX];
    hr_index_path(index, shard, path);
    outline->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    outline->is_open = outline->descriptor >= 0;
    struct hr_outline_head *head = &outline->head;
    if (outline->is_open && hr_index_file_read(outline->descriptor, head, sizeof *head, 0) &&
        head->digest == digest_head(head, hr_index_stamp(index, shard)))
        return true;
    hr_outline_close(outline);
    return false;
}

void hr_outline_close(struct hr_outline *outline)
{
    if (outline->is_open && !outline->image)
        close(outline->descriptor);
    hr_buffer_release(outline->image);
    *outline = (struct hr_outline){0};
}

/* ---- Reading its parts ---- */

static bool lies_in(const struct hr_outline *outline, uint64_t offset, uint64_t size)
{
    return hr_add_saturating(offset, size) <= outline->head.total_bytes;
}

static bool read_part(const struct hr_outline *outline, const struct hr_table_call *call,
                      uint64_t offset, void *out, size_t size)
{
    if (outline->image) {
        memcpy(out, outline->image->data + offset, size);
        return true;
    }
    errno = 0; /* It stays so if the file is too short. */
    if (hr_index_file_read(outline->descriptor, out, size, offset))
        return true;
    if (call->index_failure)
        *call->index_failure = errno;
    return false;
}

static enum hr_poll load_part(const struct hr_outline *outline, const struct hr_table_call *call,
                              struct hr_byte_range part, struct hr_buffer **buffer)
{
    if (!lies_in(outline, part.offset, part.size))
        return HR_POLL_DAMAGE;
    enum hr_poll step = hr_table_reserve(call, buffer, part.size, 0);
    return step != HR_POLL_DONE || read_part(outline, call, part.offset, (*buffer)->data, part.size)
               ? step
               : HR_POLL_DAMAGE;
}

enum hr_poll hr_outline_load_schema(const struct hr_outline *outline,
                                    const struct hr_table_call *call, struct hr_buffer **buffer)
{
    const struct hr_outline_head *head = &outline->head;
    enum hr_poll step = load_part(
        outline, call, (struct hr_byte_range){sizeof *head, .size = head->schema_bytes}, buffer);
    return step != HR_POLL_DONE ||
                   hr_derive_bytes(0, (*buffer)->data, head->schema_bytes) == head->schema_digest
               ? step
               : HR_POLL_DAMAGE;
}

static uint64_t entry_offset(const struct hr_outline *outline, uint64_t group)
{
    return sizeof outline->head + outline->head.schema_bytes + group * sizeof(struct entry);
}

static bool holds(const struct entry *entry, uint64_t row)
{
    return row >= entry->first_row && row - entry->first_row < entry->rows;
}

/* Most groups are of one size, so the first guess is mostly right. */
static bool find_entry(const struct hr_outline *outline, const struct hr_table_call *call,
                       uint64_t row, struct entry *entry)
{
    uint64_t low = 0;
    uint64_t high = outline->head.group_count;
    uint64_t guess = (uint64_t)((__uint128_t)row * high / outline->head.rows);
    for (; low < high; guess = low + (high - low) / 2) {
        if (!read_part(outline, call, entry_offset(outline, guess), entry, sizeof *entry))
            return false;
        if (holds(entry, row))
            return true;
        if (row < entry->first_row)
            high = guess;
        else
            low = guess + 1;
    }
    return false;
}

enum hr_poll hr_outline_load_group(const struct hr_outline *outline,
                                   const struct hr_table_call *call, uint64_t row,
                                   struct hr_buffer **buffer, uint64_t *first_row,
                                   struct hr_row_group *group)
{
    struct entry entry;
    if (!find_entry(outline, call, row, &entry))
        return HR_POLL_DAMAGE;
    uint64_t offset =
        hr_add_saturating(entry_offset(outline, outline->head.group_count), entry.detail_offset);
    enum hr_poll step = load_part(
        outline, call, (struct hr_byte_range){offset, .size = entry.detail_bytes}, buffer);
    if (step != HR_POLL_DONE)
        return step;
    if (entry.digest != digest_entry(&entry, (*buffer)->data))
        return HR_POLL_DAMAGE;
    *first_row = entry.first_row;
    *group = (struct hr_row_group){
        entry.rows, entry.stored_bytes, entry.decoded_bytes, {(*buffer)->data, entry.detail_bytes}};
    return HR_POLL_DONE;
}

static struct hr_bytes take_padded(const uint8_t **next, size_t size)
{
    struct hr_bytes taken = {*next, size};
    *next += hr_round_up(size, ALIGNMENT);
    return taken;
}

void hr_outline_next_column(const uint8_t **schema, struct hr_table_column *column,
                            struct hr_bytes *detail)
{
    const struct stored_column *stored = (const void *)take_padded(schema, sizeof *stored).data;
    *detail = take_padded(schema, stored->detail_bytes);
    struct hr_bytes name = take_padded(schema, stored->name_bytes);
    struct hr_bytes reason = take_padded(schema, stored->reason_bytes);
    struct hr_bytes format = take_padded(schema, stored->format_bytes);
    struct hr_bytes nodes = take_padded(schema, stored->node_count * sizeof *column->nodes);
    *column = (struct hr_table_column){.name = name,
                                       .unreadable = reason.size ? (const char *)reason.data : NULL,
                                       .type = stored->type,
                                       .declared = stored->declared,
                                       .depth = stored->depth,
                                       .is_field = stored->is_field,
                                       .is_text = stored->is_text,
                                       .format = format.size ? (const char *)format.data : NULL,
                                       .nodes = (const struct hr_table_node *)nodes.data,
                                       .node_count = stored->node_count};
}
