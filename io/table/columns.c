#include "io/table/columns.h"

#include <stdio.h>

#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

enum { SHOWN_NAME_BYTES = 100, CAUSE_BYTES = 240 };

struct hr_column_state {
    struct hr_bytes detail;
    char damage[CAUSE_BYTES]; /* Why the rows of its vector are lost; or empty. */
    uint64_t end;             /* The row after its vector's last; 0 while it has no vector. */
};

static size_t reader_stride(const struct hr_columns *columns)
{
    return hr_round_up(columns->format->reader_bytes, HR_CACHE_LINE);
}

static void *reader_at(const struct hr_columns *columns, uint32_t index)
{
    return columns->readers + index * reader_stride(columns);
}

static enum hr_poll find_layout(struct hr_columns *columns, const struct hr_table_call *call,
                                const struct hr_partition *partition, struct hr_catalog *catalog,
                                const struct hr_table_layout **layout)
{
    uint32_t count = columns->stored_count + partition->count;
    enum hr_poll step =
        hr_table_reserve(call, &columns->home, count * sizeof(struct hr_table_column), 0);
    if (step != HR_POLL_DONE)
        return step;
    struct hr_table_column *all = (struct hr_table_column *)columns->home->data;
    const uint8_t *next = columns->schema->data;
    for (uint32_t i = 0; i < columns->stored_count; i++)
        hr_outline_next_column(&next, &all[i], &(struct hr_bytes){0});
    memcpy(all + columns->stored_count, partition->columns, partition->count * sizeof *all);
    if ((*layout = hr_catalog_layout(catalog, all, count)))
        return HR_POLL_DONE;
    (void)hr_fail_no_memory(call->error);
    return HR_POLL_FAILED;
}

static enum hr_poll make_readers(struct hr_columns *columns, const struct hr_table_call *call,
                                 const struct hr_table_layout *layout)
{
    size_t size = layout->read_count *
                  (reader_stride(columns) + sizeof *columns->vectors + sizeof *columns->states);
    enum hr_poll step = hr_table_reserve(call, &columns->home, size, 0);
    if (step != HR_POLL_DONE)
        return step;
    columns->readers = memset(columns->home->data, 0, size);
    columns->vectors = reader_at(columns, layout->read_count);
    columns->states = (struct hr_column_state *)(columns->vectors + layout->read_count);
    const uint8_t *next = columns->schema->data;
    for (uint32_t i = 0; i < columns->stored_count; i++) {
        struct hr_bytes detail;
        hr_outline_next_column(&next, &(struct hr_table_column){0}, &detail);
        if (layout->columns[i].slot)
            columns->states[columns->reader_count++].detail = detail;
    }
    columns->layout = layout;
    return HR_POLL_DONE;
}

enum hr_poll hr_columns_open(struct hr_columns *columns, const struct hr_table_call *call,
                             const struct hr_outline *outline, const struct hr_partition *partition,
                             struct hr_catalog *catalog)
{
    uint64_t digest = outline->head.schema_digest;
    for (const struct hr_table_column *key = partition->columns;
         key < partition->columns + partition->count; key++)
        digest = hr_derive_bytes(digest, key->name.data, key->name.size);
    if (columns->layout && columns->digest == digest)
        return HR_POLL_DONE;
    hr_columns_close(columns);
    columns->digest = digest;
    columns->stored_count = outline->head.column_count;
    const struct hr_table_layout *layout = NULL;
    enum hr_poll step = hr_outline_load_schema(outline, call, &columns->schema);
    if (step == HR_POLL_DONE)
        step = find_layout(columns, call, partition, catalog, &layout);
    return step == HR_POLL_DONE ? make_readers(columns, call, layout) : step;
}

void hr_columns_start(struct hr_columns *columns, const struct hr_shard *shard,
                      const struct hr_row_group *group, const struct hr_partition *partition)
{
    const struct hr_table_layout *layout = columns->layout;
    for (uint32_t i = 0; i < columns->reader_count; i++) {
        uint32_t number = layout->read[i];
        columns->states[i].end = 0;
        columns->format->start(reader_at(columns, i),
                               &(struct hr_column_start){shard, &layout->columns[number], number,
                                                         columns->states[i].detail, group->detail,
                                                         group->rows});
    }
    for (uint32_t i = columns->reader_count; i < layout->read_count; i++)
        columns->vectors[i] =
            hr_partition_vector(partition, layout->read[i] - columns->stored_count);
}

static enum hr_poll reach(struct hr_columns *columns, uint32_t index,
                          const struct hr_table_call *call, uint64_t row)
{
    struct hr_vector *vector = &columns->vectors[index];
    struct hr_column_state *state = &columns->states[index];
    enum hr_poll step = columns->format->fill(reader_at(columns, index), call, row, vector);
    if (step != HR_POLL_DONE && step != HR_POLL_DAMAGE)
        return step;
    state->end = vector->first + vector->count;
    *state->damage = '\0';
    if (step == HR_POLL_DAMAGE)
        (void)snprintf(state->damage, sizeof state->damage, "%.*s", CAUSE_BYTES - 1,
                       call->error->message);
    return state->end > row ? HR_POLL_DONE : HR_POLL_MOVED;
}

static enum hr_poll blame(const struct hr_columns *columns, uint32_t index,
                          const struct hr_table_call *call)
{
    struct hr_bytes name = columns->layout->columns[columns->layout->read[index]].name;
    char text[SHOWN_NAME_BYTES];
    hr_escape(text, sizeof text, name.data, name.size);
    return hr_table_damage(call, "column \"%s\": %s", text, columns->states[index].damage);
}

enum hr_poll hr_columns_reach(struct hr_columns *columns, const struct hr_table_call *call,
                              uint64_t row, uint64_t *count)
{
    /* Every column gets a turn before any is waited for, so that their reads run side by side. */
    enum hr_poll outcome = HR_POLL_DONE;
    for (uint32_t i = 0; i < columns->reader_count; i++) {
        enum hr_poll step =
            columns->states[i].end > row ? HR_POLL_DONE : reach(columns, i, call, row);
        if (step == HR_POLL_FAILED || step == HR_POLL_NO_ROOM)
            return step == HR_POLL_NO_ROOM && hr_columns_busy(columns) ? HR_POLL_WAITING : step;
        if (step != HR_POLL_DONE && outcome != HR_POLL_MOVED)
            outcome = step;
    }
    for (uint32_t i = 0; outcome == HR_POLL_DONE && i < columns->reader_count; i++) {
        if (*columns->states[i].damage)
            return blame(columns, i, call);
        *count = hr_min(*count, columns->states[i].end - row);
    }
    return outcome;
}

bool hr_columns_busy(const struct hr_columns *columns)
{
    for (uint32_t i = 0; i < columns->reader_count; i++) {
        if (columns->format->is_busy(reader_at(columns, i)))
            return true;
    }
    return false;
}

void hr_columns_close(struct hr_columns *columns)
{
    for (uint32_t i = 0; i < columns->reader_count; i++)
        columns->format->close(reader_at(columns, i));
    hr_buffer_release(columns->schema);
    hr_buffer_release(columns->home);
    *columns = (struct hr_columns){.format = columns->format};
}
