/* The image features of a batch: their seeds, and the memory that they are decoded in. */
#include "base/clock.h"
#include "base/text.h"
#include "ops/build/build.h"
#include "ops/image/image_spec.h"
#include "ops/tensor/pad.h"

/* Up to a point the room doubles, so that the pool soon has every size that will be asked for. */
#define ROOM_BYTES_MIN (128 * HR_KIB)
#define DOUBLED_BYTES_MAX (16 * HR_MIB)

/*
 * Views of one key draw apart, as contrastive training needs. The first views of different keys
 * draw alike, and so on, which keeps an image and its depth map aligned.
 */
static uint64_t seed_of(const struct build *build, size_t index, size_t row)
{
    const struct feature *features = build->builder->features;
    struct hr_bytes key = features[index].spec->key;
    uint64_t view = 0;
    for (size_t i = 0; i < index; i++) {
        const struct hr_spec *other = features[i].spec;
        view += other->image && hr_image_is_random(other->image) && other->key.size == key.size &&
                memcmp(other->key.data, key.data, key.size) == 0;
    }
    return hr_derive(row_seed(build, row), view);
}

static enum hr_status grow_room(struct build *build, const struct hr_spec *spec, size_t row,
                                uint64_t wanted_bytes)
{
    struct hr_memory *memory = build->builder->memory;
    uint64_t size = ROOM_BYTES_MIN;
    while (size < hr_min(wanted_bytes, DOUBLED_BYTES_MAX))
        size *= 2;
    size = hr_max(size, wanted_bytes);
    hr_buffer_release(build->image_room);
    enum hr_status status =
        hr_memory_take(memory, HR_POOL_WORK, size, build->need, &build->image_room);
    if (status == HR_NO_MEMORY)
        hr_memory_explain_refusal(memory, HR_POOL_WORK, size, build->error);
    if (status != HR_LIMIT)
        return status;
    uint64_t limit = hr_memory_usage(memory).limit_bytes;
    build->built->no_room = size <= limit;
    hr_error_set(build->error, HR_LIMIT,
                 "decoding the image for '%s' needs %s or more, and memory_limit is %s; raise "
                 "that, or refuse such images with pixel_limit=N",
                 spec->text, hr_format_size(size).text, hr_format_size(limit).text);
    /* Only to name the record: the limit must not decide which rows are skipped. */
    const struct hr_build_hooks *hooks = build->hooks;
    if (size > limit && build->error && hooks && hooks->bad_row)
        (void)hooks->bad_row(hooks->context, row, build->error);
    return status;
}

static bool decode(struct build *build, size_t index, size_t row, struct hr_bytes encoded,
                   uint8_t *out, struct hr_error *cause)
{
    struct hr_builder *builder = build->builder;
    const struct hr_spec *spec = builder->features[index].spec;
    if (!builder->images && !(builder->images = hr_image_decoder_create()))
        build->image_halt = hr_fail_no_memory(build->error);
    if (build->image_halt == HR_OK && !build->image_room)
        build->image_halt = grow_room(build, spec, row, 0);
    while (build->image_halt == HR_OK) {
        struct hr_room room = {.data = build->image_room->data, .size = build->image_room->size};
        if (hr_image_decode(builder->images, spec, encoded, seed_of(build, index, row), &room, out,
                            cause))
            return true;
        if (!hr_room_ran_out(&room))
            return false;
        build->image_halt = grow_room(build, spec, row, room.wanted_bytes);
    }
    return false;
}

bool hr_write_image(struct build *build, size_t index, size_t row, const struct hr_cell *cell,
                    uint8_t *out, struct hr_error *cause)
{
    const struct feature *feature = &build->builder->features[index];
    const struct hr_spec *spec = feature->spec;
    uint64_t row_bytes = feature->values->row_bytes;
    build->slice_bytes += row_bytes;
    if (cell->field.form == HR_FIELD_ABSENT) {
        size_t item_size = hr_type_size(spec->image->type);
        hr_pad_fill(out, out ? row_bytes / item_size : 0, spec->fallback.items, item_size);
        return true;
    }
    struct hr_bytes encoded[1 + HR_ITEMS_SPILL_BYTES / sizeof(struct hr_bytes)];
    struct hr_sink sink = {.values = (uint8_t *)encoded};
    uint64_t start_ns = hr_now_ns();
    bool is_written = hr_cell_write(&build->builder->decoder, spec, cell, &sink, cause) &&
                      decode(build, index, row, encoded[0], out, cause);
    hr_counter_add(&build->builder->image_ns, hr_now_ns() - start_ns);
    return is_written;
}

uint64_t hr_builder_image_ns(const struct hr_builder *builder)
{
    return builder ? hr_counter_read(&builder->image_ns) : 0;
}
