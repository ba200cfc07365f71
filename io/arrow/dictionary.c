#include "io/arrow/dictionary.h"

#include "base/error.h"
#include "base/text.h"

/* All of a dictionary is needed, however few rows are. */
#define AHEAD_BYTES_MIN (256 * HR_KIB)

_Static_assert(sizeof(struct hr_arrow_extent) == sizeof(struct hr_bytes),
               "an entry takes the size of the column's type");

static enum hr_poll check_size(const struct hr_table_call *call, uint64_t size)
{
    if (size <= HR_ARROW_BUFFER_BYTES_MAX)
        return HR_POLL_DONE;
    return hr_table_damage(call, "it would take more than the limit of %s",
                           hr_format_size(HR_ARROW_BUFFER_BYTES_MAX).text);
}

static enum hr_poll append_strings(struct hr_arrow_dictionary *dictionary,
                                   const struct hr_table_call *call, const struct hr_vector *vector)
{
    const struct hr_bytes *strings = vector->items;
    uint64_t size = dictionary->text_bytes;
    for (uint64_t i = 0; i < vector->count; i++)
        size += strings[i].size;
    enum hr_poll step = check_size(call, size);
    if (step == HR_POLL_DONE)
        step = hr_table_reserve(call, &dictionary->text, size, dictionary->text_bytes);
    struct hr_arrow_extent *out =
        (struct hr_arrow_extent *)dictionary->items->data + dictionary->entries.count;
    for (uint64_t i = 0; step == HR_POLL_DONE && i < vector->count; i++) {
        out[i] = (struct hr_arrow_extent){dictionary->text_bytes, strings[i].size};
        memcpy(dictionary->text->data + out[i].offset, strings[i].data, out[i].size);
        dictionary->text_bytes += out[i].size;
    }
    return step;
}

/* There is room for its items and nulls. */
static enum hr_poll append(struct hr_arrow_dictionary *dictionary, const struct hr_table_call *call,
                           enum hr_type type, const struct hr_vector *vector)
{
    uint64_t count = dictionary->entries.count;
    size_t size = hr_type_size(type);
    if (type != HR_BYTES)
        memcpy(dictionary->items->data + count * size, vector->items, vector->count * size);
    enum hr_poll step = type == HR_BYTES ? append_strings(dictionary, call, vector) : HR_POLL_DONE;
    if (step != HR_POLL_DONE)
        return step;
    for (uint64_t i = 0; i < vector->count; i++)
        dictionary->has_nulls |= dictionary->is_null->data[count + i] =
            vector->is_null && vector->is_null[i];
    dictionary->entries.count += vector->count;
    dictionary->next_row += vector->count;
    return HR_POLL_DONE;
}

static enum hr_poll locate_piece(struct hr_arrow_dictionary *dictionary,
                                 const struct hr_table_call *call,
                                 const struct hr_arrow_dictionary_request *request,
                                 const struct hr_arrow_piece *piece)
{
    struct hr_byte_range range = {piece->metadata_offset, .size = piece->metadata_bytes};
    struct hr_bytes metadata;
    struct hr_arrow_message message;
    enum hr_poll step = hr_fetch_get(&dictionary->metadata, call, range, &metadata);
    metadata.size = range.size;
    if (step == HR_POLL_DONE)
        step = hr_arrow_message_parse(call, metadata, range.offset + range.size, &message);
    if (step == HR_POLL_DONE)
        step = hr_arrow_buffers_locate(&dictionary->rows.buffers, call, &message.batch,
                                       request->arrays, request->array_count);
    if (step == HR_POLL_DONE)
        dictionary->stage = HR_ARROW_PIECE_LOCATED;
    return step;
}

static enum hr_poll load_piece(struct hr_arrow_dictionary *dictionary,
                               const struct hr_table_call *call, enum hr_type type)
{
    uint64_t kept = dictionary->entries.count;
    uint64_t count = hr_add_saturating(kept, dictionary->rows.buffers.batch.rows);
    size_t size = hr_type_size(type);
    enum hr_poll step = check_size(call, hr_multiply_saturating(count, size));
    if (step == HR_POLL_DONE)
        step = hr_arrow_buffers_load(&dictionary->rows.buffers, call);
    if (step == HR_POLL_DONE)
        step = hr_table_reserve(call, &dictionary->items, count * size, kept * size);
    if (step == HR_POLL_DONE)
        step = hr_table_reserve(call, &dictionary->is_null, count, kept);
    if (step == HR_POLL_DONE) {
        dictionary->stage = HR_ARROW_PIECE_LOADED;
        dictionary->next_row = dictionary->rows.count = 0;
    }
    return step;
}

