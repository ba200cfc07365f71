#include "engine/rows/packed_mix.h"

#include <stdlib.h>

#define NO_SLOT UINT32_MAX

struct packed_mix {
    struct hr_stream stream;
    const struct hr_sources *sources;
    const struct hr_layout *layout;
    struct hr_schedule schedule;
    uint64_t row;               /* Numbered through all epochs. */
    uint32_t slot;              /* That row's, once the schedule has been asked. */
    struct hr_stream *inputs[]; /* For each source. The schedule's halvings follow. */
};

static bool is_at_epochs_end(const struct packed_mix *mix)
{
    return mix->row == hr_sources_mixed_row(mix->sources, mix->stream.epoch + 1, 0);
}

static enum hr_stream_result take(struct hr_stream *stream, uint64_t rows_max,
                                  struct hr_round *round, struct hr_slice *slice)
{
    (void)rows_max;
    struct packed_mix *mix = (struct packed_mix *)stream;
    if (is_at_epochs_end(mix)) {
        stream->epoch++;
        return HR_STREAM_EPOCH_END;
    }
    if (mix->slot == NO_SLOT)
        mix->slot = hr_schedule_next(&mix->schedule);
    struct hr_stream *input = mix->inputs[mix->sources->slots[mix->slot]];
    /* The ends of a source's own epochs mean nothing to the mix. */
    enum hr_stream_result result;
    while ((result = input->kind->take(input, 1, round, slice)) == HR_STREAM_EPOCH_END)
        continue;
    if (result == HR_STREAM_FAILED)
        return hr_stream_fail(stream, input->failure);
    if (result == HR_STREAM_ROWS) {
        mix->row++;
        mix->slot = NO_SLOT;
    }
    return result;
}

static void prime(struct hr_stream *stream, struct hr_round *round)
{
    struct packed_mix *mix = (struct packed_mix *)stream;
    for (size_t i = 0; i < mix->sources->count; i++)
        hr_stream_look_ahead(mix->inputs[i], round);
}

static void note(const struct hr_stream *stream, uint64_t *cursor)
{
    const struct packed_mix *mix = (const struct packed_mix *)stream;
    /* As a resumed run, which has only the row to go by, would say. */
    cursor[HR_CURSOR_EPOCH] = stream->epoch + (mix->layout->span_epochs && is_at_epochs_end(mix));
    cursor[HR_CURSOR_MIXED_ROW] = mix->row;
    for (size_t i = 0; i < mix->sources->count; i++)
        hr_group_stream_note_mark(mix->inputs[i],
                                  cursor + HR_CURSOR_MARKS + i * hr_mark_words(mix->layout));
}

static void close_stream(struct hr_stream *stream)
{
    struct packed_mix *mix = (struct packed_mix *)stream;
    for (size_t i = 0; i < mix->sources->count; i++)
        hr_stream_close(mix->inputs[i]);
}

/* It has no windows of its own, and no rows_ahead, so it is never asked to cut or to arrange. */
static const struct hr_stream_kind kind = {NULL, NULL, take, prime, note, close_stream};

struct hr_stream *hr_packed_mix_open(const struct hr_sources *sources,
                                     const struct hr_layout *layout, const struct hr_eras *eras,
                                     uint64_t split, struct hr_cursor start, const uint64_t *cursor,
                                     struct hr_lane_supply *supply)
{
    struct packed_mix *mix = calloc(1, sizeof *mix + sources->count * sizeof(struct hr_stream *) +
                                           eras->slot_count * sizeof(struct hr_halving));
    if (!mix)
        return NULL;
    mix->stream = (struct hr_stream){.kind = &kind, .split = split, .epoch = start.epoch};
    mix->sources = sources;
    mix->layout = layout;
    mix->row = hr_sources_mixed_row(sources, start.epoch, start.record);
    mix->slot = NO_SLOT;
    mix->schedule = hr_schedule_start(eras, split, mix->row,
                                      (struct hr_halving *)(mix->inputs + sources->count));
    uint64_t counts[HR_SOURCES_MAX];
    hr_schedule_count(eras, split, mix->row, counts);
    for (size_t i = 0; i < sources->count; i++) {
        const struct hr_source *source = &sources->items[i];
        struct hr_group_stream_config config = {sources,
                                                source,
                                                layout,
                                                eras,
                                                split,
                                                {0, counts[source->slot]},
                                                cursor + HR_CURSOR_MARKS +
                                                    i * hr_mark_words(layout)};
        if (!(mix->inputs[i] = hr_group_stream_open(&config, supply))) {
            hr_stream_close(&mix->stream);
            return NULL;
        }
    }
    return &mix->stream;
}
