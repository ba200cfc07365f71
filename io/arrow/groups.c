#include "io/arrow/groups.h"

#include <inttypes.h>

/* What an estimate is cut to, so that a wrong length cannot overflow a sum of them. */
#define DECODED_BYTES_MAX ((uint64_t)1 << 40)

/*
 * Any row of an uncompressed batch can be reached, so a large one is cut into groups, which shuffle
 * and are read apart. Each has about so many bytes, in all and at least for each column.
 */
#define GROUP_BYTES (4 * HR_MIB)
#define GROUP_COLUMN_BYTES (64 * HR_KIB)

/* How many times its stored size a batch's largest buffer is, in parts of this. */
enum { RATIO_UNIT = 256 };

static struct hr_arrow_piece *pieces_of(const struct hr_arrow_groups *groups)
{
    return (struct hr_arrow_piece *)(groups->detail->data + sizeof(struct hr_arrow_group));
}

static size_t used_bytes(const struct hr_arrow_groups *groups)
{
    return sizeof(struct hr_arrow_group) + groups->piece_count * sizeof(struct hr_arrow_piece);
}

static enum hr_poll make_room(struct hr_arrow_groups *groups, size_t more_bytes)
{
    return hr_table_reserve(groups->call, &groups->detail, used_bytes(groups) + more_bytes,
                            groups->detail ? used_bytes(groups) : 0);
}

/* ---- Estimates ---- */

/* Each buffer starts with its decompressed size. Reading them all would take a read for each. */
static enum hr_poll sample_ratio(struct hr_arrow_groups *groups, const struct hr_arrow_batch *batch,
                                 uint64_t *ratio)
{
    struct hr_arrow_extent largest = {0};
    for (uint32_t i = 0; batch->is_compressed && i < batch->buffers.count; i++) {
        struct hr_arrow_extent extent = hr_arrow_extent_at(batch, i);
        if (extent.size > largest.size &&
            hr_add_saturating(extent.offset, extent.size) <= batch->body_bytes)
            largest = extent;
    }
    *ratio = RATIO_UNIT;
    if (largest.size < sizeof(uint64_t))
        return HR_POLL_DONE;
    struct hr_byte_range range = {batch->body_offset + largest.offset, .size = sizeof(uint64_t)};
    struct hr_bytes bytes;
    enum hr_poll step = hr_fetch_wait(&groups->fetch, groups->call, range, &bytes);
    if (step == HR_POLL_DONE && hr_load64(bytes.data) <= HR_ARROW_BUFFER_BYTES_MAX)
        *ratio = hr_load64(bytes.data) * RATIO_UNIT / largest.size;
    return step;
}

static uint64_t expand(uint64_t stored_bytes, uint64_t ratio)
{
    return hr_multiply_saturating(stored_bytes, ratio) / RATIO_UNIT;
}

static uint64_t item_bytes(const struct hr_arrow_groups *groups, const struct hr_arrow_array *leaf)
{
    switch (leaf->layout) {
    case HR_ARROW_DICTIONARY:
        for (uint32_t i = 0; i < groups->piece_count; i++) {
            if (pieces_of(groups)[i].dictionary_id == leaf->dictionary_id)
                return pieces_of(groups)[i].entry_bytes;
        }
        return leaf->width;
    case HR_ARROW_DECIMAL:
    case HR_ARROW_BINARY:
        return sizeof(uint64_t);
    default:
        return hr_max(leaf->width, 1);
    }
}

static uint64_t estimate_decoded_bytes(const struct hr_arrow_groups *groups,
                                       const struct hr_arrow_batch *batch, uint64_t ratio)
{
    uint64_t fixed_bytes = 0;
    uint64_t string_bytes = 0;
    uint64_t views = 0;
    uint64_t variadic_before = 0;
    for (uint32_t i = 0; i < groups->schema.leaf_count; i++) {
        const struct hr_arrow_array *leaf =
            (const struct hr_arrow_array *)groups->schema.leaves->data + i;
        uint64_t length = hr_arrow_node_at(batch, leaf->node).length;
        fixed_bytes = hr_add_saturating(fixed_bytes,
                                        hr_multiply_saturating(length, item_bytes(groups, leaf)));
        for (; views < leaf->views_before; views++)
            variadic_before += hr_arrow_variadic_count(batch, views);
        uint64_t count = leaf->layout == HR_ARROW_VIEW ? hr_arrow_variadic_count(batch, views)
                                                       : leaf->layout == HR_ARROW_BINARY;
        uint64_t first = leaf->buffer + variadic_before + HR_ARROW_STRINGS;
        for (uint64_t buffer = first; buffer < first + count; buffer++)
            string_bytes = hr_add_saturating(string_bytes, hr_arrow_extent_at(batch, buffer).size);
    }
    string_bytes = expand(hr_min(string_bytes, batch->body_bytes), ratio);
    return hr_min(hr_add_saturating(fixed_bytes, string_bytes), DECODED_BYTES_MAX);
}

/* ---- Batches ---- */

