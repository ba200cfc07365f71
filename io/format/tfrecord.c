/*
 * After a broken header the next place is found in one of two ways. If changing one byte mends
 * the header, it tells where its record ends, and the payload is never searched. Otherwise the
 * next sound header is taken. The format has no mark that a payload cannot imitate, so in that
 * case alone, whole TFRecords stored inside the damaged record would pass for the shard's own.
 */
#include "io/format/tfrecord.h"

#include "base/crc32c.h"
#include "io/format/format.h"

enum {
    LENGTH_BYTES = 8,
    HEADER_BYTES = HR_TFRECORD_HEADER_BYTES,
    FRAMING_BYTES = HR_TFRECORD_HEADER_BYTES + HR_TFRECORD_FOOTER_BYTES,
};

/* A guessed header must be below this, or one in 2^32 random bytes would pass for one. */
#define PLAUSIBLE_LENGTH_BYTES ((uint64_t)1 << 36)

typedef uint32_t checksum_function(const void *constants, const uint8_t *data, size_t size);

static inline uint32_t mask(uint32_t checksum)
{
    return (checksum >> 15 | checksum << 17) + 0xa282ead8U;
}

/* Whether the bytes are followed by their checksum. */
static bool is_sealed(const uint8_t *data, size_t size)
{
    return mask(hr_crc32c(data, size)) == hr_load32(data + size);
}

void hr_tfrecord_frame(const void *payload, size_t size, uint8_t header[HR_TFRECORD_HEADER_BYTES],
                       uint8_t footer[HR_TFRECORD_FOOTER_BYTES])
{
    uint32_t of_length = mask(hr_crc32c(&size, LENGTH_BYTES));
    uint32_t of_payload = mask(hr_crc32c(payload, size));
    memcpy(header, &size, LENGTH_BYTES);
    memcpy(header + LENGTH_BYTES, &of_length, sizeof of_length);
    memcpy(footer, &of_payload, sizeof of_payload);
}

static bool detect(const uint8_t *head, size_t size)
{
    return size >= HEADER_BYTES && is_sealed(head, LENGTH_BYTES);
}

__attribute__((always_inline)) static inline uint32_t
take_with(checksum_function *checksum, const void *constants, struct hr_view *view,
          uint64_t size_limit, struct hr_record *records, uint32_t capacity)
{
    const uint8_t *header = view->data;
    size_t left = view->size;
    uint32_t count = 0;
    for (; count < capacity && left >= FRAMING_BYTES; count++) {
        const uint8_t *payload = header + HEADER_BYTES;
        uint64_t size = hr_load64(header);
        if (size > left - FRAMING_BYTES || size > size_limit ||
            mask(checksum(constants, header, LENGTH_BYTES)) != hr_load32(header + LENGTH_BYTES) ||
            mask(checksum(constants, payload, size)) != hr_load32(payload + size))
            break;
        records[count] = (struct hr_record){payload, size, HR_RECORD_MESSAGE};
        header += size + FRAMING_BYTES;
        left -= size + FRAMING_BYTES;
    }
    hr_view_advance(view, view->size - left);
    return count;
}

static uint32_t checksum_portable(const void *constants, const uint8_t *data, size_t size)
{
    (void)constants;
    return hr_crc32c_portable(data, size);
}

#ifdef __x86_64__
__attribute__((always_inline)) HR_TARGET_AVX2 static inline uint32_t
checksum_hardware(const void *constants, const uint8_t *data, size_t size)
{
    if (size == LENGTH_BYTES)
        return hr_crc32c_word(hr_load64(data));
    return size <= HR_CRC32C_SHORT_BYTES ? hr_crc32c_short(constants, data, size)
                                         : hr_crc32c_long(data, size);
}

HR_TARGET_AVX2 static uint32_t take_hardware(struct hr_view *view, uint64_t size_limit,
                                             struct hr_record *records, uint32_t capacity)
{
    return take_with(checksum_hardware, hr_crc32c_constants(), view, size_limit, records, capacity);
}
#endif

static uint32_t take(struct hr_view *view, enum hr_cpu_level level, uint64_t size_limit,
                     struct hr_record *records, uint32_t capacity)
{
#ifdef __x86_64__
    if (level >= HR_CPU_AVX2)
        return take_hardware(view, size_limit, records, capacity);
#endif
    (void)level;
    return take_with(checksum_portable, NULL, view, size_limit, records, capacity);
}

static bool is_plausible(const uint8_t *header)
{
    return hr_load64(header) < PLAUSIBLE_LENGTH_BYTES && is_sealed(header, LENGTH_BYTES);
}

static struct hr_place examine_broken(const uint8_t *stored)
{
    const char *fault = "the checksum of its length is wrong";
    for (size_t at = 0; at < HEADER_BYTES; at++) {
        uint8_t header[HEADER_BYTES];
        memcpy(header, stored, sizeof header);
        while (++header[at] != stored[at]) {
            if (is_plausible(header))
                return (struct hr_place){.extent_bytes = hr_load64(header) + FRAMING_BYTES,
                                         .fault = fault};
        }
    }
    return (struct hr_place){.extent_bytes = 1, .fault = fault, .lost = true};
}

static struct hr_place examine(const struct hr_view *view, uint64_t size_limit)
{
    (void)size_limit;
    if (view->size < HEADER_BYTES)
        return (struct hr_place){.extent_bytes = HEADER_BYTES};
    if (!is_sealed(view->data, LENGTH_BYTES))
        return examine_broken(view->data);
    struct hr_place place = {.record_bytes = hr_load64(view->data)};
    place.extent_bytes = hr_add_saturating(place.record_bytes, FRAMING_BYTES);
    if (place.extent_bytes <= view->size &&
        !is_sealed(view->data + HEADER_BYTES, place.record_bytes))
        place.fault = "the checksum of its payload is wrong";
    return place;
}

static bool search(struct hr_view *view, struct hr_search *state)
{
    (void)state;
    for (; view->size >= HEADER_BYTES; hr_view_advance(view, 1)) {
        if (is_plausible(view->data))
            return true;
    }
    return false;
}

const struct hr_format hr_format_tfrecord = {
    .name = "tfrecord",
    .title = "TFRecord",
    .leading_bytes = HEADER_BYTES,
    .detect = detect,
    .take = take,
    .examine = examine,
    .search = search,
};
