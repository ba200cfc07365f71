#include "ops/image/store.h"

#include "ops/tensor/convert.h"

void hr_store_place(struct hr_store *store, const struct hr_crop *crop)
{
    const struct hr_frame *frame = &crop->frame;
    ptrdiff_t width = store->is_canvas ? frame->width : crop->width;
    store->pixel_count = (size_t)width * (store->is_canvas ? frame->height : crop->height);
    store->pixel_step = crop->transposed ? width : 1;
    store->row_step = crop->transposed ? 1 : width;
    store->origin = store->is_canvas ? 0 : frame->top * width + frame->left;
    if (crop->down.reversed) {
        store->origin += (crop->down.outputs - 1) * store->row_step;
        store->row_step = -store->row_step;
    }
}

static bool is_planar(const struct hr_store *store)
{
    return store->image->channels_first && !store->is_canvas;
}

static size_t item_at(const struct hr_store *store, size_t pixel, size_t channel)
{
    return is_planar(store) ? channel * store->pixel_count + pixel
                            : pixel * store->image->channels + channel;
}

static size_t first_pixel_of(const struct hr_store *store, size_t row)
{
    return (size_t)(store->origin + (ptrdiff_t)row * store->row_step);
}

static HR_ALWAYS_INLINE void store_items(const struct hr_store *store, size_t first,
                                         const uint8_t *samples, size_t pixels, size_t item_size)
{
    size_t channels = store->image->channels;
    size_t step_bytes = item_at(store, (size_t)store->pixel_step, 0) * item_size;
    for (size_t channel = 0; channel < channels; channel++) {
        const uint8_t *items = store->image->items[channel].bits8;
        const uint8_t *in = samples + channel;
        uint8_t *out = store->out + item_at(store, first, channel) * item_size;
#pragma GCC unroll 4
        for (size_t x = 0; x < pixels; x++) {
            const uint8_t *sample = in + x * channels;
            memcpy(out + x * step_bytes, item_size == 1 ? sample : items + *sample * item_size,
                   item_size);
        }
    }
}

static void store_floats(const struct hr_store *store, size_t first, const uint8_t *samples,
                         size_t pixels)
{
    size_t done = 0;
#ifdef __x86_64__
    if (store->level >= HR_CPU_AVX2 && is_planar(store) && store->pixel_step == 1 &&
        store->image->channels == HR_CHANNELS_MAX)
        done = hr_normalize_planes_avx2(store->image, samples, pixels, store->pixel_count,
                                        store->out + first * sizeof(float));
#endif
    store_items(store, first + done, samples + done * HR_CHANNELS_MAX, pixels - done,
                sizeof(float));
}

void hr_store_row(const struct hr_store *store, size_t row, const uint8_t *samples, size_t pixels)
{
    enum hr_type type = store->is_canvas ? HR_UINT8 : store->image->type;
    size_t channels = store->image->channels;
    size_t first = first_pixel_of(store, row);
    if (type == HR_FLOAT32)
        store_floats(store, first, samples, pixels);
    else if (type != HR_UINT8)
        store_items(store, first, samples, pixels, sizeof(uint16_t));
    else if (is_planar(store) || store->pixel_step != 1)
        store_items(store, first, samples, pixels, sizeof(uint8_t));
    else
        memcpy(store->out + first * channels, samples, pixels * channels);
}

static HR_ALWAYS_INLINE void store_wide_items(const struct hr_store *store, size_t first,
                                              const uint16_t *samples, size_t pixels,
                                              enum hr_type type, size_t item_size)
{
    const struct hr_image_spec *image = store->image;
    size_t channels = image->channels;
    size_t step_bytes = item_at(store, (size_t)store->pixel_step, 0) * item_size;
    for (size_t channel = 0; channel < channels; channel++) {
        uint8_t *out = store->out + item_at(store, first, channel) * item_size;
        float mean = (float)image->mean[channel];
        float std = (float)image->std[channel];
        for (size_t x = 0; x < pixels; x++) {
            uint64_t sample = samples[x * channels + channel];
            /* Both ends of the scale were found to fit when the feature was read. */
            if (hr_type_is_float(type))
                (void)hr_store_float(type, ((float)sample / UINT16_MAX - mean) / std,
                                     out + x * step_bytes);
            else
                memcpy(out + x * step_bytes, &sample, item_size);
        }
    }
}

void hr_store_wide_row(const struct hr_store *store, size_t row, const uint16_t *samples,
                       size_t pixels)
{
    enum hr_type type = store->image->type;
    size_t first = first_pixel_of(store, row);
    if (type == HR_FLOAT32)
        store_wide_items(store, first, samples, pixels, HR_FLOAT32, sizeof(float));
    else if (type == HR_FLOAT16)
        store_wide_items(store, first, samples, pixels, HR_FLOAT16, sizeof(uint16_t));
    else if (hr_type_size(type) == sizeof(uint8_t))
        store_wide_items(store, first, samples, pixels, HR_UINT8, sizeof(uint8_t));
    else if (hr_type_size(type) == sizeof(uint16_t))
        store_wide_items(store, first, samples, pixels, HR_UINT16, sizeof(uint16_t));
    else if (hr_type_size(type) == sizeof(uint32_t))
        store_wide_items(store, first, samples, pixels, HR_UINT32, sizeof(uint32_t));
    else
        store_wide_items(store, first, samples, pixels, HR_UINT64, sizeof(uint64_t));
}

void hr_store_canvas(const struct hr_store *canvas, const struct hr_crop *crop, uint8_t *out)
{
    const struct hr_frame *frame = &crop->frame;
    struct hr_store column = {.image = canvas->image, .level = canvas->level};
    column.out = out;
    hr_store_place(
        &column, &(struct hr_crop){.width = crop->width, .height = crop->height, .frame = *frame});
    /* With no bars at the sides, the rows follow each other and are converted as one. */
    size_t run = frame->width == crop->width ? canvas->pixel_count : frame->width;
    for (size_t row = 0; row * run < canvas->pixel_count; row++)
        hr_store_row(&column, row, canvas->out + row * run * canvas->image->channels, run);
}