static enum hr_poll add_piece(struct hr_arrow_groups *groups,
                              const struct hr_arrow_message *message, uint64_t ratio)
{
    enum hr_poll step = make_room(groups, sizeof(struct hr_arrow_piece));
    if (step != HR_POLL_DONE)
        return step;
    struct hr_arrow_piece *pieces = pieces_of(groups);
    bool is_known = false;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < groups->piece_count; i++) {
        bool is_same = pieces[i].dictionary_id == message->dictionary_id;
        is_known |= is_same;
        if (!is_same || message->is_delta)
            pieces[kept++] = pieces[i];
    }
    if (message->is_delta && !is_known)
        return hr_table_damage(groups->call, "an Arrow delta has no dictionary to add to");
    const struct hr_arrow_batch *batch = &message->batch;
    uint64_t entry_bytes = expand(batch->body_bytes, ratio) / hr_max(batch->rows, 1);
    uint32_t metadata_bytes = (uint32_t)message->metadata.bytes.size;
    pieces[kept] =
        (struct hr_arrow_piece){message->dictionary_id, batch->body_offset - metadata_bytes,
                                metadata_bytes, (uint32_t)hr_min(entry_bytes, UINT32_MAX)};
    groups->piece_count = kept + 1;
    groups->dictionary_count += !is_known;
    if (groups->dictionary_count > HR_ARROW_DICTIONARIES_MAX)
        return hr_table_damage(groups->call, "it has more Arrow dictionaries than the limit of %d",
                               HR_ARROW_DICTIONARIES_MAX);
    if (groups->piece_count - groups->dictionary_count > HR_ARROW_DELTAS_MAX)
        return hr_table_damage(groups->call,
                               "its Arrow dictionaries have more deltas than the limit of %d; "
                               "write it with larger batches or whole dictionaries",
                               HR_ARROW_DELTAS_MAX);
    return HR_POLL_DONE;
}

static enum hr_poll check_counts(const struct hr_arrow_groups *groups,
                                 const struct hr_arrow_batch *batch)
{
    struct hr_arrow_counts counts = groups->schema.counts;
    uint64_t buffers =
        hr_add_saturating(counts.buffers, hr_arrow_variadic_total(batch, counts.views));
    if (batch->nodes.count != counts.nodes || batch->buffers.count != buffers)
        return hr_table_damage(groups->call,
                               "an Arrow batch has %" PRIu32 " arrays and %" PRIu32
                               " buffers, which does not fit the schema",
                               batch->nodes.count, batch->buffers.count);
    uint64_t length = counts.nodes ? hr_arrow_node_at(batch, 0).length : batch->rows;
    if (length != batch->rows)
        return hr_table_damage(groups->call,
                               "an Arrow batch declares %" PRIu64
                               " rows, but its first column has %" PRIu64,
                               batch->rows, length);
    return HR_POLL_DONE;
}

static uint64_t count_groups(const struct hr_arrow_groups *groups,
                             const struct hr_arrow_batch *batch)
{
    uint64_t group_bytes = hr_max(GROUP_BYTES, groups->schema.leaf_count * GROUP_COLUMN_BYTES);
    return batch->is_compressed ? 1
                                : hr_max(hr_min(batch->body_bytes / group_bytes, batch->rows), 1);
}

static enum hr_poll add_group(struct hr_arrow_groups *groups,
                              const struct hr_arrow_message *message, uint64_t ratio)
{
    const struct hr_arrow_batch *batch = &message->batch;
    struct hr_bytes metadata = message->metadata.bytes;
    enum hr_poll step = check_counts(groups, batch);
    if (step == HR_POLL_DONE)
        step = make_room(groups, metadata.size);
    if (step != HR_POLL_DONE)
        return step;
    uint8_t *detail = groups->detail->data;
    memcpy(detail + used_bytes(groups), metadata.data, metadata.size);
    uint64_t count = count_groups(groups, batch);
    struct hr_row_group group = {.stored_bytes = (metadata.size + batch->body_bytes) / count,
                                 .decoded_bytes =
                                     estimate_decoded_bytes(groups, batch, ratio) / count,
                                 .detail = {detail, used_bytes(groups) + metadata.size}};
    for (uint64_t i = 0, row = 0; step == HR_POLL_DONE && i < count; i++, row += group.rows) {
        *(struct hr_arrow_group *)detail = (struct hr_arrow_group){
            row, batch->body_offset, (uint32_t)metadata.size, groups->piece_count};
        group.rows = (batch->rows - row) / (count - i);
        step = hr_outline_add_group(groups->draft, &group);
    }
    return step;
}

enum hr_poll hr_arrow_groups_add(struct hr_arrow_groups *groups,
                                 const struct hr_arrow_message *message)
{
    uint64_t ratio;
    enum hr_poll step = sample_ratio(groups, &message->batch, &ratio);
    if (step != HR_POLL_DONE)
        return step;
    return (message->kind == HR_ARROW_RECORD_BATCH ? add_group : add_piece)(groups, message, ratio);
}

void hr_arrow_groups_close(struct hr_arrow_groups *groups)
{
    hr_buffer_release(groups->schema.leaves);
    hr_buffer_release(groups->detail);
    hr_fetch_clear(&groups->fetch);
}