static enum hr_poll add_piece(struct hr_arrow_dictionary *dictionary,
                              const struct hr_table_call *call,
                              const struct hr_arrow_dictionary_request *request,
                              const struct hr_arrow_piece *piece)
{
    enum hr_poll step = HR_POLL_DONE;
    if (dictionary->stage == HR_ARROW_PIECE_UNREAD)
        step = locate_piece(dictionary, call, request, piece);
    if (dictionary->stage == HR_ARROW_PIECE_LOCATED)
        step = load_piece(dictionary, call, request->column->type);
    while (step == HR_POLL_DONE && dictionary->next_row < dictionary->rows.buffers.batch.rows) {
        struct hr_arrow_extent left = {dictionary->next_row,
                                       dictionary->rows.buffers.batch.rows - dictionary->next_row};
        struct hr_vector vector;
        step = hr_arrow_rows_read(&dictionary->rows, call, request->column, NULL, left, &vector);
        if (step == HR_POLL_DONE)
            step = append(dictionary, call, request->column->type, &vector);
    }
    if (step == HR_POLL_DONE) {
        dictionary->stage = HR_ARROW_PIECE_UNREAD;
        dictionary->piece_count++;
    }
    return step;
}

/* Start again, unless what has been decoded is the start of what is needed. */
static void keep_what_fits(struct hr_arrow_dictionary *dictionary, const struct hr_shard *shard,
                           const struct hr_arrow_dictionary_request *request)
{
    uint64_t first_offset = 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < request->piece_count; i++) {
        if (request->pieces[i].dictionary_id == request->id && count++ == 0)
            first_offset = request->pieces[i].metadata_offset;
    }
    if (dictionary->shard == shard && dictionary->first_offset == first_offset &&
        dictionary->piece_count <= count)
        return;
    dictionary->shard = shard;
    dictionary->first_offset = first_offset;
    dictionary->entries.count = dictionary->text_bytes = dictionary->piece_count = 0;
    dictionary->has_nulls = false;
}

static const uint8_t *data_of(const struct hr_buffer *buffer)
{
    return buffer ? buffer->data : NULL;
}

enum hr_poll hr_arrow_dictionary_load(struct hr_arrow_dictionary *dictionary,
                                      const struct hr_table_call *call,
                                      const struct hr_arrow_dictionary_request *request)
{
    struct hr_table_call own = *call;
    own.ahead_bytes = hr_max(call->ahead_bytes, AHEAD_BYTES_MIN);
    keep_what_fits(dictionary, call->shard, request);
    enum hr_poll step = HR_POLL_DONE;
    for (uint32_t i = 0, seen = 0; step == HR_POLL_DONE && i < request->piece_count; i++) {
        if (request->pieces[i].dictionary_id == request->id && seen++ == dictionary->piece_count)
            step = add_piece(dictionary, &own, request, &request->pieces[i]);
    }
    if (step == HR_POLL_DAMAGE)
        hr_error_append(call->error, ", in its dictionary");
    if (step != HR_POLL_DONE)
        return step;
    hr_arrow_dictionary_stop(dictionary);
    dictionary->entries.items = data_of(dictionary->items);
    dictionary->entries.is_null = dictionary->has_nulls ? data_of(dictionary->is_null) : NULL;
    dictionary->entries.text = data_of(dictionary->text);
    return HR_POLL_DONE;
}

void hr_arrow_dictionary_stop(struct hr_arrow_dictionary *dictionary)
{
    if (dictionary->stage != HR_ARROW_PIECE_UNREAD)
        dictionary->shard = NULL;
    dictionary->stage = HR_ARROW_PIECE_UNREAD;
    hr_fetch_clear(&dictionary->metadata);
    hr_arrow_rows_close(&dictionary->rows);
}

bool hr_arrow_dictionary_busy(const struct hr_arrow_dictionary *dictionary)
{
    return hr_fetch_busy(&dictionary->metadata) || hr_arrow_buffers_busy(&dictionary->rows.buffers);
}

void hr_arrow_dictionary_close(struct hr_arrow_dictionary *dictionary)
{
    hr_arrow_dictionary_stop(dictionary);
    hr_buffer_release(dictionary->items);
    hr_buffer_release(dictionary->is_null);
    hr_buffer_release(dictionary->text);
    *dictionary = (struct hr_arrow_dictionary){0};
}
